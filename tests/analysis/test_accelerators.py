"""Answers about optimised TPU and GPU dumps, held against the compilers' own."""

import json
import math
import re
import warnings

import pytest

import hlofast
from hlofast import analysis
from support import command, corpus

FOLDERS = [corpus.OWN / "accelerators" / name for name in corpus.ACCELERATORS] + corpus.public(
    "accelerators/*"
)
each_folder = pytest.mark.parametrize(
    "folder", FOLDERS, ids=lambda folder: f"{folder.parts[-4]}-{folder.name}"
)


def optimised(folder):
    return next(
        stage for stage in hlofast.DumpFolder(folder) if stage.name.endswith("after_optimizations")
    ).load()


def answers(folder):
    return json.loads((folder / "answers.json").read_text())


def case(name):
    return hlofast.load(corpus.case(f"answers/{name}"), strict=True)


@each_folder
def test_every_stage_is_known_syntax(folder):
    stages = hlofast.DumpFolder(folder)
    assert stages[0].name == "before_optimizations"
    assert all(stage.load(strict=True).instructions for stage in stages)


@each_folder
def test_all_gathers_are_counted_once_with_nothing_left_out(folder):
    with warnings.catch_warnings(action="error"):
        rows = analysis.collectives(optimised(folder))
    gathers = [row for row in rows if row.kind == "all-gather"]
    expected = answers(folder)["all_gathers"]
    assert (len(gathers), sum(row.total_bytes for row in gathers)) == (
        expected["count"],
        expected["total_bytes"],
    )
    mesh = answers(folder)["mesh"]
    for row in gathers:
        span = math.prod(mesh[axis] for axis in row.axes)
        assert span > row.group_size if row.partial_axes else span == row.group_size


@each_folder
def test_arrays_have_the_size_that_the_buffer_assignment_gives_them(folder):
    [path] = folder.glob("*after_optimizations-buffer-assignment.txt*")
    values = set(re.findall(r"@0> \(size=(\d+),offset=\d+\): (\w+\[\d\S*)", corpus.read_text(path)))
    assert values
    assert {(int(size), shape) for size, shape in values} == {
        (hlofast.parse_shape(shape).padded_byte_size, shape) for _, shape in values
    }


@pytest.mark.parametrize(
    "folder",
    [each for each in FOLDERS if "flops" in answers(each).get("cost_analysis", ())],
    ids=lambda folder: folder.name,
)
def test_flops_are_those_of_cost_analysis(folder):
    expected = answers(folder)["cost_analysis"]["flops"]
    assert analysis.flops(optimised(folder), loops=False) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("flops_ragged_rows.hlo", 65_536),
        ("flops_ragged_contracting.hlo", 65_536),
        ("flops_pallas_tpu.hlo", 536_870_912),
        ("flops_mosaic_gpu.hlo", 536_870_912),
        ("flops_reorder_filter.hlo", 0),
    ],
)
def test_flops_of_ragged_products_and_of_kernels(name, expected):
    assert analysis.flops(case(name)) == expected


def test_equal_products_inside_and_outside_a_shard_map_have_equal_shares():
    first, second = list(analysis.flops_by(case("shard_map_flops.hlo"), "op_name").values())[:2]
    assert first == second


def test_padding_ranks_and_the_host_is_set_apart():
    rows = analysis.largest_tensors(case("bytes_tiled.hlo"), None)
    assert (rows[0].instruction.name, rows[0].bytes) == ("thin", 536_870_912)
    assert (rows[-1].instruction.name, rows[-1].memory_space) == ("host", 5)
    device, _, host = command.run("top", corpus.case("answers/bytes_tiled.hlo")).out.partition(
        "In host memory"
    )
    assert " thin " in device and " host " in host and " host " not in device


def test_a_transfer_between_slices_is_one_collective():
    [row] = analysis.collectives(case("collectives_megascale.hlo"))
    assert (row.kind, row.bytes, row.between_slices) == ("all-reduce", 2_097_152, True)


def test_a_proto_without_a_device_count_never_has_groups_of_one():
    assert [row.group_size for row in analysis.collectives(case("groups_from_proto.hlo"))] == [8]
    assert [row.group_size for row in analysis.collectives(case("groups_from_proto.hlo.pb"))] in ([8], [None])


def history(folder, name):
    return analysis.history(hlofast.DumpFolder(corpus.case(f"answers/{folder}")), name)


def test_stages_stand_in_their_true_order():
    assert [(each.kind, each.pass_name) for each in history("order_tpu", "neg")] == [
        ("present", "before_optimizations"),
        ("changed", "after_optimizations"),
    ]
    for folder, cause in (("order_gpu", "layout-assignment"), ("order_hlo_opt", "after_optimization")):
        assert [(each.kind, each.pass_name) for each in history(folder, "moved")] == [("appeared", cause)]
    assert [each.kind for each in history("side_files_gpu", "neg")] == ["present"]


def test_history_looks_inside_a_wrapper_fusion():
    first = history("history_wrapped", "wrapped_convert.12")[0]
    assert (first.kind, first.pass_name) == ("appeared", "float-normalization-bf16")


