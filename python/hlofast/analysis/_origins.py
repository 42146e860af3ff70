"""Where in the user's program an instruction comes from."""

from __future__ import annotations

from hlofast._core import Computation, Instruction
from hlofast._values import Frame

# A function that is nested deeper than this keeps its own relative names.
MAX_PREFIX_LENGTH = 2000


def _stand_ins(instruction: Instruction) -> list[Instruction]:
    """The instruction, then for a fusion its root, since often only that has metadata."""
    if instruction.opcode == "fusion":
        return [instruction, instruction.called_computations[0].root]
    return [instruction]


def source_of(instruction: Instruction) -> tuple[Frame, ...]:
    return next((source for each in _stand_ins(instruction) if (source := each.source)), ())


def op_name_of(instruction: Instruction) -> str:
    return next((name for each in _stand_ins(instruction) if (name := each.metadata.op_name)), "")


def under(prefix: str, name: str) -> str:
    """Until a call is inlined, JAX names the instructions of its callee relative to it."""
    if not prefix or name.startswith(prefix.partition("/")[0] + "/"):
        return name
    return f"{prefix}/{name}"


class Origins:
    """Op_names and sources completed from the calls around them, as inlining would complete them."""

    def __init__(self) -> None:
        self._contexts: dict[Computation, tuple[str, tuple[Frame, ...]]] = {}

    def op_name(self, instruction: Instruction) -> str:
        name = op_name_of(instruction)
        return name and under(self._context(instruction.computation)[0], name)

    def source(self, instruction: Instruction) -> tuple[Frame, ...]:
        return source_of(instruction) or self._context(instruction.computation)[1]

    def _context(self, computation: Computation) -> tuple[str, tuple[Frame, ...]]:
        """The op_name of the innermost call around a computation and the nearest source, if certain."""
        chain = []
        while computation not in self._contexts:
            self._contexts[computation] = ("", ())
            if len(callers := computation.callers) == 1:
                chain.append((computation, callers[0]))
                computation = callers[0].computation
        prefix, source = self._contexts[computation]
        for callee, caller in reversed(chain):
            if caller.opcode == "call" and (name := op_name_of(caller)) and len(prefix) < MAX_PREFIX_LENGTH:
                prefix = under(prefix, name)
            source = source_of(caller) or source
            self._contexts[callee] = (prefix, source)
        return prefix, source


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
