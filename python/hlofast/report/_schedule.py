"""The sections that follow the schedule: memory, and where each collective falls."""

from __future__ import annotations

from itertools import accumulate

from hlofast import _core, analysis
from hlofast._core import Instruction, Module
from hlofast._model.provenance import source_line
from hlofast.analysis import Buffer, Collective, Memory
from hlofast.answers.collectives import sent
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Column, Table
from hlofast.answers.form.columns import SECONDS, shape_cell
from hlofast.report import _cells
from hlofast.report._times import Times

# The other memory spaces of a TPU hold a few flags and scalars.
_LEAST_SPACE_BYTES, _MAX_SPACES = 1 << 16, 4


def memory_section(memory: Memory, module: Module, answer: Answer, sharding: Column) -> dict[str, object]:
    """`answer` is that of `memory`, and `sharding` its column for a buffer."""
    others = [space for space, peak in memory.spaces.items() if space and peak >= _LEAST_SPACE_BYTES]
    spaces = [memory, *(analysis.memory(memory.module, space) for space in others[: _MAX_SPACES - 1])]
    # A step that has no line of its own in the text stays at the row of the step before.
    rows = (_cells.row_in(module, each) for each in memory.schedule)
    first = _core._row(module.entry.instructions[0])
    return {
        "rows": list(accumulate(rows, lambda last, row: last if row is None else row, initial=first))[1:],
        "fit": answer.field("fit") or "",
        "advice": _cells.table(answer.field("advice"), module),
        "spaces": [
            {
                "space": each.space,
                "timeline": each.timeline,
                "peakStep": each.peak_step,
                "buffers": [
                    _buffer(buffer, module) | {"sharding": sharding.cell(buffer) or ""}
                    for buffer in each.buffers_at(None)
                ],
            }
            for each in spaces
        ],
    }


def _kind(buffer: Buffer) -> str:
    if buffer.is_stacked and buffer.kind == "temporary":
        return "stacked"
    return "donated" if buffer.is_donated else buffer.kind


def _link(module: Module, name: str, instruction: Instruction) -> dict[str, object]:
    return {"name": name, "row": _cells.row_in(module, instruction)}


def _buffer(buffer: Buffer, module: Module) -> dict[str, object]:
    user = buffer.last_user if buffer.kind == "temporary" else None
    line = source_line(buffer.source, buffer.source_is_guess) if buffer.kind != "argument" else ""
    return _link(module, buffer.name, buffer.instruction) | {
        "bytes": buffer.bytes,
        "padding": buffer.bytes - buffer.unpadded_bytes,
        "shape": shape_cell(buffer.shape),
        "kind": _kind(buffer),
        "first": buffer.first_step,
        "last": buffer.last_step,
        "lastUser": user and _link(module, user.name, user),
        "source": line,
        "opName": "" if buffer.kind == "argument" else buffer.op_name,
    }


def collectives_section(
    table: Table, module: Module, memory: Memory | None, times: Times | None
) -> dict[str, object]:
    """The answer's table, with each row's time, and a mark for each row on the lane of its axes and kind."""
    steps = {instruction.name: step for step, instruction in enumerate(memory.schedule)} if memory else {}

    def seconds(row: Collective) -> float | None:
        parts = (
            [times.seconds(each) for each in {row.instruction, row.done or row.instruction}] if times else []
        )
        return sum(filter(None, parts)) or None

    lanes: dict[str, dict[str, list[Collective]]] = {}
    for row in table.rows:
        lanes.setdefault(row.along, {}).setdefault(row.kind, []).append(row)

    def mark(row: Collective) -> dict[str, object]:
        start, end = (steps.get(each.name) for each in (row.instruction, row.done or row.instruction))
        return _link(module, row.instruction.name, row.instruction) | {
            "sent": _cells.figure(sent([row])),
            "start": start,
            "end": end,
        }

    axes = [
        {
            "name": along or "unknown axes",
            "sent": _cells.figure(sent([row for rows in kinds.values() for row in rows])),
            "lanes": [
                {"kind": kind, "sent": _cells.figure(sent(rows)), "marks": list(map(mark, rows))}
                for kind, rows in kinds.items()
            ],
        }
        for along, kinds in lanes.items()
    ]
    timed = table._replace(columns=[*table.columns, Column(None, "time", SECONDS, seconds, is_optional=True)])
    return {
        "steps": len(memory.timeline) if memory else 0,
        "axes": axes,
        "table": _cells.table(timed, module),
    }
