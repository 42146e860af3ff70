"""The specs of `hlofast arrays` are JAX's own, under both partitioners and from every kind of input."""

import json
import shutil
import tarfile

import pytest

import hlofast
from support import corpus, needs, sharded_programs

PARTITIONERS = ("shardy", "gspmd")


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """Gives a program's folder, what JAX says of it and, under Shardy, the compiled program."""
    root, known = tmp_path_factory.mktemp("dumps"), {}
    with tarfile.open(corpus.OWN / "gspmd.tar.xz") as archive:
        archive.extractall(root, filter="data")

    def dump(partitioner, name):
        folder = root / partitioner / name
        if partitioner == "gspmd":
            return folder, json.loads((folder / "answers.json").read_text()), None
        if name not in known:
            needs.jaxlib()
            known[name] = sharded_programs.dump(name, folder)
        return folder, known[name][1], known[name][0]

    return dump


def without_passes(folder, tmp_path):
    return shutil.copytree(
        folder, tmp_path / "plain", ignore=shutil.ignore_patterns("*.before_*-*", "*.after_*")
    )


def at_the_edge(rows, kind):
    return [[row["global_shape"], row["spec"]] for row in rows if row["kind"] == kind]


def rows_of(source, mesh=None):
    return hlofast.open(source).arrays(min_bytes=0, mesh=mesh).to_dict()["arrays"]


def specs_at(rows, line, shape):
    made = (row for row in rows if row["kind"] == "intermediate" and row["source"])
    return {row["spec"] for row in made if (row["source"][0]["line"], row["global_shape"]) == (line, shape)}


@pytest.mark.parametrize("has_passes", [True, False], ids=["propagated", "inferred"])
@pytest.mark.parametrize("name", sharded_programs.NAMES)
@pytest.mark.parametrize("partitioner", PARTITIONERS)
def test_a_folder_gives_what_jax_says(dumps, tmp_path, partitioner, name, has_passes):
    folder, answers, _ = dumps(partitioner, name)
    # GSPMD's dumps do not name the axes.
    mesh = answers["mesh"] if partitioner == "gspmd" else None
    rows = rows_of(folder if has_passes else without_passes(folder, tmp_path), mesh)
    for kind in ("argument", "result"):
        assert at_the_edge(rows, kind) == answers[kind]
    assert answers["intermediate"]
    for line, shape, spec in answers["intermediate"]:
        assert spec in specs_at(rows, line, shape), (line, shape)
    assert any(row["is_inferred"] for row in rows) != has_passes


@pytest.mark.parametrize("name", sharded_programs.NAMES)
def test_a_compiled_program_gives_what_jax_says(dumps, name):
    _, answers, compiled = dumps("shardy", name)
    rows = rows_of(compiled)
    for kind in ("argument", "result"):
        assert at_the_edge(rows, kind) == answers[kind]


@pytest.mark.parametrize("name", sharded_programs.NAMES)
def test_bytes_and_copies_are_those_of_jaxs_slices(dumps, name):
    import jax
    import numpy as np

    folder, _, compiled = dumps("shardy", name)
    shardings = jax.tree.leaves((compiled.input_shardings[0], compiled.output_shardings))
    rows = [row for row in rows_of(folder) if row["kind"] != "intermediate"]
    for row, sharding in zip(rows, shardings, strict=True):
        shape = tuple(row["global_shape"])
        pieces = set(map(str, sharding.devices_indices_map(shape).values()))
        assert row["copies"] == 8 // len(pieces)
        assert row["bytes"] == 4 * np.prod(sharding.shard_shape(shape), dtype=int)


def test_axes_without_names_are_numbered_and_a_note_says_so(dumps):
    answer = hlofast.open(dumps("gspmd", "mlp")[0]).arrays()
    assert answer.to_dict()["mesh"] == {"axis_0": 4, "axis_1": 2}
    assert answer.to_dict()["arrays"][1]["spec"] == "P('axis_1', 'axis_0')"
    assert "unnamed-axes" in [note.code for note in answer.notes]


