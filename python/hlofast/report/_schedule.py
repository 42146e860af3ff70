"""The sections that follow the schedule: memory, and where each collective falls."""

from __future__ import annotations

from hlofast import _core, analysis
from hlofast.analysis import Buffer, Collective, Memory
from hlofast.report import _cells
from hlofast.report._times import Times

# The other memory spaces of a TPU hold a few flags and scalars.
_LEAST_SPACE_BYTES, _MAX_SPACES = 1 << 16, 4


def memory_section(memory: Memory) -> dict[str, object]:
    others = [space for space, peak in memory.spaces.items() if space and peak >= _LEAST_SPACE_BYTES]
    spaces = [memory, *(analysis.memory(memory.module, space) for space in others[: _MAX_SPACES - 1])]
    return {
        "rows": list(map(_core._row, memory.schedule)),
        "spaces": [
            {
                "space": each.space,
                "timeline": each.timeline,
                "peakStep": each.peak_step,
                "buffers": list(map(_buffer, each.buffers_at(None))),
            }
            for each in spaces
        ],
    }


def _kind(buffer: Buffer) -> str:
    if buffer.is_stacked and buffer.kind == "temporary":
        return "stacked"
    return "donated" if buffer.is_donated else buffer.kind


def _buffer(buffer: Buffer) -> dict[str, object]:
    is_temporary = buffer.kind == "temporary"
    return {
        "name": buffer.name,
        "row": _core._row(buffer.instruction),
        "bytes": buffer.bytes,
        "padding": buffer.bytes - buffer.unpadded_bytes,
        "shape": _cells.shape(buffer.shape),
        "kind": _kind(buffer),
        "first": buffer.first_step,
        "last": buffer.last_step,
        "lastUser": _cells.link(buffer.last_user if is_temporary else None),
        "source": "" if buffer.kind == "argument" else _cells.source(buffer.source, buffer.source_is_guess),
        "opName": "" if buffer.kind == "argument" else buffer.op_name,
    }


def collectives_section(
    rows: list[Collective], memory: Memory | None, times: Times | None
) -> dict[str, object]:
    steps = {instruction: step for step, instruction in enumerate(memory.schedule)} if memory else {}
    listed = []
    for row in rows:
        end = row.done or row.instruction
        parts = [times.seconds(each) for each in {row.instruction, end}] if times else []
        listed.append(
            {
                "name": row.instruction.name,
                "row": _core._row(row.instruction),
                "kind": row.kind,
                "axes": row.along or "unknown axes",
                "group": row.group_size,
                "shape": _cells.shape(row.shape),
                "bytes": row.bytes,
                "runs": _cells.number(row.assumed_executions),
                "addedBy": {True: "XLA", False: "you", None: ""}[row.inserted],
                "source": _cells.source(row.source, row.source_is_guess),
                "start": steps.get(row.instruction),
                "end": steps.get(end),
                "seconds": sum(filter(None, parts)) or None,
            }
        )
    return {"steps": len(memory.timeline) if memory else 0, "rows": listed}
