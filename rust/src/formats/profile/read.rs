//! Reads one host's file into a trace, by the rules of each platform, summing events as they come.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::host::{Host, Steps, annotation};
use super::spans::Span;
use super::trace::{Activity, Description, Device, LateEnd, Name, Platform, Process, Program, Sum, Trace};
use super::xplane::{Event, Line, Plane, Space, Value, on_the_clock, plausible};
use crate::formats::wire::{Damage, PAST_THE_END, Read};
use crate::source::diagnostic::{Diagnostic, Result, fault};

/// A module that a profile holds.
pub struct Embedded<'a> {
    pub id: u64,
    pub name: &'a [u8],
    pub proto: &'a [u8],
}

fn explained(data: &[u8], damage: Damage) -> Diagnostic {
    let offset = damage.address.saturating_sub(data.as_ptr().addr());
    fault!(Proto, "the profile is damaged at byte {offset}: {}", damage.cause)
}

fn open(data: &[u8]) -> Result<Space<'_>> {
    match Space::read(data) {
        Ok(space) if space.planes.is_empty() => Err(fault!(Proto, "the profile is empty: it has no planes")),
        Ok(space) => Ok(space),
        Err(damage) if damage.cause == PAST_THE_END => {
            let (offset, length) = (damage.address - data.as_ptr().addr(), data.len());
            Err(fault!(
                Proto,
                "the profile is cut short: it ends at byte {length}, in a part from byte {offset}"
            ))
        }
        Err(damage) => Err(explained(data, damage)),
    }
}

/// The two parts of `jit_step(12)`.
fn name_and_id(label: &[u8]) -> Option<(&[u8], u64)> {
    let (name, digits) = label.strip_suffix(b")")?.split_at(memchr::memrchr(b'(', label)?);
    let id: i128 = str::from_utf8(&digits[1..]).ok()?.parse().ok()?;
    Some((name, id as u64))
}

fn modules_in<'a>(space: &Space<'a>) -> Read<Vec<Embedded<'a>>> {
    let mut found = Vec::new();
    for message in &space.planes {
        if Plane::name_of(message)? != b"/host:metadata" {
            continue;
        }
        let plane = Plane::read(message)?;
        for (&key, metadata) in &plane.metadata {
            if let Some(&Value::Bytes(proto)) = plane.stats_of(metadata)?.get(&b"Hlo Proto"[..]) {
                let (name, id) = name_and_id(metadata.name).unwrap_or((metadata.name, key));
                found.push(Embedded { id, name, proto });
            }
        }
    }
    found.sort_by_key(|module| (module.id, module.proto.as_ptr()));
    found.dedup_by_key(|module| module.id);
    Ok(found)
}

/// In order of program id. No event is read.
pub fn modules(data: &[u8]) -> Result<Vec<Embedded<'_>>> {
    modules_in(&open(data)?).map_err(|damage| explained(data, damage))
}

/// `host` names the host if the file does not. After an error, the trace holds a part of the file.
pub fn add(trace: &mut Trace, data: &[u8], host: &[u8]) -> Result<()> {
    let space = open(data)?;
    trace.doubts.complaints.extend(space.complaints.iter().map(|&text| text.into()));
    let host = if space.host.is_empty() { host } else { space.host }.into();
    let mut reader = Reader {
        trace,
        process: Process { host, ..Process::default() },
        tpus: HashMap::new(),
        has_gpu: false,
        programs: HashMap::new(),
        ids_by_name: HashMap::new(),
        sums: HashMap::new(),
    };
    let result = reader.space(&space);
    reader.trace.processes.push(reader.process);
    result.map_err(|damage| explained(data, damage))
}

/// How an event names its instruction. The name is empty if it names none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Label<'a> {
    program_id: Option<u64>,
    module: &'a [u8],
    name: &'a [u8],
}

impl<'a> Label<'a> {
    fn of(event: &Event<'_, 'a>) -> Self {
        Self { program_id: event.stats.program_id, module: event.stats.hlo_module, name: event.stats.hlo_op }
    }
}

