"""The corners of the syntax, each held against jaxlib; and old and newer dialects."""

import re
import struct

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast._model import opcodes
from support import agreement, corpus, needs, oracle
from support.modules import LINE, around

OPERATIONS = r"""
compare(p, p), direction=LT, type=TOTALORDER
compare(i, i), direction=GE, type=FLOAT
compare(p, p), direction=NE, order=PARTIAL
exp2(log2(p)), result_accuracy={tolerance={ulps=2,atol=1e-7}}
tanh(p), result_accuracy={mode=HIGHEST}
fma(p, p, p)
acos(acosh(asin(asinh(atanh(cbrt(ceil(cosh(cosine(erf(p))))))))))
exponential-minus-one(floor(log-plus-one(logistic(sign(sinh(tan(p)))))))
atan2(round-nearest-afz(p), minimum(round-nearest-even(p), p))
add(real(complex(p, p)), imag(p))
count-leading-zeros(popcnt(i))
f16[4,4] stochastic-convert(p, u32[4,4] convert(p))
f32[4,4] add-dependency(p, k)
u32[] replica-id()
f32[<=4,4] set-dimension-size(p, i), dimensions={0}  y = get-dimension-size(x), dimensions={0}
f32[4,4] all-reduce-start(p), to_apply=sum  y = f32[4,4] all-reduce-done(x)
(f32[4,4], f32[8,4]) all-gather-start(p), dimensions={0}  y = f32[8,4] all-gather-done(x)
f32[4,4] collective-broadcast(p), replica_groups={{0,1}}
f32[4,4] ragged-all-to-all(p, p, i, i, i, i), replica_groups={{0,1}}
f32[4,4] scaled-dot(p, p, z, z), lhs_contracting_dims={1}, rhs_contracting_dims={0}
f32[4,4] batch-norm-inference(p, t#0, t#0, t#0, t#0), epsilon=0.001, feature_index=1
(f32[4,4], f32[4], f32[4]) batch-norm-training(p, t#0, t#0), epsilon=0.001, feature_index=1
(f32[4,4], f32[4], f32[4]) batch-norm-grad(p, t#0, t#0, t#0, p), epsilon=0.001, feature_index=1
select(pred[4,4] convert(p), p, p)
clamp(z, p, z)
shuffle(p), dimensions={0}, mode=rotate, shifts={1}
dot-general(p, p), lhs_batch_dims={0}, rhs_batch_dims={0}
f32[4] dot(p, p, p), block_scaling_config={rhs={scale_idx=2 strides=1x32}}
f32[4] dot(p, p), sparsity_config={lhs={sparsity=2x4}}
f32[4] collective-reduce(p), to_apply=sum, channel_id=1, use_global_device_ids=true
f32[4] all-to-all(p), replica_groups=mesh['a'=4,'b'=3], device_ids=([3,4]T(1,0)) {'b','a':(2)2}
f32[4] reduce-scatter(p), dimensions={0}, replica_groups=[3,4]<=[2,1,3,2]T(2,3,1,0), to_apply=sum
f32[4] convolution(p, p), window={rhs_reversal=0x1 size=2x3 pad=-1_0x0_2}, dim_labels=?1b0f_o0i1->bf10
topk(p), k=2
map(p, p), to_apply=sum, dimensions={0,1}
scan(p, z), to_apply=sum, dimensions={1}, num_carries=1, is_reverse=true
f32[] rng(z, z), distribution=RNG_UNIFORM
f32[9] send(p, k), channel_id=2
(f32[2], s32[]) infeed(k), infeed_config="a\tb"
f32[] outfeed(p, k)
f32[] add(t#1#0, t#1#0)
f32[4] slice(p), slice={[0:4:2], [1:2]}
((f32[4,4]), f32[4,4], u32[]) cosine-start(p), async_execution_thread="side", metadata={op_name="c"}
((f32[4,4]), f32[4,4]) fusion-start(p), kind=kLoop, calls=twice, frontend_attributes={a="b"}
f32[2]{0:D(D)T(2,*)(8)L(4)#(u8)*(u16)E(4)S(1)SC(0:1,2)(0:3)M(8)} copy(p)
f32 [2, /*c*/ <=3, ?] {1,0,2} copy(p)
(b(f32[2]), opaque[], (), s2[]{:S(2)}) custom-call(), custom_call_target="f"
s4[2]{0:E(4)} constant({-8, 7})
f32[<=2] constant({1 2,})
f32[2,1,0,3] constant({{{}}, {{}}})
s32[2,1,1,2] constant({{{{1, 2}}}, {{{3, 4}}}})
(pred[], (c64[1], u64[])) constant((true, ({(1, -nan)}, 18446744073709551615)))
f32[3] constant({-0, -0.0, nan(0x7)})
f32[2] constant({-0.0, 0})
c64[] constant((1, 0))
c64[2] constant({(nan, 1), (1, nan)})
f32[2,2] constant(1.5)
reduce-window(p, bf16[] convert(z)), window={size=1x1}, to_apply=sum
negate(z), backend_config={"a":{"wait_on_operation_queues" : [ ],"b":1},"wait_on_operation_queues":[]}
((f32[4,4]), f32[4,4]) async-start(p), calls=twice, frontend_attributes={a="b"}, metadata={op_name="s"}
f32[] negate-done(z)
((), (), u32[]) dot-start()
f32[] add(z, f32[], z)
f8e4m3fn[4] constant({448, inf, -nan, 0.001})
f8e4m3fnuz[2] constant({-0.0, nan})
f4e2m1fn[4] constant({100, inf, nan, 0.25})
f8e8m0fnu[3] constant({3, 1e-38, 0.7})
f32[] custom-call(), custom_call_target="f", literal=(s32[2,1]{0,1} {{1}, {2}}, pred[] true), window={}
f32[] custom-call(), custom_call_target="f", to_apply=sum, schedule=schedule_latest, backend_config="{}"
negate(z), origin={({"a" {0,1}}, {}, (), ({"b"}))}, statistics={visualizing_index=1,a=0.123456789,b=1e9}
negate(z), metadata={source_line=3 deduplicated_name="a"}
negate(z), metadata={op_name="\x41\101\u00e9" profile_type={1} metadata_payload="" stack_frame_id=4}
tuple(z, t), sharding={maximal device=1 shard_as 4}
negate(p), sharding={devices=[2,3,2]<=[2,2,3]T(2,1,0) last_tile_dims={replicated, manual}}
negate(p), sharding={devices=[3,2]<=[3,2]T(1,0) last_tile_dim_replicate}
negate(p), sharding={devices=[2,2]<=[4] last_tile_dims={unreduced} metadata={op_name="a"}}
negate(p), sharding={mesh['a'=2,'b'=1], [], manual={'a'}}
negate(p), sharding={mesh['a'=2,'b'=2], unreduced=max{'a'}, metadata={op_name="a"}}
negate(p), sharding={maximal_mesh[device_id=5]}
""".strip().split("\n")

