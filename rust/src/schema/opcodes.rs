//! The opcode table: each opcode's spelling, operand count and attributes.

use std::sync::LazyLock;

use super::attributes::Presence::{self, Default, Optional, Required, Silent, Unless};
use super::attributes::{Key as K, Row};
use crate::intern::ByteTable;

#[derive(Debug, Clone, Copy)]
pub enum Arity {
    Exactly(u8),
    AtLeast(u8),
}

const OFF: Presence = Unless("false");
const ALGORITHM: Row = (K::DotAlgorithm, Unless("unset"));
const ALIASING: Row = (K::OutputToOperandAliasing, Unless("{}"));
const APPLY: Row = (K::ToApply, Required);
const CHANNEL: Row = (K::ChannelId, Optional);
const DIMENSIONS: Row = (K::Dimensions, Required);
const GROUPS: Row = (K::ReplicaGroups, Default("{}"));
const PRECISION: Row = (K::OperandPrecision, Optional);
const WINDOW: Row = (K::Window, Unless("{}"));

const APPROXIMATE: &[Row] = &[(K::ResultAccuracy, Unless("{}"))];
const ALL_GATHER: &[Row] =
    &[CHANNEL, GROUPS, (K::ConstrainLayout, OFF), DIMENSIONS, (K::UseGlobalDeviceIds, OFF)];
const ALL_REDUCE: &[Row] = &[
    CHANNEL,
    GROUPS,
    (K::ConstrainLayout, OFF),
    (K::UseGlobalDeviceIds, OFF),
    APPLY,
    (K::GroupMode, Silent),
    (K::Barrier, Silent),
    (K::ReplicaGroupIds, Silent),
];
const PERMUTE: &[Row] = &[CHANNEL, (K::SourceTargetPairs, Required), (K::PermuteSliceSizes, Unless("{}"))];
const DOT: &[Row] = &[
    (K::LhsBatchDims, Unless("{}")),
    (K::LhsContractingDims, Default("{}")),
    (K::RhsBatchDims, Unless("{}")),
    (K::RhsContractingDims, Default("{}")),
    PRECISION,
    ALGORITHM,
    (K::SparsityConfig, Unless("{}")),
    (K::BlockScalingConfig, Unless("{}")),
];
const TRANSFER: &[Row] = &[CHANNEL, (K::IsHostTransfer, OFF)];
const BATCH_NORM: &[Row] = &[(K::Epsilon, Required), (K::FeatureIndex, Required)];
const ASYNC_STEP: &[Row] =
    &[(K::AsyncExecutionThread, Silent), (K::Calls, Silent), (K::AsyncGroupId, Silent)];

