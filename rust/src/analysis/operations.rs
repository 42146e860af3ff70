//! The logical operations of a module: what the program does, whatever instructions a backend spells it with.
//!
//! One all-gather may be a plain instruction, an async pair, a start around a fusion around it, or a copy in each
//! of ten TPU fusions. Each of these is one [`Operation`]. This file alone asks the backends about such forms.

use hashbrown::{HashMap, HashSet};

use super::Model;
use super::backends::{self, HOST_SPACE, Target, jax, tpu};
use super::origins::written_op_name;
use super::wrappers::{innermost, next_step, result_shape, without_start, wrapped};
use crate::ir::{Attr, InstructionId, Module, Shape, Value};
use crate::schema::{Cost, Key, Opcode, Traits};
use crate::source::diagnostic::Result;
use crate::source::limits::MAX_NESTING;
use crate::text::document::Document;

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// With the opcode of its plain form. A send and its recv are one, with the opcode `recv`.
    Collective(Opcode),
    /// A collective among TPU slices: its name, and the slices if they are known.
    BetweenSlices(String, Option<Vec<i64>>),
    ToHost,
    FromHost,
    Product,
    /// Any other work that has a start and a done.
    Async,
}

impl Kind {
    pub fn name(&self) -> &str {
        match self {
            Self::Collective(opcode) => opcode.name(),
            Self::BetweenSlices(name, _) => name,
            Self::ToHost => "to-host",
            Self::FromHost => "from-host",
            Self::Product => "product",
            Self::Async => "async",
        }
    }

    pub fn is_collective(&self) -> bool {
        matches!(self, Self::Collective(_) | Self::BetweenSlices(..))
    }

    pub fn is_host_transfer(&self) -> bool {
        matches!(self, Self::ToHost | Self::FromHost)
    }
}

#[derive(Debug, Clone)]
pub struct Operation {
    /// Where it begins: the inner instruction, or the outermost async start or fusion that stands for that.
    pub start: InstructionId,
    /// The instruction that gives its result. It is `start` if there is none, or none in the same computation.
    pub done: InstructionId,
    /// The instruction that has its attributes.
    pub inner: InstructionId,
    pub kind: Kind,
    /// What stands for it between `inner` and `start`, both included, from the inside out.
    pub wrappers: Vec<InstructionId>,
    /// What it gives or, for a transfer to the host, what it sends.
    pub shape: Shape,
    /// Whether other work is scheduled while it runs.
    pub is_overlapped: bool,
}

#[derive(Default)]
pub struct Operations {
    /// Those that run, in the order of their starts. Plain arithmetic has no record.
    pub all: Vec<Operation>,
    /// What communicates, or may, in a way that cannot be counted.
    pub uncounted: Vec<InstructionId>,
    /// The place in `all` of each instruction that does nothing but its operation.
    members: HashMap<InstructionId, u32>,
}

