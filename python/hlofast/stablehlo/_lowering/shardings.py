"""Turns `mhlo.sharding` strings and Shardy attributes into HLO's shardings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from hlofast import _core, sharding
from hlofast._errors import ParseError
from hlofast._model.mlir import integers, only_block, symbol
from hlofast.stablehlo._views import Operation, Value

REPLICATED = "{replicated}"
# The attributes in which operations give the Shardy shardings of their results.
_RESULT_KEYS = ("sdy.sharding", "out_sharding", "out_shardings", "sharding")


class Shardings:
    """The meshes of one module, and the shardings converted so far."""

    def __init__(self, module: Operation) -> None:
        self._mesh_texts: dict[str, str] = {}
        self._meshes: dict[str, sharding.Mesh] = {}
        self._leaves: dict[str | bytes, list[str]] = {}
        self._arguments: dict[Value, tuple[str, int]] = {}
        for operation in only_block(module.regions[0]).operations:
            if operation.name == "sdy.mesh":
                name, text = operation.attributes["sym_name"], operation.attributes["mesh"]
                self._mesh_texts[name], self._meshes[name] = text, sharding.parse_shardy_mesh(text)

    def module_attributes(self) -> dict[str, str]:
        table = ", ".join(f"{symbol(name)} = {text}" for name, text in self._mesh_texts.items())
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
        if data.lstrip().startswith(b"{"):
            return sharding.parse(data)
        # JAX wrote a serialised `OpSharding` until 2023.
        try:
            text = _core.sharding_from_proto(data)
        except ValueError as error:
            raise ValueError(f"the sharding is neither text nor an OpSharding proto ({error})") from None
        return sharding.parse(text)

    def of(self, attributes: Mapping[str, Any]) -> list[str]:
        """The leaves of the sharding among an operation's or argument's attributes; none without one."""
        attribute = attributes.get("mhlo.sharding", attributes.get("sdy.sharding"))
        return [] if attribute is None else self.leaves(attribute)

    def named(self, attribute: str, index: int = 0) -> sharding.Named:
        """A Shardy sharding, or one of those in a list."""
        found = sharding.parse_shardy(attribute, self._meshes)
        chosen = found.elements[index] if isinstance(found, sharding.TupleSharding) else found
        assert isinstance(chosen, sharding.Named)
        return chosen

    def per_value(self, named: sharding.Named) -> str:
        """Shardy's text for a list of this one sharding."""
        name = next((name for name, mesh in self._meshes.items() if mesh == named.mesh), None)
        return sharding.to_shardy(sharding.TupleSharding([named]), name)

    def declare(self, arguments: Sequence[Value], attribute: str | None) -> None:
        """Notes the Shardy shardings of a block's arguments, which stand on the operation around it."""
        if attribute:
            self._arguments.update((value, (attribute, index)) for index, value in enumerate(arguments))

    def stated(self, value: Value) -> sharding.Named | None:
        """The Shardy sharding that the program gives a value, if it gives one."""
        if (owner := value.owner) is None:
            return self.named(*self._arguments[value]) if value in self._arguments else None
        key = next((key for key in _RESULT_KEYS if key in owner.attributes), None)
        return self.named(owner.attributes[key], owner.results.index(value)) if key else None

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
