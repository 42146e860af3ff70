"""Sums over one run of a module, with how sure they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hlofast import _core
from hlofast._core import Module
from hlofast._model.certainty import Certainty
from hlofast.analysis._walk import Visit


class Total(NamedTuple):
    """A sum that is bounded on neither side, since it has terms of both kinds, is an "estimate"."""

    value: int
    certainty: Certainty


def joined(certainties: Iterable[Certainty]) -> Certainty:
    """That of a sum, from those of its terms."""
    inexact = set(certainties) - {"exact"}
    if len(inexact) > 1:
        return "estimate"
    return inexact.pop() if inexact else "exact"


def over_all_runs(visits: Sequence[Visit], amounts: Sequence[int]) -> list[int]:
    """Each amount times the runs of its instruction, so that they add up to the most that one run can have.

    Only one branch of a conditional runs. That is taken to be the one with the most, and the others count 0.
    """
    runs = [visit.assumed_executions for visit in visits]
    in_branches: dict[Module, list[int]] = defaultdict(list)
    for place, visit in enumerate(visits):
        if visit.conditional:
            in_branches[visit.instruction.module].append(place)
    for module, places in in_branches.items():
        counts = _core._runs_in_costliest_branches(
            module, [(visits[place].instruction.id, amounts[place]) for place in places]
        )
        for place, count in zip(places, counts, strict=True):
            runs[place] = count
    return [amount * count for amount, count in zip(amounts, runs, strict=True)]
