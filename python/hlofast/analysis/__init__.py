"""Answers about a module: what runs how often, what it moves and costs, and what changed."""

from hlofast.analysis._collectives import Collective, collectives
from hlofast.analysis._diff import Change, diff
from hlofast.analysis._flops import UnknownTripCountWarning, flops, flops_by, uncounted_custom_calls
from hlofast.analysis._history import Event, history
from hlofast.analysis._tensors import Tensor, largest_tensors
from hlofast.analysis._trip_counts import TripCount, trip_count
from hlofast.analysis._walk import Visit, loops, walk

__all__ = [
    "Change",
    "Collective",
    "Event",
    "Tensor",
    "TripCount",
    "UnknownTripCountWarning",
    "Visit",
    "collectives",
    "diff",
    "flops",
    "flops_by",
    "history",
    "largest_tensors",
    "loops",
    "trip_count",
    "uncounted_custom_calls",
    "walk",
]
