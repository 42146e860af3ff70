//! The order of a computation's lines, which in a scheduled module is the order that they run in.

use std::hash::Hash;

use hashbrown::HashMap;

use super::Graph;
use crate::ir::{ComputationId, InstructionId};
use crate::source::diagnostic::{Result, fault, shown};

/// An order that a move has set.
pub struct Sequence {
    lines: Vec<InstructionId>,
    /// False after another edit, which may have removed a line or made one need a later one.
    is_ordered: bool,
}

/// The items in their order, except that each is preceded by all that it needs. The error is one of a cycle.
pub fn definitions_first<T: Copy + Eq + Hash>(
    items: Vec<T>,
    needs: impl Fn(T) -> Vec<T>,
) -> std::result::Result<Vec<T>, T> {
    let mut order = Vec::with_capacity(items.len());
    let mut is_placed = HashMap::with_capacity(items.len());
    let mut pending: Vec<_> = items.into_iter().rev().map(|item| (item, false)).collect();
    while let Some((item, has_its_needs)) = pending.pop() {
        match is_placed.get(&item) {
            _ if has_its_needs => {
                is_placed.insert(item, true);
                order.push(item);
            }
            Some(true) => {}
            Some(false) => return Err(item),
            None => {
                is_placed.insert(item, false);
                pending.push((item, true));
                pending.extend(needs(item).into_iter().rev().map(|needed| (needed, false)));
            }
        }
    }
    Ok(order)
}

impl Graph {
    pub(super) fn invalidate_order(&mut self, parent: ComputationId) {
        self.rearranged.insert(parent);
        if let Some(sequence) = self.sequences.get_mut(&parent) {
            sequence.is_ordered = false;
        }
    }

    pub(super) fn note_new_line(&mut self, id: InstructionId) {
        let parent = self.parent(id);
        self.invalidate_order(parent);
        if let Some(sequence) = self.sequences.get_mut(&parent) {
            sequence.lines.push(id);
        }
    }

    /// The lines that an instruction's text names, also through its sugar.
    fn needs(&self, id: InstructionId) -> Vec<InstructionId> {
        let mut lines = Vec::new();
        let mut pending: Vec<_> = self.earlier(id).collect();
        while let Some(each) = pending.pop() {
            if self.has_line(each) { lines.push(each) } else { pending.extend(self.earlier(each)) }
        }
        lines.sort_unstable();
        lines
    }

    /// A new line stands just above the first that needs it, or else last.
    pub fn lines(&self, parent: ComputationId) -> Vec<InstructionId> {
        let all = || self.module().body(parent).chain(self.added.get(&parent).into_iter().flatten().copied());
        let mut pending =
            self.sequences.get(&parent).map_or_else(|| all().collect(), |set| set.lines.clone());
        pending.reverse();
        let mut lines = Vec::with_capacity(pending.len());
        while let Some(id) = pending.pop() {
            pending.extend(self.stand_ins.get(&id).into_iter().flatten().rev());
            if self.has_line(id) && !self.is_removed(id) {
                lines.push(id);
            }
        }
        if !self.is_rearranged(parent) || self.is_only_thinned(&lines) {
            return lines;
        }
        // Every new edge was checked, so there is no cycle.
        definitions_first(lines, |id| self.needs(id)).unwrap_or_default()
    }

    /// The lines, each preceded by the sugar that it needs.
    pub(in crate::edit) fn lines_with_sugar(&self, parent: ComputationId) -> Vec<InstructionId> {
        let all = [self.lines(parent), self.members(parent)].concat();
        definitions_first(all, |id| self.earlier(id).collect()).unwrap_or_default()
    }

    pub(in crate::edit) fn note_stand_ins(&mut self, id: InstructionId, lines: Vec<InstructionId>) {
        self.stand_ins.insert(id, lines);
    }

    fn is_only_thinned(&self, lines: &[InstructionId]) -> bool {
        self.rewired.is_empty() && lines.is_sorted_by(|earlier, later| earlier < later)
    }

    /// Puts a line just before or just after another.
    pub fn move_line(&mut self, id: InstructionId, anchor: InstructionId, is_after: bool) -> Result<()> {
        let parent = self.parent(id);
        for each in [id, anchor] {
            self.check_member(parent, each)?;
        }
        if id == anchor {
            return Err(fault!(Edit, "{} cannot move next to itself", shown(self.name(id))));
        }
        [id, anchor].into_iter().for_each(|each| self.spell_out(each));
        if !self.has_line(id) || !self.has_line(anchor) {
            return Err(fault!(Edit, "only an instruction that has a line can move"));
        }
        let ordered = self.sequences.get_mut(&parent).filter(|sequence| sequence.is_ordered);
        let taken = ordered.map(|sequence| std::mem::take(&mut sequence.lines));
        let mut lines = taken.unwrap_or_else(|| self.lines(parent));
        let place = |wanted| lines.iter().position(|&each| each == wanted).unwrap_or(0);
        let (from, to) = (place(id), place(anchor) + usize::from(is_after));
        let conflict = if to <= from {
            let needs = self.needs(id);
            lines[to..from].iter().find(|each| needs.binary_search(each).is_ok()).map(|&each| (id, each))
        } else {
            lines[from + 1..to].iter().find(|&&each| self.needs(each).contains(&id)).map(|&each| (each, id))
        };
        match conflict {
            Some(_) => {}
            None if to <= from => lines[to..=from].rotate_right(1),
            None => lines[from..to].rotate_left(1),
        }
        self.sequences.insert(parent, Sequence { lines, is_ordered: true });
        self.rearranged.insert(parent);
        conflict.map_or(Ok(()), |(user, needed)| {
            let [user, needed] = [user, needed].map(|each| shown(self.name(each)));
            Err(fault!(Edit, "the move would put {user} before {needed}, which it depends on"))
        })
    }
}
