"""Named shardings: each dimension lists the mesh axes that cut it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import prod

from hlofast import _core
from hlofast._model import spelling
from hlofast._values import Metadata
from hlofast.sharding import _mesh
from hlofast.sharding._faults import ShardingError
from hlofast.sharding._mesh import Axis, Mesh
from hlofast.sharding._metadata import Value, as_metadata
from hlofast.sharding._values import Reduction, Sharding, check_reduction

Axes = Axis | str | Iterable[Axis | str] | None


def _as_axes(axes: Axes) -> tuple[Axis, ...]:
    entries = (axes,) if isinstance(axes, Axis | str) else axes or ()
    return tuple(axis if isinstance(axis, Axis) else Axis(axis) for axis in entries)


def _braced(entries: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, entries)) + "}"


@dataclass(frozen=True, slots=True, init=False)
class Dimension:
    """The axes that cut one dimension, major first. The compiler may add axes to an open one."""

    axes: tuple[Axis, ...]
    is_open: bool

    def __init__(self, axes: Axes = (), is_open: bool = False) -> None:
        object.__setattr__(self, "axes", _as_axes(axes))
        object.__setattr__(self, "is_open", is_open)

    def __str__(self) -> str:
        return _braced((*self.axes, "?") if self.is_open else self.axes)


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Named(Sharding):
    """A sharding in terms of a mesh, as in `Named(mesh, ["data", None, ("x", "y")])`.

    Axes that are named nowhere are replicated, like those in `replicated`.
    """

    mesh: Mesh
    dimensions: tuple[Dimension, ...]
    replicated: tuple[Axis, ...]
    unreduced: tuple[Axis, ...]
    manual: tuple[Axis, ...]
    reduction: Reduction
    metadata: tuple[Metadata, ...] = field(compare=False)

    def __init__(
        self,
        mesh: Mesh,
        dimensions: Iterable[Dimension | Axes] = (),
        *,
        replicated: Axes = (),
        unreduced: Axes = (),
        manual: Axes = (),
        reduction: Reduction = "sum",
        metadata: Iterable[Mapping[str, Value]] = (),
    ) -> None:
        check_reduction(reduction)
        entries = tuple(entry if isinstance(entry, Dimension) else Dimension(entry) for entry in dimensions)
        object.__setattr__(self, "mesh", mesh)
        object.__setattr__(self, "dimensions", entries)
        object.__setattr__(self, "replicated", _as_axes(replicated))
        object.__setattr__(self, "unreduced", _as_axes(unreduced))
        object.__setattr__(self, "manual", _as_axes(manual))
        object.__setattr__(self, "reduction", reduction if self.unreduced else "sum")
        object.__setattr__(self, "metadata", as_metadata(metadata))
        _validate(self)

    @property
    def tiles(self) -> tuple[int, ...]:
        """The number of pieces along each dimension."""
        return tuple(prod(map(self.mesh.size_of, dimension.axes)) for dimension in self.dimensions)

    @property
    def num_devices(self) -> int:
        return self.mesh.num_devices

    def to_string(self, *, metadata: bool = True) -> str:
        mesh = self.mesh

        def placed(axes: tuple[Axis, ...]) -> _core._Axes:
            return [(mesh.position(axis.name), axis.pre_size, mesh.size_of(axis)) for axis in axes]

        dimensions = [(placed(each.axes), bool(each.is_open)) for each in self.dimensions]
        form = (
            _mesh.to_data(mesh),
            dimensions,
            placed(self.replicated),
            placed(self.unreduced),
            placed(self.manual),
        )
        entries = [spelling.metadata(entry) for entry in self.metadata if metadata]
        return _core._print_leaf((form, None, self.reduction, entries))


def spans_mesh(mesh: Mesh, axes: Sequence[Axis]) -> bool:
    """Whether `axes` are whole and hold every axis of more than one device."""
    whole = all(axis.size is None for axis in axes)
    return bool(axes) and whole and prod(map(mesh.size_of, axes)) == mesh.num_devices


def axis_lists(sharding: Named) -> dict[str, tuple[Axis, ...]]:
    """Every list of axes in a sharding, under the words that name it in a message."""
    lists = {f"dimension {i}": dimension.axes for i, dimension in enumerate(sharding.dimensions)}
    for kind in ("replicated", "unreduced", "manual"):
        lists[f"the {kind} list"] = getattr(sharding, kind)
    return lists


def _validate(sharding: Named) -> None:
    mesh, lists = sharding.mesh, axis_lists(sharding)
    for place, axes in lists.items():
        for axis in axes:
            _validate_axis(mesh, axis)
        for first, second in pairwise(axes):
            if _mesh.touches(first, second):
                raise ShardingError(f"{first} and {second} in {place} must be written as one axis")
        if place.endswith("list") and list(axes) != _mesh.mesh_order(mesh, axes):
            raise ShardingError(f"{place} {_braced(axes)} is not in the order of the mesh")
    for first, second in pairwise(_mesh.mesh_order(mesh, (axis for axes in lists.values() for axis in axes))):
        if first.name != second.name:
            continue
        if first == second:
            raise ShardingError(f"axis {first} is used twice")
        if None in (first.size, second.size) or second.pre_size % _mesh.bounds(mesh, first)[1]:
            raise ShardingError(f"{first} and {second} overlap or cut their axis in ways that do not fit")


def _validate_axis(mesh: Mesh, axis: Axis) -> None:
    whole = mesh.size_of(axis.name)
    if axis.size is None:
        if axis.pre_size != 1:
            raise ShardingError(f"a sub-axis of {axis} needs a size")
    elif axis.pre_size < 1 or not 1 < axis.size < whole or whole % (axis.pre_size * axis.size):
        raise ShardingError(
            f"{axis} is not a sub-axis of '{axis.name}'={whole}: "
            "(p)s needs p >= 1, s between 1 and the axis's size, and p*s to divide that size"
        )
