//! The opcode table: each opcode's spelling, operand count, shape rule, cost, traits and attributes.

use super::attributes::Presence::{self, Default, Optional, Required, Silent, Unless};
use super::attributes::{Key as K, Row};
use super::key_set::KeySet;
use super::traits::{Cost, ShapeRule, Takes, Traits};
use crate::source::Span;
use crate::source::intern::Snippet;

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

const NO_OPERANDS: ShapeRule = ShapeRule::Written("it has no operands");
const BACKEND_STATE: ShapeRule = ShapeRule::Written("its tuple holds whatever state the backend needs");
const IMPOSED: ShapeRule = ShapeRule::Written("the parser imposes it, as XLA's does");

macro_rules! traits {
    ($($name:ident),*) => { Traits::empty()$(.union(Traits::$name))* };
}

/// Traits that go together.
impl Traits {
    const CALLS: Self = traits![RUNS_CALLEES, CONTROL_FLOW, HANDS_ON, CARRIES];
    const CARRIES: Self = traits![EXACT_TYPES, MIXES_FLOATS];
    const GROUPED: Self = traits![COMMUNICATION, COLLECTIVE, NEEDS_SHAPE];
    const STARTS_COLLECTIVE: Self = traits![GROUPED, ASYNC_START, SIDE_EFFECT, MIXES_FLOATS];
    const STARTS_TRANSFER: Self = traits![COMMUNICATION, ASYNC_START, OWN_ASYNC_FORM, SIDE_EFFECT, HANDS_ON];
    const ENDS_TRANSFER: Self = traits![COMMUNICATION, ASYNC_DONE, SIDE_EFFECT, NEEDS_SHAPE, MIXES_FLOATS];
}

