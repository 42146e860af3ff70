"""Each command that answers a question, as text and as JSON."""

import collections

import pytest

from hlofast._model.units import byte_size, flop_count
from support import corpus, jax_dumps, needs
from support.command import run

OPTIMISED = needs.ROOT / "examples/train_step.hlo"
UNOPTIMISED = needs.ROOT / "examples/train_step_unoptimised.hlo"


def test_units():
    sizes = [byte_size(n) for n in (0, 1023, 1536, 1 << 30, None)]
    assert sizes == ["0 B", "1023 B", "1.5 KiB", "1.0 GiB", "?"]
    assert [flop_count(n) for n in (999, 2_450_000_000_000)] == ["999 FLOP", "2.5 TFLOP"]


def test_stats_counts_what_jaxlib_counts():
    needs.jaxlib()
    from jaxlib import _hlo

    computations = _hlo.hlo_module_from_text(OPTIMISED.read_text()).computations()
    opcodes = collections.Counter(
        each.opcode for computation in computations for each in computation.instructions()
    )
    facts = run("stats", OPTIMISED, "--json").json()
    assert (facts["computations"], facts["instructions"]) == (len(computations), opcodes.total())
    assert sorted(facts["opcodes"].values()) == sorted(opcodes.values())
    assert facts["largest_computations"][0]["instructions"] == max(
        len(each.instructions()) for each in computations
    )
    assert facts["text_bytes"] == OPTIMISED.stat().st_size
    out = run("stats", OPTIMISED, "-n", "2").out
    assert out.startswith(
        f"jit_train_step: {opcodes.total()} instructions in {len(computations)} computations"
    )
    assert f"... and {len(opcodes) - 2} more opcodes" in out


def test_collectives():
    path, expected = corpus.optimised("gpu_llm"), corpus.answers("gpu_llm")["all_gathers"]
    rows = run("collectives", path, "--json").json()["collectives"]
    gathered = [row["total_bytes"] for row in rows if row["kind"] == "all-gather"]
    assert (len(gathered), sum(gathered)) == (expected["count"], expected["total_bytes"])
    assert run("collectives", path).out.startswith(f"In {len(rows)} collectives, each device sends ")
    assert run("collectives", UNOPTIMISED).out.startswith("No collectives")


def test_the_collectives_of_llama_405b():
    path = needs.shared("corpus/dumps/hlo_llama31_405b_bf16_64x8.hlo")
    facts = run("collectives", path, "--json").json()
    assert (len(facts["collectives"]), facts["bytes"], facts["total_bytes"]) == (
        66,
        35936895128,
        2426698367128,
    )
    out = run("collectives", path).out
    assert out.startswith(
        f"In 66 collectives, each device sends {byte_size(facts['total_wire_bytes'])} per run."
    )
    assert "2 loops each run 126 times (inferred)." in out


def test_a_loop_of_unknown_length_shows_in_every_total(tmp_path):
    path = tmp_path / "m.hlo"
    path.write_text(
        OPTIMISED.read_text()
        .replace("known_trip_count", "ignored")
        .replace("s32[] constant(1)", "s32[] constant(0)")
    )
    assert "2 loops of unknown length" in run("flops", path).out
    assert "each device sends at least " in run("collectives", path).out
    assert run("collectives", path, "--json").json()["total_bytes"] is None


def test_top():
    first = run("top", UNOPTIMISED, "--json", "-n", "1").json()["tensors"]
    assert [row["bytes"] for row in first] == [4 * 128 * 512 * 4]
    out = run("top", UNOPTIMISED).out
    assert out.splitlines()[1].split()[:2] == ["1.0", "MiB"]
    assert "train_step.py:" in out


def test_flops():
    facts = run("flops", UNOPTIMISED, "--json", "--by", "opcode").json()
    assert facts["shares"]["dot"] == 4 * 6 * 2 * 64 * 128 * 512
    assert (
        run("flops", UNOPTIMISED, "--json", "--by", "opcode", "--no-loops").json()["shares"]["dot"] * 4
        == facts["shares"]["dot"]
    )
    assert "jit(train_step)/jvp()/while/body/up" in run("flops", UNOPTIMISED).out
    without_names = corpus.case("answers/flops_ragged_rows.hlo")
    assert run("flops", without_names, "--json").json()["by"] == "opcode"


