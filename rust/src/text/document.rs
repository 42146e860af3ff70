//! A module together with its text, and the indexes that are built when first needed.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use crate::ir::metadata::Metadata;
use crate::ir::{Attributes, ComputationId, InstructionId, Module, Run, Text, Value};
use crate::schema::Key;
use crate::source::Source;
use crate::source::diagnostic::{Diagnostic, Result};
use crate::text::normalize::{Callees, Normal};
use crate::text::parser::metadata_at;
use crate::text::printer::{Fingerprints, Options, Printer};

pub struct Document {
    pub source: Arc<Source>,
    pub module: Module,
    normal: OnceLock<Normal>,
    fingerprints: OnceLock<Result<Fingerprints>>,
    users: OnceLock<Referrers>,
    callees: OnceLock<Callees>,
    callers: OnceLock<Referrers>,
    instructions_by_name: OnceLock<Vec<u64>>,
    computations_by_name: OnceLock<Vec<u64>>,
}

/// For each target, the instructions that refer to it: each once, in source order.
struct Referrers {
    runs: Vec<Run>,
    referrers: Vec<InstructionId>,
}

impl Referrers {
    /// `references` are in source order, each with the index of its target.
    fn new(count: usize, references: impl Iterator<Item = (InstructionId, usize)> + Clone) -> Self {
        let (mut runs, mut total) = (vec![Run::default(); count], 0);
        references.clone().for_each(|(_, target)| runs[target].len += 1);
        for run in &mut runs {
            (*run, total) = (Run { start: total, len: 0 }, total + run.len);
        }
        let mut referrers = vec![InstructionId(0); total as usize];
        references.for_each(|(id, target)| {
            let run = &mut runs[target];
            if referrers[run.range()].last() != Some(&id) {
                referrers[run.range().end] = id;
                run.len += 1;
            }
        });
        Self { runs, referrers }
    }

    fn of(&self, target: usize) -> &[InstructionId] {
        &self.referrers[self.runs[target].range()]
    }
}

/// The indices from `first` on that have this name, in order. The index holds each under its name's hash.
fn look_up<'a>(
    index: &'a OnceLock<Vec<u64>>,
    count: usize,
    name_of: impl Fn(u32) -> &'a [u8],
    name: &'a [u8],
    first: u32,
) -> impl Iterator<Item = u32> {
    static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);
    let key = |name: &[u8], id: u32| HASHER.hash_one(name) << 32 | u64::from(id);
    let sorted = index.get_or_init(|| {
        let mut keys: Vec<_> = (0..count as u32).map(|id| key(name_of(id), id)).collect();
        keys.sort_unstable();
        keys
    });
    let name = name.strip_prefix(b"%").unwrap_or(name);
    let (low, high) = (key(name, first), key(name, u32::MAX));
    let alike =
        sorted[sorted.partition_point(|&each| each < low)..].iter().take_while(move |&&each| each <= high);
    alike.map(|&each| each as u32).filter(move |&id| name_of(id) == name)
}

impl Document {
    pub fn new(source: Arc<Source>, module: Module) -> Self {
        Self {
            source,
            module,
            normal: OnceLock::new(),
            fingerprints: OnceLock::new(),
            users: OnceLock::new(),
            callees: OnceLock::new(),
            callers: OnceLock::new(),
            instructions_by_name: OnceLock::new(),
            computations_by_name: OnceLock::new(),
        }
    }

    #[inline]
    pub fn text(&self) -> &[u8] {
        self.source.bytes()
    }

    pub fn normal(&self) -> &Normal {
        self.normal.get_or_init(|| Normal::new(&self.module, self.text()))
    }

