"""FLOPs agree with XLA's cost analysis, and split by scope and source line without loss."""

import pytest
from hypothesis import assume, given, settings, strategies as st

import hlofast
from hlofast import analysis
from support import corpus, jax_dumps, needs

EXAMPLES = needs.ROOT / "examples"


def xla_flops(text):
    """XLA's count. It adds up in 32-bit floats, and adds -1 for each custom call."""
    needs.jaxlib()
    import jax.extend
    from jaxlib import _hlo, _jax

    module = _hlo.hlo_module_from_text(text)
    return _jax.hlo_module_cost_analysis(jax.extend.backend.get_backend(), module).get("flops", 0)


@pytest.mark.parametrize("name", ["transformer", "conv_net", "mixed"])
def test_counts_are_those_of_cost_analysis_before_and_after_optimisation(name):
    for text, program in (
        (jax_dumps.before_optimisation(name), jax_dumps.lowered(name)),
        (jax_dumps.after_optimisation(name), jax_dumps.compiled(name)),
    ):
        expected, module = program.cost_analysis(), hlofast.parse(text)
        # XLA does not count the work of these libraries.
        targets = {each.attrs["custom_call_target"] for each in module.find(opcode="custom-call")}
        libraries = {target: (0, 0) for target in targets if target.startswith(("lapack", "TopK"))}
        module = analysis.assume(module, kernels=libraries)
        assert analysis.flops(module, loops=False) == pytest.approx(expected["flops"], rel=1e-4)
    # jaxlib takes 4 bytes for each pointer in a tuple's table, where hlofast takes 8.
    pointers = sum(len(each.operands) for each in module.find(opcode="tuple"))
    accessed = pytest.approx(expected["bytes accessed"], abs=4 * pointers + 1e-4 * expected["bytes accessed"])
    assert analysis.bytes_accessed(module, loops=False) == accessed


@corpus.each([corpus.unoptimised(name) for name in ("tpu_llm", "gpu_conv")] + corpus.public("dumps/*.hlo"))
def test_counts_are_xlas_on_the_production_dumps(path):
    module = hlofast.load(path)
    slack = len(module.find(opcode="custom-call"))
    assert analysis.flops(module, loops=False) == pytest.approx(xla_flops(module.text), rel=1e-3, abs=slack)


@settings(max_examples=200)
@given(*[st.integers(1, 9)] * 2, *[st.integers(1, 4)] * 3, *[st.integers(-3, 8)] * 2)
def test_a_convolution_counts_only_taps_on_real_input(size, taps, stride, holes, spread, low, high):
    outputs = ((size - 1) * holes + low + high - (taps - 1) * spread) // stride + 1
    assume(outputs > 0)
    window = f"size={taps} stride={stride} pad={low}_{high} lhs_dilate={holes} rhs_dilate={spread}"
    text = f"""e {{ x = f32[2,{size},6] parameter(0) k = f32[{taps},3,4] parameter(1)
        y = f32[2,{outputs},4] convolution(x, k), window={{{window}}}, dim_labels=b0f_0io->b0f,
        feature_group_count=2 }}"""
    assert analysis.flops(hlofast.parse(text)) == xla_flops(text)


@pytest.mark.parametrize(
    "operation",
    [
        "f32[6,6] cholesky(p)",
        "f32[6,6] triangular-solve(p, p), left_side=true",
        "f32[6,6] map(p, p), dimensions={0,1}, to_apply=add",
        "f32[6,6] all-reduce(p), to_apply=add",
        "f32[6,6] reduce-window(p, zero), window={size=1x11 pad=0_0x5_5}, to_apply=add",
        "f32[6,6] reduce-window(p, zero), window={size=1x6 pad=0_0x5_0}, to_apply=add",
        "f32[6,6] clamp(zero, p, zero)",
        "f32[6,6] reduce-precision(p), exponent_bits=5, mantissa_bits=2",
        "f32[6,6] fma(p, p, p)",
        "f32[6,6] power(p, p)",
        "s32[6,6] bitcast-convert(p)",
        "((f32[6,6]), f32[6,6]) negate-start(p) done = f32[6,6] negate-done(y)",
    ],
)
def test_rarer_opcodes_count_as_in_xla(operation):
    text = f"""add {{ a = f32[] parameter(0) b = f32[] parameter(1) c = f32[] add(a, b) }}
        e {{ p = f32[6,6] parameter(0) zero = f32[] constant(0) y = {operation} }}"""
    assert analysis.flops(hlofast.parse(text)) == xla_flops(text)


def test_a_loop_counts_as_its_unrolled_copy_does():
    needs.jaxlib()
    import jax

    def lowered(unroll):
        def program(x):
            return jax.lax.scan(lambda x, _: (x @ x, None), x, length=5, unroll=unroll)[0]

        return jax.jit(program).lower(jax.ShapeDtypeStruct((64, 64), "float32"))

    rolled = hlofast.parse(lowered(False).as_text(dialect="hlo"))
    assert analysis.flops(rolled) == pytest.approx(lowered(True).cost_analysis()["flops"], rel=1e-4)


