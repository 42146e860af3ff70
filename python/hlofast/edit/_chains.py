"""The steps of an asynchronous operation: a start, any updates, and a done."""

from __future__ import annotations

from hlofast._core import Instruction
from hlofast._model.opcodes import with_trait

_CONTINUED = with_trait("ASYNC_START", "ASYNC_UPDATE")
_CONTINUING = with_trait("ASYNC_UPDATE", "ASYNC_DONE")


def previous_step(instruction: Instruction) -> Instruction | None:
    """The start or update that an update or done continues."""
    if instruction.opcode in _CONTINUING and (operands := instruction.operands):
        return operands[0] if operands[0].opcode in _CONTINUED else None
    return None


def next_steps(instruction: Instruction) -> list[Instruction]:
    if instruction.opcode not in _CONTINUED:
        return []
    return [user for user in instruction.users if previous_step(user) == instruction]


def last_step(instruction: Instruction) -> Instruction:
    while following := next_steps(instruction):
        instruction = following[0]
    return instruction
