"""The collectives of a module, with what each one moves and how often."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module, Shape
from hlofast._model.certainty import Certainty
from hlofast._model.provenance import check_depth, scope_of, source_line
from hlofast._values import Frame
from hlofast.analysis import _left_out
from hlofast.analysis._origins import Origin, origin
from hlofast.analysis._rows import growable
from hlofast.analysis._shardings import given_mesh
from hlofast.analysis._totals import Total, joined, over_all_runs
from hlofast.analysis._walk import Visit

if TYPE_CHECKING:
    from hlofast.sharding import Mesh


class Part(NamedTuple):
    """One of the arrays that a collective moves: what it is given, what it gives, and where that is from."""

    operand: Instruction | None
    shape: Shape
    origin: Origin


@growable
@dataclass(frozen=True, slots=True, repr=False)
class Collective(Visit):
    """One collective: a `Visit` with its `kind`, such as "all-gather", and its result on one device.

    `instruction` stands for it in the schedule, and may be an async start or a fusion around `operation`.
    `done` gives its result, and it `is_overlapped` if other work is scheduled between the two.
    `wire_bytes` is what one device sends of the `whole_bytes`, or with `is_upper_bound` the most that it can.
    `axes` are the mesh axes along which the members of a group differ; with `partial_axes`, a group has
    only some of the devices along them. `inserted` says whether the partitioner added it. These, the
    bytes and `group_size` are None where the module does not say.
    """

    kind: str
    shape: Shape
    bytes: int | None
    group_size: int | None
    source: tuple[Frame, ...]
    op_name: str
    source_is_guess: bool = False
    axes: tuple[str, ...] | None = None
    partial_axes: bool = False
    inserted: bool | None = None
    between_slices: bool = False
    operation: Instruction | None = None
    done: Instruction | None = None
    wire_bytes: int | None = None
    whole_bytes: int | None = None
    is_upper_bound: bool = False
    is_overlapped: bool = False

    @property
    def total_wire_bytes(self) -> int | None:
        """What one device sends over all executions, if both are known."""
        return (
            None if self.wire_bytes is None or self.executions is None else self.wire_bytes * self.executions
        )

    @property
    def certainty(self) -> Certainty:
        """That of `wire_bytes` times `assumed_executions`, with unknown bytes as 0."""
        if self.wire_bytes is None:
            return "at least"
        return joined([self.runs_certainty, "at most"]) if self.is_upper_bound else self.runs_certainty

    @property
    def total_bytes(self) -> int | None:
        """Result bytes over all executions, if both are known."""
        return None if self.bytes is None or self.executions is None else self.bytes * self.executions

    @property
    def along(self) -> str:
        """The axes in words, such as "fsdp, tensor" or "part of fsdp"; empty if they are not known."""
        if self.between_slices:
            return "between slices"
        if self.axes is None:
            return ""
        if not self.axes:
            return "no axis"
        return ("part of " if self.partial_axes else "") + ", ".join(self.axes)

    @property
    def parts(self) -> tuple[Part, ...]:
        """One for each array. XLA combines its collectives from many lines, and keeps the metadata of one."""
        operands = _core._bound_operands(self.instruction)
        own = Origin(self.source, self.op_name, self.source_is_guess)
        pairs = self._combined(operands)
        if not pairs:
            return (Part(operands[0] if operands else None, self.shape, own),)
        is_users = self.inserted is False and self.source and not self.source_is_guess
        return tuple(Part(operand, shape, own if is_users else origin(operand)) for operand, shape in pairs)

    def _combined(self, operands: Sequence[Instruction]) -> Sequence[tuple[Instruction, Shape]]:
        """The arrays that the compiler has combined in it, or none if it moves just one."""
        if len(operands) == 1:
            is_packed = self.kind == "all-reduce" and self.inserted
            return _core._concatenated_pieces(operands[0]) if is_packed else ()
        # The operands of an all-to-all are the pieces of one array.
        if self.kind == "all-to-all" and len(operands) == self.group_size:
            return ()
        results = self.shape.leaves
        return list(zip(operands, results, strict=True)) if len(operands) == len(results) else ()

    def split(self, amount: int) -> list[tuple[Part, int]]:
        """Shares an amount out among the `parts`, by their sizes."""
        parts, shares, left = self.parts, [], self.bytes or 0
        if len(parts) == 1:
            return [(parts[0], amount)]
        for part in parts:
            size = part.shape.byte_size or 0
            shares.append((part, amount * size // left if left else amount))
            amount, left = amount - shares[-1][1], left - size
        return shares

    def __repr__(self) -> str:
        size = "?" if self.bytes is None else f"{self.bytes:,}"
        along = f" along {', '.join(self.axes)}" if self.axes else ""
        runs = "?" if self.executions is None else f"{self.executions:,}"
        return f"<Collective {self.instruction.name}: {self.kind}{along}, {size} bytes x {runs}>"


def collectives(
    module: Module, mesh: Mesh | Mapping[str, int] | str | None = None, *, earlier: Module | None = None
) -> list[Collective]:
    """One row per collective that the entry reaches, in the order of the text.

    An async pair or a TPU chain of fusions is one row, at its start; a send and recv is one, at the recv.
    Axes are named by the module's own mesh, or by `mesh`: a `sharding.Mesh`, `{"fsdp": 4, "tensor": 2}`
    or "fsdp=4,tensor=2". Optimisation may lose the mesh, which an `earlier` stage then supplies.
    What cannot be counted raises `LeftOutWarning`.
    """
    if mesh is not None:
        chosen, declared = str(given_mesh(mesh)), []
    elif earlier is not None:
        chosen, declared = (
            None,
            [*_declared_meshes(module), *_core._users_meshes(earlier), *_declared_meshes(earlier)],
        )
    else:
        chosen, declared = None, _declared_meshes(module)
    found, left_out = (
        _core._collectives(Collective, module, chosen, declared),
        _core._uncounted_communication(module),
    )
    _left_out.warn("what communicates in a way that this version does not know", left_out)
    return list(found)


def axis_sizes(
    module: Module, mesh: Mesh | Mapping[str, int] | str | None = None, *, earlier: Module | None = None
) -> dict[str, int]:
    """The axes of every mesh that `collectives` may use, given the same arguments; each at its largest."""
    from hlofast.sharding import parse_mesh

    stages = [each for each in (module, earlier) if each is not None]
    own = (each for stage in stages for each in (*_core._users_meshes(stage), *_declared_meshes(stage)))
    meshes = map(parse_mesh, own if mesh is None else [str(given_mesh(mesh))])
    axes = (axis for each in meshes for axis in zip(each.axis_names, each.axis_sizes, strict=True))
    return dict(sorted(axes))


def host_transfers(module: Module) -> list[Collective]:
    """Rows of the kinds "to-host" and "from-host": compiled offloads, host sends and recvs, and feeds."""
    return list(_core._host_transfers(Collective, module))


def wire_bytes_of_each(rows: Sequence[Collective]) -> list[int]:
    """What each row adds to `total_wire_bytes`."""
    return over_all_runs(rows, [row.wire_bytes or 0 for row in rows])


def total_wire_bytes(rows: Iterable[Collective]) -> Total:
    """What one device sends for these rows in one run. Only the costliest of exclusive branches counts."""
    rows = list(rows)
    return Total(sum(wire_bytes_of_each(rows)), joined(row.certainty for row in rows))


def collective_bytes_by(
    rows: Iterable[Collective],
    key: Literal["axis", "kind", "scope", "source"] = "axis",
    depth: int | None = None,
) -> dict[str, int]:
    """`total_wire_bytes` split by a key, largest first. What is not known is under "".

    A loop of unknown length counts as one trip. A combined collective is split among its `parts`, and a
    source line that is a guess starts with "~".
    """
    if key not in ("axis", "kind", "scope", "source"):
        raise ValueError(f"key is 'axis', 'kind', 'scope' or 'source', not {key!r}")
    check_depth(depth)
    sums: Counter[str] = Counter()
    rows = list(rows)
    for row, total in zip(rows, wire_bytes_of_each(rows), strict=True):
        if key in ("axis", "kind"):
            sums[row.along if key == "axis" else row.kind] += total
            continue
        for (_, _, (source, op_name, is_guess)), share in row.split(total):
            if key == "source":
                sums[source_line(source, is_guess)] += share
            else:
                sums[scope_of(op_name, depth)] += share
    return dict(sums.most_common())


def _declared_meshes(module: Module) -> list[str]:
    """Those that only Shardy's attribute holds."""
    if "xla.sdy.meshes" not in module.attrs.get("frontend_attributes", ()):
        return []
    from hlofast.sharding import shardy_meshes

    try:
        return [str(mesh) for mesh in shardy_meshes(module).values()]
    except ValueError:
        # The rows then have no axes, which is all that an unreadable mesh costs.
        return []