    pub fn printer(&self, options: Options) -> Printer<'_> {
        Printer::new(&self.module, self.text(), self.normal(), options)
    }

    pub fn fingerprints(&self) -> Result<&Fingerprints> {
        self.fingerprints
            .get_or_init(|| Fingerprints::new(&self.module, self.text(), self.normal()))
            .as_ref()
            .map_err(Diagnostic::clone)
    }

    #[inline]
    pub fn instruction_name(&self, id: InstructionId) -> &[u8] {
        self.module.spelling(self.module[id].name, self.text())
    }

    pub fn computation_name(&self, id: ComputationId) -> &[u8] {
        self.module.spelling(self.module[id].name, self.text())
    }

    pub fn opcode_name(&self, id: InstructionId) -> &[u8] {
        self.module.opcode_name(&self.module[id], self.text())
    }

    pub fn users(&self, id: InstructionId) -> &[InstructionId] {
        let module = &self.module;
        let uses = |user| module.operands(user).map(move |operand| (user, operand.index()));
        let build = || Referrers::new(module.instructions.len(), module.instruction_ids().flat_map(uses));
        self.users.get_or_init(build).of(id.index())
    }

    pub fn callees(&self) -> &Callees {
        self.callees.get_or_init(|| Callees::new(&self.module))
    }

    pub fn callers(&self, id: ComputationId) -> &[InstructionId] {
        let build = || {
            let mut calls = self.callees().all().to_vec();
            calls.sort_unstable_by_key(|call| call.0);
            let calls = calls.iter().map(|&(caller, callee)| (caller, callee.index()));
            Referrers::new(self.module.computations.len(), calls)
        };
        self.callers.get_or_init(build).of(id.index())
    }

    fn instructions_from<'a>(&'a self, name: &'a [u8], first: u32) -> impl Iterator<Item = u32> {
        let name_of = |index| self.instruction_name(InstructionId(index));
        look_up(&self.instructions_by_name, self.module.instructions.len(), name_of, name, first)
    }

    pub fn instructions_named<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = InstructionId> {
        self.instructions_from(name, 0).map(InstructionId)
    }

    /// The first index in `within` that has this name.
    pub fn instruction_named(&self, name: &[u8], within: Range<u32>) -> Option<u32> {
        self.instructions_from(name, within.start).next().filter(|index| within.contains(index))
    }

    pub fn computation_named(&self, name: &[u8], within: Range<u32>) -> Option<u32> {
        let name_of = |index| self.computation_name(ComputationId(index));
        look_up(&self.computations_by_name, self.module.computations.len(), name_of, name, within.start)
            .next()
            .filter(|index| within.contains(index))
    }

    /// The value of an attribute that holds a string, or nothing.
    pub fn string(&self, id: InstructionId, key: Key) -> Cow<'_, [u8]> {
        self.module.attributes(id).text(key).unwrap_or_default().decode(self.text())
    }

    /// One of the `frontend_attributes=` among these attributes.
    #[inline]
    pub fn dictionary_entry(&self, attrs: Attributes<'_>, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let Some(Value::Dictionary(entries)) = attrs.stored(Key::FrontendAttributes) else { return None };
        let found = entries.binary_search_by_key(&key, |entry| entry.0.of(self.text())).ok()?;
        Some(entries[found].1.decode(self.text()))
    }

    #[inline]
    pub fn frontend_attribute(&self, id: InstructionId, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        self.dictionary_entry(self.module.attributes(id), key)
    }

    /// The id of its innermost frame, or 0 if that contradicts the line written beside it. The optimised protos
    /// of JAX 0.8 have the right lines, and ids that belong to another table.
    pub fn frame_id(&self, metadata: &Metadata) -> i32 {
        let tables = &self.module.stack_frames;
        let frame = || tables.resolve(tables.frame(metadata.stack_frame_id)?);
        if metadata.source_line > 0 && frame().is_some_and(|it| it.0.line != metadata.source_line) {
            return 0;
        }
        metadata.stack_frame_id
    }

    /// The file and line of the first frame that `stack` gives.
    pub fn innermost_frame(&self, metadata: &Metadata) -> Option<(Text, i32)> {
        let tables = &self.module.stack_frames;
        match tables.frame(self.frame_id(metadata)) {
            Some(frame) => tables.resolve(frame).map(|(location, file, _)| (file, location.line)),
            None => (!metadata.source_file.is_empty(self.text()))
                .then_some((metadata.source_file, metadata.source_line)),
        }
    }

    #[inline]
    pub fn metadata(&self, id: InstructionId) -> Metadata {
        self.module
            .attributes(id)
            .get(Key::Metadata)
            .map(|attr| metadata_at(self.text(), attr.payload))
            .unwrap_or_default()
    }

    /// The file, line and function of each frame, innermost first, from either encoding.
    pub fn stack(&self, metadata: &Metadata) -> impl Iterator<Item = (Text, i32, Text)> {
        let (tables, id) = (&self.module.stack_frames, self.frame_id(metadata));
        let is_inline = tables.frame(id).is_none() && !metadata.source_file.is_empty(self.text());
        let inline = is_inline.then_some((metadata.source_file, metadata.source_line, Text::default()));
        inline
            .into_iter()
            .chain(tables.stack(id).map(|(location, file, function)| (file, location.line, function)))
    }
}
