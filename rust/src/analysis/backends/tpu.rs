//! The patterns of the TPU compiler.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::{Target, Targets, config};
use crate::ir::{Array, ComputationId, InstructionId, Module};
use crate::schema::{Key, Opcode};
use crate::text::document::Document;

/// The memory space of the vector memory on the chip.
pub(super) const VMEM: i64 = 1;

const CHAIN_START: &str = "AsyncCollectiveStart";
const CHAIN_DONE: &str = "AsyncCollectiveDone";
const CONCATENATION: &str = "ConcatBitcast";

pub const TARGETS: Targets = &[
    ("AssumeGatherIndicesInBound", Target::Annotation),
    ("GatherScatterIndicesBitpacked", Target::NoArithmetic),
    ("AllocateBuffer", Target::NoArithmetic),
    (CHAIN_START, Target::NoArithmetic),
    (CHAIN_DONE, Target::NoArithmetic),
    (CONCATENATION, Target::NoArithmetic),
    ("NopReturnToken", Target::NoArithmetic),
    ("ZeroCrop", Target::NoArithmetic),
    ("X64Combine", Target::NoArithmetic),
    ("X64Split*", Target::NoArithmetic),
    ("TopKBatchMajorSmallK", Target::SmallTopK),
    ("tpu_custom_call", Target::Kernel),
];

/// Only the TPU compiler gives arrays tiles, and it gives them to all that the entry takes and returns.
pub(super) fn has_compiled(module: &Module) -> bool {
    let is_tiled =
        |array: &&Array| array.layout.details.as_ref().is_some_and(|details| !details.tiles.is_empty());
    module.shape(module.root(module.entry)).leaves().iter().any(is_tiled)
}

/// Work for the SparseCore is a custom call on its thread. The call's target is no stable name.
pub(super) fn is_offload(document: &Document, id: InstructionId) -> bool {
    let module = &document.module;
    module.attributes(id).has(Key::CalledComputations) && is_on_sparsecore(document, module.parent(id))
}

fn is_on_sparsecore(document: &Document, id: ComputationId) -> bool {
    *document.module[id].execution_thread.decode(document.text()) == *b"sparsecore"
}

/// Whether this part of the instruction's result is scratch space for an offload.
pub fn is_offload_scratch(document: &Document, id: InstructionId, index: &[i64]) -> bool {
    let module = &document.module;
    index.first().is_some_and(|&element| element >= 2)
        && module[id].opcode != Opcode::AsyncDone
        && module.async_computation(id).is_some_and(|callee| is_on_sparsecore(document, callee))
}

/// An array that is fetched in slices is put together where they already lie, side by side.
pub fn joins_in_place(document: &Document, id: InstructionId) -> bool {
    document.module[id].opcode == Opcode::CustomCall
        && *document.string(id, Key::CustomCallTarget) == *CONCATENATION.as_bytes()
}

/// That of a Pallas kernel.
pub(super) fn cost_estimate(document: &Document, id: InstructionId) -> Option<Json> {
    config(document, id)?.pointer_mut("/custom_call_config/cost_estimate").map(Json::take)
}

/// A collective that overlaps with other work is written again in each fusion that it runs beside. Its
/// copies share this key.
pub type Chain<'d> = (Cow<'d, [u8]>, Option<i64>);

pub fn chain(document: &Document, id: InstructionId) -> Option<Chain<'_>> {
    let chain = document.frontend_attribute(id, b"chain_id")?;
    Some((chain, document.module.attributes(id).int(Key::ChannelId)))
}

fn calls_target(document: &Document, fused: ComputationId, target: &str) -> bool {
    document.module.body(fused).any(|id| *document.string(id, Key::CustomCallTarget) == *target.as_bytes())
}

pub fn starts_chain(document: &Document, fused: ComputationId) -> bool {
    calls_target(document, fused, CHAIN_START)
}

pub fn ends_chain(document: &Document, fused: ComputationId) -> bool {
    calls_target(document, fused, CHAIN_DONE)
}

/// A reduce-scatter is written as a fusion of an all-reduce and a slice of each of its results.
pub fn is_reduce_scatter(document: &Document, all_reduce: InstructionId, fusion: InstructionId) -> bool {
    let module = &document.module;
    let is_only_sliced = |id: InstructionId| {
        let users = document.users(id);
        !users.is_empty() && users.iter().all(|&user| module[user].opcode == Opcode::DynamicSlice)
    };
    let is_sliced_element =
        |&id: &InstructionId| module[id].opcode == Opcode::GetTupleElement && is_only_sliced(id);
    let has_the_form = || {
        let users = document.users(all_reduce);
        is_only_sliced(all_reduce) || !users.is_empty() && users.iter().all(is_sliced_element)
    };
    module[all_reduce].opcode == Opcode::AllReduce
        && module[fusion].opcode == Opcode::Fusion
        && (document.computation_name(module.parent(all_reduce)).starts_with(b"all-reduce-scatter")
            || module.attributes(fusion).word(Key::FusionKind) == Some("kCustom") && has_the_form())
}

/// The kind of collective that a send or recv between slices is part of, such as `all-reduce`.
pub fn transfer_between_slices(document: &Document, id: InstructionId) -> Option<String> {
    let kind = document.frontend_attribute(id, b"_xla_megascale_transfer_type")?;
    Some(match String::from_utf8_lossy(&kind).to_lowercase().replace('_', "-") {
        kind if kind == "one-to-one" => Opcode::CollectivePermute.name().to_owned(),
        kind => kind,
    })
}

/// Whether the module runs on several slices. Its `num_partitions` then counts one, and its shardings all.
pub fn spans_slices(document: &Document) -> bool {
    let is_transfer = |id: InstructionId| matches!(document.module[id].opcode, Opcode::Send | Opcode::Recv);
    document
        .module
        .instruction_ids()
        .any(|id| is_transfer(id) && transfer_between_slices(document, id).is_some())
}

/// The slices that take part in a transfer, from 0. The target `{1,2,3}x{0:3}` is chips 0 to 3 of slices 1 to 3.
pub fn slices_of(document: &Document, id: InstructionId) -> Option<Vec<i64>> {
    const MAX_SLICES: usize = 1 << 16;
    let target = document.frontend_attribute(id, b"_xla_megascale_target")?;
    let (listed, chips) = std::str::from_utf8(&target).ok()?.strip_prefix('{')?.split_once("}x{")?;
    // Any other form, such as several groups, is not known.
    if chips.contains('{') {
        return None;
    }
    let mut slices = Vec::new();
    for item in listed.split(',') {
        let (first, last) = item.split_once(':').unwrap_or((item, item));
        let range = first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?;
        slices.extend(range.map(|slice| i64::from(slice) - 1));
        if slices.len() > MAX_SLICES {
            return None;
        }
    }
    Some(slices).filter(|slices| !slices.is_empty())
}

/// What the send and the recv of one transfer between slices share.
pub fn rendezvous(document: &Document, id: InstructionId) -> Option<Cow<'_, [u8]>> {
    document.frontend_attribute(id, b"_xla_host_transfer_rendezvous")
}

/// Whether a Pallas kernel says that it talks to other devices.
pub fn kernel_communicates(document: &Document, id: InstructionId) -> bool {
    let flag =
        config(document, id).and_then(|all| all.pointer("/custom_call_config/has_communication")?.as_bool());
    flag == Some(true)
        || super::stated_cost(document, id, "remote_bytes_transferred").is_some_and(|bytes| bytes > 0)
}
