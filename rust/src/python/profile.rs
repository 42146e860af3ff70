//! A profile's sums and their join to modules, as plain data for `hlofast.profile` to make rows of.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};

use super::analysis::view;
use super::hlo::module::Module;
use super::text::to_str;
use super::upcalls;
use crate::analysis::matching::partners;
use crate::formats::profile::figures::Figures;
use crate::formats::profile::join::{Gap, Joined, Role};
use crate::formats::profile::steps::HostTime;
use crate::formats::profile::timeline::{Load, Time};
use crate::formats::profile::{read, trace};
use crate::ir::spelling::Put;
use crate::source::diagnostic::Diagnostic;

type Modules<'py> = [Option<Bound<'py, Module>>];

fn refusal(py: Python<'_>, cause: &Diagnostic, path: &str) -> PyErr {
    upcalls::PARSE_ERROR.call(py, (cause.message(), 0, 0, path)).map_or_else(|error| error, PyErr::from_value)
}

fn seconds(picoseconds: u128) -> f64 {
    picoseconds as f64 / 1e12
}

fn load_fields(load: Load) -> [f64; 3] {
    [load.busy, load.hidden, load.exposed].map(|time| seconds(time as u128))
}

/// The program id and name of each module in a profile, and where its proto starts and ends.
#[pyfunction]
#[pyo3(name = "_embedded_modules")]
fn embedded_modules(
    py: Python<'_>,
    data: PyBackedBytes,
    path: &str,
) -> PyResult<Vec<(u64, String, usize, usize)>> {
    let found = py.detach(|| read::modules(&data)).map_err(|cause| refusal(py, &cause, path))?;
    let fields = |module: read::Embedded<'_>| {
        let start = module.proto.as_ptr().addr() - data.as_ptr().addr();
        (module.id, String::from_utf8_lossy(module.name).into_owned(), start, start + module.proto.len())
    };
    Ok(found.into_iter().map(fields).collect())
}

/// The ids of the instructions that correspond.
#[pyfunction]
#[pyo3(name = "_partners")]
fn partners_between(py: Python<'_>, before: &Module, after: &Module) -> Vec<(u32, u32)> {
    let pairs = py.detach(|| partners::between(before.model(), after.model()));
    pairs.into_iter().map(|(x, y)| (x.0, y.0)).collect()
}

#[pyfunction]
#[pyo3(name = "_is_command_buffer")]
fn is_command_buffer(name: &str) -> bool {
    crate::analysis::backends::gpu::is_command_buffer(name.as_bytes())
}

#[pyclass(name = "_Trace", module = "hlofast._core")]
#[derive(Default)]
pub struct Trace(trace::Trace);

#[pymethods]
impl Trace {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, py: Python<'_>, data: PyBackedBytes, host: &str, path: &str) -> PyResult<()> {
        py.detach(|| read::add(&mut self.0, &data, host.as_bytes()))
            .map_err(|cause| refusal(py, &cause, path))
    }

    /// Each one's id, name and proto, and the names of its instructions that have events.
    fn programs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut names = vec![Vec::new(); self.0.programs.len()];
        for activity in self.0.activities.iter() {
            if let Some(program) = activity.program {
                names[program as usize].push(to_str(py, &activity.name));
            }
        }
        let rows = (0..).zip(self.0.programs.iter()).zip(names).map(|((place, program), names)| {
            let proto = self.0.protos.get(&place).map(|proto| PyBytes::new(py, proto));
            (program.id, to_str(py, &program.name), proto, names)
        });
        PyList::new(py, rows.collect::<Vec<_>>())
    }

    /// Everything else, given the module of each program. `hlofast/profile/_load.py` names the fields.
    fn join<'py>(
        &mut self,
        py: Python<'py>,
        modules: Vec<Option<Bound<'py, Module>>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let models: Vec<_> = modules.iter().map(|module| Some(module.as_ref()?.get().model())).collect();
        let Figures { join, times, timelines, steps } = py.detach(|| Figures::of(&mut self.0, &models))?;
        let (trace, answer) = (&self.0, PyDict::new(py));

        let rows = PyList::empty(py);
        for (place, joined) in (0..).zip(&join.activities) {
            let times: Vec<_> =
                times.range((place, 0)..=(place, u32::MAX)).map(|(key, time)| (key.1, *time)).collect();
            rows.append(self.activity(py, &modules, place, joined, &times))?;
        }
        answer.set_item("activities", rows)?;
        answer.set_item("runs", join.runs)?;
        let kernels = trace.sums.iter().filter_map(|sum| {
            let is_buffered = join.activities[sum.activity as usize].gap == Some(Gap::CommandBuffer);
            let name = &trace.kernels[sum.kernel.filter(|_| is_buffered)? as usize];
            Some((to_str(py, name), sum.count, seconds(sum.time)))
        });
        answer.set_item("buffered_kernels", kernels.collect::<Vec<_>>())?;

        let devices = trace.devices.iter().zip(timelines).map(|(device, timeline)| {
            let steps: Vec<_> =
                timeline.steps.into_iter().map(|(step, load)| (step, load_fields(load))).collect();
            let names =
                (to_str(py, &trace.processes[device.process].host), &device.name, to_str(py, &device.model));
            (
                names,
                (device.peak_flops, device.peak_bandwidth),
                load_fields(timeline.whole),
                steps,
                device.is_merged,
            )
        });
        answer.set_item("devices", devices.collect::<Vec<_>>())?;
        let host_fields = |host: Option<HostTime>| {
            let named =
                |(place, time)| (to_str(py, &trace.annotations[place as usize]), seconds(time as u128));
            host.map(|it| {
                (seconds(it.idle as u128), it.by_annotation.into_iter().map(named).collect::<Vec<_>>())
            })
        };
        let rows = trace.steps.iter().zip(steps.each).map(|(step, time)| {
            let [elapsed, annotated] = [time.elapsed, time.annotated].map(|it| seconds(it as u128));
            (to_str(py, &step.name), step.number, elapsed, annotated, host_fields(time.host))
        });
        answer.set_item("steps", rows.collect::<Vec<_>>())?;
        answer.set_item("host_outside_steps", host_fields(steps.outside))?;
        answer.set_item("has_calls", trace.has_calls)?;
        answer.set_item("sparsecore_seconds", seconds(trace.sparsecore_time))?;

        let doubts = &trace.doubts;
        let texts = |names: &[trace::Name]| names.iter().map(|name| to_str(py, name)).collect::<Vec<_>>();
        answer.set_item("implausible", doubts.implausible)?;
        answer.set_item("unplaced", doubts.unplaced)?;
        answer.set_item("unfinished", doubts.unfinished)?;
        answer.set_item("skipped_planes", texts(&doubts.skipped_planes))?;
        answer.set_item("complaints", texts(&doubts.complaints))?;
        Ok(answer)
    }
}

