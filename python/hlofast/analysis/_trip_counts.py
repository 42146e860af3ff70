"""How many times a loop runs: from XLA's annotation, or from its counter."""

from __future__ import annotations

import operator
import re
from typing import Literal, NamedTuple

from hlofast._core import Computation, Instruction

_COPIES = frozenset({"copy", "bitcast", "reshape", "opt-barrier", "add-dependency", "domain"})
_MARKERS = frozenset({"Sharding", "xla.sdy.FuncResultSharding", "annotate_device_placement"})
_TESTS = {name: getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE", "EQ", "NE")}
# A counter is a few steps from its loop. The bound keeps many loops over one long chain linear.
_MAX_STEPS = 2000


class TripCount(NamedTuple):
    """How often a loop's body runs, None if unknown, and where that number comes from."""

    trips: int | None
    basis: Literal["annotated", "inferred", "unknown"]


def trip_count(loop: Instruction) -> TripCount:
    """The trip count of a `while`: its `known_trip_count`, or what its counter proves, or unknown."""
    if loop.opcode != "while":
        raise ValueError(f"{loop.name} is a {loop.opcode}, not a while loop")
    config = loop.backend_config
    known = config.get("known_trip_count") if isinstance(config, dict) else None
    # As JSON, a proto leaves out a zero.
    if isinstance(known, dict) and re.fullmatch("[0-9]{1,19}", written := str(known.get("n", 0))):
        return TripCount(int(written), "annotated")
    try:
        return TripCount(_Counter(loop).trips(), "inferred")
    # `parse` accepts loops whose tuples and parameters do not fit together.
    except (_Undecided, IndexError):
        return TripCount(None, "unknown")


class _Undecided(Exception):
    pass


class _Value(NamedTuple):
    """A leaf of an instruction's result, reached through `calls`."""

    instruction: Instruction
    path: tuple[int, ...] = ()
    calls: tuple[Instruction, ...] = ()

    def operand(self, i: int) -> _Value:
        return _Value(self.instruction.operands[i], self.path, self.calls)


class _Counter:
    """Proves that a loop compares `start + i * step` with a constant, and solves for i."""

    def __init__(self, loop: Instruction) -> None:
        self.loop = loop
        self.body, self.condition = loop.called_computations
        self.steps = 0
        # The range that every integer type on the way can hold.
        self.lowest, self.highest = -(1 << 63), (1 << 64) - 1

    def trips(self) -> int:
        test = self.origin(_Value(self.condition.root))
        if self.constant(test) == 0:
            return 0
        if test.instruction.opcode != "compare":
            raise _Undecided
        (left, left_step), (right, right_step) = (self.progression(test.operand(i)) for i in (0, 1))
        attrs = test.instruction.attrs
        if attrs.get("type") == "UNSIGNED":
            self.lowest = max(self.lowest, 0)
        trips = _first_failure(attrs["direction"], left - right, left_step - right_step)
        for value in (left, right, left + trips * left_step, right + trips * right_step):
            if not self.lowest <= value <= self.highest:
                raise _Undecided
        return trips

    def progression(self, value: _Value) -> tuple[int, int]:
        """A value in the condition as its first value and its step."""
        state, offset = self.affine(value)
        if state is None:
            return offset, 0
        following, step = self.affine(_Value(self.body.root, state.path))
        if not (
            _is_state(state, self.condition) and following and _is_state(following, self.body, state.path)
        ):
            raise _Undecided
        return self.initial(_Value(self.loop.operands[0], state.path)) + offset, step

    def initial(self, value: _Value) -> int:
        """A constant from before the loop, perhaps handed down by a sole caller or an outer loop."""
        total = 0
        while True:
            base, offset = self.affine(value)
            total += offset
            if base is None:
                return total
            computation, number = base.instruction.computation, base.instruction.parameter_number
            if number is None or len(callers := computation.callers) != 1:
                raise _Undecided
            caller = callers[0]
            if caller.opcode == "while":
                kept = self.origin(_Value(caller.called_computations[0].root, base.path))
                if not _is_state(kept, caller.called_computations[0], base.path):
                    raise _Undecided
            elif caller.opcode == "conditional" and caller.called_computations.count(computation) == 1:
                number = 1 + caller.called_computations.index(computation)
            elif caller.opcode != "call":
                raise _Undecided
            value = _Value(caller.operands[number], base.path)

    def affine(self, value: _Value) -> tuple[_Value | None, int]:
        """An integer as some other value, or None, plus a constant."""
        offset = 0
        while True:
            value = self.origin(value)
            instruction = value.instruction
            if not value.path:
                self.narrow_to(instruction)
            if (number := self.constant(value)) is not None:
                return None, offset + number
            if instruction.opcode == "convert":
                value = value.operand(0)
            elif instruction.opcode in ("add", "subtract"):
                left, right = (self.constant(self.origin(value.operand(i))) for i in (0, 1))
                if right is not None:
                    offset += right if instruction.opcode == "add" else -right
                    value = value.operand(0)
                elif left is not None and instruction.opcode == "add":
                    offset += left
                    value = value.operand(1)
                else:
                    raise _Undecided
            else:
                return value, offset

    def narrow_to(self, instruction: Instruction) -> None:
        integer = re.fullmatch("([su])([0-9]+)", instruction.shape.element_type)
        if not integer:
            raise _Undecided
        signed = integer[1] == "s"
        size = 1 << (int(integer[2]) - signed)
        self.lowest, self.highest = max(self.lowest, -size * signed), min(self.highest, size - 1)

    def constant(self, value: _Value) -> int | None:
        instruction = value.instruction
        if instruction.opcode != "constant":
            return None
        try:
            literal = instruction.literal
            for index in value.path:
                literal = literal[index]
            number = literal.item()
        except (ValueError, AttributeError):
            raise _Undecided from None
        if not isinstance(number, int):
            raise _Undecided
        return number

    def origin(self, value: _Value) -> _Value:
        """Follows a value back through everything that only passes it on."""
        instruction, path, calls = value
        while True:
            self.steps += 1
            if self.steps > _MAX_STEPS:
                raise _Undecided
            opcode = instruction.opcode
            if opcode == "get-tuple-element":
                instruction, path = instruction.operands[0], (instruction.attrs["index"], *path)
            elif opcode == "tuple" and path:
                instruction, path = instruction.operands[path[0]], path[1:]
            elif opcode in ("call", "fusion"):
                instruction, calls = instruction.called_computations[0].root, (*calls, instruction)
            elif calls and (number := instruction.parameter_number) is not None:
                instruction, calls = calls[-1].operands[number], calls[:-1]
            elif _passes_on(instruction):
                instruction = instruction.operands[0]
            else:
                return _Value(instruction, path, calls)


def _passes_on(instruction: Instruction) -> bool:
    if instruction.opcode == "custom-call":
        return instruction.attrs.get("custom_call_target") in _MARKERS
    if instruction.opcode not in _COPIES:
        return False
    return instruction.shape.element_type == instruction.operands[0].shape.element_type


def _is_state(value: _Value, computation: Computation, path: tuple[int, ...] | None = None) -> bool:
    return value.instruction == computation.parameters[0] and path in (None, value.path)


def _first_failure(direction: str, gap: int, step: int) -> int:
    """The first i at which `gap + i * step <direction> 0` is false."""
    if direction not in _TESTS:
        raise _Undecided
    holds = _TESTS[direction]
    if not holds(gap, 0):
        return 0
    if step:
        # The answer can change only where the gap reaches or passes zero.
        crossing = max(-gap // step, 0)
        for i in (crossing, crossing + 1):
            if not holds(gap + i * step, 0):
                return i
    raise _Undecided
