"""`to_string` under any options, its round trips, and fingerprints."""

import dataclasses
import re

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import PrintOptions
from support import agreement, needs, oracle
from support.modules import around, modules

OURS_ALONE = {
    "compact_gte",
    "preserve_literals",
    "print_full_replica_group_list",
    "print_infeed_outfeed_config",
    "print_only_essential_constants",
    "print_operand_index_annotations",
    "print_original_value",
    "print_subcomputation_bodies",
    "syntax_sugar_async_ops",
}
SWITCHES = [field.name for field in dataclasses.fields(PrintOptions) if field.name not in OURS_ALONE]
CHANGES = st.fixed_dictionaries(
    {}, optional={name: st.integers(0, 3) if name == "indent_amount" else st.booleans() for name in SWITCHES}
)
EXAMPLE = (needs.ROOT / "examples" / "train_step.hlo").read_text()


@settings(max_examples=200)
@given(modules() | st.just(EXAMPLE), st.sampled_from(oracle.PRESETS), CHANGES)
def test_any_options_print_as_jaxlib(text, preset, changes):
    ours = hlofast.parse(text).to_string(agreement.options(preset).replace(**changes))
    agreement.assert_same_text(ours, oracle.printed(text, preset, **changes))


@settings(max_examples=40)
@given(modules())
def test_instructions_print_as_jaxlib(text):
    ours = sorted(each.to_string() for each in hlofast.parse(text).instructions)
    assert ours == oracle.ask("instruction_texts", text)


@given(modules(), st.booleans(), st.booleans())
def test_printing_and_parsing_again_keeps_the_graph(text, with_shapes, with_percent):
    module = hlofast.parse(text)
    options = PrintOptions(
        print_large_constants=True, print_operand_shape=with_shapes, print_percent=with_percent
    )
    again = hlofast.parse(module.to_string(options), strict=True)
    assert agreement.counts(again) == agreement.counts(module)
    assert again.to_string(options.replace(print_ids=False)).count("\n") == module.to_string(options).count(
        "\n"
    )
    assert agreement.graph(again) == {
        name: [(each[0], each[2], each[3]) for each in body] for name, body in oracle.graph(text).items()
    }


def outline(instruction):
    callees = [
        sorted(each.opcode for each in callee.instructions) for callee in instruction.called_computations
    ]
    return instruction.opcode, instruction.shape, [each.shape for each in instruction.operands], callees


def assert_canonical_round_trip(instruction):
    canonical = instruction.to_string(PrintOptions.canonical())
    again = hlofast.parse_op(canonical).entry.root
    assert outline(again) == outline(instruction)
    assert again.to_string(PrintOptions.canonical()) == canonical


@given(modules())
def test_the_canonical_form_round_trips(text):
    # The form omits control edges, so in XLA too a callee that had some comes back in another order.
    text = re.sub(r", control-predecessors=\{.*?\}", "", text)
    for each in hlofast.parse(text).entry.instructions:
        assert_canonical_round_trip(each)


@pytest.mark.parametrize(
    "operation",
    [
        "f32[4] reduce-scatter(p), dimensions={0}, to_apply=sum",
        '((f32[4,4]), f32[4,4]) cosine-start(p), async_execution_thread="side"',
        "((f32[4,4]), f32[4,4]) fusion-start(p), kind=kLoop, calls=twice",
        "conditional(i, p, p), branch_computations={twice, twice}",
        "while(p), body=twice, condition=twice",
    ],
)
def test_every_way_of_calling_round_trips(operation):
    assert_canonical_round_trip(hlofast.parse(around(operation)).entry.root)


def test_sugar_can_be_switched_for_other_versions_of_xla():
    text = around("((f32[]), f32[]) negate-start(t#1#0)")
    module = hlofast.parse(text)
    plain = module.to_string(PrintOptions(syntax_sugar_async_ops=False))
    sugared = module.to_string(PrintOptions(compact_gte=True))
    assert "async-start(%t_1_0), calls=%async_wrapped" in plain
    assert "negate-start(%t#1#0)" in sugared
    assert "get-tuple-element" not in sugared
    assert oracle.printed(plain) == oracle.printed(sugared) == oracle.printed(text)


def test_an_elided_constant_stays_elided():
    module = hlofast.parse(around("s32[2] constant({...})"))
    for preset in oracle.PRESETS:
        assert module.entry.root.to_string(agreement.options(preset)).endswith("constant({...})")


def test_a_fingerprint_is_blind_to_names_and_metadata():
    text = around("call(p), to_apply=twice, control-predecessors={z}")
    renamed = (
        text.replace("twice", "doubled")
        .replace(" z", " nought")
        .replace("{z", "{nought")
        .replace(" m\n", " n\n")
    )
    annotated = text.replace("add(d, d)", 'add(d, d), metadata={op_name="plus"}')
    assert len({hlofast.parse(each).fingerprint() for each in (text, renamed, annotated)}) == 1


@pytest.mark.parametrize(
    "change",
    [
        ("add(d, d)", "subtract(d, d)"),
        ("constant(0)", "constant(0.5)"),
        ("p = f32[4,4]", "p = f32[4,4]{0,1}"),
    ],
)
def test_a_fingerprint_sees_what_is_computed(change):
    text = around("call(p), to_apply=twice")
    before, after = hlofast.parse(text), hlofast.parse(text.replace(*change))
    assert before.fingerprint() != after.fingerprint()
    assert before.entry.fingerprint() != after.entry.fingerprint()
    assert before.computations["sum"].fingerprint() == after.computations["sum"].fingerprint()


def test_a_fingerprint_is_the_digest_that_the_docs_describe():
    import hashlib

    body = "{\n  ROOT tmp_0 = f32[2]{0} parameter(0)\n}"
    computation = hlofast.parse("ENTRY e { p = f32[2] parameter(0) }").entry
    assert computation.fingerprint() == hashlib.sha256(body.encode()).hexdigest()[:32]
