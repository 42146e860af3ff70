"""Why a collective is there: what it moves, who needs that, and the user's shardings around it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module, Shape
from hlofast._values import Frame
from hlofast.analysis._collectives import Collective
from hlofast.analysis._origins import Origin, origin

if TYPE_CHECKING:
    from hlofast.sharding import Sharding

_MAX_FOUND = 64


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
    needed_by = _core._first_users(collective.done or collective.instruction)[:_MAX_FOUND]
    before: tuple[UsersSharding, ...] = ()
    after: tuple[UsersSharding, ...] = ()
    if unpartitioned is not None:
        parts = collective.parts
        own = _counterparts(unpartitioned, [(part.origin, part.shape) for part in parts])
        made = [(origin(part.operand), part.shape) for part in parts if part.operand]
        makers = [(each, False) for each in _counterparts(unpartitioned, made) if each not in own]
        needs = [(origin(each), each.shape) for each in needed_by]
        users = [(each, False) for each in _counterparts(unpartitioned, needs)]
        # A collective may be named after a stated sharding, which is then on one side of it only.
        sources = {each for each in own if _is_left_behind(each, collective)}
        above = [(each, each not in sources and _stated(each) is not None) for each in own]
        below = [(each, each in sources) for each in own]
        before = _shardings(unpartitioned, [*makers, *above], upstream=True)
        after = _shardings(unpartitioned, [*below, *users] if own else users or makers, upstream=False)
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


def _counterparts(module: Module, wanted: Iterable[tuple[Origin, Shape]]) -> list[Instruction]:
    """Passes rename and rewrite instructions, but hand on their op_name and their stack."""
    places: list[Instruction] = []
    for (source, op_name, _), piece in islice(dict.fromkeys(wanted), _MAX_FOUND):
        for name in _separated(op_name):
            likeness = {
                each: (each.source[:1] == source[:1], each.source == source, _fit(each.shape, piece))
                for each in _core._named_as(module, name)
            }
            best = max(likeness.values(), default=None)
            places += (each for each, score in likeness.items() if score == best)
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


def _is_left_behind(instruction: Instruction, collective: Collective) -> bool:
    """Whether it states a sharding that the collective moves away from, and not towards."""
    from hlofast import sharding

    stated = _stated(instruction)
    if stated is None or stated.kind != "constraint":
        return stated is not None and stated.kind == "argument"
    try:
        piece = math.prod(sharding.shard_shape(stated.sharding, instruction.shape))
    except ValueError:
        return False
    gives = min((part.shape.element_count or 0 for part in collective.parts), default=0)
    return collective.kind == "all-gather" and bool(gives > piece)


def _stated(instruction: Instruction, position: int = 0, distance: int = 0) -> UsersSharding | None:
    from hlofast import sharding

    kind = _core._sharding_kind(instruction)
    stated = kind and (sharding.shardy_sharding(instruction) or instruction.sharding)
    if not kind or not stated:
        return None
    name = instruction.metadata.op_name or instruction.name if kind == "argument" else ""
    if isinstance(stated, sharding.TupleSharding) and stated.elements:
        position = position if position < len(stated.elements) else 0
        stated = stated.elements[position]
        name = f"#{position}" if kind == "result" and instruction.shape.is_tuple else name
    if isinstance(stated, sharding.Unknown):
        return None
    source = origin(instruction).source if kind in ("constraint", "shard_map") else ()
    return UsersSharding(instruction, kind, name, stated, source, distance)


def _shardings(
    module: Module, starts: list[tuple[Instruction, bool]], upstream: bool
) -> tuple[UsersSharding, ...]:
    """The layers of an unrolled model repeat each line, which is listed once."""
    distinct: dict[object, UsersSharding] = {}
    for instruction, index, distance in _core._nearest_shardings(module, starts, upstream):
        if len(distinct) < _MAX_FOUND and (found := _stated(instruction, index[0] if index else 0, distance)):
            distinct.setdefault((found.kind, found.name, found.source[:1], found.sharding), found)
    return tuple(distinct.values())
