"""`check` goes on after a syntax error, and reports each fault of a text once."""

import random
import re
import warnings

import pytest

import hlofast
from support import command, corpus, faults

SOUND = """HloModule m, entry_computation_layout={(f32[4])->f32[]}

sum (a: f32[], b: f32[]) -> f32[] {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

ENTRY e {
  p = f32[4] parameter(0)
  q = f32[4] negate(p), metadata={op_name="q"}
  r = abs(q)
  s = f32[2] slice(f32[4] r),
    slice={[0:2]}
  t = f32[2] call(s), to_apply={
    u = f32[2] parameter(0)
    ROOT v = f32[2] sine(u)
  }
  z = f32[] constant(0)
  ROOT y = f32[] reduce(t, z), dimensions={0}, to_apply=sum
}
"""
# What to replace, with what, and the line and the code of the one fault that follows.
DAMAGE = [
    ("(f32[4])->", "(f32[4)->", 1, "syntax"),
    ("b: f32[])", "b: f32[)", 3, "syntax"),
    ("-> f32[] {", "-> f32[3] {", 3, "signature"),
    ("sum (a", "(a", 3, "syntax"),
    ("a = f32[] parameter(0)", "a = f32[] parameter(", 5, "syntax"),
    ("parameter(1)", "parameter(2)", 5, "signature"),
    ("add(a, b)", "add(a b)", 6, "syntax"),
    ("add(a, b)\n}", "add(a, b)\n", 9, "syntax"),
    ("p = f32[4]", "p = f32[4", 10, "syntax"),
    ("p = f32[4]", "o = f32[4]", 11, "undefined-name"),
    ("negate(p),", "negate(p)", 11, "syntax"),
    ('"q"}', '"q" 7}', 11, "syntax"),
    ("  q = f32[4]", "  = f32[4]", 11, "syntax"),
    ("q = f32[4]", "q f32[4]", 11, "syntax"),
    ("abs(q)", "abs(q, q)", 12, "syntax"),
    ("abs(q)", "not(q)", 12, "element-type"),
    ("f32[4] r)", "f32[5] r)", 13, "operand-shape"),
    ("slice={[0:2]}", "slice{[0:2]}", 14, "syntax"),
    ("call(s)", "call(s]", 15, "syntax"),
    ("sine(u)", "sine(w)", 17, "undefined-name"),
    ("abs(q)", "abs(q), control-predecessors={z}", 12, "undefined-name"),
    ("constant(0)", "constant(zero)", 19, "syntax"),
    ("to_apply=sum", "to_apply=product", 20, "undefined-name"),
]


def found(text, **options):
    return [(fault.line, fault.code) for fault in hlofast.check(text, **options)]


def test_a_sound_text_has_no_faults():
    assert hlofast.check(SOUND) == []


@pytest.mark.parametrize(("old", "new", "line", "code"), DAMAGE)
def test_one_slip_is_one_fault_and_reading_goes_on_to_the_end(old, new, line, code):
    text = SOUND.replace(old, new, 1)
    assert found(text) == [(line, code)]
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(text)
    assert caught.value.line == line
    later = text.removesuffix("}\n") + "  k = s32[] constant(1)\n  l = s32[] sine(k)\n  m = f32[] abs(\n}\n"
    assert found(later) == [(line, code), (22, "element-type"), (24, "syntax")]


def test_slips_on_neighbouring_lines_are_all_found():
    text = SOUND.replace("negate(p)", "negate(p p)").replace("abs(q)", "add(q)").replace("[0:2]", "[0:]")
    assert [line for line, _ in found(text)] == [11, 12, 14]


def test_a_bracket_left_open_is_traced_to_its_instruction():
    [fault] = hlofast.check(SOUND.replace('"q"}', '"q"'))
    assert fault.line > 11 and "read as part of q, above" in fault.message


def test_a_missing_name_is_reported_once_in_each_computation():
    body = "{\n  a = f32[] abs(x)\n  b = f32[] abs(x)\n  c = f32[] call(), to_apply=g\n}\n"
    assert [line for line, _ in found(f"f {body}ENTRY e {body}")] == [2, 4, 7]


def test_each_module_of_a_text_is_checked():
    assert found(SOUND.replace("abs(q)", "abs(q]") + SOUND.replace("[2] sine", "[3] sine")) == [
        (12, "syntax"),
        (38, "result-shape"),
    ]


