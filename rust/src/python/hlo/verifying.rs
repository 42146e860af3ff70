//! Faults as `Diagnostic` values: those of a module, and all those of a text that may not parse.

use std::sync::Arc;

use pyo3::prelude::*;

use super::parsing::warn;
use crate::python::text::{other_format, source_of};
use crate::python::upcalls;
use crate::source::Source;
use crate::source::diagnostic::Diagnostic;
use crate::text::document::Document;
use crate::text::line_starts;
use crate::text::parser::{self, Options};
use crate::verify;

/// A fault, and the name of its instruction if it has one.
type Fault = (Diagnostic, String);

pub fn faults(document: &Document, mixed_precision: bool) -> Vec<Fault> {
    let named = |finding: verify::Finding| {
        let name = finding.instruction.map(|id| String::from_utf8_lossy(document.instruction_name(id)));
        (finding.diagnostic, name.unwrap_or_default().into_owned())
    };
    verify::verify(document, verify::Options { mixed_precision }).into_iter().map(named).collect()
}

/// The faults must be in the order of the text.
pub fn to_python<'py>(
    py: Python<'py>,
    source: &Source,
    faults: Vec<Fault>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let mut placer = source.placer();
    let convert = |(fault, instruction): Fault| {
        let place = placer.place(fault.offset());
        let fields =
            (place.line, instruction, fault.message(), fault.code().name(), place.column, place.excerpt);
        upcalls::DIAGNOSTIC.call(py, fields)
    };
    faults.into_iter().map(convert).collect()
}

/// Every fault in HLO text, as a list of `Diagnostic`: what `parse` raises, and what `verify` finds.
///
/// It goes on after a syntax error, at the next instruction. The text may hold several modules.
/// `strict` and `path` are as for `parse`, and `mixed_precision` as for `Module.verify`.
#[pyfunction]
#[pyo3(signature = (text, strict = false, *, mixed_precision = true, path = None))]
pub fn check<'py>(
    text: &Bound<'py, PyAny>,
    strict: bool,
    mixed_precision: bool,
    path: Option<&str>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (py, mut source) = (text.py(), source_of(text)?);
    let (mut modules, mut errors) = (Vec::new(), Vec::new());
    let outcome = py.detach(|| {
        source.read(line_starts::start_of, |text| {
            (modules, errors) = parser::parse_past_errors(text, Options { strict, ..Options::default() });
            errors.first().cloned().map_or(Ok(()), Err)
        })
    });
    if let Err(error) = outcome {
        // Text that is not HLO at all has one fault, and not one on each line.
        let whole = other_format(py, &source, "HLO")?.or(errors.is_empty().then_some(error));
        if let Some(error) = whole {
            (modules, errors) = (Vec::new(), vec![error]);
        }
    }
    warn(py, &source, path, &modules)?;
    let source = Arc::new(source);
    let mut all: Vec<Fault> = errors.into_iter().map(|error| (error, String::new())).collect();
    py.detach(|| {
        for parsed in modules {
            all.extend(faults(&Document::new(source.clone(), parsed.module), mixed_precision));
        }
        all.sort_by_key(|fault| fault.0.offset());
    });
    to_python(py, &source, all)
}
