//! Follows an array up or down the program, through tuples, calls and loops, to the nearest places of a kind.

use std::collections::VecDeque;

use hashbrown::HashSet;

use super::Model;
use super::backends::jax;
use super::wrappers::innermost;
use crate::ir::sharding::Form;
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::{Key, Opcode, Traits};

/// A search is about the neighbourhood of one instruction, and gives up after this many places.
const MAX_PLACES: usize = 20_000;

/// An instruction's result, or the part of it at a tuple index.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub id: InstructionId,
    pub index: Vec<i64>,
    /// The calls that led here, outermost first.
    calls: Vec<InstructionId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Upstream,
    Downstream,
}

impl Place {
    pub fn new(id: InstructionId) -> Self {
        Self { id, index: Vec::new(), calls: Vec::new() }
    }

    fn beside(&self, id: InstructionId, index: &[i64]) -> Self {
        Self { id, index: index.to_vec(), calls: self.calls.clone() }
    }

    fn inside(&self, caller: InstructionId, id: InstructionId) -> Self {
        Self { id, index: self.index.clone(), calls: [&self.calls[..], &[caller]].concat() }
    }

    fn outside(&self, id: InstructionId) -> Self {
        Self {
            id,
            index: self.index.clone(),
            calls: self.calls[..self.calls.len().saturating_sub(1)].to_vec(),
        }
    }

    /// The part of a result that this one is the same part of, if `through` keeps elements as they are.
    fn kept_index(&self, through: Opcode) -> &[i64] {
        if through.has(Traits::KEEPS_VALUES) { &self.index } else { &[] }
    }

    fn callers(&self, model: Model<'_>) -> Vec<InstructionId> {
        let all = || model.document.callers(model.module.parent(self.id));
        let callers = self.calls.last().map_or_else(all, std::slice::from_ref);
        callers.iter().copied().filter(|&id| model.module[id].opcode.has(Traits::CONTROL_FLOW)).collect()
    }

    pub fn neighbours(&self, model: Model<'_>, direction: Direction) -> Vec<Self> {
        match direction {
            Direction::Upstream => self.upstream(model),
            Direction::Downstream => self.downstream(model),
        }
    }

    fn upstream(&self, model: Model<'_>) -> Vec<Self> {
        let (module, opcode) = (model.module, model.module[self.id].opcode);
        let mut operands = module.operands(self.id);
        match (opcode, self.index.split_first()) {
            (Opcode::GetTupleElement, _) => {
                let index =
                    [&[module.attributes(self.id).int(Key::Index).unwrap_or(0)], &self.index[..]].concat();
                operands.map(|tuple| self.beside(tuple, &index)).collect()
            }
            (Opcode::Tuple, Some((&first, rest))) => {
                operands.nth(first as usize).map(|element| self.beside(element, rest)).into_iter().collect()
            }
            (Opcode::Parameter, _) => {
                let mut found = Vec::new();
                for caller in self.callers(model) {
                    let given = arguments(module, caller).into_iter().filter(|pair| pair.1 == self.id);
                    found.extend(given.map(|(operand, _)| self.outside(operand)));
                    if module[caller].opcode == Opcode::While {
                        found.push(self.outside(caller));
                    }
                }
                found
            }
            _ if opcode.has(Traits::CONTROL_FLOW) => {
                returning(module, self.id).map(|callee| self.inside(self.id, module.root(callee))).collect()
            }
            _ => operands.map(|operand| self.beside(operand, self.kept_index(opcode))).collect(),
        }
    }

    fn downstream(&self, model: Model<'_>) -> Vec<Self> {
        let (module, mut found) = (model.module, Vec::new());
        for &user in model.document.users(self.id) {
            let opcode = module[user].opcode;
            if opcode == Opcode::GetTupleElement {
                if self.index.is_empty()
                    || self.index.first().copied() == module.attributes(user).int(Key::Index)
                {
                    found.push(self.beside(user, self.index.get(1..).unwrap_or_default()));
                }
            } else if opcode == Opcode::Tuple {
                let slots = (0..).zip(module.operands(user)).filter(|slot| slot.1 == self.id);
                found.extend(slots.map(|(slot, _)| self.beside(user, &[&[slot], &self.index[..]].concat())));
            } else if opcode.has(Traits::CONTROL_FLOW) {
                let received = arguments(module, user).into_iter().filter(|pair| pair.0 == self.id);
                found.extend(received.map(|(_, parameter)| self.inside(user, parameter)));
            } else {
                found.push(self.beside(user, self.kept_index(opcode)));
            }
        }
        let parent = module.parent(self.id);
        if module.root(parent) != self.id {
            return found;
        }
        for caller in
            self.callers(model).into_iter().filter(|&id| returning(module, id).any(|it| it == parent))
        {
            found.push(self.outside(caller));
            if module[caller].opcode == Opcode::While {
                found.extend(module.parameters(parent).map(|parameter| self.beside(parameter, &self.index)));
            }
        }
        found
    }
}

