//! A module that is being changed. Ids stay put, so a change costs only its own size.
//!
//! The document never changes: the arenas are copied when the first change needs them. What is added has an
//! id after all those of the document. A refused change leaves the graph as it was.

mod dead_code;
mod names;
mod order;
mod settings;
mod wiring;
mod wording;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

pub use order::definitions_first;
pub use settings::{Setting, Settings, key_named};
pub use wording::{Worded, Wording};

use crate::ir::spelling::Put;
use crate::ir::{
    Attr, Computation, ComputationId, ComputationKind, Instruction, InstructionId, Module, Run, Shape,
    ShapeId, Slot, Text, Value,
};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::{Result, fault, shown};
use crate::source::{Source, Span};
use crate::text::document::Document;
use crate::text::outline::Notation;
use crate::text::parser::{self, Options};

/// Where the text of an instruction comes from.
#[derive(Clone)]
pub struct TextSource {
    pub document: Arc<Document>,
    pub id: InstructionId,
    /// Each computation that the text names: its id there, and the id here of what it stands for.
    pub callees: Vec<(ComputationId, ComputationId)>,
}

/// An added instruction. With neither an origin nor words, its opcode and shape say all.
struct Addition {
    parent: ComputationId,
    origin: Option<TextSource>,
    worded: Option<Worded>,
}

impl Addition {
    fn worded(parent: ComputationId, worded: Worded) -> Self {
        Self { parent, origin: None, worded: Some(worded) }
    }
}

pub struct Graph {
    document: Arc<Document>,
    changed: Option<Module>,
    /// Where the lists differ from the document's.
    changed_users: HashMap<InstructionId, Vec<InstructionId>>,
    control_successors: Option<HashMap<InstructionId, Vec<InstructionId>>>,
    /// No instruction ranks above one that needs it, so a search for a cycle can stop early. Empty until needed.
    ranks: Vec<u64>,
    /// What must stay even when nothing uses it. Empty until needed.
    effects: Vec<bool>,
    added: HashMap<ComputationId, Vec<InstructionId>>,
    additions: Vec<Addition>,
    /// What follows the closing brace of an added computation.
    tails: HashMap<ComputationId, Vec<u8>>,
    added_callers: HashMap<ComputationId, Vec<InstructionId>>,
    removed: HashSet<InstructionId>,
    removed_computations: HashSet<ComputationId>,
    /// Instructions whose operands or control predecessors were set.
    rewired: HashSet<InstructionId>,
    /// Computations whose lines, root or parameters may have changed.
    rearranged: HashSet<ComputationId>,
    /// Computations whose root is still whatever was added last.
    without_root: HashSet<ComputationId>,
    /// Sugar that has been given a line of its own.
    spelled_out: HashSet<InstructionId>,
    sequences: HashMap<ComputationId, order::Sequence>,
    /// The lines that take the place of an inlined instruction in the order.
    stand_ins: HashMap<InstructionId, Vec<InstructionId>>,
    replacements: wiring::Replacements,
    names: names::Names,
    /// `None` is the header.
    settings: HashMap<Option<InstructionId>, Settings>,
}

impl Graph {
    pub fn new(document: Arc<Document>) -> Self {
        Self {
            document,
            changed: None,
            changed_users: HashMap::new(),
            control_successors: None,
            ranks: Vec::new(),
            effects: Vec::new(),
            added: HashMap::new(),
            additions: Vec::new(),
            tails: HashMap::new(),
            added_callers: HashMap::new(),
            removed: HashSet::new(),
            removed_computations: HashSet::new(),
            rewired: HashSet::new(),
            rearranged: HashSet::new(),
            without_root: HashSet::new(),
            spelled_out: HashSet::new(),
            sequences: HashMap::new(),
            stand_ins: HashMap::new(),
            replacements: Default::default(),
            names: Default::default(),
            settings: HashMap::new(),
        }
    }

