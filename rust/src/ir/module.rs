//! The arenas of a module, and the ids and ranges that index them.

use std::ops::{Index, Range};

use super::metadata::StackFrames;
use super::shape::Shape;
use super::text::Text;
use super::value::{Attributes, Value};
use crate::schema::{Key, Opcode, Traits};
use crate::source::Span;
use crate::source::diagnostic::{Result, fault};
use crate::source::intern::Snippet;
use crate::source::vectors::prefetch;

macro_rules! ids {
    ($($id:ident indexes $arena:ident of $item:ty;)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $id(pub u32);

        impl $id {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Module {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$arena[id.index()]
            }
        }
    )*};
}

ids! {
    InstructionId indexes instructions of Instruction;
    ComputationId indexes computations of Computation;
    ShapeId indexes shapes of Shape;
}

/// Consecutive entries of an arena.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Run {
    pub start: u32,
    pub len: u32,
}

impl Run {
    #[inline]
    pub fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// A name in the source or, with the top bit set, one that the parser made up.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Name(pub Span);

const MADE_UP: u32 = 1 << 31;

impl Name {
    #[inline]
    pub fn is_written(self) -> bool {
        self.0.start < MADE_UP
    }

    /// The same name once so many bytes are put before the module's `made_up_names`.
    #[inline]
    pub fn moved_by(self, bytes: u32) -> Self {
        if self.is_written() {
            self
        } else {
            Self(Span { start: self.0.start + bytes, end: self.0.end + bytes })
        }
    }
}

/// What an attribute's payload means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Bool,
    /// An `i32`.
    Int,
    Computation,
    /// An index into the module's values.
    Stored,
    /// Where checked metadata or a checked literal starts. Few repeat, so they are read again on demand.
    Source,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Attr {
    pub key: Key,
    pub slot: Slot,
    pub payload: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Instruction {
    pub name: Name,
    pub text: Span,
    pub shape: ShapeId,
    pub operands: Run,
    pub attrs_start: u32,
    pub attr_count: u16,
    pub opcode: Opcode,
}

/// A stand-in without a name.
impl Default for Instruction {
    fn default() -> Self {
        let (name, text, shape, operands) = Default::default();
        Self { name, text, shape, operands, attrs_start: 0, attr_count: 0, opcode: Opcode::Unknown }
    }
}

impl Instruction {
    /// Whether it holds the place of text that could not be read, or that is in another chunk.
    /// Only a module from `parse_past_errors` has these.
    #[inline]
    pub fn is_stand_in(&self) -> bool {
        self.opcode == Opcode::Unknown && self.attr_count == 0
    }

    pub fn make_stand_in(&mut self) {
        (self.opcode, self.attr_count) = (Opcode::Unknown, 0);
    }
}

/// How a computation stands in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum ComputationKind {
    /// Defined at the top level, or made for a lone instruction.
    #[default]
    Named,
    /// Written in its caller's attribute, as in `calls={...}`.
    Inline,
    /// Not written at all: what sugar such as `negate-start` stands for.
    AsyncSugar,
    /// Named by a fragment that does not have its instructions.
    Missing,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Computation {
    pub kind: ComputationKind,
    pub name: Name,
    pub text: Span,
    pub instructions: Run,
    pub parameters: Run,
    /// A position within `instructions`.
    pub root: u32,
    pub execution_thread: Text,
    pub backend_config: Text,
}

/// Methods that give bytes take the source text, which the module does not own.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Module {
    pub name: Name,
    pub text: Span,
    pub header: Run,
    pub entry: ComputationId,
    /// Whether the text was one instruction, whose computation XLA names before those it calls.
    pub is_single_instruction: bool,
    /// Whether the text was read as a part of a module, in which operands and callees may be missing.
    pub is_fragment: bool,
    /// Whether the text was spelled from a proto, which XLA reads without the quirks of its parser.
    pub is_from_proto: bool,
    /// Each stands after those it calls.
    pub computations: Vec<Computation>,
    /// Grouped by computation, in source order.
    pub instructions: Vec<Instruction>,
    /// How far back each operand stands from its user, so that a computation can move as a block.
    pub operands: Vec<u32>,
    /// Positions within their computation, by parameter number.
    pub parameters: Vec<u32>,
    pub attrs: Vec<Attr>,
    pub values: Vec<Value>,
    pub shapes: Vec<Shape>,
    pub stack_frames: StackFrames,
    pub made_up_names: Vec<u8>,
    /// Each computation's instructions in the order that XLA holds them. Empty when that is the order of
    /// the text; a proto holds them by id, while its text follows the schedule.
    pub held: Vec<InstructionId>,
}

impl Module {
    #[inline]
    pub fn spelling<'a>(&'a self, name: Name, source: &'a [u8]) -> &'a [u8] {
        self.snippet(name, source).bytes()
    }

