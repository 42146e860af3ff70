"""The sharding values that name no mesh: the bare kinds, tilings and tuples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import ClassVar, Literal

from hlofast import _core
from hlofast._model import spelling
from hlofast._values import Metadata
from hlofast.sharding import _devices
from hlofast.sharding._devices import DeviceOrder, Iota
from hlofast.sharding._faults import ShardingError, as_sharding_error
from hlofast.sharding._metadata import Value, as_metadata

Reduction = Literal["sum", "max", "min"]
Subgroups = Mapping[str, int] | Iterable[tuple[str, int]]

_REDUCTION_MARK = "sdy::reduction_op"
_SUBGROUP_KINDS = ("maximal", "manual", "unreduced", "replicated")


class Sharding:
    """Which device holds which piece of a value. `str()` gives XLA's spelling.

    Every kind is immutable and hashable. As in XLA, metadata plays no part in equality.
    """

    __module__ = "hlofast.sharding"
    __slots__ = ()

    def to_string(self, *, metadata: bool = True) -> str:
        """XLA's spelling: with metadata as in a module's text, or without as jaxlib prints a lone one."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


@dataclass(frozen=True, slots=True)
class ShardGroup:
    """Ties an instruction's sharding to that of the others with the same `id`."""

    kind: Literal["shard_as", "shard_like"]
    id: int

    def __post_init__(self) -> None:
        if self.kind not in ("shard_as", "shard_like"):
            raise ShardingError(f"a shard group is 'shard_as' or 'shard_like', not {self.kind!r}")

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


def check_reduction(reduction: str) -> None:
    if reduction not in ("sum", "max", "min"):
        raise ShardingError(f"a reduction is 'sum', 'max' or 'min', not {reduction!r}")


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Unnamed(Sharding):
    """What the forms without a mesh share."""

    _keyword: ClassVar[str]
    shard_group: ShardGroup | None = None
    metadata: tuple[Metadata, ...] = field(default=(), compare=False)
    reduction: Reduction = "sum"

    def __post_init__(self) -> None:
        check_reduction(self.reduction)
        object.__setattr__(self, "metadata", as_metadata(self.metadata))

    def _form(self) -> _core._Form:
        """As the printer takes it."""
        return self._keyword

    def to_string(self, *, metadata: bool = True) -> str:
        entries = list(self.metadata)
        if self.reduction != "sum" and all(entry.op_type != _REDUCTION_MARK for entry in entries):
            entries.append(Metadata(op_type=_REDUCTION_MARK, op_name=self.reduction.upper()))
        group = (self.shard_group.kind, self.shard_group.id) if self.shard_group else None
        spelled = [spelling.metadata(entry) for entry in entries if metadata]
        return _core._print_leaf((self._form(), group, self.reduction, spelled))


@dataclass(frozen=True, slots=True, repr=False)
class Replicated(Unnamed):
    """A full copy on each device."""

    _keyword = "replicated"


@dataclass(frozen=True, slots=True, repr=False)
class Manual(Unnamed):
    """The shape is already that of one device's piece."""

    _keyword = "manual"


@dataclass(frozen=True, slots=True, repr=False)
class Unknown(Unnamed):
    """Left for the compiler to choose."""

    _keyword = "unknown"


@dataclass(frozen=True, slots=True, repr=False)
class Unreduced(Unnamed):
    """Each device holds a partial result of the full shape, yet to be combined by `reduction`."""

    _keyword = "unreduced"


@dataclass(frozen=True, slots=True, repr=False)
class SingleDevice(Unnamed):
    """The whole value on one device."""

    device: int

    def _form(self) -> _core._Form:
        return self.device


