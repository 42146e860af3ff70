"""Rules for Shardy's collectives, which are written on whole tensors while HLO's work on each device's piece.

Each becomes a manual computation, as `shard_map` would, whose body holds the HLO collectives.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import lcm, prod
from typing import Literal, TypeAlias

from hlofast import sharding
from hlofast._model import mlir, spelling
from hlofast.sharding import Axis, Mesh, Named
from hlofast.stablehlo._lowering import shardings
from hlofast.stablehlo._lowering.builder import Builder, Step
from hlofast.stablehlo._lowering.rules.communication import concatenate_pieces
from hlofast.stablehlo._lowering.rules.movement import slice_ranges
from hlofast.stablehlo._lowering.rules.reductions import reducer
from hlofast.stablehlo._lowering.rules.shardy import call_on_pieces
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import (
    array_shape,
    braces,
    element_type,
    frontend_attributes,
    static_sizes,
)

Axes: TypeAlias = Sequence[Axis]
Reduction: TypeAlias = Literal["sum", "max", "min"]

# By the number that Shardy gives each reduction.
_REDUCTIONS: tuple[Reduction, ...] = ("sum", "max", "min")
_OPCODES = {"sum": "add", "max": "maximum", "min": "minimum"}
_BRACED = r"\{(?:" + mlir.STRING + r'|[^"}])*+\}'
_MOVE = re.compile(rf"({_BRACED})\s*:\s*(\d+)\s*->\s*(\d+)")


class _Piece:
    """One device's piece on its way through the body, from the sharding `source` to `target`."""

    def __init__(self, step: Step, source: Named, target: Named) -> None:
        self.outer, self.source, self.target, self.mesh = step, source, target, target.mesh
        self.element, self.whole = element_type(step.type), static_sizes(step.type)
        # A manual computation takes only tensors that are cut evenly.
        units = map(lcm, source.tiles, target.tiles)
        self.padded = [size + -size % unit for size, unit in zip(self.whole, units, strict=True)]
        self.sizes = list(sharding.shard_shape(source, self.padded))
        self.first_shape = self.shape
        body = Builder(step.builder.context, step.operation)
        self.name = body[step.operands[0]] = body.add(self.shape, "parameter", [])
        self.step = Step(body, step.operation)

    @property
    def shape(self) -> str:
        return array_shape(self.element, self.sizes)

    def _count(self, axes: Axes) -> int:
        return prod(map(self.mesh.size_of, axes))

    def _collective(self, opcode: str, axes: Axes, rest: str) -> None:
        rest = f", channel_id=1, replica_groups={_groups(self.mesh, axes)}{rest}"
        if opcode != "all-to-all":
            rest += ", use_global_device_ids=true"
        self.name = self.step.helper(self.shape, opcode, [self.name], rest)

    def _reducer(self, reduction: str) -> str:
        return f", to_apply={reducer(self.step, _OPCODES[reduction], self.element)}"

    def _position(self, axes: Axes, scale: int) -> str:
        """`scale` times this device's place along the axes."""
        values = [
            scale * place for (place,) in _places(Named(self.mesh, [axes]), self.mesh.num_devices).values()
        ]
        table = self.step.helper(f"s32[{len(values)}]", "constant", [braces(values)])
        device = self.step.helper("u32[]", "partition-id", [])
        entry = self.step.helper("s32[1]", "dynamic-slice", [table, device], ", dynamic_slice_sizes={1}")
        return self.step.helper("s32[]", "reshape", [entry])

    def _starts(self, axes_by_dimension: Sequence[Axes]) -> list[str]:
        """Where a piece of the present sizes lies in what the devices along these axes hold together."""
        return [
            self._position(axes, size) if axes else self.step.filled("s32[]", 0)
            for axes, size in zip(axes_by_dimension, self.sizes, strict=True)
        ]

    def gather(self, axes: Axes, dimension: int) -> None:
        self.sizes[dimension] *= self._count(axes)
        self._collective("all-gather", axes, f", dimensions={{{dimension}}}")

    def reduce(self, axes: Axes, reduction: str) -> None:
        self._collective("all-reduce", axes, self._reducer(reduction))

    def reduce_scatter(self, axes: Axes, dimension: int, reduction: str) -> None:
        self.sizes[dimension] //= self._count(axes)
        self._collective("reduce-scatter", axes, f", dimensions={{{dimension}}}{self._reducer(reduction)}")

    def exchange(self, axes: Axes, concat: int, split: int) -> None:
        count = self._count(axes)
        self._collective("all-to-all", axes, f", dimensions={{{split}}}")
        before = list(self.sizes)
        self.sizes[split] //= count
        self.sizes[concat] *= count
        self.name = concatenate_pieces(self.step, self.name, before, (split, concat, count), self.shape)

    def permute(self) -> None:
        pairs = spelling.braces(map(braces, _senders_and_receivers(self.source, self.target)))
        rest = f", channel_id=1, source_target_pairs={pairs}"
        self.name = self.step.helper(self.shape, "collective-permute", [self.name], rest)

    def cut(self, axes_by_dimension: Sequence[Axes]) -> None:
        for dimension, axes in enumerate(axes_by_dimension):
            self.sizes[dimension] //= self._count(axes)
        args = [self.name, *self._starts(axes_by_dimension)]
        self.name = self.step.helper(
            self.shape, "dynamic-slice", args, f", dynamic_slice_sizes={braces(self.sizes)}"
        )

    def place_among_identities(self, axes_by_dimension: Sequence[Axes]) -> None:
        starts = self._starts(axes_by_dimension)
        for dimension, axes in enumerate(axes_by_dimension):
            self.sizes[dimension] *= self._count(axes)
        args = [
            self.step.filled(self.shape, _identity(self.element, self.target.reduction)),
            self.name,
            *starts,
        ]
        self.name = self.step.helper(self.shape, "dynamic-update-slice", args)

    def keep_on_first(self, axes: Axes) -> None:
        step = self.step
        args = [self._position(axes, 1), step.filled("s32[]", 0)]
        is_first = step.spread(step.helper("pred[]", "compare", args, ", direction=EQ"), self.shape)
        args = [is_first, self.name, step.filled(self.shape, _zero(self.element))]
        self.name = step.helper(self.shape, "select", args)

    def finish(self) -> str:
        """Calls the body, and gives the whole result."""
        step, context = self.outer, self.outer.builder.context
        context.partitions = max(context.partitions, self.mesh.num_devices)
        body = self.step.builder.finish(self.name, "xla.sdy.manual_computation_body")
        free = ", ".join(mlir.quoted(name) for name in self.mesh.axis_names if not _is_manual(step, name))
        attributes = {
            "manual_axes": f"#sdy<manual_axes{{{free}}}>",
            "in_shardings": context.shardings.per_value(self.source),
            "out_shardings": context.shardings.per_value(self.target),
        }
        name, padded = step.args[0], array_shape(self.element, self.padded)
        if self.padded != self.whole:
            amounts = [(0, size - whole) for size, whole in zip(self.padded, self.whole, strict=True)]
            args = [name, step.filled(f"{self.element}[]", _zero(self.element))]
            name = step.helper(padded, "pad", args, f", padding={spelling.padding(amounts)}")
        if self.source.unreduced:
            # Shardy lets a manual computation end a pending reduction only after a constraint.
            constraint = {"xla.sdy.sharding": attributes["in_shardings"]}
            rest = ', custom_call_target="Sharding"' + frontend_attributes(constraint)
            rest += shardings.attribute(context.shardings.leaves(attributes["in_shardings"]), padded)
            name = step.helper(padded, "custom-call", [name], rest)
        name = call_on_pieces(step, body, attributes, [name], ([self.first_shape], [self.shape]), padded)
        if self.padded != self.whole:
            name = step.helper(step.shape, "slice", [name], slice_ranges([0] * len(self.whole), self.whole))
        return name


