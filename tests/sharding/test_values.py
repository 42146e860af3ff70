"""Sharding values print as jaxlib prints them, compare sensibly, and refuse what XLA aborts on."""

import dataclasses
import json
import pickle
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import sharding
from hlofast.sharding import Axis, Dimension, Iota, Mesh, Named, ShardingError, parse, tiled
from support import corpus, needs, shardings

MESH = Mesh({"x": 2, "y": 4})
ON_MESH = "{mesh['x'=2,'y'=4], %s}"
FORMS = {
    "{replicated}": sharding.Replicated(),
    "{manual}": sharding.Manual(),
    "{unreduced}": sharding.Unreduced(),
    "{unknown shard_as 7}": sharding.Unknown(shard_group=sharding.ShardGroup("shard_as", 7)),
    "{maximal device=3}": sharding.SingleDevice(3),
    "{devices=[2,2]3,1,2,0}": tiled([2, 2], [3, 1, 2, 0]),
    "{devices=[2]<=[2] shard_like 1}": tiled([2], shard_group=sharding.ShardGroup("shard_like", 1)),
    "{devices=[4,2]<=[4,2]T(1,0)}": tiled([4, 2], Iota([2, 2, 2], [2, 0, 1])),
    "{devices=[2,2]1,3,0,2 last_tile_dim_replicate}": tiled([2], [3, 1, 2, 0], {"replicated": 2}),
    "{devices=[2,2,2]<=[2,2,2]T(0,2,1) last_tile_dims={manual, replicated}}": tiled(
        [2], None, {"replicated": 2, "manual": 2}
    ),
    '{replicated metadata={op_name="a\\"\\303\\251" source_line=3}}': sharding.Replicated(
        metadata=[{"source_line": 3, "op_name": 'a"é'}]
    ),
    '{devices=[2]<=[2] metadata={{op_name="w"}, {op_name="v"}}}': tiled(
        [2], metadata=[{"op_name": "w"}, {"op_name": "v"}]
    ),
    "{}": sharding.TupleSharding(),
    "{" + "{manual}, " * 5 + "/*index=5*/{manual}}": sharding.TupleSharding([sharding.Manual()] * 6),
    ON_MESH % "[{'x', 'y':(1)2}, {'y':(2)2, ?}, {}]": Named(
        MESH, [("x", Axis("y", 1, 2)), Dimension(Axis("y", 2, 2), is_open=True), None]
    ),
    ON_MESH % "[{}], replicated={'x'}, unreduced=max{'y'}": Named(
        MESH, [None], replicated="x", unreduced="y", reduction="max"
    ),
    ON_MESH % "[{'x'}], metadata={{op_name=\"w\"}}": Named(MESH, ["x"], metadata=[{"op_name": "w"}]),
    ON_MESH % "manual": Named(MESH, manual=["x", "y"]),
    ON_MESH % "unreduced=min": Named(MESH, unreduced=["x", "y"], reduction="min"),
    "{mesh['modèle'=2], [{'modèle'}]}": Named(Mesh({"modèle": 2}), ["modèle"]),
    "{mesh[], replicated}": Named(Mesh()),
    "{single_device[device_id=5]}": Named(Mesh({}, [5])),
    "{mesh['x'=2], device_ids=(1,0), [{'x'}]}": Named(Mesh({"x": 2}, [1, 0]), ["x"]),
    "{mesh['x'=8], device_ids=([4,2]T(1,0)), [{?}]}": Named(
        Mesh({"x": 8}, Iota([4, 2], [1, 0])), [Dimension(is_open=True)]
    ),
}


def as_jaxlib_prints(text):
    needs.jaxlib()
    from jaxlib._hlo import HloSharding

    return HloSharding.from_string(text)


@pytest.mark.parametrize(("text", "built"), FORMS.items())
def test_each_form_is_parsed_built_and_printed(text, built):
    parsed = parse(text)
    assert str(parsed) == str(built) == text
    assert parsed == built
    assert hash(parsed) == hash(built)
    assert str(pickle.loads(pickle.dumps(parsed))) == text
    assert sharding.describe(parsed).endswith(".")
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(parsed, dataclasses.fields(parsed)[0].name, None)


@pytest.mark.parametrize("text", FORMS)
def test_each_form_is_spelled_as_in_jaxlib(text):
    theirs = as_jaxlib_prints(text)
    assert parse(text).to_string(metadata=False) == str(theirs)
    if "metadata" in text:
        assert str(parse(text)) == theirs.to_string(include_metadata=True)


