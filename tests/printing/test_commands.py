"""`hlofast fmt`, `show` and `check`."""

import gzip

import pytest

import hlofast
from support import needs, oracle
from support.command import run, run_child

EXAMPLE = needs.ROOT / "examples/train_step.hlo"
SOUND = "HloModule m\nENTRY e {\n  p = f32[2] parameter(0)\n  ROOT n = f32[2] negate(p)\n}\n"
WRONG_SHAPE = SOUND.replace("n = f32[2]", "n = f32[3]")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="m.hlo"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("preset", oracle.PRESETS)
def test_fmt_prints_as_jaxlib_does(preset):
    out = run("fmt", EXAMPLE, "--preset", preset.replace("_", "-")).out
    assert out == oracle.printed(EXAMPLE.read_text(), preset)


def test_fmt_reads_standard_input_and_drops_metadata():
    out = run_child("fmt", "-", "--no-metadata", stdin=EXAMPLE.read_bytes()).out
    assert out == oracle.printed(EXAMPLE.read_text(), print_metadata=False, print_large_constants=True)


def test_fmt_in_place_keeps_large_constants_and_every_module(saved):
    path = saved(SOUND + f"HloModule big\nENTRY e {{ c = s32[12] constant({{{'7,' * 11}8}}) }}")
    assert run("fmt", path, "-o", path) == (0, "", "")
    first, second = hlofast.parse_all(path.read_text())
    assert (first.name, second.entry.root.literal.tolist()) == ("m", [7] * 11 + [8])


def test_fmt_compresses_and_refuses_a_misleading_suffix(saved, tmp_path):
    run("fmt", saved(SOUND), "-o", tmp_path / "out.hlo.gz")
    assert gzip.decompress((tmp_path / "out.hlo.gz").read_bytes()).decode() == oracle.printed(SOUND)
    assert run("fmt", saved(SOUND), "-o", tmp_path / "out.pb").code == 2
    assert not (tmp_path / "out.pb").exists()


def test_colour_is_off_in_a_pipe_unless_asked_for(saved):
    assert "\x1b" not in run("fmt", saved(SOUND)).out
    assert "\x1b[1;34mnegate" in run("fmt", saved(SOUND), "--color", "always").out


def test_show_gives_operands_users_callees_and_source_lines():
    code, out, _ = run("show", EXAMPLE, "%all-reduce.4")
    _, operands, users, calls, source = out.split("\n\n")
    assert code == 0
    assert "%ynn_fusion.6 = f32[] fusion(" in operands
    assert "%wrapped_multiply = " in users
    assert "region_2.3.clone, 3 instructions" in calls
    assert "in loss\n    return jnp.mean((y - target) ** 2)" in source


def test_show_quotes_only_python_files(saved):
    notes = saved("private words", "notes.txt")
    path = saved(f'p = f32[] parameter(0), metadata={{source_file="{notes}" source_line=1}}')
    out = run("show", path, "p").out
    assert "notes.txt:1" in out and "private words" not in out


def test_show_takes_a_computation_and_draws():
    assert "callers\n" in run("show", EXAMPLE, "wrapped_add_computation").out
    centre = hlofast.load(EXAMPLE).instructions["while.26"]
    assert run("show", EXAMPLE, "while.26", "--dot", "--depth", 1).out == hlofast.printing.to_dot(centre, 1)


def test_show_does_not_guess_a_name(saved):
    path = saved("f { p = s32[] parameter(0) }\nENTRY e { p = f32[] parameter(0) }")
    assert "choose one: f/p, e/p" in run("show", path, "p").err
    assert "p = f32[]" in run("show", path, "e/p").out
    assert "did you mean while.26" in run("show", EXAMPLE, "whiel.26").err


def test_check_reports_each_fault_with_its_line(saved):
    files = saved(SOUND, "a"), saved(WRONG_SHAPE, "b"), saved(SOUND.replace("(p)", "(q)"), "c")
    assert run("check", files[0]) == (0, "No faults in 1 file.\n", "")
    code, out, _ = run("check", *files)
    assert code == 1
    assert f"{files[1]}:4:12: n: " in out
    assert f"{files[2]}:4:26: instruction does not exist: q" in out
    assert out.endswith("2 faults in 3 files.\n")
    assert [(row["line"], row["instruction"]) for row in run("check", "--json", *files).json()["faults"]] == [
        (4, "n"),
        (4, None),
    ]


def test_check_reads_every_module_and_goes_on_past_a_missing_file(saved):
    code, out, err = run("check", "absent.hlo", saved(SOUND + WRONG_SHAPE))
    assert code == 2 and "absent.hlo" in err and ":9:12: n: " in out


@pytest.mark.filterwarnings("always")
def test_unknown_syntax_is_a_fault_only_when_strict(saved):
    path = saved(SOUND.replace("negate", "frobnicate"))
    assert (run("check", path).code, run("check", path, "--strict").code) == (0, 1)
