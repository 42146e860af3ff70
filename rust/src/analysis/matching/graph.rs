//! One side of a comparison: two hashes of all that each instruction and computation is computed from.

use std::borrow::Cow;
use std::hash::Hasher;

use super::kinds::{Hashes, Kind, Kinds};
use crate::analysis::Model;
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::{Opcode, Traits};

const UNPAIRED: u32 = u32::MAX;

/// Equal `exact` means the same computation. Equal `skeleton` means the same opcodes in the same places,
/// whatever the shapes and attributes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Structure {
    pub exact: u64,
    pub skeleton: u64,
}

#[derive(Clone, Copy)]
struct Node {
    structure: Structure,
    kind: u32,
    partner: u32,
}

pub struct Side<'d> {
    pub model: Model<'d>,
    pub module: &'d Module,
    kinds: Vec<Kind>,
    nodes: Vec<Node>,
    pub computations: Vec<Structure>,
    /// By computation: whether the order of its instructions counts.
    pub is_scheduled: Vec<bool>,
    has_bare_elements: bool,
}

/// Parameters first, since the computation that async sugar stands for may list them after their user.
pub fn in_order(module: &Module, id: ComputationId) -> impl DoubleEndedIterator<Item = InstructionId> {
    module.parameters(id).chain(module.body(id).filter(|&each| module[each].opcode != Opcode::Parameter))
}

fn is_element(module: &Module, id: InstructionId) -> bool {
    module[id].opcode == Opcode::GetTupleElement
}

/// Whether the text writes `%t#1`, which has no attributes and no place of its own.
pub fn has_element_sugar(model: Model<'_>) -> bool {
    model
        .module
        .instruction_ids()
        .any(|id| is_element(model.module, id) && model.document.instruction_name(id).contains(&b'#'))
}

/// What follows a computation's `}`: its thread, with nothing for the main one, and its config.
pub fn settings(model: Model<'_>, id: ComputationId) -> [Cow<'_, [u8]>; 2] {
    let [thread, config] = [model.module[id].execution_thread, model.module[id].backend_config]
        .map(|text| text.decode(model.text));
    [if *thread == *b"main" { Cow::default() } else { thread }, config]
}

impl<'d> Side<'d> {
    pub fn new(
        model: Model<'d>,
        hashes: &'d Hashes,
        are_both_scheduled: bool,
        has_bare_elements: bool,
    ) -> Self {
        let (module, mut kinds) = (model.module, Kinds::new(model, hashes));
        kinds.has_bare_elements = has_bare_elements;
        let blank = Node { structure: Structure::default(), kind: 0, partner: UNPAIRED };
        let mut nodes = vec![blank; module.instructions.len()];
        let mut computations: Vec<Structure> = Vec::with_capacity(module.computations.len());
        let mut is_scheduled = vec![are_both_scheduled; module.computations.len()];
        // Only what runs one instruction at a time has a schedule.
        for &(caller, callee) in model.document.callees().all() {
            is_scheduled[callee.index()] &= module[caller].opcode.has(Traits::CONTROL_FLOW);
        }
        for computation in module.computation_ids() {
            for id in in_order(module, computation) {
                let kind = kinds.index_of(id);
                let Kind { whole, slot, .. } = kinds.all[kind as usize];
                let (mut exact, mut skeleton) = (hashes.hasher(), hashes.hasher());
                let mut add = |part: Structure| {
                    exact.write_u64(part.exact);
                    skeleton.write_u64(part.skeleton);
                };
                add(Structure { exact: whole, skeleton: slot });
                for operand in module.operands(id) {
                    // A cast that is added or removed leaves the skeleton of all that follows it as it was.
                    let is_cast = module[operand].opcode == Opcode::Convert;
                    let given = if is_cast { module.operands(operand).next() } else { None };
                    let skeleton = nodes[given.unwrap_or(operand).index()].structure.skeleton;
                    add(Structure { skeleton, ..nodes[operand.index()].structure });
                }
                for callee in module.callees(id) {
                    add(computations[callee.index()]);
                }
                let controls = module.control_predecessors(id);
                exact.write_u64(unordered(controls.map(|each| nodes[each.index()].structure.exact)));
                let (exact, skeleton) = (exact.finish(), skeleton.finish());
                nodes[id.index()] =
                    Node { structure: Structure { exact, skeleton }, kind, partner: UNPAIRED };
            }
            let members =
                in_order(module, computation).filter(|&id| !(has_bare_elements && is_element(module, id)));
            let members = members.map(|id| nodes[id.index()].structure.exact);
            let members =
                if is_scheduled[computation.index()] { hashes.of_all(members) } else { unordered(members) };
            let root = nodes[module.root(computation).index()].structure;
            computations.push(Structure {
                exact: hashes.of((root.exact, members, settings(model, computation))),
                skeleton: hashes.of(root.skeleton),
            });
        }
        Self { model, module, kinds: kinds.all, nodes, computations, is_scheduled, has_bare_elements }
    }

    /// Whether the instruction has a line and a place in the schedule that both sides can know of.
    pub fn has_own_line(&self, id: InstructionId) -> bool {
        !(self.has_bare_elements && is_element(self.module, id))
    }

    #[inline]
    pub fn structure(&self, id: InstructionId) -> Structure {
        self.nodes[id.index()].structure
    }

    #[inline]
    pub fn kind(&self, id: InstructionId) -> &Kind {
        &self.kinds[self.nodes[id.index()].kind as usize]
    }

    /// The corresponding instruction of the other side.
    #[inline]
    pub fn partner(&self, id: InstructionId) -> Option<InstructionId> {
        Some(InstructionId(self.nodes[id.index()].partner)).filter(|partner| partner.0 != UNPAIRED)
    }

    pub fn set_partner(&mut self, id: InstructionId, partner: InstructionId) {
        self.nodes[id.index()].partner = partner.0;
    }

    pub fn unpaired(&self, id: ComputationId) -> impl DoubleEndedIterator<Item = InstructionId> {
        in_order(self.module, id).filter(|&each| self.partner(each).is_none())
    }
}

/// The hashes are random already, so their sum is a hash of the multiset.
fn unordered(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