/// The op_name, the source line, and whether that is a guess.
type Origin<'py> = (Bound<'py, PyString>, Bound<'py, PyString>, bool);

fn origin<'py>(py: Python<'py>, module: &Module, id: crate::ir::InstructionId) -> Origin<'py> {
    let (document, origins) = (&module.document, module.model().origins());
    let (op_name, holder, is_guess) = origins.of(document, id);
    let mut source = Vec::new();
    if let Some((file, line)) = holder.and_then(|holder| origins.users_line(document, holder)) {
        source.extend_from_slice(&file);
        source.put(":").int(line.into());
    }
    (to_str(py, &op_name), to_str(py, &source), is_guess)
}

impl Trace {
    fn activity<'py>(
        &self,
        py: Python<'py>,
        modules: &Modules<'py>,
        place: u32,
        joined: &Joined,
        times: &[(u32, Time)],
    ) -> impl IntoPyObject<'py> {
        let activity = &self.0.activities[place as usize];
        let module = activity.program.and_then(|program| modules.get(program as usize)?.as_ref());
        let found = module.zip(joined.instruction);
        let origin = found.map(|(module, id)| origin(py, module.get(), id)).unwrap_or_else(|| {
            let said = self.0.descriptions.get(&place).cloned().unwrap_or_default();
            (to_str(py, &said.op_name), to_str(py, &said.source), false)
        });
        let gap = joined.gap.map(|gap| match gap {
            Gap::Unnamed => "unnamed",
            Gap::CommandBuffer => "command-buffer",
            Gap::NoModule => "no-module",
            Gap::NotInModule => "not-in-module",
        });
        let sum = |part: fn(&Time) -> u128| seconds(times.iter().map(|entry| part(&entry.1)).sum());
        let by_device: Vec<_> = times.iter().map(|(device, time)| (*device, seconds(time.own))).collect();
        let all_executions = |each: &Option<_>| each.as_ref().map(|amount| amount * joined.executions);
        (
            (activity.program, to_str(py, &activity.name), found.map(|(module, id)| view(module, id)), gap),
            (
                joined.count,
                joined.executions,
                joined.kind.clone(),
                joined.role == Role::Communicates,
                joined.parent,
            ),
            (sum(|time| time.total), sum(|time| time.own), sum(|time| time.in_steps), by_device),
            [&joined.flops, &joined.bytes].map(all_executions) as [Option<num_bigint::BigUint>; 2],
            origin,
        )
    }
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_class::<Trace>()?;
    core.add_function(wrap_pyfunction!(is_command_buffer, core)?)?;
    core.add_function(wrap_pyfunction!(embedded_modules, core)?)?;
    core.add_function(wrap_pyfunction!(partners_between, core)?)
}
