"""What all commands share: help, errors, exit codes, pipes, standard input and harmless output."""

import os
import subprocess
import sys

import pytest

from support import jax_dumps, needs
from support.command import CHILD, run, run_child

EXAMPLE = needs.ROOT / "examples/train_step.hlo"
COMMANDS = sorted(path.stem for path in needs.ROOT.glob("python/hlofast/cli/_commands/[a-z]*.py"))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_an_example(name):
    assert f"    {name}" in run("--help").out
    code, out, _ = run(name, "--help")
    assert code == 0
    assert f"hlofast {name} " in out.partition("example:")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage:"),
        (["nonsense"], "invalid choice"),
        (["stats"], "required"),
        (["stats", EXAMPLE, "-n", "-1"], "invalid"),
        (["stats", "missing.hlo"], "missing.hlo: No such file"),
        (["stats", "memory://missing.hlo"], "missing.hlo: No such file"),
        (["top", needs.ROOT / "docs"], "holds no HLO dumps"),
        (["top", EXAMPLE.parent, "--stage", "absent"], "no stage 'absent'"),
        (["flops", needs.ROOT / "pyproject.toml"], "pyproject.toml: was parsing 1:1"),
        (["flops", EXAMPLE, "--depth", "0"], "at least 1"),
        (["history", EXAMPLE, "x"], "has no stages"),
        (["ls", needs.ROOT / "docs"], "holds no HLO dumps"),
        (["ls", EXAMPLE.parent, "-m", "absent"], "no module 'absent'"),
        (["history", EXAMPLE.parent, "absent"], "no instruction"),
        (["table", EXAMPLE.parent, "-o", "missing/out.parquet"], "missing/out.parquet: No such file"),
        (["sharding", "{devices=[2]0,0}"], "error"),
        (["sharding", "{devices=[2]0,1}", "--shape", "4,4"], "rank"),
        (["sharding", "#sdy.sharding<@mesh, []>"], "--mesh"),
    ],
)
def test_a_mistake_gets_a_message_and_exit_code_2(words, message):
    code, out, err = run(*words)
    assert (code, out) == (2, "")
    assert message in err


def test_the_version_is_shown():
    import hlofast

    assert run("--version") == (0, f"hlofast {hlofast._core.__version__}\n", "")


@pytest.mark.parametrize("words", [["stats", EXAMPLE], ["sharding", "{devices=[2]0,1}"]])
def test_a_closed_pipe_is_quiet(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*CHILD, *words], stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_standard_input_takes_hlo_and_stablehlo():
    lowered = jax_dumps.lowered("conv_net")
    for text in (lowered.as_text(dialect="hlo"), lowered.as_text(), lowered.as_text(debug_info=True)):
        assert run_child("stats", "-", "--json", stdin=text.encode()).json()["opcodes"]["convolution"] == 9


def test_stats_imports_nothing_heavy():
    script = f"import sys, hlofast.cli; hlofast.cli.main(['stats', {str(EXAMPLE)!r}]); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "hlofast._core" in loaded
    assert not loaded & {"rich", "numpy", "pyarrow", "fsspec", "jax", "dataclasses", "hlofast.analysis"}


def test_text_from_a_dump_cannot_drive_the_terminal(tmp_path):
    hostile = r"\033]0;x\007\302\233\342\200\256[bold]\n"
    path = tmp_path / "m.hlo"
    metadata = f'metadata={{op_name="{hostile}/a" source_file="{hostile}" source_line=1}}'
    path.write_text(f"e {{ p = f32[4] parameter(0) n = f32[8] negate(p), {metadata} }}")
    (tmp_path / "bad\x1b.hlo").write_text("e { \x1b[2J }")
    for words in (["top", path], ["flops", path], ["flops", path, "--by", "source"]):
        assert r"\x1b]0;x\x07\x9b\u202e[bold]\n" in run(*words).out
    for words in (["ls", tmp_path], ["stats", tmp_path / "bad\x1b.hlo"], ["top", path, "--json"]):
        _, out, err = run(*words)
        assert out + err
        assert (out + err).replace("\n", "").isprintable()


def test_unknown_syntax_gets_a_note(tmp_path):
    path = tmp_path / "m.hlo"
    path.write_text("e { p = f32[] levitate() }")
    code, out, err = run_child("stats", path)
    assert (code, err) == (0, "")
    assert "Note: m.hlo: kept syntax that this version does not know" in out
