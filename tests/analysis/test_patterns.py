"""`Module.match`: on a module with each spelling, on the compilers' dumps, and against a search in Python."""

import fnmatch
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import hlofast
from hlofast import analysis
from support import corpus

HERE = Path(__file__).parent
SPELLINGS = hlofast.load(HERE / "spellings.hlo")
CASES = [line.split(" =>") for line in (HERE / "patterns.txt").read_text().splitlines()]


def names(module, pattern, **options):
    return [each.name for each in module.match(pattern, **options)]


def entry(*lines, before=""):
    return hlofast.parse("HloModule m\n" + before + "ENTRY main {\n" + "\n".join(lines) + "\n}")


@pytest.mark.parametrize(("pattern", "expected"), CASES)
def test_a_pattern_finds_what_it_describes(pattern, expected):
    assert names(SPELLINGS, pattern) == expected.split()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("convert(all-gather)", ""),
        ("convert(parameter)", "widened"),
        ("dot", ""),
        ("all-reduce", ""),
        ("reduce-scatter", ""),
        ("reduce-scatter-start(all-reduce-done)", "scattering"),
        ("bf16[8,4] all-gather", ""),
        ("fusion(bitcast(get-tuple-element(async-done)))", "wide"),
    ],
)
def test_an_exact_match_sees_only_the_text(pattern, expected):
    assert names(SPELLINGS, pattern, exact=True) == expected.split()


@pytest.mark.parametrize(
    ("pattern", "target"),
    [("convolution", "__cudnn$convForward"), ("ragged-dot", "__cublas$lt$groupedMatmul")],
)
def test_a_library_call_is_the_product_that_it_computes(pattern, target):
    module = entry("x = f32[4] parameter(0)", f'y = f32[4] custom-call(x, x), custom_call_target="{target}"')
    assert (names(module, pattern), names(module, pattern, exact=True)) == (["y"], [])


def test_a_transfer_between_slices_is_the_collective_that_it_names():
    module = hlofast.load(corpus.OWN / "meaning" / "multislice.hlo")
    assert names(module, "all-reduce") == ["in"]


def test_a_line_is_a_pattern_for_itself():
    dumped = hlofast.load(corpus.optimised("tpu_decode")).instructions
    for each in [*SPELLINGS.instructions, *random.Random(0).sample(list(dumped), 100)]:
        # `%tuple#1` is no name of an instruction, and what sugar stands for shares the line of its start.
        if " = " in each.text and "#" not in each.text and len(each.text) < 10_000:
            assert each.line in [found.line for found in each.module.match(each.text, exact=True)], each.text


