"""What an answer could not count."""

from __future__ import annotations

from collections.abc import Sequence

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.notes import Note, add_note

_NAMED = 3


class LeftOutWarning(UserWarning):
    """An answer leaves out work that the module reaches in a way that this version does not know."""

    __module__ = "hlofast.analysis"


def left_out(module: Module) -> dict[str, tuple[Instruction, ...]]:
    """The instructions that "collectives", "flops", "bytes_accessed" and "memory" do not account for."""
    return {
        "collectives": _core._uncounted_communication(module),
        "flops": _core._uncounted(module, "flops"),
        "bytes_accessed": _core._uncounted(module, "bytes_accessed"),
        "memory": _core._unknown_callers(module),
    }


def names(instructions: Sequence[Instruction]) -> str:
    rest = f" and {len(instructions) - _NAMED:,} more" if len(instructions) > _NAMED else ""
    return ", ".join(each.name for each in instructions[:_NAMED]) + rest


def warn(what: str, instructions: Sequence[Instruction]) -> None:
    if instructions:
        add_note(
            Note("left-out", f"left out {what}: {names(instructions)}", is_left_out=True), LeftOutWarning
        )
