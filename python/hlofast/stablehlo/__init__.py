"""StableHLO and MHLO text: lazy views of its operations, and lowering to HLO."""

from hlofast.stablehlo._program import Program, parse
from hlofast.stablehlo._views import (
    Block,
    Elements,
    Function,
    Location,
    LoweringError,
    Operation,
    Region,
    Type,
    Value,
)

__all__ = [
    "Block",
    "Elements",
    "Function",
    "Location",
    "LoweringError",
    "Operation",
    "Program",
    "Region",
    "Type",
    "Value",
    "parse",
]
