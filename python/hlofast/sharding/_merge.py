"""XLA's merge functions as pure functions, and the reason when one fails."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from hlofast.sharding import _mesh
from hlofast.sharding._convert import equivalent, is_replicated, to_named, to_tiled
from hlofast.sharding._faults import Conflict, ShardingError
from hlofast.sharding._merge_named import merge_named
from hlofast.sharding._merge_tiled import merge_tiled
from hlofast.sharding._named import Named, spans_mesh
from hlofast.sharding._values import Manual, Sharding, SingleDevice, Tiled, TupleSharding


class Merged(NamedTuple):
    """What `merge` makes of dst, and whether that is an improvement on src."""

    sharding: Sharding
    improves: bool


def merge_if_compatible(src: Sharding, dst: Sharding, minimum_tiles: int | None = None) -> Sharding | None:
    """`dst` with the cuts of `src` added, or None: XLA's `MergeShardingIfCompatible`.

    A tiled merge must reach `minimum_tiles`, by default one more than dst has. Tuples and fully manual
    shardings, on which XLA aborts, raise `ShardingError`.
    """
    merged = _attempt(src, dst, minimum_tiles, explain=False)
    return None if isinstance(merged, Conflict) else merged


def merge_named_if_compatible(src: Named, dst: Named) -> Named | None:
    """Merges two named shardings axis by axis. Their meshes may differ only in the axes' names."""
    if not (isinstance(src, Named) and isinstance(dst, Named)):
        raise ShardingError("both shardings must be named; merge_if_compatible takes every form")
    merged = merge_named(src, dst)
    return None if isinstance(merged, Conflict) else merged


def why_not_merge(src: Sharding, dst: Sharding, minimum_tiles: int | None = None) -> Conflict | None:
    """Why `merge_if_compatible` gives None for these arguments; None if it does not."""
    conflict = _attempt(src, dst, minimum_tiles, explain=True)
    if not isinstance(conflict, Conflict):
        return None
    if conflict.axis is None and conflict.dimension is not None:
        # A tiled merge knows no axes, but a mesh on either side can name the one that src cuts with.
        for mesh in [side.mesh for side in (src, dst) if isinstance(side, Named)]:
            named = to_named(src, mesh)
            if isinstance(named, Named) and (axes := named.dimensions[conflict.dimension].axes):
                axis = next(axis for axis in axes if mesh.size_of(axis) > 1)
                return Conflict(f"{conflict} (axis {axis})", conflict.dimension, axis.name)
    return conflict


def merge(src: Sharding, dst: Sharding, may_combine: bool = True) -> Merged:
    """XLA's `MergeSharding`: combines two partly replicated shardings where that gives more tiles.

    Otherwise dst comes back as it is. Tuples go element by element, and improve if any element does.
    """
    if pairs := _leaf_pairs(src, dst):
        results = [merge(*pair, may_combine) for pair in pairs]
        return Merged(TupleSharding(r.sharding for r in results), any(r.improves for r in results))
    if may_combine and _is_partly_replicated(src) and _is_partly_replicated(dst):
        combined = merge_if_compatible(src, dst, max(_tile_total(src), _tile_total(dst)) + 1)
        if combined:
            return Merged(combined, True)
    return Merged(dst, is_more_specific(dst, src))


def find_common(shardings: Iterable[Sharding], default: Sharding | None = None) -> Sharding:
    """XLA's `FindCommonSharding`: merges all in turn; on a failure, `default` or else the first."""
    entries = list(shardings)
    if not entries:
        raise ShardingError("find_common needs at least one sharding")
    common = entries[0]
    for entry in entries[1:]:
        if not equivalent(common, entry):
            _check_mergeable(entry, common)
            merged = merge_if_compatible(entry, common, _tile_total(common))
            if merged is None:
                return default or entries[0]
            common = merged
    return common


def is_more_specific(a: Sharding, b: Sharding) -> bool:
    """XLA's `IsShardingMoreSpecific`: whether `a` says more than `b`, chiefly by having more tiles."""
    if (pairs := _leaf_pairs(a, b)) is not None:
        beaten = any(is_more_specific(theirs, ours) for ours, theirs in pairs)
        return not beaten and any(is_more_specific(*pair) for pair in pairs)
    if _is_manual(a) or _is_manual(b):
        return _is_manual(a) and _is_trivial(b)
    if _is_trivial(b):
        return not (is_replicated(a) if is_replicated(b) else _is_trivial(a))
    return _tile_total(a) > _tile_total(b)


def _attempt(src: Sharding, dst: Sharding, minimum_tiles: int | None, explain: bool) -> Sharding | Conflict:
    _check_mergeable(src, dst)
    held = _tile_total(dst)
    if _is_trivial(src):
        return Conflict("src cuts nothing, so it has nothing to add")
    if _is_trivial(dst):
        return src
    if isinstance(src, Named) and isinstance(dst, Named) and _mesh.same_devices(src.mesh, dst.mesh):
        return merge_named(src, dst)
    minimum = held + 1 if minimum_tiles is None else minimum_tiles
    return merge_tiled(to_tiled(src), to_tiled(dst), minimum, explain)


def _check_mergeable(*shardings: Sharding) -> None:
    for sharding in shardings:
        if not isinstance(sharding, Sharding):
            raise TypeError(f"expected a sharding, not {type(sharding).__name__}; sharding.parse reads text")
        if isinstance(sharding, TupleSharding):
            raise ShardingError("a tuple sharding cannot be merged whole; merge its elements")
        if _is_manual(sharding):
            raise ShardingError(f"{sharding} is fully manual, so it cannot be merged")


def _leaf_pairs(a: Sharding, b: Sharding) -> list[tuple[Sharding, Sharding]] | None:
    if isinstance(a, TupleSharding) and isinstance(b, TupleSharding):
        if len(a) != len(b):
            raise ShardingError(f"one tuple sharding has {len(a)} elements and the other {len(b)}")
        return list(zip(a, b, strict=True))
    if isinstance(a, TupleSharding) or isinstance(b, TupleSharding):
        raise ShardingError("a tuple sharding goes only with another tuple sharding")
    return None


def _is_trivial(sharding: Sharding) -> bool:
    if isinstance(sharding, Named) and _mesh.is_single_device(sharding.mesh):
        return True
    return isinstance(sharding, SingleDevice) or is_replicated(sharding)


def _is_manual(sharding: Sharding) -> bool:
    if isinstance(sharding, Named):
        return spans_mesh(sharding.mesh, sharding.manual)
    return isinstance(sharding, Manual)


def _is_partly_replicated(sharding: Sharding) -> bool:
    if isinstance(sharding, Named) and sharding.replicated:
        return not _is_trivial(sharding)
    plain = to_tiled(sharding)
    return isinstance(plain, Tiled) and plain.subgroup_size("replicated") > 1


def _tile_total(sharding: Sharding) -> int:
    if isinstance(sharding, Tiled | Named):
        return prod(sharding.tiles)
    if _is_trivial(sharding):
        return 1
    raise ShardingError(f"{sharding} has no tiles to merge or compare")
