//! The FLOPs of one instruction, by the rules of XLA's cost analysis where those are right.

use num_bigint::BigUint;

use super::Own;
use super::convolution::convolution;
use super::kernels::Kernel;
use crate::analysis::Model;
use crate::ir::{Array, InstructionId, Shape};
use crate::schema::{Cost, Key};
use crate::source::diagnostic::{Diagnostic, Result, fault};

pub fn shape_error() -> Diagnostic {
    fault!(Shape, "its operands and attributes do not fit together")
}

fn too_large() -> Diagnostic {
    fault!(Limit, "one execution is past the limit of 2^128")
}

pub fn unbounded(shape: &Shape) -> Diagnostic {
    fault!(Shape, "{shape} has no bound on its size")
}

pub fn product(factors: impl IntoIterator<Item = u128>) -> Result<u128> {
    factors.into_iter().try_fold(1, u128::checked_mul).ok_or_else(too_large)
}

pub fn elements(shape: &Shape) -> Result<u128> {
    shape.total(Array::element_count).map(|count| count as u128).ok_or_else(|| unbounded(shape))
}

pub fn size_along(shape: &Shape, axis: i64) -> Result<u128> {
    let dim = shape
        .array()
        .and_then(|array| array.dims.get(usize::try_from(axis).ok()?))
        .ok_or_else(shape_error)?;
    u128::try_from(dim.size).map_err(|_| unbounded(shape))
}

pub fn last_size(shape: &Shape) -> Result<u128> {
    size_along(shape, shape.array().map_or(0, Array::rank) as i64 - 1)
}

/// A multiply and an add for each element of `result` and each index of the contracted dimensions.
pub fn contraction(result: &Shape, lhs: &Shape, contracted: &[i64]) -> Result<u128> {
    let sizes: Result<Vec<_>> = contracted.iter().map(|&axis| size_along(lhs, axis)).collect();
    product([2, elements(result)?].into_iter().chain(sizes?))
}

/// The groups share the work of one product: each element on the left meets one row of columns. Those are
/// the dimensions on the right that are not `bound` as batch, contracted or group dimensions.
pub fn ragged_contraction(lhs: &Shape, rhs: &Shape, bound: &[i64]) -> Result<u128> {
    let free = (0..rhs.array().map_or(0, Array::rank) as i64).filter(|axis| !bound.contains(axis));
    let columns: Result<Vec<_>> = free.map(|axis| size_along(rhs, axis)).collect();
    product([2, elements(lhs)?].into_iter().chain(columns?))
}

pub fn sort(count: u128) -> u128 {
    count * u128::from(count.next_power_of_two().ilog2())
}

struct Counted<'a> {
    model: Model<'a>,
    id: InstructionId,
    /// The FLOPs of one run of each computation that stands before this instruction's.
    totals: &'a [BigUint],
}

#[inline]
pub fn of(model: Model<'_>, id: InstructionId, totals: &[BigUint]) -> Result<Own> {
    let counted = Counted { model, id, totals };
    let (attrs, shape) = (|| model.module.attributes(id), || model.module.shape(id));
    let results = || model.size(id).elements.map(|count| count as u128).ok_or_else(|| unbounded(shape()));
    Ok(Some(match model.module[id].opcode.cost() {
        Cost::Free | Cost::Moves | Cost::Pointers | Cost::ReadsPart | Cost::WritesPart => 0,
        Cost::Transcendental | Cost::Callees | Cost::Fusion => 0,
        Cost::PerElement => results()?,
        Cost::MultiplyAdd => 2 * results()?,
        Cost::Dot => contraction(shape(), counted.operand(0)?, attrs().ints(Key::LhsContractingDims))?,
        Cost::RaggedDot => {
            let bound =
                [Key::RhsBatchDims, Key::RhsContractingDims, Key::RhsGroupDims].map(|key| attrs().ints(key));
            ragged_contraction(counted.operand(0)?, counted.operand(1)?, &bound.concat())?
        }
        Cost::Convolution => convolution(attrs(), counted.operand(0)?, counted.operand(1)?, shape())?,
        Cost::Fft => {
            let stages = attrs().ints(Key::FftLength).iter().map(|&length| length.max(1).ilog2().into());
            product([8, elements(counted.operand(0)?)?].into_iter().chain(stages))?
        }
        Cost::Sort => sort(elements(counted.operand(0)?)?),
        Cost::Cholesky => last_size(counted.operand(0)?)? * elements(counted.operand(0)?)? / 3,
        Cost::TriangularSolve => 2 * last_size(counted.operand(0)?)? * elements(counted.operand(1)?)?,
        Cost::Map => counted.applied(Key::ToApply, results()?)?,
        Cost::Reduce => {
            let times = elements(counted.operand(0)?)?.saturating_sub(elements(counted.first_result())?);
            counted.applied(Key::ToApply, times)?
        }
        Cost::ReduceWindow => counted.applied(Key::ToApply, counted.window_steps()?)?,
        Cost::SelectAndScatter => {
            let sources = elements(counted.operand(1)?)?;
            let selects = product([sources, counted.window_size()?.saturating_sub(1)])?;
            counted.applied(Key::Select, selects)?.saturating_add(counted.applied(Key::Scatter, sources)?)
        }
        Cost::Scatter => {
            counted.applied(Key::ToApply, elements(counted.operand(counted.operand_count() / 2 + 1)?)?)?
        }
        Cost::Scan => counted
            .applied(Key::ToApply, elements(counted.operand(usize::from(counted.operand_count() > 1))?)?)?,
        Cost::CustomCall => return Kernel::new(model, id).map_or(Ok(None), |kernel| kernel.flops()),
        Cost::Unknown => return Ok(None),
    }))
}

impl<'a> Counted<'a> {
    fn operand_count(&self) -> usize {
        self.model.module.operands(self.id).len()
    }

    fn operand(&self, position: usize) -> Result<&'a Shape> {
        let module = self.model.module;
        module.operands(self.id).nth(position).map(|operand| module.shape(operand)).ok_or_else(shape_error)
    }

    fn first_result(&self) -> &'a Shape {
        let shape = self.model.module.shape(self.id);
        shape.element(0).unwrap_or(shape)
    }

    fn applied(&self, callee: Key, times: u128) -> Result<u128> {
        let callee = self.model.module.attributes(self.id).computation(callee).ok_or_else(shape_error)?;
        product([times, u128::try_from(&self.totals[callee.index()]).map_err(|_| too_large())?])
    }

    fn window_size(&self) -> Result<u128> {
        product(self.model.module.attributes(self.id).window().iter().map(|dim| dim.size.max(0) as u128))
    }

    fn window_steps(&self) -> Result<u128> {
        let (module, result) = (self.model.module, self.first_result());
        let (window, outputs) = (module.attributes(self.id).window(), elements(result)?);
        let mut unusual = (0..).zip(window).filter(|(_, dim)| dim.size != 1 || dim.padding != (0, 0));
        if let (Some((axis, dim)), None, Some(_)) =
            (unusual.next(), unusual.next(), module.shape(self.id).array())
        {
            // A window that always covers its whole dimension is one reduction, broadcast.
            let size = size_along(result, axis)? as i128;
            let [low, high, extent] = [dim.padding.0, dim.padding.1, dim.size].map(i128::from);
            if size > 1 && low == size - 1 && high == size - 1 && extent == 2 * size - 1 {
                return Ok(outputs / size as u128 + size as u128 - 1);
            }
        }
        product([self.window_size()?.saturating_sub(1), outputs])
    }
}
