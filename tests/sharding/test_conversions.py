"""Conversions between tilings, meshes, JAX's specs and Shardy's strings keep the placement."""

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import sharding
from hlofast.sharding import Axis, Mesh, Named, ShardingError, parse, to_named, to_tiled
from support import corpus, jax_dumps, needs, shardings

MESH = Mesh({"x": 2, "y": 4})


@settings(max_examples=300)
@given(st.data(), shardings.meshes(), st.integers(1, 3))
def test_a_tiling_that_came_from_a_mesh_goes_back_onto_it(data, mesh, rank):
    plain = to_tiled(data.draw(shardings.named(mesh, rank)))
    back = to_named(plain, mesh)
    assert back.mesh == mesh
    if isinstance(plain, sharding.Tiled) and max(plain.tiles) > 1:
        assert to_tiled(back) == plain


@settings(max_examples=300)
@given(shardings.tiled_text(), st.data())
def test_a_named_form_is_never_another_placement(text, data):
    plain = parse(text)
    if isinstance(plain, sharding.Tiled) and max(plain.tiles, default=1) > 1:
        sizes = st.permutations([*plain.tiles, *(size for _, size in plain.subgroups)])
        back = to_named(plain, data.draw(shardings.meshes(sizes)))
        assert back is None or to_tiled(back) == plain


def test_to_named_finds_sub_axes_and_knows_when_there_is_no_answer():
    assert to_named(parse("{devices=[4,2]0,1,2,3,4,5,6,7}"), MESH) == Named(
        MESH, [("x", Axis("y", 1, 2)), Axis("y", 2, 2)]
    )
    assert to_named(parse("{devices=[2,4]7,6,5,4,3,2,1,0}"), MESH) is None
    assert to_named(parse("{devices=[3,2]<=[6]}"), Mesh({"x": 2, "y": 3})) is None
    assert to_named(parse("{devices=[4]<=[4]}"), MESH) is None


@settings(max_examples=150)
@given(st.sampled_from([(8,), (2, 4), (4, 2), (2, 2, 2), (1, 8), (2, 3)]), st.integers(1, 3), st.data())
def test_specs_and_device_slices_agree_with_jax(sizes, rank, data):
    needs.jaxlib()
    import jax
    import numpy as np

    names = "abc"[: len(sizes)]
    mesh = jax.sharding.Mesh(np.array(jax.devices()[: np.prod(sizes)]).reshape(sizes), tuple(names))
    entries = [[] for _ in range(rank + 1)]
    for name in data.draw(st.permutations(names)):
        data.draw(st.sampled_from(entries)).append(name)
    spec = jax.sharding.PartitionSpec(*(tuple(entry) or None for entry in entries[:rank]))
    theirs, shape = jax.sharding.NamedSharding(mesh, spec), (24, 48, 72)[:rank]
    expected = {device.id: index for device, index in theirs.devices_indices_map(shape).items()}

    ours, lowered = sharding.from_partition_spec(spec, mesh), parse(str(theirs._to_xla_hlo_sharding(rank)))
    assert sharding.device_slices(ours, shape) == expected
    assert sharding.device_slices(lowered, shape, mesh.size) == expected
    assert (
        sharding.shard_shape(ours, shape) == sharding.shard_shape(lowered, shape) == theirs.shard_shape(shape)
    )
    assert sharding.to_partition_spec(ours) == spec
    assert jax.sharding.NamedSharding(mesh, sharding.to_partition_spec(lowered, mesh)).is_equivalent_to(
        theirs, rank
    )


def test_specs_keep_open_and_unreduced_entries_and_refuse_sub_axes():
    needs.jaxlib()
    from jax.sharding import PartitionSpec

    spec = PartitionSpec("x", PartitionSpec.UNCONSTRAINED, None, unreduced={"y"})
    value = sharding.from_partition_spec(spec, MESH)
    assert str(value) == "{mesh['x'=2,'y'=4], [{'x'}, {?}, {}], unreduced={'y'}}"
    assert sharding.to_partition_spec(value) == spec
    assert sharding.from_partition_spec(PartitionSpec("x"), MESH, rank=2) == Named(MESH, ["x", None])
    with pytest.raises(ShardingError, match="sub-axis"):
        sharding.to_partition_spec(parse("{devices=[4,2]<=[8]}"), MESH)
    with pytest.raises(ShardingError, match="needs a mesh"):
        sharding.to_partition_spec(parse("{devices=[4,2]<=[8]}"))