def test_the_old_form_keeps_its_tile_shape_but_prints_for_todays_xla():
    old = parse("{f32[4,8] devices=[2,1]0,1}")
    assert (old.tile_shape, str(old)) == ((4, 8), "{devices=[2,1]0,1}")


def test_a_reduction_other_than_sum_survives_the_text():
    value = sharding.Unreduced(reduction="max")
    assert parse(str(value)) == value != sharding.Unreduced()
    assert str(parse(str(value))) == str(value)


def shardings_in(text):
    for start in re.finditer(r"\bsharding=(?=\{)", text):
        depth = 0
        for token in re.compile(r'[{}]|"(?:[^"\\]|\\.)*"').finditer(text, start.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                yield text[start.end() : token.end()]
                break


def test_every_sharding_in_the_corpora_prints_as_jaxlib_prints_it():
    needs.jaxlib()
    texts = {
        s for path in corpus.dumps() + corpus.small_modules() for s in shardings_in(corpus.read_text(path))
    }
    for line in corpus.read_text(corpus.case("merges.jsonl")).splitlines():
        texts.update(filter(None, json.loads(line).values()))
    assert len(texts) > 1000
    # The corpora have no shard groups or metadata in their shardings, so each tiling gets some too.
    tilings = [text for text in texts if text.startswith("{devices") and "unreduced" not in text]
    marked = {f'{text[:-1]} shard_like 3 metadata={{op_name="w" source_line=2}}}}' for text in tilings}
    script = """if True:
        import json, sys
        from jaxlib._hlo import HloSharding
        values = {text: HloSharding.from_string(text) for text in json.load(sys.stdin)}
        print(json.dumps({text: [str(each), each.to_string(True)] for text, each in values.items()}))"""
    answers = subprocess.check_output(
        [sys.executable, "-c", script], input=json.dumps([*texts, *marked]).encode()
    )
    for text, (bare, with_metadata) in json.loads(answers).items():
        assert parse(text).to_string(metadata=False) == bare
        # jaxlib marks a sum too, which is what no mark means.
        if "unreduced" not in text:
            assert str(parse(text)) == with_metadata


@settings(max_examples=400)
@given(shardings.tiled_text())
def test_a_built_tiling_is_normalised_as_jaxlib_normalises_it(text):
    counts, ids, shape, order, kinds = re.fullmatch(
        r"\{devices=\[(.*?)\](?:([\d,]+)|<=\[(.*?)\](?:T\((.*?)\))?)(?: last_tile_dims=\{(.*)\})?\}", text
    ).groups()
    counts, kinds = json.loads(f"[{counts}]"), kinds.split(", ") if kinds else []
    devices = json.loads(f"[{ids}]") if ids else Iota(json.loads(f"[{shape}]"), json.loads(f"[{order or 0}]"))
    rank = len(counts) - len(kinds)
    built = tiled(counts[:rank], devices, zip(kinds, counts[rank:], strict=True))
    assert str(built) == str(parse(text)) == str(as_jaxlib_prints(text))


@settings(max_examples=300)
@given(st.data(), shardings.meshes(), st.integers(0, 3))
def test_a_named_sharding_prints_and_converts_as_in_jaxlib(data, mesh, rank):
    value = data.draw(shardings.named(mesh, rank))
    theirs = as_jaxlib_prints(str(value))
    assert str(value) == str(theirs) == str(parse(str(value)))
    assert str(sharding.to_tiled(value)) == str(theirs.v3_to_v2_sharding())


def test_an_axis_name_is_escaped_where_xla_could_not_read_its_own_spelling():
    value = Named(Mesh({"it's": 2}), ["it's"])
    assert parse(str(value)) == value
    assert as_jaxlib_prints(str(value)).to_string() == "{mesh['it's'=2], [{'it's'}]}"


def test_an_iota_gives_one_id_without_listing_the_rest():
    iota = Iota([2, 3], [1, 0])
    assert [iota[i] for i in range(-1, 6)] == [5, 0, 3, 1, 4, 2, 5]
    assert Iota([1 << 20, 1 << 20], [1, 0])[1] == 1 << 20
    with pytest.raises(IndexError):
        iota[6]


def test_a_list_equals_the_iota_of_its_ids():
    assert len({parse("{devices=[2,2]0,2,1,3}"), parse("{devices=[2,2]<=[2,2]T(1,0)}")}) == 1
    assert parse("{devices=[2,2]0,2,1,3}") != parse("{devices=[2,2]<=[4]}")
    assert parse('{replicated metadata={op_name="w"}}') == sharding.Replicated() != sharding.Manual()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: tiled([2], [0, 0]), "repeated"),
        (lambda: tiled([2], [0, -1]), "negative"),
        (lambda: tiled([4], [0, 1]), "2 device ids were given for 4"),
        (lambda: tiled([0, 2]), "at least 1"),
        (lambda: tiled([1 << 40, 1 << 40]), "64 bits"),
        (lambda: tiled([2], subgroups={"copied": 2}), "a subgroup is one of"),
        (lambda: Iota([2, 2], [0, 0]), "not a permutation"),
        (lambda: Mesh([("x", 2), ("x", 2)]), "two axes named 'x'"),
        (lambda: Mesh({"x": 2}, [0, 2]), "permutation of 0..1"),
        (lambda: Named(MESH, ["z"]), "no axis 'z'"),
        (lambda: Named(MESH, ["x", "x"]), "used twice"),
        (lambda: Named(MESH, ["y", Axis("y", 1, 2)]), "overlap"),
        (lambda: Named(MESH, [Axis("y", 1, 3)]), "not a sub-axis"),
        (lambda: Named(MESH, [Axis("y", 1, 4)]), "not a sub-axis"),
        (lambda: Named(MESH, [[Axis("y", 1, 2), Axis("y", 2, 2)]]), "written as one"),
        (lambda: Named(Mesh({"x": 12}), [Axis("x", 1, 2), Axis("x", 3, 2)]), "do not fit"),
        (lambda: Named(MESH, manual=["y", "x"]), "order of the mesh"),
        (lambda: sharding.TupleSharding([sharding.TupleSharding()]), "one sharding per leaf"),
    ],
)
def test_a_constructor_names_the_fault(build, cause):
    with pytest.raises(ShardingError, match=re.escape(cause)):
        build()


