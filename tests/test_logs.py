"""Programs in logs and pastes, dumps that are cut short, and XLA's own errors."""

import json

import pytest
from hypothesis import given, strategies as st

import hlofast
from hlofast import analysis
from support import command, corpus, logs, needs

PASTED = corpus.OWN / "pasted"
HLO = """HloModule m, entry_computation_layout={(f32[4]{0})->f32[]}

FileNames
1 "net.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=3 end_line=3 column=1 end_column=2}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %c = f32[] add(%a, %b), metadata={op_name="a } \\" (" stack_frame_id=1}
}

ENTRY %main (p: f32[4]) -> f32[] {
  %p = f32[4]{0} parameter(0)
  %zero = f32[] constant(0)
  %dead = f32[4]{0} negate(%p)
  ROOT %r = f32[] reduce(%p, %zero), dimensions={0}, to_apply=%sum
}
"""
FRAGMENTS = {
    "line": '%n = f32[4]{0} negate(f32[4]{0} %p), metadata={op_name="a b"}',
    "lines": "\n".join(HLO.splitlines()[-5:-1]),
    "computations": "\n".join(HLO.splitlines()[-12:]).replace(" stack_frame_id=1", ""),
}
MLIR = (needs.ROOT / "examples/softmax.mlir").read_text()


def answer(name, path, *options):
    return command.run(name, path, "--json", *options).json()


@pytest.fixture
def file(tmp_path):
    def write(data):
        (tmp_path / "log").write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / "log"

    return write


@pytest.mark.parametrize("form", logs.NAMES)
def test_a_module_in_a_log_reads_as_the_clean_one(form, file):
    data, clean = logs.saved(form, HLO), hlofast.parse(HLO).to_string()
    assert hlofast.parse(data).to_string() == hlofast.load(file(data)).to_string() == clean
    assert hlofast.check(data) == []
    assert [each.to_string() for each in hlofast.parse_all(data + data)] == [clean, clean]


@pytest.mark.parametrize("form", logs.NAMES)
@pytest.mark.parametrize("name", FRAGMENTS)
def test_a_fragment_in_a_log_reads_as_the_clean_one(form, name):
    text = FRAGMENTS[name]
    assert (
        hlofast.parse_fragment(logs.saved(form, text)).to_string() == hlofast.parse_fragment(text).to_string()
    )


@pytest.mark.parametrize("form", logs.NAMES)
def test_mlir_in_a_log_reads_as_the_clean_one(form, file):
    assert hlofast.load(file(logs.saved(form, MLIR))).fingerprint() == hlofast.load(file(MLIR)).fingerprint()


@pytest.mark.parametrize("form", logs.NAMES)
@pytest.mark.parametrize("mistake", ["%dead = f32[4]{0} negate(%nobody)", "dead f32[4]{0} negate(%p)"])
def test_a_mistake_in_a_log_is_not_taken_for_noise(form, mistake):
    data = logs.saved(form, HLO.replace("%dead = f32[4]{0} negate(%p)", mistake))
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(data)
    assert "dead" in caught.value.excerpt


@pytest.mark.parametrize("form", ["output", "quote", "padded rank"])
def test_prose_under_the_modules_own_margin_is_refused(form):
    with pytest.raises(hlofast.ParseError):
        hlofast.parse(logs.saved(form, HLO.replace("%dead = f32[4]{0} negate(%p)", "one line left out")))


def test_an_instruction_under_a_slightly_different_margin_is_not_dropped():
    data = logs.saved("container", HLO).replace(b"F   %dead", b"P   %dead")
    with pytest.raises(hlofast.ParseError):
        hlofast.parse(data)


def test_a_message_that_only_names_a_module_starts_none():
    assert (
        hlofast.parse("I0701 1 a.cc:1] optimising HloModule m\n" + logs.saved("times", HLO).decode()).name
        == "m"
    )