struct Reader<'t, 'a> {
    trace: &'t mut Trace,
    process: Process,
    /// By the name of its plane: a TPU's device, and the steps that it marks itself.
    tpus: HashMap<&'a [u8], (u32, Rc<Steps>)>,
    has_gpu: bool,
    /// By this host's program id.
    programs: HashMap<u64, u32>,
    /// Of the embedded modules; `None` for a name that several have.
    ids_by_name: HashMap<&'a [u8], Option<u64>>,
    /// By device, event metadata and label: a place in the trace's sums.
    sums: HashMap<(u32, u64, Label<'a>), u32>,
}

impl<'a> Reader<'_, 'a> {
    fn space(&mut self, space: &Space<'a>) -> Read<()> {
        for module in modules_in(space)? {
            let program = self.program(Some(module.id), module.name);
            self.trace.protos.entry(program).or_insert_with(|| module.proto.into());
            self.ids_by_name.entry(module.name).and_modify(|id| *id = None).or_insert(Some(module.id));
        }
        let (mut threads, mut others) = (Vec::new(), Vec::new());
        for &message in &space.planes {
            match Plane::name_of(message)? {
                b"/host:metadata" => {}
                name if name.starts_with(b"/host:") => threads.push(Plane::read(message)?),
                name => others.push((tpu_of_sparsecore(name).is_some(), message)),
            }
        }
        let host = Host::read(&threads, self.trace, &mut self.process)?;
        others.sort_by_key(|&(is_sparsecore, _)| is_sparsecore);
        for (_, message) in others {
            let plane = Plane::read(message)?;
            if plane.name.starts_with(b"/device:GPU:") {
                self.gpu(&plane, &host)?;
            } else if plane.name.starts_with(b"/device:TPU:") {
                self.tpu(&plane, &host)?;
            } else if plane.name.starts_with(b"/device:") && !plane.lines.is_empty() {
                self.trace.doubts.skipped_planes.push(plane.name.into());
            }
        }
        threads.iter().try_for_each(|plane| self.cpu(plane, &host))
    }

    fn program(&mut self, id: Option<u64>, name: &[u8]) -> u32 {
        let id = id.or_else(|| *self.ids_by_name.get(name)?);
        let mut new = || self.trace.programs.place(Program { id, name: name.into() });
        match id {
            Some(id) => *self.programs.entry(id).or_insert_with(new),
            None => new(),
        }
    }

    fn device(&mut self, name: String, platform: Platform) -> u32 {
        self.trace.devices.push(Device {
            process: self.trace.processes.len(),
            name,
            platform,
            model: Name::default(),
            peak_flops: None,
            peak_bandwidth: None,
            is_merged: false,
            is_numbered: true,
            log: Default::default(),
            late_ends: Vec::new(),
        });
        self.trace.devices.len() as u32 - 1
    }

    fn accelerator(&mut self, plane: &Plane<'a>, name: &[u8], platform: Platform) -> Read<u32> {
        let name = String::from_utf8_lossy(&name["/device:".len()..]).into_owned();
        let (place, stats) = (self.device(name, platform), plane.own_stats()?);
        let stat = |name: &str| stats.get(name.as_bytes()).copied();
        let rate = |name, unit: f64| {
            let number = match stat(name)? {
                Value::Double(number) => number * unit,
                Value::Integer(number) => number as f64 * unit,
                Value::Absent | Value::Bytes(_) | Value::Reference(_) => return None,
            };
            (number.is_finite() && number >= 1.0).then_some(number)
        };
        let device = &mut self.trace.devices[place as usize];
        let model = ["device_type_string", "gpu_device_name", "device_vendor"].into_iter().find_map(stat);
        device.model = model.map(|value| plane.text(value).into()).unwrap_or_default();
        device.peak_flops = rate("peak_teraflops_per_second", 1e12);
        device.peak_bandwidth =
            rate("peak_hbm_bw_gigabytes_per_second", 1e9).or_else(|| rate("memory_bandwidth", 1.0));
        Ok(place)
    }

