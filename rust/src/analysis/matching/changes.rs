//! What differs between two modules, as groups of instructions that changed in the same way.

use hashbrown::{HashMap, HashSet};

use super::graph::{Side, Structure, has_element_sugar, in_order, settings};
pub use super::kinds::Field;
use super::kinds::Hashes;
use super::pairing::Pairing;
use super::{longest_ascending, pair_by};
use crate::analysis::Model;
use crate::ir::{ComputationId, InstructionId};
use crate::schema::{Key, Opcode};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum What {
    Added,
    Removed,
    /// Something that the instruction itself says.
    Own(Field),
    Root,
    Schedule,
    OperandCount,
    Operand,
    ControlDependency,
    CalleeCount,
    Callee,
    /// The thread or the config of the computation whose roots the pair are.
    Settings,
}

pub type Pair = (Option<InstructionId>, Option<InstructionId>);

/// The same words describe every pair of a group, so the first can stand for all.
pub struct Group {
    pub what: What,
    pub pairs: Vec<Pair>,
}

/// Two computations to compare, and the pair of instructions that call them.
type Task = (ComputationId, ComputationId, Option<(InstructionId, InstructionId)>);

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unseen,
    /// Reached, and known to have an equal on the other side.
    Seen,
    Compared,
}

struct Comparison<'d> {
    hashes: &'d Hashes,
    sides: [Side<'d>; 2],
    progress: [Vec<Progress>; 2],
    /// The pairs of exact hashes whose differences have been reported.
    explained: HashSet<(u64, u64)>,
    groups: Vec<Group>,
    places: HashMap<(What, u64, u64), usize>,
}

pub fn between(before: Model<'_>, after: Model<'_>) -> Vec<Group> {
    let hashes = Hashes::default();
    let are_scheduled = [before, after].iter().all(|model| model.module.header().flag(Key::IsScheduled));
    let has_sugar = has_element_sugar(before) || has_element_sugar(after);
    let mut comparison = Comparison {
        hashes: &hashes,
        sides: [before, after].map(|model| Side::new(model, &hashes, are_scheduled, has_sugar)),
        progress: [before, after].map(|model| vec![Progress::Unseen; model.module.computations.len()]),
        explained: HashSet::new(),
        groups: Vec::new(),
        places: HashMap::new(),
    };
    comparison.compare_from(before.module.entry, after.module.entry);
    // What the entries do not lead to is paired by its own structure.
    for hash in [|structure: Structure| structure.exact, |structure: Structure| structure.skeleton] {
        let keyed = |side: usize| {
            let unseen = comparison.unseen(side).into_iter().rev();
            unseen
                .map(|id| (id, Some(hash(comparison.sides[side].computations[id.index()]))))
                .collect::<Vec<_>>()
        };
        for (ours, theirs) in pair_by(keyed(0).into_iter(), keyed(1).into_iter()) {
            if comparison.progress[0][ours.index()] == Progress::Unseen
                && comparison.progress[1][theirs.index()] == Progress::Unseen
            {
                comparison.compare_from(ours, theirs);
            }
        }
    }
    for side in [0, 1] {
        comparison.unseen(side).into_iter().for_each(|id| comparison.note_unpaired(side, id));
    }
    comparison.groups
}