def _groups(mesh: Mesh, axes: Axes) -> str:
    """The devices that differ only along these axes."""
    if mesh == Mesh(zip(mesh.axis_names, mesh.axis_sizes, strict=True)):
        return f"{mesh} {spelling.braces(axes)}"
    # XLA loses the order of a mesh's devices when it compiles groups that are given by axes.
    grid = Named(mesh, [_without(mesh, [Axis(name) for name in mesh.axis_names], axes), axes])
    places, size = _places(grid, mesh.num_devices), grid.tiles[1]
    devices = sorted(places, key=places.__getitem__)
    return spelling.braces(braces(devices[start : start + size]) for start in range(0, len(devices), size))


def _places(named: Named, devices: int) -> dict[int, tuple[int, ...]]:
    """For each device in order, the index of its piece in each dimension."""
    slices = sharding.device_slices(named, named.tiles, devices)
    return {device: tuple(cut.start or 0 for cut in cuts) for device, cuts in slices.items()}


def _is_manual(step: Step, axis: str) -> bool:
    return mlir.quoted(axis) in step.builder.context.manual_axes


def _zero(element: str) -> str:
    return "(0, 0)" if element.startswith("c") else "false" if element == "pred" else "0"


def _identity(element: str, reduction: Reduction) -> str:
    """The value that changes no sum, maximum or minimum."""
    if reduction == "sum":
        return _zero(element)
    if element == "pred":
        return "false" if reduction == "max" else "true"
    if element[0] not in "su":
        return "-inf" if reduction == "max" else "inf"
    count = 1 << int(element[1:])
    lowest = -count // 2 if element[0] == "s" else 0
    return str(lowest if reduction == "max" else lowest + count - 1)


