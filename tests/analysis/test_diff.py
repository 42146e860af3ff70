"""A diff ignores names and order, finds each kind of edit, and groups like changes."""

import random
import re

import pytest

import hlofast
from hlofast import analysis
from support import jax_dumps, needs

TEXT = """HloModule m
sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
ENTRY e {
  x = f32[8,4]{1,0} parameter(0), sharding={devices=[2,1]<=[2]}
  y = f32[8,4]{1,0} parameter(1)
  zero = f32[] constant(0)
  m1 = f32[8,4]{1,0} multiply(x, y)
  m2 = f32[8,4]{1,0} multiply(m1, x)
  m3 = f32[8,4]{1,0} multiply(m2, x), metadata={op_name="here"}
  d = f32[8,4]{1,0} subtract(m3, y), frontend_attributes={k="v"}, backend_config={"tile":1,"other":2}
  all = f32[8,4]{1,0} all-reduce(d), channel_id=1, replica_groups={{0,1}}, to_apply=sum
  ROOT r = f32[4]{0} reduce(all, zero), dimensions={0}, to_apply=sum
}"""


def changes(a, b):
    return [str(change) for change in analysis.diff(hlofast.parse(a), hlofast.parse(b))]


def renamed(module):
    """A copy in XLA's own order and spelling, with every name replaced at random."""
    needs.jaxlib()
    from jaxlib import _hlo

    options = _hlo.HloPrintOptions()
    options.print_large_constants = "{...}" not in module.text
    text = _hlo.hlo_module_from_text(module.text).to_string(options)
    names = sorted(set(re.findall(r"%[A-Za-z_][\w.-]*", text)))
    random.Random(0).shuffle(names)
    fresh = {name: f"%n{i}" for i, name in enumerate(names)}
    return hlofast.parse(
        re.sub(r'"(?:[^"\\\n]|\\.)*"|%[\w.-]+', lambda found: fresh.get(found[0], found[0]), text)
    )


@pytest.mark.parametrize("name", jax_dumps.PROGRAMS)
def test_a_renamed_copy_of_a_fresh_dump_shows_nothing(name):
    for text in (jax_dumps.before_optimisation(name), jax_dumps.after_optimisation(name)):
        module = hlofast.parse(text)
        assert analysis.diff(module, renamed(module)) == []


def test_the_llama_8b_dumps_differ_in_a_screenful_and_not_from_a_renamed_copy():
    a, b = (hlofast.load(needs.shared(f"corpus/dumps/hlo_llama31_8b_bf16_{n}x8.hlo")) for n in (1, 2))
    found = analysis.diff(a, b)
    assert len(found) <= 20
    assert re.fullmatch(r"6,\d\d\d shapes: 512 -> 256", str(found[0]))
    # These two dumps keep their names, which gives the right pairs.
    reshaped = {x.name for x, y in zip(a.instructions, b.instructions, strict=True) if x.shape != y.shape}
    assert {x.name for change in found if change.what == "shape" for x, _ in change.pairs} == reshaped
    assert all(x.name == y.name for change in found for x, y in change.pairs)
    assert analysis.diff(a, renamed(a)) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"here"', '"there"', []),
        ("channel_id=1", "channel_id=9", []),
        ('{"tile":1,"other":2}', '{"other":2, "tile":1}', []),
        ("<=[2]", "0,1", []),
        ("HloModule m", "HloModule m, num_partitions=1, is_scheduled=false", []),
        ("[8,4]", "[16,4]", ["7 shapes: 8 -> 16"]),
        (
            "m2 = f32[8,4]{1,0}",
            "m2 = bf16[8,4]{0,1}",
            ["1 element type: f32 -> bf16", "1 layout: {1,0} -> {0,1}"],
        ),
        ("constant(0)", "constant(1)", ["1 constant: 0.0 -> 1.0"]),
        ("subtract", "divide", ["1 opcode: subtract -> divide"]),
        ("add(a, b)", "maximum(a, b)", ["1 opcode: add -> maximum"]),
        ("subtract(m3, y)", "subtract(y, m3)", ["1 operand: subtract reads another value"]),
        ("multiply(m2, x)", "multiply(m2, y)", ["1 operand: multiply reads another value"]),
        ("multiply(m2, x)", "multiply(f32[8,4] negate(m2), x)", ["1 added: negate"]),
        ("multiply(m1, x)", "multiply(f32[8,4] multiply(m1, y), x)", ["1 added: multiply"]),
        ("  zero =", "  dead = f32[] constant(5)\n  zero =", ["1 added: constant"]),
        ("{{0,1}}", "{{1,0}}", ["1 replica_groups: {{0,1}} -> {{1,0}}"]),
        ("devices=[2,1]<=[2]", "replicated", ["1 sharding: {devices=[2,1]<=[2]} -> {replicated}"]),
        ('k="v"', 'k="w"', ["1 k: v -> w"]),
        ('"tile":1', '"tile":3', ["1 backend_config.tile: 1 -> 3"]),
        (
            "multiply(m1, x)",
            "multiply(m1, x), control-predecessors={zero}",
            ["1 control dependency: of multiply"],
        ),
        ("HloModule m", "HloModule other, num_partitions=2", ["header: num_partitions=none -> 2"]),
    ],
)
def test_one_edit_is_one_finding(old, new, expected):
    edited = TEXT.replace(old, new)
    assert edited != TEXT
    assert changes(TEXT, edited) == expected
    assert len(changes(edited, TEXT)) == len(expected)


