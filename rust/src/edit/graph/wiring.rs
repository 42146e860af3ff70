//! The edges of the graph: operands, roots and control dependencies, which never form a cycle.

use hashbrown::{HashMap, HashSet};

use super::{Graph, set_attr, store};
use crate::ir::{InstructionId, Run, Value};
use crate::schema::Key;
use crate::source::diagnostic::{Result, fault, shown};
use crate::text::outline::Notation;

/// The room between the ranks of neighbours, for what is later put between them.
const RANK_GAP: u64 = 1 << 24;

/// For each instruction whose uses were replaced: by what, and which uses, so that a later edit can win.
pub type Replacements = HashMap<InstructionId, Replacement>;

pub struct Replacement {
    by: InstructionId,
    /// Each user, with the position of the operand.
    uses: Vec<(InstructionId, usize)>,
    was_root: bool,
}

impl Graph {
    /// Sets the operands, unchecked. The lists of users change as XLA's do, since `compat` shows their order.
    pub(in crate::edit) fn link(&mut self, id: InstructionId, operands: &[InstructionId]) {
        let [before, after] = [self.operands(id), operands.to_vec()].map(|mut ids| {
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        for &operand in after.iter().filter(|each| before.binary_search(each).is_err()) {
            self.users_mut(operand).push(id);
        }
        for &operand in before.iter().filter(|each| after.binary_search(each).is_err()) {
            self.forget_user(operand, id);
        }
        self.store_operands(id, operands);
        self.note_rewired(id);
    }

    /// The same for an instruction that was just added, which stands below all that it uses.
    pub(super) fn link_new(&mut self, id: InstructionId, operands: &[InstructionId]) {
        for &operand in operands {
            let users = self.users_mut(operand);
            if users.last() != Some(&id) {
                users.push(id);
            }
        }
        self.store_operands(id, operands);
    }

    fn store_operands(&mut self, id: InstructionId, operands: &[InstructionId]) {
        let module = self.module_mut();
        let run = Run { start: module.operands.len() as u32, len: operands.len() as u32 };
        module.operands.extend(operands.iter().map(|operand| id.0.wrapping_sub(operand.0)));
        module.instructions[id.index()].operands = run;
    }

    fn forget_user(&mut self, operand: InstructionId, user: InstructionId) {
        let users = self.users_mut(operand);
        if let Some(position) = users.iter().position(|&each| each == user) {
            users.swap_remove(position);
        }
    }

    fn note_rewired(&mut self, id: InstructionId) {
        self.rewired.insert(id);
        self.invalidate_order(self.parent(id));
    }

    /// Checks for a cycle, but not that the shapes fit.
    pub(in crate::edit) fn set_operands(
        &mut self,
        id: InstructionId,
        operands: &[InstructionId],
    ) -> Result<()> {
        operands.iter().try_for_each(|&operand| self.rank_before(operand, &[id]))?;
        self.spell_out(id);
        for (old, &new) in self.operands(id).into_iter().zip(operands).filter(|(old, new)| old != *new) {
            self.spell_out(new);
            if self.notation(old) == Notation::Nested {
                self.spell_out(old);
            }
        }
        self.link(id, operands);
        Ok(())
    }

    pub fn set_root(&mut self, id: InstructionId) {
        let parent = self.parent(id);
        self.spell_out(id);
        let computation = &mut self.module_mut().computations[parent.index()];
        computation.root = id.0 - computation.instructions.start;
        self.without_root.remove(&parent);
        self.rearranged.insert(parent);
    }

    pub(in crate::edit) fn control_successors(&mut self, id: InstructionId) -> &mut Vec<InstructionId> {
        self.all_control_successors().entry(id).or_default()
    }

    fn all_control_successors(&mut self) -> &mut HashMap<InstructionId, Vec<InstructionId>> {
        let module = &self.document.module;
        self.control_successors.get_or_insert_with(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for later in module.instruction_ids() {
                module.control_predecessors(later).for_each(|each| all.entry(each).or_default().push(later));
            }
            all
        })
    }

    pub(in crate::edit) fn is_controlled(&mut self, id: InstructionId) -> bool {
        self.module().control_predecessors(id).len() > 0
            || self.all_control_successors().get(&id).is_some_and(|all| !all.is_empty())
    }

    pub fn set_control_predecessors(&mut self, id: InstructionId, wanted: &[InstructionId]) -> Result<()> {
        let (parent, mut seen) = (self.parent(id), HashSet::new());
        let wanted: Vec<_> = wanted.iter().copied().filter(|&each| seen.insert(each)).collect();
        let before: HashSet<_> = self.module().control_predecessors(id).collect();
        if wanted.is_empty() && before.is_empty() {
            return Ok(());
        }
        for &each in &wanted {
            self.check_member(parent, each)?;
            self.rank_before(each, &[id])?;
        }
        for &each in before.difference(&seen) {
            self.control_successors(each).retain(|&later| later != id);
        }
        self.spell_out(id);
        for &each in wanted.iter().filter(|each| !before.contains(*each)) {
            self.spell_out(each);
            self.control_successors(each).push(id);
        }
        let (module, key) = (self.module_mut(), Key::ControlPredecessors);
        let distances = Value::Instructions(wanted.iter().map(|each| id.0.wrapping_sub(each.0)).collect());
        let attr = (!wanted.is_empty()).then(|| store(module, key, distances));
        set_attr(module, id, key, attr);
        self.note_rewired(id);
        Ok(())
    }

    /// Ranks what has been added, once there are ranks.
    pub(super) fn extend_ranks(&mut self) {
        while !self.ranks.is_empty() && self.ranks.len() < self.module().instructions.len() {
            self.ranks.push(self.lowest_rank(InstructionId(self.ranks.len() as u32)));
        }
    }

    fn lowest_rank(&self, id: InstructionId) -> u64 {
        self.earlier(id).map(|each| self.ranks[each.index()] + 1).max().unwrap_or(0)
    }

    /// The lowest rank among `others`, and all that ranks no lower among `id` and what it depends on, each
    /// after those that it needs. Only these can lead to one of the others.
    fn ancestors(&mut self, id: InstructionId, others: &[InstructionId]) -> (Vec<InstructionId>, u64) {
        if self.ranks.is_empty() {
            self.ranks = (1..=self.document.module.instructions.len() as u64).map(|n| n * RANK_GAP).collect();
            self.extend_ranks();
        }
        let floor = others.iter().map(|each| self.ranks[each.index()]).min().unwrap_or(u64::MAX);
        if self.ranks[id.index()] < floor {
            return (Vec::new(), floor);
        }
        let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(id, false)]);
        while let Some((each, is_finished)) = pending.pop() {
            if is_finished {
                found.push(each);
            } else if self.ranks[each.index()] >= floor && seen.insert(each) {
                pending.push((each, true));
                pending.extend(self.earlier(each).map(|earlier| (earlier, false)));
            }
        }
        (found, floor)
    }

    /// Those of `others` that are `id`, or that it depends on.
    pub(in crate::edit) fn needed_among(
        &mut self,
        id: InstructionId,
        others: &[InstructionId],
    ) -> Vec<InstructionId> {
        common(&self.ancestors(id, others).0, others)
    }

    /// Lets each of `later` depend on `id`, unless that would make a cycle.
    pub(in crate::edit) fn rank_before(&mut self, id: InstructionId, later: &[InstructionId]) -> Result<()> {
        let (found, ceiling) = self.ancestors(id, later);
        if let Some(&looped) = common(&found, later).first() {
            let (looped, through) = (shown(self.name(looped)), shown(self.name(id)));
            return Err(fault!(Edit, "the edit would make {looped} depend on itself, through {through}"));
        }
        for each in found {
            self.ranks[each.index()] = self.lowest_rank(each).min(ceiling);
        }
        Ok(())
    }

    /// Gives the uses of `old` to `new`, but for those by `spared`, and the root's place too. Unchecked.
    pub(in crate::edit) fn move_uses(
        &mut self,
        old: InstructionId,
        new: InstructionId,
        spared: &[InstructionId],
    ) -> Vec<(InstructionId, usize)> {
        let (mut uses, spared) = (Vec::new(), spared.iter().collect::<HashSet<_>>());
        for user in std::mem::take(self.users_mut(old)) {
            if spared.contains(&user) {
                self.users_mut(old).push(user);
                continue;
            }
            let module = self.module_mut();
            let was_user = module.operands(user).any(|operand| operand == new);
            let run = module[user].operands.range();
            for (position, back) in module.operands[run].iter_mut().enumerate() {
                if user.0.wrapping_sub(*back) == old.0 {
                    *back = user.0.wrapping_sub(new.0);
                    uses.push((user, position));
                }
            }
            if !was_user {
                self.users_mut(new).push(user);
            }
            self.note_rewired(user);
        }
        let parent = self.parent(old);
        if !self.without_root.contains(&parent) && self.module().root(parent) == old {
            let computation = &mut self.module_mut().computations[parent.index()];
            computation.root = new.0 - computation.instructions.start;
            self.rearranged.insert(parent);
        }
        uses
    }

    /// Makes the users of `old` take `new` or, if that was itself replaced, what took its place.
    ///
    /// `new` keeps its own use of `old`, as does an added instruction that leads up to `new`.
    pub fn replace_uses(&mut self, old: InstructionId, new: InstructionId) -> Result<()> {
        let parent = self.parent(old);
        let [old_name, new_name] = [old, new].map(|id| shown(self.name(id)));
        if self.parent(new) != parent {
            return Err(fault!(Edit, "{old_name} and {new_name} are in different computations"));
        }
        let [from, to] = [old, new].map(|id| self.module().shape(id));
        if !from.is_compatible(to) {
            return Err(fault!(Edit, "{old_name} is {from}, so {new_name}, {to}, cannot replace it"));
        }
        self.check_member(parent, old)?;
        if old == new {
            return Ok(());
        }
        let last = self.successor(new, old);
        if last == old {
            return Err(fault!(Edit, "the replacements of {old_name} lead back to it"));
        }
        self.check_member(parent, last)?;
        let (taken_back, was_root) = self.replaced_earlier(old);
        let mut users = self.users(old).to_vec();
        let added: Vec<_> = users.iter().copied().filter(|&user| self.is_added(user)).collect();
        let spared = [self.needed_among(last, &added), vec![new, last]].concat();
        let is_spared: HashSet<_> = spared.iter().collect();
        users.retain(|user| !is_spared.contains(user));
        users.extend(taken_back.iter().map(|each| each.0).filter(|&user| user != last));
        self.rank_before(last, &users)?;
        [old, last].into_iter().for_each(|id| self.spell_out(id));
        let was_root = was_root || self.root(parent) == Some(old);
        let mut uses = self.move_uses(old, last, &spared);
        for (user, position) in taken_back {
            let mut operands = self.operands(user);
            operands[position] = if user == last { old } else { last };
            self.link(user, &operands);
            uses.push((user, position));
        }
        if was_root {
            self.set_root(last);
        }
        self.replacements.insert(old, Replacement { by: last, uses, was_root });
        Ok(())
    }

    /// The end of the chain of replacements from `id`, or `stop` if the chain passes it.
    pub(in crate::edit) fn successor(&self, mut id: InstructionId, stop: InstructionId) -> InstructionId {
        while let Some(replacement) = self.replacements.get(&id).filter(|_| id != stop) {
            id = replacement.by;
        }
        id
    }

    /// The uses that an earlier replacement took from `old` and that no edit has set since, and the root's.
    fn replaced_earlier(&self, old: InstructionId) -> (Vec<(InstructionId, usize)>, bool) {
        let Some(earlier) = self.replacements.get(&old) else { return (Vec::new(), false) };
        let holder = Some(self.successor(earlier.by, old));
        let still_holds =
            |&(user, at): &(InstructionId, usize)| self.module().operands(user).nth(at) == holder;
        let uses = earlier.uses.iter().copied().filter(still_holds).collect();
        (uses, earlier.was_root && self.root(self.parent(old)) == holder)
    }

    /// Takes an instruction out, unchecked. It keeps its own operands, for a view that outlives it.
    pub(in crate::edit) fn remove(&mut self, id: InstructionId) {
        self.operands(id).into_iter().for_each(|operand| self.forget_user(operand, id));
        self.discard(id);
    }

    /// As `remove`, but quicker for many, since the lists of users are left as they are.
    pub(in crate::edit) fn discard(&mut self, id: InstructionId) {
        let parent = self.parent(id);
        self.removed.insert(id);
        self.invalidate_order(parent);
    }
}

fn common(found: &[InstructionId], others: &[InstructionId]) -> Vec<InstructionId> {
    if found.is_empty() {
        return Vec::new();
    }
    let others: HashSet<_> = others.iter().collect();
    found.iter().copied().filter(|each| others.contains(each)).collect()
}
