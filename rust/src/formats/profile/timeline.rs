//! What overlaps what on a device: self time, busy time, and hidden and exposed communication.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::{HashMap, HashSet};

use super::join::{Gap, Joined, Role};
use super::spans::{Cover, Span};
use super::trace::{Device, Sum, Trace};

/// Stretches of the clock, so that what runs at once counts once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    /// Anything runs, or communication is under way.
    pub busy: i64,
    /// Communication is under way, and something computes or nothing does.
    pub hidden: i64,
    pub exposed: i64,
}

#[derive(Default)]
pub struct Timeline {
    pub whole: Load,
    pub steps: BTreeMap<u32, Load>,
}

/// One activity on one device.
#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    pub total: u128,
    pub own: u128,
    pub in_steps: u128,
}

#[derive(Default)]
struct Stretches {
    computing: Vec<(i64, i64)>,
    communicating: Vec<(i64, i64)>,
    others: Vec<(i64, i64)>,
}

impl Stretches {
    fn add(&mut self, span: Span, role: Role) {
        let list = match role {
            Role::Computes => &mut self.computing,
            Role::Communicates => &mut self.communicating,
            Role::Neither => &mut self.others,
        };
        list.push((span.start, span.end));
    }

    fn load(mut self) -> Load {
        self.others.extend(&self.communicating);
        let (computing, rest) = (Cover::new(self.computing), Cover::new(self.others));
        let communicating = Cover::new(self.communicating);
        let hidden = communicating.overlap(&computing);
        let busy = computing.length() - rest.overlap(&computing) + rest.length();
        Load { busy, hidden, exposed: communicating.length() - hidden }
    }
}

/// The time from each start of asynchronous communication to the end of its done.
fn in_flight(trace: &Trace, device: &Device, joined: &[Joined], starts: &HashSet<u32>) -> Vec<Span> {
    let activity = |span: &Span| trace.sums[span.sum as usize].activity;
    let start_of = |span: &Span| joined[activity(span) as usize].start;
    let mut spans: Vec<_> = device
        .log
        .iter()
        .filter(|span| starts.contains(&activity(span)) || start_of(span).is_some())
        .collect();
    spans.sort_by_key(|span| span.start);
    let (mut waiting, mut found) = (HashMap::<u32, VecDeque<i64>>::new(), Vec::new());
    for span in spans {
        match start_of(&span) {
            Some(start) => {
                let begun = waiting.get_mut(&start).and_then(VecDeque::pop_front);
                found.extend(begun.map(|start| Span { start, ..span }));
            }
            None => waiting.entry(activity(&span)).or_default().push_back(span.start),
        }
    }
    found
}

/// A kernel with no instruction, as in a command buffer, is judged by its own name.
fn role(trace: &Trace, sum: &Sum, activity: &Joined) -> Role {
    let of_kernel = sum.kernel.map(|kernel| Role::of_kernel(&trace.kernels[kernel as usize]));
    match (activity.gap, of_kernel) {
        (Some(Gap::CommandBuffer), Some(role)) | (Some(_), Some(role @ Role::Communicates)) => role,
        _ if sum.nested_time > 0 && activity.role == Role::Computes => Role::Neither,
        _ => activity.role,
    }
}

/// One for each device.
pub(super) fn timelines(trace: &Trace, joined: &[Joined]) -> Vec<Timeline> {
    let roles: Vec<_> =
        trace.sums.iter().map(|sum| role(trace, sum, &joined[sum.activity as usize])).collect();
    let starts: HashSet<_> = joined.iter().filter_map(|each| each.start).collect();
    let timeline = |device: &Device| {
        let flights = if starts.is_empty() { Vec::new() } else { in_flight(trace, device, joined, &starts) };
        let spans = || device.log.iter().chain(flights.iter().copied());
        let mut whole = Stretches::default();
        spans().for_each(|span| whole.add(span, roles[span.sum as usize]));
        let (whole, mut steps) = (whole.load(), BTreeMap::<u32, Stretches>::new());
        if !trace.steps.is_empty() {
            for (step, span) in spans().filter_map(|span| Some((span.step?, span))) {
                steps.entry(step).or_default().add(span, roles[span.sum as usize]);
            }
        }
        Timeline { whole, steps: steps.into_iter().map(|(step, all)| (step, all.load())).collect() }
    };
    trace.devices.iter().map(timeline).collect()
}

/// By activity and device.
pub(super) fn times(trace: &Trace) -> BTreeMap<(u32, u32), Time> {
    let mut times = BTreeMap::<_, Time>::new();
    for sum in &trace.sums {
        let time = times.entry((sum.activity, sum.device)).or_default();
        time.total += sum.time;
        time.own += sum.time.saturating_sub(sum.nested_time);
        time.in_steps += sum.time_in_steps;
    }
    times
}