def test_json_log_lines_are_named(file):
    text = "".join(json.dumps({"log": line + "\n"}) + "\n" for line in HLO.splitlines())
    assert "JSON log lines" in command.run("stats", file(text)).err
    with pytest.raises(hlofast.ParseError, match="JSON log lines"):
        hlofast.parse(text)


@given(st.lists(st.sampled_from([*HLO.splitlines(), "0: ", "1:", '"', "\x1b[", "\xa0", "...", "\n", "\n"])))
def test_any_mix_of_lines_and_margins_is_read_or_refused(pieces):
    text = "".join(pieces)
    try:
        assert hlofast.parse_fragment(text).text.count("\n") == text.count("\n") or "\x1b" in text
    except hlofast.ParseError as error:
        assert error.line <= text.count("\n") + 1


@pytest.mark.parametrize("form", ["quote", "output"])
def test_a_dump_that_is_cut_anywhere_reads_as_cut_short(file, form):
    lines = HLO.splitlines()
    for count in range(16, len(lines)):
        found = answer("stats", file(logs.saved(form, "\n".join(lines[:count]))))
        assert any("cut short" in note["message"] for note in found["notes"]), count
    for size in range(HLO.index("%b = "), len(HLO) - 2, 7):
        assert (
            "cut short"
            in command.run("stats", file(HLO[:size])).err + command.run("stats", file(HLO[:size])).out
        )


def test_a_cut_dump_gives_what_it_has_and_a_mistake_in_it_is_still_one(file):
    [row] = answer("collectives", PASTED / "cut-in-computation.hlo")["collectives"]
    assert (row["kind"], row["bytes"]) == ("all-gather", 2048 * 512 * 4)
    outcome = command.run("stats", file(HLO[: HLO.index("  ROOT %r")].replace("negate(%p)", "negate(%q)")))
    assert outcome.code == 2 and "does not exist" in outcome.err


def test_the_partitioners_warning_gives_the_instruction_and_both_shardings():
    found = answer("top", PASTED / "partitioner-warning.txt")
    [row] = found["tensors"]
    assert (row["name"], row["source"][0]["line"]) == ("tanh.5", 12)
    [note] = [each["message"] for each in found["notes"] if each["code"] == "full-rematerialization"]
    assert "mlp.py:12" in note
    assert "{devices=[8,1]<=[8]} to {devices=[1,2,4]<=[8] last_tile_dim_replicate}" in note


def test_mlir_that_is_split_holds_several_modules(file):
    other = MLIR.replace("exponential", "tanh")
    path = file(f"// RUN: opt -split-input-file\n// -----\n{MLIR}\n// -----\n{other}")
    assert "tanh" in hlofast.load(path, module=1).opcode_counts()
    assert "tanh" not in answer("stats", path, "-m", "0")["opcodes"]
    assert command.run("check", path).code == 0
    with pytest.raises(hlofast.ParseError, match="several modules"):
        hlofast.load(path)
    broken = file(f"{MLIR}// -----\n{other.replace('tanh %', 'tanh %%')}")
    line = next(at for at, line in enumerate(broken.read_text().splitlines(), 1) if "%%" in line)
    assert f":{line}:" in command.run("check", broken).out


@pytest.mark.parametrize("space", [" ", "\xa0"])
def test_a_gpu_listing_has_its_arguments(file, space):
    found = answer("memory", file((PASTED / "oom-arguments.txt").read_text().replace(" ", space)))
    assert [(each["bytes"], each["kind"]) for each in found["buffers"]] == [
        (8 << 30, "argument"),
        (256 << 20, "temporary"),
    ]
    assert found["requested_bytes"] == 256 << 20


