"""A sharding in one plain sentence."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from hlofast.sharding._convert import to_tiled
from hlofast.sharding._mesh import Axis
from hlofast.sharding._named import Named
from hlofast.sharding._values import Manual, Sharding, SingleDevice, Tiled, TupleSharding, Unknown, Unreduced


def describe(sharding: Sharding) -> str:
    """What a sharding means, in one sentence."""
    if isinstance(sharding, TupleSharding):
        return f"A tuple with a sharding for each of its leaves, {len(sharding)} in all."
    plain = to_tiled(sharding)
    named = sharding if isinstance(sharding, Named) else None
    if isinstance(plain, Tiled):
        clauses = _tiling(plain, named)
    elif isinstance(plain, SingleDevice):
        clauses = [f"device {plain.device} alone holds the whole value"]
    elif isinstance(plain, Manual):
        clauses = ["the program has cut the value by hand, so the shape is that of one device's piece"]
    elif isinstance(plain, Unknown):
        clauses = ["the compiler is left to choose the sharding"]
    elif isinstance(plain, Unreduced):
        clauses = [f"every device holds a partial result of the whole shape, awaiting a {plain.reduction}"]
    else:
        clauses = ["every device holds a copy of the whole value"]

    if named and (opened := [str(i) for i, entry in enumerate(named.dimensions) if entry.is_open]):
        clauses.append(f"the compiler may cut dimension{'s' * (len(opened) > 1)} {_listing(opened)} further")
    if group := getattr(plain, "shard_group", None):
        tie = "must match" if group.kind == "shard_as" else "should resemble"
        clauses.append(f"it {tie} the other shardings of group {group.id}")
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _listing(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def _tiling(sharding: Tiled, named: Named | None) -> list[str]:
    def along(axes: Sequence[Axis] | None) -> str:
        real = [str(axis) for axis in axes or () if named and named.mesh.size_of(axis) > 1]
        return f" along {' then '.join(real)}" if real else ""

    pieces: list[str] = []
    for i, count in enumerate(sharding.tiles):
        if count > 1:
            verb = "" if pieces else " is cut"
            pieces.append(
                f"dimension {i}{verb} into {count:,}{along(named.dimensions[i].axes if named else ())}"
            )
    devices = f"{sharding.num_devices:,} device{'s' * (sharding.num_devices > 1)}"
    clauses = [f"over {devices}, {_listing(pieces) if pieces else 'no dimension is cut'}"]

    sizes = dict(sharding.subgroups)
    if "manual" in sizes:
        parts = f"{sizes['manual']:,} parts cut by hand{along(named.manual if named else ())}"
        clauses.append(f"this holds in each of {parts}")
    if "unreduced" in sizes:
        partial = f"{sizes['unreduced']:,} partial results{along(named.unreduced if named else ())}"
        clauses.append(f"each tile is {partial}, awaiting a {sharding.reduction}")
    if "maximal" in sizes:
        clauses.append(f"each tile is on one device of a group of {sizes['maximal']:,}")
    if "replicated" in sizes:
        clauses.append(f"each tile is copied on {sizes['replicated']:,} devices")
    elif not sizes and prod(sharding.tiles) > 1:
        clauses.append("each device holds a different tile")
    return clauses
