//! Bindings for MLIR: `parse_mlir`, and the views that `hlofast.stablehlo` exports.

mod attributes;
mod lowering;
mod types;
mod views;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;

use super::text::{other_format, parse_error, source_of, to_str};
use crate::formats::mlir::{self, ir};
use crate::source::Source;
use crate::source::diagnostic::Diagnostic;

/// A parsed file, with the Python objects made for it so far. Every view keeps it alive.
#[pyclass(frozen, module = "hlofast._core")]
pub struct MlirFile {
    source: Source,
    program: ir::Program,
    path: Option<String>,
    /// By text id: a name as a `str`, or an attribute's value.
    texts: Vec<PyOnceLock<Py<PyAny>>>,
    types: Vec<PyOnceLock<Py<types::Type>>>,
}

impl MlirFile {
    fn name<'py>(&self, py: Python<'py>, id: ir::TextId) -> &Bound<'py, PyAny> {
        let make = || to_str(py, self.program.text(self.source.bytes(), id)).into_any().unbind();
        self.texts[id as usize].get_or_init(py, make).bind(py)
    }

    fn attribute<'py>(&self, py: Python<'py>, id: ir::TextId) -> PyResult<&Bound<'py, PyAny>> {
        let make = || {
            let attribute = self.program.attribute(self.source.bytes(), id)?;
            attributes::to_python(py, self, &attribute).map(Bound::unbind)
        };
        Ok(self.texts[id as usize].get_or_try_init(py, make)?.bind(py))
    }

    fn ty(&self, py: Python<'_>, id: ir::TypeId) -> PyResult<Py<types::Type>> {
        let make = || Py::new(py, types::Type::new(&self.program.types[id as usize]));
        Ok(self.types[id as usize].get_or_try_init(py, make)?.clone_ref(py))
    }

    fn error(&self, py: Python<'_>, error: &Diagnostic) -> PyErr {
        parse_error(py, &self.source, error, self.path.as_deref())
    }
}

#[pymethods]
impl MlirFile {
    #[getter]
    fn module(this: &Bound<'_, Self>) -> views::Operation {
        views::Operation::new(this.as_unbound(), this.py(), this.get().program.module())
    }

    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        to_str(py, self.source.given())
    }

    /// A `ParseError`, not raised, for each of the first ten unknown operations.
    #[getter]
    fn unknown(&self, py: Python<'_>) -> Vec<PyErr> {
        self.program.unknown.iter().take(10).map(|error| self.error(py, error)).collect()
    }
}

#[pyfunction]
fn parse_mlir(py: Python<'_>, text: &Bound<'_, PyAny>, path: Option<String>) -> PyResult<MlirFile> {
    let mut source = source_of(text)?;
    let parsed = py.detach(|| source.read(mlir::line_starts::start_of, mlir::parse));
    let program = parsed.or_else(|error| {
        let error = other_format(py, &source, "MLIR")?.unwrap_or(error);
        Err(parse_error(py, &source, &error, path.as_deref()))
    })?;
    let texts = program.texts.iter().map(|_| PyOnceLock::new()).collect();
    let types = program.types.iter().map(|_| PyOnceLock::new()).collect();
    Ok(MlirFile { source, program, path, texts, types })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // HLO's views have some of the same names, so these carry a prefix inside `_core`.
    let py = module.py();
    module.add("MlirBlock", py.get_type::<views::Block>())?;
    module.add("MlirElements", py.get_type::<attributes::Elements>())?;
    module.add("MlirLocation", py.get_type::<views::Location>())?;
    module.add("MlirOperation", py.get_type::<views::Operation>())?;
    module.add("MlirRegion", py.get_type::<views::Region>())?;
    module.add("MlirType", py.get_type::<types::Type>())?;
    module.add("MlirValue", py.get_type::<views::Value>())?;
    module.add_class::<MlirFile>()?;
    module.add_class::<lowering::Lowering>()?;
    module.add_function(wrap_pyfunction!(parse_mlir, module)?)
}