def test_a_diff_of_two_llama_dumps_fits_a_screen():
    a, b = (needs.shared(f"corpus/dumps/hlo_llama31_8b_bf16_{n}x8.hlo") for n in (1, 2))
    code, out, _ = run("diff", a, b, "-n", "0")
    assert code == 1
    assert len(out.splitlines()) < 24
    assert max(map(len, out.splitlines())) <= 120


def test_diff_exits_like_diff():
    assert run("diff", UNOPTIMISED, OPTIMISED).code == 1
    assert run("diff", OPTIMISED, OPTIMISED) == (0, "", "")
    added = [
        row
        for row in run("diff", UNOPTIMISED, OPTIMISED, "--json").json()["changes"]
        if row["detail"] == "all-gather"
    ]
    assert [(row["what"], row["count"], row["pairs"][0][0]) for row in added] == [("added", 2, None)]


def test_ls_and_history():
    folder = jax_dumps.pass_dumps()
    stages = run("ls", folder, "-m", "transformer", "--json").json()["stages"]
    assert (stages[0]["name"], stages[1]["step"]) == ("before_optimizations", 0)
    assert "after spmd-partitioning" in run("ls", folder).out

    events = run("history", folder, "mlp/dot_general", "-m", "transformer", "--stage", "0", "--json").json()[
        "events"
    ]
    assert events[0]["kind"] == "present"
    assert (
        "spmd-partitioning"
        in run("history", folder, events[0]["name"], "-m", "transformer", "--stage", "0").out
    )


def test_table_stops_at_a_bad_file_unless_told_to_keep_going(tmp_path):
    (tmp_path / "a.hlo").write_text("e {")
    (tmp_path / "b.hlo").write_text("e { p = f32[] parameter(0) }")
    output = tmp_path / "out.parquet"
    assert (run("table", tmp_path, "-o", output).code, output.exists()) == (2, False)
    code, out, err = run("table", tmp_path, "-o", output, "--keep-going")
    assert (code, output.exists()) == (1, True)
    assert out.startswith("Wrote 1 row from 1 file")
    assert "a.hlo" in err


def test_sharding_explains_and_draws():
    text = "{devices=[2,2,2]<=[2,4]T(1,0) last_tile_dim_replicate}"
    code, out, _ = run("sharding", text, "--shape", "f32[8,6]", "--mesh", "x=2,y=4")
    assert code == 0
    assert "cut into 2 along 'y':(1)2" in out
    assert "Each device holds [4, 3] of [8, 6]." in out
    grid = [line.replace("│", " ").split() for line in out.splitlines() if line.startswith("│")]
    assert grid[1:] == [["0:4", "0,4", "1,5"], ["4:8", "2,6", "3,7"]]


def test_the_grid_is_coloured_on_a_terminal_and_small_for_any_number_of_devices(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = run("sharding", "{devices=[32768,65536]<=[2147483648]}").out
    assert "\x1b[30;48;" in out
    assert "2147483647" in out
    assert len(out.splitlines()) < 30


@pytest.mark.parametrize(
    ("other", "code", "expected"),
    [
        (
            '[{}, {"y"}]',
            0,
            {"sharding": "{mesh['x'=2,'y'=4], [{'x'}, {'y'}]}", "tiled": "{devices=[2,4]<=[8]}"},
        ),
        ('[{}, {"x"}]', 1, {"sharding": None, "dimension": 0, "axis": "x"}),
    ],
)
def test_sharding_merges_or_gives_the_reason(other, code, expected):
    words = [
        "sharding",
        '#sdy.sharding<@m, [{"x"}, {}]>',
        "--merge",
        f"#sdy.sharding<@m, {other}>",
        "--mesh",
        "x=2,y=4",
    ]
    outcome = run(*words, "--json")
    assert outcome.code == code
    assert expected.items() <= outcome.json().items()
    assert ("do not merge" in run(*words).out) == bool(code)
