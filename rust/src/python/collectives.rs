//! Collectives, their groups, and the flow of their data, for `hlofast.analysis` and `hlofast.sharding`.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple, PyType};

use super::analysis::{Tuple, add_functions, view, views};
use super::hlo::instruction::Instruction;
use super::hlo::module::Module;
use super::hlo::shape::Shape;
use super::hlo::values::tuple_of;
use super::rows::{Rows, set};
use super::text::to_str;
use crate::analysis::collectives::{self, Collective};
use crate::analysis::flow::{self, Direction, Place};
use crate::analysis::groups::{Groups, users_meshes};
use crate::analysis::operations::Kind;
use crate::analysis::wrappers;
use crate::ir::Array;
use crate::source::diagnostic::Result;
use crate::text::{parser, printer};

fn rows<'py>(
    row_type: Bound<'py, PyType>,
    module: &Bound<'py, Module>,
    found: Vec<Collective<'_>>,
) -> Tuple<'py> {
    let (py, rows) = (module.py(), Rows::new(row_type)?);
    tuple_of(py, found, |Collective { operation, runs, group_size, axes, is_inserted, traffic }| {
        let names =
            axes.as_ref().map(|axes| PyTuple::new(py, axes.names.iter().map(|name| to_str(py, name))));
        let row = rows.blank()?;
        set!(
            row,
            instruction: view(module, operation.start),
            operation: view(module, operation.inner),
            done: view(module, operation.done),
            kind: operation.kind.name(),
            shape: Shape(operation.shape.clone()),
            bytes: operation.shape.total(Array::byte_size),
            whole_bytes: traffic.map(|traffic| traffic.whole),
            wire_bytes: traffic.map(|traffic| traffic.wire),
            is_upper_bound: traffic.is_some_and(|traffic| traffic.is_upper_bound),
            is_overlapped: operation.is_overlapped,
            group_size: group_size,
            axes: names.transpose()?,
            partial_axes: axes.is_some_and(|axes| axes.is_partial),
            inserted: is_inserted,
            between_slices: matches!(operation.kind, Kind::BetweenSlices(..)),
        );
        row.set_runs(runs)?;
        row.set_origin(module.get(), operation.start).map(|()| row.object)
    })
}

/// Meshes are given as HLO spells them.
#[pyfunction]
#[pyo3(name = "_collectives")]
fn find<'py>(
    row_type: Bound<'py, PyType>,
    module: &Bound<'py, Module>,
    chosen: Option<&str>,
    declared: Vec<String>,
) -> Tuple<'py> {
    let model = module.get().model();
    let chosen = chosen.map(|text| parser::parse_mesh(text.as_bytes())).transpose()?;
    let declared: Vec<_> =
        declared.iter().map(|text| parser::parse_mesh(text.as_bytes())).collect::<Result<_>>()?;
    rows(row_type, module, module.py().detach(|| collectives::find(model, chosen.as_ref(), &declared))?)
}

#[pyfunction]
#[pyo3(name = "_host_transfers")]
fn host_transfers<'py>(row_type: Bound<'py, PyType>, module: &Bound<'py, Module>) -> Tuple<'py> {
    let model = module.get().model();
    rows(row_type, module, module.py().detach(|| collectives::host_transfers(model))?)
}

/// What communicates, or may, in a way that cannot be counted.
#[pyfunction]
#[pyo3(name = "_uncounted_communication")]
fn uncounted<'py>(module: &Bound<'py, Module>) -> Tuple<'py> {
    views(module, module.get().model().operations()?.uncounted.clone())
}

/// The operands of an async start, with those that its updates bind late.
#[pyfunction]
#[pyo3(name = "_bound_operands")]
fn bound_operands<'py>(py: Python<'py>, start: &Instruction) -> Tuple<'py> {
    views(start.module.bind(py), wrappers::bound_operands(&start.module.get().document, start.id))
}

/// If a compiler has concatenated several collectives' operands into this one, each of those with its shape.
#[pyfunction]
#[pyo3(name = "_concatenated_pieces")]
fn concatenated_pieces<'py>(py: Python<'py>, operand: &Instruction) -> Tuple<'py> {
    let pieces = collectives::concatenated_pieces(operand.module.get().model(), operand.id);
    tuple_of(py, pieces, |(id, shape)| Ok((view(operand.module.bind(py), id), Shape(shape.clone()))))
}

/// The first instructions that work on this one's result, nearest first.
#[pyfunction]
#[pyo3(name = "_first_users")]
fn first_users<'py>(py: Python<'py>, result: &Instruction) -> Tuple<'py> {
    views(result.module.bind(py), flow::first_users(result.module.get().model(), result.id))
}

/// Whether the first work on a gathered result could not have been done on its pieces.
#[pyfunction]
#[pyo3(name = "_is_needed_whole")]
fn is_needed_whole(result: &Instruction) -> bool {
    flow::is_needed_whole(result.module.get().model(), result.id)
}

/// The nearest instructions at which the user has stated a sharding, each with a tuple index and its distance.
/// A start comes with whether the search begins only at its neighbours.
#[pyfunction]
#[pyo3(name = "_nearest_shardings")]
fn nearest_shardings<'py>(
    module: &Bound<'py, Module>,
    starts: Vec<(PyRef<'py, Instruction>, bool)>,
    upstream: bool,
) -> Tuple<'py> {
    let model = module.get().model();
    let direction = if upstream { Direction::Upstream } else { Direction::Downstream };
    let mut places = Vec::new();
    for (start, is_skipped) in starts.iter().filter(|start| start.0.module.is(module)) {
        let place = Place::new(start.id);
        places.extend(if *is_skipped { place.neighbours(model, direction) } else { vec![place] });
    }
    let found = flow::nearest_shardings(model, places, direction);
    tuple_of(module.py(), found, |(place, distance)| Ok((view(module, place.id), place.index, distance)))
}

/// The meshes with the user's own axis names in shardings and replica groups, as HLO spells them.
#[pyfunction]
#[pyo3(name = "_users_meshes")]
fn meshes<'py>(py: Python<'py>, module: &Module) -> Vec<Bound<'py, PyString>> {
    let spelled = |mesh| to_str(py, printer::sharding::mesh(&mut Vec::new(), mesh));
    users_meshes(&module.document.module).into_iter().map(spelled).collect()
}

#[pyfunction]
#[pyo3(name = "_group_size")]
fn group_size(collective: &Instruction) -> PyResult<Option<i64>> {
    Ok(Groups::new(collective.module.get().model(), collective.id)?.size())
}

#[pyfunction]
#[pyo3(name = "_device_groups")]
fn device_groups(collective: &Instruction) -> PyResult<Vec<Vec<i64>>> {
    Ok(Groups::new(collective.module.get().model(), collective.id)?.listed()?)
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(core, find, host_transfers, uncounted, bound_operands, first_users, is_needed_whole);
    add_functions!(core, concatenated_pieces, nearest_shardings, meshes, group_size, device_groups);
    Ok(())
}