@dataclass(frozen=True, slots=True, repr=False, init=False, eq=False)
class Tiled(Unnamed):
    """A value cut into `tiles[i]` pieces along dimension i. `tiled()` builds one.

    `subgroups` holds (kind, size) pairs for the counts after the data dimensions, and `devices` the ids
    in row-major order over both. A list and an iota of the same ids are equal. `tile_shape` keeps the
    dimensions that old dumps wrote into a sharding; it is not printed, since XLA now refuses it.
    """

    tiles: tuple[int, ...]
    devices: DeviceOrder
    subgroups: tuple[tuple[str, int], ...]
    tile_shape: tuple[int | None, ...] | None

    def __init__(
        self,
        tiles: Iterable[int],
        devices: Iota | Iterable[int] | None = None,
        subgroups: Subgroups = (),
        *,
        shard_group: ShardGroup | None = None,
        metadata: Iterable[Mapping[str, Value]] = (),
        reduction: Reduction = "sum",
        tile_shape: tuple[int | None, ...] | None = None,
    ) -> None:
        data, written = tuple(tiles), _pairs(subgroups)
        counts = _devices.positive_sizes((*data, *(size for _, size in written)), "a tile count")
        order = _devices.checked_order(devices, prod(counts))
        if isinstance(order, tuple) and len(order) == 1:
            raise ShardingError("a device list needs more than one device")

        with as_sharding_error():
            dims, kinds, ordered = _core._ordered_tiling(
                (counts, [kind for kind, _ in written], _devices.to_data(order))
            )

        check_reduction(reduction)
        object.__setattr__(self, "tiles", counts[: len(data)])
        object.__setattr__(self, "devices", _devices.from_data(ordered))
        object.__setattr__(self, "subgroups", tuple(zip(kinds, dims[len(data) :], strict=True)))
        object.__setattr__(self, "tile_shape", tile_shape)
        object.__setattr__(self, "shard_group", shard_group)
        object.__setattr__(self, "metadata", as_metadata(metadata))
        object.__setattr__(self, "reduction", reduction)

    @property
    def num_devices(self) -> int:
        return _devices.count(self.devices)

    def subgroup_size(self, kind: str) -> int:
        """The size of the "replicated", "manual", "unreduced" or "maximal" subgroup; 1 without one."""
        return dict(self.subgroups).get(kind, 1)

    def _layout(self) -> tuple[object, ...]:
        return self.tiles, self.subgroups, self.shard_group, self.reduction

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tiled):
            return NotImplemented
        return self._layout() == other._layout() and _devices.same_order(self.devices, other.devices)

    def __hash__(self) -> int:
        return hash((self._layout(), _devices.order_hash(self.devices)))

    def _form(self) -> _core._Form:
        counts = (*self.tiles, *(size for _, size in self.subgroups))
        return counts, [kind for kind, _ in self.subgroups], _devices.to_data(self.devices)


def _pairs(subgroups: Subgroups) -> list[tuple[str, int]]:
    pairs = list(subgroups.items() if isinstance(subgroups, Mapping) else subgroups)
    for kind, _ in pairs:
        if kind not in _SUBGROUP_KINDS:
            raise ShardingError(f"a subgroup is one of {', '.join(_SUBGROUP_KINDS)}, not {kind!r}")
    return pairs


BARE_KINDS: dict[str, type[Unnamed]] = {
    kind._keyword: kind for kind in (Replicated, Manual, Unknown, Unreduced)
}


def tiled(
    tiles: Iterable[int],
    devices: Iota | Iterable[int] | None = None,
    subgroups: Subgroups = (),
    *,
    shard_group: ShardGroup | None = None,
    metadata: Iterable[Mapping[str, Value]] = (),
    reduction: Reduction = "sum",
) -> Sharding:
    """Builds a tiling in XLA's normal form, as in `tiled([2, 1], subgroups={"replicated": 4})`.

    `devices` is a list of ids or an `Iota`, 0..n-1 by default. A tiling that cuts nothing and has one
    kind of subgroup comes back as `Replicated`, `Manual` or `Unreduced`.
    """
    written = _pairs(subgroups)
    full = Tiled(tiles, devices, written, shard_group=shard_group, metadata=metadata, reduction=reduction)
    if not (full.tiles or written):
        raise ShardingError("a tiled sharding needs at least one tile count")
    if bare := _core._bare_kind((*full.tiles, *(size for _, size in written)), [kind for kind, _ in written]):
        return BARE_KINDS[bare](shard_group=shard_group, metadata=full.metadata, reduction=reduction)
    return full


@dataclass(frozen=True, slots=True, repr=False, init=False)
class TupleSharding(Sharding):
    """One sharding for each leaf of a tuple shape, flat however the shape nests."""

    elements: tuple[Sharding, ...]

    def __init__(self, elements: Iterable[Sharding] = ()) -> None:
        object.__setattr__(self, "elements", tuple(elements))
        for element in self.elements:
            if isinstance(element, TupleSharding) or not isinstance(element, Sharding):
                raise ShardingError(f"a tuple sharding holds one sharding per leaf, not {element!r}")

    def __iter__(self) -> Iterator[Sharding]:
        return iter(self.elements)

    def __getitem__(self, leaf: int) -> Sharding:
        return self.elements[leaf]

    def __len__(self) -> int:
        return len(self.elements)

    def __bool__(self) -> bool:
        # `if instruction.sharding:` asks whether there is one, even for an empty tuple.
        return True

    def to_string(self, *, metadata: bool = True) -> str:
        return _core._print_tuple([element.to_string(metadata=metadata) for element in self.elements])
