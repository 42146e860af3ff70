//! Shapes and layouts, as shared immutable trees.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::schema::{ElementType, Kind};

/// The size of a `?` dimension, and a `*` in a tile.
pub const UNBOUNDED: i64 = i64::MIN;

/// An item for each dimension. Up to four are held in place, so that most arrays are one allocation.
pub type PerDim<T> = SmallVec<[T; 4]>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Also a token or an opaque value, which have no dimensions.
    Array(Arc<Array>),
    Tuple(Arc<Tuple>),
    Buffer(Arc<Array>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Array {
    pub element: ElementType,
    pub dims: PerDim<Dim>,
    pub layout: Layout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dim {
    /// The bound of a dynamic dimension, or [`UNBOUNDED`].
    pub size: i64,
    pub is_dynamic: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Tuple {
    pub elements: Vec<Shape>,
    depth: u32,
    nodes: usize,
    leaves: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
pub struct Layout {
    pub minor_to_major: PerDim<i64>,
    /// What follows the colon; `None` when all of it is at its default.
    pub details: Option<Arc<LayoutDetails>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LayoutDetails {
    pub tiles: Vec<Vec<i64>>,
    pub tail_padding: i64,
    pub index_type: Option<ElementType>,
    pub pointer_type: Option<ElementType>,
    pub element_bits: i64,
    pub memory_space: i64,
    pub splits: Vec<(i64, Vec<i64>)>,
    pub metadata_prefix_bytes: i64,
}

impl Default for LayoutDetails {
    fn default() -> Self {
        Self {
            tiles: Vec::new(),
            tail_padding: 1,
            index_type: None,
            pointer_type: None,
            element_bits: 0,
            memory_space: 0,
            splits: Vec::new(),
            metadata_prefix_bytes: 0,
        }
    }
}

impl Layout {
    pub fn new(minor_to_major: Vec<i64>, details: LayoutDetails) -> Self {
        Self {
            minor_to_major: minor_to_major.into(),
            details: (details != LayoutDetails::default()).then(|| Arc::new(details)),
        }
    }

    pub fn row_major(rank: usize) -> Self {
        Self { minor_to_major: (0..rank as i64).rev().collect(), details: None }
    }

    pub fn details(&self) -> LayoutDetails {
        self.details.as_deref().cloned().unwrap_or_default()
    }

    /// The same layout with whole bytes for each element.
    pub fn unpacked(&self) -> Self {
        Self::new(self.minor_to_major.to_vec(), LayoutDetails { element_bits: 0, ..self.details() })
    }
}

impl Dim {
    pub const fn fixed(size: i64) -> Self {
        Self { size, is_dynamic: false }
    }

    pub fn is_unbounded(self) -> bool {
        self.size == UNBOUNDED
    }

    pub fn is_compatible(self, other: Self) -> bool {
        self.size == other.size || self.is_unbounded() || other.is_unbounded()
    }
}

impl Array {
    pub fn new(element: ElementType, dims: Vec<Dim>) -> Self {
        Self { element, layout: Layout::row_major(dims.len()), dims: dims.into() }
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn holds_elements(&self) -> bool {
        self.element.kind() != Kind::Other
    }

    /// See [`Shape::unknown`].
    pub fn is_unknown(&self) -> bool {
        self.element == ElementType::Opaque && self.dims.first().is_some_and(|dim| dim.is_unbounded())
    }

    /// `None` with a `?` dimension, or when the count overflows.
    #[inline]
    pub fn element_count(&self) -> Option<i64> {
        if !self.holds_elements() || self.dims.iter().any(|dim| dim.size == 0) {
            return (!self.is_unknown()).then_some(0);
        }
        self.dims
            .iter()
            .try_fold(1i64, |count, dim| if dim.is_unbounded() { None } else { count.checked_mul(dim.size) })
    }

    /// Without the padding that tiles add.
    pub fn byte_size(&self) -> Option<i64> {
        self.bytes_of(self.element_count()?)
    }

    pub(super) fn bytes_of(&self, count: i64) -> Option<i64> {
        match self.layout.details.as_ref().map_or(0, |details| details.element_bits) {
            ..=0 => count.checked_mul(self.element.bytes() as i64),
            bits => i64::try_from((count as u128 * bits as u128).div_ceil(8)).ok(),
        }
    }

    pub fn has_dims_of(&self, other: &Self) -> bool {
        self.rank() == other.rank() && self.dims.iter().zip(&other.dims).all(|(a, b)| a.is_compatible(*b))
    }
}

impl From<Array> for Shape {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}

impl Shape {
    pub fn scalar(element: ElementType) -> Self {
        Array::new(element, Vec::new()).into()
    }

    /// What a fragment does not say. It is held as `opaque[?]`, which is no valid shape, and spelled `?`.
    pub fn unknown() -> Self {
        Array::new(ElementType::Opaque, vec![Dim { size: UNBOUNDED, is_dynamic: true }]).into()
    }

    pub fn is_unknown(&self) -> bool {
        self.array().is_some_and(Array::is_unknown)
    }

    pub fn is_token(&self) -> bool {
        self.array().is_some_and(|array| array.element == ElementType::Token)
    }

    pub fn tuple(elements: Vec<Shape>) -> Self {
        let sum = |count: fn(&Shape) -> usize| elements.iter().map(count).fold(0, usize::saturating_add);
        let (nodes, leaves) = (sum(Self::node_count).saturating_add(1), sum(Self::leaf_count));
        let depth = 1 + elements.iter().map(Self::depth).max().unwrap_or(0);
        Self::Tuple(Arc::new(Tuple { elements, depth, nodes, leaves }))
    }

    #[inline]
    pub fn array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) | Self::Buffer(array) => Some(array),
            Self::Tuple(_) => None,
        }
    }

    #[inline]
    pub fn elements(&self) -> Option<&[Shape]> {
        match self {
            Self::Tuple(tuple) => Some(&tuple.elements),
            _ => None,
        }
    }

    pub fn element(&self, index: i64) -> Option<&Shape> {
        self.elements()?.get(usize::try_from(index).ok()?)
    }

    pub fn subshape(&self, index: &[i64]) -> Option<&Shape> {
        index.iter().try_fold(self, |shape, &step| shape.element(step))
    }

    /// The operands and the result in the shape of an async step, `((operands), result, context)`.
    pub fn async_parts(&self) -> Option<(&[Shape], &Shape)> {
        Some((self.element(0)?.elements()?, self.element(1)?))
    }

    pub fn depth(&self) -> u32 {
        if let Self::Tuple(tuple) = self { tuple.depth } else { 0 }
    }

    pub fn node_count(&self) -> usize {
        if let Self::Tuple(tuple) = self { tuple.nodes } else { 1 }
    }

    pub fn leaf_count(&self) -> usize {
        if let Self::Tuple(tuple) = self { tuple.leaves } else { 1 }
    }

    pub fn leaf_shapes(&self) -> Vec<&Shape> {
        let (mut leaves, mut pending) = (Vec::with_capacity(self.leaf_count()), vec![self]);
        while let Some(shape) = pending.pop() {
            match shape.elements() {
                Some(elements) => pending.extend(elements.iter().rev()),
                None => leaves.push(shape),
            }
        }
        leaves
    }

    pub fn leaves(&self) -> Vec<&Array> {
        self.leaf_shapes().into_iter().filter_map(Self::array).collect()
    }

    pub fn map_leaves(&self, change: &impl Fn(&Array) -> Array) -> Self {
        match self {
            Self::Array(array) => change(array).into(),
            Self::Buffer(array) => Self::Buffer(Arc::new(change(array))),
            Self::Tuple(tuple) => {
                Self::tuple(tuple.elements.iter().map(|shape| shape.map_leaves(change)).collect())
            }
        }
    }

    /// The sum of a measure over the leaves.
    pub fn total(&self, measure: fn(&Array) -> Option<i64>) -> Option<i64> {
        match self {
            Self::Array(array) | Self::Buffer(array) => measure(array),
            Self::Tuple(tuple) => {
                tuple.elements.iter().try_fold(0i64, |sum, shape| sum.checked_add(shape.total(measure)?))
            }
        }
    }

    /// An address that is equal for clones of one shape.
    pub fn identity(&self) -> usize {
        match self {
            Self::Array(array) => Arc::as_ptr(array) as usize,
            Self::Buffer(array) => Arc::as_ptr(array) as usize + 1,
            Self::Tuple(tuple) => Arc::as_ptr(tuple) as usize,
        }
    }

    /// Equal but for layouts and whether dimensions are dynamic.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.matches(other, |a, b| a == b)
    }

    /// As [`Self::is_compatible`], with the caller's test of element types.
    pub fn matches(&self, other: &Self, same: fn(ElementType, ElementType) -> bool) -> bool {
        self.identity() == other.identity()
            || match (self, other) {
                (Self::Array(a), Self::Array(b)) | (Self::Buffer(a), Self::Buffer(b)) => {
                    same(a.element, b.element) && a.has_dims_of(b)
                }
                (Self::Tuple(a), Self::Tuple(b)) => {
                    a.elements.len() == b.elements.len()
                        && a.elements.iter().zip(&b.elements).all(|(a, b)| a.matches(b, same))
                }
                _ => false,
            }
    }
}
