"""What the hosts of one job must agree on: each program, and above all the order of its collectives."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import NamedTuple

from hlofast import _core
from hlofast._core import Module
from hlofast.analysis._collectives import Collective, collectives

# Calls that are nested deeper keep the order of the text, so that the work stays linear.
_MAX_DEPTH = 128
_CHANNEL = re.compile(r", channel_id=(\d+)")


def program_digest(module: Module) -> str:
    """The fingerprint, with the channels numbered as they appear. Only which are the same one matters."""
    numbers: dict[str, int] = {}
    written = module.text
    text = _CHANNEL.sub(
        lambda found: f", channel_id={numbers.setdefault(found[1], len(numbers) + 1)}", written
    )
    return (module if text == written else _core.parse(text)).fingerprint()


class Divergence(NamedTuple):
    """The first collectives that differ, counted from 0. One is None where its program has no more."""

    position: int
    expected: Collective | None
    found: Collective | None
    #: What differs, with both values.
    differences: dict[str, tuple[str, str]]


def first_divergence(expected: Module, found: Module) -> Divergence | None:
    for position, (ours, theirs) in enumerate(
        zip_longest(in_running_order(expected), in_running_order(found))
    ):
        if ours is None or theirs is None:
            return Divergence(position, ours, theirs, {})
        before, after = _terms(ours), _terms(theirs)
        keys = ["kind"] if ours.kind != theirs.kind else before | after
        pairs = {key: (before.get(key, "none"), after.get(key, "none")) for key in keys}
        if differences := {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}:
            return Divergence(position, ours, theirs, differences)
    return None


def in_running_order(module: Module) -> list[Collective]:
    """The text has a loop's body before the entry. Here its collectives stand where the loop does."""
    places: dict[object, tuple[int, ...]] = {module.entry: ()}
    for computation in reversed(module.computations):
        reached = [
            (*places[each.computation], each.id) for each in computation.callers if each.computation in places
        ]
        if reached:
            places[computation] = min(reached)[:_MAX_DEPTH]
    return sorted(
        collectives(module),
        key=lambda each: (*places.get(each.instruction.computation, ()), each.instruction.id),
    )


def _terms(collective: Collective) -> dict[str, str]:
    """What its partners on the other hosts must have too."""
    operation = collective.operation or collective.instruction
    terms = {
        "kind": collective.kind,
        "shape": str(collective.shape),
        "runs": str(collective.executions or "?"),
    }
    for key, value in operation.attrs.items():
        if key in ("replica_groups", "source_target_pairs", "dimensions", "use_global_device_ids"):
            terms[key] = str(value)
    for reducer in operation.called_computations:
        terms["reduction"] = ", ".join(each.opcode for each in reducer.instructions if each.operands)
    return terms
