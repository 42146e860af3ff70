//! The patterns of the GPU compiler.

use memchr::memmem;
use serde_json::Value as Json;

use super::solvers::Routine;
use super::{Library, Target, Targets, config, natural};
use crate::ir::InstructionId;
use crate::schema::Key;
use crate::source::mlir_strings::{string_length, unquote};
use crate::text::document::Document;

/// Which of the forward convolution's three arrays a call computes from the other two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConvolutionRole {
    Output,
    Input,
    Kernel,
}

/// In XLA, `service/gpu/cublas_cudnn.h` lists most of these.
pub const TARGETS: Targets = &[
    ("__cublas$gemm", Target::MatrixProduct(Library::Cublas)),
    ("__cublas$lt$matmul*", Target::MatrixProduct(Library::Cublas)),
    ("__cublas$lt$groupedMatmul", Target::GroupedProduct),
    ("__cublas$triangularSolve", Target::Solver(Routine::TriangularSolve)),
    ("__cusolver$cholesky", Target::Solver(Routine::Cholesky)),
    ("__cudnn$blockScaledDot", Target::MatrixProduct(Library::BlockScaled)),
    ("__op$block_scaled_dot", Target::MatrixProduct(Library::BlockScaled)),
    ("__op$quantize", Target::Quantization),
    ("__op$dequantize", Target::Quantization),
    ("__cudnn$convReorder*", Target::NoArithmetic),
    ("__cudnn$convBackwardInput", Target::Convolution(ConvolutionRole::Input)),
    ("__cudnn$convBackwardFilter", Target::Convolution(ConvolutionRole::Kernel)),
    ("__cudnn$conv*", Target::Convolution(ConvolutionRole::Output)),
    ("__cudnn$fmhaSoftmaxBackward*", Target::AttentionGradient),
    ("__cudnn$fmhaSoftmaxDropoutBackward", Target::AttentionGradient),
    ("__cudnn$fmhaScaleBiasSoftmaxBackward", Target::AttentionGradient),
    ("__cudnn$fmhaScaleBiasSoftmaxDropoutBackward", Target::AttentionGradient),
    ("__cudnn$fmhaSoftmax*", Target::Attention),
    ("__cudnn$fmhaScaleBiasSoftmax*", Target::Attention),
    ("__cudnn$norm", Target::Normalization),
    ("__cub$DeviceRadixSort*", Target::Sort),
    ("xla.gpu.ext.cub_sort_*", Target::Sort),
    ("__gpu$TopK", Target::SmallTopK),
    ("mosaic_gpu*", Target::Kernel),
];

/// A list of integers in a proto's JSON, which leaves out an empty one.
fn integers(message: &Json, field: &str) -> Option<Vec<i64>> {
    let Some(listed) = message.as_object()?.get(field) else { return Some(Vec::new()) };
    listed.as_array()?.iter().map(|number| natural(number)?.try_into().ok()).collect()
}

/// The batch and the contracted dimensions of a cuBLAS call's first operand, and then those of its second.
pub fn product_dimensions(document: &Document, id: InstructionId) -> Option<[Vec<i64>; 4]> {
    let config = config(document, id)?;
    let numbers = config.get("gemm_backend_config").unwrap_or(&config).get("dot_dimension_numbers")?;
    let list = |name: &str| integers(numbers, &format!("{name}_dimensions"));
    Some([list("lhs_batch")?, list("lhs_contracting")?, list("rhs_batch")?, list("rhs_contracting")?])
}

/// The batch, contracted and group dimensions of a grouped product's second operand.
pub fn bound_rhs_dimensions(document: &Document, id: InstructionId) -> Option<Vec<i64>> {
    let config = config(document, id)?;
    let ragged = config.pointer("/grouped_gemm_backend_config/ragged_dot_dimension_numbers")?;
    let numbers = ragged.get("dot_dimension_numbers")?;
    let batch = integers(numbers, "rhs_batch_dimensions")?;
    let contracted = integers(numbers, "rhs_contracting_dimensions")?;
    Some([batch, contracted, integers(ragged, "rhs_group_dimensions")?].concat())
}

/// What a call of cuDNN's attention says of the scores, which it never stores.
pub struct Scores {
    /// The batch, the heads, the queries and the keys.
    pub dimensions: Vec<i64>,
    /// Whether the kernel may skip some of them.
    pub is_masked: bool,
    /// The part that it works out under a causal mask or a sliding window, or else 1.
    pub computed_part: f64,
}

