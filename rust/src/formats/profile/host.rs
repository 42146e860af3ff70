//! What the host's threads tell of other events: the steps, when work was launched, and when it ended.

use hashbrown::HashMap;

use super::trace::{Mark, Process, Step, Trace};
use super::xplane::{Event, Line, Plane, plausible};
use crate::formats::wire::Read;

/// The steps of one host, in order of time.
#[derive(Default)]
pub struct Steps(Vec<(i64, i64, u32)>);

/// A step's start and end, name and number.
pub type Annotation<'a> = (i64, i64, &'a [u8], Option<i64>);

pub fn annotation<'a>(event: &Event<'_, 'a>) -> Option<Annotation<'a>> {
    let (start, number) = (event.start?, event.stats.step_number.map(u64::cast_signed));
    Some((start, start + plausible(event.duration)?, event.metadata.name, number))
}

impl Steps {
    /// A step inside another is a part of it, and is dropped.
    pub fn new(mut found: Vec<Annotation<'_>>, trace: &mut Trace, process: &mut Process) -> Self {
        found.sort_unstable_by_key(|&(start, end, ..)| (start, -end));
        found.dedup_by(|inner, outer| inner.1 <= outer.1);
        let mut repeats = HashMap::new();
        let numbered = found.into_iter().map(|(start, end, name, number)| {
            let repeat = *repeats.entry((name, number)).and_modify(|seen| *seen += 1).or_insert(0);
            let place = trace.steps.place(Step { name: name.into(), number, repeat });
            process.steps.push(Mark { start, end, place });
            (start, end, place)
        });
        Self(numbered.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn at(&self, time: i64) -> Option<u32> {
        let begun = &self.0[..self.0.partition_point(|step| step.0 <= time)];
        begun.last().filter(|step| time <= step.1).map(|step| step.2)
    }

    fn has_one_within(&self, start: i64, end: i64) -> bool {
        self.0.get(self.0.partition_point(|step| step.0 < start)).is_some_and(|step| step.1 <= end)
    }
}

/// A CPU operation's `end:` event.
#[derive(Clone, Copy)]
pub struct End {
    pub time: i64,
    /// The start and device of the first instruction that the same task of the thread pool ran before it.
    pub resumed: Option<(i64, u64)>,
}

/// The runs of a CPU, which take their turns in the order of their launches. Each device has its own.
#[derive(Default)]
struct Queue {
    launches: Vec<i64>,
    /// PyTorch/XLA launches from a thread of its own. These are the times at which it was asked to.
    requests: Vec<i64>,
    completions: Vec<i64>,
    last_instruction: Option<i64>,
}

impl Queue {
    /// Sorts it, and empties it if launches and completions cannot be paired.
    fn close(&mut self) {
        if self.requests.len() == self.launches.len() {
            std::mem::swap(&mut self.requests, &mut self.launches);
        }
        self.launches.sort_unstable();
        self.completions.sort_unstable();
        let is_cut_short = self.completions.last().is_some_and(|&last| Some(last) < self.last_instruction);
        if self.completions.len() < self.launches.len() && !is_cut_short {
            self.launches.clear();
        }
    }

    /// When the run that is under way at `time` was launched; `None` if that was before the profile began.
    fn launch_at(&self, time: i64) -> Option<i64> {
        let from_before = self.completions.len().saturating_sub(self.launches.len());
        let completed = self.completions.partition_point(|&end| end < time).checked_sub(from_before)?;
        Some(self.launches.get(completed).map_or(time, |&launch| launch.min(time)))
    }
}

/// What is kept while the events of one thread are read, in order of their starts.
#[derive(Default)]
struct Thread<'a> {
    runs_python: bool,
    /// A CPU client launches from its pool only a program that runs on several devices.
    is_of_client: bool,
    annotations: Vec<(i64, i64, &'a [u8])>,
    /// The end of the last call into the runtime. What lies inside one is not the user's.
    runtime_until: Option<i64>,
    is_in_task: bool,
    /// Of the instructions in the current task of the pool: the first, and the latest end.
    first_instruction: Option<(i64, u64)>,
    busy_until: Option<i64>,
}

impl Thread<'_> {
    fn new(line: &Line<'_>) -> Self {
        let is_of_client = line.name.starts_with(b"tf_XLA") && contains(line.name, b"CpuClient");
        Self { runs_python: line.name.starts_with(b"python"), is_of_client, ..Self::default() }
    }
}

fn contains(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}

/// What the name of an event on a host says that it is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    End,
    TaskStart,
    TaskStop,
    Launch,
    Request,
    Completion,
    PythonFrame,
    JittedCall,
    Runtime,
    Other,
}

