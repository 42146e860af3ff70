"""Tells whether two stages that share a name are of one compilation. A rerun overwrites files one by one."""

from __future__ import annotations

import os
import re

from hlofast import _core
from hlofast._core import Instruction, Module, Shape
from hlofast._model.labels import plain
from hlofast._model.opcodes import row_of

_LOCATION = re.compile(r" line=(\d+) end_line=")


def disagreement(written: Module, compiled: Module) -> str:
    """What shows that `compiled` was not made from `written`, or nothing."""
    if _core._is_cut_short(written) or _core._is_cut_short(compiled):
        return ""
    given, taken = written.entry.parameters, compiled.entry.parameters
    if len(given) != len(taken):
        return f"it takes {len(given):,} arguments, and the later stage {len(taken):,}"
    is_partitioned = "_spmd" in compiled.entry.name or any(
        each.attrs.get("num_partitions", 1) > 1 for each in (written, compiled)
    )
    for number, (whole, piece) in enumerate(zip(given, taken, strict=True)):
        if not _can_be_piece(whole.shape, piece, is_partitioned):
            name = whole.metadata.op_name or number
            return f"its argument {name} is {plain(whole.shape)}, and the later stage's {plain(piece.shape)}"
    lines, later_lines = _source_lines(written), _source_lines(compiled)
    if lines and not later_lines <= lines:
        return f"it lacks line {min(map(int, later_lines - lines))} of the source, which the later stage has"
    return ""


def seconds_newer(written: Module, compiled: Module) -> float:
    """By how much the first stage is the newer file, if it also has more products; else 0.

    Neither sign is enough alone, since copying changes a file's time and the compiler merges products.
    """
    try:
        seconds = os.path.getmtime(written.path or "") - os.path.getmtime(compiled.path or "")
    except OSError:
        return 0
    if seconds < 1 or _core._is_cut_short(compiled):
        return 0
    return seconds if _product_count(written) > _product_count(compiled) else 0


def _product_count(module: Module) -> int:
    """The compiler makes many products calls of a library."""
    counts = module.opcode_counts().items()
    return sum(
        count for opcode, count in counts if row_of(opcode).cost in ("Dot", "Convolution", "CustomCall")
    )


def _can_be_piece(whole: Shape, parameter: Instruction, is_partitioned: bool) -> bool:
    piece = parameter.shape
    if not (whole.is_array and piece.is_array):
        return len(whole.leaves) == len(piece.leaves)
    if whole.element_type != piece.element_type or len(whole.dimensions) != len(piece.dimensions):
        return False
    if not is_partitioned or None in whole.dimensions:
        return whole.dimensions == piece.dimensions
    from hlofast import sharding

    stated = parameter.sharding
    if isinstance(stated, sharding.Tiled | sharding.Named) and not _is_manual(stated):
        return tuple(sharding.shard_shape(stated, whole)) == piece.dimensions
    return all(
        (part or 0) <= (size or 0) for size, part in zip(whole.dimensions, piece.dimensions, strict=True)
    )


def _is_manual(stated: object) -> bool:
    return "manual" in str(stated)


def _source_lines(module: Module) -> set[str]:
    """Those in its table of stack frames, to which no pass adds."""
    text = module.text
    return set(_LOCATION.findall(text, 0, max(0, text.find("\nStackFrames"))))
