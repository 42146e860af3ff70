//! Makes the rows of `hlofast.analysis`, which are frozen dataclasses, by setting each field under its name.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use pyo3::{PyTypeInfo, intern};

use super::hlo::module::Module;
use super::text::to_str;
use super::upcalls;
use crate::analysis::calls::Runs;
use crate::ir::InstructionId;

/// Sets fields of a row, as in `set!(row, bytes: 8, kind: "all-gather")`.
macro_rules! set {
    ($row:expr, $($field:ident: $value:expr),* $(,)?) => {
        $($row.set(pyo3::intern!($row.object.py(), stringify!($field)), $value)?;)*
    };
}
pub(super) use set;

/// A class of rows. Its constructor would do the same as this in twice the time.
pub struct Rows<'py> {
    class: Bound<'py, PyType>,
    new: Bound<'py, PyAny>,
    set: Bound<'py, PyAny>,
}

impl<'py> Rows<'py> {
    pub fn new(class: Bound<'py, PyType>) -> PyResult<Self> {
        let (py, object) = (class.py(), PyAny::type_object(class.py()));
        let (new, set) =
            (object.getattr(intern!(py, "__new__"))?, object.getattr(intern!(py, "__setattr__"))?);
        Ok(Self { class, new, set })
    }

    /// One with no field set.
    pub fn blank(&self) -> PyResult<Row<'_, 'py>> {
        Ok(Row { object: self.new.call1((&self.class,))?, set: &self.set })
    }
}

pub struct Row<'r, 'py> {
    pub object: Bound<'py, PyAny>,
    set: &'r Bound<'py, PyAny>,
}

impl<'py> Row<'_, 'py> {
    pub fn set(&self, field: &Bound<'py, PyString>, value: impl IntoPyObject<'py>) -> PyResult<()> {
        self.set.call1((&self.object, field, value)).map(drop)
    }

    /// The fields of a `Visit` beside its instruction.
    pub fn set_runs(&self, runs: &Runs) -> PyResult<()> {
        match u64::try_from(&runs.times) {
            Ok(times) => self.set(intern!(self.object.py(), "assumed_executions"), times)?,
            Err(_) => self.set(intern!(self.object.py(), "assumed_executions"), &runs.times)?,
        }
        set!(self, basis: runs.basis.name(), conditional: runs.is_conditional, fused: runs.is_fused);
        Ok(())
    }

    /// The fields that say where an instruction is from.
    pub fn set_origin(&self, module: &Module, id: InstructionId) -> PyResult<()> {
        let (source, op_name, is_guess) = origin_of(self.object.py(), module, id)?;
        set!(self, source: source, op_name: op_name, source_is_guess: is_guess);
        Ok(())
    }
}

/// The stack from the user's line outwards, the op_name, and whether the stack is a guess.
pub type OriginFields<'py> = (Bound<'py, PyAny>, Bound<'py, PyString>, bool);

pub fn origin_of<'py>(py: Python<'py>, module: &Module, id: InstructionId) -> PyResult<OriginFields<'py>> {
    let (op_name, holder, is_guess) = module.model().origins().of(&module.document, id);
    Ok((users_stack(py, module, holder)?, to_str(py, &op_name), is_guess))
}

/// The stack that this very instruction has, from the user's line outwards.
pub fn users_stack<'py>(
    py: Python<'py>,
    module: &Module,
    holder: Option<InstructionId>,
) -> PyResult<Bound<'py, PyAny>> {
    let metadata = holder.map(|holder| module.document.metadata(holder)).unwrap_or_default();
    match module.model().origins().library_depth(&module.document, &metadata) {
        0 => module.stack(py, &metadata),
        depth => module.users_stacks.get_or_make(py, &metadata.stack_frame_id, || {
            upcalls::USERS_STACK.call(py, (module.stack(py, &metadata)?, depth))
        }),
    }
}