impl Operations {
    pub fn new(model: Model<'_>) -> Result<Self> {
        let (document, module, graph) = (model.document, model.module, model.calls()?);
        let uses_host = module.shapes.iter().any(is_on_host);
        let (mut operations, mut inner) = (Self::default(), Vec::new());
        let (mut collectives, mut transfers, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for computation in module.computation_ids().filter(|&id| graph.is_reached(id)) {
            let is_run = graph.runs(computation).is_some();
            for id in module.body(computation) {
                let opcode = module[id].opcode;
                let is_transfer = opcode.traits().contains(Traits::COMMUNICATION | Traits::ASYNC_START);
                if opcode.has(Traits::COLLECTIVE) || is_transfer {
                    let list = if opcode.has(Traits::COLLECTIVE) { &mut collectives } else { &mut transfers };
                    if is_run { list.push(id) } else { operations.uncounted.push(id) }
                } else if may_communicate(document, id) {
                    operations.uncounted.push(id);
                } else if !is_run {
                    continue;
                } else if is_product(document, id) {
                    inner.push((id, Kind::Product, module.shape(id)));
                } else if let Some((kind, shape)) = host_transfer(module, id, uses_host) {
                    inner.push((id, kind, shape));
                } else if opcode.has(Traits::ASYNC_START) {
                    starts.push(id);
                }
            }
        }
        let chain_ends = chain_ends(document, &collectives);
        for id in without_chain_copies(document, collectives) {
            inner.push((id, Kind::Collective(without_start(module[id].opcode)), result_shape(module, id)));
        }
        inner.extend(
            counted_transfers(document, &transfers).map(|(id, kind)| (id, kind, result_shape(module, id))),
        );
        for (id, kind, shape) in inner {
            for wrappers in wrappers_of(document, id) {
                if graph.runs(module.parent(wrappers[wrappers.len() - 1])).is_some() {
                    operations.all.push(operation(document, wrappers, kind.clone(), shape, &chain_ends));
                }
            }
        }
        let known: HashSet<_> =
            operations.all.iter().flat_map(|each| each.wrappers.iter().copied()).collect();
        for start in starts.into_iter().filter(|start| !known.contains(start)) {
            let mut wrappers = vec![innermost(document, start), start];
            wrappers.dedup();
            let shape = result_shape(module, wrappers[0]);
            operations.all.push(operation(document, wrappers, Kind::Async, shape, &chain_ends));
        }
        operations.all.sort_by_key(|each| each.start);
        operations.find_overlap(module);
        operations.index(document);
        Ok(operations)
    }

    /// The operation that an instruction starts, continues, ends or is wrapped in.
    pub fn of(&self, id: InstructionId) -> Option<&Operation> {
        self.members.get(&id).map(|&place| &self.all[place as usize])
    }

    fn index(&mut self, document: &Document) {
        let module = &document.module;
        for (place, operation) in (0..).zip(&self.all) {
            // Unless it is marked as the end, the last fusion of a TPU chain does other work too.
            let ends_chain =
                |&done: &InstructionId| module.callees(done).any(|fused| tpu::ends_chain(document, fused));
            let done = Some(operation.done).filter(|&done| done != operation.start).filter(ends_chain);
            let members = operation.wrappers.iter().copied().chain(async_steps(document, operation.start));
            self.members.extend(members.chain(done).map(|id| (id, place)));
        }
    }

    fn find_overlap(&mut self, module: &Module) {
        let working: Vec<_> = if self.all.iter().any(|each| each.start != each.done) {
            module.instruction_ids().filter(|&id| does_work(module[id].opcode)).collect()
        } else {
            Vec::new()
        };
        let is_product =
            |id: InstructionId| matches!(module[id].opcode.cost(), Cost::Dot | Cost::Convolution);
        for Operation { start, done, kind, is_overlapped, .. } in &mut self.all {
            let opcode = module[*start].opcode;
            *is_overlapped = if start != done {
                working.get(working.partition_point(|id| id <= start)).is_some_and(|next| next < done)
            } else if opcode == Opcode::Fusion && *kind != Kind::Product {
                module.callees(*start).flat_map(|fused| module.body(fused)).any(is_product)
            } else {
                // What is sent off here and awaited in another computation overlaps with all in between.
                opcode.has(Traits::ASYNC_START)
            };
        }
    }
}

/// Whether it keeps the device busy, so that communication can hide behind it.
fn does_work(opcode: Opcode) -> bool {
    let only_signals =
        Traits::COMMUNICATION | Traits::ASYNC_START | Traits::ASYNC_UPDATE | Traits::ASYNC_DONE;
    opcode.has(Traits::CONTROL_FLOW) || !opcode.has(Traits::BOOKKEEPING | Traits::HANDS_ON | only_signals)
}

fn async_steps(document: &Document, start: InstructionId) -> impl Iterator<Item = InstructionId> {
    let is_async = document.module[start].opcode.has(Traits::ASYNC_START);
    std::iter::successors(Some(start), move |&step| if is_async { next_step(document, step) } else { None })
}

/// By a TPU chain and the computation that runs it, the last of its fusions.
type ChainEnds<'d> = HashMap<(tpu::Chain<'d>, crate::ir::ComputationId), InstructionId>;

