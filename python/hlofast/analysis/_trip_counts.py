"""How many times a loop runs."""

from __future__ import annotations

from typing import Literal, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module


class TripCount(NamedTuple):
    """How often a loop's body runs, None if unknown, and where that number comes from.

    A "bounded" loop may end sooner, and a "given" count is the user's.
    """

    trips: int | None
    basis: Literal["annotated", "inferred", "given", "bounded", "unknown"]


def loops(module: Module) -> dict[Instruction, TripCount]:
    """The loops that the entry reaches, with their trip counts."""
    return {loop: TripCount(**count) for loop, count in _core._loops(module)}