@pytest.mark.parametrize("name", ["oom-repeated.txt", "oom-to-memory.txt"])
@pytest.mark.parametrize("form", ["times and glog", "colour", "utf-16-le", "fence"])
def test_a_tpu_listing_counts_once(name, form, file):
    found = answer("memory", file(logs.saved(form, (PASTED / name).read_text())))
    assert [(each["bytes"], each["unpadded_bytes"]) for each in found["buffers"]] == [(16 << 30, 384 << 20)]
    assert (found["needed_bytes"], found["capacity_bytes"]) == (17 << 30, int(15.48 * (1 << 30)))
    assert command.run("memory", PASTED / name, "--budget", "16GiB").code == 1
    assert command.run("memory", PASTED / name, "--budget", "80GiB").code != 0


def test_an_error_with_no_listing_gets_the_way_to_a_dump(file):
    text = "RESOURCE_EXHAUSTED: temporaries (25.25G) exceeds available HBM (15.75G).\n"
    outcome = command.run("memory", file(text))
    assert outcome.code == 2 and "--xla_dump_to" in outcome.err and "temporaries 25." in outcome.err


def test_recompiles_are_found_under_numbered_names_and_only_there():
    found = analysis.recompiles(hlofast.DumpFolder(PASTED / "recompile-names"))
    assert [each.first[:11] for each in found] == ["module_0000"] * 2
    assert "1000," in str(found[0]) and "37," in str(found[1])
    [only] = analysis.recompiles(hlofast.DumpFolder(PASTED / "recompile-unrelated"))
    assert (only.module, only.first) == ("module_0002", "module_0001")
    assert "Compiled again" in command.run("ls", PASTED / "recompile-names").out


def test_an_assignment_gives_the_schedule_that_the_text_lacks(tmp_path):
    found = answer("memory", PASTED / "unscheduled-assignment")
    assert found["exact"] and 16 << 20 < found["peak_bytes"] <= 16_818_185
    # The text has the small array first, and the schedule the large one.
    stem = tmp_path / "module_0000.m.cpu_after_optimizations"
    stem.with_suffix(".cpu_after_optimizations.txt").write_text(
        "HloModule m\nENTRY e {\n p = f32[] parameter(0)\n small = f32[2] broadcast(p), dimensions={}\n"
        " large = f32[9] broadcast(p), dimensions={}\n part = f32[2] slice(large), slice={[0:2]}\n"
        " ROOT sum = f32[2] add(small, part)\n}\n"
    )
    order = ["p", "large", "part", "small", "sum"]
    sequence = "".join(f"    {step}:{name}\n" for step, name in enumerate(order))
    stem.with_suffix(".cpu_after_optimizations-buffer-assignment.txt").write_text(
        f"BufferAssignment:\n\nHloLiveRange (max 5):\n  InstructionSequence:\n{sequence}  BufferLiveRange:\n"
    )
    assert answer("memory", tmp_path, "--estimate")["peak_bytes"] == 4 + 36 + 8 + 8, "p, large, part, result"


@pytest.mark.parametrize("opening", ['text = """', 'R"(', "1-"])
def test_a_header_is_found_against_a_quote_or_a_hyphen(opening):
    assert hlofast.parse(opening + HLO).to_string() == hlofast.parse(HLO).to_string()


def test_a_margin_that_changes_within_a_body_is_refused_and_not_taken_for_the_end(file):
    above, below = logs.saved("journal", HLO).decode().split("%dead")
    outcome = command.run("stats", file(f"{above}%dead{below.replace('Jul', 'Aug')}"))
    assert outcome.code == 2 and "Aug" in outcome.err


@pytest.mark.parametrize(
    "save",
    [logs.each(lambda _, line: f"0: {line}\n1: {line}"), lambda lines: repr(OSError("\n".join(lines)))],
)
def test_a_listing_from_two_ranks_or_in_a_repr(file, save):
    found = answer("memory", file(save((PASTED / "oom-arguments.txt").read_text().splitlines())))
    assert [(each["bytes"], each["shape"]) for each in found["buffers"]] == [
        (8 << 30, "f32[524288,4096]{1,0}"),
        (256 << 20, "f32[16384,4096]{1,0}"),
    ]
