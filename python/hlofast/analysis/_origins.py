"""Where in the user's program an instruction comes from."""

from __future__ import annotations

from hlofast._core import Instruction
from hlofast._values import Frame


def _stand_ins(instruction: Instruction) -> list[Instruction]:
    """The instruction, then for a fusion its root, since often only that has metadata."""
    if instruction.opcode == "fusion":
        return [instruction, instruction.called_computations[0].root]
    return [instruction]


def source_of(instruction: Instruction) -> tuple[Frame, ...]:
    return next((source for each in _stand_ins(instruction) if (source := each.source)), ())


def op_name_of(instruction: Instruction) -> str:
    return next((name for each in _stand_ins(instruction) if (name := each.metadata.op_name)), "")


def source_line(source: tuple[Frame, ...]) -> str:
    """The innermost frame as "file:line", or nothing."""
    return f"{source[0].file}:{source[0].line}" if source else ""


def scopes(op_name: str) -> list[str]:
    """The parts of an op_name. A slash inside brackets, as in `jvp(a/b)`, does not part them."""
    parts: list[list[str]] = []
    depth = 0
    for piece in op_name.split("/"):
        if depth <= 0:
            parts.append([])
            depth = 0
        parts[-1].append(piece)
        depth += piece.count("(") + piece.count("[") - piece.count(")") - piece.count("]")
    return ["/".join(part) for part in parts]