def test_shardy_attributes_say_what_xla_writes_beside_them():
    deepseek = needs.shared("corpus/dumps/nv_maxtext_deepseek_1n4g_jit_train_step_before_optimization.hlo")
    for module in (hlofast.parse(jax_dumps.before_optimisation("transformer")), hlofast.load(deepseek)):
        found = [(each.sharding, sharding.shardy_sharding(each)) for each in module.instructions]
        assert sum(shardy is not None for _, shardy in found) >= 5
        for plain, shardy in found:
            if plain and isinstance(shardy, Named):
                assert to_tiled(shardy) == to_tiled(plain)


@settings(max_examples=100)
@given(st.data(), shardings.meshes(), st.integers(0, 3))
def test_shardy_text_is_spelled_as_mlir_spells_it(data, mesh, rank):
    needs.jaxlib()
    from jax._src.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    value = data.draw(shardings.named(mesh, rank, ("replicated", "unreduced")))
    text = sharding.to_shardy(value)
    assert str(ir.Attribute.parse(text, make_ir_context())) == text
    assert sharding.parse_shardy(text) == value
    assert sharding.parse_shardy(sharding.to_shardy(value, "m"), {"m": mesh}) == value


def test_shardy_forms():
    per_value = '#sdy.sharding_per_value<[<@m, [{"x", ?}p1, {?}]>, <mesh<[], device_ids=[3]>, []>]>'
    assert str(sharding.parse_shardy(per_value, {"m": MESH})) == (
        "{{mesh['x'=2,'y'=4], [{'x', ?}, {?}]}, {single_device[device_id=3]}}"
    )
    assert sharding.parse_shardy_mesh('#sdy.mesh<["a\\22"=2], device_ids=[1, 0]>') == Mesh({'a"': 2}, [1, 0])


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("#sdy.sharding<@other, []>", 14, "@other is not defined"),
        ('#sdy.sharding<@m, [{"z"}]>', 14, "no axis 'z'"),
        ('#sdy.sharding<@m, [{?, "x"}]>', 22, "expected '}'"),
        ('#sdy.sharding<@m, [{"x"}', 25, "found the end"),
        ("#sdy.sharding<@m, []> x", 23, "expected the end"),
    ],
)
def test_bad_shardy_text_is_refused_with_its_place(text, column, cause):
    with pytest.raises(hlofast.ParseError, match=cause) as caught:
        sharding.parse_shardy(text, {"m": MESH})
    assert caught.value.column == column


@corpus.each(
    [stage(name) for name in ("tpu_llm", "gpu_llm") for stage in (corpus.unoptimised, corpus.optimised)]
)
def test_the_mesh_of_a_fresh_dump_is_found_in_its_shardings(path):
    text = corpus.read_text(path)
    assert "xla.sdy.meshes" not in text
    assert sharding.shardy_meshes(hlofast.parse(text)) == {"mesh": Mesh({"fsdp": 4, "tensor": 2})}


def test_meshes_without_names_are_numbered_and_no_twin_refers_to_them():
    module = hlofast.parse("""ENTRY e {
      a = f32[4] parameter(0), sharding={mesh['x'=4], [{'x'}]}
      b = f32[4] negate(a), sharding={mesh['y'=2,'z'=2], [{'z'}]}
      ROOT c = f32[4] abs(b), sharding={mesh['x'=4], [{}]}
    }""")
    assert sharding.shardy_meshes(module) == {"mesh": Mesh({"x": 4}), "mesh_0": Mesh({"y": 2, "z": 2})}
    edited = module.edit().set_sharding("c", "{mesh['x'=4], [{'x'}]}").apply()
    assert not edited.entry.root.frontend_attributes
