//! The values of calls, branches and loops.

use super::Tracer;
use crate::analysis::memory::values::{Kind, ValueId};
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::Result;

impl Tracer<'_> {
    pub(super) fn control_flow(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let (module, attributes) = (self.module, self.module.attributes(id));
        if module[id].opcode == Opcode::Conditional {
            return self.conditional(id, operands);
        }
        let callees = [Key::ToApply, Key::Condition, Key::Body].map(|key| attributes.computation(key));
        match (callees, operands) {
            ([Some(callee), ..], _) => self.computation(callee, operands),
            ([None, Some(condition), Some(body)], &[initial]) => {
                self.while_loop(id, condition, body, initial)
            }
            _ => Err(self.shape_error(id)),
        }
    }

    fn conditional(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let mut results = Vec::new();
        for (branch, &argument) in self.module.callees(id).zip(operands.iter().skip(1)) {
            results.push(self.computation(branch, &[argument])?);
        }
        self.read(&operands[..operands.len().min(1)]);
        operands.iter().for_each(|&operand| self.hold(operand, self.now()));
        self.join(id, &mut Vec::new(), self.module.shape(id), &results)
    }

    /// A value that is any one of the given ones, and so shares its memory with them all.
    fn join(
        &mut self,
        id: InstructionId,
        index: &mut Vec<i64>,
        shape: &Shape,
        given: &[ValueId],
    ) -> Result<ValueId> {
        let given: Vec<_> = given.iter().map(|&each| self.values.resolved(each)).collect();
        let &first = given.first().ok_or_else(|| self.shape_error(id))?;
        if given.iter().all(|&each| each == first) {
            return Ok(first);
        }
        let Some(shapes) = shape.elements() else {
            let joined = self.define_part(id, index, shape, Kind::Joined)?;
            return given.iter().try_for_each(|&each| self.unite(id, joined, each)).map(|()| joined);
        };
        let mut elements = Vec::new();
        for (position, shape) in (0..).zip(shapes) {
            self.spend(given.len())?;
            let parts =
                given.iter().map(|&each| self.element(id, each, position)).collect::<Result<Vec<_>>>()?;
            index.push(position);
            elements.push(self.join(id, index, shape, &parts)?);
            index.pop();
        }
        self.table(id, index, &elements)
    }

    /// The condition and the body are laid out once. Each has parameters of its own, since an array's
    /// memory is free between its last read and its next write.
    fn while_loop(
        &mut self,
        id: InstructionId,
        condition: ComputationId,
        body: ComputationId,
        initial: ValueId,
    ) -> Result<ValueId> {
        let module = self.module;
        let parameters = module.parameters(condition).next().zip(module.parameters(body).next());
        let (tested, carried) = parameters.ok_or_else(|| self.shape_error(id))?;
        let tested = self.define(tested, Kind::Joined)?;
        self.computation(condition, &[tested])?;
        self.hold(initial, self.now() + carried.0 - module[body].instructions.start);
        let carried = self.define(carried, Kind::Joined)?;
        let next = self.computation(body, &[carried])?;
        self.close_loop(id, [initial, tested, carried, next])?;
        self.join(id, &mut Vec::new(), module.shape(id), &[initial, next])
    }

    /// An array that the body hands on unchanged is one value throughout.
    fn close_loop(&mut self, id: InstructionId, state: [ValueId; 4]) -> Result<()> {
        let [initial, tested, carried, next] = state.map(|each| self.values.resolved(each));
        if self.values[carried].kind == Kind::Table {
            for position in 0..self.values.elements(carried).len() as i64 {
                let part = |whole| self.element(id, whole, position);
                self.close_loop(id, [part(initial)?, part(tested)?, part(carried)?, part(next)?])?;
            }
            return Ok(());
        }
        for parameter in [tested, carried] {
            self.unite(id, initial, parameter)?;
            if next == carried {
                self.values.all[parameter.index()].kind = Kind::SameAs(initial);
            }
        }
        Ok(())
    }
}
