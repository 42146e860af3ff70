"""jaxlib's enumerations, with its numbers."""

from __future__ import annotations

import enum
from typing import Any

_IRREGULAR_OPCODES = {
    "cosine": "cos",
    "count-leading-zeros": "clz",
    "exponential": "exp",
    "exponential-minus-one": "expm1",
    "log-plus-one": "log1p",
    "opt-barrier": "optimizationbarrier",
    "popcnt": "populationcount",
    "sine": "sin",
}


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __str__(self) -> str:
        return repr(self)


class HloOpcode(_Named):
    """What an instruction does."""

    __module__ = "hlofast.compat"

    kAbs = 0
    kAcos = 1
    kAcosh = 2
    kAdd = 3
    kAddDependency = 4
    kAfterAll = 5
    kAllGather = 6
    kAllGatherDone = 7
    kAllGatherStart = 8
    kAllReduce = 9
    kAllReduceDone = 10
    kAllReduceStart = 11
    kAllToAll = 12
    kAnd = 13
    kAsin = 14
    kAsinh = 15
    kAsyncDone = 16
    kAsyncStart = 17
    kAsyncUpdate = 18
    kAtan2 = 19
    kAtanh = 20
    kBatchNormGrad = 21
    kBatchNormInference = 22
    kBatchNormTraining = 23
    kBitcast = 24
    kBitcastConvert = 25
    kBroadcast = 26
    kCall = 27
    kCbrt = 28
    kCeil = 29
    kCholesky = 30
    kClamp = 31
    kClz = 32
    kCollectiveBroadcast = 33
    kCollectivePermute = 34
    kCollectivePermuteDone = 35
    kCollectivePermuteStart = 36
    kCollectiveReduce = 37
    kCompare = 38
    kComplex = 39
    kConcatenate = 40
    kConditional = 41
    kConstant = 42
    kConvert = 43
    kConvolution = 44
    kCopy = 45
    kCopyDone = 46
    kCopyStart = 47
    kCos = 48
    kCosh = 49
    kCustomCall = 50
    kDivide = 51
    kDot = 52
    kDotGeneral = 53
    kDynamicReshape = 54
    kDynamicSlice = 55
    kDynamicUpdateSlice = 56
    kErf = 57
    kExp = 58
    kExp2 = 59
    kExpm1 = 60
    kFft = 61
    kFloor = 62
    kFma = 63
    kFusion = 64
    kGather = 65
    kGetDimensionSize = 66
    kGetTupleElement = 67
    kImag = 68
    kInfeed = 69
    kIota = 70
    kIsFinite = 71
    kLog = 72
    kLog1p = 73
    kLog2 = 74
    kLogistic = 75
    kMap = 76
    kMaximum = 77
    kMinimum = 78
    kMulhi = 79
    kMultiply = 80
    kNegate = 81
    kNot = 82
    kOptimizationBarrier = 83
    kOr = 84
    kOutfeed = 85
    kPad = 86
    kParameter = 87
    kPartitionId = 88
    kPopulationCount = 89
    kPower = 90
    kRaggedAllToAll = 91
    kRaggedDot = 92
    kReal = 93
    kRecv = 94
    kRecvDone = 95
    kReduce = 96
    kReducePrecision = 97
    kReduceScatter = 98
    kReduceWindow = 99
    kRemainder = 100
    kReplicaId = 101
    kReshape = 102
    kReverse = 103
    kRng = 104
    kRngBitGenerator = 105
    kRngGetAndUpdateState = 106
    kRoundNearestAfz = 107
    kRoundNearestEven = 108
    kRsqrt = 109
    kScaledDot = 110
    kScan = 111
    kScatter = 112
    kSelect = 113
    kSelectAndScatter = 114
    kSend = 115
    kSendDone = 116
    kSetDimensionSize = 117
    kShiftLeft = 118
    kShiftRightArithmetic = 119
    kShiftRightLogical = 120
    kShuffle = 121
    kSign = 122
    kSin = 123
    kSinh = 124
    kSlice = 125
    kSort = 126
    kSqrt = 127
    kStochasticConvert = 128
    kSubtract = 129
    kTan = 130
    kTanh = 131
    kTopK = 132
    kTranspose = 133
    kTriangularSolve = 134
    kTuple = 135
    kWhile = 136
    kXor = 137


class PrimitiveType(_Named, enum.IntEnum):
    """The kind of a shape, or the type of an array's elements."""

    __module__ = "hlofast.compat"

    PRIMITIVE_TYPE_INVALID = 0
    PRED = 1
    S8 = 2
    S16 = 3
    S32 = 4
    S64 = 5
    U8 = 6
    U16 = 7
    U32 = 8
    U64 = 9
    F16 = 10
    F32 = 11
    F64 = 12
    TUPLE = 13
    OPAQUE_TYPE = 14
    C64 = 15
    BF16 = 16
    TOKEN = 17
    C128 = 18
    F8E5M2 = 19
    F8E4M3FN = 20
    S4 = 21
    U4 = 22
    F8E4M3B11FNUZ = 23
    F8E5M2FNUZ = 24
    F8E4M3FNUZ = 25
    F8E4M3 = 28
    F8E3M4 = 29
    F4E2M1FN = 32
    F8E8M0FNU = 33
    F6E3M2FN = 35
    F6E2M3FN = 36


class OpSharding_Type(_Named, enum.IntEnum):
    """The kind of a sharding, or of one of its subgroups."""

    __module__ = "hlofast.compat"

    REPLICATED = 0
    MAXIMAL = 1
    TUPLE = 2
    OTHER = 3
    MANUAL = 4
    UNKNOWN = 5
    UNREDUCED = 6


class OpSharding_ShardGroupType(_Named):
    """Whether a sharding must be the same as the others in its group, or only like them."""

    __module__ = "hlofast.compat"

    AS = 0
    LIKE = 1


def opcodes_named(names: list[str]) -> list[HloOpcode | None]:
    """The member for each opcode as HLO text spells it."""
    members = {member.name[1:].lower(): member for member in HloOpcode}
    return [members.get(_IRREGULAR_OPCODES.get(name, name.replace("-", ""))) for name in names]


def numpy_dtype(name: str) -> Any:
    import ml_dtypes
    import numpy as np

    return np.dtype(getattr(ml_dtypes, name, name))