    #[inline(always)]
    pub fn snippet<'a>(&'a self, name: Name, source: &'a [u8]) -> Snippet<'a> {
        if name.is_written() {
            Snippet::new(source, name.0)
        } else {
            Snippet::new(&self.made_up_names, Span { start: name.0.start - MADE_UP, ..name.0 })
        }
    }

    /// Starts to load the first `blocks` of 64 bytes of an instruction's text, for a loop that will soon be there.
    /// An id past the end is ignored.
    #[inline(always)]
    pub fn prefetch_text(&self, id: InstructionId, blocks: usize, source: &[u8]) {
        if let Some(instruction) = self.instructions.get(id.index()) {
            for block in 0..blocks {
                prefetch(source.as_ptr().wrapping_add(instruction.text.start as usize + 64 * block));
            }
        }
    }

    pub fn make_name(&mut self, spelling: &[u8]) -> Name {
        let start = self.made_up_names.len() as u32;
        self.made_up_names.extend_from_slice(spelling);
        Name(Span { start: start | MADE_UP, end: self.made_up_names.len() as u32 })
    }

    pub fn instruction_ids(&self) -> impl ExactSizeIterator<Item = InstructionId> + Clone + use<> {
        (0..self.instructions.len() as u32).map(InstructionId)
    }

    pub fn computation_ids(
        &self,
    ) -> impl ExactSizeIterator<Item = ComputationId> + DoubleEndedIterator + use<> {
        (0..self.computations.len() as u32).map(ComputationId)
    }

    #[inline]
    pub fn body(
        &self,
        id: ComputationId,
    ) -> impl ExactSizeIterator<Item = InstructionId> + DoubleEndedIterator + use<> {
        self[id].instructions.range().map(|index| InstructionId(index as u32))
    }

    /// The instruction that XLA holds at the place of this one.
    #[inline]
    pub fn held_at(&self, place: InstructionId) -> InstructionId {
        self.held.get(place.index()).copied().unwrap_or(place)
    }

    #[inline]
    pub fn held_body(&self, id: ComputationId) -> impl Iterator<Item = InstructionId> {
        self.body(id).map(|place| self.held_at(place))
    }

    #[inline]
    pub fn root(&self, id: ComputationId) -> InstructionId {
        InstructionId(self[id].instructions.start + self[id].root)
    }

    pub fn parameters(
        &self,
        id: ComputationId,
    ) -> impl ExactSizeIterator<Item = InstructionId> + DoubleEndedIterator {
        let start = self[id].instructions.start;
        self.parameters[self[id].parameters.range()]
            .iter()
            .map(move |position| InstructionId(start + position))
    }

    pub fn parent(&self, id: InstructionId) -> ComputationId {
        ComputationId(
            self.computations.partition_point(|computation| computation.instructions.start <= id.0) as u32
                - 1,
        )
    }

    #[inline]
    pub fn shape(&self, id: InstructionId) -> &Shape {
        &self[self[id].shape]
    }

