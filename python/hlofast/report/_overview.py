"""The first screen: the totals, the findings of lint, and the comparison with another module."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hlofast import _core, analysis
from hlofast._core import Module
from hlofast._system import paths
from hlofast.analysis import Collective, Memory
from hlofast.report import _cells
from hlofast.report._times import Times

_CURVE_POINTS, _MAX_CHANGES = 240, 200


def section(
    module: Module, memory: Memory | None, rows: list[Collective], times: Times | None, against: Module | None
) -> dict[str, Any]:
    notes = times.notes() if times else []

    def total(count: Callable[[Module], int]) -> int | None:
        try:
            return _cells.number(count(module))
        except ValueError as error:
            notes.append(str(error))
            return None

    if targets := analysis.uncounted_custom_calls(module):
        notes.append(f"the FLOPs of these custom calls are not known: {', '.join(list(targets)[:8])}")
    if module.is_fragment:
        notes.append("this is a fragment of a module, and the figures cover only what it has")
    axes = analysis.collective_bytes_by(rows, "axis")
    return {
        "name": module.name,
        "file": paths.file_name(module.path or ""),
        "instructions": len(module.instructions),
        "isScheduled": bool(module.attrs.get("is_scheduled")),
        "memory": _memory(memory) if memory else None,
        "flops": total(analysis.flops),
        "bytesAccessed": total(analysis.bytes_accessed),
        "collectives": len(rows),
        "axes": [(axis or "unknown axes", _cells.number(size)) for axis, size in axes.items()],
        "time": times.summary() if times else None,
        "findings": list(map(_finding, analysis.lint(module))),
        "comparison": _comparison(against, module) if against else None,
        "notes": notes,
    }


def _memory(memory: Memory) -> dict[str, object]:
    width = -(-len(memory.timeline) // _CURVE_POINTS)
    return {
        "peak": memory.peak_bytes,
        "isExact": memory.exact,
        "split": list(memory.split._asdict().items()),
        "curve": [max(memory.timeline[at : at + width]) for at in range(0, len(memory.timeline), width)],
        "instruction": _cells.link(memory.peak_instruction),
    }


def _finding(finding: analysis.Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "message": finding.message,
        "advice": finding.advice,
        "bytes": _cells.number(finding.bytes),
        "count": finding.count,
        "source": _cells.source(finding.source, finding.source_is_guess),
        "name": finding.instruction.name,
        "row": _core._row(finding.instruction),
    }


def _comparison(before: Module, after: Module) -> dict[str, object]:
    found = analysis.compare(before, after)
    changes = [
        {
            "text": str(change),
            "count": len(change.pairs),
            "source": _cells.source(change.origin.source, change.origin.is_guess),
            "instruction": _cells.link(change.pairs[0][1] if change.pairs else None),
        }
        for change in found.changes[:_MAX_CHANGES]
    ]
    return {
        "file": paths.file_name(before.path or "") or before.name,
        "totals": {name: list(map(_cells.number, pair)) for name, pair in found.totals.items()},
        "causes": [cause.message + f", at {cause.source}" * bool(cause.source) for cause in found.causes],
        "arguments": [each._asdict() for each in found.arguments],
        "changes": changes,
        "changeCount": len(found.changes),
        "uncompared": len(found.uncompared),
    }
