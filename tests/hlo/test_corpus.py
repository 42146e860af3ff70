"""Real text gives jaxlib's graph and jaxlib's printed bytes."""

import json
import re
import warnings

import pytest

import hlofast
from support import agreement, jax_dumps, needs, oracle


def assert_same_graph(text):
    module, theirs = hlofast.parse(text, strict=True), oracle.graph(text)
    assert agreement.counts(module) == agreement.jaxlib_counts(text)
    # Printing gives XLA's names, so that the graphs can be compared name by name.
    renamed = hlofast.parse(module.to_string(hlofast.PrintOptions(syntax_sugar_async_ops=False)))
    expected = {name: [(each[0], each[2], each[3]) for each in body] for name, body in theirs.items()}
    assert agreement.graph(renamed) == expected
    pairs = {
        (renamed.computations[name].instructions[each[0]].opcode, each[1])
        for name, body in theirs.items()
        for each in body
    }
    assert len(pairs) == len({ours for ours, _ in pairs}) == len({other for _, other in pairs})
    assert module.verify() == []


@pytest.mark.parametrize("name", needs.shared_files("corpus/dumps/*.hlo"))
def test_production_dumps(name):
    text = needs.shared(name).read_text()
    assert_same_graph(text)
    agreement.assert_prints_as_jaxlib(text)


@pytest.mark.parametrize("stage", [jax_dumps.before_optimisation, jax_dumps.after_optimisation])
@pytest.mark.parametrize("program", jax_dumps.PROGRAMS)
def test_fresh_dumps(program, stage):
    assert_same_graph(stage(program))
    agreement.assert_prints_as_jaxlib(stage(program))


def test_a_dump_folder_with_tuple_sugar(tmp_path):
    jax_dumps.fresh_dump_folder(tmp_path, protos=False)
    texts = [path.read_text() for path in tmp_path.glob("*optimizations.txt")]
    assert any("#1" in text for text in texts)
    for text in texts:
        agreement.assert_agrees(text)


@pytest.mark.parametrize("name", needs.shared_files("corpus/small/**/*.hlo"))
def test_small_files(name):
    for text in re.split("(?m)^// -----$", needs.shared(name).read_text()):
        agreement.assert_agrees(text)


@pytest.mark.parametrize("position", range(50))
def test_inputs_from_bug_reports(position):
    case = json.loads(needs.shared("cases/inputs.json").read_text())[position]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hlofast.UnknownSyntaxWarning)
            module = hlofast.parse(case["text"])
    except hlofast.ParseError as error:
        assert (case["expect"], error.line) in (("reject", case.get("line")), ("flag", case.get("line")))
        return
    if case["expect"] == "flag":
        assert case["line"] in [finding.line for finding in module.verify()]
    else:
        assert (case["expect"], len(module.instructions)) == ("accept", case.get("instructions"))
