//! The attribute table: each key's spelling and type. The parser, printer and bindings all read it.

use super::enums::{self, Words};
use crate::source::diagnostic::Part;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Bool,
    Bools,
    Int,
    Ints,
    IntLists,
    /// Integers joined by `x`.
    Extents,
    Float,
    Word(&'static Words),
    Words(&'static Words),
    String,
    /// A string, or a raw dictionary.
    Config,
    Dictionary,
    Record(&'static Record),
    Computation,
    Computations,
    Instructions,
    Shape,
    Shapes,
    ProgramLayout,
    Literal,
    Metadata,
    Sharding,
    ReplicaGroups,
    Window,
    DimLabels,
    Slice,
    Padding,
    Aliases,
    Donors,
    Statistics,
    Origin,
    RecoveryTable,
    DebugTable,
    /// Syntax that this version does not know.
    Verbatim,
}

/// When an attribute must be written, and when XLA prints it. The texts are printed values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    /// Printed if written.
    Optional,
    /// Printed unless it has this value.
    Unless(&'static str),
    /// Always printed, with this value if not written.
    Default(&'static str),
    /// Read, but never printed in its own right.
    Silent,
}

/// An attribute that an opcode takes. Rows stand in the order that XLA prints them.
pub type Row = (Key, Presence);

/// A value of the form `{a=1 b=2}`.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub separator: &'static str,
    pub fields: &'static [(&'static str, Type, Presence)],
}

use Presence::{Default, Optional, Required, Silent, Unless};

const ZERO: Presence = Default("0");
const TOLERANCE: Record = Record {
    separator: ",",
    fields: &[("atol", Type::Float, ZERO), ("rtol", Type::Float, ZERO), ("ulps", Type::Float, ZERO)],
};
const RESULT_ACCURACY: Record = Record {
    separator: ",",
    fields: &[
        ("mode", Type::Word(&enums::ACCURACY_MODE), Unless("default")),
        ("tolerance", Type::Record(&TOLERANCE), Optional),
    ],
};
const SPARSITY: Type = Type::Record(&Record {
    separator: " ",
    fields: &[
        ("sparsity", Type::Extents, Default("0x0")),
        ("dimension", Type::Int, ZERO),
        ("stride", Type::Int, ZERO),
        ("idx", Type::Int, ZERO),
    ],
});
const SPARSITY_CONFIG: Record =
    Record { separator: " ", fields: &[("lhs", SPARSITY, Optional), ("rhs", SPARSITY, Optional)] };
const BLOCK_SCALING: Type = Type::Record(&Record {
    separator: " ",
    fields: &[
        ("scale_idx", Type::Int, ZERO),
        ("zero_idx", Type::Int, Optional),
        ("strides", Type::Extents, Optional),
        ("steps", Type::Extents, Optional),
        ("block_sizes", Type::Extents, Optional),
    ],
});
const BLOCK_SCALING_CONFIG: Record =
    Record { separator: " ", fields: &[("lhs", BLOCK_SCALING, Optional), ("rhs", BLOCK_SCALING, Optional)] };
const DOMAIN: Record = Record {
    separator: ", ",
    fields: &[
        ("kind", Type::String, Required),
        ("entry", Type::Sharding, Required),
        ("exit", Type::Sharding, Required),
    ],
};
pub const DEBUG_ATTRIBUTES: Record = Record {
    separator: ",",
    fields: &[
        ("log_mode", Type::Word(&enums::LOG_MODE), Optional),
        ("callback_id", Type::Int, Unless("0")),
        ("partitioned", Type::Bool, Unless("false")),
        ("op_id", Type::Int, Unless("0")),
    ],
};

/// What every instruction takes.
pub const COMMON: &[Row] = &[
    (Key::Sharding, Optional),
    (Key::FrontendAttributes, Unless("{}")),
    (Key::ControlPredecessors, Optional),
    (Key::Statistics, Unless("{}")),
    (Key::Origin, Optional),
    (Key::Metadata, Optional),
    (Key::BackendConfig, Unless("\"\"")),
    (Key::ParameterReplication, Silent),
];

