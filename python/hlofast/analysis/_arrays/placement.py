"""The rows of a program's arrays, and the sharding of each buffer of its partitioned module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import prod
from typing import Any, Literal, NamedTuple

from hlofast import _core, sharding
from hlofast._core import Instruction, Module, Shape
from hlofast._model.notes import Note, add_note
from hlofast._model.provenance import source_line
from hlofast._values import Frame
from hlofast.analysis._arguments import Argument, arguments
from hlofast.analysis._arrays import statements
from hlofast.analysis._origins import origin
from hlofast.analysis._shardings import given_mesh
from hlofast.sharding import Mesh, NumberedAxes, Replicated, Sharding, Tiled

# No more are listed one by one.
_MAX_DEVICES = 1 << 16


class Array(NamedTuple):
    """`bytes` are those on one device, and `copies` counts the devices that are known to hold the same piece.

    What the stages cannot tell is None. Inside a `shard_map` the `spec` is "manual", and the global shape
    is one device's. An intermediate stands for `count` like ones, of which `instruction` makes the first.
    """

    kind: Literal["argument", "result", "intermediate"]
    name: str
    element_type: str
    global_shape: tuple[int | None, ...] | None
    shard_shape: tuple[int | None, ...] | None
    sharding: Sharding | None
    spec: str | None
    copies: int
    bytes: int
    is_inferred: bool
    instruction: Instruction
    alike: int = 1
    source: tuple[Frame, ...] = ()
    op_name: str = ""


class Held(NamedTuple):
    """How an array of the partitioned module is held. `axes` are those along which it may differ, as bits.

    `content` says where its elements are from: "argument", "received", "computed" or, for constants and
    broadcasts, "filled".
    """

    copies: int
    axes: int
    content: str


class _Reading(NamedTuple):
    """What a sharding comes to for an array of some rank."""

    spec: str
    copies: int
    tiles: tuple[int, ...]


class Placement:
    """`module` is any stage. If it is partitioned, `written` and `propagated` supply the whole arrays.

    `proto` is the same module, with the shardings that its text has lost.
    """

    def __init__(
        self,
        module: Module,
        written: Module | None = None,
        *,
        propagated: Module | None = None,
        proto: Module | None = None,
        mesh: Mesh | Mapping[str, int] | str | None = None,
    ) -> None:
        self.module, self.is_partitioned = module, _core._is_partitioned(module)
        self.given = arguments(module)
        earlier = [each for each in (propagated, written) if each and self._has_whole_arrays(each)]
        #: The stage whose shapes are those of whole arrays.
        self.whole = next(iter(earlier), None) if self.is_partitioned else module
        self.is_propagated = self.whole is not None and self.whole is propagated
        stages = [module, *([proto] if proto else []), *(earlier if self.is_partitioned else [])]
        self._signature = statements.signature(stages)
        stating = _core._stated_shardings(self.whole) if self.whole else ()
        self._stated = list(map(statements.stated_leaves, stating))
        leaves = chain(*self._signature, *self._stated)
        stated = list({id(leaf): leaf for leaf in leaves if leaf}.values())
        count = statements.device_count(stages, stated)
        self._is_mesh_given = mesh is not None
        found = statements.users_mesh(stages, stated, count) if mesh is None else given_mesh(mesh)
        if found and count not in (1, found.num_devices):
            raise ValueError(f"the mesh has {found.num_devices:,} devices, but the module runs on {count:,}")
        #: Whether the axes have made-up names, since the dump has none.
        self.is_mesh_implied = found is None
        self.mesh = found or sharding.implied_mesh(stated, count)
        self.device_count = max(1, self.mesh.num_devices)
        self.axes = NumberedAxes(self.mesh, stated)
        self._readings: dict[tuple[int, int], tuple[Sharding, _Reading]] = {}
        if self.device_count == 1:
            self.whole = self.whole or module

    def _has_whole_arrays(self, stage: Module) -> bool:
        sizes = [[len(each.shape.leaves) for each in side.entry.parameters] for side in (stage, self.module)]
        return not _core._is_partitioned(stage) and sum(sizes[0]) == sum(sizes[1])

    def _read(self, stated: Sharding, rank: int) -> _Reading:
        # A module makes one value of each sharding, and hashing one is slow. Keeping it keeps its id in use.
        if (id(stated), rank) not in self._readings:
            plain = sharding.to_tiled(stated)
            tiles, copies = (1,) * rank, self.device_count if isinstance(plain, Replicated) else 1
            if isinstance(plain, Tiled) and len(plain.tiles) == rank:
                tiles, copies = plain.tiles, plain.subgroup_size("replicated")
            spec = sharding.spec_text(plain if self._is_mesh_given else stated, self.mesh, rank)
            self._readings[id(stated), rank] = stated, _Reading(spec, copies, tiles)
        return self._readings[id(stated), rank][1]

    @cached_property
    def _argument_shardings(self) -> list[Sharding | None]:
        """An argument of which each device has all is replicated, whether or not that is stated."""
        replicated = Replicated()
        if self.device_count == 1:
            return [stated or replicated for stated in self._signature.arguments]
        if not self.is_partitioned or not self.whole:
            return self._signature.arguments
        return [
            stated or (replicated if whole.dimensions == own.shape.dimensions else None)
            for stated, own, whole in zip(
                self._signature.arguments, self.given, self._whole_shapes, strict=True
            )
        ]

    @cached_property
    def _whole_shapes(self) -> list[Shape]:
        parameters = self.whole.entry.parameters if self.whole else ()
        return [leaf for parameter in parameters for leaf in parameter.shape.leaves]

    def _mask(self, stated: Sharding | None) -> int | None:
        numbered = self.axes.numbered(stated) if stated else None
        return None if numbered is None else sum(1 << axis for axes, _ in numbered for axis in axes)

    @cached_property
    def replication(self) -> _core._Replication | None:
        """Which devices hold the same value. None for one device, for replicas, and for several slices."""
        if not self.is_partitioned or not 1 < self.device_count <= _MAX_DEVICES:
            return None
        distinct = {id(stated): stated for stated in self._argument_shardings}
        masks = {key: self._mask(stated) for key, stated in distinct.items()}
        given = [masks[id(stated)] for stated in self._argument_shardings]
        try:
            return _core._replication(self.module, self.axes.sizes, self.axes.devices, given)
        except ValueError as error:
            add_note(Note("shardings-not-followed", f"the shardings were not followed: {error}"))
            return None

    @cached_property
    def _inferred(self) -> Sequence[Sequence[dict[str, Any]]]:
        """The rows of the whole stage's arguments, results and intermediates."""
        if self.whole is None:
            return (), (), ()
        stated = [list(map(self.axes.numbered, leaves)) for leaves in self._stated]
        is_final = self.is_propagated or self.device_count == 1
        try:
            return _core._placements(
                self.whole, self.axes.sizes, stated, is_final, None if is_final else self.replication
            )
        except ValueError as error:
            add_note(Note("shardings-not-followed", f"the shardings were not followed: {error}"))
            return (), (), ()

    def _at_the_edge(
        self, kind: Literal["argument", "result"], place: int, name: str, own: Shape, maker: Instruction
    ) -> Array:
        """`own` is the shape in the module that was asked about."""
        is_argument = kind == "argument"
        stated = (self._argument_shardings if is_argument else self._signature.results)[place]
        is_inferred = False
        if stated is None and place < len(rows := self._inferred[0 if is_argument else 1]):
            axes, is_inferred = rows[place]["axes"], rows[place]["is_inferred"]
            stated = None if axes is None else self.axes.named(axes)
        sizes, size = own.dimensions, own.padded_byte_size or 0
        reading = self._read(stated, len(sizes)) if stated else None
        whole: tuple[int | None, ...] | None
        piece: tuple[int | None, ...] | None
        if not self.is_partitioned:
            whole, piece = sizes, reading and _piece(sizes, reading.tiles)
            size = _part_of(size, sizes, piece or sizes)
        elif place < len(shapes := self._whole_shapes if is_argument else self._whole_results):
            whole, piece = shapes[place].dimensions, sizes
        else:
            whole, piece = (
                reading and tuple(n and n * t for n, t in zip(sizes, reading.tiles, strict=True)),
                sizes,
            )
        spec, copies = (reading.spec, reading.copies) if reading else (None, 1)
        return Array(
            kind, name, own.element_type, whole, piece, stated, spec, copies, size, is_inferred, maker
        )

    @cached_property
    def _whole_results(self) -> Sequence[Shape]:
        leaves = self.whole.entry.root.shape.leaves if self.whole else ()
        return leaves if len(leaves) == len(self._signature.results) else ()

    def argument(self, place: int) -> Array:
        """Of the leaves that are `given`."""
        given: Argument = self.given[place]
        return self._at_the_edge("argument", place, given.name, given.shape, given.parameter)

    def results(self) -> list[Array]:
        root, written = self.module.entry.root, (self.whole or self.module).entry.root
        leaves = root.shape.leaves
        is_listed = written.opcode == "tuple" and len(written.operands) == len(leaves)
        found = []
        for place, (leaf, maker) in enumerate(
            zip(leaves, written.operands if is_listed else [written] * len(leaves), strict=True)
        ):
            name = f"result[{place}]" if root.shape.is_tuple else "result"
            source, op_name, is_guess = origin(maker)
            row = self._at_the_edge("result", place, name, leaf, root)
            found.append(row._replace(source=source, op_name=op_name) if source and not is_guess else row)
        return found

    @cached_property
    def intermediates(self) -> list[Array]:
        """Those of which it is at least known how many pieces they are in."""
        rows = (row for row in self._inferred[2] if row["piece_count"] or row["manual_devices"] > 1)
        return list(map(self._intermediate, rows))

    @property
    def untold_count(self) -> int:
        """How many rows are missing from the `intermediates`."""
        return len(self._inferred[2]) - len(self.intermediates)

    def _intermediate(self, row: dict[str, Any]) -> Array:
        shape, count = row["shape"], row["piece_count"] or 1
        sizes, size = shape.dimensions, shape.byte_size or 0
        stated = None if row["axes"] is None else self._named(tuple(map(tuple, row["axes"])))
        piece: tuple[int | None, ...] | None = None
        spec: str | None = None
        if stated:
            spec, copies, tiles = self._read(stated, len(sizes))
            piece = _piece(sizes, tiles)
            size = _part_of(size, sizes, piece)
        elif row["manual_devices"] > 1:
            spec, copies, size, piece = "manual", 1, size // count, sizes if count == 1 else None
        else:
            copies, size = self.device_count // count, size // count
        source, instruction = row["source"], row["instruction"]
        is_inferred = row["is_inferred"] and row["manual_devices"] < max(2, self.device_count)
        return Array(
            "intermediate",
            source_line(source) or row["op_name"] or instruction.name,
            shape.element_type,
            sizes,
            piece,
            stated,
            spec,
            copies,
            size,
            is_inferred,
            instruction,
            row["count"],
            source,
            row["op_name"],
        )

    @cached_property
    def _known_shardings(self) -> dict[tuple[tuple[int, ...], ...], Sharding]:
        return {}

    def _named(self, axes: tuple[tuple[int, ...], ...]) -> Sharding:
        if axes not in self._known_shardings:
            self._known_shardings[axes] = self.axes.named(axes)
        return self._known_shardings[axes]

    @cached_property
    def _places_of_arguments(self) -> dict[tuple[Instruction, tuple[int, ...]], int]:
        return {(each.parameter, each.leaf_index): place for place, each in enumerate(self.given)}

    @cached_property
    def _by_piece(self) -> dict[object, list[Array]]:
        """The intermediates by the dimensions of their pieces, and the axes along which those differ."""
        found: dict[object, list[Array]] = defaultdict(list)
        for row in self.intermediates:
            if row.sharding:
                found[row.shard_shape if self.is_partitioned else row.global_shape].append(row)
        return found

    def held(self, instruction: Instruction, index: tuple[int, ...]) -> Held | None:
        """None where nothing is known, as of constants, whose pieces are equal however they are sharded."""
        found = self.replication and self.replication.of_array(instruction, index)
        return Held(*found) if found and found[2] != "filled" else None

    def of_array(
        self, instruction: Instruction, index: tuple[int, ...], shape: Shape, source: tuple[Frame, ...]
    ) -> tuple[str | None, int | None, bool]:
        """The spec and the copies of an array of the module, and whether the spec is inferred."""
        if (place := self._places_of_arguments.get((instruction, index))) is not None:
            argument = self.argument(place)
            return argument.spec, argument.copies if argument.spec else None, argument.is_inferred
        held = self.held(instruction, index)
        if held and not held.axes:
            return sharding.spec_text(Replicated(), rank=len(shape.dimensions)), held.copies, False
        if row := self.intermediate_of(held, shape, source):
            return row.spec, row.copies, self.is_partitioned or row.is_inferred
        return None, held and held.copies, False

    def intermediate_of(self, held: Held | None, shape: Shape, source: tuple[Frame, ...]) -> Array | None:
        """That of which an array of the module is a piece.

        A compiler reshapes and transposes arrays at will. One is matched only if it still has the dimensions
        of an intermediate's pieces, and differs along that one's axes.
        """
        rows = self._by_piece.get(shape.dimensions, []) if held or not self.is_partitioned else []
        rows = [row for row in rows if not held or self._mask(row.sharding) == held.axes]
        rows = [row for row in rows if row.source[:1] == source[:1]] or (rows if held else [])
        return rows[0] if len({row.spec for row in rows}) == 1 else None


def _piece(sizes: tuple[int | None, ...], tiles: tuple[int, ...]) -> tuple[int | None, ...]:
    """An uneven cut rounds up, as XLA pads it."""
    return tuple(size and -(-size // count) for size, count in zip(sizes, tiles, strict=True))


def _part_of(size: int, whole: tuple[int | None, ...], piece: tuple[int | None, ...]) -> int:
    return size * prod(each or 1 for each in piece) // prod(each or 1 for each in whole)
