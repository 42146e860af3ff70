//! The buffers that take up memory, and the steps for which each is live.

use super::values::{Step, ValueId, Values};
use crate::ir::InstructionId;
use crate::ir::assignment::Role;

/// A piece of memory while it holds one value. No two of them overlap, so their bytes add up.
#[derive(Debug, Clone)]
pub struct LiveBuffer {
    pub instruction: InstructionId,
    pub index: Vec<i64>,
    /// `None` outside the schedule, as for a constant in a reducer.
    pub value: Option<ValueId>,
    pub role: Role,
    pub space: i64,
    pub bytes: i64,
    pub steps: std::ops::Range<Step>,
}

impl LiveBuffer {
    /// Only a temporary comes and goes. All else is allocated for the whole run.
    pub fn of(values: &Values, id: ValueId, role: Role) -> Self {
        let value = &values[id];
        let (start, end) =
            if role == Role::Temporary { (value.start, value.end) } else { (0, values.last_step()) };
        Self {
            instruction: value.instruction,
            index: values.index_of(id).to_vec(),
            value: Some(id),
            role,
            space: value.space,
            bytes: value.bytes,
            steps: start..end + 1,
        }
    }

    pub fn end_by(&mut self, step: Step) {
        self.steps.end = self.steps.end.min(step);
    }
}

/// The later of two that share their memory takes it over at its start, for as long as either is live.
pub fn hand_over(live_buffers: &mut [LiveBuffer], earlier: usize, later: usize) {
    let steps = live_buffers[later].steps.clone();
    live_buffers[later].steps.end = steps.end.max(live_buffers[earlier].steps.end);
    live_buffers[earlier].end_by(steps.start);
}

/// The bytes in use at each step.
pub fn timeline<'a>(live_buffers: impl IntoIterator<Item = &'a LiveBuffer>, steps: usize) -> Vec<i64> {
    let mut levels = vec![0i64; steps + 1];
    for live_buffer in live_buffers.into_iter().filter(|live_buffer| !live_buffer.steps.is_empty()) {
        levels[live_buffer.steps.start as usize] += live_buffer.bytes;
        levels[live_buffer.steps.end as usize] -= live_buffer.bytes;
    }
    for step in 1..steps {
        levels[step] += levels[step - 1];
    }
    levels.truncate(steps);
    levels
}
