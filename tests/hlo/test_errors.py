"""What is said about bad text, and how saved and pasted text is read."""

import gzip

import pytest

import hlofast
from support import oracle
from support.modules import LINE, around

CLEAN = around('add(z, z), metadata={op_name="a]b"}')


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("add(z, nobody)", "instruction does not exist: nobody"),
        ("call(p), to_apply=twise", "computation does not exist: twise; did you mean twice?"),
        ("f32[] multiplY(z, z)", "Unknown opcode: multiplY; did you mean multiply?"),
        ("reverse(p), dimension={0}", 'unexpected attribute "dimension"; did you mean dimensions?'),
        (
            "negate(later)  later = f32[] abs(z)",
            "instruction does not exist: later; it is defined further down",
        ),
        ("reverse(p) dimensions={0}", "is a ',' missing before it?"),
        ("negate(z) } Traceback (most recent call last):", "other text follows the module"),
        ("f23[] negate(z)", "did you mean f32?"),
        ("negate(z) y f32[] abs(z)", "expects '=' in instruction"),
        ("call(z), to_apply={ f32[] parameter(0) }", "expects name"),
        ("call(z), to_apply={ y = f32[] negate(f32[]) }", "expects name"),
        ("negate(z), sharding={maximal device=one}", "device= attribute must be an integer"),
        ("negate(z), sharding=replicated", "expected '{' to start sharding attribute"),
        ("negate(s32[] z)", "The declared operand shape s32[] is not compatible"),
        ("reverse(p), dimensions={0}, dimensions={1}", "attribute dimensions already exists"),
        ("reverse(p), dimensions=0", "expects '{', but sees '0'"),
        ("add(z, p)", "the operands f32[] and f32[4,4] have different dimensions"),
        ("negate(z) /* unfinished", "this comment is never closed"),
        ("negate(z), metadata={op_name=\u201cn\u201d}", "expects string, but sees the character U+201C"),
    ],
)
def test_one_cause_at_its_line(operation, message):
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(around(operation), strict=True)
    assert str(caught.value).startswith(f"was parsing {LINE}:{caught.value.column}: error: ")
    assert message in str(caught.value)
    assert str(caught.value).count("error:") == 1


def test_a_lone_instruction_needs_the_shapes_of_its_operands():
    with pytest.raises(hlofast.ParseError, match="Operand had no shape in HLO text"):
        hlofast.parse_op("x = f32[] negate(y)")


def test_a_long_line_is_trimmed_around_the_caret():
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(around(f"tuple({'z, ' * 20_000}nobody{', z' * 20_000})"))
    _, line, caret = str(caught.value).split("\n")
    assert len(line) < 200
    assert line[caret.index("^") :].startswith("nobody")


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


SAVED_FORMS = {
    "crlf": (lambda text: text.replace("\n", "\r\n"), 0),
    "byte-order mark": (lambda text: "\ufeff" + text, 0),
    "fence": (lambda text: f"It fails:\n```hlo\n{text}```\nAny idea?\n", 2),
    "log above": (lambda text: f"WARNING: no GPU {{\n[rank 0] compiling\n{text}", 2),
    "log below": (lambda text: f"{text}I0305 09:10:11.121314 77 main.cc:9] done\n", 0),
    "rank": (prefixed("[rank0]: "), 0),
    "quoted": (prefixed("> "), 0),
    "glog": (prefixed("I0305 09:10:11.121314   77 dump.cc:90] "), 0),
    "tensorflow": (prefixed("2024-03-05 09:10:11.121314: I xla/service/dump.cc:90] "), 0),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(form):
    save, added_lines = SAVED_FORMS[form]
    module = hlofast.parse(save(CLEAN))
    assert module.to_string() == oracle.printed(CLEAN)
    assert (module.text, module.entry.root.line) == (save(CLEAN), LINE + added_lines)
    broken = save(around("negate(nobody)"))
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.parse(broken)
    assert broken.split("\n")[caught.value.line - 1][caught.value.column - 1 :].startswith("nobody")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("// nothing\n", "no HLO"),
        (CLEAN.encode("utf-16-be"), "UTF-16"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed"),
        ("BufferAssignment:\nallocation 0: size 64, parameter 0\n", "buffer-assignment"),
        ("module @jit_f {\n}", "MLIR"),
        (b"ML\xefR\x01\x02", "MLIR bytecode"),
        (b"\n\x01m\x12\x04main\x1a\x00", "proto"),
        (repr(CLEAN), "remove the quotes"),
        ("f32[] call(), to_apply=elsewhere", "written inline"),
        (CLEAN + CLEAN, "parse_all"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_other_things_are_named(text, message):
    with pytest.raises(hlofast.ParseError, match=message):
        hlofast.parse(text)