/// What follows `HloModule name`.
pub const HEADER: &[Row] = &[
    (Key::IsScheduled, Unless("false")),
    (Key::InputOutputAlias, Unless("{}")),
    (Key::BufferDonor, Unless("{}")),
    (Key::AliasPassthroughParams, Unless("false")),
    (Key::EntryComputationLayout, Optional),
    (Key::PropagateToParameters, Unless("{false}")),
    (Key::PropagateToOutput, Unless("{false}")),
    (Key::ReplicaCount, Unless("1")),
    (Key::NumPartitions, Unless("1")),
    (Key::FrontendAttributes, Unless("{}")),
    (Key::BackendConfig, Unless("\"\"")),
    (Key::OriginRecoveryTable, Optional),
    (Key::DebugAttributes, Optional),
];

/// What follows a computation's closing brace.
pub const COMPUTATION: &[Row] =
    &[(Key::ExecutionThread, Unless("\"main\"")), (Key::BackendConfig, Unless("\"\""))];

macro_rules! keys {
    ($($variant:ident $name:literal $type:expr;)*) => {
        /// Keys that share a spelling belong to different opcodes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum Key { $($variant),* }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        const KEYS: &[(&str, Type)] = {
            use Type::*;
            &[$(($name, $type)),*]
        };
    };
}

