//! The sizes of each distinct shape, worked out once.

use std::ops::Index;

use hashbrown::HashMap;

use crate::ir::{Array, Module, Shape, ShapeId};

/// Summed over the leaves of a tuple. Each is `None` with a `?` dimension, or when it overflows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Size {
    pub elements: Option<i64>,
    pub bytes: Option<i64>,
    pub padded_bytes: Option<i64>,
}

pub struct Sizes(Vec<Size>);

impl Sizes {
    pub fn new(module: &Module) -> Self {
        let mut known = HashMap::with_capacity(module.shapes.len());
        Self(module.shapes.iter().map(|shape| measure(shape, &mut known)).collect())
    }
}

impl Index<ShapeId> for Sizes {
    type Output = Size;

    fn index(&self, id: ShapeId) -> &Size {
        &self.0[id.index()]
    }
}

fn of_array(array: &Array) -> Size {
    Size { elements: array.element_count(), bytes: array.byte_size(), padded_bytes: array.padded_byte_size() }
}

/// Tuples share their parts, so each is measured once.
fn measure(shape: &Shape, known: &mut HashMap<usize, Size>) -> Size {
    if let Some(&size) = known.get(&shape.identity()) {
        return size;
    }
    let size = shape.array().map_or_else(|| of_tuple(shape, known), of_array);
    known.insert(shape.identity(), size);
    size
}

fn of_tuple(shape: &Shape, known: &mut HashMap<usize, Size>) -> Size {
    let add = |sum: Option<i64>, part: Option<i64>| sum?.checked_add(part?);
    let mut sum = Size { elements: Some(0), bytes: Some(0), padded_bytes: Some(0) };
    for element in shape.elements().unwrap_or_default() {
        let part = measure(element, known);
        sum.elements = add(sum.elements, part.elements);
        sum.bytes = add(sum.bytes, part.bytes);
        sum.padded_bytes = add(sum.padded_bytes, part.padded_bytes);
    }
    sum
}
