"""`hlofast grep`, and that reusing a stage's work gives what a parse of every stage gives."""

import random

import pytest
from pyarrow import parquet

import hlofast
from hlofast import analysis, tables
from hlofast.opening import reading
from support import command, corpus, needs

SPELLINGS = needs.ROOT / "tests" / "analysis" / "spellings.hlo"
TEXT = SPELLINGS.read_text()
LINE = TEXT[: TEXT.index("%widened")].count("\n") + 1
WITHOUT = TEXT.replace("f32[32] convert(", "f32[32] custom-call(").replace(
    "(%narrow),", '(%narrow), custom_call_target="widen",'
)


def dump(folder, texts):
    paths = [
        folder / f"module_0001.spellings.{step:04}.p.after_a{step}.before_b.txt" for step in range(len(texts))
    ]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def test_a_match_is_printed_with_its_file_and_line():
    code, out, err = command.run("grep", "convert(all-gather)", SPELLINGS)
    assert (code, out, err) == (0, f"{SPELLINGS}:{LINE}:{TEXT.splitlines()[LINE - 1].strip()}\n", "")
    assert out == f"{hlofast.open(SPELLINGS).grep('convert(all-gather)')}\n"
    assert command.run("grep", "--exact", "convert(all-gather)", SPELLINGS) == (1, "", "")
    assert command.run("grep", "dot", SPELLINGS, "--color", "always").out.startswith(
        f"\x1b[35m{SPELLINGS}\x1b"
    )


def test_an_element_that_has_no_line_is_shown_in_that_of_its_user(tmp_path):
    lines = ["e {", "t = ((f32[], f32[])) parameter(0)", "n = f32[] negate(t#0#1)", "}"]
    (path := tmp_path / "m.hlo").write_text("\n".join(lines))
    assert command.run("grep", "get-tuple-element", path).out == 2 * f"{path}:3:{lines[2]}\n"
    path.write_text("\n".join(lines).replace("negate(", "negate(\n  "))
    assert command.run("grep", "get-tuple-element", path).out == 2 * f"{path}:4:t#0#1)\n"


def test_every_stage_of_a_folder_is_searched_in_order(tmp_path):
    first, second, third = dump(tmp_path, [WITHOUT, TEXT, TEXT])
    assert command.run("grep", "-l", "convert", tmp_path) == (0, f"{second}\n{third}\n", "")
    assert command.run("grep", "-c", "convert", tmp_path).out == f"{first}:0\n{second}:1\n{third}:1\n"
    assert command.run("grep", "-q", "convert", tmp_path) == (0, "", "")
    assert command.run("grep", "-l", "convert", tmp_path, "--stage", "a2").out == f"{third}\n"
    assert command.run("grep", "convert", tmp_path, "--stage", "0").code == 1
    found = command.run("grep", "--json", "convert", tmp_path).json()
    assert found == hlofast.open(tmp_path).grep("convert").to_dict()
    assert [(each["path"], each["name"], each["line"]) for each in found["matches"]] == [
        (str(path), "widened", LINE) for path in (second, third)
    ]


@pytest.mark.parametrize("pattern", ["convert", "cholesky"])
@pytest.mark.parametrize(
    "damage", [TEXT.replace("negate(", "negate(("), TEXT[: TEXT.index("ENTRY")]], ids="ab"
)
def test_a_damaged_file_is_named_and_stops_no_other(pattern, damage, tmp_path):
    bad, again, good = dump(tmp_path, [damage, damage, TEXT])
    code, out, err = command.run("grep", "-c", pattern, tmp_path, tmp_path / "absent")
    assert code == 2 and f"{good}:{int(pattern == 'convert')}\n" in out
    assert all(str(path) in err for path in (bad, again, tmp_path / "absent"))
    assert command.run("grep", pattern, tmp_path).code == 2
    assert command.run("grep", pattern, tmp_path, "--allow-incomplete").code == (pattern == "cholesky")


