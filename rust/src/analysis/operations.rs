//! The logical operations of a module: what the program does, whatever instructions a backend spells it with.
//!
//! One all-gather may be a plain instruction, an async pair, a start around a fusion around it, or a copy in each
//! of ten TPU fusions. Each of these is one [`Operation`]. This file alone asks the backends about such forms.

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};

use super::Model;
use super::backends::{self, HOST_SPACE, Target, jax, tpu};
use super::calls::CallGraph;
use super::origins::written_op_name;
use super::wrappers::{innermost, next_step, result_shape, without_start, wrapped};
use crate::ir::{Attr, ComputationId, InstructionId, Module, Shape, Value};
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

/// Those that run, each list in the order of their starts. Plain arithmetic has no record.
pub struct Operations {
    /// Collectives, and transfers to and from the host.
    pub transfers: Vec<Operation>,
    /// What communicates, or may, in a way that cannot be counted.
    pub uncounted: Vec<InstructionId>,
    /// Products and async starts that may be neither, which are looked at when they are first asked for.
    candidates: Vec<InstructionId>,
    work: OnceLock<Vec<Operation>>,
    /// The place among `transfers` and then `work` of each instruction that does nothing but its operation.
    members: OnceLock<HashMap<InstructionId, u32>>,
}

impl Operations {
    pub fn new(model: Model<'_>) -> Result<Self> {
        let (document, module, graph) = (model.document, model.module, model.calls()?);
        let uses_host = module.shapes.iter().any(is_on_host);
        let (mut inner, mut uncounted, mut candidates) = (Vec::new(), Vec::new(), Vec::new());
        let (mut collectives, mut sends_and_recvs) = (Vec::new(), Vec::new());
        for computation in module.computation_ids().filter(|&id| graph.is_reached(id)) {
            let is_run = graph.runs(computation).is_some();
            for id in module.body(computation) {
                let (opcode, traits) = (module[id].opcode, module[id].opcode.traits());
                let is_collective = traits.contains(Traits::COLLECTIVE);
                if is_collective || traits.contains(Traits::COMMUNICATION | Traits::ASYNC_START) {
                    let list = if is_collective { &mut collectives } else { &mut sends_and_recvs };
                    if is_run { list.push(id) } else { uncounted.push(id) }
                } else if matches!(opcode, Opcode::CustomCall | Opcode::Unknown)
                    && may_communicate(document, id)
                {
                    uncounted.push(id);
                } else if !is_run || traits.contains(Traits::BOOKKEEPING) {
                    continue;
                } else if let Some((kind, shape)) = host_transfer(module, id, uses_host) {
                    inner.push((id, kind, shape));
                } else if traits.contains(Traits::ASYNC_START) || may_be_product(opcode) {
                    candidates.push(id);
                }
            }
        }
        let chain_ends = chain_ends(document, &collectives);
        for id in without_chain_copies(document, collectives) {
            inner.push((id, Kind::Collective(without_start(module[id].opcode)), result_shape(module, id)));
        }
        let counted = counted_transfers(document, &sends_and_recvs);
        inner.extend(counted.map(|(id, kind)| (id, kind, result_shape(module, id))));
        let transfers = in_order(module, started(model, graph, inner, &chain_ends));
        Ok(Self { transfers, uncounted, candidates, work: OnceLock::new(), members: OnceLock::new() })
    }

    /// Products, and all other work that has a start and a done.
    pub fn work(&self, model: Model<'_>) -> Result<&[Operation]> {
        let (document, module, graph) = (model.document, model.module, model.calls()?);
        Ok(self.work.get_or_init(|| {
            let products = self.candidates.iter().filter(|&&id| is_product(document, id));
            let products = products.map(|&id| (id, Kind::Product, module.shape(id))).collect();
            let mut work = started(model, graph, products, &ChainEnds::new());
            let known: HashSet<_> =
                self.transfers.iter().chain(&work).flat_map(|each| each.wrappers.iter().copied()).collect();
            let is_other =
                |&id: &InstructionId| module[id].opcode.has(Traits::ASYNC_START) && !known.contains(&id);
            for start in self.candidates.iter().copied().filter(is_other) {
                let mut wrappers = vec![innermost(document, start), start];
                wrappers.dedup();
                let shape = result_shape(module, wrappers[0]);
                work.push(operation(document, wrappers, Kind::Async, shape, &ChainEnds::new()));
            }
            in_order(module, work)
        }))
    }

