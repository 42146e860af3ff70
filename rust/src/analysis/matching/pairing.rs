//! Pairs up the instructions of two computations, from the surest evidence to the weakest.

use hashbrown::HashMap;

use super::graph::Side;
use super::kinds::{Field, Hashes};
use super::{Queues, pair_by};
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::schema::Opcode;

/// How many of an instruction's operands are searched for the one that it was inserted in front of.
const LOOK_THROUGH: usize = 4;

type Evidence<'e> = &'e dyn Fn(&Side<'_>, InstructionId) -> Option<u64>;

pub struct Pairing<'s, 'd> {
    pub ours: &'s mut Side<'d>,
    pub theirs: &'s mut Side<'d>,
    pub hashes: &'s Hashes,
    pub computations: (ComputationId, ComputationId),
    /// How many instructions the smaller computation has left to pair.
    pub unpaired_count: usize,
}

fn has_operands(side: &Side<'_>, id: InstructionId) -> bool {
    side.module[id].operands.len > 0
}

impl Pairing<'_, '_> {
    pub fn run(mut self) {
        let hashes = self.hashes;
        let roots =
            (self.ours.module.root(self.computations.0), self.theirs.module.root(self.computations.1));
        let exact: Evidence<'_> = &|side, id| Some(side.structure(id).exact);
        let skeleton: Evidence<'_> = &|side, id| Some(side.structure(id).skeleton);
        let kind: Evidence<'_> = &|side, id| Some(side.kind(id).whole);
        for evidence in [exact, skeleton] {
            if evidence(self.ours, roots.0) == evidence(self.theirs, roots.1) {
                self.link(roots);
            }
            self.link_unique(evidence);
        }
        if self.are_alike(roots) {
            self.link(roots);
        }
        self.link_users(kind);
        self.link_users(&|side, id| Some(side.kind(id).slot));
        self.link_leftovers(exact);
        self.link_leftovers(&|side, id| skeleton(side, id).filter(|_| has_operands(side, id)));
        self.link_users(&|side, id| Some(side.kind(id).field(Field::Shape)));
        self.link_leftovers(kind);
        self.link_leftovers(&|side, id| {
            skeleton(side, id).filter(|_| side.module[id].opcode == Opcode::Parameter)
        });
        // Too weak a likeness to pair scalars by.
        self.link_leftovers(&|side, id| {
            let (count, element) =
                (side.model.size(id).elements, side.module.shape(id).array().map(|array| array.element));
            (count != Some(1)).then(|| hashes.of((side.kind(id).field(Field::Opcode), element, count)))
        });
    }

    fn are_unpaired(&self, (x, y): (InstructionId, InstructionId)) -> bool {
        self.ours.partner(x).is_none() && self.theirs.partner(y).is_none()
    }

    fn are_alike(&self, (x, y): (InstructionId, InstructionId)) -> bool {
        self.are_unpaired((x, y))
            && self.ours.kind(x).field(Field::Opcode) == self.theirs.kind(y).field(Field::Opcode)
    }

    /// Whether two tuples hold the same shapes in another order.
    fn is_reordering(&self, (x, y): (InstructionId, InstructionId)) -> bool {
        let sum = |shape: &Shape| {
            shape.elements().map(|all| all.iter().map(|each| self.hashes.of(each)).fold(0, u64::wrapping_add))
        };
        self.ours.module[x].opcode == Opcode::Tuple
            && self.ours.kind(x).field(Field::Shape) != self.theirs.kind(y).field(Field::Shape)
            && sum(self.ours.module.shape(x)) == sum(self.theirs.module.shape(y))
    }

    fn operands_paired_by(
        &self,
        (x, y): (InstructionId, InstructionId),
        evidence: Evidence<'_>,
    ) -> Vec<(InstructionId, InstructionId)> {
        let keyed = |side: &Side<'_>, id| (id, evidence(side, id).filter(|_| side.partner(id).is_none()));
        pair_by(
            self.ours.module.operands(x).map(|id| keyed(self.ours, id)),
            self.theirs.module.operands(y).map(|id| keyed(self.theirs, id)),
        )
    }

    /// Pairs two instructions, and from there their operands for as long as the opcodes agree.
    fn link(&mut self, first: (InstructionId, InstructionId)) {
        let (ours, theirs) = (self.ours.module, self.theirs.module);
        let mut pending = vec![first];
        while let Some(pair @ (x, y)) = pending.pop() {
            if !self.are_unpaired(pair) {
                continue;
            }
            self.ours.set_partner(x, y);
            self.theirs.set_partner(y, x);
            self.unpaired_count -= 1;
            if self.is_reordering(pair) {
                let by_shape =
                    self.operands_paired_by(pair, &|side, id| Some(side.kind(id).field(Field::Shape)));
                pending.extend(by_shape.into_iter().filter(|&operands| self.are_alike(operands)));
            } else if ours[x].operands.len != theirs[y].operands.len {
                pending.extend(self.operands_paired_by(pair, &|side, id| Some(side.kind(id).whole)));
                pending.extend(self.operands_paired_by(pair, &|side, id| Some(side.structure(id).skeleton)));
            } else {
                pending.extend(
                    ours.operands(x).zip(theirs.operands(y)).filter_map(|operands| self.next_pair(operands)),
                );
            }
        }
    }

    /// Two operands in the same place or, where one side has an extra instruction there, what is behind it.
    fn next_pair(
        &self,
        pair @ (x, y): (InstructionId, InstructionId),
    ) -> Option<(InstructionId, InstructionId)> {
        if self.are_alike(pair) {
            return Some(pair);
        }
        let behind_theirs = self.theirs.module.operands(y).take(LOOK_THROUGH).map(|behind| (x, behind));
        let behind_ours = self.ours.module.operands(x).take(LOOK_THROUGH).map(|behind| (behind, y));
        let mut candidates = behind_theirs.chain(behind_ours).filter(|_| self.are_unpaired(pair));
        // Behind a cast, the type is another.
        let has_cast =
            self.ours.module[x].opcode == Opcode::Convert || self.theirs.module[y].opcode == Opcode::Convert;
        candidates.find(|&(x, y)| {
            self.ours.kind(x).whole == self.theirs.kind(y).whole || has_cast && self.are_alike((x, y))
        })
    }

    /// Pairs those whose evidence is found once on each side. A constant is told by its users, not its value.
    fn link_unique(&mut self, evidence: Evidence<'_>) {
        if self.unpaired_count == 0 {
            return;
        }
        let sole_holders = |side: &Side<'_>, computation| {
            let mut holders = HashMap::with_capacity(self.unpaired_count);
            for id in side.unpaired(computation).filter(|&id| has_operands(side, id)) {
                holders.entry(evidence(side, id)).and_modify(|holder| *holder = None).or_insert(Some(id));
            }
            holders
        };
        let theirs = sole_holders(self.theirs, self.computations.1);
        let ours = sole_holders(self.ours, self.computations.0);
        let mut pairs: Vec<_> =
            ours.into_iter().filter_map(|(key, x)| Some((x?, (*theirs.get(&key)?)?))).collect();
        pairs.sort_unstable();
        pairs.into_iter().rev().for_each(|pair| self.link(pair));
    }

    /// Pairs those whose operands are all paired with each other.
    fn link_users(&mut self, evidence: Evidence<'_>) {
        if self.unpaired_count == 0 {
            return;
        }
        let hashes = self.hashes;
        let key = |side: &Side<'_>, id, operands: &mut dyn Iterator<Item = Option<InstructionId>>| {
            let operands = operands.map(|operand| operand.map_or(u64::MAX, |operand| operand.0.into()));
            evidence(side, id)
                .filter(|_| has_operands(side, id))
                .map(|own| hashes.of_all(operands.chain([own])))
        };
        let theirs = &*self.theirs;
        let keyed = theirs
            .unpaired(self.computations.1)
            .map(|id| (id, key(theirs, id, &mut theirs.module.operands(id).map(Some))));
        let mut waiting = Queues::new(keyed);
        for x in self.ours.unpaired(self.computations.0).collect::<Vec<_>>() {
            let ours = &*self.ours;
            let wanted = key(ours, x, &mut ours.module.operands(x).map(|operand| ours.partner(operand)));
            if let Some(y) = wanted.and_then(|wanted| waiting.take(wanted)) {
                self.link((x, y));
            }
        }
    }

    fn link_leftovers(&mut self, evidence: Evidence<'_>) {
        if self.unpaired_count == 0 {
            return;
        }
        let ours = self.ours.unpaired(self.computations.0).rev().map(|id| (id, evidence(self.ours, id)));
        let theirs =
            self.theirs.unpaired(self.computations.1).rev().map(|id| (id, evidence(self.theirs, id)));
        pair_by(ours, theirs).into_iter().for_each(|pair| self.link(pair));
    }
}
