//! What the command needs of its process, and Python cannot do.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pyo3::prelude::*;
use signal_hook::consts::SIGABRT;

/// Ends the process with this code where it would abort. A handler written in Python would never get to run.
#[pyfunction]
#[pyo3(name = "_exit_on_abort")]
pub fn exit_on_abort(code: i32) -> PyResult<()> {
    signal_hook::flag::register_conditional_shutdown(SIGABRT, code, Arc::new(AtomicBool::new(true)))?;
    Ok(())
}