    /// The place of the sum that an event adds to.
    #[inline]
    fn sum_for(&mut self, device: u32, event: &Event<'_, 'a>, label: Label<'a>) -> usize {
        let key = (device, event.metadata_id, label);
        if let Some(&known) = self.sums.get(&key) {
            return known as usize;
        }
        // Nested annotations are joined by `::`, and the innermost is the instruction's.
        let name = memchr::memmem::rfind(label.name, b"::").map_or(label.name, |at| &label.name[at + 2..]);
        let activity = match name {
            [] => Activity { program: None, name: event.metadata.name.into() },
            _ => Activity { program: Some(self.program(label.program_id, label.module)), name: name.into() },
        };
        let activity = self.trace.activities.place(activity);
        self.sums.insert(key, self.trace.sums.len() as u32);
        let is_kernel = self.trace.devices[device as usize].platform == Platform::Gpu;
        let kernel = is_kernel.then(|| self.trace.kernels.place(event.metadata.name.into()));
        self.trace.sums.push(Sum { device, activity, kernel, ..Sum::default() });
        self.trace.sums.len() - 1
    }

    /// Returns the duration as it was counted.
    #[inline]
    fn add_to_sum(&mut self, sum: usize, event: &Event<'_, 'a>, duration: i64, step: Option<u32>) -> i64 {
        let (sum, doubts) = (&mut self.trace.sums[sum], &mut self.trace.doubts);
        let duration = plausible(duration).unwrap_or_else(|| {
            doubts.implausible += 1;
            0
        });
        sum.count += u128::from(event.occurrences);
        sum.time += duration as u128;
        sum.time_in_steps += step.map_or(0, |_| duration as u128);
        duration
    }

    /// The same, and the device is busy for that time.
    #[inline]
    fn count(
        &mut self,
        sum: usize,
        event: &Event<'_, 'a>,
        (start, duration): (Option<i64>, i64),
        step: Option<u32>,
    ) -> i64 {
        let duration = self.add_to_sum(sum, event, duration, step);
        match start {
            Some(start) => {
                let span = Span { start, end: start + duration, sum: sum as u32, step };
                self.trace.devices[self.trace.sums[sum].device as usize].log.push(span);
            }
            None => self.trace.doubts.unplaced += 1,
        }
        duration
    }

