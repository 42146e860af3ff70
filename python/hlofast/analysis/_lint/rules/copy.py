"""Copies that defeat an in-place update, or that run on every trip of a loop."""

from __future__ import annotations

from collections.abc import Iterator

from hlofast import _core
from hlofast._core import Instruction
from hlofast._model.labels import plain
from hlofast.analysis._lint.findings import Sighting, Subject
from hlofast.analysis._origins import origin

CODE = "copy"
ADVICE = "The old array is still needed: donate it if it is an argument, or finish reading it first."


def find(subject: Subject) -> Iterator[Sighting]:
    for copy in subject.module.find(opcode="copy"):
        place = _in_schedule(copy)
        # A copy into another layout or memory transposes or transfers, and is the compiler's own choice.
        if (
            place is None
            or copy.shape.is_tuple
            or copy.shape != copy.operands[0].shape
            or _is_blank(place.operands[0])
        ):
            continue
        cost = (copy.shape.padded_byte_size or 0) * subject.executions(place)
        if updater := _core._updater(place):
            yield Sighting(
                place, cost, f"{plain(copy.shape)} is copied before it is updated", origin(updater)
            )
        elif subject.is_in_loop(place):
            yield Sighting(place, cost, f"{plain(copy.shape)} is copied on every trip of a loop")


def _in_schedule(copy: Instruction) -> Instruction | None:
    """The copy itself or the fusion that only wraps it. One among other work in a fusion takes no memory."""
    fusions = [caller for caller in copy.computation.callers if caller.opcode == "fusion"]
    if not fusions:
        return copy
    return fusions[0] if fusions[0].operands and _core._innermost(fusions[0]) == copy else None


def _is_blank(original: Instruction) -> bool:
    """To copy an array of zeros costs about as much as to make another."""
    return _core._maker(original).opcode in ("broadcast", "constant")
