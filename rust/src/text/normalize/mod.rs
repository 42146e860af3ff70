//! What XLA does to a module as it parses: its names, its order and its stack-frame ids.
//!
//! All of it is computed on demand, so that parsing does not pay for it.

mod calls;
mod frames;
mod literal;
mod metadata;
mod names;
mod order;

pub use calls::{Callees, Role};
pub use frames::Frames;
pub use literal::{dumped_constant, has_bare_minus_zero, held_literal, is_fragile};
pub use metadata::printed_metadata;
pub use names::Names;
pub use order::instructions as post_order;

use crate::ir::{Array, ComputationId, InstructionId, Layout, Module, Shape, Value};
use crate::schema::Key;
use crate::source::intern::Snippet;

#[derive(Default)]
pub struct Normal {
    pub instruction_names: Names,
    pub computation_names: Names,
    pub roles: Vec<Role>,
    /// Callees before callers, as XLA prints them.
    pub computation_order: Vec<ComputationId>,
    post_order: Vec<InstructionId>,
    pub frames: Frames,
}

impl Normal {
    pub fn new(module: &Module, text: &[u8]) -> Self {
        let callees = Callees::new(module);
        let (instruction_names, computation_names) = names::unique_names(module, text);
        Self {
            instruction_names,
            computation_names,
            roles: calls::roles(module, &callees),
            computation_order: order::computations(module, &callees),
            post_order: order::instructions(module),
            frames: Frames::new(module, text),
        }
    }

    /// Enough to print attributes by, without the cost of names, orders and frames.
    pub fn roles_only(module: &Module, callees: &Callees) -> Self {
        Self { roles: calls::roles(module, callees), ..Self::default() }
    }

    /// A computation's instructions, operands before users.
    pub fn post_order(&self, module: &Module, id: ComputationId) -> &[InstructionId] {
        &self.post_order[module[id].instructions.range()]
    }

    /// Whether the computation keeps the order in which it was written.
    pub fn is_scheduled(&self, module: &Module, id: ComputationId) -> bool {
        module.header().flag(Key::IsScheduled) && !self.roles[id.index()].is_fused
    }

    #[inline(always)]
    pub fn instruction_name<'a>(&'a self, module: &'a Module, text: &'a [u8], id: InstructionId) -> &'a [u8] {
        self.instruction_snippet(module, text, id).bytes()
    }

    #[inline(always)]
    pub fn instruction_snippet<'a>(
        &'a self,
        module: &'a Module,
        text: &'a [u8],
        id: InstructionId,
    ) -> Snippet<'a> {
        match self.instruction_names.changed(id.index()) {
            Some(name) => name.into(),
            None => module.snippet(module[id].name, text),
        }
    }

    #[inline]
    pub fn computation_name<'a>(&'a self, module: &'a Module, text: &'a [u8], id: ComputationId) -> &'a [u8] {
        self.computation_names.changed(id.index()).unwrap_or_else(|| module.spelling(module[id].name, text))
    }
}

/// The computations in the order that XLA adds them to the module.
pub fn creation_order(module: &Module) -> impl Iterator<Item = ComputationId> {
    let first = module.is_single_instruction.then_some(module.entry);
    first.into_iter().chain(module.computation_ids().filter(move |&id| Some(id) != first))
}

/// The shapes of the entry computation's parameters and then its result, as the header gives or implies them.
pub fn entry_layout(module: &Module) -> Vec<Shape> {
    let header = module.header();
    if let Some(Value::ProgramLayout(shapes)) = header.stored(Key::EntryComputationLayout) {
        return shapes.clone();
    }
    // Any of these makes XLA install a configuration from before it looked at the instructions' layouts.
    let is_listed = |key| matches!(header.stored(key), Some(Value::Bools(flags)) if !flags.is_empty());
    let forgets_order = module.is_single_instruction
        || header.flag(Key::AliasPassthroughParams)
        || [Key::NumPartitions, Key::ReplicaCount]
            .iter()
            .any(|&key| header.int(key).is_some_and(|count| count != 1))
        || is_listed(Key::PropagateToParameters)
        || is_listed(Key::PropagateToOutput);
    let row_major = |array: &Array| Array {
        layout: Layout { details: array.layout.details.clone(), ..Layout::row_major(array.rank()) },
        ..array.clone()
    };
    let shapes =
        module.parameters(module.entry).chain([module.root(module.entry)]).map(|id| module.shape(id));
    shapes.map(|shape| if forgets_order { shape.map_leaves(&row_major) } else { shape.clone() }).collect()
}
