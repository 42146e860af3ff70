//! How a module's arrays lie on its devices, for `hlofast.analysis._arrays`.

use hashbrown::HashMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::analysis::{Tuple, add_functions, view, views};
use super::hlo::instruction::Instruction;
use super::hlo::module::Module;
use super::hlo::shape::Shape;
use super::hlo::values::tuple_of;
use super::rows::users_stack;
use super::sharding::sharding_from_proto;
use super::text::to_str;
use crate::analysis::arrays::graph::Graph;
use crate::analysis::arrays::propagation::{self, AxisList, Propagation, Row, Stated};
use crate::analysis::arrays::replication::{self, Axes};
use crate::analysis::arrays::{dividing, narrow_factors, repeated_work};
use crate::analysis::costs::manual::Regions;
use crate::analysis::memory::what_if;
use crate::analysis::origins::written_line;
use crate::ir::InstructionId;
use crate::schema::Key;

/// The shardings of a partitioned module's arguments and result, as text, and the user's mesh. Its own text
/// need not have them. Pickles hold this message, so its numbers must stay.
#[derive(Clone, FromPyObject, IntoPyObject, prost::Message)]
pub struct Signature(
    #[prost(bytes = "vec", repeated, tag = 1)] Vec<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = 2)] Option<Vec<u8>>,
    #[prost(string, optional, tag = 3)] Option<String>,
);

/// Gives a module that was just read from a compiled program's text what JAX knows of its shardings.
#[pyfunction]
#[pyo3(name = "_keep_signature")]
fn keep_signature(module: &Module, signature: Signature) {
    module.signature.get_or_init(|| signature);
}

/// What `_keep_signature` was given, or else what the module's proto held.
#[pyfunction]
#[pyo3(name = "_signature")]
fn signature(module: &Module) -> PyResult<Signature> {
    let Some(held) = module.beyond_text.as_ref() else {
        return Ok(module.signature.get().cloned().unwrap_or_default());
    };
    let arguments = held.spmd_parameters_shardings.iter().map(|each| sharding_from_proto(each));
    let result = held.spmd_output_sharding.as_deref().map(sharding_from_proto).transpose()?;
    Ok(Signature(arguments.collect::<PyResult<_>>()?, result, None))
}

#[pyclass(frozen, name = "_Replication", module = "hlofast._core")]
pub struct Replication {
    module: Py<Module>,
    found: replication::Replication,
}

/// `None` unless the module's partitions are the devices of this mesh.
#[pyfunction]
#[pyo3(name = "_replication")]
fn find_replication(
    module: &Bound<'_, Module>,
    sizes: Vec<i64>,
    devices: Vec<usize>,
    arguments: Vec<Option<Axes>>,
) -> PyResult<Option<Replication>> {
    let model = module.get().model();
    let found = module.py().detach(|| replication::Replication::new(model, sizes, devices, &arguments))?;
    Ok(found.map(|found| Replication { module: module.clone().unbind(), found }))
}

#[derive(IntoPyObject)]
struct RepeatedFields {
    instruction: Instruction,
    bytes: i64,
    axes: Axes,
    copies: i64,
    keeps_part: bool,
}

/// An instruction, the index of an array in its result, and a dimension of that.
type Seed<'py> = (Bound<'py, Instruction>, Vec<i64>, usize);
/// An argument's place among the entry's leaves, an axis, and the dimension that is cut along it.
type CutArgument = (usize, usize, usize);

impl Replication {
    fn check_is_own(&self, instruction: &Instruction) -> PyResult<()> {
        if !instruction.module.is(&self.module) {
            return Err(PyValueError::new_err("the instruction is of another module"));
        }
        Ok(())
    }
}

#[pymethods]
impl Replication {
    /// How many devices hold the same, the axes along which it may differ, and where its elements are from.
    fn of_array(
        &self,
        instruction: &Instruction,
        index: Vec<i64>,
    ) -> PyResult<Option<(i64, Axes, &'static str)>> {
        self.check_is_own(instruction)?;
        let found = self.found.of_array(self.module.get().model(), instruction.id, &index);
        Ok(found.map(|(spread, content)| (spread.copies, spread.axes, content.name())))
    }

    /// How many devices get the same result from it, and the axes along which that may differ.
    fn of_instruction(&self, instruction: &Instruction) -> PyResult<Option<(i64, Axes)>> {
        self.check_is_own(instruction)?;
        Ok(self.found.of_instruction(instruction.id).map(|spread| (spread.copies, spread.axes)))
    }

    fn repeated_work<'py>(&self, py: Python<'py>) -> Tuple<'py> {
        let (module, model) = (self.module.bind(py), self.module.get().model());
        tuple_of(py, py.detach(|| repeated_work::find(model, &self.found))?, |each| {
            let repeated_work::RepeatedWork { id, bytes, axes, copies, keeps_part } = each;
            Ok(RepeatedFields { instruction: view(module, id), bytes, axes, copies, keeps_part })
        })
    }

    /// For each argument: the dimension that its first product sums over, and the axes along which that differs.
    fn summed_dimensions(&self, py: Python<'_>) -> PyResult<Vec<Option<(usize, Axes)>>> {
        let model = self.module.get().model();
        Ok(py.detach(|| dividing::summed_dimensions(model, &self.found))?)
    }

    /// The estimated peak if each list of arrays were cut along its axis, and the arguments that then are.
    fn peak_if_cut(
        &self,
        py: Python<'_>,
        cuts: Vec<(usize, Vec<Seed<'_>>)>,
        reaches_arguments: bool,
    ) -> PyResult<(i64, Vec<CutArgument>)> {
        let model = self.module.get().model();
        let (graph, mut found) = (model.array_graph()?, Vec::new());
        for (axis, seeds) in cuts {
            let mut ends = Vec::new();
            for (instruction, index, dim) in seeds {
                self.check_is_own(instruction.get())?;
                ends.extend(graph.find(model.module, instruction.get().id, &index).map(|node| (node, dim)));
            }
            found.push((axis, ends));
        }
        let division = py.detach(|| dividing::divide(model, &self.found, &found, reaches_arguments))?;
        Ok((py.detach(|| what_if::peak(model, &division.changes))?, division.arguments))
    }
}

