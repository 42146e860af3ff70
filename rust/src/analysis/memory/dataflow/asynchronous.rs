//! The values of async chains. A start holds its operands until its done, and makes the result.

use super::Tracer;
use crate::analysis::memory::in_place;
use crate::analysis::memory::values::{Kind, ValueId};
use crate::analysis::wrappers::previous_step;
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::schema::{Key, Opcode, ShapeRule};
use crate::source::diagnostic::Result;

impl Tracer<'_> {
    /// New values for the elements of a start's tuple that follow those given.
    fn define_rest(&mut self, id: InstructionId, elements: &mut Vec<ValueId>) -> Result<()> {
        for shape in self.module.shape(id).elements().unwrap_or_default().iter().skip(elements.len()) {
            let element = self.define_part(id, &mut vec![elements.len() as i64], shape, Kind::Made)?;
            elements.push(element);
        }
        Ok(())
    }

    /// A start with an opcode of its own, such as `copy-start`.
    pub(super) fn start(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let (opcode, shape) = (self.module[id].opcode, self.module.shape(id));
        let mut elements = Vec::new();
        match (opcode.shape_rule(), shape.element(0), operands) {
            (ShapeRule::CopyStart, Some(copy), &[operand]) => {
                elements.extend([self.define_part(id, &mut vec![0], copy, Kind::Made)?, operand]);
            }
            (ShapeRule::AllGatherStart | ShapeRule::PermuteStart, Some(_), &[first, ..]) => {
                let is_listed = operands.len() > 1 && !self.module.attributes(id).has(Key::PermuteSliceSizes);
                elements.push(if is_listed { self.table(id, &[0], operands)? } else { first });
            }
            (_, Some(_), &[sent, ..]) if opcode == Opcode::Send => elements.push(sent),
            _ => return self.define(id, Kind::Made),
        }
        self.define_rest(id, &mut elements)?;
        self.table(id, &[], &elements)
    }

    pub(super) fn done(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let (opcode, &start) =
            (self.module[id].opcode, operands.first().ok_or_else(|| self.shape_error(id))?);
        if let ShapeRule::LikeElement(position) = opcode.shape_rule() {
            self.element(id, start, position)
        } else if opcode == Opcode::RecvDone {
            let mut elements = vec![self.element(id, start, 0)?];
            self.define_rest(id, &mut elements)?;
            self.table(id, &[], &elements)
        } else if opcode.shape_rule() == ShapeRule::LikeOperand(0) {
            Ok(start)
        } else {
            self.define(id, Kind::Made)
        }
    }

    /// Whether a chain's tuple has all of its computation's operands, and its result.
    fn is_bound(&self, state: &Shape, callee: ComputationId) -> bool {
        let is_empty = |shape: &Shape| shape.elements().is_some_and(<[_]>::is_empty);
        let bound = state.element(0).and_then(Shape::elements).map_or(0, <[_]>::len);
        bound == self.module.parameters(callee).len()
            && (!state.element(1).is_some_and(is_empty)
                || is_empty(self.module.shape(self.module.root(callee))))
    }

    /// A step of a chain around a computation. Its tuple is the operands, the result, any context, and here
    /// one more element with the computation's own values, which last until the done.
    pub(super) fn async_step(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let (module, opcode) = (self.module, self.module[id].opcode);
        let callee = module.async_computation(id);
        let is_bound = |id| callee.is_none_or(|callee| self.is_bound(module.shape(id), callee));
        let was_bound = opcode.continues_async() && module.operands(id).next().is_some_and(is_bound);
        let runs_now = !was_bound && (opcode == Opcode::AsyncDone || is_bound(id));

        let (mut bound, mut elements) = (operands.to_vec(), Vec::new());
        if let Some((&earlier, late)) = operands.split_first().filter(|_| opcode.continues_async()) {
            bound = [self.values.elements(self.element(id, earlier, 0)?), late].concat();
            elements = self.values.elements(earlier).to_vec();
        }
        let mut outcome = None;
        if let Some(callee) = callee.filter(|_| runs_now) {
            let first_new = self.values.all.len() as u32;
            let result = self.computation(callee, &bound)?;
            outcome =
                Some((result, (first_new..self.values.all.len() as u32).map(ValueId).collect::<Vec<_>>()));
        }
        self.read(operands);
        let bound_table = self.table(id, &[0], &bound)?;
        if elements.len() < 2 {
            elements = vec![bound_table, self.table(id, &[1], &[])?];
        }
        elements[0] = bound_table;
        // An update that states aliases has a context of its own, and they say what it takes over.
        let own_aliases = module.attributes(id).stored(Key::OutputToOperandAliasing);
        let own_aliases = own_aliases.filter(|_| opcode == Opcode::AsyncUpdate);
        if opcode == Opcode::AsyncStart || own_aliases.is_some() {
            let written = module.operands(id).next().and_then(|earlier| module.shape(earlier).elements());
            let unwritten = elements.split_off(written.map_or(2, <[_]>::len).clamp(2, elements.len()));
            elements.truncate(2);
            self.define_rest(id, &mut elements)?;
            elements.extend(unwritten);
        }
        if let Some((result, own_values)) = &outcome {
            elements[1] = *result;
            elements.push(self.table(id, &[], own_values)?);
        }
        let state = self.table(id, &[], &elements)?;
        for pair in in_place::stated(own_aliases) {
            self.alias(id, state, operands, &pair)?;
        }
        // Those of the start count the computation's operands, however late they are bound.
        let chain = std::iter::successors(outcome.map(|_| id), |&step| previous_step(module, step));
        if let Some(start) = chain.last().filter(|&first| module[first].opcode == Opcode::AsyncStart) {
            for pair in in_place::stated(module.attributes(start).stored(Key::OutputToOperandAliasing)) {
                self.alias(id, state, &bound, &pair)?;
            }
        }
        self.hold(state, self.now());
        Ok(if opcode == Opcode::AsyncDone { elements[1] } else { state })
    }
}
