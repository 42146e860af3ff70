"""Random valid shardings for property tests, and a brute-force model of what they mean."""

import itertools
import math

from hypothesis import strategies as st

from hlofast import sharding

AXIS_SIZES = st.lists(st.sampled_from([1, 2, 2, 3, 4, 6, 8]), min_size=1, max_size=3)


@st.composite
def meshes(draw, sizes=AXIS_SIZES):
    sizes = draw(sizes)
    total = math.prod(sizes)
    order = st.permutations(range(len(sizes))).map(lambda permutation: sharding.Iota(sizes, permutation))
    devices = draw(st.one_of(st.none(), st.none(), order, st.permutations(range(total))))
    return sharding.Mesh(zip("abcd", sizes, strict=False), devices)


@st.composite
def named(draw, mesh, rank, kinds=("replicated", "manual", "unreduced")):
    """Cuts each axis into factors, and deals them out to dimensions, lists, or nowhere."""
    places = {place: [] for place in (*range(rank), *kinds, None)}
    for name, size in zip(mesh.axis_names, mesh.axis_sizes, strict=True):
        cut = draw(st.sampled_from([d for d in range(1, size) if size % d == 0] or [1]))
        parts = [(name,)] if cut == 1 else [(name, 1, cut), (name, cut, size // cut)]
        chosen = draw(st.permutations([*places, None, None]))
        for part, place in zip(parts, chosen, strict=False):
            places[place].append(sharding.Axis(*part))
    dimensions = [
        sharding.Dimension(draw(st.permutations(places[i])), draw(st.booleans())) for i in range(rank)
    ]
    return sharding.Named(mesh, dimensions, **{kind: places[kind] for kind in kinds})


@st.composite
def tiled_text(draw):
    """A tiling as someone might write it, before any normalisation."""
    counts = draw(st.lists(st.sampled_from([1, 1, 2, 2, 3, 4, 6]), min_size=1, max_size=4))
    total = math.prod(counts)
    if 1 < total <= 48 and draw(st.booleans()):
        ids = ",".join(map(str, draw(st.permutations(range(total)))))
    else:
        shape = draw(st.permutations(counts))
        order = draw(st.permutations(range(len(shape))))
        ids = f"<=[{','.join(map(str, shape))}]" + f"T({','.join(map(str, order))})" * (len(shape) > 1)
    kinds = draw(st.lists(st.sampled_from(["replicated", "manual", "unreduced"]), max_size=len(counts)))
    tail = f" last_tile_dims={{{', '.join(kinds)}}}" if kinds else ""
    return f"{{devices=[{','.join(map(str, counts))}]{ids}{tail}}}"


def cells_held(value, shape, num_devices):
    """For each device, the set of array indices that it holds, worked out from the text's meaning alone."""
    everything = list(itertools.product(*map(range, shape)))
    if isinstance(value, sharding.Replicated):
        return dict.fromkeys(range(num_devices), frozenset(everything))
    ids = value.devices if isinstance(value.devices, tuple) else value.devices.to_list()
    places = itertools.product(*map(range, value.tiles), *(range(size) for _, size in value.subgroups))
    by_tile = {}
    for cell in everything:
        tile = tuple(i * count // size for i, count, size in zip(cell, value.tiles, shape, strict=True))
        by_tile.setdefault(tile, set()).add(cell)
    return {device: by_tile[place[: len(shape)]] for device, place in zip(ids, places, strict=True)}