macro_rules! opcodes {
    ($($variant:ident $name:literal $arity:expr, $rows:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode { $($variant),* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        static OPCODES: &[Entry] = {
            use Arity::*;
            &[$(Entry { name: $name, arity: $arity, rows: $rows, required: required($rows) }),*]
        };
    };
}

opcodes! {
    Abs "abs" Exactly(1), &[];
    Acos "acos" Exactly(1), APPROXIMATE;
    Acosh "acosh" Exactly(1), APPROXIMATE;
    Add "add" Exactly(2), &[];
    AddDependency "add-dependency" Exactly(2), &[];
    AfterAll "after-all" AtLeast(0), &[];
    AllGather "all-gather" AtLeast(0), ALL_GATHER;
    AllGatherDone "all-gather-done" Exactly(1), &[];
    AllGatherStart "all-gather-start" AtLeast(0), ALL_GATHER;
    AllReduce "all-reduce" AtLeast(0), ALL_REDUCE;
    AllReduceDone "all-reduce-done" Exactly(1), &[];
    AllReduceStart "all-reduce-start" AtLeast(0), ALL_REDUCE;
    AllToAll "all-to-all" AtLeast(0), &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::Dimensions, Optional), (K::Barrier, Silent),
    ];
    And "and" Exactly(2), &[];
    Asin "asin" Exactly(1), APPROXIMATE;
    Asinh "asinh" Exactly(1), APPROXIMATE;
    AsyncDone "async-done" Exactly(1), ASYNC_STEP;
    AsyncStart "async-start" AtLeast(0), &[
        (K::AsyncExecutionThread, Unless("\"main\"")), ALIASING, (K::Calls, Required),
        (K::AsyncGroupId, Silent),
    ];
    AsyncUpdate "async-update" AtLeast(1), ASYNC_STEP;
    Atan2 "atan2" Exactly(2), &[];
    Atanh "atanh" Exactly(1), APPROXIMATE;
    BatchNormGrad "batch-norm-grad" Exactly(5), BATCH_NORM;
    BatchNormInference "batch-norm-inference" Exactly(5), BATCH_NORM;
    BatchNormTraining "batch-norm-training" Exactly(3), BATCH_NORM;
    Bitcast "bitcast" Exactly(1), &[];
    BitcastConvert "bitcast-convert" Exactly(1), &[];
    Broadcast "broadcast" Exactly(1), &[(K::Dimensions, Default("{}"))];
    Call "call" AtLeast(0), &[APPLY, (K::IsComposite, OFF)];
    Cbrt "cbrt" Exactly(1), APPROXIMATE;
    Ceil "ceil" Exactly(1), &[];
    Cholesky "cholesky" Exactly(1), &[(K::Lower, OFF)];
    Clamp "clamp" Exactly(3), &[];
    CollectiveBroadcast "collective-broadcast" AtLeast(0), &[CHANNEL, GROUPS, (K::HasDynamicRoot, Default("false"))];
    CollectivePermute "collective-permute" AtLeast(0), PERMUTE;
    CollectivePermuteDone "collective-permute-done" Exactly(1), &[];
    CollectivePermuteStart "collective-permute-start" AtLeast(0), PERMUTE;
    CollectiveReduce "collective-reduce" AtLeast(0), &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::UseGlobalDeviceIds, OFF),
        (K::HasDynamicRoot, Default("false")), APPLY,
    ];
    Compare "compare" Exactly(2), &[(K::Direction, Required), (K::Order, Optional), (K::ComparisonType, Silent)];
    Complex "complex" Exactly(2), &[];
    Concatenate "concatenate" AtLeast(0), &[DIMENSIONS];
    Conditional "conditional" AtLeast(1), &[(K::TrueComputation, Optional), (K::FalseComputation, Optional), (K::BranchComputations, Optional)];
    Constant "constant" Exactly(0), &[];
    Convert "convert" Exactly(1), &[];
    Convolution "convolution" AtLeast(2), &[
        WINDOW, (K::DimLabels, Required), (K::FeatureGroupCount, Unless("1")),
        (K::BatchGroupCount, Unless("1")), (K::ConvolutionKind, Unless("unset")), PRECISION, ALGORITHM,
        (K::SparsityConfig, Unless("{}")), (K::BlockScalingConfig, Unless("{}")),
    ];
    Copy "copy" Exactly(1), &[];
    CopyDone "copy-done" Exactly(1), &[];
    CopyStart "copy-start" Exactly(1), &[(K::CrossProgramPrefetchIndex, Optional), (K::IsCrossProgramPrefetch, Silent)];
    Cosh "cosh" Exactly(1), APPROXIMATE;
    Cosine "cosine" Exactly(1), APPROXIMATE;
    CountLeadingZeros "count-leading-zeros" Exactly(1), &[];
    CustomCall "custom-call" AtLeast(0), &[
        (K::Window, Optional), (K::DimLabels, Optional), (K::FeatureGroupCount, Unless("1")),
        (K::BatchGroupCount, Unless("1")), PRECISION, (K::PaddingType, Unless("PADDING_INVALID")),
        (K::CustomCallTarget, Required), (K::OperandLayoutConstraints, Optional),
        (K::CustomCallHasSideEffect, OFF), (K::Literal, Optional), ALIASING,
        (K::Schedule, Unless("SCHEDULE_NONE")), (K::ApiVersion, Unless("API_VERSION_ORIGINAL")),
        (K::CalledComputations, Optional), (K::ToApply, Silent),
    ];
    Divide "divide" Exactly(2), &[];
    Domain "domain" Exactly(1), &[(K::Domain, Required)];
    Dot "dot" AtLeast(2), DOT;
    DotGeneral "dot-general" AtLeast(2), DOT;
    DynamicReshape "dynamic-reshape" AtLeast(1), &[];
    DynamicSlice "dynamic-slice" AtLeast(1), &[(K::DynamicSliceSizes, Required)];
    DynamicUpdateSlice "dynamic-update-slice" AtLeast(2), &[];
    Erf "erf" Exactly(1), APPROXIMATE;
    Exp2 "exp2" Exactly(1), APPROXIMATE;
    Exponential "exponential" Exactly(1), APPROXIMATE;
    ExponentialMinusOne "exponential-minus-one" Exactly(1), APPROXIMATE;
    Fft "fft" Exactly(1), &[(K::FftType, Required), (K::FftLength, Required)];
    Floor "floor" Exactly(1), &[];
    Fma "fma" Exactly(3), &[];
    Fusion "fusion" AtLeast(0), &[(K::FusionKind, Required), ALIASING, (K::Calls, Required)];
    Gather "gather" Exactly(2), &[
        (K::OffsetDims, Required), (K::CollapsedSliceDims, Required), (K::StartIndexMap, Required),
        (K::OperandBatchingDims, Unless("{}")), (K::StartIndicesBatchingDims, Unless("{}")),
        (K::IndexVectorDim, Required), (K::SliceSizes, Required), (K::IndicesAreSorted, OFF),
    ];
    GetDimensionSize "get-dimension-size" Exactly(1), &[DIMENSIONS];
    GetTupleElement "get-tuple-element" Exactly(1), &[(K::Index, Required)];
    Imag "imag" Exactly(1), &[];
    Infeed "infeed" Exactly(1), &[(K::InfeedConfig, Unless("\"\""))];
    Iota "iota" Exactly(0), &[(K::IotaDimension, Required)];
    IsFinite "is-finite" Exactly(1), &[];
    Log "log" Exactly(1), APPROXIMATE;
    LogPlusOne "log-plus-one" Exactly(1), APPROXIMATE;
    Log2 "log2" Exactly(1), APPROXIMATE;
    Logistic "logistic" Exactly(1), APPROXIMATE;
    Map "map" AtLeast(0), &[(K::Dimensions, Optional), APPLY];
    Maximum "maximum" Exactly(2), &[];
    Minimum "minimum" Exactly(2), &[];
    Mulhi "mulhi" Exactly(2), &[];
    Multiply "multiply" Exactly(2), &[];
    Negate "negate" Exactly(1), &[];
    Not "not" Exactly(1), &[];
    OptBarrier "opt-barrier" Exactly(1), &[];
    Or "or" Exactly(2), &[];
    Outfeed "outfeed" Exactly(2), &[(K::OutfeedShape, Optional), (K::OutfeedConfig, Unless("\"\""))];
    Pad "pad" Exactly(2), &[(K::Padding, Required)];
    Parameter "parameter" Exactly(0), &[];
    PartitionId "partition-id" Exactly(0), &[];
    Popcnt "popcnt" Exactly(1), &[];
    Power "power" Exactly(2), &[];
    RaggedAllToAll "ragged-all-to-all" AtLeast(0), &[CHANNEL, GROUPS, (K::Dimensions, Silent)];
    RaggedDot "ragged-dot" Exactly(3), &[
        (K::LhsBatchDims, Unless("{}")), (K::LhsContractingDims, Default("{}")),
        (K::RhsBatchDims, Unless("{}")), (K::RhsContractingDims, Default("{}")),
        (K::LhsRaggedDims, Unless("{}")), (K::RhsGroupDims, Unless("{}")), PRECISION,
    ];
    Real "real" Exactly(1), &[];
    Recv "recv" Exactly(1), TRANSFER;
    RecvDone "recv-done" Exactly(1), TRANSFER;
    Reduce "reduce" AtLeast(0), &[DIMENSIONS, APPLY];
    ReducePrecision "reduce-precision" Exactly(1), &[(K::ExponentBits, Required), (K::MantissaBits, Required)];
    ReduceScatter "reduce-scatter" AtLeast(0), &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::UseGlobalDeviceIds, OFF), DIMENSIONS, APPLY,
        (K::GroupMode, Silent),
    ];
    ReduceWindow "reduce-window" AtLeast(2), &[WINDOW, APPLY];
    Remainder "remainder" Exactly(2), &[];
    ReplicaId "replica-id" Exactly(0), &[];
    Reshape "reshape" Exactly(1), &[(K::InferredDimension, Unless("-1"))];
    Reverse "reverse" Exactly(1), &[DIMENSIONS];
    Rng "rng" AtLeast(0), &[(K::Distribution, Required)];
    RngBitGenerator "rng-bit-generator" Exactly(1), &[(K::RngAlgorithm, Required)];
    RngGetAndUpdateState "rng-get-and-update-state" Exactly(0), &[(K::Delta, Required)];
    RoundNearestAfz "round-nearest-afz" Exactly(1), &[];
    RoundNearestEven "round-nearest-even" Exactly(1), &[];
    Rsqrt "rsqrt" Exactly(1), APPROXIMATE;
    ScaledDot "scaled-dot" Exactly(4), &[
        (K::LhsBatchDims, Unless("{}")), (K::LhsContractingDims, Default("{}")),
        (K::RhsBatchDims, Unless("{}")), (K::RhsContractingDims, Default("{}")), PRECISION, ALGORITHM,
    ];
    Scan "scan" AtLeast(0), &[
        DIMENSIONS, (K::NumCarries, Required), (K::IsReverse, OFF), (K::IsAssociative, Default("false")),
        APPLY,
    ];
    Scatter "scatter" AtLeast(1), &[
        (K::UpdateWindowDims, Required), (K::InsertedWindowDims, Required),
        (K::ScatterDimsToOperandDims, Required), (K::InputBatchingDims, Unless("{}")),
        (K::ScatterIndicesBatchingDims, Unless("{}")), (K::IndexVectorDim, Required),
        (K::IndicesAreSorted, OFF), (K::UniqueIndices, OFF), APPLY,
    ];
    Select "select" Exactly(3), &[];
    SelectAndScatter "select-and-scatter" Exactly(3), &[WINDOW, (K::Select, Required), (K::Scatter, Required)];
    Send "send" Exactly(2), TRANSFER;
    SendDone "send-done" Exactly(1), TRANSFER;
    SetDimensionSize "set-dimension-size" Exactly(2), &[DIMENSIONS];
    ShiftLeft "shift-left" Exactly(2), &[];
    ShiftRightArithmetic "shift-right-arithmetic" Exactly(2), &[];
    ShiftRightLogical "shift-right-logical" Exactly(2), &[];
    Shuffle "shuffle" Exactly(1), &[DIMENSIONS, (K::ShuffleMode, Required), (K::Shifts, Optional)];
    Sign "sign" Exactly(1), &[];
    Sine "sine" Exactly(1), APPROXIMATE;
    Sinh "sinh" Exactly(1), APPROXIMATE;
    Slice "slice" Exactly(1), &[(K::Slice, Required)];
    Sort "sort" AtLeast(0), &[DIMENSIONS, (K::IsStable, OFF), APPLY];
    Sqrt "sqrt" Exactly(1), APPROXIMATE;
    StochasticConvert "stochastic-convert" Exactly(2), &[];
    Subtract "subtract" Exactly(2), &[];
    Tan "tan" Exactly(1), APPROXIMATE;
    Tanh "tanh" Exactly(1), APPROXIMATE;
    Topk "topk" Exactly(1), &[(K::K, Required), (K::Largest, Default("true")), (K::IsStable, Default("true"))];
    Transpose "transpose" Exactly(1), &[DIMENSIONS];
    TriangularSolve "triangular-solve" Exactly(2), &[
        (K::LeftSide, OFF), (K::Lower, OFF), (K::UnitDiagonal, OFF),
        (K::TransposeA, Unless("TRANSPOSE_INVALID")),
    ];
    Tuple "tuple" AtLeast(0), &[];
    TupleSelect "tuple-select" Exactly(3), &[];
    While "while" Exactly(1), &[(K::Condition, Required), (K::Body, Required)];
    Xor "xor" Exactly(2), &[];
    Unknown "" AtLeast(0), &[(K::ToApply, Optional), (K::Calls, Optional), (K::CalledComputations, Optional)];
}

