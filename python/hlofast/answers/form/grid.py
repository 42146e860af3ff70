"""Draws a sharding as a coloured grid: one cell per tile, holding that tile's devices."""

from __future__ import annotations

import io
import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hlofast.answers.form.blocks import DeviceGrid
from hlofast.printing.sharding_grid import Grid, ends

_MAX_ROWS, _MAX_COLUMNS = 16, 8
_COLOURS = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7")


def drawn(block: DeviceGrid, is_coloured: bool) -> str:
    """Large grids lose their middle."""
    grid = Grid(*block)
    across, down, label = grid.across, grid.down, grid.label
    row_count, column_count = grid.row_count, grid.column_count

    def cell(row: int | None, column: int | None) -> Text:
        if row is None or column is None:
            return Text("...")
        return Text(
            f" {grid.devices(row, column)} ", f"black on {_COLOURS[(3 * row + column) % len(_COLOURS)]}"
        )

    # Rich draws its lines in the characters that the stream's encoding has.
    stream = io.TextIOWrapper(io.BytesIO(), getattr(sys.stdout, "encoding", None) or "utf-8")
    console = Console(file=stream, force_terminal=is_coloured)
    widest = max(len(cell(row_count - 1, column_count - 1)), len(label(across, column_count - 1))) + 3
    room = (console.width - len(label(down, row_count - 1)) - 20) // widest
    columns = ends(column_count, max(2, min(_MAX_COLUMNS, room)))
    table = Table(box=box.SQUARE)
    table.add_column(grid.corner, justify="right", overflow="fold")
    for column in columns:
        table.add_column(label(across, column) or "devices", justify="center", overflow="fold")
    for row in ends(row_count, _MAX_ROWS):
        table.add_row(label(down, row), *(cell(row, column) for column in columns))
    with console.capture() as drawing:
        console.print(table)
    return drawing.get().rstrip("\n")
