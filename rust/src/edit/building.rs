//! Adds instructions and computations from text, and sets operands and roots, checking each as it is made.

use std::sync::Arc;

use hashbrown::HashMap;

use super::graph::{Graph, TextSource, named_callees};
use super::probe::{self, Probe, refusal};
use crate::ir::{ComputationId, ComputationKind, InstructionId, Module, Shape};
use crate::schema::Opcode;
use crate::source::Span;
use crate::source::diagnostic::{Result, fault, shown, suggestion};
use crate::text::document::Document;
use crate::text::lexer::Cursor;
use crate::text::outline::Notation;
use crate::text::parser::outline::Outliner;
use crate::text::parser::{self, Options};

/// What new text is called until its opcode is known.
const UNNAMED: &[u8] = b"hlofast.unnamed";

/// Names in new text that stand for given parts of the graph. Any other name is looked up.
#[derive(Default)]
pub struct Bindings {
    pub instructions: HashMap<Vec<u8>, InstructionId>,
    pub computations: HashMap<Vec<u8>, ComputationId>,
}

fn fragment(text: &[u8]) -> Result<Module> {
    parser::parse_fragment(text, Options::default()).map(|parsed| parsed.module)
}

impl Graph {
    pub(super) fn check_has_room(&self, parent: ComputationId) -> Result<()> {
        let module = self.module();
        module.check_is_whole("instructions be added or moved")?;
        if module.is_single_instruction || module[parent].kind == ComputationKind::AsyncSugar {
            let name = shown(self.computation_name(parent));
            return Err(fault!(Edit, "computation {name} is not written out, so it has no room for lines"));
        }
        Ok(())
    }

    /// Puts a stand-in into the probe for each computation that the text names, and gives what they are.
    fn stand_in_callees(
        &self,
        probe: &mut Probe<'_>,
        (read, text): (&Module, &[u8]),
        bindings: &Bindings,
    ) -> Result<Vec<ComputationId>> {
        let mut callees = Vec::new();
        for missing in read.computations.iter().filter(|each| each.kind == ComputationKind::Missing) {
            let name = read.spelling(missing.name, text);
            let Some(callee) =
                bindings.computations.get(name).copied().or_else(|| self.find_computation(name))
            else {
                let near =
                    suggestion(name, self.module().computation_ids().map(|id| self.computation_name(id)));
                return Err(fault!(Edit, "there is no computation {}{near}", shown(name)));
            };
            if callee == self.module().entry {
                return Err(fault!(Edit, "{} is the entry, which nothing may call", shown(name)));
            }
            probe.callee(name, callee)?;
            callees.push(callee);
        }
        Ok(callees)
    }

    /// Adds one instruction, written as `name = f32[] add(a, b)`. The name and the shape may be left out.
    pub fn add_text(
        &mut self,
        parent: ComputationId,
        given: &[u8],
        bindings: &Bindings,
    ) -> Result<InstructionId> {
        self.check_has_room(parent)?;
        let mut ahead = Cursor::new(given, 0);
        let is_root = ahead.eat_word("ROOT");
        let rest = &given[ahead.at..];
        let name = ahead.name().ok().filter(|_| ahead.eat(b'=')).map(|span| span.of(given));
        if let Some(name) = name {
            self.check_is_free(parent, name)?;
        }
        let line =
            [&b"%"[..], UNNAMED, b" = ", if name.is_some() { &given[ahead.at..] } else { rest }].concat();
        let tried =
            self.numbered_from_zero(parent, line).and_then(|line| self.try_out(parent, &line, bindings));
        let (document, operands, callees) = tried.map_err(|error| refusal(error, given))?;
        if is_root {
            self.check_result(parent, document.module.shape(document.module.root(document.module.entry)))?;
        }
        let id = self.import(parent, &document, operands, &callees, name)?;
        if is_root {
            self.set_root(id);
        }
        Ok(id)
    }

    pub(super) fn check_is_free(&self, parent: ComputationId, name: &[u8]) -> Result<()> {
        match self.find(parent, name).filter(|&id| self.name(id) == name) {
            None => Ok(()),
            Some(_) => {
                let (name, computation) = (shown(name), shown(self.computation_name(parent)));
                Err(fault!(Edit, "computation {computation} already has an instruction named {name}"))
            }
        }
    }

