//! Refuses, before any of it is written, a text that would be too large to hold.
//!
//! Callees written inline can grow exponentially, and the shapes of operands with the square of a tuple's length.

use hashbrown::HashMap;

use super::Printer;
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::source::diagnostic::{Result, fault};
use crate::source::limits::{MAX_INLINED_INSTRUCTIONS, MAX_NESTING, MAX_PRINTED_BYTES, MAX_PRINTED_GROWTH};

/// A result shape of more parts than this may be an inferred one, which takes no room in the text as given.
const LARGE_TUPLE: usize = 64;

/// About how long things print, each worked out once.
#[derive(Default)]
struct Lengths {
    shapes: HashMap<usize, u64>,
    computations: HashMap<ComputationId, u64>,
}

impl Printer<'_> {
    pub(super) fn check_module_size(&self) -> Result<()> {
        self.check_inlining(self.module.computation_ids())?;
        let repeats = self.options.print_operand_shape || self.options.print_subcomputation_bodies;
        // A tuple that is written out takes at least four bytes for each part, and prints about as long.
        let is_implied = |id| {
            let parts = self.module.shape(id).node_count();
            parts > LARGE_TUPLE && parts > self.module[id].text.range().len() / 4
        };
        if repeats || self.module.instruction_ids().any(is_implied) {
            self.check_bytes(self.module.instruction_ids())?;
        }
        Ok(())
    }

    pub(super) fn check_inlining(&self, computations: impl Iterator<Item = ComputationId>) -> Result<()> {
        if !self.options.print_subcomputation_bodies {
            return Ok(());
        }
        let roles = computations.map(|id| &self.normal.roles[id.index()]);
        let (depth, size) = roles.fold((0, 0u64), |(depth, size), role| {
            (role.inline_depth.max(depth), size.saturating_add(role.inline_size))
        });
        if depth > MAX_NESTING || size > MAX_INLINED_INSTRUCTIONS {
            return Err(fault!(
                Limit,
                "with callees written inline, this is {depth} levels deep and has {size} instructions; the limits are \
                 {MAX_NESTING} and {MAX_INLINED_INSTRUCTIONS}. To compare modules, use `hlofast diff` or fingerprint()"
            ));
        }
        Ok(())
    }

    /// The depth of inlining has been checked.
    pub(super) fn check_bytes(&self, instructions: impl Iterator<Item = InstructionId>) -> Result<()> {
        let limit = MAX_PRINTED_BYTES.max(MAX_PRINTED_GROWTH * self.text.len() as u64);
        match self.length(instructions, &mut Lengths::default()) {
            bytes if bytes > limit => Err(fault!(
                Limit,
                "the text would take about {bytes} bytes, past the limit of {limit}; print it without the shapes \
                 of operands and without callees written inline"
            )),
            _ => Ok(()),
        }
    }

    fn length(&self, instructions: impl Iterator<Item = InstructionId>, known: &mut Lengths) -> u64 {
        let (module, mut total) = (self.module, 0u64);
        for id in instructions {
            let written = module[id].text.range().len() as u64;
            let result =
                module.shape(id).elements().map_or(0, |_| self.shape_length(module.shape(id), known));
            total = total.saturating_add(written.max(result));
            for operand in module.operands(id).filter(|_| self.options.print_operand_shape) {
                total = total.saturating_add(self.shape_length(module.shape(operand), known));
            }
            for callee in module.callees(id).filter(|_| self.options.print_subcomputation_bodies) {
                let cached = known.computations.get(&callee).copied();
                let length = cached.unwrap_or_else(|| self.length(module.body(callee), known));
                known.computations.insert(callee, length);
                total = total.saturating_add(length);
            }
        }
        total
    }

    fn shape_length(&self, shape: &Shape, known: &mut Lengths) -> u64 {
        if let Some(&length) = known.shapes.get(&shape.identity()) {
            return length;
        }
        let length = match shape.elements() {
            Some(elements) => elements.iter().map(|each| self.shape_length(each, known) + 2).sum(),
            None => shape.write(&mut Vec::new(), self.options.include_layout_in_shapes).len() as u64,
        };
        known.shapes.insert(shape.identity(), length);
        length
    }
}
