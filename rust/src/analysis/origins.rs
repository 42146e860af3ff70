//! Where in the user's program an instruction comes from, also when its own metadata does not say.

use std::borrow::Cow;
use std::sync::Arc;

use super::frames::UsersFrames;
use super::wrappers::{bound_operands, previous_step};
use crate::ir::metadata::Metadata;
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::{Cost, Key, Opcode, Traits};
use crate::source::limits::MAX_NESTING;
use crate::text::document::Document;

/// A function that is nested deeper than this keeps its own relative names.
pub const MAX_PREFIX_BYTES: usize = 2000;
/// How many instructions are asked for one source, so that long chains without metadata stay linear.
const MAX_STEPS: usize = 12;

/// The instruction whose metadata stands for another's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MetadataSource {
    pub id: InstructionId,
    /// Whether it is only nearby: one line of several in a fusion, an operand, or the enclosing call.
    pub is_guess: bool,
}

/// What the one chain of callers around a computation says.
#[derive(Clone, Default)]
struct Context {
    /// The op_name of the innermost call.
    prefix: Option<Arc<[u8]>>,
    caller: Option<InstructionId>,
}

pub struct Origins {
    frames: UsersFrames,
    contexts: Vec<Context>,
    /// For each computation, the instruction in it that best tells where it is from.
    bodies: Vec<std::sync::OnceLock<Option<MetadataSource>>>,
}

/// Until a call is inlined, JAX names the instructions of its callee relative to it.
pub fn under<'n>(prefix: &[u8], name: Cow<'n, [u8]>) -> Cow<'n, [u8]> {
    let top = prefix.split(|&byte| byte == b'/').next().unwrap_or_default();
    if prefix.is_empty() || name.strip_prefix(top).is_some_and(|rest| rest.starts_with(b"/")) {
        return name;
    }
    [prefix, b"/", &name].concat().into()
}

pub fn written_op_name(document: &Document, id: InstructionId) -> Cow<'_, [u8]> {
    document.metadata(id).op_name.decode(document.text())
}

/// The file and line of the innermost frame, which may be a library's.
pub fn written_line(document: &Document, id: InstructionId) -> Option<(Cow<'_, [u8]>, i32)> {
    let (file, line) = document.innermost_frame(&document.metadata(id))?;
    Some((file.decode(document.text()), line))
}

/// The computation that stands in the place of a fusion, an async start or an offload.
fn body_of(module: &Module, id: InstructionId) -> Option<ComputationId> {
    let opcode = module[id].opcode;
    let is_inlined = opcode.has(Traits::RUNS_CALLEES) && !opcode.has(Traits::CONTROL_FLOW)
        || module.attributes(id).has(Key::CalledComputations);
    module.callees(id).next().filter(|_| is_inlined)
}

/// What the compiler adds, such as a copy, has no op_name, and belongs with the value that it is given.
fn given_values(document: &Document, id: InstructionId) -> impl Iterator<Item = InstructionId> {
    let first_operand = move |&each: &InstructionId| {
        let first =
            document.module.operands(each).next().or_else(|| bound_operands(document, each).first().copied());
        first.filter(|_| written_op_name(document, each).is_empty())
    };
    std::iter::successors(Some(id), first_operand).skip(1).take(MAX_STEPS)
}

/// How well an instruction stands for the fusion that holds it.
fn weight(opcode: Opcode) -> u8 {
    if opcode.has(Traits::COLLECTIVE)
        || matches!(opcode.cost(), Cost::Dot | Cost::RaggedDot | Cost::Convolution)
    {
        3
    } else if opcode.has(Traits::BOOKKEEPING) {
        0
    } else if opcode.has(Traits::REPACKS) || opcode == Opcode::Broadcast {
        1
    } else {
        2
    }
}

impl Origins {
    /// `libraries` are the folders and files that the user counts as libraries too.
    pub fn new(document: &Document, libraries: &[String]) -> Self {
        let (module, count) = (&document.module, document.module.computations.len());
        let callees = document.callees();
        let mut caller_counts = vec![0u32; count];
        let frames = UsersFrames::new(&module.stack_frames, document.text(), libraries);
        let mut origins = Self { frames, contexts: vec![Context::default(); count], bodies: Vec::new() };
        origins.bodies.resize_with(count, Default::default);
        for &(caller, callee) in module.computation_ids().flat_map(|id| callees.of(id)) {
            let known = origins.contexts[callee.index()].caller.replace(caller);
            caller_counts[callee.index()] += u32::from(known != Some(caller));
        }
        for id in module.computation_ids().rev() {
            let caller = origins.contexts[id.index()].caller.filter(|_| caller_counts[id.index()] == 1);
            origins.contexts[id.index()] =
                caller.map(|caller| origins.context_under(document, caller)).unwrap_or_default();
        }
        origins
    }

    fn context_under(&self, document: &Document, caller: InstructionId) -> Context {
        let mut context = self.contexts[document.module.parent(caller).index()].clone();
        let outer = context.prefix.as_deref().unwrap_or_default();
        if document.module[caller].opcode == Opcode::Call && outer.len() < MAX_PREFIX_BYTES {
            let name = written_op_name(document, caller);
            if !name.is_empty() {
                context.prefix = Some(under(outer, name).into());
            }
        }
        Context { caller: Some(caller), ..context }
    }

    /// How many frames of libraries lie inside the user's line, in the stack that this metadata names.
    pub fn library_depth(&self, document: &Document, metadata: &Metadata) -> usize {
        self.frames.of(document.frame_id(metadata)).map_or(0, |frame| frame.depth)
    }

