//! Follows an operand back through what only hands it on, to the operation that makes it.

use hashbrown::HashMap;

use crate::analysis::Model;
use crate::analysis::backends::{self, Target};
use crate::analysis::operations::{Chain, Kind, Operation, chain_of};
use crate::analysis::wrappers::{bound_operands, previous_step, without_start};
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::schema::{Key, Opcode, Traits};
use crate::source::diagnostic::Result;

/// A stack of numbers, by its place among those that [`Producers`] holds. The default is the empty one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Stack(u32);

/// An instruction's result, or a part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub id: InstructionId,
    /// The tuple index of the part, with the outermost on top.
    pub index: Stack,
    /// The calls that led here, with the innermost on top. Only those of a computation with several count.
    pub calls: Stack,
}

pub enum Step {
    To(Place),
    /// The instruction makes the value.
    End,
    /// It is a parameter of this computation, which has several callers, and the place names none.
    NeedsCaller(ComputationId),
}

pub struct Producers<'d> {
    model: Model<'d>,
    /// The top of each stack but the empty one, and what lies under it.
    stacks: Vec<(u32, Stack)>,
    stack_places: HashMap<(u32, Stack), Stack>,
    /// The collective that each copy in a TPU chain repeats.
    originals: Option<HashMap<InstructionId, InstructionId>>,
    arguments: HashMap<InstructionId, Vec<InstructionId>>,
    /// By computation, and empty until it is needed.
    communicating: Vec<bool>,
}

impl<'d> Producers<'d> {
    pub fn new(model: Model<'d>) -> Self {
        Self {
            model,
            stacks: Vec::new(),
            stack_places: HashMap::new(),
            originals: None,
            arguments: HashMap::new(),
            communicating: Vec::new(),
        }
    }

    pub fn push(&mut self, under: Stack, top: u32) -> Stack {
        *self.stack_places.entry((top, under)).or_insert_with(|| {
            self.stacks.push((top, under));
            Stack(self.stacks.len() as u32)
        })
    }

    pub fn pop(&self, stack: Stack) -> Option<(u32, Stack)> {
        Some(self.stacks[stack.0.checked_sub(1)? as usize])
    }

