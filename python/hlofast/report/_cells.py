"""What several sections spell alike. `page/types.js` describes every section."""

from __future__ import annotations

from hlofast._core import Instruction, Shape, _row
from hlofast._model.labels import plain
from hlofast._model.provenance import source_line
from hlofast._system.text import shortened
from hlofast._values import Frame

# JavaScript reads a larger integer as infinity.
_LARGEST = 10**300


def link(instruction: Instruction | None) -> dict[str, object] | None:
    return None if instruction is None else {"name": instruction.name, "row": _row(instruction)}


def source(frames: tuple[Frame, ...], is_guess: bool) -> str:
    return "~" * is_guess + source_line(frames) if frames else ""


def shape(of: Shape) -> str:
    leaves = of.leaves
    more = f" +{len(leaves) - 1:,} more" * (len(leaves) > 1)
    return shortened(plain(leaves[0]), 80) + more if leaves else "()"


def number(amount: int | None) -> int | None:
    return None if amount is None else min(amount, _LARGEST)
