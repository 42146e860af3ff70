"""Shardy's sharding and mesh attributes, which JAX stores as strings in frontend attributes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model import mlir
from hlofast.sharding import _devices, _mesh
from hlofast.sharding._faults import ShardingError
from hlofast.sharding._mesh import Axis, Mesh
from hlofast.sharding._named import Dimension, Named
from hlofast.sharding._parse import parse_mesh
from hlofast.sharding._values import Reduction, Sharding, TupleSharding

if TYPE_CHECKING:
    from hlofast._core import Instruction, Module

_T = TypeVar("_T")
_TOKEN = re.compile(r'\s*("(?:[^"\\]|\\.)*+"|[0-9]+|#?[A-Za-z_][\w.$-]*|\S|\Z)')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")


def parse_shardy(text: str, meshes: Mapping[str, Mesh] | None = None) -> Named | TupleSharding:
    """Reads a `#sdy.sharding<...>`, or a `#sdy.sharding_per_value<[...]>` as a tuple.

    `meshes` gives the meshes that the text refers to as `@name`. Priorities are dropped.
    """
    reader = _Reader(text, meshes or {})
    if reader.accept("#sdy.sharding_per_value"):
        reader.expect("<")
        elements = reader.sequence("[", reader.sharding, "]")
        reader.expect(">")
        return reader.finish(TupleSharding(elements))
    reader.accept("#sdy.sharding")
    return reader.finish(reader.sharding())


def parse_shardy_mesh(text: str) -> Mesh:
    """Reads a `#sdy.mesh<["data"=2, "model"=4]>`, with or without its prefix."""
    reader = _Reader(text, {})
    return reader.finish(reader.mesh())


def shardy_meshes(module: Module) -> Mapping[str, Mesh]:
    """The meshes in a module's `xla.sdy.meshes` frontend attribute, by name.

    Today's dumps have no such attribute, and spell each mesh out where it is used. Then these are the meshes
    of the shardings and replica groups, other than those XLA makes up, as "mesh", "mesh_0", "mesh_1" ...
    """
    if declared := _declared_meshes(module):
        return declared
    meshes = dict.fromkeys(map(parse_mesh, _core._users_meshes(module)))
    return MappingProxyType({f"mesh_{i - 1}" if i else "mesh": mesh for i, mesh in enumerate(meshes)})


def _declared_meshes(module: Module) -> Mapping[str, Mesh]:
    return _mesh_table(module.attrs.get("frontend_attributes", {}).get("xla.sdy.meshes", "{}"))


def shardy_sharding(instruction: Instruction) -> Named | TupleSharding | None:
    """The sharding in an instruction's `xla.sdy.sharding` frontend attribute, or None without one."""
    text = instruction.frontend_attributes.get("xla.sdy.sharding")
    return None if text is None else parse_shardy(text, _declared_meshes(instruction.module))


def to_shardy(sharding: Sharding, mesh_name: str | None = None) -> str:
    """Shardy's spelling of a named sharding, or of a tuple of them.

    It refers to the mesh as `@mesh_name`, or without a name spells it out.
    """
    if isinstance(sharding, TupleSharding):
        return f"#sdy.sharding_per_value<[{', '.join(_spell(leaf, mesh_name) for leaf in sharding)}]>"
    return f"#sdy.sharding{_spell(sharding, mesh_name)}"


def _spell(sharding: Sharding, mesh_name: str | None) -> str:
    if not isinstance(sharding, Named) or sharding.manual:
        raise ShardingError(f"Shardy spells only named shardings without manual axes, not {sharding}")

    def braced(axes: tuple[Axis, ...], *more: str) -> str:
        entries = [mlir.quoted(a.name) + ("" if a.size is None else f":({a.pre_size}){a.size}") for a in axes]
        return "{" + ", ".join((*entries, *more)) + "}"

    mesh = sharding.mesh
    if mesh_name is None:
        axes = ", ".join(f"{mlir.quoted(name)}={mesh.size_of(name)}" for name in mesh.axis_names)
        ids = "" if _mesh.is_in_order(mesh) else f", device_ids={list(_devices.listed(mesh.devices))}"
        parts = [f"mesh<[{axes}]{ids}>"]
    else:
        parts = ["@" + mlir.symbol(mesh_name)]
    parts.append("[" + ", ".join(braced(d.axes, *"?" * d.is_open) for d in sharding.dimensions) + "]")
    if sharding.replicated:
        parts.append(f"replicated={braced(sharding.replicated)}")
    if sharding.unreduced:
        parts.append(f"unreduced={sharding.reduction.removeprefix('sum')}{braced(sharding.unreduced)}")
    return f"<{', '.join(parts)}>"