/// Each operand of a call, loop or conditional, with a parameter that receives it.
fn arguments(module: &Module, caller: InstructionId) -> Vec<(InstructionId, InstructionId)> {
    if module[caller].opcode == Opcode::Conditional {
        let branches = module.operands(caller).skip(1).zip(module.callees(caller));
        return branches
            .flat_map(|(operand, branch)| module.parameters(branch).map(move |it| (operand, it)))
            .collect();
    }
    module.callees(caller).flat_map(|callee| module.operands(caller).zip(module.parameters(callee))).collect()
}

/// The callees whose result is the caller's: all but a loop's condition.
fn returning(module: &Module, caller: InstructionId) -> impl Iterator<Item = ComputationId> {
    module.callees(caller).take(if module[caller].opcode == Opcode::While { 1 } else { usize::MAX })
}

/// The first wanted place on each path, nearest first, with the count of operations on the way to it.
fn nearest(
    model: Model<'_>,
    starts: Vec<Place>,
    direction: Direction,
    is_wanted: impl Fn(&Place) -> bool,
) -> Vec<(Place, usize)> {
    let mut pending: VecDeque<_> = starts.into_iter().map(|start| (start, 0)).collect();
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some((place, distance)) = pending.pop_front().filter(|_| seen.len() < MAX_PLACES) {
        if !seen.insert(place.clone()) {
            continue;
        }
        if is_wanted(&place) {
            found.push((place, distance));
            continue;
        }
        let following = place.neighbours(model, direction).into_iter();
        if model.module[place.id].opcode.has(Traits::HANDS_ON | Traits::BOOKKEEPING) {
            following.rev().for_each(|next| pending.push_front((next, distance)));
        } else {
            pending.extend(following.map(|next| (next, distance + 1)));
        }
    }
    found
}

/// The opcodes that pass data on, and compute nothing from it.
const CARRIES: Traits = Traits::HANDS_ON
    .union(Traits::BOOKKEEPING)
    .union(Traits::REPACKS)
    .union(Traits::ASYNC_UPDATE)
    .union(Traits::ASYNC_DONE);

/// The first instructions that work on a result, nearest first.
pub fn first_users(model: Model<'_>, result: InstructionId) -> Vec<InstructionId> {
    let does_work = |place: &Place| {
        place.id != result && !model.module[innermost(model.document, place.id)].opcode.has(CARRIES)
    };
    let (found, mut seen) =
        (nearest(model, vec![Place::new(result)], Direction::Downstream, does_work), HashSet::new());
    found.into_iter().map(|(place, _)| place.id).filter(|&id| seen.insert(id)).collect()
}

/// Whether the first work on a gathered result could not have been done on its pieces. Work on single elements
/// could have been, and a product, as in FSDP, could not.
pub fn is_needed_whole(model: Model<'_>, result: InstructionId) -> bool {
    let module = model.module;
    let has_only = |id: InstructionId, is_allowed: &dyn Fn(Opcode) -> bool| match module[id].opcode {
        Opcode::Fusion => {
            module.callees(id).flat_map(|fused| module.body(fused)).all(|it| is_allowed(module[it].opcode))
        }
        opcode => is_allowed(opcode),
    };
    let carries = |opcode: Opcode| opcode.has(CARRIES | Traits::ASYNC_START | Traits::COLLECTIVE);
    let is_local = |opcode: Opcode| {
        carries(opcode)
            || opcode.has(Traits::ELEMENTWISE)
            || matches!(opcode, Opcode::Broadcast | Opcode::DynamicSlice)
    };
    let does_work = |place: &Place| place.id != result && !has_only(place.id, &carries);
    let users = nearest(model, vec![Place::new(result)], Direction::Downstream, does_work);
    users.iter().any(|(place, _)| !has_only(place.id, &is_local))
}

/// The nearest places at which the user has stated a sharding, in a module that is not yet partitioned.
pub fn nearest_shardings(model: Model<'_>, starts: Vec<Place>, direction: Direction) -> Vec<(Place, usize)> {
    let (document, module) = (model.document, model.module);
    let is_stated = |place: &Place| {
        let is_known = module.attributes(place.id).sharding().is_some_and(|sharding| {
            let leaf = place.index.first().and_then(|&at| sharding.leaves().get(at as usize));
            leaf.or(sharding.leaves().first()).is_none_or(|leaf| leaf.form != Form::Bare("unknown"))
        });
        (is_known || document.frontend_attribute(place.id, jax::SHARDY_SHARDING).is_some())
            && jax::sharding_kind(document, place.id).is_some()
    };
    nearest(model, starts, direction, is_stated)
}
