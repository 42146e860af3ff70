//! Concrete result shapes, for text that omits them and for `verify`.

mod contractions;
mod elementwise;
mod indexing;
mod reductions;
mod reshaping;

use crate::ir::shape::Dim;
use crate::ir::{Array, Attributes, ComputationId, Shape};
use crate::schema::{ElementType, Key, Opcode};

/// The error says why the operands and attributes do not fit together.
type Inferred<T = Shape> = Result<T, String>;

/// Returns the formatted cause unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err(format!($($cause)*));
        }
    };
}
use require;

/// An instruction whose operand count and required attributes the parser has checked.
pub struct Operation<'a> {
    pub opcode: Opcode,
    pub operands: &'a [&'a Shape],
    pub attrs: Attributes<'a>,
    pub result_of: &'a dyn Fn(ComputationId) -> Shape,
    /// Supplies what the operands leave open, such as the type that a `convert` gives.
    pub written: Option<&'a Shape>,
}

/// XLA wants these shapes written, though they follow from the operands.
pub fn may_omit_shape(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(
        opcode,
        Slice | DynamicSlice | DynamicUpdateSlice | Fusion | ReducePrecision | AllReduce | CollectivePermute
    )
}

impl Operation<'_> {
    /// `None` where only the text can say what the shape is.
    pub fn infer(&self) -> Inferred<Option<Shape>> {
        use Opcode::*;
        let callee = |key| self.callee_result(key);
        Ok(Some(match self.opcode {
            Abs | Acos | Acosh | Asin | Asinh | Atanh | Cbrt | Ceil | Cosh | Cosine | CountLeadingZeros
            | Erf | Exp2 | Exponential | ExponentialMinusOne | Floor | Imag | IsFinite | Log | Log2
            | LogPlusOne | Logistic | Negate | Not | Popcnt | Real | ReducePrecision | RoundNearestAfz
            | RoundNearestEven | Rsqrt | Sign | Sine | Sinh | Sqrt | Tan | Tanh => self.unary()?,
            Add | And | Atan2 | Compare | Complex | Divide | Fma | Maximum | Minimum | Mulhi | Multiply
            | Or | Power | Remainder | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | Subtract
            | Xor => self.binary()?,
            Clamp | Select => self.ternary()?,
            AddDependency | BatchNormInference | Cholesky | Copy | Domain | OptBarrier | SelectAndScatter
            | Shuffle => self.operands[0].clone(),
            TriangularSolve | TupleSelect => self.operands[1].clone(),
            AfterAll => Shape::scalar(ElementType::Token),
            PartitionId | ReplicaId => Shape::scalar(ElementType::U32),
            Tuple => Shape::tuple(self.operands.iter().copied().cloned().collect()),
            Sort | AllReduce => one_or_tuple(self.operands.iter().copied().cloned().collect()),
            CollectivePermute if self.operands.len() == 1 => self.operands[0].clone(),
            Call => callee(Key::ToApply)?,
            Fusion => callee(Key::Calls)?,
            While => self.operands[0].clone(),
            Conditional => (self.result_of)(self.attrs.callees().next().ok_or("has no branches")?),
            GetTupleElement => self.tuple_element()?,
            Broadcast => self.broadcast()?,
            Concatenate => self.concatenate()?,
            Pad => self.pad()?,
            Reverse => self.reverse()?,
            Transpose => self.transpose()?,
            GetDimensionSize | SetDimensionSize => self.dimension_size()?,
            Slice => self.slice()?,
            DynamicSlice => self.dynamic_slice()?,
            DynamicUpdateSlice => self.dynamic_update_slice()?,
            Gather => self.gather()?,
            Scatter => self.scatter()?,
            Topk => self.top_k()?,
            Map => self.map()?,
            Reduce => self.reduce()?,
            ReduceWindow => self.reduce_window()?,
            Scan => self.scan()?,
            BatchNormTraining | BatchNormGrad => self.batch_norm()?,
            // A sparse operand may be a tuple of values and positions.
            Dot | DotGeneral | Convolution
                if self.attrs.has(Key::SparsityConfig) && self.written.is_some() =>
            {
                return Ok(None);
            }
            Dot | DotGeneral | ScaledDot | RaggedDot => self.dot()?,
            Convolution => self.convolution()?,
            Fft => return self.fft(),
            Convert | StochasticConvert if self.written.is_some() => self.convert()?,
            AllGather | ReduceScatter if self.written.is_some() => self.resized_collective()?,
            _ => return Ok(None),
        }))
    }

    fn array(&self, position: usize) -> Inferred<&Array> {
        match self.operands.get(position) {
            Some(Shape::Array(array)) if array.holds_elements() => Ok(array),
            Some(shape) => Err(format!("operand {position} must be an array, but is {shape}")),
            None => Err(format!("operand {position} is missing")),
        }
    }

    fn written_array(&self) -> Inferred<&Array> {
        self.written.and_then(Shape::array).ok_or_else(|| "the result must be an array".to_owned())
    }

    fn callee_result(&self, key: Key) -> Inferred {
        self.attrs.computation(key).map(self.result_of).ok_or_else(|| format!("{}= is missing", key.name()))
    }

    /// A list of distinct dimensions of something of this rank.
    fn axes(&self, key: Key, rank: usize) -> Inferred<Vec<usize>> {
        let mut is_listed = vec![false; rank];
        let checked = |&axis: &i64| {
            require!(
                (0..rank as i64).contains(&axis),
                "{}= has {axis}, which is out of range for rank {rank}",
                key.name()
            );
            require!(
                !std::mem::replace(&mut is_listed[axis as usize], true),
                "{}= has {axis} twice",
                key.name()
            );
            Ok(axis as usize)
        };
        self.attrs.ints(key).iter().map(checked).collect()
    }

    /// The one entry of `dimensions=`.
    fn axis(&self, rank: usize) -> Inferred<usize> {
        self.axes(Key::Dimensions, rank)?.first().copied().ok_or_else(|| "dimensions= is empty".to_owned())
    }
}

fn one_or_tuple(mut shapes: Vec<Shape>) -> Shape {
    if shapes.len() == 1 { shapes.remove(0) } else { Shape::tuple(shapes) }
}

fn without(dims: &[Dim], dropped: &[usize]) -> Vec<Dim> {
    dims.iter().enumerate().filter(|(axis, _)| !dropped.contains(axis)).map(|(_, dim)| *dim).collect()
}

/// A dimension with a new size worked out from its old one, in a type wide enough for any attribute.
fn resized(dim: Dim, size: impl FnOnce(i128) -> i128) -> Inferred<Dim> {
    if dim.is_unbounded() {
        return Ok(dim);
    }
    let size = size(dim.size.into());
    require!((0..=i64::MAX.into()).contains(&size), "a dimension would have size {size}");
    Ok(Dim { size: size as i64, ..dim })
}
