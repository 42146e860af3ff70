//! What `hlofast.edit` builds on: the edit graph by ids, and the spelling of values.

use std::collections::HashMap;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::hlo::instruction::Instruction;
use super::hlo::module::Module;
use super::hlo::shape::Shape;
use super::text::to_str;
use super::upcalls;
use crate::edit::building::Bindings;
use crate::edit::graph::{self, Setting, key_named};
use crate::edit::{extraction, writer};
use crate::ir::{ComputationId, InstructionId, Value};
use crate::schema::{Key, Type};
use crate::source::diagnostic::{Diagnostic, Result};
use crate::text::outline::Notation;

#[pyfunction]
#[pyo3(name = "_is_string_attribute")]
fn is_string_attribute(key: &str) -> bool {
    key_named(key.as_bytes()).is_some_and(|key| *key.value_type() == Type::String)
}

#[pyfunction]
#[pyo3(name = "_is_one_value")]
fn is_one_value(key: &str, text: &str) -> bool {
    writer::is_one_value(key.as_bytes(), text.as_bytes())
}

/// The text of a module that holds these instructions, or None if they must first be printed without sugar.
/// Each input comes with the attributes of its parameter.
#[pyfunction]
#[pyo3(name = "_extracted")]
fn extracted<'py>(
    header: &Bound<'py, PyString>,
    root: &Instruction,
    kept: Vec<u32>,
    inputs: Vec<(u32, String)>,
) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let part = extraction::Selection {
        kept: kept.into_iter().map(InstructionId).collect(),
        root: root.id,
        inputs: inputs.into_iter().map(|(id, text)| (InstructionId(id), text.into_bytes())).collect(),
    };
    let text = checked(extraction::extract(&root.module.get().document, &part, header.to_str()?.as_bytes()))?;
    Ok(text.map(|text| PyBytes::new(header.py(), &text)))
}

fn refused(fault: Diagnostic) -> PyErr {
    Python::attach(|py| {
        upcalls::EDIT_ERROR.call(py, (fault.message(),)).map_or_else(|failure| failure, PyErr::from_value)
    })
}

fn checked<T>(outcome: Result<T>) -> PyResult<T> {
    outcome.map_err(refused)
}

fn written<'py>(
    py: Python<'py>,
    module: &Module,
    graph: &graph::Graph,
    strips: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let (given, span) = module.editable_text();
    let draft = checked(py.detach(|| writer::write(graph, given, span, strips)))?;
    let pieces = draft.pieces();
    PyBytes::new_with(py, pieces.iter().map(|piece| piece.len()).sum(), |mut out| {
        for piece in pieces {
            let (filled, rest) = out.split_at_mut(piece.len());
            filled.copy_from_slice(piece);
            out = rest;
        }
        Ok(())
    })
}

/// A module's own text, without its dead code or its metadata if that is wanted.
#[pyfunction]
#[pyo3(name = "_tidied", signature = (module, *, dead_code = false, metadata = false))]
fn tidied<'py>(
    py: Python<'py>,
    module: &Module,
    dead_code: bool,
    metadata: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let mut graph = graph::Graph::new(module.document.clone());
    if dead_code {
        graph.drop_dead_code();
    }
    written(py, module, &graph, metadata)
}

/// The text of a module whose entry holds only these instructions of one computation.
#[pyfunction]
#[pyo3(name = "_cut_to")]
fn cut_to<'py>(
    py: Python<'py>,
    module: Py<Module>,
    computation: u32,
    ids: Vec<u32>,
) -> PyResult<Bound<'py, PyBytes>> {
    let mut editing = Graph::new(module);
    let (parent, ids) = (editing.computation(computation)?, editing.all(ids)?);
    checked(editing.graph.cut_to(parent, &ids))?;
    editing.write(py)
}

/// The edit graph of one module. Ids are those of the module's views, and go on from there.
#[pyclass(name = "_Graph", module = "hlofast._core")]
struct Graph {
    module: Py<Module>,
    graph: graph::Graph,
}

impl Graph {
    fn one(&self, id: u32) -> PyResult<InstructionId> {
        if (id as usize) < self.graph.module().instructions.len() {
            Ok(InstructionId(id))
        } else {
            Err(PyIndexError::new_err("no instruction has this id"))
        }
    }

    fn all(&self, ids: Vec<u32>) -> PyResult<Vec<InstructionId>> {
        ids.into_iter().map(|id| self.one(id)).collect()
    }

    /// An instruction that no edit has removed.
    fn present(&self, id: u32) -> PyResult<InstructionId> {
        let id = self.one(id)?;
        if self.graph.is_removed(id) {
            checked(self.graph.check_member(self.graph.parent(id), id))?;
        }
        Ok(id)
    }

