//! `Module`, which owns a document and what Python has made of it.

use std::sync::OnceLock;

use hashbrown::HashMap;
use prost::Message;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use super::computation::Computation;
use super::instruction::Instruction;
use super::pickling::{ASSIGNMENT, ASSUMPTIONS, BEYOND_TEXT, FRAGMENT, PICKLE_VERSION, SIGNATURE};
use super::printing::{options_of, printed};
use super::sequences::{Computations, Instructions};
use super::values;
use super::verifying;
use crate::analysis::assumptions::Assumptions;
use crate::analysis::{Caches, Model};
use crate::formats::assignment::Unread;
use crate::formats::proto::messages::BeyondText;
use crate::formats::proto::write::Writer;
use crate::ir::metadata::Metadata;
use crate::ir::{InstructionId, Text};
use crate::python::arrays::Signature;
use crate::python::cache::Cache;
use crate::python::text::to_str;
use crate::python::upcalls;
use crate::schema::Opcode;
use crate::source::diagnostic::{shown, suggestion};
use crate::text::document::Document;

/// A parsed HLO module. It never changes, so threads may share it.
#[pyclass(frozen, weakref, module = "hlofast")]
pub struct Module {
    pub document: std::sync::Arc<Document>,
    analyses: Caches,
    /// What its proto held that text has no spelling for.
    pub beyond_text: Option<BeyondText>,
    /// XLA's buffer assignment, if the dump had one. It is set before anyone else sees the module.
    pub assignment: OnceLock<Unread>,
    /// The shardings that JAX gave with a compiled program. They too are set before anyone else sees it.
    pub signature: OnceLock<Signature>,
    path: Option<String>,
    /// Its place among several modules in one text.
    position: Option<usize>,
    attrs: PyOnceLock<Py<PyAny>>,
    /// Python's sharding values, by the index of the written one and the count of leaves it is spread over.
    pub shardings: Cache<(u32, usize)>,
    /// Tuples of `Frame`, by stack frame id.
    stacks: Cache<i32>,
    /// The same from the user's line outwards, for the stacks that end in a library.
    pub users_stacks: Cache<i32>,
}

impl Module {
    pub fn new(document: Document, path: Option<String>, position: Option<usize>) -> Self {
        Self::sharing(document.into(), path, position)
    }

    /// The same module, with other answers.
    pub fn assuming(&self, assumptions: Assumptions) -> Self {
        Self {
            analyses: Caches::assuming(assumptions),
            beyond_text: self.beyond_text.clone(),
            assignment: self.assignment.clone(),
            signature: self.signature.clone(),
            ..Self::sharing(self.document.clone(), self.path.clone(), self.position)
        }
    }

    fn sharing(document: std::sync::Arc<Document>, path: Option<String>, position: Option<usize>) -> Self {
        Self {
            document,
            analyses: Caches::default(),
            beyond_text: None,
            assignment: OnceLock::new(),
            signature: OnceLock::new(),
            path,
            position,
            attrs: PyOnceLock::new(),
            shardings: Cache::default(),
            stacks: Cache::default(),
            users_stacks: Cache::default(),
        }
    }

    pub fn model(&self) -> Model<'_> {
        Model::new(&self.document, &self.analyses)
    }

    /// The Python stack that the metadata names, innermost frame first.
    pub fn stack<'py>(&self, py: Python<'py>, metadata: &Metadata) -> PyResult<Bound<'py, PyAny>> {
        let string = |text: Text| to_str(py, &text.decode(self.document.text()));
        let frame =
            |(file, line, function)| upcalls::FRAME.named_tuple(py, (string(file), line, string(function)));
        let make = || values::tuple_of(py, self.document.stack(metadata), frame).map(Bound::into_any);
        match self.document.module.stack_frames.frame(self.document.frame_id(metadata)) {
            Some(_) => self.stacks.get_or_make(py, &metadata.stack_frame_id, make),
            None => make(),
        }
    }

    /// The text that edits change, and this module's part of it. One module of several is cut from the
    /// text without its log prefixes, which can be told only in the whole.
    pub fn editable_text(&self) -> (&[u8], crate::source::Span) {
        let given = self.document.source.given();
        match self.position {
            Some(_) => (self.document.text(), self.document.module.text),
            None => (given, crate::source::Span::new(0, given.len())),
        }
    }

    fn encoded_beyond_text(&self) -> Vec<u8> {
        self.beyond_text.as_ref().map(Message::encode_to_vec).unwrap_or_default()
    }

    fn own_text(&self) -> &[u8] {
        let given = self.document.source.given();
        if self.position.is_some() { self.document.module.text.of(given) } else { given }
    }
}

