"""Turns `mhlo.sharding` strings and Shardy attributes into HLO's shardings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hlofast import sharding
from hlofast._errors import ParseError
from hlofast.stablehlo._attributes import integers
from hlofast.stablehlo._lowering import spelling
from hlofast.stablehlo._views import Operation, only_block

REPLICATED = "{replicated}"
_PROTO_KINDS = {0: "replicated", 1: "maximal", 4: "manual", 5: "unknown", 6: "unreduced"}


class Shardings:
    """The meshes of one module, and the shardings converted so far."""

    def __init__(self, module: Operation) -> None:
        self._mesh_texts: dict[str, str] = {}
        self._meshes: dict[str, sharding.Mesh] = {}
        self._leaves: dict[str | bytes, list[str]] = {}
        for operation in only_block(module.regions[0]).operations:
            if operation.name == "sdy.mesh":
                name, text = operation.attributes["sym_name"], operation.attributes["mesh"]
                self._mesh_texts[name], self._meshes[name] = text, sharding.parse_shardy_mesh(text)

    def module_attributes(self) -> dict[str, str]:
        def key(name: str) -> str:
            return name if name.isidentifier() else spelling.quoted(name)

        table = ", ".join(f"{key(name)} = {text}" for name, text in self._mesh_texts.items())
        return {"xla.sdy.meshes": f"{{{table}}}"} if table else {}

    def leaves(self, attribute: str | bytes) -> list[str]:
        """The HLO text of each sharding in an attribute of either kind."""
        if attribute not in self._leaves:
            try:
                found = self._parse(attribute)
            except ParseError as error:
                raise ValueError(f"in its sharding: {error.message}") from None
            parts = list(found) if isinstance(found, sharding.TupleSharding) else [found]
            is_shardy = isinstance(attribute, str) and attribute.startswith("#sdy")
            self._leaves[attribute] = [str(sharding.to_tiled(part) if is_shardy else part) for part in parts]
        return self._leaves[attribute]

    def _parse(self, attribute: str | bytes) -> sharding.Sharding:
        if isinstance(attribute, str) and attribute.startswith("#sdy"):
            return sharding.parse_shardy(attribute, self._meshes)
        data = attribute.encode() if isinstance(attribute, str) else attribute
        return sharding.parse(data.decode() if data.lstrip().startswith(b"{") else _from_proto(data, True))

    def of(self, attributes: Mapping[str, Any]) -> list[str]:
        """The leaves of the sharding among an operation's or argument's attributes; none without one."""
        attribute = attributes.get("mhlo.sharding", attributes.get("sdy.sharding"))
        return [] if attribute is None else self.leaves(attribute)

    def mesh_groups(self, groups: Mapping[str, Any]) -> str:
        """Replica groups given as axes of a mesh."""
        mesh = groups["mesh"]
        if not isinstance(mesh, str):
            axes = [(axis["name"], axis["size"]) for axis in mesh["axes"]]
            mesh = sharding.Mesh(axes, integers(mesh.get("device_ids")) or None)
        elif mesh.startswith("#sdy"):
            mesh = sharding.parse_shardy_mesh(mesh)
        elif (mesh := self._meshes.get(mesh)) is None:
            raise ValueError(f"the mesh @{groups['mesh']} is not defined")
        named = (sharding.Axis(axis["name"], *axis.get("sub_axis_info", ())) for axis in groups["axes"])
        return f"{mesh} {{{','.join(map(str, named))}}}"


def attribute(leaves: list[str], shape: str) -> str:
    """`, sharding=...` for a value of this shape. One leaf stands for all of a tuple's."""
    if not leaves:
        return ""
    if not shape.startswith("("):
        return f", sharding={leaves[0]}"
    count = leaf_count(shape)
    leaves = leaves * count if len(leaves) == 1 else leaves + [REPLICATED] * (count - len(leaves))
    return f", sharding={{{', '.join(leaves[:count])}}}"


def leaf_count(shape: str) -> int:
    return shape.count("[") + shape.count("()")


def _varint(data: Iterator[int], first: int) -> int:
    value, byte = first & 0x7F, first
    for shift in range(7, 70, 7):
        if byte < 0x80:
            return value
        byte = next(data, 0x80)
        value |= (byte & 0x7F) << shift
    raise ValueError("the sharding is neither text nor an OpSharding proto")


def _from_proto(message: bytes, may_be_tuple: bool) -> str:
    """The text of a serialised `OpSharding`, which JAX wrote until 2023."""
    fields: dict[int, list[Any]] = defaultdict(list)
    data = iter(message)
    for byte in data:
        number, wire = divmod(_varint(data, byte), 8)
        value = _varint(data, next(data, 0x80))
        if wire == 0:
            fields[number].append(value)
            continue
        payload = bytes(byte for _, byte in zip(range(value), data, strict=False))
        if wire != 2 or len(payload) != value or (number == 5 and not may_be_tuple):
            raise ValueError("the sharding is neither text nor an OpSharding proto")
        if number == 5:
            fields[number].append(_from_proto(payload, False))
        elif number not in (2, 7):  # The tile's shape and the metadata.
            packed = iter(payload)
            fields[number].extend(_varint(packed, first) for first in packed)
    kind = fields[1][-1] if fields[1] else 0
    counts, ids, iota, order = (",".join(map(str, fields[number])) for number in (3, 4, 9, 10))
    if kind == 2:
        return f"{{{', '.join(fields[5])}}}"
    if kind != 3:
        return f"{{{_PROTO_KINDS[kind]}{f' device={ids}' if kind == 1 else ''}}}"
    devices = f"<=[{iota}]T({order})" if "," in iota else f"<=[{iota}]" if iota else ids
    subgroups = (
        f" last_tile_dims={{{', '.join(_PROTO_KINDS[one] for one in fields[8])}}}" if fields[8] else ""
    )
    return f"{{devices=[{counts}]{devices}{' last_tile_dim_replicate' * any(fields[6])}{subgroups}}}"
