//! XLA's finer clock, whose ticks are events of a heap or places in its own schedule.

use crate::analysis::memory::live_buffers::{LiveBuffer, timeline};
use crate::analysis::memory::values::Step;

/// Converts live ranges from XLA's ticks to schedule steps. `steps` has the step of each tick, in order. A step
/// shows the fullest of its ticks, so that the peak is unchanged.
pub fn to_steps(live_buffers: &mut [LiveBuffer], steps: &[Step], step_count: usize) {
    let levels = timeline(&*live_buffers, steps.len());
    // The tick that each step shows, plus one. A step without a tick shows the last before it.
    let (mut shown, mut next) = (Vec::with_capacity(step_count), 0);
    for step in 0..step_count as Step {
        let count = steps[next..].iter().take_while(|&&each| each == step).count();
        // While memory is only being freed, the step has not begun.
        let has_begun =
            |&tick: &usize| tick + 1 == next + count || tick == 0 || levels[tick] > levels[tick - 1];
        let fullest = (next..next + count).filter(has_begun).max_by_key(|&tick| levels[tick]);
        shown.push(fullest.map_or(next, |tick| tick + 1) as Step);
        next += count;
    }
    let first_step_from = |tick: Step| shown.partition_point(|&each| each <= tick) as Step;
    for live_buffer in live_buffers {
        live_buffer.steps = first_step_from(live_buffer.steps.start)..first_step_from(live_buffer.steps.end);
    }
}