    fn gpu(&mut self, plane: &Plane<'a>, host: &Host) -> Read<()> {
        let device = self.accelerator(plane, plane.name, Platform::Gpu)?;
        self.has_gpu = true;
        for line in plane.lines.iter().filter(|line| !line.is_derived && line.name != b"_counters_") {
            plane.events(line, |event| {
                let sum = self.sum_for(device, event, Label::of(event));
                self.count(sum, event, (event.start, event.duration), host.step_of(event, None));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// A launch on a GPU names its instruction too, but has a `correlation_id` and no `device_ordinal`.
    fn cpu(&mut self, plane: &Plane<'a>, host: &Host) -> Read<()> {
        if !plane.knows_stat(b"hlo_op") {
            return Ok(());
        }
        let (mut devices, mut runs) = (HashMap::new(), HashSet::new());
        for line in plane.lines.iter().filter(|line| !line.is_derived) {
            // The own end and the sum of this thread's last event.
            let mut previous: Option<(i64, usize)> = None;
            plane.events(line, |event| {
                let stats = &event.stats;
                let is_launch =
                    stats.correlation_id.is_some() || self.has_gpu && stats.device_ordinal.is_none();
                if stats.hlo_op.is_empty() || is_launch {
                    return Ok(());
                }
                let device = *devices
                    .entry(stats.device_ordinal)
                    .or_insert_with(|| self.cpu_device(stats.device_ordinal, host));
                let sum = self.sum_for(device, event, Label::of(event));
                self.count_until_its_end(sum, event, host);
                if let Some((start, duration)) = event.start.zip(plausible(event.duration))
                    && let Some((end, outer)) = previous.replace((start + duration, sum))
                    && start < end
                {
                    self.trace.sums[outer].enclosing_count +=
                        u128::from(self.trace.sums[outer].device == device);
                }
                let program = self.trace.activities[self.trace.sums[sum].activity as usize].program;
                if let Some((program, run)) = program.zip(stats.run_id)
                    && runs.insert((program, device, run))
                {
                    *self.trace.runs.entry(program).or_default() += 1;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn cpu_device(&mut self, ordinal: Option<u64>, host: &Host) -> u32 {
        let place = self.device(format!("CPU:{}", ordinal.unwrap_or(0)), Platform::Cpu);
        let device = &mut self.trace.devices[place as usize];
        device.is_numbered = ordinal.is_some();
        device.is_merged = ordinal.is_none() && host.launches_on_several_cpus;
        place
    }

    /// A CPU event may cover only the launch of work that ends later, on another thread.
    fn count_until_its_end(&mut self, sum: usize, event: &Event<'_, 'a>, host: &Host) {
        let (stats, step) = (&event.stats, host.step_on_cpu(event));
        let end = stats.producer.and_then(|link| host.ends.get(&link));
        self.trace.doubts.unfinished += u64::from(stats.producer.is_some() && end.is_none());
        let (Some(start), Some(duration), Some(end)) = (event.start, plausible(event.duration), end) else {
            self.count(sum, event, (event.start, event.duration), step);
            return;
        };
        let (own_end, ordinal) = (start + duration, stats.device_ordinal.unwrap_or(0));
        let run_end = stats.run_id.and_then(|run| host.run_ends.get(&(run, ordinal)));
        let latest = run_end.map_or(end.time, |&run_end| end.time.min(run_end)).max(own_end);
        if self.count(sum, event, (Some(start), latest - start), step) > duration {
            let device = &mut self.trace.devices[self.trace.sums[sum].device as usize];
            let resumed = end.resumed.filter(|it| it.0 >= own_end && it.1 == ordinal).map(|it| it.0);
            device.late_ends.push(LateEnd { span: device.log.count - 1, own_end, resumed });
        }
    }

    /// A SparseCore is no device: it works for its TPU, beside the TensorCore.
    fn tpu(&mut self, plane: &Plane<'a>, host: &Host) -> Read<()> {
        let owner = tpu_of_sparsecore(plane.name);
        let lines = |names: [&'static str; 2]| {
            plane.lines.iter().filter(move |line| names.iter().any(|name| name.as_bytes() == line.name))
        };
        let is_sparsecore = |line: &Line<'a>| owner.is_some() || line.name.starts_with(b"Sparse Core");
        let mut runs = Vec::new();
        for line in lines(["XLA Modules", "Sparse Core Modules"]) {
            plane.events(line, |event| {
                if let Some(((name, id), start)) = name_and_id(event.metadata.name).zip(event.start) {
                    let program = self.program(Some(id), name);
                    if !is_sparsecore(line) {
                        *self.trace.runs.entry(program).or_default() += 1;
                    }
                    runs.push(ModuleRun { start, program_id: id, run_id: event.stats.run_id });
                }
                Ok(())
            })?;
        }
        runs.sort_by_key(|run| run.start);
        let (device, own_steps) = match owner.and_then(|name| self.tpus.get(name)) {
            Some(known) => known.clone(),
            None => {
                let (name, mut annotations) = (owner.unwrap_or(plane.name), Vec::new());
                for line in lines(["Steps", "Sparse Core Steps"]).filter(|_| host.steps.is_empty()) {
                    plane.events(line, |event| {
                        annotations.extend(annotation(event));
                        Ok(())
                    })?;
                }
                let steps = Rc::new(Steps::new(annotations, self.trace, &mut self.process));
                let tpu = (self.accelerator(plane, name, Platform::Tpu)?, steps);
                self.tpus.insert(name, tpu.clone());
                tpu
            }
        };
        let step_of = |event: &Event<'_, 'a>, run| host.step_of(event, run).or(own_steps.at(event.start?));
        let mut described = HashSet::new();
        for line in lines(["XLA Ops", "Sparse Core Ops"]) {
            self.tpu_line((plane, line), (device, is_sparsecore(line)), &runs, &mut described, step_of)?;
        }
        Ok(())
    }

    fn tpu_line(
        &mut self,
        (plane, line): (&Plane<'a>, &Line<'a>),
        (device, is_sparsecore): (u32, bool),
        runs: &[ModuleRun],
        described: &mut HashSet<u64>,
        step_of: impl Fn(&Event<'_, 'a>, Option<u64>) -> Option<u32>,
    ) -> Read<()> {
        // The start, end and sum of the events around this one, such as a loop's.
        let mut open: Vec<(i64, i64, usize)> = Vec::new();
        // The start of the current run, and how far the host's clock was then ahead of the device's.
        let mut clock: Option<(Option<i64>, i64)> = None;
        plane.events(line, |event| {
            let begun = event.start.map(|start| &runs[..runs.partition_point(|run| run.start <= start)]);
            let (run, stats) = (begun.and_then(<[_]>::last), &event.stats);
            let program_id = stats.program_id.or(run.map(|run| run.program_id));
            let sum = self.sum_for(device, event, Label { program_id, module: b"", name: tpu_name(event) });
            if described.insert(event.metadata_id) {
                let activity = self.trace.sums[sum].activity;
                self.trace.descriptions.insert(activity, description(plane, event)?);
            }
            // The device's own clock is the exact one. It drifts, so each run is set by the host's.
            let start = event.start.map(|start| stats.device_offset.map_or(start, on_the_clock));
            let on_host = start.zip(event.start).map(|(exact, by_host)| {
                let run_start = run.map(|run| run.start);
                let known = clock.filter(|it| it.0 == run_start).unwrap_or((run_start, by_host - exact));
                clock = Some(known);
                on_the_clock((exact + known.1).cast_unsigned())
            });
            let duration = stats.device_duration.map_or(event.duration, u64::cast_signed);
            let step = step_of(event, run.and_then(|run| run.run_id));
            let duration = if is_sparsecore {
                self.add_to_sum(sum, event, duration, step)
            } else {
                self.count(sum, event, (on_host, duration), step)
            };
            if let Some(start) = start {
                while open.pop_if(|outer| start < outer.0 || start + duration > outer.1).is_some() {}
                match open.last() {
                    Some(outer) => self.trace.sums[outer.2].nested_time += duration as u128,
                    None if is_sparsecore => self.trace.sparsecore_time += duration as u128,
                    None => {}
                }
                open.push((start, start + duration, sum));
            }
            Ok(())
        })
    }
}

/// `/device:TPU:0` for `/device:TPU:0 SparseCore 1`.
fn tpu_of_sparsecore(plane_name: &[u8]) -> Option<&[u8]> {
    memchr::memmem::find(plane_name, b" SparseCore").map(|at| &plane_name[..at])
}

struct ModuleRun {
    start: i64,
    program_id: u64,
    run_id: Option<u64>,
}

/// A TPU's event is named by its instruction's whole text, or by its name alone.
fn tpu_name<'a>(event: &Event<'_, 'a>) -> &'a [u8] {
    let text = event.metadata.name;
    match (text.strip_prefix(b"%"), event.metadata.display_name) {
        (Some(rest), _) => &rest[..memchr::memchr(b' ', rest).unwrap_or(rest.len())],
        (None, []) => &text[..memchr::memmem::find(text, b" = ").unwrap_or(text.len())],
        (None, shown) => shown,
    }
}

fn description<'a>(plane: &Plane<'a>, event: &Event<'_, 'a>) -> Read<Description> {
    let stats = plane.stats_of(event.metadata)?;
    let text = |name: &str| stats.get(name.as_bytes()).map_or(&b""[..], |&value| plane.text(value));
    let op_name = text("tf_op");
    Ok(Description {
        category: text("hlo_category").into(),
        op_name: op_name.strip_suffix(b":").unwrap_or(op_name).into(),
        source: text("source").into(),
    })
}