impl Kind {
    fn of(name: &[u8]) -> Self {
        match name {
            b"ThreadpoolListener::StartRegion" => Self::TaskStart,
            b"ThreadpoolListener::StopRegion" => Self::TaskStop,
            b"ThunkExecutor::Execute (wait for completion)" => Self::Completion,
            b"ScheduleSyncTensorsGraph" => Self::Request,
            [b'$', ..] => Self::PythonFrame,
            _ if name.starts_with(b"end: ") => Self::End,
            _ if name.starts_with(b"PjitFunction(") => Self::JittedCall,
            _ if contains(name, b"Executable::ExecuteHelper") => Self::Launch,
            _ if contains(name, b"::") || name.starts_with(b"TFE_") || name == b"StepMarker" => Self::Runtime,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub struct Host {
    pub steps: Steps,
    /// By `run_id`: when the run is first mentioned, and whether that is by its launch.
    run_starts: HashMap<u64, (i64, bool)>,
    /// A GPU's launches are numbered in order. These are the first and last of each step, and the step.
    launches: Steps,
    queue: Queue,
    /// By the number that links an operation to its end.
    pub ends: HashMap<u64, End>,
    /// By `run_id` and device.
    pub run_ends: HashMap<(u64, u64), i64>,
    pub launches_on_several_cpus: bool,
}

impl Host {
    pub fn read(planes: &[Plane<'_>], trace: &mut Trace, process: &mut Process) -> Read<Self> {
        let (mut host, mut steps, mut annotations) = (Self::default(), Vec::new(), Vec::new());
        for plane in planes {
            let kinds: HashMap<_, _> =
                plane.metadata.iter().map(|(&id, it)| (id, Kind::of(it.name))).collect();
            trace.has_calls |= kinds.values().any(|kind| matches!(kind, Kind::JittedCall | Kind::Launch));
            for line in plane.lines.iter().filter(|line| !line.is_derived) {
                let mut thread = Thread::new(line);
                plane.events(line, |event| {
                    steps.extend(event.stats.step_number.and_then(|_| annotation(event)));
                    host.note(event, kinds[&event.metadata_id], &mut thread);
                    Ok(())
                })?;
                if thread.runs_python {
                    annotations.append(&mut thread.annotations);
                }
            }
        }
        host.queue.close();
        host.steps = Steps::new(steps, trace, process);
        // One that is around whole steps, such as an epoch's, explains no part of them.
        for (start, end, name) in annotations {
            if !host.steps.has_one_within(start, end) {
                process.annotations.push(Mark { start, end, place: trace.annotations.place(name.into()) });
            }
        }
        if !host.steps.is_empty() {
            host.launches = host.launches_by_step(planes)?;
        }
        Ok(host)
    }

    fn note<'a>(&mut self, event: &Event<'_, 'a>, kind: Kind, thread: &mut Thread<'a>) {
        let (Some(start), stats) = (event.start, &event.stats) else { return };
        let (end, device) =
            (start + plausible(event.duration).unwrap_or(0), stats.device_ordinal.unwrap_or(0));
        let is_instruction = !stats.hlo_op.is_empty();
        if let Some(run) = stats.run_id {
            let mention = (start, !is_instruction && kind != Kind::Completion);
            self.run_starts.entry(run).and_modify(|first| *first = mention.min(*first)).or_insert(mention);
        }
        if is_instruction {
            self.queue.last_instruction = self.queue.last_instruction.max(Some(start));
            thread.first_instruction.get_or_insert((start, device));
            thread.busy_until = thread.busy_until.max(Some(end));
            return;
        }
        match kind {
            Kind::End => {
                let is_between_instructions = thread.is_in_task && thread.busy_until <= Some(start);
                let resumed = thread.first_instruction.filter(|_| is_between_instructions);
                self.ends.extend(stats.consumer.map(|link| (link, End { time: end, resumed })));
                return;
            }
            Kind::TaskStart | Kind::TaskStop => {
                (thread.is_in_task, thread.first_instruction) = (kind == Kind::TaskStart, None);
            }
            Kind::Launch => {
                self.queue.launches.push(start);
                self.launches_on_several_cpus |= thread.is_of_client;
            }
            Kind::Request => self.queue.requests.push(start),
            Kind::Completion => {
                self.queue.completions.push(end);
                self.run_ends.extend(stats.run_id.map(|run| ((run, device), end)));
            }
            Kind::PythonFrame | Kind::JittedCall => thread.runs_python = true,
            Kind::Runtime | Kind::Other => {}
        }
        thread.runs_python |= stats.step_number.is_some();
        let is_annotation = kind != Kind::PythonFrame && stats.step_number.is_none() && start < end;
        if is_annotation && stats.correlation_id.is_none() && thread.runtime_until <= Some(start) {
            thread.annotations.push((start, end, event.metadata.name));
            if kind != Kind::Other {
                thread.runtime_until = Some(end);
            }
        }
    }

    fn launches_by_step(&self, planes: &[Plane<'_>]) -> Read<Steps> {
        let mut ranges = HashMap::new();
        for plane in planes.iter().filter(|plane| plane.knows_stat(b"correlation_id")) {
            for line in &plane.lines {
                plane.events(line, |event| {
                    let step = event.start.and_then(|start| self.steps.at(start));
                    if let Some((step, id)) = step.zip(event.stats.correlation_id.map(u64::cast_signed)) {
                        let (first, last) = ranges.entry(step).or_insert((id, id));
                        (*first, *last) = (id.min(*first), id.max(*last));
                    }
                    Ok(())
                })?;
            }
        }
        let mut launches: Vec<_> = ranges.into_iter().map(|(step, ids)| (ids.0, ids.1, step)).collect();
        launches.sort_unstable();
        Ok(Steps(launches))
    }

    /// A device lags behind its host, so work belongs to the step that launched it, where that is known.
    #[inline]
    pub fn step_of(&self, event: &Event<'_, '_>, run: Option<u64>) -> Option<u32> {
        if self.steps.is_empty() {
            return None;
        }
        match event.stats.correlation_id {
            Some(id) if !self.launches.is_empty() => self.launches.at(id.cast_signed()),
            _ => self
                .steps
                .at(run.and_then(|run| self.run_starts.get(&run)).map(|first| first.0).or(event.start)?),
        }
    }

    /// The same for a CPU, whose launches often do not name their run.
    pub fn step_on_cpu(&self, event: &Event<'_, '_>) -> Option<u32> {
        let first = event.stats.run_id.and_then(|run| self.run_starts.get(&run).copied());
        let (time, is_launch) = first.or(event.start.map(|start| (start, false)))?;
        self.steps.at(if is_launch || self.queue.launches.is_empty() {
            time
        } else {
            self.queue.launch_at(time)?
        })
    }
}