def _senders_and_receivers(source: Named, target: Named) -> list[tuple[int, int]]:
    """A permutation in which a device that already holds the piece that it needs sends it to itself."""
    if source.tiles != target.tiles:
        raise ValueError("the operand and the result are not cut into the same number of pieces")
    held, needed = (_places(each, target.num_devices) for each in (source, target))
    senders = sorted((piece, device) for device, piece in held.items() if needed[device] != piece)
    receivers = sorted((piece, device) for device, piece in needed.items() if held[device] != piece)
    moved = [(sender, receiver) for (_, sender), (_, receiver) in zip(senders, receivers, strict=True)]
    return sorted(moved + [(device, device) for device in held if held[device] == needed[device]])


def _target(step: Step) -> Named:
    return step.builder.context.shardings.named(step.attributes["out_sharding"])


def _axis_lists(text: str, mesh: Mesh) -> list[Axes]:
    """The axes of each `{"a", "b":(1)2}` in an attribute."""
    lists = ", ".join(re.findall(_BRACED, text))
    parsed = sharding.parse_shardy(f"<@mesh, [{lists}]>", {"mesh": mesh})
    assert isinstance(parsed, Named)
    return [dimension.axes for dimension in parsed.dimensions]


def _recut(target: Named, dimensions: Iterable[Axes], unreduced: Axes, reduction: Reduction) -> Named:
    mesh = target.mesh
    ordered = sorted(unreduced, key=lambda axis: (mesh.position(axis.name), axis.pre_size))
    fused = [mesh.fused(axes) for axes in dimensions]
    return Named(mesh, fused, unreduced=mesh.fused(ordered), reduction=reduction)