keys! {
    Metadata "metadata" Metadata;
    Sharding "sharding" Sharding;
    FrontendAttributes "frontend_attributes" Dictionary;
    BackendConfig "backend_config" Config;
    ControlPredecessors "control-predecessors" Instructions;
    Statistics "statistics" Statistics;
    Origin "origin" Origin;
    ParameterReplication "parameter_replication" Bools;
    ParameterNumber "parameter_number" Int;
    ConstantValue "value" Literal;
    ToApply "to_apply" Computation;
    Calls "calls" Computation;
    Condition "condition" Computation;
    Body "body" Computation;
    Select "select" Computation;
    Scatter "scatter" Computation;
    TrueComputation "true_computation" Computation;
    FalseComputation "false_computation" Computation;
    BranchComputations "branch_computations" Computations;
    CalledComputations "called_computations" Computations;
    DotAlgorithm "algorithm" Word(&enums::DOT_ALGORITHM);
    RngAlgorithm "algorithm" Word(&enums::RNG_ALGORITHM);
    GroupMode "mode" Word(&enums::GROUP_MODE);
    ShuffleMode "mode" Word(&enums::SHUFFLE_MODE);
    PermuteSliceSizes "slice_sizes" IntLists;
    FusionKind "kind" Word(&enums::FUSION_KIND);
    ComparisonType "type" Word(&enums::COMPARISON_TYPE);
    PropagateToParameters "allow_spmd_sharding_propagation_to_parameters" Bools;
    PropagateToOutput "allow_spmd_sharding_propagation_to_output" Bools;
    ChannelId "channel_id" Int;
    Index "index" Int;
    IotaDimension "iota_dimension" Int;
    K "k" Int;
    InferredDimension "inferred_dimension" Int;
    FeatureGroupCount "feature_group_count" Int;
    BatchGroupCount "batch_group_count" Int;
    FeatureIndex "feature_index" Int;
    NumCarries "num_carries" Int;
    Delta "delta" Int;
    ExponentBits "exponent_bits" Int;
    MantissaBits "mantissa_bits" Int;
    IndexVectorDim "index_vector_dim" Int;
    CrossProgramPrefetchIndex "cross_program_prefetch_index" Int;
    ReplicaCount "replica_count" Int;
    NumPartitions "num_partitions" Int;
    AsyncGroupId "async_group_id" Int;
    Largest "largest" Bool;
    IsStable "is_stable" Bool;
    ConstrainLayout "constrain_layout" Bool;
    UseGlobalDeviceIds "use_global_device_ids" Bool;
    HasDynamicRoot "has_dynamic_root" Bool;
    IsHostTransfer "is_host_transfer" Bool;
    IsComposite "is_composite" Bool;
    LeftSide "left_side" Bool;
    Lower "lower" Bool;
    UnitDiagonal "unit_diagonal" Bool;
    IsReverse "is_reverse" Bool;
    IsAssociative "is_associative" Bool;
    CustomCallHasSideEffect "custom_call_has_side_effect" Bool;
    IndicesAreSorted "indices_are_sorted" Bool;
    UniqueIndices "unique_indices" Bool;
    IsScheduled "is_scheduled" Bool;
    AliasPassthroughParams "alias_passthrough_params" Bool;
    IsCrossProgramPrefetch "is_cross_program_prefetch" Bool;
    Dimensions "dimensions" Ints;
    FftLength "fft_length" Ints;
    DynamicSliceSizes "dynamic_slice_sizes" Ints;
    LhsBatchDims "lhs_batch_dims" Ints;
    LhsContractingDims "lhs_contracting_dims" Ints;
    RhsBatchDims "rhs_batch_dims" Ints;
    RhsContractingDims "rhs_contracting_dims" Ints;
    LhsRaggedDims "lhs_ragged_dims" Ints;
    RhsGroupDims "rhs_group_dims" Ints;
    OffsetDims "offset_dims" Ints;
    CollapsedSliceDims "collapsed_slice_dims" Ints;
    StartIndexMap "start_index_map" Ints;
    OperandBatchingDims "operand_batching_dims" Ints;
    StartIndicesBatchingDims "start_indices_batching_dims" Ints;
    SliceSizes "slice_sizes" Ints;
    UpdateWindowDims "update_window_dims" Ints;
    InsertedWindowDims "inserted_window_dims" Ints;
    ScatterDimsToOperandDims "scatter_dims_to_operand_dims" Ints;
    InputBatchingDims "input_batching_dims" Ints;
    ScatterIndicesBatchingDims "scatter_indices_batching_dims" Ints;
    Shifts "shifts" Ints;
    ReplicaGroupIds "replica_group_ids" Ints;
    AsyncExecutionThread "async_execution_thread" String;
    CustomCallTarget "custom_call_target" String;
    InfeedConfig "infeed_config" String;
    OutfeedConfig "outfeed_config" String;
    ExecutionThread "execution_thread" String;
    Barrier "barrier" String;
    Epsilon "epsilon" Float;
    SourceTargetPairs "source_target_pairs" IntLists;
    ReplicaGroups "replica_groups" ReplicaGroups;
    Window "window" Window;
    DimLabels "dim_labels" DimLabels;
    Slice "slice" Slice;
    Padding "padding" Padding;
    OutfeedShape "outfeed_shape" Shape;
    OperandLayoutConstraints "operand_layout_constraints" Shapes;
    Literal "literal" Literal;
    OutputToOperandAliasing "output_to_operand_aliasing" Aliases;
    InputOutputAlias "input_output_alias" Aliases;
    BufferDonor "buffer_donor" Donors;
    EntryComputationLayout "entry_computation_layout" ProgramLayout;
    OriginRecoveryTable "origin_recovery_table" RecoveryTable;
    DebugAttributes "debug_attributes" DebugTable;
    OperandPrecision "operand_precision" Words(&enums::PRECISION);
    ResultAccuracy "result_accuracy" Record(&RESULT_ACCURACY);
    SparsityConfig "sparsity_config" Record(&SPARSITY_CONFIG);
    BlockScalingConfig "block_scaling_config" Record(&BLOCK_SCALING_CONFIG);
    Domain "domain" Record(&DOMAIN);
    Direction "direction" Word(&enums::DIRECTION);
    Order "order" Word(&enums::ORDER);
    FftType "fft_type" Word(&enums::FFT_TYPE);
    PaddingType "padding_type" Word(&enums::PADDING_TYPE);
    ConvolutionKind "convolution_kind" Word(&enums::CONVOLUTION_KIND);
    Schedule "schedule" Word(&enums::SCHEDULE);
    Distribution "distribution" Word(&enums::DISTRIBUTION);
    ApiVersion "api_version" Word(&enums::API_VERSION);
    TransposeA "transpose_a" Word(&enums::TRANSPOSE);
    UnknownOpcode "" Verbatim;
    Missing "missing" Bool;
    Cut "cut" Bool;
    Unknown "" Verbatim;
}

impl Key {
    #[inline]
    pub fn name(self) -> &'static str {
        KEYS[self as usize].0
    }

    #[inline]
    pub const fn value_type(self) -> &'static Type {
        &KEYS[self as usize].1
    }

    #[inline]
    pub const fn names_computations(self) -> bool {
        matches!(self.value_type(), Type::Computation | Type::Computations)
    }

    /// Whether it says where an instruction came from, or where and when it runs, and so bears on no shape.
    #[inline]
    pub fn is_annotation(self) -> bool {
        use Key::{BackendConfig, ControlPredecessors, Metadata, Origin, Sharding, Statistics};
        matches!(self, Metadata | BackendConfig | Sharding | ControlPredecessors | Statistics | Origin)
    }
}

impl From<Key> for Part {
    fn from(key: Key) -> Self {
        Self::Attribute(key.name())
    }
}
