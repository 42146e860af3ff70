//! Spellings that older versions of XLA wrote, and what they are called today.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Key, Opcode};

/// Today's opcode and, for the comparisons that were opcodes once, its direction.
pub fn old_opcode(name: &[u8]) -> Option<(Opcode, Option<&'static str>)> {
    Some(match name {
        b"equal-to" => (Opcode::Compare, Some("EQ")),
        b"not-equal-to" => (Opcode::Compare, Some("NE")),
        b"greater-than" => (Opcode::Compare, Some("GT")),
        b"greater-than-or-equal-to" => (Opcode::Compare, Some("GE")),
        b"less-than" => (Opcode::Compare, Some("LT")),
        b"less-than-or-equal-to" => (Opcode::Compare, Some("LE")),
        b"cross-replica-sum" => (Opcode::AllReduce, None),
        b"generate-token" => (Opcode::AfterAll, None),
        b"logical-and" => (Opcode::And, None),
        b"logical-or" => (Opcode::Or, None),
        b"logical-not" => (Opcode::Not, None),
        _ => return None,
    })
}

pub fn old_key(opcode: Opcode, name: &[u8]) -> Option<Key> {
    Some(match (opcode, name) {
        (Opcode::AllReduce, b"all_reduce_id") => Key::ChannelId,
        (Opcode::Gather, b"output_window_dims") => Key::OffsetDims,
        (Opcode::Gather, b"elided_window_dims") => Key::CollapsedSliceDims,
        (Opcode::Gather, b"gather_dims_to_operand_dims") => Key::StartIndexMap,
        (Opcode::Gather, b"window_bounds") => Key::SliceSizes,
        // Not old, but XLA's canonical form writes it.
        (Opcode::ReduceScatter | Opcode::Scan, b"calls") => Key::ToApply,
        (Opcode::CustomCall, b"opaque") => Key::BackendConfig,
        (_, b"original_value") if opcode != Opcode::Unknown => Key::Origin,
        (Opcode::AsyncStart | Opcode::AsyncUpdate | Opcode::AsyncDone, b"async_thread_name") => {
            Key::AsyncExecutionThread
        }
        _ => return None,
    })
}

/// Metadata fields that XLA has dropped. They are read, and not printed.
pub const OLD_METADATA_FIELDS: &[&str] = &["preserve_layout", "creation_pass_id", "logical_creation_pass_id"];

/// A `backend_config` without each `"wait_on_operation_queues":[],`, which XLA drops; `None` if it has none.
pub fn without_retired_config(config: &[u8]) -> Option<Vec<u8>> {
    const FIELD: &[u8] = b"\"wait_on_operation_queues\"";
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(FIELD));
    let (mut kept, mut from) = (Vec::new(), 0);
    for start in FINDER.find_iter(config) {
        let rest = &config[start + FIELD.len()..];
        if let Some(rest) =
            b":[],".iter().try_fold(rest, |rest, &mark| rest.trim_ascii_start().strip_prefix(&[mark]))
        {
            kept.extend_from_slice(&config[from..start]);
            from = config.len() - rest.len();
        }
    }
    (from > 0).then(|| [&kept, &config[from..]].concat())
}