@pytest.mark.parametrize(
    ("pattern", "column", "message"),
    [
        ("", 1, "expected an opcode, a shape or _, but the pattern ends"),
        ("convert(all-gater)", 9, "no opcode is named all-gater; did you mean all-gather?"),
        ("bf61[2] dot", 1, "did you mean bf16?"),
        ("add(_, _", 9, "expected ',' or ')'"),
        ("add(_,)", 7, "expected an opcode"),
        ("f32[x]", 5, "expected a size"),
        ("f32[99999999999999999999]", 5, "expected a size"),
        ("dot dot", 5, "expected the end of the pattern"),
        ("dot, dimension={0}", 6, "did you mean dimensions?"),
        ("dot, scope=", 12, "expected a value for scope"),
        ('dot, scope="mlp', 12, "not closed"),
        ("dot, source=a.py:9-3", 13, "FILE:FIRST-LAST"),
        ("scope=mlp", 1, "an attribute follows an instruction"),
        ("dot;", 4, "cannot have ';'"),
        ("abs(" * 200, 516, "may nest 128 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_pattern_is_refused_with_its_place(pattern, column, message):
    with pytest.raises(hlofast.ParseError, match=re.escape(message)) as caught:
        SPELLINGS.match(pattern)
    assert (caught.value.line, caught.value.column) == (1, column)


def test_an_opcode_of_a_later_xla_is_found_in_quotes():
    with pytest.warns(hlofast.UnknownSyntaxWarning):
        module = entry("x = f32[] parameter(0)", "y = f32[] twist(x)", "z = f32[] fold(y)")
    assert names(module, '"twist"(parameter)') == ["y"]


@pytest.mark.parametrize("folder", corpus.ACCELERATORS)
def test_each_collective_and_product_of_a_dump_is_found_once(folder):
    module = hlofast.load(corpus.optimised(folder))
    counts = Counter(each.kind for each in analysis.collectives(module))
    for kind in ("all-gather", "all-reduce", "reduce-scatter", "all-to-all", "collective-permute"):
        assert len(module.match(kind)) == counts[kind], kind
    assert set(module.match("dot")) == {each.instruction for each in analysis.products(module)} != set()


def test_the_result_of_a_tpu_chain_is_that_of_its_collective():
    module = hlofast.load(corpus.optimised("tpu_llm"))
    chains = [
        each for each in analysis.collectives(module) if each.done.name.startswith("async-collective-done")
    ]
    assert len(chains) > 5
    for chain in chains:
        made = f"{chain.kind}(%{chain.instruction.operands[0].name})"
        assert set(chain.done.users) <= set(module.match(f"_(..., {made}, ...)"))


def test_a_prefetch_hands_its_value_on_and_a_plain_copy_does_not():
    module = entry(
        "x = f32[2] parameter(0)",
        "start = (f32[2]{0:S(1)}, f32[2], u32[]) copy-start(x)",
        "near = f32[2]{0:S(1)} copy-done(start)",
        "fetched = f32[2] abs(near)",
        "other = f32[2] copy(x)",
        "copied = f32[2] abs(other)",
    )
    assert names(module, "abs(parameter)") == ["fetched"]
    assert names(module, "abs(copy(parameter))") == ["fetched", "copied"]


def test_operands_are_matched_as_a_regular_expression_would():
    generator = random.Random(1)
    leaves = {"a": "abs", "c": "cosine", "s": "sine"}
    words = ["".join(generator.choices("acs", k=generator.randrange(7))) for _ in range(150)]
    module = entry(
        "x = f32[] parameter(0)",
        *(f"{letter} = f32[] {opcode}(x)" for letter, opcode in leaves.items()),
        *(f"t{place} = tuple({', '.join(word)})" for place, word in enumerate(words)),
    )
    for _ in range(300):
        glob = "".join(generator.choices("acs?**", k=generator.randrange(6)))
        pattern = f"tuple({', '.join((leaves | {'?': '_', '*': '...'})[each] for each in glob)})"
        assert names(module, pattern) == [
            f"t{at}" for at, word in enumerate(words) if fnmatch.fnmatch(word, glob)
        ]


def test_long_chains_and_shared_operands_stay_within_the_budget_of_steps():
    count = 20_000
    casts = [f"b{at + 1} = f32[] bitcast(b{at})\nu{at} = f32[] abs(b{at + 1})" for at in range(count)]
    assert len(entry("b0 = f32[] parameter(0)", *casts).match("abs(parameter)")) == count
    sums = [f"s{at + 1} = f32[] add(s{at}, s{at})" for at in range(200)]
    pattern = "add(..., " * 60 + "sine" + ", ...)" * 60
    assert entry("s0 = f32[] parameter(0)", *sums).match(pattern) == []


def test_calls_with_too_many_paths_are_an_error_and_no_empty_answer():
    functions = "f0 { ROOT p = f32[] parameter(0) }\n" + "".join(
        f"f{at + 1} {{ p = f32[] parameter(0)\n q = f32[] call(p), to_apply=f{at}\n"
        f" ROOT r = f32[] call(q), to_apply=f{at} }}\n"
        for at in range(60)
    )
    lines = "x = f32[] parameter(0)", "y = f32[] call(x), to_apply=f60", "z = f32[] abs(y)"
    with pytest.raises(ValueError, match="too many paths"):
        entry(*lines, before=functions).match("abs(parameter)")
