//! Typed attribute values, and typed reading of an instruction's attributes.

use super::devices::ReplicaGroups;
use super::module::{Attr, ComputationId, Slot};
use super::shape::Shape;
use super::sharding::Sharding;
use super::text::Text;
use crate::schema::Key;
use crate::schema::attributes::Record;
use crate::source::Span;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Bool(bool),
    Bools(Vec<bool>),
    Int(i64),
    Ints(Vec<i64>),
    IntLists(Vec<Vec<i64>>),
    Float(f64),
    Word(&'static str),
    Words(Vec<&'static str>),
    Text(Text),
    /// Sorted by key, each key once.
    Dictionary(Vec<(Span, Text)>),
    /// A value for each field of the record that is written.
    Record(&'static Record, Vec<Option<Value>>),
    Computations(Vec<ComputationId>),
    /// How far back each instruction stands from the one that names it.
    Instructions(Vec<u32>),
    Shape(Shape),
    Shapes(Vec<Shape>),
    /// The parameters' shapes, then the result's.
    ProgramLayout(Vec<Shape>),
    Sharding(Sharding),
    ReplicaGroups(Box<ReplicaGroups>),
    Window(Vec<WindowDim>),
    DimLabels(Box<[Labels; 3]>),
    /// Start, limit and stride.
    Slice(Vec<[i64; 3]>),
    /// Low, high and interior.
    Padding(Vec<[i64; 3]>),
    Aliases(Vec<Alias>),
    Donors(Vec<(i64, Vec<i64>)>),
    /// The index to show, and named figures.
    Statistics(i64, Vec<(Span, f64)>),
    Origin(Origin),
    /// What was replaced, by what, and the text of a module that recovers it.
    RecoveryTable(Vec<(OriginArray, OriginArray, Option<Text>)>),
    DebugTable(Vec<(OriginArray, Vec<Value>)>),
    /// A value that this version does not know.
    Verbatim(Span),
    /// An attribute that this version does not know: its name and value.
    Unknown(Span, Span),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WindowDim {
    pub size: i64,
    pub stride: i64,
    pub padding: (i64, i64),
    pub lhs_dilate: i64,
    pub rhs_dilate: i64,
    pub is_reversed: bool,
}

/// The dimensions of a convolution's input, kernel or output.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Labels {
    /// Where `b` and `f` stand or, for the kernel, `i` and `o`.
    pub letters: [usize; 2],
    pub spatial: Vec<usize>,
}

/// The letters of the input, the kernel and the output.
pub const LABEL_LETTERS: [&[u8; 2]; 3] = [b"bf", b"io", b"bf"];

#[derive(Debug, Clone, PartialEq)]
pub struct Alias {
    pub output_index: Vec<i64>,
    pub input: i64,
    pub input_index: Vec<i64>,
    pub must_alias: bool,
}

/// The values of the unoptimised module that an instruction's result stands for.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    SyntheticCall,
    Leaf(OriginArray),
    Tuple(Vec<Origin>),
}

/// An instruction's name, empty for none, and an index into its shape.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct OriginArray {
    pub name: Vec<u8>,
    pub index: Vec<i64>,
}

/// The attributes of one instruction or header, with the table that holds their larger values.
#[derive(Clone, Copy)]
pub struct Attributes<'m> {
    pub attrs: &'m [Attr],
    pub values: &'m [Value],
}

impl<'m> Attributes<'m> {
    #[inline]
    pub fn get(self, key: Key) -> Option<Attr> {
        self.attrs.iter().copied().find(|attr| attr.key == key)
    }

    #[inline]
    pub fn has(self, key: Key) -> bool {
        self.get(key).is_some()
    }

    #[inline]
    pub fn stored(self, key: Key) -> Option<&'m Value> {
        self.get(key).filter(|attr| attr.slot == Slot::Stored).map(|attr| &self.values[attr.payload as usize])
    }

    #[inline]
    pub fn int(self, key: Key) -> Option<i64> {
        let attr = self.get(key)?;
        match (attr.slot, self.stored(key)) {
            (Slot::Int, _) => Some((attr.payload as i32).into()),
            (_, Some(Value::Int(value))) => Some(*value),
            _ => None,
        }
    }

    /// False when not written.
    pub fn flag(self, key: Key) -> bool {
        self.get(key).is_some_and(|attr| attr.slot == Slot::Bool && attr.payload != 0)
    }

    /// Empty when not written.
    #[inline]
    pub fn ints(self, key: Key) -> &'m [i64] {
        if let Some(Value::Ints(values)) = self.stored(key) { values } else { &[] }
    }

    pub fn word(self, key: Key) -> Option<&'static str> {
        if let Some(Value::Word(word)) = self.stored(key) { Some(word) } else { None }
    }

    pub fn text(self, key: Key) -> Option<Text> {
        if let Some(Value::Text(text)) = self.stored(key) { Some(*text) } else { None }
    }

    pub fn window(self) -> &'m [WindowDim] {
        if let Some(Value::Window(window)) = self.stored(Key::Window) { window } else { &[] }
    }

    pub fn sharding(self) -> Option<&'m Sharding> {
        if let Some(Value::Sharding(sharding)) = self.stored(Key::Sharding) { Some(sharding) } else { None }
    }

    #[inline]
    pub fn computation(self, key: Key) -> Option<ComputationId> {
        self.get(key).filter(|attr| attr.slot == Slot::Computation).map(|attr| ComputationId(attr.payload))
    }

    pub fn computations(self, key: Key) -> &'m [ComputationId] {
        if let Some(Value::Computations(list)) = self.stored(key) { list } else { &[] }
    }

    /// The computations that these attributes name, in XLA's order.
    #[inline]
    pub fn callees(self) -> NamedCallees<'m> {
        let keys = self.attrs.iter().fold(0, |keys, attr| keys | CALLEE_KEY_BITS[attr.key as usize]);
        NamedCallees { attributes: self, keys, listed: &[] }
    }
}

/// The keys that name computations, in XLA's order.
const CALLEE_KEYS: [Key; 10] = {
    use Key::*;
    [
        ToApply,
        Calls,
        Body,
        Condition,
        Select,
        Scatter,
        TrueComputation,
        FalseComputation,
        BranchComputations,
        CalledComputations,
    ]
};

/// By key, a bit for its place among those.
static CALLEE_KEY_BITS: [u16; Key::ALL.len()] = {
    let (mut bits, mut place) = ([0; _], 0);
    while place < CALLEE_KEYS.len() {
        bits[CALLEE_KEYS[place] as usize] = 1 << place;
        place += 1;
    }
    bits
};

/// Written out, since a chain of adapters is not inlined, and most analyses ask this of every instruction.
pub struct NamedCallees<'m> {
    attributes: Attributes<'m>,
    /// The bits of the keys that are still to come.
    keys: u16,
    listed: &'m [ComputationId],
}

impl Iterator for NamedCallees<'_> {
    type Item = ComputationId;

    #[inline]
    fn next(&mut self) -> Option<ComputationId> {
        while self.listed.is_empty() && self.keys != 0 {
            let key = CALLEE_KEYS[self.keys.trailing_zeros() as usize];
            self.keys &= self.keys - 1;
            match self.attributes.computation(key) {
                Some(callee) => return Some(callee),
                None => self.listed = self.attributes.computations(key),
            }
        }
        self.listed.split_off_first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_that_names_computations_has_its_place_among_the_callees() {
        for key in Key::ALL {
            assert_eq!(CALLEE_KEYS.contains(key), key.names_computations(), "{}", key.name());
        }
    }
}
