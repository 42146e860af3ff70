//! The patterns of the CPU compiler: its configs, and its calls of oneDNN.

use super::{Library, Target, Targets, config, natural};
use crate::ir::InstructionId;
use crate::schema::Key;
use crate::text::document::Document;

pub const TARGETS: Targets = &[
    ("__onednn$matmul", Target::MatrixProduct(Library::OneDnn)),
    ("__onednn$convolution", Target::DenseConvolution),
    ("__onednn$layernorm", Target::Normalization),
    ("__onednn$softmax", Target::Normalization),
];

/// Only the CPU compiler says how to split a kernel among threads. A module of small kernels does not show it.
pub fn has_compiled(document: &Document) -> bool {
    let field = memchr::memmem::Finder::new(b"\"outer_dimension_partitions\"");
    document.module.instruction_ids().any(|id| field.find(&document.string(id, Key::BackendConfig)).is_some())
}

/// The dimension of its first operand, of this rank, that a product sums over.
pub fn contracted_dimension(document: &Document, id: InstructionId, rank: i64) -> i64 {
    let flag =
        config(document, id).and_then(|all| all.pointer("/onednn_matmul_config/transpose_a")?.as_bool());
    if flag == Some(true) && rank > 1 { rank - 2 } else { rank - 1 }
}

/// The dimension of a convolution's result that holds its features.
pub fn feature_dimension(document: &Document, id: InstructionId) -> Option<i64> {
    let config = config(document, id)?;
    let layout = config.pointer("/onednn_conv_config/output/data")?.as_object()?;
    // As JSON, a proto leaves out a zero.
    layout.get("feature_dim").map_or(Some(0), natural)?.try_into().ok()
}
