"""Conversions to and from JAX's `PartitionSpec`."""

from __future__ import annotations

from typing import Any

from hlofast.sharding import _mesh
from hlofast.sharding._convert import is_replicated, to_named
from hlofast.sharding._faults import ShardingError
from hlofast.sharding._mesh import Axis, Mesh
from hlofast.sharding._named import Dimension, Named
from hlofast.sharding._values import Sharding


def _as_mesh(mesh: Any) -> Mesh:
    # HLO numbers devices by their place in JAX's mesh, whatever their physical ids.
    return mesh if isinstance(mesh, Mesh) else Mesh(mesh.shape)


def from_partition_spec(spec: Any, mesh: Any, rank: int | None = None) -> Named:
    """The named sharding of a `PartitionSpec` on a mesh, ours or JAX's.

    A spec may leave out trailing dimensions, so give the array's `rank` unless it names them all.
    """
    from jax.sharding import PartitionSpec

    ours = _as_mesh(mesh)
    entries = list(spec.partitions)
    if rank is not None:
        if rank < len(entries):
            raise ShardingError(f"{spec} has more entries than an array of rank {rank} has dimensions")
        entries += [None] * (rank - len(entries))
    return Named(
        ours,
        [Dimension(is_open=True) if entry is PartitionSpec.UNCONSTRAINED else entry for entry in entries],
        unreduced=_mesh.mesh_order(ours, map(Axis, spec.unreduced)),
        manual=_mesh.mesh_order(ours, map(Axis, getattr(mesh, "manual_axes", ()))),
    )


def to_partition_spec(sharding: Sharding, mesh: Any = None) -> Any:
    """The `PartitionSpec` of a sharding. One that is not named needs a mesh, ours or JAX's.

    Manual axes are left out, since JAX keeps them in the mesh.
    """
    from jax.sharding import PartitionSpec

    named = sharding if mesh is None else to_named(sharding, _as_mesh(mesh))
    if not isinstance(named, Named):
        if named and is_replicated(named):
            return PartitionSpec()
        cause = "needs a mesh" if mesh is None else f"has no PartitionSpec on {_as_mesh(mesh)}"
        raise ShardingError(f"{sharding} {cause}")
    if _mesh.is_single_device(named.mesh) or named.reduction != "sum":
        raise ShardingError(f"a PartitionSpec cannot express {named}")

    def names(axes: tuple[Axis, ...]) -> tuple[str, ...]:
        for axis in axes:
            if axis.size is not None:
                raise ShardingError(f"a PartitionSpec cannot express the sub-axis {axis}")
        return tuple(axis.name for axis in axes)

    entries = [
        names(dimension.axes) or (PartitionSpec.UNCONSTRAINED if dimension.is_open else None)
        for dimension in named.dimensions
    ]
    return PartitionSpec(*entries, unreduced=frozenset(names(named.unreduced)))
