//! Patterns, for `Module.match` and `hlofast grep`.

use pyo3::prelude::*;

use super::hlo::module::Module;
use super::text::{parse_error, source_of};
use crate::analysis::patterns::{self, Pattern, Reading};
use crate::ir::InstructionId;

fn parsed(pattern: &Bound<'_, PyAny>) -> PyResult<Pattern> {
    let source = source_of(pattern)?;
    Pattern::parse(source.given()).map_err(|error| parse_error(pattern.py(), &source, &error, None))
}

pub fn find(module: &Module, pattern: &Bound<'_, PyAny>, exact: bool) -> PyResult<Vec<InstructionId>> {
    let (py, pattern) = (pattern.py(), parsed(pattern)?);
    let reading = if exact { Reading::Exact } else { Reading::Logical };
    Ok(py.detach(|| patterns::find(module.model(), &pattern, reading))?)
}

/// Raises `ParseError` for a bad pattern, before any file is read.
#[pyfunction]
#[pyo3(name = "_check_pattern")]
fn check_pattern(pattern: &Bound<'_, PyAny>) -> PyResult<()> {
    parsed(pattern).map(drop)
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_function(wrap_pyfunction!(check_pattern, core)?)
}
