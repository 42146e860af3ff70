"""Merges give XLA's answers, mean the intersection of their inputs, and explain their failures."""

import itertools
import json
import math

import pytest
from hypothesis import assume, given, settings, strategies as st

from hlofast import sharding
from hlofast.sharding import Mesh, Named, ShardingError, merge_if_compatible, parse, tiled, why_not_merge
from support import corpus, shardings

MESH = Mesh({"x": 2, "y": 2, "z": 2})


def named(*dimensions, **lists):
    return Named(MESH, dimensions, **lists)


def flat(*dimensions, **lists):
    return sharding.to_tiled(named(*dimensions, **lists))


def test_all_recorded_merges_match_as_text():
    cases = [json.loads(line) for line in corpus.read_text(corpus.case("merges.jsonl")).splitlines()]
    assert len(cases) == 1500
    for case in cases:
        src, dst = parse(case["src"]), parse(case["dst"])
        merged = merge_if_compatible(src, dst)
        assert (merged and str(merged)) == case["merged"], case
        assert (why_not_merge(src, dst) is None) == (merged is not None), case


@settings(max_examples=400)
@given(st.data(), st.permutations([2, 2, 2, 3]), st.sampled_from([(), ("manual",)]))
def test_after_a_tiled_merge_each_device_holds_the_intersection(data, sizes, kinds):
    mesh = data.draw(shardings.meshes(st.just(sizes)))
    other_mesh = data.draw(st.one_of(st.just(mesh), shardings.meshes(st.just([4, 6]))))
    src = sharding.to_tiled(data.draw(shardings.named(other_mesh, 2, kinds)))
    dst = sharding.to_tiled(data.draw(shardings.named(mesh, 2, kinds)))
    assume(isinstance(src, sharding.Tiled) and isinstance(dst, sharding.Tiled))
    shape = [math.lcm(*counts) for counts in zip(src.tiles, dst.tiles, strict=True)]
    ours, theirs = shardings.cells_held(src, shape, 24), shardings.cells_held(dst, shape, 24)
    common = {device: ours[device] & theirs[device] for device in range(24)}

    merged = merge_if_compatible(src, dst, minimum_tiles=1)
    if merged is not None:
        assert shardings.cells_held(merged, shape, 24) == common
    elif (
        not kinds
        and dst.subgroups
        and all(1 in pair or pair[0] == pair[1] for pair in zip(src.tiles, dst.tiles, strict=True))
    ):
        # Then it may fail only if the intersections are no even tiling.
        pieces = [frozenset(cells) for cells in common.values()]
        assert not all(pieces) or {pieces.count(piece) * math.prod(shape) for piece in pieces} != {24}


@pytest.mark.parametrize(
    "order", [None, sharding.Iota([4, 6], [1, 0]), [(7 * i + 5) % 24 for i in range(24)]]
)
@pytest.mark.parametrize("manual", [None, "m"])
def test_two_tilings_merge_exactly_when_their_axes_fit(order, manual):
    """Random pairs seldom merge, so this tries every pair of whole axes, or none, for two dimensions."""
    mesh = Mesh({"x": 2, "m": 2, "y": 3, "z": 2}, order)
    specs = [spec for spec in itertools.product([None, *"xyz"], repeat=2) if spec[0] != spec[1]]
    merges = 0
    for ours, theirs in itertools.product(specs, repeat=2):
        src, dst = (sharding.to_tiled(Named(mesh, spec, manual=manual)) for spec in (ours, theirs))
        union = tuple(a or b for a, b in zip(ours, theirs, strict=True))
        agree = all(a == b or None in (a, b) for a, b in zip(ours, theirs, strict=True))
        fits = agree and union[0] != union[1] and union != theirs
        merged = merge_if_compatible(src, dst)
        assert (merged is not None) == fits, (ours, theirs)
        if fits:
            held = [shardings.cells_held(each, [6, 6], 24) for each in (src, dst, merged)]
            assert held[2] == {device: held[0][device] & held[1][device] for device in range(24)}
            merges += 1
    # Each of the 6 pairs of axes comes of its two halves, either way round, or of itself and one half.
    assert merges == 6 * 4


def test_many_gained_dimensions_take_no_search():
    mesh = Mesh((f"a{i}", 2) for i in range(40))
    src = Named(mesh, [name if i % 2 else None for i, name in enumerate(reversed(mesh.axis_names))])
    dst = Named(mesh, [None if i % 2 else name for i, name in enumerate(reversed(mesh.axis_names))])
    merged = merge_if_compatible(sharding.to_tiled(src), sharding.to_tiled(dst))
    assert merged == sharding.to_tiled(Named(mesh, reversed(mesh.axis_names)))