@lru_cache(maxsize=16)
def _mesh_table(text: str) -> Mapping[str, Mesh]:
    reader = _Reader(text, {})

    def entry() -> tuple[str, Mesh]:
        name = reader.name()
        reader.expect("=")
        return name, reader.mesh()

    return MappingProxyType(reader.finish(dict(reader.sequence("{", entry, "}"))))


class _Reader:
    def __init__(self, text: str, meshes: Mapping[str, Mesh]) -> None:
        self.text, self.meshes = text, meshes
        self.start = self.end = 0
        self.token = ""
        self.advance()

    def advance(self) -> str:
        match = _TOKEN.match(self.text, self.end)
        assert match
        taken, self.token, (self.start, self.end) = self.token, match[1], match.span(1)
        return taken

    def fail(self, message: str, at: int | None = None) -> NoReturn:
        before = self.text[: self.start if at is None else at]
        raise ParseError(message, before.count("\n") + 1, len(before) - before.rfind("\n"))

    def unexpected(self, wanted: str) -> NoReturn:
        found = repr(self.token[:40]) if self.token else "the end"
        self.fail(f"expected {wanted} in a Shardy attribute, found {found}")

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.advance())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.unexpected(f"'{token}'")

    def finish(self, value: _T) -> _T:
        if self.token:
            self.unexpected("the end")
        return value

    def build(self, at: int, constructor: Callable[[], _T]) -> _T:
        try:
            return constructor()
        except ShardingError as error:
            self.fail(str(error), at)

    def sequence(self, opening: str, item: Callable[[], _T], closing: str) -> list[_T]:
        self.expect(opening)
        items: list[_T] = []
        while not self.accept(closing):
            if items:
                self.expect(",")
            items.append(item())
        return items

    def integer(self) -> int:
        if not re.fullmatch("[0-9]{1,19}", self.token):
            self.unexpected("an integer")
        return int(self.advance())

    def string(self) -> str:
        if len(self.token) < 2 or self.token[0] != '"':
            self.unexpected("a quoted name")

        def unescape(match: re.Match[bytes]) -> bytes:
            code = match[1]
            return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

        return _ESCAPE.sub(unescape, self.advance()[1:-1].encode(errors="replace")).decode(errors="replace")

    def name(self) -> str:
        return self.advance() if self.token[:1].isidentifier() else self.string()

    def mesh(self) -> Mesh:
        def axis() -> tuple[str, int]:
            name = self.string()
            self.expect("=")
            return name, self.integer()

        at = self.start
        if self.token in ("#sdy.mesh", "mesh"):
            self.advance()
        self.expect("<")
        axes, ids = self.sequence("[", axis, "]"), None
        if self.accept(","):
            self.expect("device_ids", "=")
            ids = self.sequence("[", self.integer, "]") or None
        self.expect(">")
        return self.build(at, lambda: Mesh(axes, ids))

    def axis(self) -> Axis:
        name = self.string()
        if not self.accept(":"):
            return Axis(name)
        self.expect("(")
        pre_size = self.integer()
        self.expect(")")
        return Axis(name, pre_size, self.integer())

    def dimension(self) -> Dimension:
        self.expect("{")
        axes: list[Axis] = []
        while self.token != "}":
            if axes:
                self.expect(",")
            if self.token == "?":
                break
            axes.append(self.axis())
        is_open = self.accept("?")
        self.expect("}")
        if re.fullmatch("p[0-9]+", self.token):
            self.advance()
        return Dimension(axes, is_open)

    def sharding(self) -> Named:
        at = self.start
        self.expect("<")
        if self.accept("@"):
            name = self.name()
            if name not in self.meshes:
                self.fail(f"the mesh @{name} is not defined", at)
            mesh = self.meshes[name]
        else:
            mesh = self.mesh()
        self.expect(",")
        dimensions = self.sequence("[", self.dimension, "]")
        lists: dict[str, list[Axis]] = {"replicated": [], "unreduced": []}
        reduction: Reduction = "sum"
        while self.accept(","):
            if lists.get(self.token) != []:
                self.unexpected("'replicated' or 'unreduced'")
            kind = self.advance()
            self.expect("=")
            if kind == "unreduced" and self.token in ("sum", "max", "min"):
                reduction = cast(Reduction, self.advance())
            lists[kind] = self.sequence("{", self.axis, "}")
        self.expect(">")
        replicated, unreduced = lists.values()
        return self.build(
            at,
            lambda: Named(mesh, dimensions, replicated=replicated, unreduced=unreduced, reduction=reduction),
        )
