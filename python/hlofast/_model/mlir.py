"""What every reader of MLIR needs: integer attributes as plain values, checked blocks, and quoting."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from hlofast._core import (
    MlirBlock as Block,
    MlirElements as Elements,
    MlirOperation as Operation,
    MlirRegion as Region,
)

#: The pattern of a quoted string.
STRING = r'"(?:[^"\\]|\\.)*+"'
# A splat is a few bytes, whatever it claims to hold.
_MAX_SPLAT = 1024


def integers(value: Any) -> Sequence[int]:
    """The integers of an array or literal, flat; none for an absent attribute."""
    if value is None:
        return ()
    if isinstance(value, Elements):
        count = prod(size or 0 for size in value.type.shape or ())
        if value.is_splat and count > _MAX_SPLAT:
            raise ValueError(f"a list of {count} equal integers is too long for an attribute")
        value = value.values * count if value.is_splat else value.values
    if not isinstance(value, tuple | list | range) or not all(isinstance(item, int) for item in value):
        raise ValueError("an attribute that must list integers holds something else")
    return value


def rows(value: Elements | None) -> list[Sequence[int]]:
    """The rows of a matrix."""
    flat = integers(value)
    shape = value.type.shape if isinstance(value, Elements) else None
    width = (shape[-1] if shape and len(shape) == 2 else 2) or 1
    return [flat[start : start + width] for start in range(0, len(flat), width)]


def only_block(region: Region) -> Block:
    blocks = region.blocks
    if len(blocks) != 1:
        raise ValueError(f"a region must have one block, not {len(blocks)}")
    return blocks[0]


def body_and_terminator(block: Block) -> tuple[tuple[Operation, ...], Operation]:
    operations = block.operations
    if not operations or not operations[-1].name.endswith(".return"):
        raise ValueError("a block does not end with a return")
    return operations[:-1], operations[-1]


def quoted(name: str) -> str:
    """A string with MLIR's escapes, which are not HLO's."""
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in name.encode())
    return f'"{"".join(plain)}"'


def symbol(name: str) -> str:
    return name if name.isidentifier() else quoted(name)