@pytest.mark.parametrize(
    "text",
    [
        "{devices=[2]0,0}",
        "{devices=[2]0,-1}",
        "{devices=[0,2]<=[0]}",
        "{devices=[4]<=[2,2]T(0,0)}",
        "{devices=[2,2]<=[4] last_tile_dims={manual} last_tile_dim_replicate}",
        "{mesh[], manual}",
        "{mesh['x'=2,'x'=2], [{}]}",
        "{mesh['x'=2], device_ids=(0,1), [{}]}",
        "{mesh['x'=2], device_ids=(0,2), [{}]}",
        ON_MESH % "[{'y':(1)3}]",
        ON_MESH % "[{'y'}, {'y':(2)2}]",
        ON_MESH % "[{'y':(1)2, 'y':(2)2}]",
        ON_MESH % "[{}], replicated={'y', 'x'}",
    ],
)
def test_text_that_aborts_xla_is_a_parse_error(text):
    with pytest.raises(hlofast.ParseError):
        parse(text)


def test_a_huge_iota_stays_symbolic_until_a_list_is_asked_for():
    huge = parse("{devices=[32768,65536]<=[65536,32768]T(1,0)}")
    assert huge in {tiled([32768, 65536], Iota([65536, 32768], [1, 0]))}
    assert str(sharding.to_named(huge, Mesh({"x": 65536, "y": 32768}))).endswith("[{'y'}, {'x'}]}")
    assert sharding.shard_shape(huge, (1 << 20, 1 << 20)) == (32, 16)
    with pytest.raises(ShardingError, match="limit is 4,194,304"):
        sharding.device_slices(huge, (1 << 20, 1 << 20))


def test_each_leaf_of_a_long_tuple_keeps_its_own_sharding():
    devices = [number * number % 83 for number in range(200)]
    text = ", ".join(f"{{maximal device={device}}}" for device in devices)
    assert [leaf.device for leaf in sharding.parse(f"{{{text}}}")] == devices


def test_a_dump_builds_each_distinct_sharding_once():
    module = hlofast.parse(corpus.read_text(corpus.unoptimised("tpu_llm")))
    values = [instruction.sharding for instruction in module.instructions if instruction.sharding]
    assert len(values) > 30
    assert len(set(map(id, values))) == len(set(map(str, values)))