@pytest.mark.parametrize(
    ("src", "dst", "dimension", "axis", "words"),
    [
        (named("x", None), named(None, "x"), 0, "x", "already uses in dimension 1"),
        (named(None, "x"), named(None, "y"), 1, "x", "part ways"),
        (named(None, "x"), named("y", None, replicated="x"), 1, "x", "the replicated list"),
        (named("x", manual="z"), named("y"), None, "z", "manual only in src"),
        (named("x"), named("x", None), None, None, "rank"),
        (named(None, "x"), flat("x", None), 1, "x", "another cut"),
        (flat(None, "x", "y"), flat("y", None, None), 2, None, "another cut"),
        (flat("x", "z"), flat("y", None), 0, None, "device 4 has piece 1 of dimension 0 in src and piece 0"),
        (flat(("x", "y"), None), flat("x", None), 0, None, "into 4 in src and into 2 in dst"),
        (flat("x"), flat(("x", "y", "z")), None, None, "no replicated devices"),
        (flat("x"), flat("x"), None, None, "adds nothing"),
        (
            flat("x", None),
            tiled([1, 2], subgroups={"replicated": 2}),
            None,
            None,
            "over 8 devices and dst over 4",
        ),
    ],
)
def test_a_failed_merge_names_what_is_at_fault(src, dst, dimension, axis, words):
    conflict = why_not_merge(src, dst)
    assert merge_if_compatible(src, dst) is None
    assert (conflict.dimension, conflict.axis) == (dimension, axis)
    assert words in str(conflict)


@pytest.mark.parametrize(
    ("src", "dst"),
    [
        ("{{replicated}}", "{replicated}"),
        ("{manual}", "{replicated}"),
        ("{devices=[2]<=[2]}", "{mesh['x'=2], manual}"),
        ("{devices=[2]<=[2]}", "{unknown}"),
        ("{devices=[2]<=[2]}", "{unreduced}"),
        ("{unknown}", "{devices=[2,2]<=[4] last_tile_dim_replicate}"),
    ],
)
def test_merges_that_abort_xla_are_errors(src, dst):
    with pytest.raises(ShardingError):
        merge_if_compatible(parse(src), parse(dst))


def test_the_minimum_binds_only_a_tiled_merge():
    assert merge_if_compatible(flat("x", None), flat(None, "y"), 4) == flat("x", "y")
    assert merge_if_compatible(flat("x", None), flat(None, "y"), 5) is None
    assert merge_if_compatible(named("x", None), named(None, "y"), 5) == named("x", "y")


def test_a_named_merge_takes_the_names_of_dst():
    renamed = Named(Mesh({"p": 2, "q": 2, "r": 2}), ["p", None])
    assert sharding.merge_named_if_compatible(renamed, named(None, "y")) == named("x", "y")
    assert sharding.merge_named_if_compatible(Named(Mesh({"x": 8}), ["x", None]), named(None, "y")) is None


@pytest.mark.parametrize("form", [named, flat])
def test_metadata_is_that_of_dst_and_then_what_src_adds(form):
    a, b, c = ({"op_name": name} for name in "abc")
    merged = merge_if_compatible(form("x", None, metadata=[a, b]), form(None, "y", metadata=[c, a]))
    assert [entry.op_name for entry in merged.metadata] == ["c", "a", "b"]


def test_merge_combines_or_else_compares():
    assert sharding.merge(flat("x", None), flat(None, "y")) == (flat("x", "y"), True)
    assert sharding.merge(flat("x", None), flat(None, "y"), may_combine=False) == (flat(None, "y"), False)
    assert sharding.merge(flat("x", None), flat(None, ("x", "y"))) == (flat(None, ("x", "y")), True)
    src, dst = (
        sharding.TupleSharding(leaves) for leaves in ([flat("x", None)] * 2, [flat(None, "y"), flat()])
    )
    assert sharding.merge(src, dst) == (sharding.TupleSharding([flat("x", "y"), flat()]), True)


def test_find_common_merges_in_turn_or_falls_back():
    rows, columns = flat("x", None), flat(None, "y")
    assert sharding.find_common([flat(), rows, named("x", None), columns]) == flat("x", "y")
    assert sharding.find_common([rows, flat()]) == rows
    assert sharding.find_common([rows, flat(None, "x")], default=flat()) == flat()
    with pytest.raises(ShardingError):
        sharding.find_common([])


def test_specificity_is_ordered_as_in_xla():
    rising = [flat(), sharding.SingleDevice(0), named("x"), flat(("x", "y"))]
    for i, a in enumerate(rising):
        assert [sharding.is_more_specific(a, b) for b in rising] == [i > j for j in range(4)]
        assert sharding.is_more_specific(sharding.Manual(), a) == (i < 2)
        assert not sharding.is_more_specific(a, sharding.Manual())
    low, high = rising[0], rising[3]
    assert sharding.is_more_specific(sharding.TupleSharding([high, low]), sharding.TupleSharding([low, low]))
    assert not sharding.is_more_specific(
        sharding.TupleSharding([high, low]), sharding.TupleSharding([low, high])
    )
