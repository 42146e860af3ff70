"""Integer attributes as plain values, whether they were written as arrays or as literals."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from hlofast.stablehlo._views import Elements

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
