"""An answer's blocks as lines for a terminal, with a dump's control characters escaped."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator

from hlofast._system.text import escape_controls, escape_controls_in_lines
from hlofast.answers.form import chart
from hlofast.answers.form.blocks import Block, Chart, Code, Table


def lines(blocks: Iterable[Block], is_bold: bool = False, is_coloured: bool = False) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, str):
            yield escape_controls(block)
        elif isinstance(block, Table):
            yield from _table(block, is_bold)
        elif isinstance(block, Chart):
            encoding = (getattr(sys.stdout, "encoding", None) or "utf-8").lower()
            yield from chart.lines(block, is_unicode=encoding.startswith("utf"))
        elif isinstance(block, Code):
            yield block.margin + for_reading(block.text, is_coloured)
        else:
            from hlofast.answers.form import grid

            yield grid.drawn(block, is_coloured)


def for_reading(text: str, is_coloured: bool) -> str:
    """HLO text that is safe on a terminal."""
    if not is_coloured:
        return escape_controls_in_lines(text)
    from hlofast.printing import highlight

    return highlight(text)


def _table(table: Table, is_bold: bool) -> Iterator[str]:
    columns, cells = table.shown()
    rows = [[column.title or "" for column in columns]]
    rows += [["-" if cell is None else escape_controls(cell) for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (
            cell.rjust(width) if column.kind.is_number else cell.ljust(width)
            for column, cell, width in zip(columns, row, widths, strict=True)
        )
        line = "  ".join(padded).rstrip()
        yield f"\x1b[1m{line}\x1b[0m" if is_bold and row is rows[0] else line
    if remainder := table.remainder():
        yield remainder