macro_rules! opcodes {
    ($($variant:ident $name:literal $arity:expr, $shape_rule:expr, $cost:expr, [$($trait:ident),*], $rows:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode { $($variant),* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        static OPCODES: &[Entry] = {
            use {Arity::*, Cost as C, ShapeRule as S, Takes::*};
            &[$(Entry {
                name: $name,
                arity: $arity,
                shape_rule: $shape_rule,
                cost: $cost,
                traits: traits![$($trait),*],
                rows: $rows,
                required: required($rows),
                names_computations: names_computations($rows),
            }),*]
        };
    };
}

opcodes! {
    Abs "abs" Exactly(1), S::Unary(SignedNumbers), C::PerElement, [ELEMENTWISE], &[];
    Acos "acos" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Acosh "acosh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Add "add" Exactly(2), S::Binary(Anything), C::PerElement, [ELEMENTWISE], &[];
    AddDependency "add-dependency" Exactly(2), S::LikeOperand(0), C::Free,
        [HANDS_ON, KEEPS_VALUES, TAKES_TOKEN], &[];
    AfterAll "after-all" AtLeast(0), S::Token, C::Free, [], &[];
    AllGather "all-gather" AtLeast(0), S::AllGather, C::Moves,
        [GROUPED, SPANS_PARTITIONS, CHANNEL_EFFECT, OWN_ASYNC_FORM, MIXES_FLOATS],
        ALL_GATHER;
    AllGatherDone "all-gather-done" Exactly(1), S::LikeElement(1), C::Moves, [ENDS_TRANSFER], &[];
    AllGatherStart "all-gather-start" AtLeast(0), S::AllGatherStart, C::Moves,
        [STARTS_COLLECTIVE, SPANS_PARTITIONS],
        ALL_GATHER;
    AllReduce "all-reduce" AtLeast(0), S::LikeOperands, C::PerElement,
        [GROUPED, SPANS_PARTITIONS, CHANNEL_EFFECT, OWN_ASYNC_FORM, MIXES_FLOATS],
        ALL_REDUCE;
    AllReduceDone "all-reduce-done" Exactly(1), S::LikeOperand(0), C::Moves, [ENDS_TRANSFER], &[];
    AllReduceStart "all-reduce-start" AtLeast(0), S::LikeOperands, C::PerElement,
        [STARTS_COLLECTIVE, SPANS_PARTITIONS, IN_PLACE],
        ALL_REDUCE;
    AllToAll "all-to-all" AtLeast(0), S::AllToAll, C::Moves, [GROUPED, CHANNEL_EFFECT], &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::Dimensions, Optional), (K::Barrier, Silent),
    ];
    And "and" Exactly(2), S::Binary(IntegersOrPred), C::PerElement, [ELEMENTWISE], &[];
    Asin "asin" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Asinh "asinh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    AsyncDone "async-done" Exactly(1), S::Written("an update may bind the result late"), C::Free,
        [ASYNC_DONE, HANDS_ON],
        &[(K::AsyncExecutionThread, Silent), (K::Calls, Silent), (K::AsyncGroupId, Silent)];
    AsyncStart "async-start" AtLeast(0), BACKEND_STATE, C::Callees, [ASYNC_START, RUNS_CALLEES], &[
        (K::AsyncExecutionThread, Unless("\"main\"")), ALIASING, (K::Calls, Required),
        (K::AsyncGroupId, Silent),
    ];
    AsyncUpdate "async-update" AtLeast(1), BACKEND_STATE, C::Free, [ASYNC_UPDATE, HANDS_ON], &[
        (K::AsyncExecutionThread, Silent), ALIASING, (K::Calls, Silent), (K::AsyncGroupId, Silent),
    ];
    Atan2 "atan2" Exactly(2), S::Binary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], &[];
    Atanh "atanh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    BatchNormGrad "batch-norm-grad" Exactly(5), S::BatchNorm, C::Moves, [], BATCH_NORM;
    BatchNormInference "batch-norm-inference" Exactly(5), S::BatchNormInference, C::Moves, [], BATCH_NORM;
    BatchNormTraining "batch-norm-training" Exactly(3), S::BatchNorm, C::Moves, [], BATCH_NORM;
    Bitcast "bitcast" Exactly(1), S::Written("it reads the same bytes as any shape"), C::Free,
        [HANDS_ON, KEEPS_VALUES, REPACKS, BOOKKEEPING],
        &[];
    BitcastConvert "bitcast-convert" Exactly(1), S::BitcastConvert, C::PerElement, [ELEMENTWISE, NEEDS_SHAPE],
        &[];
    Broadcast "broadcast" Exactly(1), S::Broadcast, C::Moves, [],
        &[(K::Dimensions, Default("{}"))];
    Call "call" AtLeast(0), S::LikeCallee, C::Callees, [CALLS], &[APPLY, (K::IsComposite, OFF)];
    Cbrt "cbrt" Exactly(1), S::Unary(Floats), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Ceil "ceil" Exactly(1), S::Unary(Floats), C::PerElement, [ELEMENTWISE], &[];
    Cholesky "cholesky" Exactly(1), S::Cholesky, C::Cholesky, [], &[(K::Lower, OFF)];
    Clamp "clamp" Exactly(3), S::Ternary, C::PerElement, [ELEMENTWISE], &[];
    CollectiveBroadcast "collective-broadcast" AtLeast(0), S::Rooted, C::Moves, [GROUPED, SIDE_EFFECT],
        &[CHANNEL, GROUPS, (K::HasDynamicRoot, Default("false"))];
    CollectivePermute "collective-permute" AtLeast(0), S::Permute, C::Moves,
        [GROUPED, CHANNEL_EFFECT, OWN_ASYNC_FORM, MIXES_FLOATS],
        PERMUTE;
    CollectivePermuteDone "collective-permute-done" Exactly(1), S::LikeElement(1), C::Moves, [ENDS_TRANSFER],
        &[];
    CollectivePermuteStart "collective-permute-start" AtLeast(0), S::PermuteStart, C::Moves,
        [STARTS_COLLECTIVE],
        PERMUTE;
    CollectiveReduce "collective-reduce" AtLeast(0), S::Rooted, C::Moves,
        [GROUPED, SPANS_PARTITIONS], &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::UseGlobalDeviceIds, OFF),
        (K::HasDynamicRoot, Default("false")), APPLY,
    ];
    Compare "compare" Exactly(2), S::Binary(Anything), C::PerElement, [ELEMENTWISE],
        &[(K::Direction, Required), (K::Order, Optional), (K::ComparisonType, Silent)];
    Complex "complex" Exactly(2), S::Binary(Floats), C::PerElement, [ELEMENTWISE], &[];
    Concatenate "concatenate" AtLeast(0), S::Concatenate, C::Moves, [], &[DIMENSIONS];
    Conditional "conditional" AtLeast(1), S::LikeCallee, C::Callees, [CALLS],
        &[(K::TrueComputation, Optional), (K::FalseComputation, Optional), (K::BranchComputations, Optional)];
    Constant "constant" Exactly(0), NO_OPERANDS, C::Free, [BOOKKEEPING], &[];
    Convert "convert" Exactly(1), S::Convert, C::PerElement, [ELEMENTWISE, REPACKS], &[];
    Convolution "convolution" AtLeast(2), S::Convolution, C::Convolution, [MIXES_FLOATS], &[
        WINDOW, (K::DimLabels, Required), (K::FeatureGroupCount, Unless("1")),
        (K::BatchGroupCount, Unless("1")), (K::ConvolutionKind, Unless("unset")), PRECISION, ALGORITHM,
        (K::SparsityConfig, Unless("{}")), (K::BlockScalingConfig, Unless("{}")),
    ];
    Copy "copy" Exactly(1), S::LikeOperand(0), C::Moves, [ELEMENTWISE, KEEPS_VALUES, REPACKS, OWN_ASYNC_FORM],
        &[];
    CopyDone "copy-done" Exactly(1), S::LikeElement(0), C::Moves, [ASYNC_DONE, NEEDS_SHAPE, CARRIES], &[];
    CopyStart "copy-start" Exactly(1), S::CopyStart, C::Moves, [ASYNC_START, NEEDS_SHAPE, CARRIES],
        &[(K::CrossProgramPrefetchIndex, Optional), (K::IsCrossProgramPrefetch, Silent)];
    Cosh "cosh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Cosine "cosine" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    CountLeadingZeros "count-leading-zeros" Exactly(1), S::Unary(Integers), C::PerElement, [ELEMENTWISE], &[];
    CustomCall "custom-call" AtLeast(0), S::Written("only its target knows"), C::CustomCall, [], &[
        (K::Window, Optional), (K::DimLabels, Optional), (K::FeatureGroupCount, Unless("1")),
        (K::BatchGroupCount, Unless("1")), PRECISION, (K::PaddingType, Unless("PADDING_INVALID")),
        (K::CustomCallTarget, Required), (K::OperandLayoutConstraints, Optional),
        (K::CustomCallHasSideEffect, OFF), (K::Literal, Optional), ALIASING,
        (K::Schedule, Unless("SCHEDULE_NONE")), (K::ApiVersion, Unless("API_VERSION_ORIGINAL")),
        (K::CalledComputations, Optional), (K::ToApply, Silent),
    ];
    Divide "divide" Exactly(2), S::Binary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    Domain "domain" Exactly(1), S::LikeOperand(0), C::Free, [HANDS_ON, KEEPS_VALUES, MIXES_FLOATS],
        &[(K::Domain, Required)];
    Dot "dot" AtLeast(2), S::Dot, C::Dot, [MIXES_FLOATS], DOT;
    DotGeneral "dot-general" AtLeast(2), S::Dot, C::Dot, [MIXES_FLOATS], DOT;
    DynamicReshape "dynamic-reshape" AtLeast(1), S::Reshape, C::Moves, [NEEDS_SHAPE], &[];
    DynamicSlice "dynamic-slice" AtLeast(1), S::DynamicSlice, C::ReadsPart, [NEEDS_SHAPE],
        &[(K::DynamicSliceSizes, Required)];
    DynamicUpdateSlice "dynamic-update-slice" AtLeast(2), S::DynamicUpdateSlice, C::WritesPart,
        [NEEDS_SHAPE, EXACT_TYPES, IN_PLACE],
        &[];
    Erf "erf" Exactly(1), S::Unary(Floats), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Exp2 "exp2" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Exponential "exponential" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE],
        APPROXIMATE;
    ExponentialMinusOne "exponential-minus-one" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental,
        [ELEMENTWISE],
        APPROXIMATE;
    Fft "fft" Exactly(1), S::Fft, C::Fft, [], &[(K::FftType, Required), (K::FftLength, Required)];
    Floor "floor" Exactly(1), S::Unary(Floats), C::PerElement, [ELEMENTWISE], &[];
    Fma "fma" Exactly(3), S::Binary(Floats), C::MultiplyAdd, [ELEMENTWISE], &[];
    Fusion "fusion" AtLeast(0), S::LikeCallee, C::Fusion, [RUNS_CALLEES, NEEDS_SHAPE, CARRIES],
        &[(K::FusionKind, Required), ALIASING, (K::Calls, Required)];
    Gather "gather" Exactly(2), S::Gather, C::ReadsPart, [], &[
        (K::OffsetDims, Required), (K::CollapsedSliceDims, Required), (K::StartIndexMap, Required),
        (K::OperandBatchingDims, Unless("{}")), (K::StartIndicesBatchingDims, Unless("{}")),
        (K::IndexVectorDim, Required), (K::SliceSizes, Required), (K::IndicesAreSorted, OFF),
    ];
    GetDimensionSize "get-dimension-size" Exactly(1), S::DimensionSize, C::Moves, [], &[DIMENSIONS];
    GetTupleElement "get-tuple-element" Exactly(1), S::TupleElement, C::Free,
        [HANDS_ON, REPACKS, BOOKKEEPING, CARRIES],
        &[(K::Index, Required)];
    Imag "imag" Exactly(1), S::Unary(FloatsOrComplex), C::PerElement, [ELEMENTWISE], &[];
    Infeed "infeed" Exactly(1), IMPOSED, C::Moves, [SIDE_EFFECT, TAKES_TOKEN],
        &[(K::InfeedConfig, Unless("\"\""))];
    Iota "iota" Exactly(0), S::Iota, C::Moves, [BOOKKEEPING, NEEDS_SHAPE], &[(K::IotaDimension, Required)];
    IsFinite "is-finite" Exactly(1), S::Unary(Floats), C::PerElement, [ELEMENTWISE], &[];
    Log "log" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    LogPlusOne "log-plus-one" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE],
        APPROXIMATE;
    Log2 "log2" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Logistic "logistic" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Map "map" AtLeast(0), S::Map, C::Map, [], &[(K::Dimensions, Optional), APPLY];
    Maximum "maximum" Exactly(2), S::Binary(Anything), C::PerElement, [ELEMENTWISE], &[];
    Minimum "minimum" Exactly(2), S::Binary(Anything), C::PerElement, [ELEMENTWISE], &[];
    Mulhi "mulhi" Exactly(2), S::Binary(Integers), C::PerElement, [ELEMENTWISE], &[];
    Multiply "multiply" Exactly(2), S::Binary(Anything), C::PerElement, [ELEMENTWISE], &[];
    Negate "negate" Exactly(1), S::Unary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    Not "not" Exactly(1), S::Unary(IntegersOrPred), C::PerElement, [ELEMENTWISE], &[];
    OptBarrier "opt-barrier" Exactly(1), S::LikeOperand(0), C::Moves, [HANDS_ON, KEEPS_VALUES, CARRIES], &[];
    Or "or" Exactly(2), S::Binary(IntegersOrPred), C::PerElement, [ELEMENTWISE], &[];
    Outfeed "outfeed" Exactly(2), IMPOSED, C::Moves, [SIDE_EFFECT, TAKES_TOKEN],
        &[(K::OutfeedShape, Optional), (K::OutfeedConfig, Unless("\"\""))];
    Pad "pad" Exactly(2), S::Pad, C::Moves, [], &[(K::Padding, Required)];
    Parameter "parameter" Exactly(0), NO_OPERANDS, C::Free, [BOOKKEEPING], &[];
    PartitionId "partition-id" Exactly(0), S::DeviceId, C::Moves, [], &[];
    Popcnt "popcnt" Exactly(1), S::Unary(Integers), C::PerElement, [ELEMENTWISE], &[];
    Power "power" Exactly(2), S::Binary(Numbers), C::Transcendental, [ELEMENTWISE], &[];
    RaggedAllToAll "ragged-all-to-all" AtLeast(0), S::RaggedAllToAll, C::Moves, [GROUPED, IN_PLACE],
        &[CHANNEL, GROUPS, (K::Dimensions, Silent)];
    RaggedDot "ragged-dot" Exactly(3), S::Dot, C::RaggedDot, [MIXES_FLOATS], &[
        (K::LhsBatchDims, Unless("{}")), (K::LhsContractingDims, Default("{}")),
        (K::RhsBatchDims, Unless("{}")), (K::RhsContractingDims, Default("{}")),
        (K::LhsRaggedDims, Unless("{}")), (K::RhsGroupDims, Unless("{}")), PRECISION,
    ];
    Real "real" Exactly(1), S::Unary(FloatsOrComplex), C::PerElement, [ELEMENTWISE], &[];
    Recv "recv" Exactly(1), IMPOSED, C::Moves, [STARTS_TRANSFER], TRANSFER;
    RecvDone "recv-done" Exactly(1), IMPOSED, C::Moves, [ENDS_TRANSFER], TRANSFER;
    Reduce "reduce" AtLeast(0), S::Reduce, C::Reduce, [], &[DIMENSIONS, APPLY];
    ReducePrecision "reduce-precision" Exactly(1), S::Unary(Floats), C::PerElement,
        [ELEMENTWISE, NEEDS_SHAPE],
        &[(K::ExponentBits, Required), (K::MantissaBits, Required)];
    ReduceScatter "reduce-scatter" AtLeast(0), S::ReduceScatter, C::Moves,
        [GROUPED, SPANS_PARTITIONS, CHANNEL_EFFECT], &[
        CHANNEL, GROUPS, (K::ConstrainLayout, OFF), (K::UseGlobalDeviceIds, OFF), DIMENSIONS, APPLY,
        (K::GroupMode, Silent),
    ];
    ReduceWindow "reduce-window" AtLeast(2), S::ReduceWindow, C::ReduceWindow, [MIXES_FLOATS],
        &[WINDOW, APPLY];
    Remainder "remainder" Exactly(2), S::Binary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    ReplicaId "replica-id" Exactly(0), S::DeviceId, C::Moves, [], &[];
    Reshape "reshape" Exactly(1), S::Reshape, C::Moves, [KEEPS_VALUES, REPACKS, NEEDS_SHAPE],
        &[(K::InferredDimension, Unless("-1"))];
    Reverse "reverse" Exactly(1), S::Reverse, C::Moves, [], &[DIMENSIONS];
    Rng "rng" AtLeast(0), S::Random, C::Transcendental,
        [SIDE_EFFECT],
        &[(K::Distribution, Required)];
    RngBitGenerator "rng-bit-generator" Exactly(1), S::RandomBits, C::Transcendental, [NEEDS_SHAPE],
        &[(K::RngAlgorithm, Required)];
    RngGetAndUpdateState "rng-get-and-update-state" Exactly(0), S::RandomState, C::Moves, [SIDE_EFFECT],
        &[(K::Delta, Required)];
    RoundNearestAfz "round-nearest-afz" Exactly(1), S::Unary(Floats), C::PerElement, [ELEMENTWISE], &[];
    RoundNearestEven "round-nearest-even" Exactly(1), S::Unary(Floats), C::PerElement, [ELEMENTWISE], &[];
    Rsqrt "rsqrt" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    ScaledDot "scaled-dot" Exactly(4), S::Dot, C::Dot, [MIXES_FLOATS], &[
        (K::LhsBatchDims, Unless("{}")), (K::LhsContractingDims, Default("{}")),
        (K::RhsBatchDims, Unless("{}")), (K::RhsContractingDims, Default("{}")), PRECISION, ALGORITHM,
    ];
    Scan "scan" AtLeast(0), S::Scan, C::Scan, [], &[
        DIMENSIONS, (K::NumCarries, Required), (K::IsReverse, OFF), (K::IsAssociative, Default("false")),
        APPLY,
    ];
    Scatter "scatter" AtLeast(1), S::Scatter, C::Scatter, [IN_PLACE], &[
        (K::UpdateWindowDims, Required), (K::InsertedWindowDims, Required),
        (K::ScatterDimsToOperandDims, Required), (K::InputBatchingDims, Unless("{}")),
        (K::ScatterIndicesBatchingDims, Unless("{}")), (K::IndexVectorDim, Required),
        (K::IndicesAreSorted, OFF), (K::UniqueIndices, OFF), APPLY,
    ];
    Select "select" Exactly(3), S::Ternary, C::PerElement, [ELEMENTWISE], &[];
    SelectAndScatter "select-and-scatter" Exactly(3), S::SelectAndScatter, C::SelectAndScatter, [],
        &[WINDOW, (K::Select, Required), (K::Scatter, Required)];
    Send "send" Exactly(2), IMPOSED, C::Moves, [STARTS_TRANSFER], TRANSFER;
    SendDone "send-done" Exactly(1), IMPOSED, C::Moves, [ENDS_TRANSFER], TRANSFER;
    SetDimensionSize "set-dimension-size" Exactly(2), S::DimensionSize, C::Moves, [IN_PLACE], &[DIMENSIONS];
    ShiftLeft "shift-left" Exactly(2), S::Binary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    ShiftRightArithmetic "shift-right-arithmetic" Exactly(2), S::Binary(Numbers), C::PerElement,
        [ELEMENTWISE], &[];
    ShiftRightLogical "shift-right-logical" Exactly(2), S::Binary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    Shuffle "shuffle" Exactly(1), S::Reverse, C::Moves, [],
        &[DIMENSIONS, (K::ShuffleMode, Required), (K::Shifts, Optional)];
    Sign "sign" Exactly(1), S::Unary(SignedNumbers), C::PerElement, [ELEMENTWISE], &[];
    Sine "sine" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Sinh "sinh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Slice "slice" Exactly(1), S::Slice, C::ReadsPart, [NEEDS_SHAPE], &[(K::Slice, Required)];
    Sort "sort" AtLeast(0), S::Sort, C::Sort, [MIXES_FLOATS], &[DIMENSIONS, (K::IsStable, OFF), APPLY];
    Sqrt "sqrt" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    StochasticConvert "stochastic-convert" Exactly(2), S::Convert, C::PerElement, [ELEMENTWISE], &[];
    Subtract "subtract" Exactly(2), S::Binary(Numbers), C::PerElement, [ELEMENTWISE], &[];
    Tan "tan" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Tanh "tanh" Exactly(1), S::Unary(FloatsOrComplex), C::Transcendental, [ELEMENTWISE], APPROXIMATE;
    Topk "topk" Exactly(1), S::TopK, C::Moves, [],
        &[(K::K, Required), (K::Largest, Default("true")), (K::IsStable, Default("true"))];
    Transpose "transpose" Exactly(1), S::Transpose, C::Moves, [REPACKS], &[DIMENSIONS];
    TriangularSolve "triangular-solve" Exactly(2), S::TriangularSolve, C::TriangularSolve, [], &[
        (K::LeftSide, OFF), (K::Lower, OFF), (K::UnitDiagonal, OFF),
        (K::TransposeA, Unless("TRANSPOSE_INVALID")),
    ];
    Tuple "tuple" AtLeast(0), S::Tuple, C::Pointers, [HANDS_ON, BOOKKEEPING, CARRIES], &[];
    TupleSelect "tuple-select" Exactly(3), S::LikeOperand(1), C::Pointers, [], &[];
    While "while" Exactly(1), S::LikeOperand(0), C::Callees, [CALLS],
        &[(K::Condition, Required), (K::Body, Required)];
    Xor "xor" Exactly(2), S::Binary(IntegersOrPred), C::PerElement, [ELEMENTWISE], &[];
    Unknown "" AtLeast(0), S::Written("the opcode is not known"), C::Unknown, [SIDE_EFFECT],
        &[(K::ToApply, Optional), (K::Calls, Optional), (K::CalledComputations, Optional)];
}