def test_text_that_is_cut_short_has_one_fault():
    for end in range(SOUND.index("sum") + 4, len(SOUND) - 2):
        assert len(hlofast.check(SOUND[:end])) == 1 or SOUND[:end].rstrip().endswith("b)\n}"), SOUND[:end]


@pytest.mark.parametrize("text", ["", "module @m {\n  func.func @main() {\n    return\n  }\n}\n"])
def test_what_is_not_hlo_gets_the_message_of_parse(text):
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(text)
    assert [fault.message for fault in hlofast.check(text)] == [caught.value.message]


def test_unknown_syntax_is_a_warning_unless_strict():
    text = SOUND.replace("negate(p)", "novel(p)").replace("constant(0)", "constant(0), fresh=1")
    with pytest.warns(hlofast.UnknownSyntaxWarning):
        assert found(text) == []
    assert found(text, strict=True) == [(11, "syntax"), (19, "syntax")]


def test_reading_stops_at_the_limit():
    codes = [code for _, code in found("ENTRY e {\n" + "  a = f32[] abs(!)\n" * 5000 + "}")]
    assert codes == ["syntax"] * 1000 + ["limit"]


@pytest.mark.parametrize("folder", ["tpu_moe", "gpu_conv"])
def test_damaged_lines_of_a_real_dump_are_found_exactly(folder):
    lines, numbers = corpus.read_text(corpus.optimised(folder)).split("\n"), random.Random(0)
    chosen = sorted(
        numbers.sample([number for number, line in enumerate(lines) if re.match(r"  .* = ", line)], 200)
    )
    for number in chosen:
        old, new = numbers.choice([(" = ", " "), ("[", "[!"), ("(", "(!")])
        lines[number] = lines[number].replace(old, new, 1)
    assert [fault.line - 1 for fault in hlofast.check("\n".join(lines))] == chosen


def test_check_agrees_with_parse_and_verify_on_seeded_damage():
    samples = [
        re.findall(r"[\w.%-]+|\s+|.", text) for text in [SOUND] * 40 + [case.sound for case in faults.ALL]
    ]
    numbers, refused = random.Random(0), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hlofast.UnknownSyntaxWarning)
        for _ in range(10_000):
            tokens = list(numbers.choice(samples))
            for _ in range(numbers.randint(1, 3)):
                tokens[numbers.randrange(len(tokens))] = numbers.choice(
                    ["", "\n", "0", numbers.choice(tokens)]
                )
            text = "".join(tokens)
            try:
                expected = [fault for module in hlofast.parse_all(text) for fault in module.verify()]
            except hlofast.ParseError:
                assert hlofast.check(text), text
                refused += 1
            else:
                assert hlofast.check(text) == expected, text
    assert 1000 < refused < 9500


def test_the_command_shows_each_fault_with_its_code_and_a_caret(tmp_path):
    path = tmp_path / "m.hlo"
    path.write_text("ENTRY e {\n  p = s32[4] parameter(0)\n  q = s32[4] abs(p\n  r = s32[4] sine(p)\n}\n")
    outcome = command.run("check", path)
    assert outcome.code == 1
    assert outcome.out.split("\n")[3:] == [
        f"{path}:4:19: r: operand 0 of sine must hold floats or complex numbers, but is s32[4] "
        "[element-type]",
        "  r = s32[4] sine(p)",
        "                  ^",
        "2 faults in 1 file.",
        "",
    ]
    first, second = command.run("check", path, "--json").json()["faults"]
    assert (first["instruction"], first["code"]) == (None, "syntax")
    assert (second["file"], second["line"], second["column"], second["instruction"]) == (
        str(path),
        4,
        19,
        "r",
    )


@pytest.mark.parametrize("suffix", [".hlo", ".hlo.pb"])
def test_a_flag_refuses_mixed_precision(tmp_path, suffix):
    module, path = hlofast.load(corpus.case("verify/sound_narrow_result.hlo")), tmp_path / f"m{suffix}"
    path.write_bytes(module.to_proto() if suffix.endswith(".pb") else module.text.encode())
    assert command.run("check", path).code == 0
    assert [
        each["code"] for each in command.run("check", path, "--no-mixed-precision", "--json").json()["faults"]
    ] == ["mixed-precision"]
