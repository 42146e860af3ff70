//! Operations that keep their operands' dimensions.

use super::{Inferred, Operation, require};
use crate::ir::shape::LayoutDetails;
use crate::ir::{Array, Layout, Shape};
use crate::schema::{ElementType, Key, Kind, Opcode};

/// XLA lets floats of different precision meet, and gives the one of wider range.
pub(super) fn wider(a: ElementType, b: ElementType) -> ElementType {
    let rank = |element: ElementType| match element.kind() {
        Kind::Complex(format) => (2, format.exponent_bits, format.mantissa_bits),
        Kind::Float(format) => (1, format.exponent_bits, format.mantissa_bits),
        kind => (0, element.bits(), u32::from(kind == Kind::Signed)),
    };
    if rank(b) > rank(a) { b } else { a }
}

fn retyped(array: &Array, element: ElementType) -> Array {
    let layout = if element.bits() >= 8 { array.layout.unpacked() } else { array.layout.clone() };
    Array { element, dims: array.dims.clone(), layout }
}

fn merged(a: &Array, b: &Array) -> Inferred<Array> {
    require!(a.has_dims_of(b), "the operands {a} and {b} have different dimensions");
    require!(
        a.element == b.element || a.element.is_float() && b.element.is_float(),
        "the operands {a} and {b} have different element types"
    );
    let mut result = Array { element: wider(a.element, b.element), ..a.clone() };
    for (dim, other) in result.dims.iter_mut().zip(&b.dims) {
        if dim.is_unbounded() || other.is_dynamic && !other.is_unbounded() {
            *dim = *other;
        }
    }
    Ok(result)
}

impl Operation<'_> {
    pub(super) fn unary(&self) -> Inferred {
        let operand = self.array(0)?;
        let element = match self.opcode {
            Opcode::IsFinite => ElementType::Pred,
            Opcode::Abs | Opcode::Real | Opcode::Imag => operand.element.real(),
            _ => operand.element,
        };
        Ok(if element == operand.element {
            self.operands[0].clone()
        } else {
            retyped(operand, element).into()
        })
    }

    pub(super) fn binary(&self) -> Inferred {
        let mut result = merged(self.array(0)?, self.array(1)?)?;
        if self.opcode == Opcode::Fma {
            result = merged(&result, self.array(2)?)?;
        }
        Ok(Shape::from(match (self.opcode, result.element) {
            (Opcode::Compare, _) => retyped(&result, ElementType::Pred),
            (Opcode::Complex, ElementType::F32) => retyped(&result, ElementType::C64),
            (Opcode::Complex, ElementType::F64) => retyped(&result, ElementType::C128),
            (Opcode::Complex, other) => return Err(format!("there is no complex type of {}", other.name())),
            _ => result,
        }))
    }

    /// A scalar may stand for a whole predicate or bound.
    pub(super) fn ternary(&self) -> Inferred {
        let [first, second, third] = [self.array(0)?, self.array(1)?, self.array(2)?];
        let widest = [second, third, first].into_iter().find(|array| array.rank() > 0).unwrap_or(second);
        let spread =
            |array: &Array| if array.rank() == 0 { retyped(widest, array.element) } else { array.clone() };
        let result = merged(&spread(second), &spread(third))?;
        if self.opcode == Opcode::Clamp {
            return Ok(merged(&result, &spread(first))?.into());
        }
        require!(first.element == ElementType::Pred, "the first operand must be pred, but is {first}");
        // The predicate's layout wins, but for how the elements are packed.
        let mut chosen = merged(&retyped(&spread(first), result.element), &result)?;
        let packing =
            LayoutDetails { element_bits: result.layout.details().element_bits, ..chosen.layout.details() };
        chosen.layout = Layout::new(chosen.layout.minor_to_major, packing);
        Ok(chosen.into())
    }

    pub(super) fn convert(&self) -> Inferred {
        Ok(retyped(self.array(0)?, self.written_array()?.element).into())
    }

    pub(super) fn map(&self) -> Inferred {
        let (first, result) = (self.array(0)?, self.callee_result(Key::ToApply)?);
        for position in 1..self.operands.len() {
            let other = self.array(position)?;
            require!(first.has_dims_of(other), "the operands {first} and {other} have different dimensions");
        }
        match &result {
            Shape::Array(scalar) if scalar.rank() == 0 && scalar.holds_elements() => {
                Ok(Array::new(scalar.element, first.dims.clone()).into())
            }
            _ => Err(format!("to_apply must give a scalar, but gives {result}")),
        }
    }
}
