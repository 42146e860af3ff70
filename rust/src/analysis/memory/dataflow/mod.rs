//! Follows the schedule once, and finds the values that it makes, by the rules of XLA's alias analysis.

mod asynchronous;
mod control_flow;

use super::in_place::{self, InPlace};
use super::values::{Kind, Step, Value, ValueId, Values};
use crate::analysis::Model;
use crate::ir::{ComputationId, InstructionId, Module, Run, Shape};
use crate::schema::{Key, Opcode, Traits};
use crate::source::diagnostic::{Diagnostic, Result, fault, shown};
use crate::source::limits::{MAX_NESTING, MAX_VALUES_PER_BYTE};

const POINTER_BYTES: i64 = 8;

struct Tracer<'d> {
    model: Model<'d>,
    module: &'d Module,
    values: Values,
    depth: u32,
    /// How many more values, elements and steps there may be.
    budget: usize,
}

pub fn trace(model: Model<'_>) -> Result<Values> {
    let module = model.module;
    module.check_is_whole("its memory be worked out")?;
    if !module.header().flag(Key::IsScheduled) {
        let name = shown(module.spelling(module.name, model.text));
        return Err(fault!(
            Unscheduled,
            "{name} is not scheduled, so nothing says which of its arrays are live together. Use the dump's \
             after_optimizations stage or, in JAX, the compiled program and not the lowered one."
        ));
    }
    let values = Values { results: vec![None; module.instructions.len()], ..Values::default() };
    let budget = (MAX_VALUES_PER_BYTE * module.text.range().len()).max(1 << 22);
    let mut tracer = Tracer { model, module, values, depth: 0, budget };
    let parameters = module.parameters(module.entry).map(|id| tracer.define(id, Kind::Made));
    let arguments = parameters.collect::<Result<Vec<_>>>()?;
    let result = tracer.computation(module.entry, &arguments)?;
    for pair in in_place::stated(module.header().stored(Key::InputOutputAlias)) {
        tracer.alias(module.root(module.entry), result, &arguments, &pair)?;
    }
    tracer.finish()
}

impl<'d> Tracer<'d> {
    /// The step that the next instruction takes.
    fn now(&self) -> Step {
        self.values.schedule.len() as Step
    }

    fn shape_error(&self, id: InstructionId) -> Diagnostic {
        let name = shown(self.model.document.instruction_name(id));
        fault!(Shape, "the shapes around {name} do not fit together; `check` or `verify` says how")
    }

    fn spend(&mut self, amount: usize) -> Result<()> {
        let too_many = || fault!(Limit, "calls and loops multiply the values of the schedule past the limit");
        self.budget = self.budget.checked_sub(amount).ok_or_else(too_many)?;
        Ok(())
    }

    fn push(
        &mut self,
        id: InstructionId,
        index: &[i64],
        kind: Kind,
        elements: &[ValueId],
    ) -> Result<ValueId> {
        self.spend(1 + elements.len())?;
        let (now, values) = (self.now(), &mut self.values);
        let new = ValueId(values.all.len() as u32);
        values.all.push(Value {
            kind,
            instruction: id,
            index: Run { start: values.indices.len() as u32, len: index.len() as u32 },
            elements: Run { start: values.elements.len() as u32, len: elements.len() as u32 },
            bytes: POINTER_BYTES * elements.len() as i64,
            space: 0,
            start: now,
            end: now,
            last_use: None,
            buffer: new,
        });
        values.indices.extend(index);
        values.elements.extend(elements);
        Ok(new)
    }

    fn table(&mut self, id: InstructionId, index: &[i64], elements: &[ValueId]) -> Result<ValueId> {
        self.push(id, index, Kind::Table, elements)
    }

    /// New values for the whole of an instruction's result.
    fn define(&mut self, id: InstructionId, kind: Kind) -> Result<ValueId> {
        self.define_part(id, &mut Vec::new(), self.module.shape(id), kind)
    }

    fn define_part(
        &mut self,
        id: InstructionId,
        index: &mut Vec<i64>,
        shape: &Shape,
        kind: Kind,
    ) -> Result<ValueId> {
        let Some(array) = shape.array() else {
            let mut elements = Vec::new();
            for (position, element) in (0..).zip(shape.elements().unwrap_or_default()) {
                index.push(position);
                elements.push(self.define_part(id, index, element, kind)?);
                index.pop();
            }
            return self.table(id, index, &elements);
        };
        let bytes =
            if index.is_empty() { self.model.size(id).padded_bytes } else { array.padded_byte_size() };
        let Some(bytes) = bytes else {
            let name = shown(self.model.document.instruction_name(id));
            return Err(fault!(Shape, "the size of {name} has no bound, or is past 2^63 bytes"));
        };
        let new = self.push(id, index, kind, &[])?;
        let value = &mut self.values.all[new.index()];
        (value.bytes, value.space) = (bytes, array.memory_space());
        Ok(new)
    }

    fn element(&self, user: InstructionId, tuple: ValueId, position: i64) -> Result<ValueId> {
        self.values.part(tuple, &[position]).ok_or_else(|| self.shape_error(user))
    }

    /// Keeps a value, and all that is within it, until this step.
    fn hold(&mut self, id: ValueId, step: Step) {
        let value = &mut self.values.all[id.index()];
        value.end = value.end.max(step);
    }

    fn read(&mut self, operands: &[ValueId]) {
        let now = self.now();
        for &operand in operands {
            self.hold(operand, now);
            self.values.all[operand.index()].last_use = Some(now);
        }
    }