def test_a_mesh_of_another_size_is_refused(dumps):
    with pytest.raises(ValueError, match="the mesh has 4 devices, but the module runs on 8"):
        rows_of(dumps("gspmd", "mlp")[0], "data=2,model=2")


def test_what_follows_a_shard_map_takes_its_out_specs_before_compiling_too():
    needs.jaxlib()
    import jax
    from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

    mesh = jax.make_mesh((4, 2), ("data", "model"), (AxisType.Auto,) * 2)
    pair = jax.shard_map(
        lambda x: (x * 2, x.T), mesh=mesh, in_specs=P("data"), out_specs=(P("data"), P("model", "data"))
    )
    x = jax.ShapeDtypeStruct((64, 32), "float32", sharding=NamedSharding(mesh, P("data")))
    rows = rows_of(jax.jit(lambda x: jax.tree.map(jax.numpy.sin, pair(x))).lower(x))
    assert at_the_edge(rows, "result") == [[[64, 32], "P('data', None)"], [[64, 64], "P('model', 'data')"]]
    assert "manual" in [row["spec"] for row in rows]


def test_what_is_stated_to_be_replicated_stays_so():
    module = hlofast.parse("""HloModule m, num_partitions=2
    ENTRY e {
      whole = f32[8] parameter(0), sharding={replicated}
      cut = f32[8] parameter(1), sharding={devices=[2]<=[2]}
      ROOT sum = f32[8] add(whole, cut)
    }""")
    rows = rows_of(module, "x=2")
    assert at_the_edge(rows, "argument") == [[[8], "P(None)"], [[8], "P('x')"]]
    assert at_the_edge(rows, "result") == [[[8], "P('x')"]]


def test_arguments_that_differ_only_in_what_shardy_states_keep_their_own_specs():
    stated = 'frontend_attributes={xla.sdy.sharding="#sdy.sharding<@mesh, [{\\"%s\\"}]>"}'
    meshes = 'frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["a"=2, "b"=2]>}}'
    module = hlofast.parse(f"""HloModule m, num_partitions=4, {meshes}
    ENTRY e {{
      x = f32[8] parameter(0), {stated % "a"}
      y = f32[8] parameter(1), {stated % "b"}
    }}""")
    rows = [row for row in rows_of(module) if row["kind"] == "argument"]
    assert [(row["spec"], row["is_inferred"]) for row in rows] == [("P('a')", False), ("P('b')", False)]


def lowered_on_three_axes(function, *specs):
    """`function` is also given a way to constrain an array."""
    needs.jaxlib()
    import jax
    from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

    mesh = jax.make_mesh((2, 2, 2), ("a", "b", "c"), (AxisType.Auto,) * 3)

    def constrain(array, spec):
        return jax.lax.with_sharding_constraint(array, NamedSharding(mesh, P(spec)))

    given = [jax.ShapeDtypeStruct((64,), "float32", sharding=NamedSharding(mesh, P(each))) for each in specs]
    return jax.jit(lambda *arrays: function(constrain, *arrays)).lower(*given)


def test_a_constraint_holds_for_the_other_users_of_its_array_as_in_shardy():
    def program(constrain, whole, cut):
        square = whole * whole
        return constrain(square, None), square + cut, -square

    lowered = lowered_on_three_axes(program, None, "a")
    assert at_the_edge(rows_of(lowered), "result") == at_the_edge(rows_of(lowered.compile()), "result")


def test_the_axes_of_operands_that_conflict_are_not_mixed():
    lowered = lowered_on_three_axes(lambda _, x, y: x + y, "a", ("b", "c"))
    ((_, spec),) = at_the_edge(rows_of(lowered), "result")
    assert not ("'a'" in spec and "'c'" in spec)
