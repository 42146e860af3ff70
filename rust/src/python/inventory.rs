//! Lists of instructions, for `analysis.compare` and the lint rules.

use pyo3::prelude::*;

use super::analysis::{Tuple, add_functions, view, views};
use super::hlo::module::Module;
use super::hlo::values::tuple_of;
use super::text::to_str;
use crate::analysis::backends::jax;
use crate::analysis::inventory;
use crate::schema::Key;

/// Those that run, and have at least this many bytes.
#[pyfunction]
#[pyo3(name = "_constants")]
fn constants<'py>(module: &Bound<'py, Module>, least_bytes: i64) -> Tuple<'py> {
    views(module, inventory::constants(module.get().model(), least_bytes)?)
}

#[pyfunction]
#[pyo3(name = "_elided_constants")]
fn elided_constants<'py>(module: &Bound<'py, Module>) -> Tuple<'py> {
    views(module, inventory::elided_constants(module.get().model()))
}

/// The conversions that the user wrote.
#[pyfunction]
#[pyo3(name = "_casts")]
fn casts<'py>(module: &Bound<'py, Module>) -> Tuple<'py> {
    views(module, inventory::casts(module.get().model())?)
}

/// The file and line of each of the user's lines that runs.
#[pyfunction]
#[pyo3(name = "_source_lines")]
fn source_lines<'py>(py: Python<'py>, module: &Module) -> Tuple<'py> {
    tuple_of(py, py.detach(|| inventory::source_lines(module.model()))?, |(file, line)| {
        Ok((to_str(py, &file), line))
    })
}

/// Each copy of an array into one just like it, with what goes on to update it in place, if anything does.
#[pyfunction]
#[pyo3(name = "_plain_copies")]
fn plain_copies<'py>(module: &Bound<'py, Module>) -> Tuple<'py> {
    let model = module.get().model();
    tuple_of(module.py(), module.py().detach(|| inventory::plain_copies(model))?, |copy| {
        Ok((view(module, copy.id), copy.updater.map(|id| view(module, id))))
    })
}

#[pyfunction]
#[pyo3(name = "_is_partitioned")]
fn is_partitioned(module: &Module) -> bool {
    jax::is_partitioned(&module.document) || module.document.module.header().flag(Key::IsScheduled)
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(core, constants, elided_constants, casts, source_lines, plain_copies, is_partitioned);
    Ok(())
}
