"""Tables hold what the views hold, and a folder streams into Parquet that DuckDB can query."""

import duckdb
import pytest
from pyarrow import parquet

import hlofast
from hlofast import tables
from support import corpus, jax_dumps, needs

MODULES = {
    "optimised": needs.ROOT / "examples/train_step.hlo",
    "unoptimised": needs.ROOT / "examples/train_step_unoptimised.hlo",
    "tpu": corpus.optimised("tpu_decode"),
    "gpu": corpus.optimised("gpu_decode"),
}


@pytest.mark.parametrize("name", MODULES)
def test_each_row_says_what_its_instruction_says(name):
    module = hlofast.load(MODULES[name])
    table = module.to_arrow()
    table.validate(full=True)
    assert table.drop_columns(["executions", "flops", "bytes_accessed"]).to_pylist() == [
        {
            "computation": each.computation.name,
            "name": each.name,
            "opcode": each.opcode,
            "shape": str(each.shape),
            "bytes": each.shape.byte_size,
            "operands": [operand.name for operand in each.operands],
            "sharding": each.sharding and str(each.sharding),
            "op_name": each.metadata.op_name or None,
            "source_file": each.source[0].file if each.source else None,
            "source_line": each.source[0].line if each.source else None,
            "id": each.id,
            "element_type": each.shape.element_type,
            "dimensions": [] if each.shape.is_tuple else list(each.shape.dimensions),
            "padded_bytes": each.shape.padded_byte_size,
            "memory_space": each.shape.memory_space,
            "fusion": next((c.name for c in each.computation.callers if c.opcode == "fusion"), None),
        }
        for each in module.instructions
    ]


@pytest.mark.parametrize("name", ["optimised", "tpu", "gpu"])
def test_costs_times_executions_add_up_to_the_totals(name):
    module = hlofast.load(MODULES[name])
    table = module.to_arrow()
    for measure in (hlofast.analysis.flops, hlofast.analysis.bytes_accessed):
        pairs = zip(table[measure.__name__].to_pylist(), table["executions"].to_pylist(), strict=True)
        assert sum((cost or 0) * (times or 0) for cost, times in pairs) == measure(module) > 0


@pytest.mark.parametrize("name", MODULES)
def test_numpy_columns_say_what_the_views_say(name):
    module = hlofast.load(MODULES[name])
    columns = module.columns()
    offsets, operands = columns.operands
    for each in module.instructions:
        row = each.id
        assert (columns.name[row], columns.opcode[row], columns.line[row]) == (
            each.name,
            each.opcode,
            each.line,
        )
        assert (columns.computation[row], columns.bytes[row]) == (each.computation.id, each.shape.byte_size)
        assert list(operands[offsets[row] : offsets[row + 1]]) == [operand.id for operand in each.operands]


@pytest.mark.parametrize("longest", [1, 7, 31, 32, 33, 70])
def test_a_name_of_any_length_stays_in_its_own_row(longest):
    names = [*("a" * length for length in range(1, longest + 1)), "z"]
    lines = "\n".join(f"{name} = f32[] parameter({number})" for number, name in enumerate(names))
    columns = hlofast.parse(f"e {{ {lines} }}").columns()
    assert columns.name.tolist() == names
    assert columns.opcode.tolist() == ["parameter"] * len(names)
    assert columns.element_type.tolist() == ["f32"] * len(names)


def test_an_unknown_column_lists_the_known_ones():
    with pytest.raises(KeyError, match="no column is named 'size'; they are id, "):
        hlofast.load(MODULES["optimised"]).columns()["size"]


def test_odd_values_make_a_valid_table():
    table = hlofast.parse('e { p = f32[?] parameter(0), metadata={op_name="\\377=1+1"} }').to_arrow()
    table.validate(full=True)
    assert table["bytes"].to_pylist() == [None]
    assert table["op_name"][0].as_py().endswith("=1+1")


def test_duckdb_finds_the_collectives_of_each_stage(tmp_path):
    stages = hlofast.DumpFolder(jax_dumps.pass_dumps()).select("jit_collectives")
    output = tmp_path / "out.parquet"
    assert tables.write_parquet(stages, output) == sum(len(stage.load().instructions) for stage in stages)
    assert parquet.read_metadata(output).metadata[b"hlofast.schema_version"] == b"1"
    query = f"SELECT file, module, step, pass_name, sum(bytes) FROM '{output}'"
    query += " WHERE opcode = 'all-gather' GROUP BY ALL"
    expected = {(str(stage.path), stage.module, stage.step, stage.pass_name, 32 * 16 * 4) for stage in stages}
    assert set(duckdb.sql(query).fetchall()) == expected


def test_a_bad_file_leaves_no_output(tmp_path):
    (tmp_path / "a.hlo").write_text("e { p = f32[] parameter(0) }")
    (tmp_path / "b.hlo").write_text("e {")
    with pytest.raises(hlofast.ParseError, match=r"b\.hlo"):
        tables.write_parquet(tmp_path, tmp_path / "out.parquet")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.hlo", "b.hlo"]