    /// A graph for a new module, all of whose computations are added. `writer::write_anew` gives its text.
    pub fn blank() -> Result<Self> {
        let text = b"%_ { %_ = () tuple() }".to_vec();
        let module = parser::parse(&text, Options::default())?.module;
        Ok(Self::new(Arc::new(Document::new(Arc::new(Source::new(text)), module))))
    }

    #[inline]
    pub fn document(&self) -> &Arc<Document> {
        &self.document
    }

    /// The arenas. Ask the graph, and not these, what a computation holds and where an instruction is.
    #[inline]
    pub fn module(&self) -> &Module {
        self.changed.as_ref().unwrap_or(&self.document.module)
    }

    pub(super) fn module_mut(&mut self) -> &mut Module {
        self.changed.get_or_insert_with(|| self.document.module.clone())
    }

    #[inline]
    pub fn is_added(&self, id: InstructionId) -> bool {
        id.index() >= self.document.module.instructions.len()
    }

    pub fn is_added_computation(&self, id: ComputationId) -> bool {
        id.index() >= self.document.module.computations.len()
    }

    pub fn is_removed(&self, id: InstructionId) -> bool {
        self.removed.contains(&id)
    }

    pub fn is_removed_computation(&self, id: ComputationId) -> bool {
        self.removed_computations.contains(&id)
    }

    pub fn rewired(&self) -> impl Iterator<Item = InstructionId> {
        self.rewired.iter().copied()
    }

    pub fn is_rearranged(&self, id: ComputationId) -> bool {
        self.rearranged.contains(&id)
    }

    fn addition(&self, id: InstructionId) -> Option<&Addition> {
        self.additions.get(id.index().checked_sub(self.document.module.instructions.len())?)
    }

    pub fn parent(&self, id: InstructionId) -> ComputationId {
        self.addition(id).map_or_else(|| self.document.module.parent(id), |addition| addition.parent)
    }

    pub fn origin(&self, id: InstructionId) -> Option<TextSource> {
        if let Some(addition) = self.addition(id) {
            return addition.origin.clone();
        }
        let callees = named_callees(&self.document.module, id).into_iter().map(|each| (each, each)).collect();
        Some(TextSource { document: self.document.clone(), id, callees })
    }

    /// In the order that XLA holds them: without what was removed, and then what was added.
    pub fn instructions(&self, id: ComputationId) -> Vec<InstructionId> {
        self.surviving(id, self.module().held_body(id))
    }

    /// The same, from the order of the text.
    pub fn members(&self, id: ComputationId) -> Vec<InstructionId> {
        self.surviving(id, self.module().body(id))
    }

    fn surviving(&self, id: ComputationId, read: impl Iterator<Item = InstructionId>) -> Vec<InstructionId> {
        if !self.is_rearranged(id) {
            return read.collect();
        }
        let added = self.added.get(&id).into_iter().flatten().copied();
        read.chain(added).filter(|each| !self.removed.contains(each)).collect()
    }

    #[inline]
    pub fn users(&self, id: InstructionId) -> &[InstructionId] {
        self.changed_users.get(&id).map_or_else(|| self.document.users(id), Vec::as_slice)
    }

    pub(super) fn users_mut(&mut self, id: InstructionId) -> &mut Vec<InstructionId> {
        self.changed_users.entry(id).or_insert_with(|| self.document.users(id).to_vec())
    }

    pub fn operands(&self, id: InstructionId) -> Vec<InstructionId> {
        self.module().operands(id).collect()
    }

    /// Its operands and control predecessors.
    pub fn earlier(&self, id: InstructionId) -> impl Iterator<Item = InstructionId> {
        self.module().operands(id).chain(self.module().control_predecessors(id))
    }

    /// None for a computation that holds nothing yet.
    pub fn root(&self, id: ComputationId) -> Option<InstructionId> {
        if self.without_root.contains(&id) {
            self.added.get(&id)?.iter().rev().copied().find(|&each| !self.is_removed(each))
        } else {
            Some(self.module().root(id))
        }
    }

