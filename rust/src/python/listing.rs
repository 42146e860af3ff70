//! A module's rows, for `hlofast.report` to put into its page.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::hlo::instruction::{Instruction, instruction_tuple};
use super::hlo::module::Module;
use super::hlo::values::tuple_of;
use super::rows::users_stack;
use crate::formats::listing::{self, Listing};

/// A page unpacks a chunk when one of its rows comes into view, so each must be small.
const MAX_CHUNK_BYTES: usize = 1 << 17;

/// Calls `take(first_row, json)` for each chunk of rows, so that only one is held at a time.
///
/// Gives each stack, the first instruction with each sharding, and the costs of each operation.
#[pyfunction]
#[pyo3(name = "_listing")]
fn write<'py>(module: &Bound<'py, Module>, take: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, model) = (module.py(), module.get().model());
    let mut listing = Listing::new(model)?;
    let total = model.module.instructions.len() + 2 * model.module.computations.len();
    let (mut chunk, mut first, mut count, mut outcome) = (Vec::new(), 0, 0, Ok(()));
    listing.write(|row| {
        chunk.push(if chunk.is_empty() { b'[' } else { b',' });
        let _ = serde_json::to_writer(&mut chunk, &row);
        count += 1;
        if chunk.len() >= MAX_CHUNK_BYTES || count == total {
            chunk.push(b']');
            if outcome.is_ok() {
                outcome = take.call1((first, PyBytes::new(py, &chunk))).map(drop);
            }
            chunk.clear();
            first = count;
        }
    })?;
    outcome?;
    let mut spendings: Vec<_> = listing
        .spendings
        .into_iter()
        .map(|((op_name, stack), each)| {
            (op_name, stack, each.totals, each.costliest.map(|(_, id)| listing::row(model.module, id)))
        })
        .collect();
    spendings.sort_by(|a, b| (a.3, &a.0).cmp(&(b.3, &b.0)));
    let stacks = tuple_of(py, &listing.stacks.firsts, |&id| users_stack(py, module.get(), Some(id)))?;
    let shardings = instruction_tuple(module, listing.shardings.firsts.into_iter())?;
    (stacks, shardings, spendings).into_pyobject(py).map(Bound::into_any)
}

#[pyfunction]
#[pyo3(name = "_row")]
fn row(instruction: &Instruction) -> usize {
    listing::row(&instruction.module.get().document.module, instruction.id)
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_function(wrap_pyfunction!(write, core)?)?;
    core.add_function(wrap_pyfunction!(row, core)?)
}
