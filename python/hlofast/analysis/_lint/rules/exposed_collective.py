"""Collectives with no work scheduled beside them, for which the device waits."""

from __future__ import annotations

from collections.abc import Iterator

from hlofast import _core
from hlofast._core import Instruction
from hlofast._model import opcodes
from hlofast.analysis._collectives import Collective
from hlofast.analysis._lint.findings import Sighting, Subject
from hlofast.analysis._origins import Origin

CODE = "exposed-collective"
ADVICE = "Give it independent work to overlap with, and turn on the latency-hiding scheduler; or move less."

_NO_WORK = opcodes.with_trait("BOOKKEEPING", "COMMUNICATION", "ASYNC_START", "ASYNC_UPDATE", "ASYNC_DONE")
_NO_WORK |= opcodes.with_trait("HANDS_ON") - opcodes.with_trait("CONTROL_FLOW")


def find(subject: Subject) -> Iterator[Sighting]:
    for row in subject.collectives if subject.is_scheduled else ():
        if not _overlaps(row):
            message = f"nothing runs beside the {row.kind}" + (f" along {row.along}" if row.along else "")
            where = Origin(row.source, row.op_name, row.source_is_guess)
            yield Sighting(row.instruction, (row.bytes or 0) * row.assumed_executions, message, where)


def _overlaps(row: Collective) -> bool:
    start = row.instruction
    end = _core._result_of(start, row.operation or start)
    if end == start:
        # One that is sent off here and awaited in another computation overlaps with all in between.
        return "ASYNC_START" in opcodes.row_of(start.opcode).traits or _shares_a_fusion_with_a_product(start)
    between = start.module.instructions[start.id + 1 : end.id]
    return any(each.opcode not in _NO_WORK for each in between)


def _shares_a_fusion_with_a_product(start: Instruction) -> bool:
    fused = start.called_computations[0].instructions if start.opcode == "fusion" else ()
    return any(opcodes.row_of(each.opcode).cost in ("Dot", "Convolution") for each in fused)