def test_history_says_when_a_name_matched_several():
    out = command.run("history", corpus.optimised("gpu_llm").parent, "mlp/dot_general").out
    assert re.search(r"\d+ instructions match, and this is one", out)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("async_update_aliasing", "output_to_operand_aliasing="),
        ("computation_config", "backend_config="),
        ("block_sizes", "block_sizes="),
    ],
)
def test_todays_syntax_is_kept_in_print_and_through_a_proto(name, written):
    module = case(f"syntax_{name}.hlo")
    for copy in (module, hlofast.from_proto(module.to_proto(), strict=True)):
        assert copy.to_string().count(written) == module.text.count(written) > 0


LISTED = """HloModule m, num_partitions=8
ENTRY e {
  p = f32[4] parameter(0)
  a = f32[8] all-gather(p), dimensions={0}, channel_id=1, use_global_device_ids=true,
    replica_groups=[4,2]<=[8]
  b = f32[16] all-gather(p), dimensions={0}, channel_id=2, use_global_device_ids=true,
    replica_groups={{0,2,4,6},{1,3,5,7}}
  c = f32[8] all-gather(p), dimensions={0}, channel_id=3, use_global_device_ids=true,
    replica_groups={{0,2},{4,6},{1,3},{5,7}}
}"""


def test_axes_are_named_by_a_given_mesh_and_otherwise_unknown():
    module = hlofast.parse(LISTED)
    assert [row.axes for row in analysis.collectives(module)] == [None] * 3
    rows = analysis.collectives(module, mesh={"data": 4, "model": 2})
    assert analysis.collective_bytes_by(rows) == {"data": 48, "model": 16, "part of data": 16}
    with pytest.raises(ValueError, match="the mesh has 4 devices, but the module runs on 8"):
        analysis.collectives(module, mesh="data=4")


@pytest.mark.parametrize("key", ["axis", "kind", "scope", "source"])
@pytest.mark.parametrize("name", ["tpu_moe", "gpu_moe"])
def test_the_commands_sums_add_up_to_its_total(name, key):
    answer = command.run("collectives", corpus.optimised(name), "--by", key, "--json").json()
    total = analysis.total_wire_bytes(analysis.collectives(hlofast.load(corpus.optimised(name))))
    assert sum(answer["shares"].values()) == total.value and len(answer["shares"]) > 1


def test_only_what_the_program_wrote_is_not_inserted():
    for name in ("tpu_moe", "gpu_moe"):
        rows = analysis.collectives(hlofast.load(corpus.optimised(name)))
        assert {row.inserted for row in rows if row.op_name.endswith("/all_to_all")} == {False}
        assert {row.inserted for row in rows if row.kind == "all-gather"} == {True}


UNKNOWN_CALLER = """inner {
  p = f32[8] parameter(0)
  wide = f32[16] all-gather(p), dimensions={0}, replica_groups={{0,1}}
  ROOT twice = f32[16] add(wide, wide)
}
ENTRY e {
  x = f32[8] parameter(0)
  y = f32[16] custom-call(x), custom_call_target="Tomorrow", called_computations={inner}
}"""


@pytest.mark.parametrize("answer", [analysis.collectives, analysis.flops, analysis.largest_tensors])
def test_what_is_reached_in_an_unknown_way_is_said_to_be_left_out(answer):
    with pytest.warns(analysis.LeftOutWarning, match=r"left out .*: (wide|y)$"):
        answer(hlofast.parse(UNKNOWN_CALLER))


@pytest.mark.parametrize("name", ["collectives", "flops"])
def test_commands_say_what_they_left_out(name, tmp_path):
    (tmp_path / "m.hlo").write_text(UNKNOWN_CALLER)
    assert "Incomplete: left out" in command.run(name, tmp_path / "m.hlo").out


def test_top_show_and_the_graph_agree_on_the_line_of_a_fusion_that_has_none(tmp_path):
    path = tmp_path / "m.hlo"
    path.write_text("""
        f { p = f32[64] parameter(0) n = f32[64] negate(p), metadata={source_file="a.py" source_line=7} }
        e { x = f32[64] parameter(0) y = f32[64] fusion(x), kind=kLoop, calls=f  z = f32[64] copy(y) }""")
    assert re.search(r" y +a\.py:7", command.run("top", path).out)
    assert re.search(r" z +~a\.py:7", command.run("top", path).out)
    assert (
        "a.py:7" in command.run("show", path, "y").out and "negate(%p)" in command.run("show", path, "y").out
    )
    assert "a guess" in command.run("show", path, "z").out
    assert "~a.py:7" in command.run("show", path, "z", "--dot", "--depth", "0").out


@pytest.mark.parametrize("name", corpus.ACCELERATORS)
def test_the_text_that_jax_prints_means_what_the_dump_does(name):
    """`compiled.as_text()` spells an async all-reduce as all-reduce-start, which XLA cannot read back."""
    dumped = hlofast.load(corpus.optimised(name))
    printed = hlofast.parse(dumped.to_string(), strict=True)
    assert printed.verify() == []

    def moved(module):
        return sorted((row.kind, row.bytes, row.assumed_executions) for row in analysis.collectives(module))

    assert moved(printed) == moved(dumped)
    assert analysis.memory(printed).peak_bytes == pytest.approx(analysis.memory(dumped).peak_bytes, rel=1e-3)