    /// As far into the shape as the index leads.
    pub fn part<'s>(&self, mut shape: &'s Shape, mut index: Stack) -> &'s Shape {
        while let Some((first, rest)) = self.pop(index)
            && let Some(element) = shape.element(first.into())
        {
            (shape, index) = (element, rest);
        }
        shape
    }

    /// The computation that stands in the place of a fusion, a call, an async start or an offload.
    pub fn body_of(&self, id: InstructionId) -> Option<ComputationId> {
        let module = self.model.module;
        let has_body = matches!(module[id].opcode, Opcode::Fusion | Opcode::Call | Opcode::AsyncStart)
            || module.attributes(id).has(Key::CalledComputations)
                && backends::target(self.model.document, id) == Some(Target::Offload);
        module.callees(id).next().filter(|&body| has_body && !module.is_missing(module.root(body)))
    }

    /// Whether it is a parameter that only stands for an operand of its caller.
    pub fn is_inner_parameter(&self, id: InstructionId) -> bool {
        let module = self.model.module;
        module[id].opcode == Opcode::Parameter && {
            let callers = self.model.document.callers(module.parent(id));
            callers.first().is_some_and(|&caller| self.body_of(caller).is_some())
        }
    }

    /// The record of a collective that is written as something else: as a send or a recv, or in a fusion.
    pub fn disguised(&self, id: InstructionId) -> Result<Option<&'d Operation>> {
        let opcode = self.model.module[id].opcode;
        let may_be = matches!(opcode, Opcode::Send | Opcode::Recv)
            || opcode.has(Traits::COLLECTIVE) && self.fusion_around(id).is_some();
        if !may_be {
            return Ok(None);
        }
        let is_other = |kind: &Kind| kind.is_collective() && *kind != Kind::Collective(without_start(opcode));
        Ok(self.record(id)?.filter(|operation| operation.inner == id && is_other(&operation.kind)))
    }

    fn record(&self, id: InstructionId) -> Result<Option<&'d Operation>> {
        self.model.operations()?.of(self.model, id)
    }

    fn fusion_around(&self, id: InstructionId) -> Option<InstructionId> {
        let module = self.model.module;
        let caller = self.model.document.callers(module.parent(id)).first().copied();
        caller.filter(|&caller| module[caller].opcode == Opcode::Fusion)
    }

    /// For a copy of a collective in a TPU chain, the one that is recorded.
    pub fn original(&mut self, id: InstructionId) -> Result<Option<InstructionId>> {
        if !self.model.module[id].opcode.has(Traits::COLLECTIVE) {
            return Ok(None);
        }
        Ok(self.originals()?.get(&id).copied())
    }

    fn originals(&mut self) -> Result<&HashMap<InstructionId, InstructionId>> {
        if self.originals.is_none() {
            let (document, module) = (self.model.document, self.model.module);
            let mut latest: HashMap<Chain<'_>, InstructionId> = HashMap::new();
            let mut links = Vec::new();
            for id in module.instruction_ids().filter(|&id| module[id].opcode.has(Traits::COLLECTIVE)) {
                if let Some(chain) = chain_of(document, id)
                    && let Some(fusion) = self.fusion_around(id)
                {
                    let outermost = std::iter::successors(Some(fusion), |&inner| self.fusion_around(inner));
                    links.push((outermost.take(MAX_FUSION_DEPTH).last(), id, chain));
                }
            }
            // In the order of their fusions, each copy follows the start of its chain.
            links.sort_by_key(|link| link.0);
            let mut originals = HashMap::new();
            for (_, id, chain) in links {
                if self.record(id)?.is_some() {
                    latest.insert(chain, id);
                } else if let Some(&original) = latest.get(&chain) {
                    originals.insert(id, original);
                }
            }
            self.originals = Some(originals);
        }
        Ok(self.originals.get_or_insert_default())
    }

    /// The collective whose result a fusion gives, although its root is something else.
    fn collective_ended_by(&mut self, fusion: InstructionId) -> Result<Option<InstructionId>> {
        let module = self.model.module;
        if module.attributes(fusion).word(Key::FusionKind) != Some("kCustom") || !self.communicates(fusion) {
            return Ok(None);
        }
        let Some(operation) = self.record(fusion)?.filter(|each| each.kind.is_collective()) else {
            return Ok(None);
        };
        let ends_chain = operation.done == fusion && operation.start != fusion;
        Ok((ends_chain || self.disguised(operation.inner)?.is_some()).then_some(operation.inner))
    }

    /// Whether any instruction inside a fusion does. Most do not, and then need no record of their operations.
    fn communicates(&mut self, fusion: InstructionId) -> bool {
        let (document, module) = (self.model.document, self.model.module);
        if self.communicating.is_empty() {
            for id in module.computation_ids() {
                let is_own = module.body(id).any(|each| module[each].opcode.has(Traits::COMMUNICATION));
                let mut callees = document.callees().of(id).iter();
                self.communicating.push(is_own || callees.any(|call| self.communicating[call.1.index()]));
            }
        }
        module.callees(fusion).any(|body| self.communicating[body.index()])
    }

    pub fn step(&mut self, place: Place) -> Result<Step> {
        let (document, module, id) = (self.model.document, self.model.module, place.id);
        let opcode = module[id].opcode;
        let to = |id: Option<InstructionId>, index| {
            id.map_or(Step::End, |id| Step::To(Place { id, index, ..place }))
        };
        let operand = |position: u32| module.operands(id).nth(position as usize);
        if opcode == Opcode::Fusion
            && let Some(inner) = self.collective_ended_by(id)?
        {
            return Ok(to(Some(inner), place.index));
        }
        if let Some(body) = self.body_of(id) {
            let calls =
                if document.callers(body).len() > 1 { self.push(place.calls, id.0) } else { place.calls };
            return Ok(Step::To(Place { id: module.root(body), calls, ..place }));
        }
        Ok(match opcode {
            Opcode::Parameter => self.argument(place),
            // It fetches a value into another memory, where a plain copy may change its layout.
            Opcode::CopyStart => to(operand(0), place.index),
            Opcode::GetTupleElement => {
                let element = module.attributes(id).int(Key::Index).unwrap_or(0);
                let tuple = operand(0).filter(|&tuple| !self.holds_async_state(tuple));
                to(tuple, self.push(place.index, element as u32))
            }
            Opcode::Tuple => {
                self.pop(place.index).map_or(Step::End, |(first, rest)| to(operand(first), rest))
            }
            _ if opcode.has(Traits::ASYNC_UPDATE | Traits::ASYNC_DONE) => {
                to(previous_step(module, id), place.index)
            }
            _ if opcode.traits().contains(Traits::HANDS_ON | Traits::KEEPS_VALUES)
                || backends::target(document, id) == Some(Target::Annotation) =>
            {
                to(operand(0), place.index)
            }
            _ => to(self.original(id)?, place.index),
        })
    }

    /// Such a tuple has the operands and the context too, so that its indices are not those of the result.
    fn holds_async_state(&self, id: InstructionId) -> bool {
        self.model.module[id].opcode.has(Traits::ASYNC_START | Traits::ASYNC_UPDATE)
    }

    fn argument(&mut self, place: Place) -> Step {
        let (document, module) = (self.model.document, self.model.module);
        let parent = module.parent(place.id);
        let (caller, calls) = match (document.callers(parent), self.pop(place.calls)) {
            ([], _) => return Step::End,
            (&[caller], _) => (caller, place.calls),
            (_, Some((caller, outer))) => (InstructionId(caller), outer),
            (_, None) => return Step::NeedsCaller(parent),
        };
        if self.body_of(caller) != Some(parent) {
            return Step::End;
        }
        let number = module.attributes(place.id).int(Key::ParameterNumber).unwrap_or(0) as usize;
        let given = module.operands(caller).nth(number).or_else(|| {
            self.arguments
                .entry(caller)
                .or_insert_with(|| bound_operands(document, caller))
                .get(number)
                .copied()
        });
        given.map_or(Step::End, |id| Step::To(Place { id, calls, ..place }))
    }
}

/// A chain's collective is in a fusion, or in a fusion within that.
const MAX_FUSION_DEPTH: usize = 4;
