"""A walk of the call graph that knows how often each instruction runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.certainty import Certainty

Basis = Literal["no loop", "annotated", "inferred", "given", "bounded", "unknown"]


@dataclass(frozen=True, slots=True)
class Visit:
    """An instruction and how often it runs in one run of the module.

    `executions` is None inside a loop of unknown length; `assumed_executions` counts such a loop as one
    trip. `basis` is the least sure source of a trip count around the instruction. It is `conditional`
    in a branch, or in a loop that may end early, and the counts are then upper bounds.
    """

    instruction: Instruction
    assumed_executions: int
    basis: Basis
    conditional: bool
    fused: bool

    @property
    def executions(self) -> int | None:
        return None if self.basis == "unknown" else self.assumed_executions

    @property
    def runs_certainty(self) -> Certainty:
        """That of `assumed_executions`. A loop of unknown length is taken to make at least one trip."""
        if self.basis == "unknown":
            return "estimate" if self.conditional else "at least"
        return "at most" if self.conditional else "exact"


def visit_of(instruction: Instruction) -> Visit | None:
    """None for an instruction that `walk` leaves out."""
    return next(iter(_core._visits(Visit, [instruction])), None)


def walk(module: Module) -> Iterator[Visit]:
    """Each instruction that the entry reaches, once, callers before callees.

    Computations that are applied to single elements, such as a reduce's, are left out.
    """
    for computation in _core._running(module):
        yield from _core._visits(Visit, list(module.computations[computation].instructions))