def test_a_loop_of_unknown_length_is_never_counted_silently():
    module = hlofast.parse(jax_dumps.before_optimisation("mixed"))
    with pytest.warns(analysis.UnknownTripCountWarning, match="counted as one trip: while"):
        assert analysis.flops(module) > analysis.flops(module, loops=False)


@pytest.mark.parametrize("key", ["scope", "op_name", "source", "opcode"])
@pytest.mark.parametrize("name", jax_dumps.PROGRAMS)
def test_the_shares_add_up_to_the_total(name, key):
    for text in (jax_dumps.before_optimisation(name), jax_dumps.after_optimisation(name)):
        module = hlofast.parse(text)
        assert sum(analysis.flops_by(module, key, loops=False).values()) == analysis.flops(
            module, loops=False
        )


def test_products_land_on_the_scope_and_line_that_wrote_them():
    module = hlofast.load(EXAMPLES / "train_step_unoptimised.hlo")
    forward = 4 * 2 * 64 * 128 * 512
    assert analysis.flops_by(module, "op_name")["jit(train_step)/jvp()/while/body/up/dot_general"] == forward
    assert analysis.flops_by(module, depth=1) == {"jit(train_step)": analysis.flops(module)}
    lines = (EXAMPLES / "train_step.py").read_text().splitlines()
    for place, amount in list(analysis.flops_by(module, "source").items())[:2]:
        assert " @ " in lines[int(place.removeprefix("train_step.py:")) - 1]
        assert amount == pytest.approx(3 * forward, rel=0.01)


def test_a_called_function_takes_the_scope_of_each_call():
    module = hlofast.parse("""
        f { p = f32[4] parameter(0) n = f32[4] negate(p), metadata={op_name="inner/neg"} }
        e { x = f32[4] parameter(0)
            a = f32[4] call(x), to_apply=f, metadata={op_name="jit(e)/jvp(a/b)/jit(f)"}
            b = f32[4] call(a), to_apply=f, metadata={op_name="jit(e)/other/jit(f)"} }""")
    assert analysis.flops_by(module) == {"jit(e)/jvp(a/b)/jit(f)/inner": 4, "jit(e)/other/jit(f)/inner": 4}
    assert analysis.flops_by(module, depth=2) == {"jit(e)/jvp(a/b)": 4, "jit(e)/other": 4}


def test_scopes_that_multiply_without_end_are_cut_short_without_losing_flops():
    text = 'c0 { p = f32[] parameter(0) n = f32[] negate(p), metadata={op_name="neg"} }'
    for i in range(1, 41):
        calls = (f'{x} = f32[] call(p), to_apply=c{i - 1}, metadata={{op_name="{x}{i}"}}' for x in "ab")
        text += f" c{i} {{ p = f32[] parameter(0) {' '.join(calls)} }}"
    assert analysis.flops_by(hlofast.parse(text), "opcode") == {"negate": 2**40}
    assert sum(analysis.flops_by(hlofast.parse(text)).values()) == 2**40


def test_gpu_library_calls_count_as_what_they_replace_and_others_are_named():
    start = "e { x = f32[2,9,6] parameter(0) k = f32[3,6,4] parameter(1) g = f32[2,7,4] parameter(2) "
    labels = "window={size=3}, dim_labels=b0f_0io->b0f"
    plain = xla_flops(f"{start} y = f32[2,7,4] convolution(x, k), {labels} }}")
    calls = {
        "Forward": ("2,7,4", "x, k"),
        "BackwardInput": ("2,9,6", "g, k"),
        "BackwardFilter": ("3,6,4", "x, g"),
    }
    for kind, (sizes, operands) in calls.items():
        call = f'(f32[{sizes}], u8[0]) custom-call({operands}), custom_call_target="__cudnn$conv{kind}"'
        assert analysis.flops(hlofast.parse(f"{start} y = {call}, {labels} }}")) == plain

    config = '{"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["2"]}}}'
    module = hlofast.parse(f"""{start} z = f32[] custom-call(), custom_call_target="flash"
        y = (f32[2,9,3,4], s8[9]) custom-call(x, k), custom_call_target="__cublas$gemm",
        backend_config={config} }}""")
    dot = "y = f32[2,9,3,4] dot(x, k), lhs_contracting_dims={2}, rhs_contracting_dims={1} }"
    assert analysis.flops(module) == xla_flops(start + dot)
    assert analysis.uncounted_custom_calls(module) == {"flash": 1}


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ("f32[?] negate(p)", "no bound on its size"),
        ("f32[] dot(q, q), lhs_contracting_dims={5}, rhs_contracting_dims={0}", "do not fit together"),
    ],
)
def test_what_cannot_be_counted_is_an_error_with_its_line(operation, cause):
    module = hlofast.parse(f"e {{ p = f32[?] parameter(0) q = f32[2] parameter(1)\ny = {operation} }}")
    with pytest.raises(ValueError, match=f"line 2: cannot count the FLOPs of y: .*{cause}"):
        analysis.flops(module)
