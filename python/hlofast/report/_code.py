"""The sections that cover every instruction: the rows of the code, and the costs by operation."""

from __future__ import annotations

from hlofast import _core, analysis, sharding
from hlofast._core import Instruction, Module
from hlofast._model.provenance import library_frames, scopes, source_line
from hlofast._values import Frame
from hlofast.printing.sharding_grid import Grid, ends
from hlofast.report._page import Page
from hlofast.report._times import Times

_MAX_SHARDINGS, _MAX_FRAMES, _GRID_ROWS, _GRID_COLUMNS = 2000, 40, 8, 4


def add(page: Page, module: Module, times: Times | None) -> None:
    starts: list[int] = []

    def add_chunk(first_row: int, rows: bytes) -> None:
        page.add_json(f"rows-{len(starts)}", rows)
        starts.append(first_row)

    sources, with_shardings, spendings = _core._listing(module, add_chunk)
    timed = list(times.ops) if times else []
    code = {
        "rowCount": len(module.instructions) + 2 * len(module.computations),
        "chunkStarts": starts,
        "entryRow": _core._row(module.entry.instructions[0]) - 1,
        "stacks": list(map(_distinct, sources)),
        "libraryStacks": [_distinct(library_frames(each)) for each in sources],
        "shardings": list(map(_sharding, with_shardings[:_MAX_SHARDINGS])),
        "seconds": {_core._row(each): times.seconds(each) for each in timed if times},
    }
    page.add("code", code)
    measures: dict[str, list[object]] = {"flops": [], "bytes": [], "seconds": []}
    for op_name, stack, totals, rows in spendings:
        line = "" if stack is None else source_line(sources[stack])
        for measure, amount, row in zip(("flops", "bytes"), totals, rows, strict=True):
            if amount:
                measures[measure].append(_spending(op_name, line, min(amount, 1e300), row))
    for instruction in timed:
        if seconds := times and times.seconds(instruction):
            source, op_name, _ = analysis.origin(instruction)
            measures["seconds"].append(
                _spending(op_name, source_line(source), seconds, _core._row(instruction))
            )
    page.add("cost", measures)


def _distinct(frames: tuple[Frame, ...]) -> list[Frame]:
    return list(dict.fromkeys(frames))[:_MAX_FRAMES]


def _spending(op_name: str, line: str, amount: float, row: int) -> dict[str, object]:
    return {"scopes": scopes(op_name) if op_name else [], "line": line, "amount": amount, "row": row}


def _sharding(instruction: Instruction) -> dict[str, object] | None:
    try:
        stated = sharding.shardy_sharding(instruction) or instruction.sharding
        if isinstance(stated, sharding.TupleSharding) and len(stated) == 1:
            stated = stated[0]
        if stated is None:
            return None
        plain = sharding.to_tiled(stated)
        return {
            "sentence": sharding.describe(stated),
            "grid": _grid(plain) if isinstance(plain, sharding.Tiled) else [],
        }
    except ValueError as error:
        return {"sentence": f"It cannot be read: {error}", "grid": []}


def _grid(plain: sharding.Tiled) -> list[list[str]]:
    """The first row and the first column are labels."""
    grid = Grid(plain, None)
    columns = ends(grid.column_count, _GRID_COLUMNS)
    table = [[grid.corner, *(grid.label(grid.across, column) for column in columns)]]
    for row in ends(grid.row_count, _GRID_ROWS):
        table.append([grid.label(grid.down, row), *(grid.devices(row, column) for column in columns)])
    return table
