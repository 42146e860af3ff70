//! The allocations of outputs and donated arguments, which temporaries borrow while they stand idle.

use std::collections::{BTreeMap, BTreeSet};

use super::values::{Step, ValueId, Values};

/// How many allocations are tried in XLA's order before any that is idle will do. Trying them all would
/// take time in the square of the module's size.
const TRIED_IN_ORDER: usize = 256;
/// How many operands of an instruction are looked at for each of its results, for the same reason.
pub const MAX_OPERANDS_TRIED: usize = 64;

/// Steps during which a buffer is live without a break, with its first and its last value.
#[derive(Debug, Clone, Copy)]
pub struct LiveRange {
    pub start: Step,
    pub end: Step,
    pub first: ValueId,
    pub last: ValueId,
}

/// `buffer` is in the order of starts.
pub fn live_ranges(values: &Values, buffer: &[ValueId]) -> Vec<LiveRange> {
    let mut ranges: Vec<LiveRange> = Vec::new();
    for &id in buffer {
        let (start, end) = (values[id].start, values[id].end);
        match ranges.last_mut().filter(|range| start <= range.end) {
            Some(range) if end >= range.end => (range.end, range.last) = (end, id),
            Some(_) => {}
            None => ranges.push(LiveRange { start, end, first: id, last: id }),
        }
    }
    ranges
}

/// The idle stretches of all allocations, each from the end of one live range to the start of the next.
struct Gaps {
    /// The end and the allocation of those that start at each step.
    starting: Vec<BTreeSet<(Step, usize)>>,
    /// A tree over `starting` of the latest end, plus one.
    latest: Vec<Step>,
}

impl Gaps {
    fn new(steps: usize) -> Self {
        Self { starting: vec![BTreeSet::new(); steps], latest: vec![0; 2 * steps.next_power_of_two()] }
    }

    fn set(&mut self, (start, end): (Step, Step), allocation: usize, is_idle: bool) {
        let here = &mut self.starting[start as usize];
        if is_idle {
            here.insert((end, allocation));
        } else {
            here.remove(&(end, allocation));
        }
        let mut node = self.latest.len() / 2 + start as usize;
        self.latest[node] = here.last().map_or(0, |gap| gap.0 + 1);
        while node > 1 {
            node /= 2;
            self.latest[node] = self.latest[2 * node].max(self.latest[2 * node + 1]);
        }
    }

    /// The allocation of the gap around these steps that starts last.
    fn around(&self, start: Step, end: Step) -> Option<usize> {
        let leaves = self.latest.len() / 2;
        let mut node = leaves + start as usize;
        while self.latest[node] <= end {
            // On to the largest subtree that ends just left of this one.
            node = (node >> node.trailing_zeros()) - 1;
            if node == 0 {
                return None;
            }
        }
        while node < leaves {
            node = 2 * node + usize::from(self.latest[2 * node + 1] > end);
        }
        self.starting[node - leaves].range((end, 0)..).next().map(|gap| gap.1)
    }
}

/// The allocations of one memory space. They are opened largest first, so any later buffer fits any of them.
pub struct ReusableAllocations {
    /// For each allocation, the live ranges in it by their start and end.
    assigned: Vec<BTreeMap<(Step, Step), LiveRange>>,
    gaps: Gaps,
}

/// Whether the second value may be written over the first at the step where they meet.
pub type MayFollow<'a> = &'a mut dyn FnMut(ValueId, ValueId) -> bool;

impl ReusableAllocations {
    pub fn new(steps: usize) -> Self {
        Self { assigned: Vec::new(), gaps: Gaps::new(steps) }
    }

    fn last_step(&self) -> Step {
        self.gaps.starting.len() as Step - 1
    }

    pub fn open(&mut self, ranges: &[LiveRange]) -> usize {
        let allocation = self.assigned.len();
        self.assigned.push(BTreeMap::new());
        self.gaps.set((0, self.last_step()), allocation, true);
        self.insert(allocation, ranges);
        allocation
    }

    fn neighbours(&self, allocation: usize, range: &LiveRange) -> (Option<&LiveRange>, Option<&LiveRange>) {
        let (assigned, key) = (&self.assigned[allocation], (range.start, range.end));
        (
            assigned.range(..key).next_back().map(|each| each.1),
            assigned.range(key..).next().map(|each| each.1),
        )
    }

    fn insert(&mut self, allocation: usize, ranges: &[LiveRange]) {
        for range in ranges {
            let (before, after) = self.neighbours(allocation, range);
            let idle = (before.map_or(0, |each| each.end), after.map_or(self.last_step(), |each| each.start));
            self.gaps.set(idle, allocation, false);
            for gap in [(idle.0, range.start), (range.end, idle.1)].into_iter().filter(|gap| gap.0 < gap.1) {
                self.gaps.set(gap, allocation, true);
            }
            self.assigned[allocation].insert((range.start, range.end), *range);
        }
    }

    fn fits(&self, allocation: usize, ranges: &[LiveRange], may_follow: MayFollow<'_>) -> bool {
        let mut in_order = |earlier: &LiveRange, later: &LiveRange| {
            earlier.end < later.start || earlier.end == later.start && may_follow(earlier.last, later.first)
        };
        ranges.iter().all(|range| {
            let (before, after) = self.neighbours(allocation, range);
            before.is_none_or(|before| in_order(before, range))
                && after.is_none_or(|after| in_order(range, after))
        })
    }

    /// Tries the allocations of the buffer's operands, and then the others from the smallest.
    pub fn assign(
        &mut self,
        ranges: &[LiveRange],
        of_operands: &[usize],
        may_follow: MayFollow<'_>,
    ) -> Option<usize> {
        let longest = ranges.iter().max_by_key(|range| range.end - range.start)?;
        let any_idle = self.gaps.around(longest.start, longest.end)?;
        let in_order = (0..self.assigned.len()).rev().take(TRIED_IN_ORDER);
        let mut candidates = of_operands.iter().copied().chain(in_order).chain([any_idle]);
        let found = candidates.find(|&allocation| self.fits(allocation, ranges, may_follow))?;
        self.insert(found, ranges);
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::Gaps;

    #[test]
    fn the_gap_around_some_steps_is_the_one_that_a_search_of_all_finds() {
        let all = [(0, 3), (2, 9), (4, 6), (5, 12), (11, 12)];
        let mut gaps = Gaps::new(13);
        all.iter().enumerate().for_each(|(allocation, &gap)| gaps.set(gap, allocation, true));
        gaps.set((1, 12), 9, true);
        gaps.set((1, 12), 9, false);
        for (start, end) in (0..13).flat_map(|start| (start..13).map(move |end| (start, end))) {
            let expected = all.iter().rposition(|gap| gap.0 <= start && end <= gap.1);
            assert_eq!(gaps.around(start, end), expected, "{start} to {end}");
        }
    }
}
