//! All that is worked out from a trace once its modules are known.

use std::collections::BTreeMap;

use super::cpu;
use super::join::{Join, join};
use super::steps::{StepTimes, step_times};
use super::timeline::{Time, Timeline, timelines, times};
use super::trace::Trace;
use crate::analysis::Model;
use crate::source::diagnostic::Result;

pub struct Figures {
    pub join: Join,
    /// By activity and device.
    pub times: BTreeMap<(u32, u32), Time>,
    /// One for each device.
    pub timelines: Vec<Timeline>,
    pub steps: StepTimes,
}

impl Figures {
    /// `models` has an entry for each program. The times of a CPU are corrected in the trace itself.
    pub fn of(trace: &mut Trace, models: &[Option<Model<'_>>]) -> Result<Self> {
        let mut join = join(trace, models)?;
        cpu::correct(trace, &mut join.activities);
        let timelines = timelines(trace, &join.activities);
        Ok(Self { times: times(trace), steps: step_times(trace, &timelines), timelines, join })
    }
}