    /// The operation that an instruction starts, continues, ends or is wrapped in.
    pub fn of(&self, model: Model<'_>, id: InstructionId) -> Result<Option<&Operation>> {
        let (document, work) = (model.document, self.work(model)?);
        let members = self.members.get_or_init(|| {
            let mut members = HashMap::new();
            for (place, operation) in (0..).zip(self.transfers.iter().chain(work)) {
                // Unless it is marked as the end, the last fusion of a TPU chain does other work too.
                let ends_chain = |&done: &InstructionId| {
                    done != operation.start
                        && model.module.callees(done).any(|fused| tpu::ends_chain(document, fused))
                };
                let own = operation.wrappers.iter().copied().chain(async_steps(document, operation.start));
                members.extend(own.chain(Some(operation.done).filter(ends_chain)).map(|id| (id, place)));
            }
            members
        });
        let at =
            |place: usize| self.transfers.get(place).unwrap_or_else(|| &work[place - self.transfers.len()]);
        Ok(members.get(&id).map(|&place| at(place as usize)))
    }
}

/// An operation for each place that runs, and from which one of these inner instructions is started.
fn started(
    model: Model<'_>,
    graph: &CallGraph,
    inner: Vec<(InstructionId, Kind, &Shape)>,
    chain_ends: &ChainEnds<'_>,
) -> Vec<Operation> {
    let mut found = Vec::with_capacity(inner.len());
    for (id, kind, shape) in inner {
        for wrappers in wrappers_of(model.document, id) {
            if graph.runs(model.module.parent(wrappers[wrappers.len() - 1])).is_some() {
                found.push(operation(model.document, wrappers, kind.clone(), shape, chain_ends));
            }
        }
    }
    found
}

/// Sorts them by their starts, and finds which have other work beside them.
fn in_order(module: &Module, mut operations: Vec<Operation>) -> Vec<Operation> {
    operations.sort_by_key(|each| each.start);
    let is_product = |id: InstructionId| matches!(module[id].opcode.cost(), Cost::Dot | Cost::Convolution);
    // The first working instruction after the latest start. It only moves forwards, so the search is linear.
    let mut next_work = 0;
    for Operation { start, done, kind, is_overlapped, .. } in &mut operations {
        let opcode = module[*start].opcode;
        *is_overlapped = if start != done {
            next_work = next_work.max(start.index() + 1);
            next_work +=
                module.instructions[next_work..].iter().take_while(|it| !does_work(it.opcode)).count();
            next_work < done.index()
        } else if opcode == Opcode::Fusion && *kind != Kind::Product {
            module.callees(*start).flat_map(|fused| module.body(fused)).any(is_product)
        } else {
            // What is sent off here and awaited in another computation overlaps with all in between.
            opcode.has(Traits::ASYNC_START)
        };
    }
    operations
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
type ChainEnds<'d> = HashMap<(tpu::Chain<'d>, ComputationId), InstructionId>;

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

fn may_be_product(opcode: Opcode) -> bool {
    matches!(opcode.cost(), Cost::Dot | Cost::RaggedDot | Cost::Convolution | Cost::Reduce | Cost::CustomCall)
}

pub fn is_product(document: &Document, id: InstructionId) -> bool {
    match document.module[id].opcode.cost() {
        Cost::Reduce => summed_multiply(document, id).is_some(),
        Cost::CustomCall => backends::target(document, id).is_some_and(Target::is_product),
        _ => may_be_product(document.module[id].opcode),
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
        None => {
            let attrs = document.module.attributes(id);
            attrs.attrs.iter().any(|attr: &Attr| match attrs.values.get(attr.payload as usize) {
                Some(Value::Unknown(name, _)) if attr.key == Key::Unknown => {
                    GROUP_KEYS.iter().any(|key| key.name().as_bytes() == name.of(document.text()))
                }
                _ => false,
            })
        }
        Some(_) => false,
    }
}

pub use tpu::Chain;

/// What the copies of one collective share, where a backend repeats it in several fusions.
pub fn chain_of(document: &Document, id: InstructionId) -> Option<Chain<'_>> {
    tpu::chain(document, id)
}
