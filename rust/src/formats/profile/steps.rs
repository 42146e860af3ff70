//! How long each step took, and the host's share of it: the time in which no device worked.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::spans::Cover;
use super::timeline::Timeline;
use super::trace::{Device, Mark, Process, Trace};

/// Each name takes a pass over the steps, so only those that cover the most idle time are kept.
const MOST_ANNOTATIONS: usize = 256;

#[derive(Clone, Default)]
pub struct HostTime {
    pub idle: i64,
    /// A place in the trace's `annotations`, and the part of `idle` that it covers. The largest is first.
    pub by_annotation: Vec<(u32, i64)>,
}

/// Of several hosts, each figure is of the one on which it is largest.
#[derive(Clone, Default)]
pub struct StepTime {
    pub annotated: i64,
    pub elapsed: i64,
    /// `None` if no device recorded anything.
    pub host: Option<HostTime>,
}

pub struct StepTimes {
    pub each: Vec<StepTime>,
    /// Between the steps, or with no steps between the first work and the last.
    pub outside: Option<HostTime>,
}

pub(super) fn step_times(trace: &Trace, timelines: &[Timeline]) -> StepTimes {
    let mut times = StepTimes { each: vec![StepTime::default(); trace.steps.len()], outside: None };
    for (&step, load) in timelines.iter().flat_map(|timeline| &timeline.steps) {
        let time = &mut times.each[step as usize];
        time.elapsed = time.elapsed.max(load.busy);
    }
    let mut devices = vec![Vec::new(); trace.processes.len()];
    trace.devices.iter().for_each(|device| devices[device.process].push(device));
    for (process, devices) in trace.processes.iter().zip(devices) {
        add_process(process, &devices, &mut times);
    }
    times
}

fn add_process(process: &Process, devices: &[&Device], times: &mut StepTimes) {
    let (mut work, mut work_ends) = (Vec::new(), HashMap::new());
    for span in devices.iter().flat_map(|device| device.log.iter()) {
        work.push((span.start, span.end));
        if let Some(step) = span.step {
            work_ends.entry(step).and_modify(|end| *end = span.end.max(*end)).or_insert(span.end);
        }
    }
    let (work, steps) = (Cover::new(work), turns(&process.steps, &work_ends));
    let annotated = process.steps.iter().map(|mark| (mark.place, mark.end - mark.start));
    for (step, length) in annotated {
        times.each[step as usize].annotated = times.each[step as usize].annotated.max(length);
    }
    for turn in &steps {
        let time = &mut times.each[turn.place as usize];
        time.elapsed = time.elapsed.max(turn.end - turn.start);
    }
    let Some((first, last)) = work.stretches().first().zip(work.stretches().last()) else { return };
    let annotations = annotations_by_idle_time(&process.annotations, &work);

    let mut in_steps = vec![HostTime::default(); steps.len()];
    let windows: Vec<_> = (0..).zip(&steps).map(|(place, turn)| Mark { place, ..*turn }).collect();
    add_idle_time(&windows, &work, &annotations, &mut in_steps);
    for (turn, host) in steps.iter().zip(in_steps) {
        keep_longer(&mut times.each[turn.place as usize].host, host);
    }

    let gaps: Vec<_> = if steps.is_empty() {
        vec![Mark { start: first.0, end: last.1, place: 0 }]
    } else {
        steps.windows(2).map(|pair| Mark { start: pair[0].end, end: pair[1].start, place: 0 }).collect()
    };
    let mut outside = [HostTime::default()];
    add_idle_time(&gaps, &work, &annotations, &mut outside);
    let [outside] = outside;
    keep_longer(&mut times.outside, outside);
}

fn keep_longer(kept: &mut Option<HostTime>, mut host: HostTime) {
    if kept.as_ref().is_none_or(|kept| kept.idle < host.idle) {
        host.by_annotation.sort_by_key(|&(_, time)| Reverse(time));
        *kept = Some(host);
    }
}

/// A step lasts until its work is done, and begins no earlier than the end of the one before. So if a host
/// marks 0..1 and 1..2, and their work ends at 50 and 100, the steps are 0..50 and 50..100.
fn turns(marks: &[Mark], work_ends: &HashMap<u32, i64>) -> Vec<Mark> {
    // Each TPU may mark the same step.
    let mut steps = HashMap::new();
    for mark in marks {
        let step = steps.entry(mark.place).or_insert(*mark);
        (step.start, step.end) = (step.start.min(mark.start), step.end.max(mark.end));
    }
    let (mut steps, mut previous_end) = (steps.into_values().collect::<Vec<_>>(), i64::MIN);
    steps.sort_unstable();
    for step in &mut steps {
        step.start = step.start.max(previous_end);
        step.end = step.end.max(step.start).max(work_ends.get(&step.place).copied().unwrap_or(i64::MIN));
        previous_end = step.end;
    }
    steps
}

fn idle_between(work: &Cover, start: i64, end: i64) -> i64 {
    end - start - work.length_between(start, end)
}

fn annotations_by_idle_time(marks: &[Mark], work: &Cover) -> Vec<(u32, Cover)> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    marks.iter().for_each(|mark| by_name.entry(mark.place).or_default().push((mark.start, mark.end)));
    let mut covers: Vec<_> = by_name.into_iter().map(|(name, spans)| (name, Cover::new(spans))).collect();
    covers.sort_by_cached_key(|(name, cover)| (cover.overlap(work) - cover.length(), *name));
    covers.truncate(MOST_ANNOTATIONS);
    covers
}

/// `windows` are in order and do not overlap. Each adds to the total at its `place`.
fn add_idle_time(windows: &[Mark], work: &Cover, annotations: &[(u32, Cover)], totals: &mut [HostTime]) {
    for window in windows {
        totals[window.place as usize].idle += idle_between(work, window.start, window.end);
    }
    for (name, cover) in annotations {
        for &(start, end) in cover.stretches() {
            let later = &windows[windows.partition_point(|window| window.end <= start)..];
            for window in later.iter().take_while(|window| window.start < end) {
                let idle = idle_between(work, start.max(window.start), end.min(window.end));
                let covered = &mut totals[window.place as usize].by_annotation;
                match covered.last_mut() {
                    Some(last) if last.0 == *name => last.1 += idle,
                    _ if idle > 0 => covered.push((*name, idle)),
                    _ => {}
                }
            }
        }
    }
}