def test_many_small_files_share_a_row_group(tmp_path):
    for number in range(300):
        (tmp_path / f"{number:03}.hlo").write_text(f"e {{ p = f32[{number}] parameter(0) }}")
    assert tables.write_parquet(tmp_path, tmp_path / "out.parquet") == 300
    assert parquet.read_metadata(tmp_path / "out.parquet").num_row_groups == 1
    assert parquet.read_table(tmp_path / "out.parquet")["bytes"].to_pylist() == list(range(0, 1200, 4))


@pytest.mark.parametrize("limit", [1, 20_000, 200_000, 1 << 30])
def test_rows_do_not_depend_on_which_files_are_converted_together(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROW_GROUP_BYTES", limit)
    (small := tmp_path / "small.hlo").write_text("e { p = f32[?] parameter(0)\n n = f32[?] negate(p) }")
    paths = [small, small, *MODULES.values(), small, MODULES["optimised"], small]
    tables.write_parquet(paths, tmp_path / "out.parquet")
    found = parquet.read_table(tmp_path / "out.parquet")
    alone = [hlofast.load(path).to_arrow() for path in paths]
    assert found.select(alone[0].column_names).to_pylist() == [
        row for each in alone for row in each.to_pylist()
    ]
    assert found["file"].to_pylist() == [
        str(path) for path, each in zip(paths, alone, strict=True) for _ in range(len(each))
    ]


def test_rows_come_back_whole_from_other_processes(tmp_path):
    paths = list(MODULES.values())
    tables.write_parquet(paths, tmp_path / "threads.parquet")
    tables.write_parquet(paths, tmp_path / "processes.parquet", processes=True, workers=1)
    assert parquet.read_table(tmp_path / "processes.parquet") == parquet.read_table(
        tmp_path / "threads.parquet"
    )


def test_a_table_outlives_its_module_and_has_each_unknown_opcode():
    text = (
        "e { p = f32[] parameter(0)\n a = f32[] new-op(p)\n b = f32[] newer-op(a)\n c = f32[] new-op(b, p) }"
    )
    with pytest.warns(hlofast.UnknownSyntaxWarning):
        table = hlofast.parse(text).to_arrow()
    for _ in range(3):
        hlofast.load(MODULES["optimised"]).to_arrow()
    assert table["opcode"].to_pylist() == ["parameter", "new-op", "newer-op", "new-op"]
    assert table["operands"].to_pylist() == [[], ["p"], ["a"], ["b", "p"]]


def test_no_files_make_an_empty_table(tmp_path):
    assert tables.write_parquet([], tmp_path / "out.parquet") == 0
    assert "opcode" in parquet.read_table(tmp_path / "out.parquet").column_names


def test_joined_row_groups_read_as_those_that_pyarrow_writes_in_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROW_GROUP_BYTES", 1)
    for number in range(20):
        (tmp_path / f"m{number:02}.hlo").write_text(f"e {{ p = f32[{number}] parameter(0)\n n = negate(p) }}")
    output = tmp_path / "out.parquet"
    tables.write_parquet(tmp_path, output, workers=2)
    assert parquet.read_metadata(output).num_row_groups == 20
    assert parquet.read_schema(output).field("shape").type == "large_string"
    query = f"SELECT shape, operands FROM '{output}' WHERE module = 'm17' ORDER BY id"
    assert duckdb.sql(query).fetchall() == [("f32[17]{0}", []), ("f32[17]{0}", ["p"])]


def test_a_dataset_is_written_only_into_an_empty_folder_and_marked_only_when_whole(tmp_path):
    (tmp_path / "a.hlo").write_text("e { p = f32[] parameter(0) }")
    (tmp_path / "b.hlo").write_text("e {")
    with pytest.raises(FileExistsError):
        tables.write_dataset(tmp_path, tmp_path)
    with pytest.raises(hlofast.ParseError, match=r"b\.hlo"):
        tables.write_dataset(tmp_path, tmp_path / "failed")
    assert not (tmp_path / "failed" / "_SUCCESS").exists()
    with pytest.warns(UserWarning, match=r"skipped .*b\.hlo"):
        assert tables.write_dataset(tmp_path, tmp_path / "rest", on_error="skip") == 1
    assert (tmp_path / "rest" / "_SUCCESS").exists()


def test_the_workers_of_a_dask_cluster_write_parts_and_search(tmp_path):
    from distributed import Client, LocalCluster

    for number in range(12):
        text = f"HloModule m\ne {{ p = f32[{number // 2}] parameter(0)\n n = negate(p) }}"
        (tmp_path / f"module_0001.m.{number:04}.p.after_a.before_b.txt").write_text(text)
    tables.write_parquet(tmp_path, tmp_path / "one.parquet")
    expected, run = parquet.read_table(tmp_path / "one.parquet"), hlofast.open(tmp_path)
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        for name, prefix in [("local", ""), ("remote", "file://")]:
            assert tables.write_dataset(tmp_path, f"{prefix}{tmp_path / name}", executor=client) == 24
            assert len(list((tmp_path / name).glob("part-*.parquet"))) > 1
            assert parquet.read_table(tmp_path / name).equals(expected)
        found = run.grep("f32[3] negate", executor=client.get_executor()).to_dict()
    assert found == run.grep("f32[3] negate").to_dict() and len(found["matches"]) == 2
