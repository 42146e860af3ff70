//! A module's columns, as buffers for NumPy and Arrow.

use prost::Message;
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};

use super::hlo::module::Module;
use crate::analysis::columns::Columns;
use crate::analysis::columns::buffers::{Column, Table};
use crate::analysis::columns::labels::Label;
use crate::source::limits::MAX_PADDED_CHARACTERS;

fn named(columns: &Columns<'_>, name: &str) -> PyResult<Column> {
    columns.named(name)?.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
}

/// A column of numbers, and its offsets if they are in lists. Both are int64 in this machine's byte order.
#[pyfunction]
#[pyo3(name = "_column")]
fn column<'py>(py: Python<'py>, module: &Module, name: &str) -> PyResult<[Bound<'py, PyBytes>; 2]> {
    let column = py.detach(|| named(&Columns::new(module.model()), name))?;
    Ok([number_buffer(py, &column.numbers)?, number_buffer(py, &column.lists)?])
}

/// A column of ASCII words as NumPy holds it: its width, and its padded rows.
#[pyfunction]
#[pyo3(name = "_padded_column")]
fn padded_column<'py>(
    py: Python<'py>,
    module: &Module,
    name: &str,
) -> PyResult<(usize, Bound<'py, PyBytes>)> {
    let label = Label::of_column(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
    let width = label.width(module.model());
    let characters = width.saturating_mul(module.document.module.instructions.len());
    if characters > MAX_PADDED_CHARACTERS {
        let message = format!("padded to {width} characters, this column is too large; use to_arrow()");
        return Err(PyValueError::new_err(message));
    }
    let padded = PyBytes::new_with(py, 4 * characters, |rows| {
        py.detach(|| label.pad(module.model(), width, rows));
        Ok(())
    })?;
    Ok((width, padded))
}

/// Some columns of one module. They stay here, and are copied only as those of several are joined.
#[pyclass(frozen, name = "_Columns", module = "hlofast._core")]
struct ModuleColumns(Table);

#[pymethods]
impl ModuleColumns {
    /// From what `__getnewargs__` gave in another process.
    #[new]
    fn new(encoded: &[u8]) -> PyResult<Self> {
        Table::decode(encoded).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.0.encode_to_vec(),)
    }

    #[staticmethod]
    fn of(py: Python<'_>, module: &Module, names: Vec<String>) -> PyResult<Self> {
        py.detach(|| {
            let all = Columns::new(module.model());
            Ok(Self(Table { columns: names.iter().map(|name| named(&all, name)).collect::<PyResult<_>>()? }))
        })
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.0.columns.iter().map(Column::byte_size).sum()
    }
}

/// One column of several modules. Arrow reads its buffers where they lie, and keeps this alive meanwhile.
#[pyclass(frozen, name = "_JoinedColumn", module = "hlofast._core")]
struct JoinedColumn {
    column: Column,
    validity: Vec<u8>,
}

#[pymethods]
impl JoinedColumn {
    /// The address and the size in bytes of each, by its name.
    fn buffers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        fn extent<T>(buffer: &[T]) -> (usize, usize) {
            (buffer.as_ptr().expose_provenance(), size_of_val(buffer))
        }
        let Column { lists, numbers, codes, offsets, text } = &self.column;
        let all = [
            ("lists", extent(lists)),
            ("numbers", extent(numbers)),
            ("codes", extent(codes)),
            ("offsets", extent(offsets)),
            ("text", extent(text)),
            ("validity", extent(&self.validity)),
        ];
        all.into_py_dict(py)
    }
}

/// Each of the columns that all the modules have.
#[pyfunction]
#[pyo3(name = "_joined_columns")]
fn joined_columns(py: Python<'_>, modules: Vec<Bound<'_, ModuleColumns>>) -> Vec<JoinedColumn> {
    let tables: Vec<_> = modules.iter().map(|each| &each.get().0.columns).collect();
    let joined = |place: usize| {
        let column = Column::joined(&tables.iter().map(|columns| &columns[place]).collect::<Vec<_>>());
        JoinedColumn { validity: column.validity(), column }
    };
    py.detach(|| (0..tables.iter().map(|columns| columns.len()).min().unwrap_or(0)).map(joined).collect())
}

fn number_buffer<'py>(py: Python<'py>, numbers: &[i64]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, 8 * numbers.len(), |buffer| {
        for (slot, number) in buffer.as_chunks_mut().0.iter_mut().zip(numbers) {
            *slot = number.to_ne_bytes();
        }
        Ok(())
    })
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_function(wrap_pyfunction!(column, core)?)?;
    core.add_function(wrap_pyfunction!(padded_column, core)?)?;
    core.add_class::<ModuleColumns>()?;
    core.add_class::<JoinedColumn>()?;
    core.add_function(wrap_pyfunction!(joined_columns, core)?)
}