def test_a_bad_pattern_is_refused_before_any_file_is_read(tmp_path):
    code, out, err = command.run("grep", "dot(_,", tmp_path / "absent")
    assert (code, out) == (2, "") and "1:7" in err and "absent" not in err


def test_a_dump_cannot_drive_the_terminal(tmp_path):
    dump(tmp_path, [TEXT.replace("/src/model", "\x1b[2J")])
    out = command.run("grep", "convert", tmp_path).out
    assert "\\x1b[2J" in out and "\x1b" not in out


def test_a_proto_is_searched_as_its_text():
    path = corpus.protos()[0]
    found, lines = command.run("grep", "dot", path, "--json").json(), hlofast.load(path).text.splitlines()
    assert found["matches"] and all(each["text"] in lines[each["line"] - 1] for each in found["matches"])
    assert [note["code"] for note in found["notes"]] == ["lines-of-hlo"]


def test_a_stage_that_repeats_is_not_parsed(tmp_path, monkeypatch):
    dump(tmp_path, [TEXT, TEXT, TEXT, WITHOUT, WITHOUT])
    parsed, parse = [], reading.modules
    monkeypatch.setattr(reading, "modules", lambda *given: parsed.append(1) or parse(*given))
    hlofast.open(tmp_path).grep("dot", workers=2)
    assert len(parsed) == 2
    tables.write_parquet(tmp_path, tmp_path / "out.parquet", workers=2)
    assert len(parsed) == 4
    # One more is the stage in which the name is found.
    analysis.history(hlofast.DumpFolder(tmp_path), "turned")
    assert len(parsed) == 7


@pytest.mark.parametrize("seed", range(12))
def test_results_equal_those_of_parsing_every_stage(seed, tmp_path):
    generator = random.Random(seed)
    # Most of these keep the length of the text.
    edits = [
        ("sine(", "tanh("),
        ("index=0", "index=1"),
        ("{1,0}", "{0,1}"),
        ("%even", "%evan"),
        ("\n\n", "\n\n\n"),
    ]
    texts = [TEXT]
    for _ in range(14):
        edited = texts[-1].replace(*generator.choice(edits)[:: generator.choice([1, -1])], 1)
        is_sound = not any(each.code in ("syntax", "undefined-name") for each in hlofast.check(edited))
        texts.append(generator.choice([texts[-1], generator.choice(texts), *[edited] * 2 * is_sound]))
    paths, workers = dump(tmp_path, texts), 1 + seed % 3
    modules = list(map(hlofast.load, paths))

    pattern = "_(..., sine | dot, ...)"
    found = hlofast.open(tmp_path).grep(pattern, workers=workers).to_dict()["matches"]
    assert [(each["path"], each["name"], each["line"]) for each in found] == [
        (module.path, each.name, each.line) for module in modules for each in module.match(pattern)
    ]

    tables.write_parquet(tmp_path, tmp_path / "out.parquet", workers=workers)
    rows = [
        (module.path, step, row)
        for step, module in enumerate(modules)
        for row in module.to_arrow().to_pylist()
    ]
    written = parquet.read_table(tmp_path / "out.parquet").drop_columns(["module", "stage", "pass_name"])
    assert [(row.pop("file"), row.pop("step"), row) for row in written.to_pylist()] == rows

    def events():
        stages = hlofast.DumpFolder(tmp_path)
        return [analysis.history(stages, name) for name in ("turned", "weights", "sine")]

    reused = events()
    dump(tmp_path, [f"{text}// {step}" for step, text in enumerate(texts)])
    assert events() == reused


def test_no_match_is_not_known_where_a_program_lacks_the_stage(tmp_path):
    dump(tmp_path, [TEXT])
    (tmp_path / "module_0002.other.before_optimizations.txt").write_text(TEXT)
    assert command.run("grep", "cholesky", tmp_path, "--stage", "0").code == 2
    assert hlofast.open(tmp_path).grep("cholesky", stage="0").verdict == "unknown"
    assert command.run("grep", "cholesky", tmp_path, "--stage", "0", "-m", "1").code == 1
