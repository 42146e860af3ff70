//! What a CPU's events do not say outright: when an instruction ended, and what ran inside a loop.
//!
//! The thread that finishes an instruction first runs whatever was waiting for it, and writes its `end:`
//! only afterwards. So a copy that is launched at 0, is done at 10 and is followed by a loop of 100 has
//! its `end:` at 110. The start of the loop shows that it ended at 10.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::join::{Gap, Joined, Role};
use super::spans::{Cover, Log, Span};
use super::trace::{LateEnd, Platform, Sum, Trace};

/// These bound the work for each event: the instructions under way, and the loops around one of them.
const MOST_UNDER_WAY: usize = 64;
const MOST_NESTING: usize = 8;

#[derive(Clone, Copy)]
struct Execution {
    span: Span,
    activity: u32,
    late: Option<LateEnd>,
}

impl Execution {
    fn ended_by(&mut self, time: i64) {
        if let Some(late) = self.late {
            self.span.end = self.span.end.min(time.max(late.own_end));
        }
    }
}

/// Brings late ends forward, finds the time inside loops, and marks the devices that stand for several.
pub fn correct(trace: &mut Trace, joined: &mut [Joined]) {
    // With no module, a loop or a branch whose name does not show it is known by the events inside it.
    for sum in trace.sums.iter().filter(|sum| 2 * sum.enclosing_count > sum.count) {
        let activity = &mut joined[sum.activity as usize];
        if activity.gap == Some(Gap::NoModule) && activity.role == Role::Computes {
            activity.role = Role::Neither;
        }
    }
    let Trace { devices, sums, activities, .. } = trace;
    for device in devices.iter_mut().filter(|device| device.platform == Platform::Cpu) {
        let execution =
            |span: Span| Execution { span, activity: sums[span.sum as usize].activity, late: None };
        let mut all: Vec<_> = device.log.iter().map(execution).collect();
        for late in std::mem::take(&mut device.late_ends) {
            all[late.span].late = Some(late);
        }
        all.sort_by_key(|each| each.span.start);
        device.is_merged |= !device.is_numbered && is_of_several_devices(&all, joined);

        let recorded_ends: Vec<_> = all.iter().map(|each| each.span.end).collect();
        end_where_the_thread_resumed(&mut all, joined);
        if !device.is_merged {
            end_before_neighbours(&mut all, joined);
            end_with_bodies(&mut all, joined);
        }
        device.log = Log::default();
        for (Execution { span, .. }, recorded_end) in all.iter().zip(recorded_ends) {
            let (sum, excess) = (&mut sums[span.sum as usize], (recorded_end - span.end) as u128);
            sum.time -= excess;
            sum.time_in_steps -= span.step.map_or(0, |_| excess);
            device.log.push(*span);
        }
        set_nested_times(&all, joined, sums, |activity| activities[activity as usize].program);
    }
}

/// One device has no use for communication, and seldom runs an instruction beside itself.
fn is_of_several_devices(all: &[Execution], joined: &[Joined]) -> bool {
    let (mut last_ends, mut total, mut doubled) = (HashMap::new(), 0i128, 0i128);
    for each in all {
        if joined[each.activity as usize].role == Role::Communicates {
            return true;
        }
        let (start, end) = (each.span.start, each.late.map_or(each.span.end, |late| late.own_end));
        let last_end = last_ends.entry(each.activity).or_insert(start);
        total += i128::from(end - start);
        doubled += i128::from((end.min(*last_end) - start).max(0));
        *last_end = end.max(*last_end);
    }
    doubled * 20 > total
}

/// This needs no module. It does not hold for a loop, whose thread may have resumed inside its body.
fn end_where_the_thread_resumed(all: &mut [Execution], joined: &[Joined]) {
    for each in all.iter_mut().filter(|each| joined[each.activity as usize].role != Role::Neither) {
        if let Some(resumed) = each.late.and_then(|late| late.resumed) {
            each.ended_by(resumed);
        }
    }
}

/// An instruction has ended once a user of it starts, or once it or an operand of it starts again. So has
/// everything inside it.
fn end_before_neighbours(all: &mut [Execution], joined: &[Joined]) {
    let takes = |user: u32, operand: u32| joined[user as usize].operands.binary_search(&operand).is_ok();
    let mut under_way = VecDeque::new();
    for place in 0..all.len() {
        let Execution { span: Span { start, .. }, activity, late } = all[place];
        under_way.retain(|&earlier: &usize| {
            let earlier = &mut all[earlier];
            let around = std::iter::successors(Some(earlier.activity), |&it| joined[it as usize].parent);
            if around
                .take(MOST_NESTING)
                .any(|it| it == activity || takes(activity, it) || takes(it, activity))
            {
                earlier.ended_by(start);
                return false;
            }
            start < earlier.span.end
        });
        if late.is_some() {
            if under_way.len() == MOST_UNDER_WAY {
                under_way.pop_front();
            }
            under_way.push_back(place);
        }
    }
}

/// A loop or a call has ended once its body is over and anything else starts.
fn end_with_bodies(all: &mut [Execution], joined: &[Joined]) {
    let mut body_ends = HashMap::new();
    for place in (0..all.len()).rev() {
        let activity = &joined[all[place].activity as usize];
        let Some(home) = activity.home else { continue };
        let body_end =
            activity.callees.iter().filter_map(|&callee| body_ends.remove(&(home.0, callee))).max();
        let next = body_end.and_then(|end| all.get(all.partition_point(|other| other.span.start < end)));
        if let Some(next_start) = next.map(|next| next.span.start) {
            all[place].ended_by(next_start);
        }
        let end = all[place].span.end;
        body_ends.entry(home).and_modify(|latest| *latest = end.max(*latest)).or_insert(end);
    }
}

/// Threads run several instructions at once and unrelated ones in between, so only the module can say what
/// is inside a loop. With no module, all that its program computes meanwhile is taken to be.
fn set_nested_times(
    all: &[Execution],
    joined: &[Joined],
    sums: &mut [Sum],
    program_of: impl Fn(u32) -> Option<u32>,
) {
    let (mut callers, mut bodies) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for &Execution { span, activity: place, .. } in all {
        let (activity, stretch) = (&joined[place as usize], (span.start, span.end));
        if activity.role == Role::Neither || !activity.callees.is_empty() {
            callers.entry(span.sum).or_default().push(stretch);
        }
        if activity.home.is_some() || activity.role != Role::Neither {
            bodies.entry((program_of(place), activity.home.map(|home| home.1))).or_default().push(stretch);
        }
    }
    let bodies: HashMap<_, _> = bodies.into_iter().map(|(home, spans)| (home, Cover::new(spans))).collect();
    for (sum, spans) in callers {
        let (sum, cover) = (&mut sums[sum as usize], Cover::new(spans));
        let caller = &joined[sum.activity as usize];
        let callees = caller.callees.iter().copied().map(Some).chain(caller.home.is_none().then_some(None));
        let inside = callees.filter_map(|callee| bodies.get(&(program_of(sum.activity), callee)));
        let filled = inside.map(|body| cover.overlap(body)).fold(0, i64::saturating_add).min(cover.length());
        // Where devices are merged, executions overlap and their time is more than what they cover.
        sum.nested_time =
            sum.time.saturating_mul(filled as u128).checked_div(cover.length() as u128).unwrap_or(0);
    }
}