def _without(mesh: Mesh, axes: Axes, removed: Axes) -> Axes:
    """The axes, less some of them or parts of them."""
    kept = list(axes)
    for part in removed:
        start, end = part.pre_size, part.pre_size * mesh.size_of(part)
        for index, axis in enumerate(kept):
            own_end = axis.pre_size * mesh.size_of(axis)
            if axis.name == part.name and axis.pre_size <= start and end <= own_end:
                rests = [(axis.pre_size, start), (end, own_end)]
                kept[index : index + 1] = [
                    Axis(axis.name, low, high // low) for low, high in rests if low < high
                ]
                break
        else:
            raise ValueError(f"the out_sharding lacks the axis {part}")
    return kept


def _without_last(mesh: Mesh, axes: Axes, last: Axes) -> Axes:
    kept = _without(mesh, axes, last)
    if mesh.fused([*kept, *last]) != tuple(axes):
        raise ValueError(
            f"a dimension of the out_sharding does not end with the axes {spelling.braces(last)}"
        )
    return kept


def _by_dimension(step: Step, key: str, target: Named) -> list[tuple[Axes, Axes]]:
    """For each dimension, the axes of the result and those that the operation names."""
    named = _axis_lists(step.attributes[key], target.mesh)
    if not len(named) == len(target.dimensions) == len(static_sizes(step.type)):
        raise ValueError(f"{key} and out_sharding must have one entry for each dimension")
    return [(dimension.axes, axes) for dimension, axes in zip(target.dimensions, named, strict=True)]


def _cuts(target: Named) -> list[Axes]:
    return [dimension.axes for dimension in target.dimensions]


@rule("sdy.all_gather", looks_around=True)
def all_gather(step: Step) -> str:
    target = _target(step)
    pairs = _by_dimension(step, "gathering_axes", target)
    source = _recut(target, ([*own, *axes] for own, axes in pairs), target.unreduced, target.reduction)
    piece = _Piece(step, source, target)
    for dimension, (_, axes) in enumerate(pairs):
        if axes:
            piece.gather(axes, dimension)
    return piece.finish()


@rule("sdy.all_slice", looks_around=True)
def all_slice(step: Step) -> str:
    target = _target(step)
    pairs = _by_dimension(step, "slicing_axes", target)
    cuts = [_without_last(target.mesh, *pair) for pair in pairs]
    piece = _Piece(step, _recut(target, cuts, target.unreduced, target.reduction), target)
    if pairs:
        piece.cut([axes for _, axes in pairs])
    return piece.finish()


@rule("sdy.all_reduce", looks_around=True)
def all_reduce(step: Step) -> str:
    target, reduction = _target(step), _REDUCTIONS[step.attributes.get("reduction_op", 0)]
    (axes,) = _axis_lists(step.attributes["reduction_axes"], target.mesh)
    piece = _Piece(step, _recut(target, _cuts(target), [*target.unreduced, *axes], reduction), target)
    if axes:
        piece.reduce(axes, reduction)
    return piece.finish()


@rule("sdy.reduce_scatter", looks_around=True)
def reduce_scatter(step: Step) -> str:
    target, reduction = _target(step), _REDUCTIONS[step.attributes.get("reduction_op", 0)]
    pairs = _by_dimension(step, "reduce_scatter_axes", target)
    cuts = [_without_last(target.mesh, *pair) for pair in pairs]
    unreduced = [*target.unreduced, *(axis for _, axes in pairs for axis in axes)]
    piece = _Piece(step, _recut(target, cuts, unreduced, reduction), target)
    for dimension, (_, axes) in enumerate(pairs):
        if axes:
            piece.reduce_scatter(axes, dimension, reduction)
    return piece.finish()


@rule("sdy.all_to_all", looks_around=True)
def all_to_all(step: Step) -> str:
    target = _target(step)
    moves = [
        (_axis_lists(axes, target.mesh)[0], int(origin), int(goal))
        for axes, origin, goal in _MOVE.findall(step.attributes["params"])
    ]
    cuts = _cuts(target)
    for axes, origin, goal in moves:
        cuts[goal] = _without_last(target.mesh, cuts[goal], axes)
        cuts[origin] = [*cuts[origin], *axes]
    piece = _Piece(step, _recut(target, cuts, target.unreduced, target.reduction), target)
    for move in moves:
        piece.exchange(*move)
    return piece.finish()


@rule("sdy.collective_permute", looks_around=True)
def collective_permute(step: Step) -> str:
    """Only here does the operation not imply its operand's sharding."""
    stated = step.builder.context.shardings.stated(step.operands[0])
    if stated is None:
        raise ValueError(f"its operand {step.operands[0].name} has no Shardy sharding")
    cuts = [[axis for axis in axes if not _is_manual(step, axis.name)] for axes in _cuts(stated)]
    source = _recut(stated, cuts, stated.unreduced, stated.reduction)
    piece = _Piece(step, source, _target(step))
    piece.permute()
    return piece.finish()


@rule("sdy.sharded_to_unreduced", looks_around=True)
def sharded_to_unreduced(step: Step) -> str:
    target = _target(step)
    pairs = _by_dimension(step, "axes", target)
    unreduced = _without(target.mesh, target.unreduced, [axis for _, axes in pairs for axis in axes])
    cuts = [[*own, *axes] for own, axes in pairs]
    piece = _Piece(step, _recut(target, cuts, unreduced, target.reduction), target)
    if pairs:
        piece.place_among_identities([axes for _, axes in pairs])
    return piece.finish()


@rule("sdy.replicated_to_unreduced", looks_around=True)
def replicated_to_unreduced(step: Step) -> str:
    target = _target(step)
    (axes,) = _axis_lists(step.attributes["axes"], target.mesh)
    unreduced = _without(target.mesh, target.unreduced, axes)
    piece = _Piece(step, _recut(target, _cuts(target), unreduced, target.reduction), target)
    # The maximum or minimum of equal copies is that value already.
    if target.reduction == "sum":
        piece.keep_on_first(axes)
    return piece.finish()
