"""The sharding that an instruction states, whether GSPMD or Shardy has spelled it."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from hlofast import _core
from hlofast._core import Instruction, Module

if TYPE_CHECKING:
    from hlofast.sharding import Sharding

SHARDYS_ATTRIBUTE = "xla.sdy.sharding"


def stated_sharding(instruction: Instruction) -> Sharding | None:
    stated = instruction.sharding
    if stated is None and SHARDYS_ATTRIBUTE not in instruction.frontend_attributes:
        return None
    from hlofast import sharding

    # Beside Shardy's attribute, HLO's own says the same or less, so it will do where that cannot be read.
    with suppress(ValueError):
        stated = sharding.shardy_sharding(instruction) or stated
    return stated[0] if isinstance(stated, sharding.TupleSharding) and len(stated) == 1 else stated


def short_sharding(instruction: Instruction) -> str:
    """Without its mesh, which is the same throughout."""
    stated = stated_sharding(instruction)
    text = "none" if stated is None else stated.to_string(metadata=False)
    return re.sub(r"^\{mesh\[[^\]]*\], (.*)\}$", r"\1", text)


def place_alike(a: Sharding | None, b: Sharding | None) -> bool:
    """Whether they put the same data on the same devices, and leave the same to the compiler."""
    if a is None or b is None or a == b:
        return a == b
    from hlofast import sharding

    leaves = [list(each) if isinstance(each, sharding.TupleSharding) else [each] for each in (a, b)]
    if len(leaves[0]) != len(leaves[1]):
        return False
    for x, y in zip(*leaves, strict=True):
        # Only a named sharding can say that a dimension is open.
        if isinstance(x, sharding.Named) and isinstance(y, sharding.Named):
            opened = [[at for at, each in enumerate(side.dimensions) if each.is_open] for side in (x, y)]
            if opened[0] != opened[1]:
                return False
        if sharding.to_tiled(x) != sharding.to_tiled(y):
            return False
    return True


def have_comparable_arguments(a: Module, b: Module) -> bool:
    """Some compilers keep the arguments' shardings once they have partitioned a module, and some drop all."""
    if not all(_core._is_partitioned(each) and each.attrs.get("num_partitions") != 1 for each in (a, b)):
        return True
    kept = [{parameter.sharding is not None for parameter in each.entry.parameters} for each in (a, b)]
    return kept not in ([{True}, {False}], [{False}, {True}])