impl Comparison<'_> {
    fn unseen(&self, side: usize) -> Vec<ComputationId> {
        self.sides[side]
            .module
            .computation_ids()
            .filter(|id| self.progress[side][id.index()] == Progress::Unseen)
            .collect()
    }

    /// `detail` is equal for the pairs that the same words describe.
    fn note(&mut self, what: What, detail: (u64, u64), pair: Pair) {
        let place = *self.places.entry((what, detail.0, detail.1)).or_insert(self.groups.len());
        if place == self.groups.len() {
            self.groups.push(Group { what, pairs: Vec::new() });
        }
        self.groups[place].pairs.push(pair);
    }

    fn opcode(&self, side: usize, id: InstructionId) -> u64 {
        self.sides[side].kind(id).field(Field::Opcode)
    }

    /// For a change that is described by the opcode, and perhaps by two counts.
    fn note_counts(&mut self, what: What, (x, y): (InstructionId, InstructionId), counts: (usize, usize)) {
        self.note(what, (self.opcode(0, x), self.hashes.of(counts)), (Some(x), Some(y)));
    }

    fn note_unpaired(&mut self, side: usize, computation: ComputationId) {
        for id in self.sides[side]
            .unpaired(computation)
            .filter(|&id| self.sides[side].has_own_line(id))
            .collect::<Vec<_>>()
        {
            let (what, pair) =
                if side == 0 { (What::Removed, (Some(id), None)) } else { (What::Added, (None, Some(id))) };
            self.note(what, (self.opcode(side, id), 0), pair);
        }
    }

    fn mark_seen(&mut self, side: usize, first: ComputationId) {
        let (callees, mut pending) = (self.sides[side].model.document.callees(), vec![first]);
        while let Some(id) = pending.pop() {
            if self.progress[side][id.index()] == Progress::Unseen {
                self.progress[side][id.index()] = Progress::Seen;
                pending.extend(callees.of(id).iter().map(|call| call.1));
            }
        }
    }

    fn compare_from(&mut self, ours: ComputationId, theirs: ComputationId) {
        let mut pending = vec![(ours, theirs, None)];
        while let Some(task) = pending.pop() {
            self.compare(task, &mut pending);
        }
    }

    fn compare(&mut self, (a, b, callers): Task, pending: &mut Vec<Task>) {
        let exact =
            (self.sides[0].computations[a.index()].exact, self.sides[1].computations[b.index()].exact);
        let is_taken = self.progress[0][a.index()] == Progress::Compared
            || self.progress[1][b.index()] == Progress::Compared;
        if exact.0 == exact.1 || is_taken {
            if let Some(callers) = callers.filter(|_| exact.0 != exact.1 && !self.explained.contains(&exact))
            {
                self.note_counts(What::Callee, callers, (0, 0));
            }
            self.mark_seen(0, a);
            self.mark_seen(1, b);
            return;
        }
        (self.progress[0][a.index()], self.progress[1][b.index()]) = (Progress::Compared, Progress::Compared);
        self.explained.insert(exact);
        let [ours, theirs] = &mut self.sides;
        let (before, after) = (ours.module, theirs.module);
        let unpaired_count = before.body(a).len().min(after.body(b).len());
        Pairing { ours, theirs, hashes: self.hashes, computations: (a, b), unpaired_count }.run();
        self.note_unpaired(0, a);
        self.note_unpaired(1, b);

        let roots = (before.root(a), after.root(b));
        let written = (
            self.hashes.of(settings(self.sides[0].model, a)),
            self.hashes.of(settings(self.sides[1].model, b)),
        );
        if written.0 != written.1 {
            self.note(What::Settings, written, (Some(roots.0), Some(roots.1)));
        }
        if self.sides[0].partner(roots.0).is_some_and(|partner| partner != roots.1)
            && self.sides[1].partner(roots.1).is_some()
        {
            self.note(
                What::Root,
                (self.opcode(0, roots.0), self.opcode(1, roots.1)),
                (Some(roots.0), Some(roots.1)),
            );
        }
        let pairs: Vec<_> =
            in_order(before, a).filter_map(|x| Some((x, self.sides[0].partner(x)?))).collect();
        for &(x, y) in &pairs {
            if self.sides[0].structure(x).exact != self.sides[1].structure(y).exact {
                self.compare_instructions((x, y));
            }
            pending.extend(before.callees(x).zip(after.callees(y)).map(|(a, b)| (a, b, Some((x, y)))));
        }
        if self.sides[0].is_scheduled[a.index()] && self.sides[1].is_scheduled[b.index()] {
            // A parameter is there from the start, wherever its line stands.
            let working = pairs.into_iter().filter(|pair| {
                !before.attributes(pair.0).has(Key::ParameterNumber) && self.sides[0].has_own_line(pair.0)
            });
            out_of_order(&working.collect::<Vec<_>>())
                .into_iter()
                .for_each(|pair| self.note_counts(What::Schedule, pair, (0, 0)));
        }
    }

    fn compare_instructions(&mut self, pair @ (x, y): (InstructionId, InstructionId)) {
        let (before, after) = (self.sides[0].module, self.sides[1].module);
        let kinds = (*self.sides[0].kind(x), *self.sides[1].kind(y));
        let has_same_opcode = kinds.0.field(Field::Opcode) == kinds.1.field(Field::Opcode);
        for field in Field::ALL {
            // What another opcode says is not worth comparing.
            let is_comparable =
                has_same_opcode || matches!(field, Field::Opcode | Field::Shape | Field::Sharding);
            // A value in another type is rounded otherwise, and that is the type's change.
            let element =
                |side: usize, id| self.sides[side].module.shape(id).array().map(|array| array.element);
            let is_recast = field == Field::Value
                && before[x].opcode == Opcode::Constant
                && element(0, x) != element(1, y);
            if is_comparable && !is_recast && kinds.0.field(field) != kinds.1.field(field) {
                // A constant's bytes mean nothing without its shape.
                let unit = if field == Field::Value && before[x].opcode == Opcode::Constant {
                    self.hashes.of((kinds.0.field(Field::Shape), kinds.1.field(Field::Shape)))
                } else {
                    0
                };
                self.note(
                    What::Own(field),
                    (kinds.0.field(field) ^ unit, kinds.1.field(field)),
                    (Some(x), Some(y)),
                );
            }
        }
        let [ours, theirs] = &self.sides;
        // An operand that was added or removed is reported as that.
        let is_another = |(x, y): (InstructionId, InstructionId)| {
            ours.partner(x).is_some_and(|partner| partner != y)
                && theirs.partner(y).is_some()
                && ours.structure(x).exact != theirs.structure(y).exact
        };
        let reads_another = before.operands(x).zip(after.operands(y)).any(is_another);
        let mut our_controls: Vec<_> =
            before.control_predecessors(x).map(|each| ours.partner(each)).collect();
        let mut their_controls: Vec<_> = after.control_predecessors(y).map(Some).collect();
        our_controls.sort_unstable();
        their_controls.sort_unstable();

        let operands = (before.operands(x).len(), after.operands(y).len());
        if operands.0 != operands.1 {
            self.note_counts(What::OperandCount, pair, operands);
        } else if reads_another {
            self.note_counts(What::Operand, pair, (0, 0));
        }
        if our_controls != their_controls {
            self.note_counts(What::ControlDependency, pair, (0, 0));
        }
        let callees = (before.callees(x).count(), after.callees(y).count());
        if has_same_opcode && callees.0 != callees.1 {
            self.note_counts(What::CalleeCount, pair, callees);
        }
    }
}

/// The pairs outside a longest run that both schedules have in the same order.
fn out_of_order(pairs: &[(InstructionId, InstructionId)]) -> Vec<(InstructionId, InstructionId)> {
    let is_in_order = longest_ascending(pairs.iter().map(|pair| pair.1));
    pairs.iter().zip(is_in_order).filter(|each| !each.1).map(|each| *each.0).collect()
}
