"""Turns what the Rust parser reads into sharding values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from hlofast import _core
from hlofast.sharding._devices import Iota
from hlofast.sharding._mesh import Axis, Mesh
from hlofast.sharding._named import Dimension, Named
from hlofast.sharding._values import BARE_KINDS, ShardGroup, Sharding, SingleDevice, Tiled, TupleSharding


def parse(text: str | bytes) -> Sharding:
    """Reads a sharding in any of XLA's forms, such as `{devices=[2,4]<=[8]}`. Raises `ParseError`."""
    return from_data(_core.parse_sharding(text))


def from_data(data: dict[str, Any] | list[dict[str, Any]]) -> Sharding:
    """The value of a sharding that the core has read. `Instruction.sharding` calls this."""
    if not isinstance(data, list):
        return _leaf(data)
    keys = list(map(id, data))
    distinct = {key: _leaf(each) for key, each in dict(zip(keys, data, strict=True)).items()}
    return TupleSharding(distinct[key] for key in keys)


def parse_mesh(text: str | bytes) -> Mesh:
    """Reads a mesh as HLO spells it, such as `mesh['data'=2,'model'=4]`. Raises `ParseError`."""
    return _mesh(_core.parse_mesh(text))


def _device_order(data: dict[str, Any]) -> Iota | list[int] | None:
    return Iota(*data["iota"]) if data.get("iota") else data.get("devices")


def _mesh(data: dict[str, Any]) -> Mesh:
    return Mesh(data["axes"], _device_order(data) if data["device"] is None else [data["device"]])


def _axes(data: Iterable[tuple[str, tuple[int, int] | None]]) -> list[Axis]:
    return [Axis(name, *(factor or ())) for name, factor in data]


def _leaf(data: dict[str, Any]) -> Sharding:
    kind = data["kind"]
    marks = {"metadata": data["metadata"], "reduction": data["reduction"]}
    if kind == "named":
        return Named(
            _mesh(data["mesh"]),
            [Dimension(_axes(axes), is_open) for axes, is_open in data["dimensions"]],
            replicated=_axes(data["replicated"]),
            unreduced=_axes(data["unreduced"]),
            manual=_axes(data["manual"]),
            **marks,
        )
    marks["shard_group"] = data["shard_group"] and ShardGroup(*data["shard_group"])
    if kind == "maximal":
        return SingleDevice(data["device"], **marks)
    if kind != "tiled":
        return BARE_KINDS[kind](**marks)
    counts, old_shape = data["dims"], data["tile_shape"]
    rank = len(counts) - len(data["subgroups"])
    return Tiled(
        counts[:rank],
        _device_order(data),
        zip(data["subgroups"], counts[rank:], strict=True),
        tile_shape=None if old_shape is None else old_shape.dimensions,
        **marks,
    )