pub fn attention_scores(document: &Document, id: InstructionId) -> Option<Scores> {
    let config = config(document, id)?;
    let attention = config.get("cudnn_fmha_backend_config").unwrap_or(&config);
    let dimensions = integers(attention.get("intermediate_tensor_shape")?, "dimensions")?;
    let mask = attention.get("mask_type").filter(|&mask| mask != "NO_MASK");
    let is_causal = mask.and_then(Json::as_str).is_some_and(|mask| mask.contains("CAUSAL"))
        || attention.get("is_causal_mask").is_some_and(|flag| flag == true);
    let window = attention.get("sliding_window_length").and_then(natural).filter(|&length| length > 0);
    let in_window = window.zip(dimensions.last()).map_or(1.0, |(length, &keys)| length as f64 / keys as f64);
    Some(Scores {
        is_masked: mask.is_some() || is_causal || window.is_some(),
        computed_part: in_window.min(if is_causal { 0.5 } else { 1.0 }),
        dimensions,
    })
}

/// What a product is asked for, in the words that a `dot` has for it.
pub struct Precision {
    pub is_highest: bool,
    /// Such as `dot_bf16_bf16_f32_x3`, or empty.
    pub algorithm: String,
}

impl Precision {
    /// The type that the algorithm gives the factors, such as `bf16`.
    pub fn factor_type(&self) -> Option<&str> {
        self.algorithm.strip_prefix("dot_")?.split('_').next()
    }
}

/// That of a library's product.
pub fn stated_precision(document: &Document, id: InstructionId) -> Precision {
    const KEY: &[u8] = br#""ALG_"#;
    let config = document.string(id, Key::BackendConfig);
    let rest = memmem::find(&config, KEY).map_or(&[][..], |at| &config[at + KEY.len()..]);
    let algorithm = String::from_utf8_lossy(&rest[..memchr::memchr(b'"', rest).unwrap_or(0)]).to_lowercase();
    Precision { is_highest: memmem::find(&config, br#""HIGHEST""#).is_some(), algorithm }
}

/// The emitter of a custom fusion, such as `__triton_gemm` or `__cudnn$fusion`. CPU fusions name theirs alike.
pub fn fusion_emitter(document: &Document, fusion: InstructionId) -> Option<String> {
    const KEY: &[u8] = br#""kind":"__"#;
    let config = document.string(fusion, Key::BackendConfig);
    let name = &config[memmem::find(&config, KEY)? + KEY.len() - 2..];
    Some(String::from_utf8_lossy(&name[..memchr::memchr(b'"', name)?]).into_owned())
}

/// That of a Mosaic GPU kernel: JSON in a string, in an MLIR dictionary.
pub(super) fn cost_estimate(document: &Document, id: InstructionId) -> Option<Json> {
    const KEY: &[u8] = b"cost_estimate_json";
    let config = document.string(id, Key::BackendConfig);
    let rest = &config[memmem::find(&config, KEY)? + KEY.len()..];
    let string = rest.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start();
    let length = 1 + string_length(string.strip_prefix(b"\"")?)?;
    serde_json::from_slice(&unquote(&string[..length])).ok()
}

/// `key` is a field's name, with its quotes and its colon.
fn has_flag(document: &Document, id: InstructionId, key: &[u8]) -> bool {
    let config = document.string(id, Key::BackendConfig);
    memmem::find(&config, key)
        .is_some_and(|at| config[at + key.len()..].trim_ascii_start().starts_with(b"true"))
}

pub fn is_marked_as_inserted(document: &Document, id: InstructionId) -> bool {
    has_flag(document, id, br#""is_spmd_generated":"#)
}

/// Whether a collective that is written as a start and a done runs on the main stream all the same.
pub fn is_sync(document: &Document, start: InstructionId) -> bool {
    has_flag(document, start, br#""is_sync":"#)
}

/// The GPU compiler marks each module that it schedules, and only it makes input fusions.
pub(super) fn has_compiled(document: &Document) -> bool {
    let module = &document.module;
    let is_input_fusion = |id| module.attributes(id).word(Key::FusionKind) == Some("kInput");
    document.dictionary_entry(module.header(), b"fingerprint_before_lhs").is_some()
        || module.body(module.entry).any(is_input_fusion)
}

/// Of an instruction or a computation. A command buffer is launched whole, and its kernels bear its name.
pub fn is_command_buffer(name: &[u8]) -> bool {
    name.starts_with(b"command_buffer")
}

/// Of an event in a profile.
pub fn is_communication_kernel(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"void ").unwrap_or(name);
    ["nccl", "rccl", "msccl"].iter().any(|library| name.starts_with(library.as_bytes()))
}

/// Of an event in a profile: a transfer or a fill, which the driver does.
pub fn is_copy_event(name: &[u8]) -> bool {
    ["Memcpy", "Memset", "__amd_rocclr_"].iter().any(|start| name.starts_with(start.as_bytes()))
}