fn operation(
    document: &Document,
    wrappers: Vec<InstructionId>,
    kind: Kind,
    shape: &Shape,
    chain_ends: &ChainEnds<'_>,
) -> Operation {
    let (module, inner, start) = (&document.module, wrappers[0], wrappers[wrappers.len() - 1]);
    let chain_end =
        tpu::chain(document, inner).and_then(|chain| chain_ends.get(&(chain, module.parent(start))));
    let done = chain_end.copied().or_else(|| async_steps(document, start).last()).unwrap_or(start);
    let (kind, shape) = match wrappers.get(1) {
        Some(&fusion) if tpu::is_reduce_scatter(document, inner, fusion) => {
            (Kind::Collective(Opcode::ReduceScatter), module.shape(fusion))
        }
        _ => (kind, shape),
    };
    Operation { start, done, inner, kind, wrappers, shape: shape.clone(), is_overlapped: false }
}

/// An instruction with those around it that stand for it: one list for each place from which it is started.
fn wrappers_of(document: &Document, id: InstructionId) -> Vec<Vec<InstructionId>> {
    let (module, mut wrappers) = (&document.module, vec![id]);
    while wrappers.len() < MAX_NESTING as usize {
        let inner = wrappers[wrappers.len() - 1];
        let stands_for = |&caller: &InstructionId| {
            let is_special =
                || tpu::chain(document, inner).is_some() || tpu::is_reduce_scatter(document, inner, caller);
            wrapped(document, caller) == Some(inner)
                || module[caller].opcode == Opcode::Fusion && is_special()
        };
        match document.callers(module.parent(inner)) {
            callers if callers.is_empty() || !callers.iter().all(stands_for) => break,
            [caller] => wrappers.push(*caller),
            callers => return callers.iter().map(|&caller| [&wrappers[..], &[caller]].concat()).collect(),
        }
    }
    vec![wrappers]
}

fn chain_ends<'d>(document: &'d Document, collectives: &[InstructionId]) -> ChainEnds<'d> {
    let (module, mut ends) = (&document.module, ChainEnds::new());
    for (id, chain) in collectives.iter().filter_map(|&id| Some((id, tpu::chain(document, id)?))) {
        for &fusion in document.callers(module.parent(id)) {
            if module[fusion].opcode == Opcode::Fusion {
                let last = ends.entry((chain.clone(), module.parent(fusion))).or_insert(fusion);
                *last = fusion.max(*last);
            }
        }
    }
    ends
}

/// Of the copies of a collective in a TPU chain, those that start it or, where none does, the first.
fn without_chain_copies(document: &Document, all: Vec<InstructionId>) -> Vec<InstructionId> {
    let module = &document.module;
    let chain = |id| tpu::chain(document, id).filter(|_| module.parent(id) != module.entry);
    let is_start = |id| tpu::starts_chain(document, module.parent(id));
    let mut started: HashSet<_> = all.iter().filter_map(|&id| chain(id).filter(|_| is_start(id))).collect();
    all.into_iter().filter(|&id| chain(id).is_none_or(|key| is_start(id) || started.insert(key))).collect()
}

/// Between devices, a send and its recv count once, at the recv. Only between slices can a send have no recv.
fn counted_transfers<'a>(
    document: &'a Document,
    all: &'a [InstructionId],
) -> impl Iterator<Item = (InstructionId, Kind)> + 'a {
    let is_recv = |id: InstructionId| document.module[id].opcode == Opcode::Recv;
    let received: HashSet<_> =
        all.iter().filter(|&&id| is_recv(id)).map(|&id| tpu::rendezvous(document, id)).collect();
    all.iter().filter_map(move |&id| {
        let kind = match tpu::transfer_between_slices(document, id) {
            Some(_) if !is_recv(id) && received.contains(&tpu::rendezvous(document, id)) => return None,
            Some(name) => Kind::BetweenSlices(name, tpu::slices_of(document, id)),
            None => match (document.module.attributes(id).flag(Key::IsHostTransfer), is_recv(id)) {
                (true, true) => Kind::FromHost,
                (true, false) => Kind::ToHost,
                (false, true) => Kind::Collective(Opcode::Recv),
                (false, false) => return None,
            },
        };
        Some((id, kind))
    })
}

