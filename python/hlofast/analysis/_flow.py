"""One step along the flow of an array, up or down, through tuples, calls and loops."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hlofast._core import Computation, Instruction
from hlofast._model import opcodes

# A search is about the neighbourhood of one instruction, and gives up after this many places.
_MAX_PLACES = 20_000


class Place(NamedTuple):
    """An instruction's result, or its `element` at a tuple index. `calls` led here, outermost first."""

    instruction: Instruction
    element: tuple[int, ...] = ()
    calls: tuple[Instruction, ...] = ()


def _has(instruction: Instruction, *traits: str) -> bool:
    return not opcodes.row_of(instruction.opcode).traits.isdisjoint(traits)


def _keeps_elements(instruction: Instruction) -> bool:
    """Whether an element of its result is the same element of its operand."""
    return _has(instruction, "KEEPS_VALUES") or instruction.opcode == "while"


def _passings(caller: Instruction) -> list[tuple[Instruction, Instruction]]:
    """Each operand of a call, loop or conditional, with a parameter that receives it."""
    callees = caller.called_computations
    if caller.opcode == "conditional":
        pairs = zip(caller.operands[1:], callees, strict=False)
        return [(operand, parameter) for operand, callee in pairs for parameter in callee.parameters]
    return [pair for callee in callees for pair in zip(caller.operands, callee.parameters, strict=False)]


def _returning(caller: Instruction) -> tuple[Computation, ...]:
    return caller.called_computations[: 1 if caller.opcode == "while" else None]


def _callers(place: Place) -> list[Instruction]:
    callers = place.calls[-1:] or place.instruction.computation.callers
    return [caller for caller in callers if _has(caller, "CONTROL_FLOW")]


def upstream(place: Place) -> Iterator[Place]:
    instruction, element, calls = place
    operands = instruction.operands
    if instruction.opcode == "get-tuple-element":
        yield Place(operands[0], (instruction.attrs["index"], *element), calls)
    elif instruction.opcode == "tuple" and element:
        yield from (Place(operand, element[1:], calls) for operand in operands[element[0] : element[0] + 1])
    elif _has(instruction, "CONTROL_FLOW"):
        yield from (Place(callee.root, element, (*calls, instruction)) for callee in _returning(instruction))
    elif instruction.opcode == "parameter":
        for caller in _callers(place):
            for operand, parameter in _passings(caller):
                if parameter == instruction:
                    yield Place(operand, element, calls[:-1])
            if caller.opcode == "while":
                yield Place(caller, element, calls[:-1])
    else:
        yield from (
            Place(operand, element if _keeps_elements(instruction) else (), calls) for operand in operands
        )


def downstream(place: Place) -> Iterator[Place]:
    instruction, element, calls = place
    for user in instruction.users:
        if user.opcode == "get-tuple-element":
            if not element or element[0] == user.attrs["index"]:
                yield Place(user, element[1:], calls)
        elif user.opcode == "tuple":
            slots = (slot for slot, operand in enumerate(user.operands) if operand == instruction)
            yield from (Place(user, (slot, *element), calls) for slot in slots)
        elif _has(user, "CONTROL_FLOW"):
            received = (parameter for operand, parameter in _passings(user) if operand == instruction)
            yield from (Place(parameter, element, (*calls, user)) for parameter in received)
        else:
            yield Place(user, element if _keeps_elements(user) else (), calls)
    if instruction.is_root:
        for caller in _callers(place):
            if instruction.computation in _returning(caller):
                yield Place(caller, element, calls[:-1])
                if caller.opcode == "while":
                    yield from (Place(each, element, calls) for each in instruction.computation.parameters)


def nearest(
    starts: Iterable[Place], step: Callable[[Place], Iterable[Place]], is_wanted: Callable[[Place], bool]
) -> Iterator[tuple[Place, int]]:
    """The first wanted place on each path, nearest first, with the operations passed on the way to it."""
    pending = deque((start, 0) for start in starts)
    seen: set[Place] = set()
    while pending and len(seen) < _MAX_PLACES:
        place, distance = pending.popleft()
        if place in seen:
            continue
        seen.add(place)
        if is_wanted(place):
            yield place, distance
        elif _has(place.instruction, "HANDS_ON", "BOOKKEEPING"):
            pending.extendleft((following, distance) for following in reversed(list(step(place))))
        else:
            pending.extend((following, distance + 1) for following in step(place))
