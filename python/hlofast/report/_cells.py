"""An answer's tables and figures as the page's data. `page/types.js` describes every section."""

from __future__ import annotations

from hlofast._core import Instruction, Module, _row
from hlofast.answers.form.blocks import Figure, Table

# JavaScript reads a larger integer as infinity.
_LARGEST = 10**300


def row_in(module: Module, instruction: Instruction | None) -> int | None:
    """Its row in the code. One from the proto beside the text is found by its name."""
    if instruction is not None and instruction.module is not module:
        instruction = module.instructions.get(instruction.name)
    return None if instruction is None else _row(instruction)


def number(amount: object) -> int | float | None:
    amount = amount.value if isinstance(amount, Figure) else amount
    return min(amount, _LARGEST) if isinstance(amount, int | float) else None


def figure(of: Figure) -> dict[str, object]:
    return {"value": number(of), "text": str(of), "certainty": of.certainty}


def table(of: Table, module: Module) -> dict[str, object]:
    """All its rows. A cell is its text, with its number or with the row of the code that it leads to."""
    columns, texts = of._replace(limit=None).shown()
    rows = []
    for row, cells in zip(of.rows, texts, strict=True):
        values = (
            column.value(row) if column.kind.is_number or column.kind.is_link else None for column in columns
        )
        sorted_by = (
            row_in(module, each) if isinstance(each, Instruction) else number(each) for each in values
        )
        rows.append([[cell or "", value] for cell, value in zip(cells, sorted_by, strict=True)])
    heads = [
        {"title": each.title, "isNumber": each.kind.is_number, "isLink": each.kind.is_link}
        for each in columns
    ]
    return {"columns": heads, "rows": rows}
