"""The largest tensors are listed once, where they are made, with their source."""

import hlofast
from hlofast import analysis
from support import needs

TEXT = """
fused {
  f = f32[4] parameter(0)
  wide = f32[1000,4] broadcast(f), dimensions={1}
  ROOT row = f32[1,4] slice(wide), slice={[0:1],[0:4]}
}
callee { c = f32[100] parameter(0) ROOT made = f32[200] concatenate(c, c), dimensions={0} }
ENTRY e {
  small = f32[4] parameter(0)
  given = f32[100] parameter(1)
  fusion = f32[1,4] fusion(small), kind=kLoop, calls=fused
  call = f32[200] call(given), to_apply=callee
  pair = (f32[50], s8[900]) custom-call(), custom_call_target="two"
  part = s8[900] get-tuple-element(pair), index=1
  ROOT all = (f32[200], s8[900]) tuple(call, part)
}
"""


def test_only_arrays_that_take_memory_are_listed():
    rows = analysis.largest_tensors(hlofast.parse(TEXT), 4)
    expected = [("pair", 900), ("made", 800), ("given", 400), ("pair", 200)]
    assert [(row.instruction.name, row.bytes) for row in rows] == expected


def test_a_tensor_names_the_python_line_that_made_it():
    module = hlofast.load(needs.ROOT / "examples/train_step_unoptimised.hlo")
    lines = (needs.ROOT / "examples/train_step.py").read_text().splitlines()
    tanh = next(row for row in analysis.largest_tensors(module, None) if row.instruction.opcode == "tanh")
    assert tanh.bytes == 64 * 512 * 4
    assert "jnp.tanh" in lines[tanh.source[0].line - 1]


def test_a_tensor_in_a_called_function_takes_the_scope_and_source_of_the_call():
    module = hlofast.parse("""
        f { p = f32[4] parameter(0) n = f32[4] negate(p), metadata={op_name="neg"} }
        e { x = f32[4] parameter(0)
            y = f32[4] call(x), to_apply=f,
                metadata={op_name="jit(e)/jit(f)" source_file="a.py" source_line=3} }""")
    made = analysis.largest_tensors(module)[1]
    assert (made.instruction.name, made.op_name, made.source[0][:2]) == (
        "n",
        "jit(e)/jit(f)/neg",
        ("a.py", 3),
    )
