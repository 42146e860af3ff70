//! Copies a part of a document, with all that it calls, into a graph of its own. The cost follows the part's size.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::graph::{Graph, Setting, TextSource, Worded, Wording, named_callees};
use super::writer::{self, shape_text};
use super::{frames, graph};
use crate::ir::{ComputationId, ComputationKind, InstructionId, Module};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::Result;
use crate::text::document::Document;
use crate::text::normalize::Normal;
use crate::text::printer::{Options, Printer, strings};

/// Instructions of one computation, which become the entry of a new module.
pub struct Selection {
    /// In source order.
    pub kept: Vec<InstructionId>,
    pub root: InstructionId,
    /// What the kept ones take from outside, each with the attributes of the parameter that stands for it.
    pub inputs: Vec<(InstructionId, Vec<u8>)>,
}

/// The text of the new module, in XLA's names. None if some of the part has no line that could stand alone.
pub fn extract(document: &Arc<Document>, part: &Selection, header: &[u8]) -> Result<Option<Vec<u8>>> {
    let module = &document.module;
    let (parent, callees) = (module.parent(part.root), all_callees(module, &part.kept));
    let all: Vec<_> =
        callees.iter().flat_map(|&id| module.body(id)).chain(part.kept.iter().copied()).collect();
    let is_written_out = module[parent].kind == ComputationKind::Named && !module.is_single_instruction;
    if !is_written_out || !all.iter().all(|&id| stands_alone(module, id)) {
        return Ok(None);
    }
    let mut copy = Copy { document, graph: Graph::blank()?, here: HashMap::new(), callees: HashMap::new() };
    for id in callees {
        let added = copy.computation(id);
        copy.instructions(added, module.body(id), module.root(id))?;
    }
    let entry = copy.computation(parent);
    copy.graph.set_entry(entry);
    part.inputs.iter().try_for_each(|(id, attributes)| copy.input(entry, *id, attributes))?;
    copy.instructions(entry, part.kept.iter().copied(), part.root)?;
    let tables = copy.stack_frames(&all);
    writer::write_anew(&copy.graph, &[header, &tables].concat()).map(Some)
}

/// All that these instructions call, directly or not, callees first.
fn all_callees(module: &Module, callers: &[InstructionId]) -> Vec<ComputationId> {
    let (mut pending, mut found) = (callers.to_vec(), HashSet::new());
    while let Some(id) = pending.pop() {
        for callee in named_callees(module, id).into_iter().filter(|&callee| found.insert(callee)) {
            pending.extend(module.body(callee));
        }
    }
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_unstable();
    found
}

/// False if it holds a computation in its own text, or is sugar that finds its start only by way of others.
fn stands_alone(module: &Module, id: InstructionId) -> bool {
    module.attributes(id).callees().all(|callee| match module[callee].kind {
        ComputationKind::Named | ComputationKind::Missing => true,
        ComputationKind::Inline => false,
        ComputationKind::AsyncSugar => {
            let follows_its_start = module.operands(id).take(1).all(|step| module[step].opcode.is_async());
            let is_direct = follows_its_start || !module[id].opcode.continues_async();
            is_direct && module.body(callee).all(|inner| stands_alone(module, inner))
        }
    })
}

struct Copy<'d> {
    document: &'d Arc<Document>,
    graph: Graph,
    /// What stands in the graph for each instruction and computation of the document.
    here: HashMap<InstructionId, InstructionId>,
    callees: HashMap<ComputationId, ComputationId>,
}

impl<'d> Copy<'d> {
    fn name(&self, id: InstructionId) -> &'d [u8] {
        self.document.normal().instruction_name(&self.document.module, self.document.text(), id)
    }

    fn computation(&mut self, id: ComputationId) -> ComputationId {
        let (module, text, normal) = (&self.document.module, self.document.text(), self.document.normal());
        let added = self.graph.push_computation(normal.computation_name(module, text, id));
        let attributes = [normal.roles[id.index()].thread, module[id].backend_config];
        self.graph.set_tail(added, graph::tail(text, attributes));
        self.callees.insert(id, added);
        added
    }

    /// No caller can pass a token, so one is made.
    fn input(&mut self, entry: ComputationId, id: InstructionId, attributes: &[u8]) -> Result<()> {
        let shape = self.document.module.shape(id);
        let (opcode, attributes) =
            if shape.is_token() { (Opcode::AfterAll, &[][..]) } else { (Opcode::Parameter, attributes) };
        let (wording, _) =
            Wording::new((shape.clone(), &shape_text(shape)), opcode.name().as_bytes(), b"", attributes)?;
        let worded = Worded { wording, callees: Vec::new(), metadata: None };
        let added = self.graph.compose(entry, self.name(id), worded, &[])?;
        self.here.insert(id, added);
        Ok(())
    }

    fn instructions(
        &mut self,
        parent: ComputationId,
        ids: impl Iterator<Item = InstructionId>,
        root: InstructionId,
    ) -> Result<()> {
        let module = &self.document.module;
        for id in ids {
            let operands: Vec<_> = module.operands(id).map(|each| self.here[&each]).collect();
            // An order that is only half known is dropped.
            let earlier: Option<Vec<_>> =
                module.control_predecessors(id).map(|each| self.here.get(&each).copied()).collect();
            let callees = named_callees(module, id).into_iter().map(|each| (each, self.callees[&each]));
            let origin = TextSource { document: self.document.clone(), id, callees: callees.collect() };
            let parts = (self.name(id), module[id].opcode, module.shape(id).clone());
            let added = self.graph.push(parent, parts, &operands, Some(origin));
            self.graph.set_control_predecessors(added, &earlier.unwrap_or_default())?;
            self.here.insert(id, added);
        }
        if self.graph.module().parameters(parent).len() == 0 {
            let copied = module.parameters(module.parent(root)).filter_map(|each| self.here.get(&each));
            let parameters = copied.filter(|&&each| self.graph.module()[each].opcode == Opcode::Parameter);
            self.graph.set_parameters(parent, &parameters.copied().collect::<Vec<_>>());
        }
        self.graph.set_root(self.here[&root]);
        Ok(())
    }

    /// Tables of only the frames that these instructions use, to which their copies then refer.
    fn stack_frames(&mut self, ids: &[InstructionId]) -> Vec<u8> {
        let (document, all_frames) = (self.document, &self.document.normal().frames);
        let located = ids.iter().map(|&id| (id, document.metadata(id)));
        let located: Vec<_> = located.filter(|(_, metadata)| metadata.stack_frame_id != 0).collect();
        let wanted: Vec<_> = located.iter().map(|each| all_frames.new_id(each.1.stack_frame_id)).collect();
        let (tables, new_ids) = frames::subset(&all_frames.tables, &wanted);
        for ((id, mut metadata), frame) in located.into_iter().zip(wanted) {
            metadata.stack_frame_id = new_ids.get(&frame).copied().unwrap_or(0);
            let mut value = Vec::new();
            strings::metadata(&mut value, document.text(), &metadata);
            self.graph.set_attribute(
                Some(self.here[&id]),
                Key::Metadata.name().as_bytes(),
                Setting::Text(value),
            );
        }
        let mut normal = Normal::default();
        normal.frames.tables = tables;
        Printer::new(&document.module, document.text(), &normal, Options::default()).print_stack_frames()
    }
}