    fn buffer_of(&mut self, mut id: ValueId) -> ValueId {
        while self.values[id].buffer != id {
            let grandparent = self.values[self.values[id].buffer].buffer;
            self.values.all[id.index()].buffer = grandparent;
            id = grandparent;
        }
        id
    }

    /// Makes two values share their memory, array by array.
    fn unite(&mut self, user: InstructionId, a: ValueId, b: ValueId) -> Result<()> {
        let mut pending = vec![(a, b)];
        while let Some((a, b)) = pending.pop() {
            self.spend(1)?;
            match (self.values[a].kind == Kind::Table, self.values[b].kind == Kind::Table) {
                (true, true) => {
                    let (a, b) = (self.values.elements(a), self.values.elements(b));
                    pending.extend(a.iter().copied().zip(b.iter().copied()));
                }
                (false, false) => {
                    let (a, b) = (self.buffer_of(a), self.buffer_of(b));
                    self.values.all[a.max(b).index()].buffer = a.min(b);
                }
                (true, false) | (false, true) => return Err(self.shape_error(user)),
            }
        }
        Ok(())
    }

    fn alias(
        &mut self,
        id: InstructionId,
        result: ValueId,
        operands: &[ValueId],
        pair: &InPlace,
    ) -> Result<()> {
        let input = operands.get(pair.operand).and_then(|&operand| self.values.part(operand, &pair.input));
        let (input, output) =
            input.zip(self.values.part(result, &pair.output)).ok_or_else(|| self.shape_error(id))?;
        self.unite(id, input, output)
    }

    /// Lays a computation out, and gives its result.
    fn computation(&mut self, id: ComputationId, arguments: &[ValueId]) -> Result<ValueId> {
        let module = self.module;
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(fault!(Limit, "calls and loops are nested more than {MAX_NESTING} deep"));
        }
        if arguments.len() != module.parameters(id).len() {
            return Err(self.shape_error(module.root(id)));
        }
        for (parameter, &argument) in module.parameters(id).zip(arguments) {
            self.values.results[parameter.index()] = Some(argument);
        }
        let mut operands = Vec::new();
        for instruction in module.body(id) {
            operands.clear();
            operands.extend(module.operands(instruction).filter_map(|operand| self.values.result(operand)));
            self.spend(1 + operands.len())?;
            let result = self.instruction(instruction, &operands)?;
            self.hold(result, self.now());
            self.values.results[instruction.index()] = Some(result);
            self.values.schedule.push(instruction);
        }
        let result = self.values.result(module.root(id)).ok_or_else(|| self.shape_error(module.root(id)))?;
        self.hold(result, self.now());
        self.depth -= 1;
        Ok(result)
    }

    fn instruction(&mut self, id: InstructionId, operands: &[ValueId]) -> Result<ValueId> {
        let (module, opcode) = (self.module, self.module[id].opcode);
        let first = || operands.first().copied().ok_or_else(|| self.shape_error(id));
        if opcode == Opcode::Parameter {
            self.values.results[id.index()].ok_or_else(|| self.shape_error(id))
        } else if opcode == Opcode::Tuple {
            self.table(id, &[], operands)
        } else if opcode == Opcode::GetTupleElement {
            self.element(id, first()?, module.attributes(id).int(Key::Index).unwrap_or(0))
        } else if opcode.traits().contains(Traits::HANDS_ON | Traits::KEEPS_VALUES)
            || opcode == Opcode::Copy && module.shape(id).array().is_none()
        {
            first()
        } else if opcode.has(Traits::CONTROL_FLOW) {
            self.control_flow(id, operands)
        } else if opcode.is_async() {
            self.async_step(id, operands)
        } else {
            self.read(operands);
            let result = if opcode.has(Traits::ASYNC_START) {
                self.start(id, operands)?
            } else if opcode.has(Traits::ASYNC_DONE) {
                self.done(id, operands)?
            } else {
                self.define(id, Kind::Made)?
            };
            for pair in in_place::pairs(module, id) {
                self.alias(id, result, operands, &pair)?;
            }
            Ok(result)
        }
    }

    fn finish(mut self) -> Result<Values> {
        let last_step = self.values.last_step();
        // What holds for a tuple holds for its elements, which all stand before it.
        for id in (0..self.values.all.len() as u32).rev().map(ValueId) {
            let Value { kind, elements, end, last_use, .. } = self.values[id];
            let original = if let Kind::SameAs(earlier) = kind { Some(earlier) } else { None };
            for part in self.values.elements[elements.range()].iter().copied().chain(original) {
                let part = &mut self.values.all[part.index()];
                (part.end, part.last_use) = (part.end.max(end), part.last_use.max(last_use));
            }
            let buffer = self.buffer_of(id);
            let value = &mut self.values.all[id.index()];
            (value.end, value.buffer) = (end.min(last_step), buffer);
        }
        let mut values = self.values;
        if values.all.iter().try_fold(0i64, |sum, value| sum.checked_add(value.bytes)).is_none() {
            return Err(fault!(Limit, "the arrays of the module add up to more than 2^63 bytes"));
        }
        let is_array = |&id: &ValueId| matches!(values[id].kind, Kind::Made | Kind::Joined);
        let mut arrays: Vec<_> = (0..values.all.len() as u32).map(ValueId).filter(is_array).collect();
        arrays.sort_by_cached_key(|&id| (values[id].buffer, values[id].start, values[id].end));
        values.arrays = arrays;
        Ok(values)
    }
}