    /// The line in a probe, and what the probe's parameters and computations stand for.
    fn try_out(
        &self,
        parent: ComputationId,
        line: &[u8],
        bindings: &Bindings,
    ) -> Result<(Arc<Document>, Vec<InstructionId>, Vec<ComputationId>)> {
        let read = parser::parse_loose_instruction(line)?.module;
        let mut probe = Probe::new(self);
        let callees = self.stand_in_callees(&mut probe, (&read, line), bindings)?;
        if callees.contains(&parent) {
            return Err(fault!(
                Edit,
                "computation {} would call itself",
                shown(self.computation_name(parent))
            ));
        }
        probe.open_entry();
        let mut operands = Vec::new();
        for missing in read.body(read.entry).filter(|&id| read.is_missing(id)) {
            let name = read.spelling(read[missing].name, line);
            let Some(operand) = bindings.instructions.get(name).copied().or_else(|| self.find(parent, name))
            else {
                let near = suggestion(name, self.members(parent).into_iter().map(|id| self.name(id)));
                let computation = shown(self.computation_name(parent));
                return Err(fault!(
                    Edit,
                    "computation {computation} has no instruction {}{near}",
                    shown(name)
                ));
            };
            self.check_member(parent, operand)?;
            probe.operand(name, operand);
            operands.push(operand);
        }
        probe.put(line).put(b"\n}");
        Ok((probe.read(true)?, operands, callees))
    }

    /// A parameter must be the next of its computation, but is the first of a probe. Other lines stay as they are.
    fn numbered_from_zero(&self, parent: ComputationId, line: Vec<u8>) -> Result<Vec<u8>> {
        let outline = Outliner::new(&line).read(Span::new(0, line.len()), true)?;
        if outline.opcode.of(&line) != Opcode::Parameter.name().as_bytes() {
            return Ok(line);
        }
        let (next, arguments) = (self.module().parameters(parent).len(), outline.arguments);
        if Cursor::new(&line, arguments.start as usize).integers(b"()").ok() != Some(vec![next as i64]) {
            let name = shown(self.computation_name(parent));
            return Err(fault!(Edit, "the next parameter of {name} is number {next}"));
        }
        self.check_is_uncalled(parent, "take another parameter")?;
        Ok([&line[..arguments.start as usize], b"(0)", &line[arguments.end as usize..]].concat())
    }

    /// Adds the instructions of a probe's last computation, after those that stand in for `operands`.
    /// Gives the root, which takes `name`.
    fn import(
        &mut self,
        parent: ComputationId,
        document: &Arc<Document>,
        operands: Vec<InstructionId>,
        callees: &[ComputationId],
        name: Option<&[u8]>,
    ) -> Result<InstructionId> {
        let (module, mut here) = (&document.module, operands);
        let first = module[module.entry].instructions.start;
        here.iter().for_each(|&operand| self.spell_out(operand));
        for id in module.body(module.entry).skip(here.len()) {
            let name = match document.instruction_name(id) {
                UNNAMED => name.map_or_else(|| self.fresh_name(document.opcode_name(id)), <[u8]>::to_vec),
                _ if Notation::of(document, id) != Notation::Line => {
                    self.fresh_name(document.opcode_name(id))
                }
                written => written.to_vec(),
            };
            let local = |each: InstructionId| here[(each.0 - first) as usize];
            let operands: Vec<_> = module.operands(id).map(local).collect();
            let predecessors: Vec<_> = module.control_predecessors(id).map(local).collect();
            let callees =
                named_callees(module, id).into_iter().map(|each| (each, callees[each.index()])).collect();
            let origin = TextSource { document: document.clone(), id, callees };
            let parts = (&name[..], module[id].opcode, module.shape(id).clone());
            here.push(self.push(parent, parts, &operands, Some(origin)));
            self.set_control_predecessors(here[here.len() - 1], &predecessors)?;
        }
        let local = |each: InstructionId| here[(each.0 - first) as usize];
        for parameter in module.parameters(module.entry).map(local) {
            if self.origin(parameter).is_some_and(|origin| Arc::ptr_eq(&origin.document, document)) {
                self.push_parameter(parent, parameter);
            }
        }
        Ok(local(module.root(module.entry)))
    }