    fn owner(&self, id: Option<u32>) -> PyResult<Option<InstructionId>> {
        id.map(|id| self.present(id)).transpose()
    }

    fn computation(&self, id: u32) -> PyResult<ComputationId> {
        if (id as usize) < self.graph.module().computations.len() {
            Ok(ComputationId(id))
        } else {
            Err(PyIndexError::new_err("no computation has this id"))
        }
    }
}

#[pymethods]
impl Graph {
    #[new]
    fn new(module: Py<Module>) -> Self {
        Self { graph: graph::Graph::new(module.get().document.clone()), module }
    }

    fn notation(&self, id: u32) -> PyResult<&'static str> {
        Ok(match self.graph.notation(self.one(id)?) {
            Notation::Line => "line",
            Notation::Element => "element",
            Notation::Nested => "nested",
            Notation::Implied => "implied",
        })
    }

    /// Whether the text has a name for the instruction, or for the module.
    fn is_named(&self, id: Option<u32>) -> PyResult<bool> {
        let module = &self.graph.document().module;
        Ok(match id.map(|id| self.one(id)).transpose()? {
            None => module.name.is_written(),
            Some(id) => {
                self.graph.has_new_line(id) || !self.graph.has_line(id) || module[id].name.is_written()
            }
        })
    }

    fn is_named_computation(&self, id: u32) -> PyResult<bool> {
        let id = self.computation(id)?;
        Ok(self.graph.is_added_computation(id) || self.graph.module()[id].name.is_written())
    }

    fn name<'py>(&self, py: Python<'py>, id: u32) -> PyResult<Bound<'py, PyString>> {
        Ok(to_str(py, self.graph.name(self.one(id)?)))
    }

    fn computation_name<'py>(&self, py: Python<'py>, id: u32) -> PyResult<Bound<'py, PyString>> {
        Ok(to_str(py, self.graph.computation_name(self.computation(id)?)))
    }

    fn opcode(&self, id: u32) -> PyResult<&'static str> {
        Ok(self.graph.module()[self.one(id)?].opcode.name())
    }

    fn shape(&self, id: u32) -> PyResult<Shape> {
        Ok(Shape(self.graph.module().shape(self.one(id)?).clone()))
    }

    fn parent(&self, id: u32) -> PyResult<u32> {
        Ok(self.graph.parent(self.one(id)?).0)
    }

    fn operands(&self, id: u32) -> PyResult<Vec<u32>> {
        Ok(self.graph.module().operands(self.one(id)?).map(|each| each.0).collect())
    }

    fn control_predecessors(&self, id: u32) -> PyResult<Vec<u32>> {
        Ok(self.graph.module().control_predecessors(self.one(id)?).map(|each| each.0).collect())
    }

    fn parameter_count(&self, computation: u32) -> PyResult<usize> {
        Ok(self.graph.module().parameters(self.computation(computation)?).len())
    }

    /// The frontend attributes that its text has, before any edit to them.
    fn written_frontend(&self, id: u32) -> PyResult<HashMap<String, String>> {
        let Some(origin) = self.graph.origin(self.one(id)?) else { return Ok(HashMap::new()) };
        let (text, attrs) = (origin.document.text(), origin.document.module.attributes(origin.id));
        let Some(Value::Dictionary(entries)) = attrs.stored(Key::FrontendAttributes) else {
            return Ok(HashMap::new());
        };
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(entries.iter().map(|(key, value)| (string(key.of(text)), string(&value.decode(text)))).collect())
    }

    /// The keys of the frontend attributes that edits have set or removed.
    fn edited_frontend(&self, owner: Option<u32>) -> PyResult<Vec<String>> {
        let entries = self.graph.settings(self.owner(owner)?).into_iter().flat_map(|all| &all.frontend);
        Ok(entries.map(|entry| String::from_utf8_lossy(&entry.0).into_owned()).collect())
    }

    /// Every instruction that was written or added under this name.
    fn named(&self, name: &str) -> Vec<u32> {
        let written = self.graph.document().instructions_named(name.as_bytes());
        let present = written.filter(|&id| !self.graph.is_removed(id));
        present.chain(self.graph.added_named(name.as_bytes())).map(|id| id.0).collect()
    }

    fn find(&self, computation: u32, name: &str) -> PyResult<Option<u32>> {
        Ok(self.graph.find(self.computation(computation)?, name.as_bytes()).map(|id| id.0))
    }

    fn find_computation(&self, name: &str) -> Option<u32> {
        self.graph.find_computation(name.as_bytes()).map(|id| id.0)
    }

    fn set_attribute(&mut self, owner: Option<u32>, key: &str, text: Option<&str>) -> PyResult<()> {
        let setting = text.map_or(Setting::Removed, |text| Setting::Text(text.into()));
        self.owner(owner).map(|owner| self.graph.set_attribute(owner, key.as_bytes(), setting))
    }

    fn set_callees(&mut self, owner: Option<u32>, key: &str, ids: Vec<u32>, is_list: bool) -> PyResult<()> {
        let ids = ids.into_iter().map(|id| self.computation(id)).collect::<PyResult<Vec<_>>>()?;
        let setting = match ids[..] {
            [only] if !is_list => Setting::Callee(only),
            _ => Setting::Callees(ids),
        };
        self.owner(owner).map(|owner| self.graph.set_attribute(owner, key.as_bytes(), setting))
    }

    fn set_frontend_attribute(&mut self, owner: Option<u32>, key: &str, text: Option<&str>) -> PyResult<()> {
        let value = text.map(str::as_bytes);
        self.owner(owner).map(|owner| self.graph.set_frontend_attribute(owner, key.as_bytes(), value))
    }

    fn rename(&mut self, owner: Option<u32>, name: &str) -> PyResult<()> {
        self.owner(owner).map(|owner| match owner {
            Some(id) => self.graph.rename(id, name.as_bytes()),
            None => self.graph.rename_module(name.as_bytes()),
        })
    }

    fn rename_computation(&mut self, id: u32, name: &str) -> PyResult<()> {
        self.computation(id).map(|id| self.graph.rename_computation(id, name.as_bytes()))
    }

    fn replace_uses(&mut self, old: u32, new: u32) -> PyResult<()> {
        let (old, new) = (self.one(old)?, self.one(new)?);
        checked(self.graph.replace_uses(old, new))
    }

    fn set_operands(&mut self, id: u32, operands: Vec<u32>) -> PyResult<()> {
        let (id, operands) = (self.one(id)?, self.all(operands)?);
        checked(self.graph.choose_operands(id, &operands))
    }

    fn remove(&mut self, id: u32) -> PyResult<()> {
        let id = self.one(id)?;
        checked(self.graph.remove_unused(id))
    }

    fn set_root(&mut self, id: u32) -> PyResult<()> {
        let id = self.one(id)?;
        checked(self.graph.choose_root(id))
    }

    fn set_control_predecessors(&mut self, id: u32, predecessors: Vec<u32>) -> PyResult<()> {
        let (id, predecessors) = (self.present(id)?, self.all(predecessors)?);
        checked(self.graph.set_control_predecessors(id, &predecessors))
    }

    fn move_line(&mut self, id: u32, anchor: u32, is_after: bool) -> PyResult<()> {
        let (id, anchor) = (self.one(id)?, self.one(anchor)?);
        checked(self.graph.move_line(id, anchor, is_after))
    }

    /// The two tables say what some names in the text stand for.
    fn add(
        &mut self,
        computation: u32,
        text: &str,
        instructions: HashMap<String, u32>,
        computations: HashMap<String, u32>,
    ) -> PyResult<u32> {
        let (parent, mut bindings) = (self.computation(computation)?, Bindings::default());
        for (name, id) in instructions {
            bindings.instructions.insert(name.into(), self.one(id)?);
        }
        for (name, id) in computations {
            bindings.computations.insert(name.into(), self.computation(id)?);
        }
        checked(self.graph.add_text(parent, text.as_bytes(), &bindings)).map(|id| id.0)
    }

    fn add_computation(&mut self, text: &str) -> PyResult<u32> {
        checked(self.graph.add_computation_text(text.as_bytes())).map(|id| id.0)
    }

    fn add_empty_computation(&mut self, name: &str) -> PyResult<u32> {
        checked(self.graph.add_empty_computation(name.as_bytes())).map(|id| id.0)
    }

    fn clear(&mut self, computation: u32) -> PyResult<()> {
        self.computation(computation).map(|id| self.graph.clear(id))
    }

    fn copy(&mut self, id: u32, name: Option<&str>) -> PyResult<u32> {
        let id = self.one(id)?;
        checked(self.graph.copy(id, name.map(str::as_bytes))).map(|id| id.0)
    }

    fn inline(&mut self, id: u32, branch: Option<u16>) -> PyResult<u32> {
        let id = self.one(id)?;
        checked(self.graph.inline(id, branch.map(usize::from))).map(|id| id.0)
    }

    fn write<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        written(py, self.module.get(), &self.graph, false)
    }
}

pub fn register(core: &Bound<'_, PyModule>) -> PyResult<()> {
    core.add_class::<Graph>()?;
    core.add_function(wrap_pyfunction!(tidied, core)?)?;
    core.add_function(wrap_pyfunction!(cut_to, core)?)?;
    core.add_function(wrap_pyfunction!(is_string_attribute, core)?)?;
    core.add_function(wrap_pyfunction!(is_one_value, core)?)?;
    core.add_function(wrap_pyfunction!(extracted, core)?)
}
