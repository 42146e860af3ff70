"""What each opcode means, read from the table in `rust/src/schema`, which describes every trait and rule."""

from __future__ import annotations

from typing import NamedTuple

from hlofast._core import _opcode_table


class ShapeRule(NamedTuple):
    """`position` is that of the operand or element that the result is like. `reason` says why none is."""

    name: str
    position: int | None
    reason: str | None


class Row(NamedTuple):
    traits: frozenset[str]
    shape_rule: ShapeRule
    cost: str


ROWS = {name: Row(frozenset(traits), ShapeRule(*rule), cost) for name, traits, rule, cost in _opcode_table()}
_UNKNOWN = ROWS.pop("")


def row_of(opcode: str) -> Row:
    return ROWS.get(opcode, _UNKNOWN)


def with_trait(*traits: str) -> frozenset[str]:
    """The opcodes that have any of these traits."""
    found: set[str] = set()
    for trait in traits:
        opcodes = {name for name, row in ROWS.items() if trait in row.traits}
        if not opcodes:
            raise LookupError(f"no opcode has the trait {trait}")
        found |= opcodes
    return frozenset(found)
