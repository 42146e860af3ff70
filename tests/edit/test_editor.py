"""Each edit changes exactly the bytes that it must, or raises."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import hlofast
from hlofast.edit import EditError
from support import needs, oracle
from support.mlir import run_hlo

TEXT = """HloModule m, num_partitions=2

// The reducer.
sum (a: f32[], b: f32[]) -> f32[] {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT   x = f32[] add(a,b)
}

ENTRY %main (x: f32[4]) -> f32[] {
  %x = f32[4] parameter(0), metadata={op_name="x, sum=%x"}
  %zero = f32[] constant(0)  // as written
  %neg = f32[4] negate(f32[4] %x), frontend_attributes={b="1",a={"it's":"//"}}
  %exp = f32[4] exponential(/* %x */ %neg), backend_config={"k": "it's"}
  %abs = f32[4] abs(%x), control-predecessors={%zero}
  ROOT %total = f32[] reduce(%exp, %zero),
      dimensions={0}, to_apply=sum
}
"""
X = np.array([1, -2, 0.5, 3], np.float32)


def editor(text=TEXT):
    return hlofast.parse(text).edit()


def entry(*lines):
    return "HloModule m\nENTRY e {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (lambda e: e, {}),
        (lambda e: e.remove_attribute("zero", "metadata").remove_frontend_attribute("neg", "c"), {}),
        (lambda e: e.set_attribute("total", "dimensions", [0]), {}),
        (lambda e: e.set_sharding("zero", "{replicated}"), {"(0)  //": "(0), sharding={replicated}  //"}),
        (lambda e: e.set_backend_config("exp", {"n": [1]}), {'{"k": "it\'s"}': '{"n":[1]}'}),
        (lambda e: e.set_backend_config("exp", b"\xff}"), {'{"k": "it\'s"}': '"\\377}"'}),
        (lambda e: e.set_backend_config("exp", None), {', backend_config={"k": "it\'s"}': ""}),
        (lambda e: e.set_frontend_attribute("neg", "b", "2"), {'b="1"': 'b="2"'}),
        (lambda e: e.set_frontend_attribute("neg", "c", "3"), {'"//"}}': '"//"},c="3"}'}),
        (lambda e: e.remove_frontend_attribute("neg", "b"), {'b="1",': ""}),
        (
            lambda e: e.set_attribute("neg", "frontend_attributes", {"z": ""}),
            {'b="1",a={"it\'s":"//"}': 'z=""'},
        ),
        (lambda e: e.strip_metadata(), {', metadata={op_name="x, sum=%x"}': ""}),
        (lambda e: e.rename("sum", "plus"), {"sum (": "plus (", "to_apply=sum": "to_apply=plus"}),
        (lambda e: e.rename("sum/x", "y"), {"ROOT   x": "ROOT   y"}),
        (lambda e: e.rename("zero", "nil"), {"%zero": "%nil"}),
        (lambda e: e.rename("main/x", "y"), {"(x:": "(y:", "%x =": "%y =", "%x)": "%y)"}),
        (
            lambda e: e.rename("a", "b").rename("b", "a"),
            {
                "(a: f32[], b:": "(b: f32[], a:",
                "(a,b)": "(b,a)",
                "a = f32[] parameter(0)\n  b": "b = f32[] parameter(0)\n  a",
            },
        ),
        (lambda e: e.replace_uses("exp", "neg"), {"reduce(%exp": "reduce(%neg"}),
        (lambda e: e.replace_uses("main/x", "neg"), {"abs(%x)": "abs(%neg)"}),
        (lambda e: e.replace_uses("sum/x", "a"), {"ROOT   x": "x", "  a = ": "  ROOT a = "}),
    ],
)
def test_only_the_edited_bytes_change(edit, changes):
    expected = TEXT
    for old, new in changes.items():
        assert old in expected
        expected = expected.replace(old, new)
    assert edit(editor()).apply().text == expected
    assert oracle.accepts(expected)


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda e: e.rename("neg", "exp"), EditError, "already exists: exp"),
        (lambda e: e.rename("neg", "two words"), EditError, "not a name"),
        (lambda e: e.rename("neg", "f32"), EditError, "reserves"),
        (lambda e: e.rename("x", "y"), ValueError, "sum/x, main/x"),
        (lambda e: e.rename("totl", "y"), KeyError, "did you mean total"),
        (lambda e: e.replace_uses("neg", "zero"), EditError, "cannot replace"),
        (lambda e: e.replace_uses("zero", "a"), EditError, "different computations"),
        (lambda e: e.replace_uses("main/x", "exp"), EditError, "depend on itself"),
        (lambda e: e.replace_uses("neg", "abs").replace_uses("abs", "neg"), EditError, "lead back"),
        (lambda e: e.remove_attribute("total", "to_apply"), EditError, "to_apply is expected"),
        (lambda e: e.set_attribute("total", "dimensions", ()), EditError, "total: "),
        (lambda e: e.set_attribute("total", "dimension", (0,)), EditError, "did you mean dimensions"),
        (
            lambda e: e.set_attribute("total", "dimensions", "{0}, sharding={manual}"),
            EditError,
            "one HLO value",
        ),
        (lambda e: e.set_attribute("total", "dimensions", "{0} //"), EditError, "one HLO value"),
        (lambda e: e.set_attribute("total", "to_apply", "sum y = abs(x)"), EditError, "one HLO value"),
        (lambda e: e.set_attribute("total", "dimensions", object()), TypeError, "cannot hold"),
        (lambda e: e.set_sharding("neg", "{devices=[1,2]0,1}"), EditError, "2 dimensions"),
        (lambda e: e.set_frontend_attribute("neg", "k", 1), TypeError, "not int"),
        (lambda e: e.set_frontend_attribute("sum", "k", "v"), EditError, "is a computation"),
        (lambda e: e.rename(hlofast.parse(TEXT).entry.root, "y"), EditError, "another module"),
    ],
)
def test_an_edit_that_would_break_the_module_raises(edit, error, message):
    module = hlofast.parse(TEXT)
    with pytest.raises(error, match=message):
        edit(module.edit()).apply()
    assert module.text == TEXT


def test_faults_and_unknown_syntax_that_were_there_may_stay():
    text = entry("p = f32[2] parameter(0), novel=1", "n = f32[3] negate(p)")
    with pytest.warns(hlofast.UnknownSyntaxWarning):
        assert editor(text).rename("p", "q").apply().text == text.replace("p =", "q =").replace("(p)", "(q)")
        assert (
            editor().set_attribute("neg", "novel", 2).apply(verify=False).find(name="neg")[0].attrs["novel"]
            == "2"
        )


def test_the_header_takes_edits():
    module = hlofast.parse(TEXT)
    edits = module.edit().rename(module, "other").remove_attribute(module, "num_partitions")
    edited = edits.set_attribute(module, "replica_count", 4).set_frontend_attribute(module, "k", "v").apply()
    assert edited.text.startswith('HloModule other, frontend_attributes={k="v"}, replica_count=4\n\n// The')


@given(st.text() | st.text("{}\"\\' ,=/*\n"))
def test_any_string_stays_a_string(value):
    edited = (
        editor()
        .set_frontend_attribute("zero", "k", value)
        .set_attribute("zero", "metadata", {"op_name": value})
    )
    zero = edited.apply().instructions["zero"]
    assert (zero.frontend_attributes["k"], zero.metadata.op_name) == (value, value)
    assert oracle.graph(zero.module.text) == oracle.graph(TEXT)


def test_a_replacement_moves_above_its_new_users_and_runs():
    np.testing.assert_allclose(
        run_hlo(TEXT.replace(", num_partitions=2", ""), [X])[0], [np.exp(-X).sum()], rtol=1e-6
    )
    module = hlofast.parse(TEXT)
    edits = module.edit().remove_attribute(module, "num_partitions").rename("abs", "size")
    edited = edits.replace_uses("neg", "abs").drop_dead_code().apply()
    assert [each.name for each in edited.entry.instructions] == ["x", "zero", "size", "exp", "total"]
    np.testing.assert_allclose(run_hlo(edited.text, [X])[0], [np.exp(abs(X)).sum()], rtol=1e-6)


def test_an_unmarked_root_stays_the_root_when_it_moves():
    text = entry("p = f32[] parameter(0)", "a = abs(p)", "b = negate(a)", "c = sine(p)")
    expected = entry("p = f32[] parameter(0)", "a = abs(p)", "ROOT c = sine(p)", "b = negate(c)")
    assert editor(text).replace_uses("a", "c").apply().text == expected


def test_views_in_values_follow_renames_and_order():
    module = hlofast.parse(TEXT)
    edits = module.edit().set_attribute("neg", "control-predecessors", [module.instructions["abs"]])
    edits.set_attribute("total", "to_apply", module.computations["sum"]).rename("abs", "size").rename(
        "sum", "plus"
    )
    edited = edits.apply()
    assert [each.name for each in edited.instructions["neg"].control_predecessors] == ["size"]
    assert edited.entry.root.attrs["to_apply"].name == "plus"


def test_long_chains_need_no_recursion():
    lines = [f"n{step} = negate(n{step - 1})" for step in range(1, 5000)]
    text = entry("n0 = f32[] parameter(0)", "a = abs(n0)", "ROOT b = sine(a)", *lines)
    assert len(editor(text).drop_dead_code().apply().instructions) == 3
    edited = editor(text).replace_uses("a", "n4999").drop_dead_code().apply()
    assert len(edited.instructions) == len(edited.extract("b", depth=None).instructions) == 5001


def test_dead_code_goes_and_effects_stay():
    stays = [
        "p = f32[] parameter(0)",
        "unused = f32[] parameter(1)",
        'log = () custom-call(), custom_call_target="log", custom_call_has_side_effect=true',
        "noisy = f32[] call(), to_apply=effect",
        "holder = abs(negate(f32[] parameter(2)))",
        "ROOT r = negate(p)",
    ]
    effect = "effect {\n  z = f32[] constant(0)\n  r = f32[] rng(z, z), distribution=rng_uniform\n}\n\n"
    pure = "pure {\n  z = f32[] constant(0)\n}\n\n"
    dead = ["a = f32[] call(), to_apply=pure", "b = abs(a)"]
    text = entry(*dead, *stays).replace("\nENTRY", f"\n\n{pure}{effect}ENTRY")
    assert editor(text).drop_dead_code().apply().text == entry(*stays).replace(
        "\nENTRY", f"\n\n{effect}ENTRY"
    )


SUGAR = ["t = ((f32[], f32[])) parameter(0)", "a = add(t#0#0, negate(t#0#0))", "b = add(a, t#0#1)"]


def test_sugar_stays_unless_it_is_the_target():
    assert editor(entry(*SUGAR)).rename("t", "u").apply().text == entry(*SUGAR).replace("t#", "u#").replace(
        "t =", "u ="
    )
    assert editor(entry(*SUGAR)).set_sharding("t#0#0", "{replicated}").apply().text == entry(
        SUGAR[0],
        "%t_0 = (f32[], f32[]) get-tuple-element(%t), index=0",
        "%t_0_0 = f32[] get-tuple-element(%t_0), index=0, sharding={replicated}",
        "%negate.anon = f32[] negate(%t_0_0)",
        "a = add(%t_0_0, %negate.anon)",
        "b = add(a, %t_0#1)",
    )


def test_the_operation_inside_async_sugar_is_edited_on_its_start():
    start = 's = ((f32[]), f32[]) custom-call-start(p), custom_call_target="f"'
    module = hlofast.parse(entry("p = f32[] parameter(0)", start, "d = f32[] custom-call-done(s)"))
    wrapped = module.entry.root.async_wrapped
    assert module.edit().set_attribute(
        wrapped, "custom_call_target", "g"
    ).apply().text == module.text.replace('"f"', '"g"')
    with pytest.raises(EditError, match="no text of its own"):
        module.edit().set_sharding(wrapped.operands[0], "{replicated}")


def test_a_lone_instruction_and_its_inline_computation_take_edits():
    text = "f32[] call(f32[]), to_apply={ x = f32[] parameter(0) ROOT y = f32[] abs(x) }"
    module = hlofast.parse_op(text)
    edited = module.edit().rename("x", "z").set_backend_config(module.entry.root, "c").apply()
    assert edited.text == text.replace("x", "z") + ', backend_config="c"'
    with pytest.raises(EditError, match="without a name"):
        module.edit().set_attribute(module.entry.root, "to_apply", module.computations[0])
    nested = hlofast.parse_op("r = f32[] abs(negate(f32[] p))")
    with pytest.raises(EditError, match="no text of its own"):
        nested.edit().rename(nested.entry.root.operands[0], "n")


def test_an_old_spelling_is_replaced_and_not_doubled():
    text = entry("p = f32[] parameter(0)", 'c = f32[] custom-call(p), custom_call_target="f", opaque="old"')
    assert editor(text).set_backend_config("c", "new").apply().text == text.replace(
        'opaque="old"', 'backend_config="new"'
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\ufeffSee:\n```\n{text}```\n",
        lambda text: "".join(f"I0305 09:10:11.1 7 a.cc:1] {line}\n" for line in text.splitlines()),
    ],
)
def test_what_surrounds_the_text_is_kept(wrap):
    def edited(text):
        return editor(text).replace_uses("neg", "abs").drop_dead_code().strip_metadata().apply().text

    assert "%neg =" not in edited(TEXT) and "metadata" not in edited(TEXT)
    assert edited(wrap(TEXT)) == wrap(edited(TEXT))


def test_one_module_of_several_is_edited_alone():
    second = hlofast.parse_all(entry("p = f32[] parameter(0)") + TEXT)[1]
    assert second.edit().rename("zero", "nil").apply().text == TEXT.replace("%zero", "%nil").strip()


def test_stripping_takes_the_tables_and_the_metadata_in_shardings():
    module = hlofast.load(needs.ROOT / "examples/train_step.hlo")
    stripped = module.edit().strip_metadata().apply().text
    assert "metadata" not in stripped and "train_step.py" not in stripped
    assert oracle.printed(stripped) == oracle.printed(module.text, print_metadata=False)
    marked = 'p = f32[2] parameter(0), sharding={devices=[2]<=[2] metadata={op_name="secret"}}'
    assert editor(entry(marked)).strip_metadata().apply().text == entry(
        marked.partition(" metadata")[0] + "}"
    )