struct Entry {
    name: &'static str,
    arity: Arity,
    shape_rule: ShapeRule,
    cost: Cost,
    traits: Traits,
    rows: &'static [Row],
    required: KeySet,
    names_computations: bool,
}

const fn names_computations(rows: &[Row]) -> bool {
    match rows {
        [] => false,
        [(key, _), rest @ ..] => key.names_computations() || names_computations(rest),
    }
}

const fn required(rows: &[Row]) -> KeySet {
    match rows {
        [] => KeySet::EMPTY,
        [(key, Required), rest @ ..] => required(rest).with(*key),
        [_, rest @ ..] => required(rest),
    }
}

/// No name is longer, so each is compared as one block.
const NAME_BYTES: usize = 32;
const SLOTS: usize = 2048;

/// Looks at little of the name, since a parse waits for this. The names are fixed, so no text can lengthen a search.
const fn first_slot(start: u64, length: usize) -> usize {
    (start.wrapping_add(length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

/// Each opcode is in its first slot, or in the next that was free.
static BY_NAME: [Opcode; SLOTS] = {
    let (mut slots, mut index) = ([Opcode::Unknown; SLOTS], 0);
    while index < Opcode::ALL.len() {
        let start = u64::from_le_bytes(PADDED_NAMES[index].as_chunks().0[0]);
        let mut slot = first_slot(start, OPCODES[index].name.len());
        while !matches!(slots[slot], Opcode::Unknown) {
            slot += 1;
        }
        slots[slot] = Opcode::ALL[index];
        index += 1;
    }
    slots
};

static PADDED_NAMES: [[u8; NAME_BYTES]; Opcode::ALL.len()] = {
    let (mut names, mut index) = ([[0; NAME_BYTES]; Opcode::ALL.len()], 0);
    while index < Opcode::ALL.len() {
        let name = OPCODES[index].name.as_bytes();
        names[index].split_at_mut(name.len()).0.copy_from_slice(name);
        index += 1;
    }
    names
};

impl Opcode {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::spelled(name.into())
    }

    #[inline(always)]
    pub fn spelled(name: Snippet<'_>) -> Option<Self> {
        let block = name.block()?;
        let mut slot = first_slot(block[0], name.length());
        loop {
            let opcode = *BY_NAME.get(slot).filter(|&&opcode| opcode != Self::Unknown)?;
            let known =
                PADDED_NAMES[opcode as usize].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            if known.zip(block).all(|(one, other)| one == other) && opcode.name().len() == name.length() {
                return Some(opcode);
            }
            slot += 1;
        }
    }

    #[inline(always)]
    pub fn snippet(self) -> Snippet<'static> {
        Snippet::new(&PADDED_NAMES[self as usize], Span::new(0, self.name().len()))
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

    /// The keys that must be written.
    #[inline]
    pub fn required(self) -> &'static KeySet {
        &OPCODES[self as usize].required
    }

    /// Whether any of its attributes does.
    #[inline]
    pub fn names_computations(self) -> bool {
        OPCODES[self as usize].names_computations
    }

    #[inline]
    pub fn shape_rule(self) -> ShapeRule {
        OPCODES[self as usize].shape_rule
    }

    #[inline]
    pub fn cost(self) -> Cost {
        OPCODES[self as usize].cost
    }

    #[inline]
    pub fn traits(self) -> Traits {
        OPCODES[self as usize].traits
    }

    /// Whether it has any of these traits.
    #[inline]
    pub fn has(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    /// Whether it is a step of a chain that wraps a computation, and not a start or done with its own opcode.
    #[inline]
    pub fn is_async(self) -> bool {
        matches!(self, Self::AsyncStart | Self::AsyncUpdate | Self::AsyncDone)
    }

    /// Whether this is the `-done` of `start`, as `copy-done` is of `copy-start`, and `send-done` of `send`.
    pub fn ends(self, start: Self) -> bool {
        let work = start.name().strip_suffix("-start").unwrap_or(start.name());
        start.has(Traits::ASYNC_START) && self.name().strip_suffix("-done") == Some(work)
    }

    /// What follows the wrapped opcode in sugar such as `negate-start`.
    pub fn async_suffix(self) -> &'static str {
        self.name().strip_prefix("async").unwrap_or("")
    }

    /// Whether it is a step that only mentions the computation which an `async-start` calls.
    #[inline]
    pub fn continues_async(self) -> bool {
        self.is_async() && self != Self::AsyncStart
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traits_agree_with_what_names_and_attributes_show() {
        for &opcode in Opcode::ALL {
            let (name, takes) = (opcode.name(), |key| opcode.rows().iter().any(|row| row.0 == key));
            let has_groups = takes(K::ReplicaGroups) || takes(K::SourceTargetPairs);
            assert_eq!(opcode.has(Traits::COLLECTIVE), has_groups, "{name}");
            assert_eq!(opcode.has(Traits::SPANS_PARTITIONS), takes(K::UseGlobalDeviceIds), "{name}");
            assert_eq!(opcode.has(Traits::ASYNC_DONE), name.ends_with("-done"), "{name}");
            let has_done = Opcode::from_name(format!("{name}-done").as_bytes()).is_some();
            assert_eq!(opcode.has(Traits::OWN_ASYNC_FORM), has_done, "{name}");
            assert!(!name.ends_with("-start") || opcode.has(Traits::ASYNC_START), "{name}");
        }
    }

    #[test]
    fn every_name_leads_back_to_its_opcode() {
        for &opcode in Opcode::ALL {
            let expected = (opcode != Opcode::Unknown).then_some(opcode);
            assert_eq!(Opcode::from_name(opcode.name().as_bytes()), expected);
        }
    }
}