fn is_on_host(shape: &Shape) -> bool {
    shape.array().is_some_and(|array| array.memory_space() == HOST_SPACE)
}

/// The direction in which the instruction moves data between the host and the device, and that data.
/// Compilers write an offload as a copy, a slice or an update whose two sides are in different spaces.
fn host_transfer(module: &Module, id: InstructionId, uses_host: bool) -> Option<(Kind, &Shape)> {
    let operand = |position| module.operands(id).nth(position).map(|operand| module.shape(operand));
    let (from, to, moved) = match module[id].opcode {
        Opcode::Infeed => return Some((Kind::FromHost, module.shape(id).element(0)?)),
        Opcode::Outfeed => return Some((Kind::ToHost, operand(0)?)),
        _ if !uses_host => return None,
        Opcode::DynamicUpdateSlice => (operand(1)?, module.shape(id), operand(1)?),
        Opcode::Copy | Opcode::CopyStart | Opcode::Slice | Opcode::DynamicSlice | Opcode::Gather => {
            (operand(0)?, result_shape(module, id), result_shape(module, id))
        }
        _ => return None,
    };
    match (is_on_host(from), is_on_host(to)) {
        (true, false) => Some((Kind::FromHost, moved)),
        (false, true) => Some((Kind::ToHost, moved)),
        _ => None,
    }
}

fn is_product(document: &Document, id: InstructionId) -> bool {
    match document.module[id].opcode.cost() {
        Cost::Dot | Cost::RaggedDot | Cost::Convolution => true,
        Cost::Reduce => summed_multiply(document, id).is_some(),
        Cost::CustomCall => backends::target(document, id).is_some_and(Target::is_product),
        _ => false,
    }
}

/// A compiler may write a product with a vector as a `multiply` and the `reduce` of that. Gives the `multiply`.
pub fn summed_multiply(document: &Document, reduce: InstructionId) -> Option<InstructionId> {
    let module = &document.module;
    let repacked =
        |&id: &InstructionId| module.operands(id).next().filter(|_| module[id].opcode.has(Traits::REPACKS));
    let summed = std::iter::successors(module.operands(reduce).next(), repacked).take(8).last()?;
    let is_product =
        module[summed].opcode == Opcode::Multiply && jax::names_a_product(&written_op_name(document, reduce));
    is_product.then_some(summed)
}

/// Whether something that is not a known collective may yet be one.
fn may_communicate(document: &Document, id: InstructionId) -> bool {
    const GROUP_KEYS: [Key; 3] = [Key::ReplicaGroups, Key::SourceTargetPairs, Key::ChannelId];
    const TELLING_WORDS: [&str; 8] =
        ["allgather", "allreduce", "alltoall", "reducescatter", "collective", "nccl", "nvshmem", "permute"];
    match backends::target(document, id) {
        Some(Target::Kernel) => tpu::kernel_communicates(document, id),
        Some(Target::Unknown) => {
            let mut name =
                String::from_utf8_lossy(&document.string(id, Key::CustomCallTarget)).to_lowercase();
            name.retain(|letter| letter.is_ascii_alphanumeric());
            TELLING_WORDS.iter().any(|word| name.contains(word))
        }
        None if document.module[id].opcode == Opcode::Unknown => {
            let attrs = document.module.attributes(id);
            attrs.attrs.iter().any(|attr: &Attr| match attrs.values.get(attr.payload as usize) {
                Some(Value::Unknown(name, _)) if attr.key == Key::Unknown => {
                    GROUP_KEYS.iter().any(|key| key.name().as_bytes() == name.of(document.text()))
                }
                _ => false,
            })
        }
        _ => false,
    }
}
