"""Collectives with no work scheduled beside them, for which the device waits."""

from __future__ import annotations

from collections.abc import Iterator

from hlofast.analysis._lint.findings import Subject, Violation
from hlofast.analysis._origins import Origin

CODE = "exposed-collective"
ADVICE = "Give it independent work to overlap with, and turn on the latency-hiding scheduler; or move less."


def find(subject: Subject) -> Iterator[Violation]:
    for row in subject.collectives if subject.is_scheduled else ():
        if not row.is_overlapped:
            message = f"nothing runs beside the {row.kind}" + (f" along {row.along}" if row.along else "")
            where = Origin(row.source, row.op_name, row.source_is_guess)
            size = row.whole_bytes or row.bytes or 0
            yield Violation(row.instruction, size, message, where, row, row.wire_bytes)
