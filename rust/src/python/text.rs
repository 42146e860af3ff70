//! Text across the boundary: borrowed on the way in, and errors placed in it on the way out.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyString};

use crate::python::upcalls;
use crate::source::diagnostic::Diagnostic;
use crate::source::{self, Source};

/// Borrows the bytes of a `str` or `bytes`.
pub fn source_of(text: &Bound<'_, PyAny>) -> PyResult<Source> {
    if text.is_instance_of::<PyString>() {
        return Ok(Source::new(text.extract::<PyBackedStr>()?));
    }
    match text.extract::<PyBackedBytes>() {
        Ok(bytes) => Ok(Source::new(bytes)),
        Err(_) => Err(PyTypeError::new_err(format!(
            "expected text as str or bytes, not {}; to read a file, use hlofast.load",
            text.get_type().name()?
        ))),
    }
}

/// Dump text as a `str`. Bytes that are not UTF-8 show as U+FFFD.
pub fn to_str<'py>(py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyString> {
    PyString::from_bytes(py, bytes).unwrap_or_else(|_| PyString::new(py, &String::from_utf8_lossy(bytes)))
}

/// The fault to report in place of a parser's, if the text is not in its `language` ("HLO" or "MLIR") at all.
pub fn other_format(py: Python<'_>, source: &Source, language: &str) -> PyResult<Option<Diagnostic>> {
    const SNIFFED_BYTES: usize = 1 << 16;
    let start = PyBytes::new(py, &source.given()[..source.given().len().min(SNIFFED_BYTES)]);
    let cause: Option<String> = upcalls::OTHER_FORMAT.call(py, (start, language))?.extract()?;
    Ok(cause.map(|cause| Diagnostic::syntax(0, cause)))
}

/// The bytes in UTF-8, as their byte-order mark says, and without a terminal's colour codes.
#[pyfunction]
#[pyo3(name = "_plain_text")]
pub fn plain_text<'py>(data: Bound<'py, PyBytes>) -> Bound<'py, PyBytes> {
    source::plain_text(data.as_bytes()).map_or(data.clone(), |plain| PyBytes::new(data.py(), &plain))
}

/// The `hlofast.ParseError` for an error in `source`.
pub fn parse_error(py: Python<'_>, source: &Source, error: &Diagnostic, path: Option<&str>) -> PyErr {
    let place = source.place(error.offset());
    let arguments = (error.message(), place.line, place.column, path, place.excerpt);
    upcalls::PARSE_ERROR.call(py, arguments).map_or_else(|failure| failure, PyErr::from_value)
}

/// A fault that has no place in a text is a plain `ValueError`.
impl From<Diagnostic> for PyErr {
    fn from(fault: Diagnostic) -> Self {
        PyValueError::new_err(fault.to_string())
    }
}