    #[inline]
    pub fn operands(
        &self,
        id: InstructionId,
    ) -> impl ExactSizeIterator<Item = InstructionId> + DoubleEndedIterator + Clone {
        self.operands[self[id].operands.range()]
            .iter()
            .map(move |back| InstructionId(id.0.wrapping_sub(*back)))
    }

    #[inline]
    pub fn control_predecessors(&self, id: InstructionId) -> impl ExactSizeIterator<Item = InstructionId> {
        let distances: &[u32] = match self.attributes(id).stored(Key::ControlPredecessors) {
            Some(Value::Instructions(distances)) => distances,
            _ => &[],
        };
        distances.iter().map(move |back| InstructionId(id.0.wrapping_sub(*back)))
    }

    #[inline]
    pub fn attributes(&self, id: InstructionId) -> Attributes<'_> {
        self.attributes_of(&self[id])
    }

    #[inline]
    pub fn attributes_of(&self, instruction: &Instruction) -> Attributes<'_> {
        let attrs = &self.attrs[instruction.attrs_start as usize..][..instruction.attr_count.into()];
        Attributes { attrs, values: &self.values }
    }

    /// Whether it only stands for what a fragment refers to and does not define.
    #[inline]
    pub fn is_missing(&self, id: InstructionId) -> bool {
        self.is_fragment && self.attributes(id).has(Key::Missing)
    }

    /// `purpose` ends the sentence of the error.
    pub fn check_is_whole(&self, purpose: &str) -> Result<()> {
        if self.is_fragment {
            return Err(fault!(Undefined, "this is a fragment, and only for a whole module can {purpose}"));
        }
        Ok(())
    }

    pub fn header(&self) -> Attributes<'_> {
        Attributes { attrs: &self.attrs[self.header.range()], values: &self.values }
    }

    /// The computations that an instruction calls. Later steps of an async chain only mention theirs.
    #[inline]
    pub fn callees(&self, id: InstructionId) -> impl Iterator<Item = ComputationId> {
        let opcode = self[id].opcode;
        debug_assert!(opcode.names_computations() || self.attributes(id).callees().next().is_none());
        let calls = opcode.names_computations() && !opcode.continues_async();
        if calls { self.attributes(id) } else { Attributes { attrs: &[], values: &[] } }.callees()
    }

    /// The computation that an async instruction starts, continues or ends.
    #[inline]
    pub fn async_computation(&self, id: InstructionId) -> Option<ComputationId> {
        if self[id].opcode.is_async() { self.attributes(id).computation(Key::Calls) } else { None }
    }

    /// Whether it must run even if nothing uses its result, leaving aside what it calls.
    pub fn has_own_effect(&self, id: InstructionId) -> bool {
        let (opcode, attrs) = (self[id].opcode, self.attributes(id));
        let is_partitioned = || self.header().int(Key::NumPartitions).is_some_and(|count| count != 1);
        opcode.has(Traits::SIDE_EFFECT)
            || attrs.flag(Key::CustomCallHasSideEffect)
            || attrs.flag(Key::ConstrainLayout)
            || opcode.has(Traits::CHANNEL_EFFECT) && attrs.has(Key::ChannelId) && !is_partitioned()
    }

    /// The opcode's name, or for an unknown opcode what was written.
    pub fn opcode_name<'a>(&'a self, instruction: &Instruction, source: &'a [u8]) -> &'a [u8] {
        match instruction.opcode {
            Opcode::Unknown => match self.attributes_of(instruction).stored(Key::UnknownOpcode) {
                Some(Value::Verbatim(span)) => span.of(source),
                _ => b"",
            },
            opcode => opcode.name().as_bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arenas_stay_small() {
        assert_eq!(size_of::<super::Instruction>(), 36);
        assert_eq!(size_of::<super::Attr>(), 8);
        assert_eq!(size_of::<super::Computation>(), 56);
    }
}
