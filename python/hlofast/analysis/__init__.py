"""Answers about a module: what runs how often, what it moves and costs, and what changed."""

from hlofast._errors import AssignmentError, UnscheduledError
from hlofast.analysis._arguments import ArgumentChange
from hlofast.analysis._assumptions import assume
from hlofast.analysis._causes import Cause
from hlofast.analysis._collectives import (
    Collective,
    Part,
    collective_bytes_by,
    collectives,
    host_transfers,
    total_wire_bytes,
)
from hlofast.analysis._compare import Comparison, Share, compare
from hlofast.analysis._costs import (
    UnknownTripCountWarning,
    bytes_accessed,
    bytes_accessed_by,
    flops,
    flops_by,
    total_cost,
    uncounted_custom_calls,
)
from hlofast.analysis._diff import Change, diff
from hlofast.analysis._history import Event, history
from hlofast.analysis._left_out import LeftOutWarning, left_out
from hlofast.analysis._lint import lint
from hlofast.analysis._lint.findings import Finding
from hlofast.analysis._memory import Buffer, Memory, Split, memory
from hlofast.analysis._origins import Origin, origin
from hlofast.analysis._products import Product, products
from hlofast.analysis._recompiles import Recompile, recompiles
from hlofast.analysis._tensors import Tensor, largest_tensors
from hlofast.analysis._totals import Total
from hlofast.analysis._trip_counts import TripCount, loops, trip_count
from hlofast.analysis._walk import Visit, walk
from hlofast.analysis._why import Reason, UsersSharding, why

__all__ = [
    "ArgumentChange",
    "AssignmentError",
    "Buffer",
    "Cause",
    "Change",
    "Collective",
    "Comparison",
    "Event",
    "Finding",
    "LeftOutWarning",
    "Memory",
    "Origin",
    "Part",
    "Product",
    "Reason",
    "Recompile",
    "Share",
    "Split",
    "Tensor",
    "Total",
    "TripCount",
    "UnknownTripCountWarning",
    "UnscheduledError",
    "UsersSharding",
    "Visit",
    "assume",
    "bytes_accessed",
    "bytes_accessed_by",
    "collective_bytes_by",
    "collectives",
    "compare",
    "diff",
    "flops",
    "flops_by",
    "history",
    "host_transfers",
    "largest_tensors",
    "left_out",
    "lint",
    "loops",
    "memory",
    "origin",
    "products",
    "recompiles",
    "total_cost",
    "total_wire_bytes",
    "trip_count",
    "uncounted_custom_calls",
    "walk",
    "why",
]
