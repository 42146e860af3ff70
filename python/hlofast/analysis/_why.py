"""Why a collective is there: what it moves, who needs that, and the user's shardings around it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module, Shape
from hlofast._model import opcodes
from hlofast._values import Frame
from hlofast.analysis import _flow
from hlofast.analysis._collectives import Collective
from hlofast.analysis._flow import Place
from hlofast.analysis._origins import Origin, origin

if TYPE_CHECKING:
    from hlofast.sharding import Sharding

_MAX_FOUND = 64
_CARRIES = opcodes.with_trait("HANDS_ON", "BOOKKEEPING", "REPACKS", "ASYNC_UPDATE", "ASYNC_DONE")


class UsersSharding(NamedTuple):
    """A sharding that the program states, `distance` operations away from the collective.

    `kind` is "constraint", "shard_map", "argument" or "result". The last two have a `name` and no `source`.
    """

    instruction: Instruction
    kind: str
    name: str
    sharding: Sharding
    source: tuple[Frame, ...]
    distance: int


@dataclass(frozen=True, slots=True, repr=False)
class Reason:
    """What `why` finds. `collective.parts` are the tensors that move.

    `dimensions` are those along which they are gathered, scattered or exchanged. `needed_by` are the first
    instructions that work on the result. `before` and `after` are nearest first.
    """

    collective: Collective
    dimensions: tuple[int, ...]
    needed_by: tuple[Instruction, ...]
    before: tuple[UsersSharding, ...]
    after: tuple[UsersSharding, ...]

    def __repr__(self) -> str:
        users = ", ".join(each.name for each in self.needed_by[:3]) or "the result"
        return f"<Reason for {self.collective.instruction.name}: needed by {users}>"


def why(collective: Collective, unpartitioned: Module | None = None) -> Reason:
    """Explains a row of `collectives`.

    Partitioning erases the user's shardings, so `before` and `after` need the module as it was before:
    the `before_optimizations` stage of the same dump.
    """
    needed_by = _needed_by(collective)
    before: tuple[UsersSharding, ...] = ()
    after: tuple[UsersSharding, ...] = ()
    if unpartitioned is not None:
        parts = collective.parts
        own = _counterparts(unpartitioned, [(part.origin, part.shape) for part in parts])
        made = [(origin(part.operand), part.shape) for part in parts if part.operand]
        makers = _counterparts(unpartitioned, made)
        users = _counterparts(unpartitioned, [(origin(each), each.shape) for each in needed_by])
        # A collective may be named after a stated sharding on either side of it.
        sources = [place for place in own if _is_left_behind(place, collective)]
        above = [
            up
            for place in own
            for up in (_flow.upstream(place) if _stated(place, 0) and place not in sources else [place])
        ]
        below = [down for place in own for down in (_flow.downstream(place) if place in sources else [place])]
        makers = [place for place in makers if place not in own]
        before = _shardings([*makers, *above], _flow.upstream)
        after = _shardings([*below, *users] if own else users or makers, _flow.downstream)
    return Reason(collective, _dimensions(collective), needed_by, before, after)


def _dimensions(collective: Collective) -> tuple[int, ...]:
    operation = collective.operation or collective.instruction
    if written := operation.attrs.get("dimensions"):
        return tuple(written)
    if collective.kind != "reduce-scatter":
        return ()
    # On TPU this is an all-reduce and a slice, and only the shapes tell.
    whole, piece = operation.shape.leaves[0].dimensions, collective.shape.leaves[0].dimensions
    return tuple(axis for axis, sizes in enumerate(zip(whole, piece, strict=False)) if sizes[0] != sizes[1])


def _needed_by(collective: Collective) -> tuple[Instruction, ...]:
    result = _core._result_of(collective.instruction, collective.operation or collective.instruction)

    def does_work(place: Place) -> bool:
        return place.instruction != result and _core._innermost(place.instruction).opcode not in _CARRIES

    found = _flow.nearest([Place(result)], _flow.downstream, does_work)
    return tuple(dict.fromkeys(place.instruction for place, _ in islice(found, _MAX_FOUND)))


def _counterparts(module: Module, wanted: Iterable[tuple[Origin, Shape]]) -> list[Place]:
    """Passes rename and rewrite instructions, but hand on their op_name and their stack."""
    places: list[Place] = []
    for (source, op_name, _), piece in islice(dict.fromkeys(wanted), _MAX_FOUND):
        for name in _separated(op_name):
            likeness = {
                each: (each.source[:1] == source[:1], each.source == source, _fit(each.shape, piece))
                for each in _core._named_as(module, name)
            }
            best = max(likeness.values(), default=None)
            places += (Place(each) for each, score in likeness.items() if score == best)
    return places


def _separated(op_name: str) -> list[str]:
    """XLA joins the names of merged instructions as `a;b`, or as `scope/(a:b)`."""
    if merged := re.fullmatch(r"(.*/)\((.+:.+)\)", op_name):
        return [merged[1] + name for name in merged[2].split(":")]
    return list(filter(None, op_name.split(";")))


def _fit(whole: Shape, piece: Shape) -> int:
    """How well one device's array could be part of this one: in each dimension, in size alone, or not."""
    if not (whole.is_array and piece.is_array and whole.element_count and piece.element_count):
        return 0
    sizes, parts = ([size or 1 for size in shape.dimensions if size != 1] for shape in (whole, piece))
    if len(sizes) == len(parts) and all(size % part == 0 for size, part in zip(sizes, parts, strict=True)):
        return 2
    return int(whole.element_count % piece.element_count == 0)


def _is_left_behind(place: Place, collective: Collective) -> bool:
    """Whether the place states a sharding that the collective moves away from, and not towards."""
    from hlofast import sharding

    stated = _stated(place, 0)
    if stated is None or stated.kind != "constraint":
        return stated is not None and stated.kind == "argument"
    try:
        piece = math.prod(sharding.shard_shape(stated.sharding, place.instruction.shape))
    except ValueError:
        return False
    gives = min((part.shape.element_count or 0 for part in collective.parts), default=0)
    return collective.kind == "all-gather" and bool(gives > piece)


def _stated(place: Place, distance: int) -> UsersSharding | None:
    from hlofast import sharding

    instruction = place.instruction
    kind = _core._sharding_kind(instruction)
    stated = kind and (sharding.shardy_sharding(instruction) or instruction.sharding)
    if not kind or not stated:
        return None
    name = instruction.metadata.op_name or instruction.name if kind == "argument" else ""
    if isinstance(stated, sharding.TupleSharding) and stated.elements:
        position = place.element[0] if place.element and place.element[0] < len(stated.elements) else 0
        stated = stated.elements[position]
        name = f"#{position}" if kind == "result" and instruction.shape.is_tuple else name
    if isinstance(stated, sharding.Unknown):
        return None
    source = origin(instruction).source if kind in ("constraint", "shard_map") else ()
    return UsersSharding(instruction, kind, name, stated, source, distance)


def _shardings(starts: list[Place], step: Callable[[Place], Iterable[Place]]) -> tuple[UsersSharding, ...]:
    """The layers of an unrolled model repeat each line, which is listed once."""
    distinct: dict[object, UsersSharding] = {}
    for place, distance in _flow.nearest(starts, step, lambda place: _stated(place, 0) is not None):
        if (found := _stated(place, distance)) and len(distinct) < _MAX_FOUND:
            distinct.setdefault((found.kind, found.name, found.source[:1], found.sharding), found)
    return tuple(distinct.values())