struct Entry {
    name: &'static str,
    arity: Arity,
    rows: &'static [Row],
    required: u128,
}

const fn required(rows: &[Row]) -> u128 {
    match rows {
        [] => 0,
        [(key, Required), rest @ ..] => key.bit() | required(rest),
        [_, rest @ ..] => required(rest),
    }
}

static BY_NAME: LazyLock<ByteTable<'static>> = LazyLock::new(|| {
    let mut table = ByteTable::default();
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| opcode != Opcode::Unknown) {
        table.insert(0, opcode.name().as_bytes(), opcode as u32);
    }
    table
});

impl Opcode {
    #[inline(always)]
    pub fn from_name(name: &[u8]) -> Option<Self> {
        BY_NAME.get(0, name).map(|index| Self::ALL[index as usize])
    }

    #[inline]
    pub fn name(self) -> &'static str {
        OPCODES[self as usize].name
    }

    #[inline]
    pub fn arity(self) -> Arity {
        OPCODES[self as usize].arity
    }

    #[inline]
    pub fn rows(self) -> &'static [Row] {
        OPCODES[self as usize].rows
    }

    /// The bits of the keys that must be written.
    #[inline]
    pub fn required(self) -> u128 {
        OPCODES[self as usize].required
    }

    #[inline]
    pub fn is_async(self) -> bool {
        matches!(self, Self::AsyncStart | Self::AsyncUpdate | Self::AsyncDone)
    }

    /// What follows the wrapped opcode in sugar such as `negate-start`.
    pub fn async_suffix(self) -> &'static str {
        self.name().strip_prefix("async").unwrap_or("")
    }

    /// Whether the opcode has `-start` or `-done` forms of its own, and so takes no async sugar.
    pub fn has_own_async_form(self) -> bool {
        use Opcode::*;
        matches!(self, AllGather | AllReduce | CollectivePermute | Copy | Recv | Send)
    }
}