# What jaxlib no longer reads.
RETIRED = {"domain", "tuple-select"}

REFUSED_OPERATIONS = {
    "compare(p, p), direction=LT, order=TOTAL, type=FLOAT": "both 'type' and 'order'",
    "select(compare(p, p), p, p)": "direction is expected",
    "f32[4] dot(p)": "at least 2 operands",
    "f32[4] all-reduce(p), to_apply=sum, use_global_device_ids=true": "without channel_id",
    "f32[] add(t#2, z)": "index 2 out of bounds",
    "slice(p), slice={[0:4], [1:2]}": "cannot infer shape",
    "((f32[4,4]), f32[4,4]) all-gather-update(p)": "Unknown opcode",
    "token[2] copy(p)": "a token has no dimensions",
    "f32[0] constant(1)": "expects nested array",
    "f8e4m3fn[] constant(500)": "out of range",
    "u8[] constant(-1)": "out of range",
    'negate(z), metadata={op_name="\\q"}': "invalid escape",
    "negate(p), sharding={devices=[2,2]0,1,1,2}": "device 1 is listed twice",
    "negate(p), sharding={mesh['a'=4], [{'a':(1)2, 'a':(2)2}]}": "must be written as one",
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_operations_are_read_and_printed_as_by_jaxlib(operation):
    agreement.assert_both_read(around(operation))


@pytest.mark.parametrize(("operation", "cause"), REFUSED_OPERATIONS.items())
def test_operations_are_refused_as_by_jaxlib(operation, cause):
    error = agreement.assert_both_refuse(around(operation))
    assert cause in error.message
    assert error.line == LINE


def test_a_layout_seen_before_is_still_held_against_the_rank():
    tiled = "{1,0:T(8,128)}"
    error = agreement.assert_both_refuse(around(f"f32[4,4]{tiled} copy(p)  y = f32[16]{tiled} reshape(x)"))
    assert "Dimensions size is 1, but minor to major size is 2" in error.message


def with_header(attributes):
    return f"HloModule m, {attributes}\nENTRY e {{ p = f32[2,3]{{0,1:S(1)}} parameter(0) }}"


@pytest.mark.parametrize(
    "header",
    [
        "num_partitions=2",
        "input_output_alias={ {}: (0, {}) }",
        "buffer_donor={ (0, {}) }, allow_spmd_sharding_propagation_to_output=true",
        'backend_config={"a":1}, frontend_attributes={a="b"}, debug_attributes={{"x"}:{log_mode=default}}',
        'origin_recovery_table={ {"b"} : {"c" {1}}, "ENTRY e { q = f32[] parameter(0) }" {"a"} : {} }',
    ],
)
def test_headers_are_read_and_printed_as_by_jaxlib(header):
    agreement.assert_both_read(with_header(header))


def test_an_alias_of_an_absent_output_is_refused_as_by_jaxlib():
    error = agreement.assert_both_refuse(with_header("input_output_alias={ {3}: (0, {}) }"))
    assert "names output [3]" in error.message


def test_an_async_chain_is_followed_through_a_pipelined_loop():
    agreement.assert_both_read("""
        more { state = (((f32[]), f32[])) parameter(0)  ROOT go = pred[] constant(true) }
        step {
          state = (((f32[]), f32[])) parameter(0)
          got = f32[] abs-done(state#0)
          ROOT next = tuple(((f32[]), f32[]) abs-start(got))
        }
        ENTRY main {
          first = ((f32[]), f32[]) abs-start(f32[] constant(1))
          initial = tuple(first)
          loop = while(initial), condition=more, body=step
          ROOT last = f32[] async-done(loop#0)
        }""")


def test_an_origin_passes_through_a_tuple():
    text = around('negate(z), origin={{"n"}}  y = tuple(z, x)  e = get-tuple-element(y), index=1')
    agreement.assert_both_read(text)


def test_an_old_module_name_is_cleaned():
    assert (
        hlofast.parse("HloModule jit_<lambda>.3\nENTRY e { c = s8[] constant(1) }").name == "jit__lambda_.3"
    )


def test_every_opcode_is_held_against_jaxlib_somewhere():
    texts = [*OPERATIONS, (needs.ROOT / "tests/proto/attributes.hlo").read_text()]
    texts += [corpus.read_text(path) for path in corpus.dumps() if path.is_relative_to(corpus.OWN)]
    texts += map(corpus.read_text, corpus.cases("**/*.hlo"))
    tried = set(re.findall(r"([a-z][\w-]*)\(", "\n".join(texts)))
    assert set(opcodes.ROWS) - tried == RETIRED, "add a line to OPERATIONS for each"


def test_every_opcode_of_jaxlib_is_known():
    spellings = {"Clz": "count-leading-zeros", "Cos": "cosine", "Sin": "sine", "Exp": "exponential"}
    spellings |= {"Expm1": "exponential-minus-one", "Log1p": "log-plus-one", "TopK": "topk"}
    spellings |= {"OptimizationBarrier": "opt-barrier", "PopulationCount": "popcnt"}
    for member in oracle.ask("opcodes"):
        opcode = spellings.get(member[1:]) or re.sub("(?<!^)(?=[A-Z])", "-", member[1:]).lower()
        with pytest.raises(hlofast.ParseError, match=r"expects '\('"):
            hlofast.parse(around(f"f32[] {opcode}"), strict=True)


@settings(max_examples=60)
@given(
    st.sampled_from(
        ["f64", "f32", "f16", "bf16", "f8e5m2", "f8e3m4", "f8e4m3b11fnuz", "f6e2m3fn", "f6e3m2fn"]
    ),
    st.lists(st.floats(-15, 15) | st.floats(-1e-3, 1e-3), min_size=30, max_size=30),
)
def test_floats_are_rounded_and_spelled_as_by_jaxlib(element, values):
    text = around(f"{element}[30] constant({{{', '.join(map(repr, values))}}})")
    agreement.assert_prints_as_jaxlib(text, ["short_parsable"])


def test_floats_of_every_magnitude():
    patterns = range(1, 0x7F80_0000, 1_000_003)
    values = ", ".join(repr(struct.unpack("f", struct.pack("I", bits))[0]) for bits in patterns)
    for element in ("f32", "f64"):
        text = around(f"{element}[{len(patterns)}] constant({{{values}}})")
        agreement.assert_prints_as_jaxlib(text, ["short_parsable"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pred[4,4] less-than-or-equal-to(p, p)", "compare(p, p), direction=LE"),
        (
            'f32[4,4] cross-replica-sum(p), barrier="b", all_reduce_id=7, to_apply=sum',
            "f32[4,4] all-reduce(p), channel_id=7, to_apply=sum",
        ),
        ("s32[2] constant(s32[2] {1, 2})", "s32[2] constant({1, 2})"),
        ("s32[1,1]{1,0} constant(s32[1,1]{1,0} {{0}})", "s32[1,1] constant({{0}})"),
        ("(s32[], s32[1]) constant((s32[], s32[1]) (1, s32[1] {2}))", "(s32[], s32[1]) constant((1, {2}))"),
        ("negate(p), sharding={f32[2,4] devices=[2,1]0,1}", "negate(p), sharding={devices=[2,1]0,1}"),
        (
            'f32[] custom-call(), custom_call_target="f", opaque="o", api_version=API_VERSION_UNSPECIFIED',
            'f32[] custom-call(), custom_call_target="f", backend_config="o"',
        ),
        (
            "f32[4] gather(p, i), output_window_dims={0}, elided_window_dims={0}, "
            "gather_dims_to_operand_dims={0}, index_vector_dim=0, window_bounds={1,4}",
            "f32[4] gather(p, i), offset_dims={0}, collapsed_slice_dims={0}, "
            "start_index_map={0}, index_vector_dim=0, slice_sizes={1,4}",
        ),
        (
            "f32[] copy-start(z), is_cross_program_prefetch=true",
            "f32[] copy-start(z), cross_program_prefetch_index=0",
        ),
        ('negate(z), metadata={op_name="n" preserve_layout=true}', 'negate(z), metadata={op_name="n"}'),
        (
            "f32[4,4] cross-replica-sum(p), replica_group_ids={1,0,1}, to_apply=sum",
            "f32[4,4] all-reduce(p), replica_groups={{1},{0,2}}, to_apply=sum",
        ),
        ('negate(z), original_value={{"n"}}', 'negate(z), origin={{"n"}}'),
        ("token[] generate-token()", "after-all()"),
    ],
)
def test_old_dialects_print_in_todays_spelling(old, new):
    ours = hlofast.parse(around(old), strict=True).to_string(hlofast.PrintOptions(print_large_constants=True))
    assert ours == oracle.printed(around(new), print_large_constants=True)


@pytest.mark.parametrize(
    "operation",
    [
        'f32[] soft-sign(%z), steepness=[2, {"}"}], to_apply=%sum',
        "f32[] negate(%z), lanes=mesh['a'=2] {'a'}, metadata={op_name=\"n\" mood=calm}",
        "f32[4,4]{1,0} fusion(%p), kind=kWarp, calls=%twice",
        "f32[] tanh(%z), result_accuracy={mode=highest, proof={a,b}}",
    ],
)
def test_newer_syntax_is_kept_with_one_warning(operation):
    with pytest.warns(hlofast.UnknownSyntaxWarning) as caught:
        module = hlofast.parse(around(operation))
    assert len(caught) == 1
    assert module.entry.root.to_string() == f"%x = {operation}"
    with pytest.raises(hlofast.ParseError):
        hlofast.parse(around(operation), strict=True)