/// One instruction for each distinct sharding that the module states.
#[pyfunction]
#[pyo3(name = "_stated_shardings")]
fn stated_shardings<'py>(module: &Bound<'py, Module>) -> Tuple<'py> {
    let model = module.get().model();
    views(module, module.py().detach(|| propagation::statements(model))?.0)
}

/// For each parameter of the entry: the number of the first that is known to state the same sharding, and its
/// count of leaves.
#[pyfunction]
#[pyo3(name = "_like_parameters")]
fn like_parameters(module: &Module) -> Vec<(usize, usize)> {
    let (module, mut firsts) = (&module.document.module, HashMap::new());
    let like = |(number, id)| {
        let (attrs, shape) = (module.attributes(id), module.shape(id));
        let stated =
            [Key::Sharding, Key::FrontendAttributes].map(|key| attrs.get(key).map(|attr| attr.payload));
        (
            *firsts.entry((stated, shape.array().is_some(), shape.leaf_count())).or_insert(number),
            shape.leaf_count(),
        )
    };
    module.parameters(module.entry).enumerate().map(like).collect()
}

#[derive(IntoPyObject)]
struct PlacementFields<'py> {
    instruction: Instruction,
    shape: Shape,
    axes: Option<Vec<Vec<usize>>>,
    piece_count: Option<i64>,
    manual_devices: u128,
    is_inferred: bool,
    count: usize,
    source: Bound<'py, PyAny>,
    op_name: Bound<'py, PyString>,
}

fn placement_rows<'py>(module: &Bound<'py, Module>, graph: &Graph, rows: Vec<Row>) -> Tuple<'py> {
    let (py, model) = (module.py(), module.get().model());
    let has_line = |&id: &InstructionId| written_line(model.document, id).is_some();
    let numbers = |axes: AxisList| axes.into_iter().map(usize::from).collect();
    tuple_of(py, rows, |Row { node, placement, is_inferred, count }| {
        Ok(PlacementFields {
            instruction: view(module, graph[node].id),
            shape: Shape(graph[node].shape.clone()),
            axes: placement.axes.map(|dims| dims.into_iter().map(numbers).collect()),
            piece_count: placement.piece_count,
            manual_devices: placement.manual_devices,
            is_inferred,
            count,
            source: users_stack(py, module.get(), graph.outwards(node).find(has_line))?,
            op_name: to_str(py, &graph.op_name(model, node)),
        })
    })
}

/// The rows of the arguments, of the results and of the intermediates. `stated` has the leaves of each of the
/// `_stated_shardings`. Unless the module `is_propagated`, the other arrays' shardings are inferred.
#[pyfunction]
#[pyo3(name = "_placements")]
fn placements<'py>(
    module: &Bound<'py, Module>,
    sizes: Vec<i64>,
    stated: Vec<Vec<Option<Stated>>>,
    is_propagated: bool,
    partitioned: Option<&Replication>,
) -> Tuple<'py> {
    let (py, model) = (module.py(), module.get().model());
    if sizes.len() > Axes::BITS as usize || sizes.iter().any(|&size| size < 2) {
        return Err(PyValueError::new_err(format!(
            "a mesh has at most {} axes of several devices",
            Axes::BITS
        )));
    }
    let partitioned = partitioned.map(|each| (each.module.get().model(), &each.found));
    let rows = py.detach(|| {
        let mut propagation = Propagation::new(model, &sizes, &stated)?;
        if is_propagated {
            propagation.take_as_final();
        } else {
            propagation.infer(partitioned)?;
        }
        crate::source::diagnostic::Result::Ok(propagation.rows())
    })?;
    let graph = model.array_graph()?;
    tuple_of(py, [rows.arguments, rows.results, rows.intermediates], |rows| {
        placement_rows(module, graph, rows)
    })
}

/// If both factors come from a narrow float: its name, and the operation that stands in the way, if one does.
#[pyfunction]
#[pyo3(name = "_narrow_factors")]
fn find_narrow_factors(
    py: Python<'_>,
    product: &Instruction,
) -> PyResult<Option<(&'static str, Option<Instruction>)>> {
    let found = narrow_factors::of(product.module.get().model(), product.id)?;
    Ok(found.map(|found| (found.element.name(), found.obstacle.map(|id| view(product.module.bind(py), id)))))
}

/// For instructions of a module that is not yet partitioned: how many devices each run it on arrays of their own.
#[pyfunction]
#[pyo3(name = "_manual_devices")]
fn manual_devices(instructions: Vec<Bound<'_, Instruction>>) -> PyResult<Vec<u128>> {
    let Some(first) = instructions.first().map(Bound::get) else { return Ok(Vec::new()) };
    let model = first.module.get().model();
    if instructions.iter().any(|each| !each.get().module.is(&first.module)) {
        return Err(PyValueError::new_err("the instructions are of several modules"));
    }
    let regions = Regions::new(model, model.calls()?);
    Ok(instructions
        .iter()
        .map(|each| each.get().id)
        .map(|id| regions.devices(model, model.module.parent(id), id))
        .collect())
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_class::<Replication>()?;
    add_functions!(core, keep_signature, signature, find_replication, stated_shardings, placements);
    add_functions!(core, find_narrow_factors, like_parameters, manual_devices);
    Ok(())
}