/// A `str` to compare with, or a compiled pattern to search for.
enum Wanted<'py> {
    Text(PyBackedStr),
    Pattern(Bound<'py, PyAny>),
}

impl<'py> Wanted<'py> {
    fn new(wanted: Option<Bound<'py, PyAny>>) -> PyResult<Option<Self>> {
        wanted
            .map(|wanted| {
                wanted.extract().map(Self::Text).or_else(|_| wanted.getattr("search").map(Self::Pattern))
            })
            .transpose()
    }

    fn accepts(&self, subject: &[u8], compare: fn(&[u8], &[u8]) -> bool) -> PyResult<bool> {
        match self {
            Self::Text(text) => Ok(compare(subject, text.as_bytes())),
            Self::Pattern(search) => Ok(!search.call1((to_str(search.py(), subject),))?.is_none()),
        }
    }
}

#[pymethods]
impl Module {
    /// The name in the header.
    #[getter]
    fn name<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        to_str(py, self.document.module.spelling(self.document.module.name, self.document.text()))
    }

    /// The number that XLA gave it, as in `module_0007`. Only a proto holds one; otherwise it is None.
    #[getter]
    fn id(&self) -> Option<i64> {
        self.beyond_text.as_ref().map(|fields| fields.id)
    }

    /// The source, untouched.
    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        to_str(py, self.own_text())
    }

    /// The file that the module was loaded from, or None.
    #[getter]
    fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// Whether it was read as a part of a module, in which operands and callees may be missing.
    #[getter]
    fn is_fragment(&self) -> bool {
        self.document.module.is_fragment
    }

    /// The computation marked `ENTRY`, or else the last.
    #[getter]
    fn entry(this: &Bound<'_, Self>) -> Computation {
        Computation { module: this.clone().unbind(), id: this.get().document.module.entry }
    }

    /// The attributes written in the header, as a read-only mapping to typed values.
    #[getter]
    fn attrs<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let attrs =
            this.get().attrs.get_or_try_init(py, || values::attributes(this, None).map(Bound::unbind))?;
        Ok(attrs.bind(py).clone())
    }

    /// Every computation, callees first: a lazy sequence that also takes names.
    #[getter]
    fn computations(this: &Bound<'_, Self>) -> Computations {
        Computations {
            module: this.clone().unbind(),
            range: 0..this.get().document.module.computations.len() as u32,
        }
    }

    /// Every instruction, those that sugar stands for included: a lazy sequence that also takes names.
    #[getter]
    fn instructions(this: &Bound<'_, Self>) -> Instructions {
        Instructions {
            module: this.clone().unbind(),
            range: 0..this.get().document.module.instructions.len() as u32,
        }
    }

    /// The instructions that meet every condition given.
    ///
    /// `opcode` is one opcode or several. `name` is a whole name, and `op_name` any part of the
    /// metadata's `op_name`; either may be a compiled regular expression, which is searched for.
    #[pyo3(signature = (opcode = None, name = None, op_name = None))]
    fn find<'py>(
        this: &Bound<'py, Self>,
        opcode: Option<Bound<'py, PyAny>>,
        name: Option<Bound<'py, PyAny>>,
        op_name: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Instruction>> {
        let (document, name, op_name) = (&this.get().document, Wanted::new(name)?, Wanted::new(op_name)?);
        let opcodes: Option<Vec<PyBackedStr>> = match opcode {
            Some(one) if one.is_instance_of::<PyString>() => Some(vec![one.extract()?]),
            Some(several) => Some(
                several.try_iter()?.map(|each| each?.extract::<PyBackedStr>()).collect::<PyResult<_>>()?,
            ),
            None => None,
        };
        for opcode in opcodes.iter().flatten() {
            warn_if_unknown(this.py(), document, opcode)?;
        }
        let candidates: Box<dyn Iterator<Item = InstructionId>> = match &name {
            Some(Wanted::Text(name)) => Box::new(document.instructions_named(name.as_bytes())),
            Some(Wanted::Pattern(_)) | None => Box::new(document.module.instruction_ids()),
        };
        let mut found = Vec::new();
        for id in candidates {
            let is_named = |wanted: &Wanted<'_>| {
                wanted.accepts(document.instruction_name(id), |name, wanted| {
                    name == wanted.strip_prefix(b"%").unwrap_or(wanted)
                })
            };
            let is_within = |wanted: &Wanted<'_>| {
                wanted.accepts(&document.metadata(id).op_name.decode(document.text()), |whole, part| {
                    memchr::memmem::find(whole, part).is_some()
                })
            };
            if opcodes.as_ref().is_none_or(|opcodes| {
                opcodes.iter().any(|opcode| opcode.as_bytes() == document.opcode_name(id))
            }) && name.as_ref().map_or(Ok(true), is_named)?
                && op_name.as_ref().map_or(Ok(true), is_within)?
            {
                found.push(Instruction { module: this.clone().unbind(), id });
            }
        }
        Ok(found)
    }

    /// The instructions at which a pattern such as `convert(all-gather)` matches, in the order of the text.
    ///
    /// It sees through fusions, calls, bitcasts, tuples and async pairs, and `dot` is any product, unless
    /// `exact` is set. A bad pattern raises `ParseError`.
    #[pyo3(name = "match", signature = (pattern, *, exact = false))]
    fn matches(
        this: &Bound<'_, Self>,
        pattern: &Bound<'_, PyAny>,
        exact: bool,
    ) -> PyResult<Vec<Instruction>> {
        let found = crate::python::patterns::find(this.get(), pattern, exact)?;
        Ok(found.into_iter().map(|id| Instruction { module: this.clone().unbind(), id }).collect())
    }

    /// How many instructions have each opcode, the most frequent first.
    fn opcode_counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (mut known, mut unknown) = (vec![0usize; Opcode::ALL.len()], HashMap::new());
        for id in self.document.module.instruction_ids().filter(|&id| !self.document.module.is_missing(id)) {
            match self.document.module[id].opcode {
                Opcode::Unknown => *unknown.entry(self.document.opcode_name(id)).or_default() += 1,
                opcode => known[opcode as usize] += 1,
            }
        }
        let names = Opcode::ALL.iter().map(|opcode| opcode.name().as_bytes());
        let mut counts: Vec<_> = names.zip(known).filter(|entry| entry.1 > 0).chain(unknown).collect();
        counts.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
        pyo3::types::IntoPyDict::into_py_dict(
            counts.into_iter().map(|(name, count)| (to_str(py, name), count)),
            py,
        )
    }

    /// The text that XLA prints for this module.
    #[pyo3(signature = (options = None))]
    fn to_string<'py>(
        &self,
        py: Python<'py>,
        options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyString>> {
        let options = options_of(options)?;
        printed(py, py.detach(|| self.document.printer(options).print_module()))
    }

    /// A digest of the header and of all that the entry reaches, blind to names and metadata.
    fn fingerprint(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.document.fingerprints()).map(|all| all.of_module()).map_err(PyErr::from)
    }

    /// The faults that XLA's parser lets through, as a list of `Diagnostic`; empty when the module is sound.
    ///
    /// One float type may stand for another, as in compiled modules, unless `mixed_precision` is false.
    #[pyo3(signature = (mixed_precision = true))]
    fn verify<'py>(&self, py: Python<'py>, mixed_precision: bool) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.document.module.check_is_whole("faults be told from gaps")?;
        let faults = py.detach(|| verifying::faults(&self.document, mixed_precision));
        verifying::to_python(py, &self.document.source, faults)
    }

    /// A serialized `HloModuleProto` that XLA loads.
    ///
    /// A constant that was elided as `{...}` is a `ValueError`, unless `zeros_for_elided` puts zeros in its place.
    #[pyo3(signature = (*, zeros_for_elided = false))]
    fn to_proto<'py>(&self, py: Python<'py>, zeros_for_elided: bool) -> PyResult<Bound<'py, PyBytes>> {
        let document = &self.document;
        document.module.check_is_whole("a proto be written")?;
        let write = || {
            Writer::new(&document.module, document.text(), document.normal(), zeros_for_elided)
                .write_module_with(&self.encoded_beyond_text())
        };
        py.detach(write).map(|bytes| PyBytes::new(py, &bytes)).map_err(PyErr::from)
    }

    /// An editor, which collects changes and whose `apply()` gives a new module.
    fn edit<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.get().document.module.check_is_whole("edits be checked")?;
        upcalls::EDITOR.call(this.py(), (this,))
    }

    /// An instruction or a computation as a module of its own, with its callees and fresh parameters.
    ///
    /// `depth` is how many levels of an instruction's operands come along; None takes them all.
    #[pyo3(signature = (name, depth = Some(0)), text_signature = "($self, name, depth=0)")]
    fn extract<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyAny>,
        depth: Option<i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.get().document.module.check_is_whole("a part be extracted")?;
        upcalls::EXTRACT.call(this.py(), (this, name, depth))
    }

    /// A `pyarrow.Table` with one row per instruction.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        upcalls::TO_ARROW.call(this.py(), (this,))
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        upcalls::TO_HTML.call(this.py(), (this,))
    }

    /// How many bytes its text has, without making a string of it.
    #[getter]
    fn text_bytes(&self) -> usize {
        self.own_text().len()
    }

    /// NumPy arrays with one row per instruction, by id, each made when it is first asked for.
    fn columns<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        upcalls::COLUMNS.call(this.py(), (this,))
    }

    /// False only if every size is static.
    fn _may_be_dynamic(&self) -> bool {
        let module = &self.document.module;
        let mut is_seen = vec![false; module.shapes.len()];
        let first_uses = module
            .instructions
            .iter()
            .filter(|each| !std::mem::replace(&mut is_seen[each.shape.index()], true));
        // A tuple whose shape is inferred may share its parts, and have far more leaves than the text has bytes.
        let mut leaves_left = module.text.range().len();
        first_uses.map(|each| &module[each.shape]).any(|shape| {
            leaves_left = leaves_left.saturating_sub(shape.leaf_count());
            leaves_left == 0 || shape.leaves().iter().any(|leaf| leaf.dims.iter().any(|dim| dim.is_dynamic))
        })
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        let module = &self.document.module;
        format!(
            "<Module {}: {} computations, {} instructions>",
            self.name(py),
            module.computations.len(),
            module.instructions.len()
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let module = &self.document.module;
        let proto_order = module.is_from_proto.then(|| module.held.iter().map(|id| id.0).collect::<Vec<_>>());
        let extras = PyDict::new(py);
        if self.beyond_text.is_some() {
            extras.set_item(BEYOND_TEXT, PyBytes::new(py, &self.encoded_beyond_text()))?;
        }
        if let Some(assignment) = self.assignment.get() {
            extras.set_item(ASSIGNMENT, PyBytes::new(py, &assignment.encode_to_vec()))?;
        }
        if let Some(signature) = self.signature.get() {
            extras.set_item(SIGNATURE, PyBytes::new(py, &signature.encode_to_vec()))?;
        }
        if *self.model().assumptions() != Assumptions::default() {
            extras.set_item(ASSUMPTIONS, PyBytes::new(py, &self.model().assumptions().encode_to_vec()))?;
        }
        if module.is_fragment {
            extras.set_item(FRAGMENT, PyBytes::new(py, b""))?;
        }
        let state = (
            PICKLE_VERSION,
            PyBytes::new(py, self.document.source.given()),
            self.path(),
            self.position,
            proto_order,
            extras,
        );
        (upcalls::UNPICKLE.get(py)?, state).into_pyobject(py)
    }
}

/// A misspelled opcode would otherwise look like one that the module does not use.
fn warn_if_unknown(py: Python<'_>, document: &Document, opcode: &str) -> PyResult<()> {
    let is_written =
        || document.module.instruction_ids().any(|id| document.opcode_name(id) == opcode.as_bytes());
    if Opcode::from_name(opcode.as_bytes()).is_some() || is_written() {
        return Ok(());
    }
    let near = suggestion(opcode.as_bytes(), Opcode::ALL.iter().map(|known| known.name().as_bytes()));
    let message = format!("no opcode is named {}{near}", shown(opcode.as_bytes()));
    upcalls::WARN.call(py, (message,)).map(drop)
}