def test_order_counts_only_between_scheduled_modules():
    zero = "  zero = f32[] constant(0)\n"
    moved = TEXT.replace(zero, "").replace("  ROOT r", zero + "  ROOT r")
    assert changes(TEXT, moved) == []
    scheduled = [text.replace("HloModule m", "HloModule m, is_scheduled=true") for text in (TEXT, moved)]
    assert changes(*scheduled) == ["1 schedule: constant moved"]


def test_a_fusion_has_no_schedule_to_change():
    text = """HloModule m, is_scheduled=true
    f { p = f32[] parameter(0) FIRST SECOND ROOT sum = f32[] add(a, b) }
    ENTRY e { x = f32[] parameter(0) ROOT y = f32[] fusion(x), kind=kLoop, calls=f }"""
    lines = "a = f32[] sine(p)", "b = f32[] cosine(p)"
    assert changes(*(text.replace("FIRST SECOND", " ".join(each)) for each in (lines, lines[::-1]))) == []


def test_the_second_of_two_async_operations_is_not_taken_for_the_first():
    lines = "{0}_start = ((f32[]), f32[]) {1}-start(p) {0} = f32[] {1}-done({0}_start)"
    text = f"e {{ p = f32[] parameter(0) {lines.format('a', 'sine')} SECOND ROOT r = f32[] subtract(a, b) }}"
    old, new = (text.replace("SECOND", lines.format("b", opcode)) for opcode in ("sine", "cosine"))
    assert changes(old, new) == ["1 opcode: sine -> cosine"]


def test_a_cloned_reducer_is_no_change_but_an_altered_clone_is():
    clone = "twin { s = f32[] parameter(0) t = f32[] parameter(1) ROOT u = f32[] add(s, t) }\nENTRY"
    cloned = TEXT.replace("ENTRY", clone).replace("{0}, to_apply=sum", "{0}, to_apply=twin")
    assert changes(TEXT, cloned) == []
    assert changes(TEXT, cloned.replace("add(s, t)", "maximum(s, t)")) == ["1 opcode: add -> maximum"]


def test_a_change_deep_inside_a_large_constant_is_found():
    text = "e { c = s32[20] constant({%s}) }" % ", ".join(map(str, range(20)))  # noqa: UP031
    assert changes(text, text.replace("17", "71")) == ["1 constant: values -> other values"]
    assert changes(text, "e { c = s32[20] constant({...}) }") == []


@pytest.mark.parametrize(
    ("shape", "old", "new"),
    [("f32[]", "1.5", "2.5"), ("s32[2]", "{1, 2}", "{1, 3}"), ("s64[]", "1234567890123", "1234567890124")],
)
def test_a_constant_is_not_taken_for_an_earlier_one_that_starts_alike(shape, old, new):
    text = "e {{ a = {0} constant({1})\n b = {0} constant({2})\n ROOT sum = {0} subtract(a, b) }}"
    assert len(changes(text.format(shape, old, old), text.format(shape, old, new))) == 1


def test_the_computation_behind_async_sugar_is_compared():
    text = "e { p = f32[] parameter(0) s = ((f32[]), f32[]) sine-start(p) d = f32[] sine-done(s) }"
    assert changes(text, text.replace("sine", "cosine")) == ["1 opcode: sine -> cosine"]


def test_an_edit_at_the_start_of_a_long_chain_needs_no_recursion():
    chain = "".join(f"v{i + 1} = f32[] negate(v{i})\n" for i in range(20_000))
    a, b = (
        f"e {{ p = f32[] parameter(0) v0 = f32[] {opcode}(p)\n{chain} }}" for opcode in ("sine", "cosine")
    )
    assert changes(a, b) == ["1 opcode: sine -> cosine"]