    /// The file and line that answers name, if the instruction's own metadata has a stack.
    pub fn users_line<'d>(&self, document: &'d Document, id: InstructionId) -> Option<(Cow<'d, [u8]>, i32)> {
        let mut metadata = document.metadata(id);
        if let Some(frame) = self.frames.of(document.frame_id(&metadata)) {
            (metadata.stack_frame_id, metadata.source_line) = (frame.id, 0);
        }
        let (file, line) = document.innermost_frame(&metadata)?;
        Some((file.decode(document.text()), line))
    }

    /// The one instruction that calls this computation, if there is just one.
    pub fn sole_caller(&self, id: ComputationId) -> Option<InstructionId> {
        self.contexts[id.index()].caller
    }

    /// The root if it has a source, and else the last of the weightiest instructions that have one.
    fn in_body(&self, document: &Document, body: ComputationId, depth: usize) -> Option<MetadataSource> {
        let module = &document.module;
        let search = || {
            let source = |id| self.within(document, id, depth + 1);
            if let Some(root) = source(module.root(body)) {
                return Some(root);
            }
            let working = module.body(body).filter(|&id| weight(module[id].opcode) > 0);
            let found: Vec<_> =
                working.filter_map(|id| Some((weight(module[id].opcode), source(id)?))).collect();
            let best = found.iter().max_by_key(|entry| entry.0)?.1;
            let line = self.users_line(document, best.id);
            let differs = found.iter().any(|entry| self.users_line(document, entry.1.id) != line);
            Some(MetadataSource { id: best.id, is_guess: best.is_guess || differs })
        };
        *self.bodies[body.index()].get_or_init(search)
    }

    fn within(&self, document: &Document, id: InstructionId, depth: usize) -> Option<MetadataSource> {
        if document.innermost_frame(&document.metadata(id)).is_some() {
            return Some(MetadataSource { id, is_guess: false });
        }
        self.in_body(document, body_of(&document.module, id).filter(|_| depth < MAX_STEPS)?, depth)
    }

    /// Its own source, or that of the work which it stands for.
    pub fn direct_source(&self, document: &Document, id: InstructionId) -> Option<MetadataSource> {
        let steps = std::iter::successors(Some(id), |&step| previous_step(&document.module, step));
        steps.take(MAX_STEPS).find_map(|step| self.within(document, step, 0))
    }

    pub fn source(&self, document: &Document, id: InstructionId) -> Option<MetadataSource> {
        let module = &document.module;
        let guess = |id| MetadataSource { id, is_guess: true };
        let caller = |&inner: &InstructionId| self.sole_caller(module.parent(inner));
        let mut callers = std::iter::successors(Some(id), caller).skip(1).take(MAX_NESTING as usize);
        let has_source = |&id: &InstructionId| document.innermost_frame(&document.metadata(id)).is_some();
        let from_operand = || given_values(document, id).find_map(|each| self.direct_source(document, each));
        self.direct_source(document, id)
            .or_else(|| from_operand().map(|holder| guess(holder.id)))
            .or_else(|| callers.find(has_source).map(guess))
    }

    /// As it is written, on the instruction or on the work that it stands for.
    pub fn direct_op_name<'d>(&self, document: &'d Document, id: InstructionId) -> Cow<'d, [u8]> {
        let module = &document.module;
        let inwards = |&each: &InstructionId| {
            previous_step(module, each).or_else(|| Some(module.root(body_of(module, each)?)))
        };
        let stand_ins = std::iter::successors(Some(id), inwards).take(MAX_STEPS);
        let in_body = std::iter::once(id).filter_map(|id| self.in_body(document, body_of(module, id)?, 0));
        let mut names =
            stand_ins.chain(in_body.map(|holder| holder.id)).map(|each| written_op_name(document, each));
        names.find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// For an instruction that has no op_name, that of the value which it is given.
    pub fn borrowed_op_name<'d>(&self, document: &'d Document, id: InstructionId) -> Option<Cow<'d, [u8]>> {
        given_values(document, id).map(|each| self.op_name(document, each)).find(|name| !name.is_empty())
    }

    /// The op_name, the instruction whose source stands for this one's, and whether they are a guess.
    pub fn of<'d>(
        &self,
        document: &'d Document,
        id: InstructionId,
    ) -> (Cow<'d, [u8]>, Option<InstructionId>, bool) {
        let (holder, own) = (self.source(document, id), self.op_name(document, id));
        let borrowed = own.is_empty().then(|| self.borrowed_op_name(document, id)).flatten();
        let is_guess = holder.map_or(borrowed.is_some(), |holder| holder.is_guess);
        (borrowed.unwrap_or(own), holder.map(|holder| holder.id), is_guess)
    }

    /// The instructions that have this op_name once inlined. In a function with several callers only the
    /// end of the name is known, and so such instructions count only if there are no others.
    pub fn named_as(&self, document: &Document, wanted: &[u8]) -> Vec<InstructionId> {
        let (mut whole, mut endings) = (Vec::new(), Vec::new());
        let last = wanted.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        for id in
            document.module.instruction_ids().filter(|&id| written_op_name(document, id).ends_with(last))
        {
            match wanted.strip_suffix(&*self.op_name(document, id)) {
                Some([]) => whole.push(id),
                Some([.., b'/']) => endings.push(id),
                _ => {}
            }
        }
        if whole.is_empty() { endings } else { whole }
    }

    /// Completed from the calls around it, as inlining would complete it.
    pub fn op_name<'d>(&self, document: &'d Document, id: InstructionId) -> Cow<'d, [u8]> {
        let name = self.direct_op_name(document, id);
        match &self.contexts[document.module.parent(id).index()].prefix {
            Some(prefix) if !name.is_empty() => under(prefix, name),
            _ => name,
        }
    }
}