    pub fn added_callers(&self, id: ComputationId) -> impl Iterator<Item = InstructionId> {
        self.added_callers.get(&id).into_iter().flatten().copied()
    }

    pub fn parameters(&self, id: ComputationId) -> Vec<InstructionId> {
        self.module().parameters(id).collect()
    }

    pub fn notation(&self, id: InstructionId) -> Notation {
        if self.is_added(id) || self.spelled_out.contains(&id) {
            Notation::Line
        } else {
            Notation::of(&self.document, id)
        }
    }

    pub fn has_line(&self, id: InstructionId) -> bool {
        self.notation(id) == Notation::Line
    }

    /// Whether it has a line that the document does not have.
    pub fn has_new_line(&self, id: InstructionId) -> bool {
        self.is_added(id) || self.spelled_out.contains(&id)
    }

    pub fn check_member(&self, parent: ComputationId, id: InstructionId) -> Result<()> {
        if self.parent(id) == parent && !self.is_removed(id) {
            return Ok(());
        }
        let (name, computation) = (shown(self.name(id)), shown(self.computation_name(parent)));
        let cause = if self.is_removed(id) { ": an earlier edit removed it" } else { "" };
        Err(fault!(Edit, "{name} is not in computation {computation}{cause}"))
    }

    /// Gives a line to an instruction written as `%t#1` or inside an operand list, and to the other sugar
    /// of the same line, since a nested instruction cannot leave without its own operands.
    pub fn spell_out(&mut self, id: InstructionId) {
        let is_sugar = |graph: &Self, index: u32| {
            matches!(graph.notation(InstructionId(index)), Notation::Element | Notation::Nested)
        };
        if !is_sugar(self, id.0) {
            return;
        }
        // Sugar comes just before its line, and a computation never ends in it.
        let first = (0..id.0).rev().take_while(|&index| is_sugar(self, index)).last().unwrap_or(id.0);
        let run: Vec<_> = (first..).take_while(|&index| is_sugar(self, index)).map(InstructionId).collect();
        for each in run {
            self.name_afresh(each);
            self.spelled_out.insert(each);
            if !self.is_removed(each) {
                self.note_new_line(each);
            }
        }
    }

    /// Adds an instruction, unchecked. It has no attributes here: those are in the text of its origin.
    pub(super) fn push(
        &mut self,
        parent: ComputationId,
        parts: (&[u8], Opcode, Shape),
        operands: &[InstructionId],
        origin: Option<TextSource>,
    ) -> InstructionId {
        self.push_addition(parts, operands, Addition { parent, origin, worded: None })
    }

    fn push_addition(
        &mut self,
        (name, opcode, shape): (&[u8], Opcode, Shape),
        operands: &[InstructionId],
        addition: Addition,
    ) -> InstructionId {
        let module = self.module_mut();
        let (id, name) = (InstructionId(module.instructions.len() as u32), module.make_name(name));
        let (text, run) = (Span::default(), Run::default());
        module.shapes.push(shape);
        let shape = ShapeId(module.shapes.len() as u32 - 1);
        module.instructions.push(Instruction {
            name,
            text,
            shape,
            operands: run,
            attrs_start: 0,
            attr_count: 0,
            opcode,
        });
        self.added.entry(addition.parent).or_default().push(id);
        self.additions.push(addition);
        for callee in self.callees(id) {
            self.added_callers.entry(callee).or_default().push(id);
        }
        self.changed_users.insert(id, Vec::new());
        self.link_new(id, operands);
        self.extend_ranks();
        self.note_name(id);
        self.note_new_line(id);
        id
    }

    /// Adds a computation that holds nothing.
    pub fn push_computation(&mut self, name: &[u8]) -> ComputationId {
        let module = self.module_mut();
        let (id, name) = (ComputationId(module.computations.len() as u32), module.make_name(name));
        // With a run that starts at 0, the positions of the root and the parameters are their ids.
        module.computations.push(Computation {
            kind: ComputationKind::Named,
            name,
            text: Span::default(),
            instructions: Run::default(),
            parameters: Run::default(),
            root: 0,
            execution_thread: Text::default(),
            backend_config: Text::default(),
        });
        self.without_root.insert(id);
        self.rearranged.insert(id);
        self.note_computation_name(id);
        id
    }

