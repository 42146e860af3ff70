//! The temporaries of a heap without a trace: each value's offset, joined to its live range.

use std::collections::BTreeMap;

use super::Replay;
use super::clock::to_steps;
use crate::analysis::memory::live_buffers::{LiveBuffer, hand_over};
use crate::analysis::memory::values::Step;
use crate::ir::InstructionId;
use crate::ir::assignment::Slice;
use crate::source::diagnostic::{Result, fault};

impl Replay<'_> {
    pub(super) fn ranges(
        &self,
        sequence: &[Option<InstructionId>],
        ranges: &[Option<(u32, u32)>],
    ) -> Result<Vec<LiveBuffer>> {
        let steps = self.steps_of(sequence)?;
        let mut live_buffers = self.by_offset(self.temporaries(), ranges, |tick| {
            self.values.schedule[steps[tick as usize] as usize]
        })?;
        to_steps(&mut live_buffers, &steps, self.values.schedule.len());
        Ok(live_buffers)
    }

    /// Our step for each place in XLA's schedule, and for its end.
    fn steps_of(&self, sequence: &[Option<InstructionId>]) -> Result<Vec<Step>> {
        let mut own_steps = vec![None; self.model.module.instructions.len()];
        for (step, id) in self.values.schedule.iter().enumerate().rev() {
            own_steps[id.index()] = Some(step as Step);
        }
        let (mut steps, mut next) =
            (vec![self.values.last_step(); sequence.len() + 1], self.values.last_step());
        for (tick, id) in sequence.iter().enumerate().rev() {
            let step = id.and_then(|id| own_steps[id.index()]).unwrap_or(next);
            if step > next {
                let name = self.label(*id, &[]);
                return Err(fault!(
                    Assignment,
                    "the live ranges schedule {name} earlier than the module does"
                ));
            }
            (steps[tick], next) = (step, step);
        }
        Ok(steps)
    }

    /// A value takes the memory over from whichever were at its addresses. In the device's main memory it may
    /// do so only from a dead one, an operand or an alias. On-chip memory is planned on a finer clock than ours.
    pub(super) fn by_offset(
        &self,
        mut wanted: Vec<usize>,
        ranges: &[Option<(u32, u32)>],
        at: impl Fn(u32) -> InstructionId,
    ) -> Result<Vec<LiveBuffer>> {
        let slices = &self.assignment.slices;
        wanted.sort_by_key(|&slice| ranges[slice]);
        let mut live_buffers = Vec::with_capacity(wanted.len());
        // By allocation and offset, the latest there, as a place in `wanted` and in `live_buffers`.
        let mut present: BTreeMap<(usize, i64), usize> = BTreeMap::new();
        for (turn, &slice) in wanted.iter().enumerate() {
            let (start, end) = ranges[slice].ok_or_else(|| self.about(slice, "has no live range"))?;
            let Slice { allocation, offset, bytes, .. } = slices[slice];
            live_buffers.push(self.live_buffer(slice, start..end + 1, at(start)));
            while let Some((&address, &earlier)) =
                present.range((allocation, 0)..(allocation, offset + bytes)).next_back()
            {
                let (other, until) = (wanted[earlier], live_buffers[earlier].steps.end);
                if address.1 + slices[other].bytes <= offset {
                    break;
                }
                if address.1 == offset && self.may_share(other, slice, until <= start + 1) {
                    hand_over(&mut live_buffers, earlier, turn);
                } else if until > start && self.is_on_device(slice) {
                    let name = self.label(slices[other].instruction, &slices[other].index);
                    return Err(self.about(slice, &format!("overlaps {name} while both are live")));
                }
                live_buffers[earlier].end_by(start);
                present.remove(&address);
            }
            present.insert((allocation, offset), turn);
        }
        Ok(live_buffers)
    }

    fn may_share(&self, a: usize, b: usize, only_touch: bool) -> bool {
        let buffer = |slice: usize| self.known[slice].map(|id| self.values[id].buffer);
        only_touch || buffer(a).zip(buffer(b)).is_none_or(|(a, b)| a == b)
    }
}
