"""Trip counts are annotated, proved or unknown, and multiply down the call graph."""

import operator
import re

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import analysis
from support import jax_dumps, needs

LOOP = """
body {{
  state = ({type}[], {type}[]) parameter(0)
  i = {type}[] get-tuple-element(state), index=0
  n = {type}[] get-tuple-element(state), index=1
  step = {type}[] constant({step})
  next = {type}[] {advance}
  ROOT result = ({type}[], {type}[]) tuple(next, {kept})
}}
condition {{
  now = ({type}[], {type}[]) parameter(0)
  j = {type}[] get-tuple-element(now), index=0
  limit = {type}[] get-tuple-element(now), index=1
  ROOT test = pred[] compare({sides}), direction={direction}
}}
ENTRY main {{
  start = {type}[] {start}
  end = {type}[] constant({end})
  first = ({type}[], {type}[]) tuple(start, end)
  ROOT loop = ({type}[], {type}[]) while(first), condition=condition, body=body{config}
}}
"""
DEFAULTS = {"type": "s32", "step": 1, "advance": "add(i, step)", "kept": "n", "sides": "j, limit"}
DEFAULTS |= {"direction": "LT", "start": "constant(0)", "end": 10, "config": ""}


def loop(**changes):
    return hlofast.parse(LOOP.format(**DEFAULTS | changes))


@settings(max_examples=500)
@given(
    st.integers(-128, 127),
    st.integers(-128, 127),
    st.integers(-9, 9),
    st.sampled_from(["LT", "LE", "GT", "GE", "NE", "EQ"]),
    st.booleans(),
    st.sampled_from(["add(i, step)", "add(step, i)", "subtract(i, step)"]),
)
def test_an_inferred_count_is_what_running_the_loop_gives(start, end, step, direction, swapped, advance):
    holds, i, trips = getattr(operator, direction.lower()), start, 0
    while trips < 300 and -128 <= i < 128 and (holds(end, i) if swapped else holds(i, end)):
        i, trips = i - step if advance.startswith("subtract") else i + step, trips + 1
    expected = (trips, "inferred") if trips < 300 and -128 <= i < 128 else (None, "unknown")
    sides = "limit, j" if swapped else "j, limit"
    module = loop(
        type="s8",
        start=f"constant({start})",
        end=end,
        step=step,
        direction=direction,
        sides=sides,
        advance=advance,
    )
    assert analysis.loops(module)[module.entry.root] == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"config": ', backend_config={"known_trip_count":{"n":"7"}}'}, (7, "annotated")),
        ({"config": ', backend_config="{\\"known_trip_count\\":{\\"n\\":7}}"'}, (7, "annotated")),
        ({"config": ', backend_config={"known_trip_count":{}}'}, (0, "annotated")),
        ({"config": ', backend_config={"known_trip_count":{"n":"many"}}'}, (10, "inferred")),
        ({"start": "parameter(0)"}, (None, "unknown")),
        ({"start": "constant({...})"}, (None, "unknown")),
        ({"advance": "multiply(i, step)"}, (None, "unknown")),
        ({"advance": "subtract(step, i)"}, (None, "unknown")),
        ({"advance": "add(n, step)"}, (None, "unknown")),
        ({"kept": "next"}, (None, "unknown")),
        ({"type": "f32"}, (None, "unknown")),
    ],
)
def test_the_basis_says_where_a_count_comes_from(changes, expected):
    assert list(analysis.loops(loop(**changes)).values()) == [expected]


@pytest.mark.parametrize("name", ["transformer", "mixed"])
def test_inference_agrees_with_the_counts_that_xla_annotates(name):
    text = jax_dumps.after_optimisation(name)
    annotated = list(analysis.loops(hlofast.parse(text)).values())
    inferred = list(analysis.loops(hlofast.parse(re.sub("known_trip_count", "ignored", text))).values())
    assert "annotated" in {basis for _, basis in annotated}
    assert inferred == [(trips, basis.replace("annotated", "inferred")) for trips, basis in annotated]


def test_loops_before_optimisation_are_inferred_from_the_program():
    counts = analysis.loops(hlofast.parse(jax_dumps.before_optimisation("mixed"))).values()
    assert {(7, "inferred"), (None, "unknown")} <= set(counts)


def visits(module):
    return {visit.instruction.name: visit for visit in analysis.walk(module)}


def test_a_condition_runs_once_more_than_its_body():
    seen = visits(loop())
    assert [(seen[name].executions, seen[name].basis) for name in ("loop", "next", "test")] == [
        (1, "no loop"),
        (10, "inferred"),
        (11, "inferred"),
    ]
    inside = visits(loop(start="parameter(0)"))["next"]
    assert (inside.executions, inside.assumed_executions, inside.basis) == (None, 1, "unknown")


def test_nested_loops_multiply_and_branches_are_marked():
    needs.jaxlib()
    import jax
    from jax import lax

    def inner(_, x):
        return lax.cond(x > 0, lax.sin, lax.cos, x)

    def program(x):
        return lax.fori_loop(0, 3, lambda _, x: lax.fori_loop(0, 5, inner, lax.exp(x)), x)

    module = hlofast.parse(jax.jit(program).lower(1.0).as_text(dialect="hlo"))
    seen = {
        visit.instruction.opcode: (visit.executions, visit.conditional) for visit in analysis.walk(module)
    }
    assert (seen["exponential"], seen["sine"]) == ((3, False), (15, True))


def test_a_deep_call_graph_needs_no_recursion_and_no_expansion():
    depth = 3000
    text = "c0 { p0 = f32[] parameter(0) ROOT leaf = f32[] negate(p0) }\n"
    for i in range(1, depth + 1):
        call = f"f32[] call(p{i}), to_apply=c{i - 1}"
        text += f"c{i} {{ p{i} = f32[] parameter(0) a{i} = {call} ROOT b{i} = {call} }}\n"
    module = hlofast.parse(text)
    assert visits(module)["leaf"].executions == analysis.flops(module) == 2**depth
    assert analysis.flops_by(module) == {"": 2**depth}
    assert [
        str(change) for change in analysis.diff(module, hlofast.parse(text.replace("negate", "abs")))
    ] == ["1 opcode: negate -> abs"]