    /// What follows a computation's closing brace.
    pub fn tail(&self, id: ComputationId) -> Vec<u8> {
        let computation = &self.module()[id];
        let written =
            || tail(self.document.text(), [computation.execution_thread, computation.backend_config]);
        self.tails.get(&id).cloned().unwrap_or_else(written)
    }

    pub fn set_tail(&mut self, id: ComputationId, tail: Vec<u8>) {
        self.tails.insert(id, tail);
    }

    /// Empties a computation, so that it can be built up.
    pub fn clear(&mut self, id: ComputationId) {
        self.members(id).into_iter().for_each(|each| self.remove(each));
        self.set_parameters(id, &[]);
        self.without_root.insert(id);
    }

    pub(super) fn set_parameters(&mut self, id: ComputationId, parameters: &[InstructionId]) {
        self.module_mut().computations[id.index()].parameters = Run::default();
        parameters.iter().for_each(|&each| self.push_parameter(id, each));
        self.rearranged.insert(id);
    }

    pub(super) fn push_parameter(&mut self, id: ComputationId, parameter: InstructionId) {
        let module = self.module_mut();
        let (mut run, start) = (module[id].parameters, module[id].instructions.start);
        if run.range().end != module.parameters.len() {
            let moved = module.parameters.len() as u32;
            module.parameters.extend_from_within(run.range());
            run.start = moved;
        }
        module.parameters.push(parameter.0 - start);
        module.computations[id.index()].parameters = Run { start: run.start, len: run.len + 1 };
    }

    pub fn set_entry(&mut self, id: ComputationId) {
        self.module_mut().entry = id;
        self.rearranged.insert(id);
    }
}

/// The attributes of a computation that has this thread and this configuration.
pub(super) fn tail(text: &[u8], values: [Text; 2]) -> Vec<u8> {
    let mut tail = Vec::new();
    for (key, value) in [Key::ExecutionThread, Key::BackendConfig].into_iter().zip(values) {
        if !value.is_empty(text) {
            tail.put(", ").put(key.name()).put("=").put(value.0.of(text));
        }
    }
    tail
}

/// The computations that an instruction's text names, also inside those that it holds.
pub fn named_callees(module: &Module, id: InstructionId) -> Vec<ComputationId> {
    let mut named = Vec::new();
    let mut pending: Vec<_> = module.attributes(id).callees().collect();
    let mut seen = HashSet::new();
    while let Some(callee) = pending.pop() {
        match module[callee].kind {
            ComputationKind::Named | ComputationKind::Missing => named.push(callee),
            ComputationKind::Inline | ComputationKind::AsyncSugar if seen.insert(callee) => {
                pending.extend(module.body(callee).flat_map(|each| module.attributes(each).callees()));
            }
            ComputationKind::Inline | ComputationKind::AsyncSugar => {}
        }
    }
    named
}

pub(super) fn store(module: &mut Module, key: Key, value: Value) -> Attr {
    module.values.push(value);
    Attr { key, slot: Slot::Stored, payload: module.values.len() as u32 - 1 }
}

/// Gives the instruction a new run of attributes, since runs and values may be shared. None removes the key.
pub(super) fn set_attr(module: &mut Module, id: InstructionId, key: Key, attr: Option<Attr>) {
    let kept = module.attributes(id).attrs.iter().copied().filter(|old| old.key != key);
    let attrs: Vec<_> = kept.chain(attr).collect();
    let instruction = &mut module.instructions[id.index()];
    (instruction.attrs_start, instruction.attr_count) = (module.attrs.len() as u32, attrs.len() as u16);
    module.attrs.extend(attrs);
}
