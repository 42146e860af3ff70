//! Opens pickled modules, of every format that a release has written.

use std::collections::HashMap;

use prost::Message;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::module::Module;
use super::parsing::{options_for, read, several};
use crate::analysis::assumptions::Assumptions;
use crate::formats::assignment::Unread;
use crate::formats::proto::messages::BeyondText;
use crate::ir::{ComputationId, InstructionId};
use crate::python::arrays::Signature;
use crate::text::parser;

/// A pickle holds this number, the text, the path, which of the text's modules it is and, for a module from
/// a proto, the order in which XLA holds its instructions. Format 2 adds a dictionary of extras.
pub const PICKLE_VERSION: u32 = 2;

/// The extra that holds an encoded `BeyondText`.
pub const BEYOND_TEXT: &str = "beyond_text";
/// The extra that holds an encoded buffer assignment.
pub const ASSIGNMENT: &str = "buffer_assignment";
/// The extra that holds encoded `Assumptions`.
pub const ASSUMPTIONS: &str = "assumptions";
/// The extra that holds an encoded `Signature`.
pub const SIGNATURE: &str = "signature";
/// The extra, itself empty, which says that the text is a fragment.
pub const FRAGMENT: &str = "fragment";

/// Stored pickles call this by name, so it must stay.
#[pyfunction]
#[pyo3(name = "_unpickle", signature = (version, text, path, position, proto_order = None, extras = HashMap::new()))]
pub fn unpickle(
    version: u32,
    text: &Bound<'_, PyAny>,
    path: Option<String>,
    position: Option<usize>,
    proto_order: Option<Vec<u32>>,
    extras: HashMap<String, PyBackedBytes>,
) -> PyResult<Module> {
    if !(1..=PICKLE_VERSION).contains(&version) {
        return Err(PyValueError::new_err(format!(
            "this module was pickled in format {version}, by a newer hlofast"
        )));
    }
    let options = options_for(text, false)?;
    let (source, mut all) = read(text, path.as_deref(), |text| match position {
        Some(_) => parser::parse_all(text, options),
        None if extras.contains_key(FRAGMENT) => {
            parser::parse_fragment(text, options).map(|parsed| vec![parsed])
        }
        None => parser::parse(text, options).map(|parsed| vec![parsed]),
    })?;
    let damaged = || PyValueError::new_err("the pickle is damaged");
    if let Some(order) = proto_order {
        let module = &mut all[0].module;
        let is_reordering = |id: ComputationId| {
            let mut part = order[module[id].instructions.range()].to_vec();
            part.sort_unstable();
            part.into_iter().map(InstructionId).eq(module.body(id))
        };
        if !(order.is_empty()
            || order.len() == module.instructions.len() && module.computation_ids().all(is_reordering))
        {
            return Err(damaged());
        }
        (module.is_from_proto, module.held) = (true, order.into_iter().map(InstructionId).collect());
    }
    let mut module = several(source, all, path).into_iter().nth(position.unwrap_or(0)).ok_or_else(damaged)?;
    if let Some(bytes) = extras.get(BEYOND_TEXT) {
        module.beyond_text = Some(BeyondText::decode(&bytes[..]).map_err(|_| damaged())?);
    }
    if let Some(bytes) = extras.get(ASSIGNMENT) {
        module.assignment = Unread::decode(&bytes[..]).map_err(|_| damaged())?.into();
    }
    if let Some(bytes) = extras.get(SIGNATURE) {
        module.signature = Signature::decode(&bytes[..]).map_err(|_| damaged())?.into();
    }
    match extras.get(ASSUMPTIONS) {
        Some(bytes) => Ok(module.assuming(Assumptions::decode(&bytes[..]).map_err(|_| damaged())?)),
        None => Ok(module),
    }
}
