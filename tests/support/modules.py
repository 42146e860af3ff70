"""Small modules for tests: one around a given instruction, and generated ones."""

from hypothesis import strategies as st

PRELUDE = """HloModule m

sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

twice {
  d = f32[4,4] parameter(0)
  ROOT e = f32[4,4] add(d, d)
}

ENTRY main {
  p = f32[4,4] parameter(0)
  i = s32[] parameter(1)
  t = (f32[4], (f32[], s32[])) parameter(2)
  z = f32[] constant(0)
  k = token[] after-all()
"""
# The line of the instruction that `around` adds.
LINE = PRELUDE.count("\n") + 1


def around(operation):
    """A module whose root `x` is `operation`."""
    return f"{PRELUDE}  ROOT x = {operation}\n}}\n"


# Each makes an f32[4,4] from the f32[4,4] values A and B, the scalar Z, or the callee C.
_OPERATIONS = (
    "add(A, B)",
    "multiply(negate(A), B)",
    "f32[4,4]{0,1} copy(f32[4,4] A)",
    "f32[4,4] dot(A, B), rhs_contracting_dims={0}, operand_precision={HIGH,high}, lhs_contracting_dims={1}",
    "transpose(A), dimensions={1,0}",
    "f32[4,4] broadcast(Z), dimensions={}",
    "f32[4,4] pad(A, Z), padding=1_-1x0_0_0",
    "f32[4,4] slice(A), slice={[0:4], [0:4:1]}",
    "f32[4,4] all-reduce(A), replica_groups=[2,4]<=[4,2]T(1,0), channel_id=3, to_apply=sum",
    "reduce-window(A, Z), window={size=1x1}, to_apply={l = f32[] parameter(0) r = f32[] parameter(1)}",
    "call(A), to_apply=C",
    "f32[4,4] fusion(A), calls=C, kind=kLoop",
    'f32[4,4] custom-call(A, B, A, B, A, B), custom_call_target="f\\n"',
    "f32[4,4] constant({{1,2,3,4},{5,6,7,8},{9,0,1,2},{0.1,-inf,nan,1e-9}})",
    "f32[4,4] iota(), iota_dimension=1",
    "tanh(pair#1)",
)
_SUFFIXES = (
    "",
    "",
    ", sharding={devices=[2,2,2]<=[2,4]T(1,0) last_tile_dim_replicate}",
    ", sharding={mesh['x'=4], [{'x':(2)2, ?}, {}]}",
    ", metadata={source_line=3 op_name='it\\'s \u00e9'}",
    ', frontend_attributes={b="2",a={"k":"}"}}',
    ', backend_config="\\001{"',
    ", control-predecessors={B}",
)
_NAMES = st.builds(
    str.__add__, st.sampled_from(["x", "y-1", "_z"]), st.sampled_from(["", ".0", ".1", ".7", ".a"])
)
_GAPS = st.sampled_from(["\n  ", "\n  ", " ", "\r\n\t", " /* , } */ ", " // x = {\n"])


@st.composite
def modules(draw):
    """Valid text with names that clash across computations, dead code, sugar and odd spacing."""
    text = PRELUDE[: PRELUDE.index("ENTRY")].replace(
        " m", draw(st.sampled_from([" m", " m, is_scheduled=true"])), 1
    )
    callees = ["twice"]
    for number in range(draw(st.integers(1, 3))):
        values = ["arg"]
        lines = ["arg = f32[4,4] parameter(0)", "zero = f32[] constant(0)", "pair = tuple(arg, arg)"]
        for name in draw(st.lists(_NAMES, min_size=1, max_size=6, unique=True)):
            line = draw(st.sampled_from(_OPERATIONS)) + draw(st.sampled_from(_SUFFIXES))
            for slot, choices in (
                ("(A", values),
                (" A", values),
                (" B", values),
                ("{B", values),
                ("=C", callees),
            ):
                line = line.replace(
                    slot, slot[0] + draw(st.sampled_from(["", "%"])) + draw(st.sampled_from(choices))
                )
            lines.append(f"{name} = {line.replace('Z', 'zero')}")
            values.append(name)
        root = draw(st.integers(3, len(lines) - 1))
        lines[root] = "ROOT " + lines[root]
        text += f"body.{number} {{" + "".join(draw(_GAPS) + line for line in lines) + "\n}\n"
        callees.append(f"body.{number}")
    return text