    /// Adds a computation that is built up afterwards.
    pub fn add_empty_computation(&mut self, name: &[u8]) -> Result<ComputationId> {
        self.check_has_room(self.module().entry)?;
        if self.find_computation(name).is_some_and(|id| self.computation_name(id) == name) {
            return Err(fault!(Edit, "there is already a computation named {}", shown(name)));
        }
        Ok(self.push_computation(name))
    }

    /// Adds one computation, written as `name { ... }`. It may call those that the graph has.
    pub fn add_computation_text(&mut self, text: &[u8]) -> Result<ComputationId> {
        let read = fragment(text).map_err(|error| refusal(error, text))?;
        let named = read.computations.iter().filter(|each| each.kind == ComputationKind::Named);
        if named.count() != 1 || !read[read.entry].name.is_written() || read.name.is_written() {
            return Err(fault!(Edit, "expects one computation, as in `name {{ ... }}`, in: {}", shown(text)));
        }
        let mut probe = Probe::new(self);
        let callees = self.stand_in_callees(&mut probe, (&read, text), &Bindings::default())?;
        probe.put(text);
        let document = probe.read(true).map_err(|error| refusal(error, text))?;
        let entry = document.module.entry;
        if document.module[entry].execution_thread != Default::default() {
            return Err(fault!(Edit, "a computation that is added runs on the main thread"));
        }
        let id = self.add_empty_computation(document.computation_name(entry))?;
        let root = self.import(id, &document, Vec::new(), &callees, None)?;
        self.set_root(root);
        Ok(id)
    }

    fn check_is_uncalled(&self, id: ComputationId, purpose: &str) -> Result<()> {
        let written = if self.is_added_computation(id) { &[] } else { self.document().callers(id) };
        let mut callers = written.iter().copied().chain(self.added_callers(id));
        match callers.find(|&each| !self.is_removed(each) && self.callees(each).contains(&id)) {
            None => Ok(()),
            Some(caller) => {
                let (name, caller) = (shown(self.computation_name(id)), shown(self.name(caller)));
                Err(fault!(Edit, "computation {name} cannot {purpose}, since {caller} calls it as it is"))
            }
        }
    }

    fn check_result(&self, parent: ComputationId, new: &Shape) -> Result<()> {
        match self.root(parent).map(|root| self.module().shape(root)) {
            Some(old) if !old.is_compatible(new) => {
                self.check_is_uncalled(parent, &format!("give {new} for {old}"))
            }
            _ => Ok(()),
        }
    }

    pub fn choose_root(&mut self, id: InstructionId) -> Result<()> {
        let parent = self.parent(id);
        self.check_has_room(parent)?;
        self.check_member(parent, id)?;
        self.check_result(parent, self.module().shape(id))?;
        self.set_root(id);
        Ok(())
    }

    /// Removes an instruction that nothing uses, even if it has a side effect, and its control dependencies.
    pub fn remove_unused(&mut self, id: InstructionId) -> Result<()> {
        let (parent, name) = (self.parent(id), shown(self.name(id)));
        self.check_has_room(parent)?;
        self.check_member(parent, id)?;
        if let Some(&user) = self.users(id).first() {
            return Err(fault!(Edit, "{name} cannot be removed, since {} uses it", shown(self.name(user))));
        }
        if self.root(parent) == Some(id) || self.module()[id].opcode == Opcode::Parameter {
            return Err(fault!(Edit, "{name} cannot be removed, since it is the root or a parameter"));
        }
        self.operands(id).into_iter().for_each(|operand| self.spell_out(operand));
        self.hand_on_control(id, &[])?;
        self.remove(id);
        Ok(())
    }

    /// The instruction keeps its shape, so the operands must still give that.
    pub fn choose_operands(&mut self, id: InstructionId, operands: &[InstructionId]) -> Result<()> {
        let (parent, module) = (self.parent(id), self.module());
        self.check_has_room(parent)?;
        [id].iter().chain(operands).try_for_each(|&each| self.check_member(parent, each))?;
        let is_alike =
            |(old, &new): (InstructionId, &InstructionId)| module.shape(old).is_compatible(module.shape(new));
        if module.operands(id).len() != operands.len() || !module.operands(id).zip(operands).all(is_alike) {
            if matches!(module[id].opcode, Opcode::Parameter | Opcode::Constant) {
                return Err(fault!(Edit, "{} takes no operands", shown(self.name(id))));
            }
            probe::check_operands(self, id, operands)?;
        }
        self.set_operands(id, operands)
    }
}
