"""What compat refuses is a RuntimeError that changes nothing, also where jaxlib would abort."""

import subprocess
import sys

import pytest

import hlofast
from hlofast import compat
from hlofast.compat import HloOpcode

TEXT = """
HloModule refusals, is_scheduled=true
helper { ROOT h = f32[4] parameter(0) }
ENTRY main {
  p = f32[4] parameter(0)
  table = f32[99] constant({...})
  first = f32[4] negate(p)
  second = f32[4] abs(first)
  late = f32[4] sine(p), control-predecessors={second}
  ROOT sum = f32[4] add(second, late)
}"""

REFUSALS = {
    "their shapes are": lambda m, c, i: c.replace_instruction(i["first"], i["table"]),
    "depends on the old": lambda m, c, i: c.replace_instruction(i["first"], i["sum"]),
    "a parameter": lambda m, c, i: c.replace_instruction(i["p"], i["first"]),
    "control dependencies": lambda m, c, i: c.replace_instruction(i["late"], i["first"]),
    "not in computation main": lambda m, c, i: c.replace_instruction(i["first"], i["h"]),
    "not a unary": lambda m, c, i: c.create_unary_instruction(HloOpcode.kAdd, i["p"]),
    "another module": lambda m, c, i: m.set_schedule(compat.hlo_module_from_text(TEXT).schedule()),
    "no sequence": lambda m, c, i: m.create_empty_schedule().sequence(c),
    "not scheduled after": lambda m, c, i: schedule(m, c, c.instructions()[::-1]),
    "sum is missing": lambda m, c, i: schedule(m, c, c.instructions()[:-1]),
    "more than once": lambda m, c, i: schedule(m, c, [i["p"], *c.instructions()]),
    "table: its value was elided": lambda m, c, i: m.as_serialized_hlo_module_proto(),
    "UNIMPLEMENTED": lambda m, c, i: i["p"].set_core_assignment([0]),
    "not a tuple": lambda m, c, i: i["p"].shape.tuple_shapes(),
    "no dimension 1": lambda m, c, i: i["p"].shape.is_dynamic_dimension(1),
    "not an array": lambda m, c, i: compat.Shape("()").rank(),
    "not an HloProto": lambda m, c, i: compat.XlaComputation(b"\xff\xff").get_hlo_module(),
    "no member for frob": lambda m, c, i: unknown_opcode(),
}


def schedule(module, computation, sequence):
    changed = module.schedule()
    changed.set_sequence(computation, sequence)
    module.set_schedule(changed)


def unknown_opcode():
    with pytest.warns(hlofast.UnknownSyntaxWarning):
        module = compat.hlo_module_from_text("ENTRY e { ROOT x = f32[] frob() }")
    return module.computations()[0].root_instruction().opcode


def opened():
    module = compat.hlo_module_from_text(TEXT)
    instructions = {each.name: each for part in module.computations() for each in part.instructions()}
    return module, module.computations()[-1], instructions


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(cause):
    module, *views = opened()
    before = module.to_string()
    with pytest.raises(RuntimeError, match=cause):
        REFUSALS[cause](module, *views)
    assert module.to_string() == before


def test_a_syntax_error_keeps_its_place():
    with pytest.raises(RuntimeError, match="was parsing 2:") as caught:
        compat.hlo_module_from_text("HloModule m\nENTRY e { x = f32[] negate(y) }")
    assert caught.value.__cause__.line == 2


def test_a_removed_instruction_can_be_read_but_not_used():
    module, main, named = opened()
    main.replace_instruction(named["first"], named["p"])
    assert named["first"].to_string() == "%first = f32[4]{0} negate(%p)"
    assert "%first" not in module.to_string()
    with pytest.raises(RuntimeError, match="first is not in computation"):
        main.create_unary_instruction(HloOpcode.kAbs, named["first"])


def test_zeros_stand_for_an_elided_constant_on_request():
    data = opened()[0].as_serialized_hlo_module_proto(zeros_for_elided=True)
    assert hlofast.from_proto(data).instructions["table"].literal.tolist() == [0] * 99


def test_the_hash_ignores_names():
    texts = [
        f"ENTRY e {{ ROOT {line} }}"
        for line in ("a = f32[] parameter(0)", "b = f32[] parameter(0)", "a = s32[] parameter(0)")
    ]
    first, renamed, other = (compat.XlaComputation(hlofast.parse(text).to_proto()).hash() for text in texts)
    assert first == renamed != other


def test_drawings_show_the_module_as_it_is_now(tmp_path):
    module, main, named = opened()
    main.create_unary_instruction(HloOpcode.kTanh, named["p"])
    graph = compat.hlo_module_to_dot_graph(module)
    assert graph.startswith("digraph")
    assert "tanh" in graph
    main.render_html(str(tmp_path / "main"))
    assert "tanh" in (tmp_path / "main.html").read_text()


def test_it_needs_neither_jaxlib_nor_numpy():
    script = "import sys; from hlofast import compat; print({'jaxlib', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
