"""Each assertion fails on a program with its fault, passes on the repaired one, and is never vacuous."""

import functools
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

import hlofast
from hlofast import testing
from support import corpus, needs

TPU_LLM = corpus.optimised("tpu_llm").parent


@functools.cache
def program(backend, name, is_faulty):
    if backend == "h100":
        return hlofast.open(corpus.OWN / "guarded.tar.xz")[
            f"jit_{name}_{'faulty' if is_faulty else 'repaired'}"
        ]
    needs.jaxlib()
    import jax

    from support import guarded

    lowered = guarded.Programs(jax.devices()).lowered(name, is_faulty)
    return lowered if backend == "lowered" else lowered.compile()


def failure(assertion, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        assertion(*arguments, **options)
    return str(caught.value)


def call(assertion, *arguments, **options):
    return lambda subject: assertion(subject, *arguments, **options)


ONE_SUM = {"all-reduce": 1}
# The program, the assertion, and what its failure must show.
CHECKS = [
    ("tensor_parallel", call(testing.assert_collectives, ONE_SUM), r"all-gather +model .* \S*guarded.py:36"),
    (
        "tensor_parallel",
        call(testing.assert_collectives, ONE_SUM, axis="model", scope="mlp"),
        "'all-gather': 1",
    ),
    # Each device has 32 rows of 256 floats, and sends 2 * 3/4 of them.
    ("tensor_parallel", call(testing.assert_collectives, {"all_reduce": "32KiB"}, measure="bytes"), "32768"),
    (
        "tensor_parallel",
        call(testing.assert_collectives, {"all-reduce": 49152}, measure="wire_bytes"),
        "24576",
    ),
    ("tensor_parallel", call(testing.assert_collectives, {"all-reduce": 2}, at_most=True), "at most"),
    ("tensor_parallel", call(testing.assert_no_collectives, source="guarded.py:36"), "found 1"),
    ("layers", call(testing.assert_collectives, {"all-gather": 1}, loop=True), "'all-gather': 2"),
    ("layers", call(testing.assert_collectives, {"all-gather": 1}, loop=False), r"found: +\{\}"),
    ("layers", call(testing.assert_collectives, {"all-gather": 4}, measure="executions"), "'all-gather': 6"),
    (
        "layers",
        call(testing.assert_no_collectives, "all-gather", argument="params", loop=True),
        r"f32\[256,256\]",
    ),
    ("layers", call(testing.assert_no_collectives, axis="data", loop=True), "along data inside a loop"),
    ("layers", call(testing.assert_no_collectives, loop=True, min_bytes="33KiB"), "found 1"),
    ("layers", call(testing.assert_match, "all-gather", 1, loop=True), "found 2"),
    ("precision", call(testing.assert_products, types={"bf16"}, scope="mlp"), r"f32 .*guarded.py:61"),
    ("precision", call(testing.assert_products, "bfloat16", source="guarded.py:60-61", count=2), "Of 2"),
    ("precision", call(testing.assert_products, ["bf16"], min_flops=2e6), "Of 2"),
    ("scatter", call(testing.assert_match, "reduce-scatter"), "found none"),
    ("scatter", call(testing.assert_no_match, "f32[16,256] all-reduce"), r"guarded.py:73"),
    ("scatter", call(testing.assert_collectives, {"reduce-scatter": 1}, axis="model"), "'all-reduce': 1"),
    ("update", call(testing.assert_donated, "params", "momentum"), "momentum .* not donated"),
    ("update", call(testing.assert_donated, (0, 1)), "momentum .* not donated"),
    ("update", call(testing.assert_donated), "momentum .* not donated"),
    ("update", call(testing.assert_fits, "13MiB"), r"(?s)16.0 MiB.*guarded.py:8\d"),
    ("update", call(testing.assert_lint_clean, "not-donated"), "momentum has the shape of a result"),
]


@pytest.mark.parametrize("backend", ["cpu", "h100"])
@pytest.mark.parametrize(("name", "check", "shown"), CHECKS, ids=[name for name, *_ in CHECKS])
def test_a_fault_fails_and_its_repair_passes(backend, name, check, shown):
    assert re.search(shown, failure(check, program(backend, name, True)))
    assert check(program(backend, name, False)) is None


@pytest.mark.parametrize("backend", ["cpu", "h100"])
@pytest.mark.parametrize(
    ("name", "check", "shown"),
    [
        ("tensor_parallel", call(testing.assert_collectives, {}, scope="mpl"), "Its scopes are mlp"),
        ("tensor_parallel", call(testing.assert_collectives, {}, axis="tensor"), "The mesh has data, model"),
        ("tensor_parallel", call(testing.assert_collectives, {}, axis=[]), "selects nothing"),
        ("tensor_parallel", call(testing.assert_collectives, {}, loop=True), "no work inside a loop"),
        ("tensor_parallel", call(testing.assert_collectives, ONE_SUM | {"allgather": 0}), "'allgather'"),
        ("tensor_parallel", call(testing.assert_no_collectives, "gather"), "The kinds are all-gather, "),
        ("tensor_parallel", call(testing.assert_no_collectives, []), "selects nothing"),
        ("tensor_parallel", call(testing.assert_no_collectives, source="model.py"), "guarded.py"),
        ("tensor_parallel", call(testing.assert_no_collectives, argument="params"), "It has up, down, x"),
        ("tensor_parallel", call(testing.assert_no_collectives, scope="mlp", loop=True), "selects nothing"),
        ("tensor_parallel", call(testing.assert_no_match, 'copy, scope="mpl"'), 'has scope="mpl"'),
        (
            "tensor_parallel",
            call(testing.assert_no_match, "tanh(dot, source=model.py:3)"),
            "source=model.py:3",
        ),
        ("tensor_parallel", call(testing.assert_no_match, "sort", loop=True), "selects nothing"),
        ("tensor_parallel", call(testing.assert_products, "f32", min_flops=1e12), "has no product"),
        ("update", call(testing.assert_products, "f32"), "has no product"),
        ("update", call(testing.assert_donated, "param"), "no argument 'param'"),
        ("update", call(testing.assert_donated, 3), "no argument 3"),
        ("update", call(testing.assert_donated, []), "selects nothing"),
        ("precision", call(testing.assert_donated), "No argument is donated"),
        ("update", call(testing.assert_fits, "1GiB", space=5), "no buffer is in memory space 5"),
        ("update", call(testing.assert_lint_clean, "copy", ignore="copy"), "no rule is left"),
    ],
)
def test_a_filter_that_selects_nothing_fails(backend, name, check, shown):
    assert shown in failure(check, program(backend, name, False))


def test_a_program_that_is_not_compiled_cannot_show_that_something_is_absent():
    lowered = program("lowered", "tensor_parallel", True)
    for check in (
        call(testing.assert_collectives, {}),
        call(testing.assert_no_collectives, "all-gather"),
        call(testing.assert_no_match, "all-gather"),
        call(testing.assert_no_match, "f32[...] copy"),
        call(testing.assert_no_match, "all-gather-start"),
        call(testing.assert_fits, "1TiB"),
        call(testing.assert_lint_clean),
        call(testing.snapshot, "coarse"),
    ):
        assert "compile" in failure(check, lowered)
        assert "compile" in failure(check, lowered.as_text())
        assert "compile" in failure(check, lowered.as_text("hlo"))
    testing.assert_collectives(lowered, {}, allow_incomplete=True)
    testing.assert_no_match(lowered, "f64")
    written = program("lowered", "scatter", False)
    testing.assert_match(written, "reduce-scatter")
    testing.assert_collectives(written, {"reduce-scatter": 1}, axis="model", allow_incomplete=True)
    assert "compile" in failure(testing.assert_collectives, written, {"reduce-scatter": 1})
    assert "compile" in failure(testing.assert_match, written, "reduce-scatter", 1)
    assert "compile" in failure(testing.snapshot, written, "coarse")


def test_shardings_alone_tell_that_collectives_are_to_come():
    text = (
        "ENTRY e {\n x = f32[8] parameter(0), sharding={%s}\n ROOT y = f32[8] reverse(x), dimensions={0}\n}"
    )
    assert "compile" in failure(testing.assert_collectives, text % "devices=[2]<=[2]", {})
    testing.assert_collectives(text % "replicated", {})


def test_an_axis_of_one_device_selects_nothing():
    """As when a test's mesh is built from the only device that the machine has."""
    text = GATHERING.replace("LINES", "sent = f32[4,8] negate(w)").replace("CARRIED", "x")
    mesh = {"data": 2, "model": 1}
    assert "only one device along model" in failure(
        testing.assert_no_collectives, text, axis="model", mesh=mesh
    )
    testing.assert_collectives(text, {"all-gather": 1}, axis=["model", "data"], mesh=mesh)


def test_the_text_of_a_program_will_do():
    text = program("cpu", "precision", True).as_text()
    testing.assert_products(text, "f32", scope="logits")
    assert "guarded.py:61" in failure(testing.assert_products, text, "bf16", scope="mlp")


@pytest.mark.parametrize("folder", [each for each in corpus.ACCELERATORS if each != "tpu_oom"])
def test_gathers_are_counted_once_however_a_backend_spells_them(folder):
    path, gathers = corpus.optimised(folder), corpus.answers(folder)["all_gathers"]
    others = dict.fromkeys(["all-reduce", "all-to-all", "reduce-scatter", "collective-permute"], 1 << 50)
    for measure, amount in [("count", gathers["count"]), ("bytes", gathers["total_bytes"])]:
        check = functools.partial(testing.assert_collectives, path, measure=measure, at_most=True)
        check(others | {"all-gather": amount})
        assert not amount or f"'all-gather': {amount}," in failure(check, others | {"all-gather": amount - 1})


def test_on_a_tpu_products_are_seen_though_there_is_no_dot():
    assert not hlofast.open(TPU_LLM).compilations[0].module.find("dot")
    testing.assert_products(TPU_LLM, types={"bf16"}, scope="mlp", kernel="conv*")
    assert "bf16 x bf16" in failure(testing.assert_products, TPU_LLM, types={"fp8"}, scope="mlp")
    assert "convolution" in failure(testing.assert_products, TPU_LLM, kernel="__cublas*")


def test_a_product_that_fell_back_from_fp8_is_found():
    import ml_dtypes

    path, _ = corpus.model("quant_b200")
    for types in ("fp8", {"f8e4m3fn"}, ml_dtypes.float8_e4m3fn, ["float8_e4m3fn", "int8"], "F8*"):
        testing.assert_products(path, types, scope="fp8")
        assert "quant.py:12" in failure(testing.assert_products, path, types, scope="fp8_broken")
    testing.assert_products(path, "int8", scope="int8")


@pytest.mark.parametrize("folder", ["tpu_llm", "gpu_llm"])
def test_a_weight_is_told_from_what_is_computed_with_it(folder):
    """The layers' matrices are cut along fsdp and gathered in the scan. The norms' scales are not cut."""
    path = corpus.optimised(folder).parent
    for name in ("params", "params['layers']", """params["layers"]['up']""", "*['down']"):
        assert "fsdp" in failure(testing.assert_no_collectives, path, argument=name, loop=True)
    testing.assert_no_collectives(path, argument=["params['embed']", "*['g1']", "batch"], loop=True)
    testing.assert_no_collectives(
        path, ["all-reduce", "reduce-scatter"], argument="params['layers']", loop=True
    )


def test_a_weight_is_followed_into_work_that_a_tpu_offloads():
    """The SparseCore gets its operands late. It gathers the embedding, and the six matrices of one layer."""
    path = corpus.optimised("tpu_sparsecore")
    testing.assert_collectives(path, {"all-gather": 7}, argument="params")
    testing.assert_no_collectives(path, argument="*['g1']")


GATHERING = """HloModule m, is_scheduled=true, num_partitions=2
wrapped { ROOT r = f32[4,8] negate(f32[4,8] parameter(0)) }
second { unused = f32[4,8] parameter(0)  ROOT r = f32[4,8] negate(f32[4,8] parameter(1)) }
plus { ROOT r = f32[] add(f32[] parameter(0), f32[] parameter(1)) }
body {
  state = (f32[4,8], f32[4,8], f32[8,8]) parameter(0)
  w = f32[4,8] get-tuple-element(state), index=0
  x = f32[4,8] get-tuple-element(state), index=1
  k = f32[8,8] get-tuple-element(state), index=2
  y = f32[4,8] dot(w, k), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  zero = f32[] constant(0)
  LINES
  all = f32[8,8] all-gather(sent), dimensions={0}, channel_id=1,
    replica_groups={{0,1}}, use_global_device_ids=true
  ROOT next = (f32[4,8], f32[4,8], f32[8,8]) tuple(w, CARRIED, all)
}
test { state = (f32[4,8], f32[4,8], f32[8,8]) parameter(0)  ROOT go = pred[] constant(true) }
ENTRY main {
  w = f32[4,8] parameter(0), metadata={op_name="w"}
  x = f32[4,8] parameter(1), metadata={op_name="x"}
  k = f32[8,8] parameter(2), metadata={op_name="k"}
  first = (f32[4,8], f32[4,8], f32[8,8]) tuple(w, x, k)
  ROOT last = (f32[4,8], f32[4,8], f32[8,8]) while(first), condition=test, body=body
}"""
PAIR = "(f32[4,8], f32[4,8])"
BRANCHES = "true_computation=wrapped, false_computation=wrapped"
FIRST_ROW = "s = f32[1,8] slice(w), slice={[0:1], [0:8]}"
ROW_SUMS = "s = f32[4] reduce(w, zero), dimensions={1}, to_apply=plus"
REPEATED = f"{FIRST_ROW}  b = f32[4,8] broadcast(f32[8] reshape(s)), dimensions={{1}}"


def looked_up(shape, table, count, sizes):
    """`count` slices along the table's first dimension."""
    offsets = ",".join(map(str, range(1, sizes.count(",") + 1)))
    return (
        f"i = s32[{count}] iota(), iota_dimension=0  g = {shape} gather({table}, i), index_vector_dim=1, "
        f"offset_dims={{{offsets}}}, collapsed_slice_dims={{0}}, start_index_map={{0}}, "
        f"slice_sizes={{{sizes}}}"
    )


PADDED = "sent = f32[4,8] pad(f32[2,8] reshape(g), zero), padding=0_2x0_0"
BOUND_LATE = (
    f"s = ((), (), ()) async-start(), calls=second  u = ({PAIR}, f32[4,8], ()) async-update(s, %s) "
    "sent = f32[4,8] async-done(u)"
)
CODES = (
    "c = s32[4,8] convert(w)  sent = f32[4,8] gather(f32[2] constant({-1, 1}), c), offset_dims={}, "
    "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=2, slice_sizes={1}"
)


@pytest.mark.parametrize(
    ("lines", "carried", "is_weight"),
    [
        ("sent = f32[4,8] subtract(w, y)", "x", True),
        ("sent = f32[4,8] negate(y)", "x", False),
        ("sent = f32[4,8] negate(x)", "x", False),
        ("sent = f32[4,8] negate(x)", "w", True),
        ("sent = f32[4,8] call(w), to_apply=wrapped", "x", True),
        (f"sent = f32[4,8] conditional(pred[] constant(true), x, w), {BRANCHES}", "x", True),
        (
            "s = ((f32[4,8]), f32[4,8]) async-start(w), calls=wrapped  sent = f32[4,8] async-done(s)",
            "x",
            True,
        ),
        ("s = (f32[4,8], f32[4,8], u32[]) copy-start(w)  sent = f32[4,8] copy-done(s)", "x", True),
        ('sent = f32[4,8] custom-call(w), custom_call_target="Sharding"', "x", True),
        (f"b = {PAIR} opt-barrier({PAIR} tuple(w, x))  sent = get-tuple-element(b), index=0", "x", True),
        (f"b = {PAIR} opt-barrier({PAIR} tuple(w, x))  sent = get-tuple-element(b), index=1", "x", False),
        (f"b = {PAIR} all-reduce(w, x), to_apply=plus  sent = get-tuple-element(b), index=1", "x", False),
        (f"{ROW_SUMS}  sent = f32[4,8] pad(f32[4,1] reshape(s), zero), padding=0_0x0_7", "x", False),
        (f"{REPEATED}  sent = f32[4,8] negate(b)", "x", True),
        (f"{REPEATED}  sent = f32[4,8] call(b), to_apply=wrapped", "x", True),
        (f"{REPEATED}  sent = f32[4,8] add(x, b)", "x", False),
        (f"{looked_up('f32[2,8]', 'w', 2, '1,8')}  {PADDED}", "x", False),
        (f"{looked_up('f32[1,2,8]', 'f32[2,2,8] reshape(w)', 1, '1,2,8')}  {PADDED}", "x", True),
        (f"{looked_up('f32[4,8]', 'w', 4, '1,8')}  sent = f32[4,8] negate(g)", "x", True),
        (CODES, "x", True),
        (
            'sent = f32[4,8] custom-call(w), custom_call_target="Offload", called_computations={wrapped}',
            "x",
            True,
        ),
        (BOUND_LATE % "w, x", "x", False),
        (BOUND_LATE % "x, w", "x", True),
    ],
)
def test_a_weight_is_followed(lines, carried, is_weight):
    text = GATHERING.replace("LINES", lines).replace("CARRIED", carried)
    check = call(testing.assert_no_collectives, "all-gather", argument="w", loop=True)
    assert "found 1" in failure(check, text) if is_weight else check(text) is None


def test_what_a_dump_does_not_say_is_not_taken_to_hold():
    text = GATHERING.replace(
        "LINES", 'sent = f32[4,8] negate(w)  n = f32[] negate(zero), metadata={op_name="a/b"}'
    )
    text = text.replace("CARRIED", "x").replace(', metadata={op_name="w"}', "")
    assert "where these come from: all" in failure(testing.assert_no_collectives, text, scope="a")
    assert "where these come from: all" in failure(testing.assert_no_match, text, "all-gather", scope="a")
    assert "The program has no mesh" in failure(testing.assert_no_collectives, text, axis="data")
    testing.assert_collectives(text, {"all-gather": 1}, axis="data", mesh={"data": 2})
    slices = corpus.meaning("multislice")
    assert "no mesh names" in failure(
        testing.assert_no_collectives, slices, axis="data", mesh="data=4,model=2"
    )
    bounded = call(testing.assert_collectives, {"all-gather": 99}, measure="executions", at_most=True)
    assert "the executions of all are not known" in failure(bounded, text)
    bounded(hlofast.open(hlofast.parse(text), trips=99))


def test_a_combined_collective_is_in_the_scope_of_each_part():
    text = """HloModule m, is_scheduled=true
    plus { ROOT r = f32[] add(f32[] parameter(0), f32[] parameter(1)) }
    ENTRY main {
      x = f32[4] parameter(0)
      a = f32[4] negate(x), metadata={op_name="jit(f)/attention/neg"}
      b = f32[4] abs(x), metadata={op_name="jit(f)/mlp/abs"}
      c = f32[4] sine(x), metadata={op_name="jit(f)/head/sin"}
      ROOT r = (f32[4], f32[4]) all-reduce(a, b), to_apply=plus, metadata={op_name="jit(f)/attention/neg"}
    }"""
    testing.assert_collectives(text, ONE_SUM, scope="mlp")
    testing.assert_collectives(text, ONE_SUM, scope="attention")
    testing.assert_collectives(text, {}, scope="head")
    testing.assert_match(text, "f32[] add", 1, loop=False)


def test_a_dump_that_is_cut_short_passes_nothing(tmp_path):
    text = corpus.read_text(corpus.optimised("gpu_llm"))
    (tmp_path / "cut.hlo").write_text(text[: text.index("\nENTRY")])
    for check in (
        call(testing.assert_no_collectives, "ragged-all-to-all"),
        call(testing.assert_match, "_"),
        call(testing.assert_no_match, "f64"),
        call(testing.assert_lint_clean, "large-constant"),
        testing.snapshot,
    ):
        assert "Incomplete: cut.hlo" in failure(check, tmp_path / "cut.hlo")
    failure(testing.assert_fits, tmp_path / "cut.hlo", "1TiB")
    testing.assert_no_match(tmp_path / "cut.hlo", "f64", allow_incomplete=True)
    failure(testing.assert_no_match, tmp_path / "cut.hlo", "_", allow_incomplete=True)


def test_a_folder_without_its_compiled_stage_passes_nothing(tmp_path):
    first = corpus.unoptimised("gpu_llm")
    (tmp_path / first.name).write_bytes(first.read_bytes())
    assert "has no optimised stage" in failure(testing.assert_no_match, tmp_path, "f64")
    testing.assert_no_match(tmp_path, "f64", stage="before_optimizations")


KERNEL = """HloModule m, is_scheduled=true
ENTRY main {
  x = bf16[8,8] parameter(0)
  y = bf16[8,8] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  z = TYPE[8,8] convert(y)
  ROOT r = bf16[8,8] custom-call(x, z), custom_call_target=TARGET
}"""
STATED_COST = '"tpu_custom_call", backend_config={"custom_call_config": {"cost_estimate": {"flops": 1}}}'


@pytest.mark.parametrize("target", ['"my_kernel"', STATED_COST])
def test_a_kernel_that_is_not_seen_into_is_judged_by_its_operands(target):
    text = KERNEL.replace("TARGET", target)
    testing.assert_products(text.replace("TYPE", "bf16"), "bf16")
    assert "are not seen: r" in failure(testing.assert_products, text.replace("TYPE", "f32"), "bf16")


def test_without_metadata_a_widened_factor_counts_as_it_runs():
    text = """ENTRY main {
      x = f32[8,8] convert(bf16[8,8] parameter(0))
      ROOT y = f32[8,8] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    }"""
    assert "f32 x f32" in failure(testing.assert_products, text, "bf16")
    testing.assert_products(text.replace("={0}", '={0}, metadata={op_name="jit(f)/dot_general"}'), "bf16")


@pytest.mark.parametrize("algorithm", ["dot_f32_f32_f32", "dot_tf32_tf32_f32_x3"])
def test_an_algorithm_that_asks_for_f32_makes_narrow_factors_wide(algorithm):
    dimensions = {"lhs_contracting_dimensions": ["1"], "rhs_contracting_dimensions": ["0"]}
    config = {
        "dot_dimension_numbers": dimensions,
        "precision_config": {"algorithm": f"ALG_{algorithm.upper()}"},
    }
    for product in (
        f"dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, algorithm={algorithm}",
        f'custom-call(x, x), custom_call_target="__cublas$gemm", backend_config={json.dumps(config)}',
    ):
        text = f"ENTRY main {{\nx = bf16[8,8] parameter(0)\nROOT y = f32[8,8] {product}\n}}"
        assert "f32 x f32" in failure(testing.assert_products, text, "bf16")


def test_a_cast_that_lost_its_name_still_makes_a_gpus_product_wide():
    """XLA moves a cast past a slice, and gives it the slice's op_name."""
    text = """HloModule m, is_scheduled=true
    gemm {
      x = f32[8,8] convert(bf16[8,8] parameter(0)), metadata={op_name="jit(f)/slice"}
      ROOT y = f32[8,8] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0},
        metadata={op_name="jit(f)/dot_general"}
    }
    ENTRY main {
      ROOT y = f32[8,8] fusion(bf16[8,8] parameter(0)), kind=kCustom, calls=gemm,
        backend_config={"fusion_backend_config":{"kind":"__triton_gemm"}}
    }"""
    assert "f32 x f32" in failure(testing.assert_products, text, "bf16")
    assert "f32 x f32" in testing.snapshot(text, "coarse")


def test_a_donation_that_xla_could_not_use_fails():
    text = """HloModule m, is_scheduled=true, buffer_donor={ (0, {}) }
    ENTRY main { x = f32[8] parameter(0), metadata={op_name="x"}  ROOT y = bf16[8] convert(x) }"""
    assert "donated, but no result fits it" in failure(testing.assert_donated, text, "x")
    testing.assert_donated(text.replace("is_scheduled=true, ", ""), "x")


@pytest.fixture(params=["lowered", "compiled"])
def staged(request):
    needs.jaxlib()
    import jax

    def staged(function, *arguments, **options):
        lowered = jax.jit(function, **options).lower(*arguments)
        return lowered if request.param == "lowered" else lowered.compile()

    return staged


def test_a_position_counts_the_arguments_that_jit_dropped(staged):
    table = np.arange(1 << 16, dtype=np.float32)

    def step(unused, params, momentum):
        return params + table[::8192], momentum * table

    subject = staged(step, np.ones(2), np.ones(8, np.float32), table, donate_argnums=2)
    testing.assert_donated(subject, 2, -1, "momentum")
    assert re.search("params .* not donated", failure(testing.assert_donated, subject, 1))
    assert "no argument 0" in failure(testing.assert_donated, subject, 0)


@pytest.mark.filterwarnings("ignore:Some donated buffers")
def test_a_donation_that_jax_left_out_of_the_module_fails(staged):
    ones = np.ones(8, np.float32)

    def reset(state):
        return {"a": state["a"] + 1, "b": np.zeros_like(ones)}

    dropped = staged(reset, {"a": ones, "b": ones}, donate_argnums=0)
    for names in (["state"], [0], []):
        assert re.search(r"state\['b'\] .* dropped", failure(testing.assert_donated, dropped, *names))
    testing.assert_donated(staged(reset, {"a": ones, "b": ones}, donate_argnums=0, keep_unused=True), "state")
    unusable = staged(lambda x, y: (x + 1, y.sum()), ones, np.ones(3, np.float32), donate_argnums=(0, 1))
    assert re.search("y .* no result fits it", failure(testing.assert_donated, unusable))


@pytest.mark.parametrize("stage", ["lowered", "compiled"])
def test_the_stages_of_flax_and_equinox_will_do(stage):
    """Each holds JAX's under the stage's name."""
    inner = program("lowered" if stage == "lowered" else "cpu", "update", True)
    wrapper = SimpleNamespace(**{stage: inner})
    assert testing.snapshot(wrapper) == testing.snapshot(inner)
    testing.assert_donated(wrapper, "params")
    assert "momentum" in failure(testing.assert_donated, wrapper, 1)


def test_the_first_stage_names_the_arguments_that_a_compiler_did_not(tmp_path):
    text = """HloModule m, is_scheduled=true, input_output_alias={ {}: (0, {}) }
    ENTRY main { x = f32[8] parameter(0)  ROOT y = f32[8] negate(x) }"""
    (tmp_path / "module_0001.m.cpu_after_optimizations.txt").write_text(text)
    named = text.replace("is_scheduled=true, ", "").replace("(0) ", '(0), metadata={op_name="state.mu"}')
    (tmp_path / "module_0001.m.before_optimizations.txt").write_text(named)
    testing.assert_donated(tmp_path, "state")


def test_a_check_covers_every_program_of_a_run_once(tmp_path):
    archive = corpus.OWN / "guarded.tar.xz"
    shown = failure(testing.assert_no_collectives, archive, "all-reduce")
    assert "found 3" in shown and "jit_scatter_faulty" in shown and "module= picks one" in shown
    testing.assert_collectives(archive, ONE_SUM, module="tensor_parallel_repaired")
    assert "jit_update_faulty" in failure(testing.assert_fits, archive, "13MiB")
    for number in (1, 2):
        text = program("h100", "tensor_parallel", False).module.text
        (tmp_path / f"module_000{number}.jit_step.after_optimizations.txt").write_text(text)
    testing.assert_collectives(tmp_path, ONE_SUM)


def test_a_failure_shows_what_is_near_and_stays_short():
    shown = failure(testing.assert_match, TPU_LLM, "all-gather(sine)")
    assert "These match `all-gather` alone" in shown and "models.py:" in shown
    assert len(failure(testing.assert_no_match, TPU_LLM, "add").splitlines()) < 20


def test_a_wrong_call_is_an_error_and_no_verdict():
    for error, check in [
        (TypeError, call(testing.assert_collectives, {}, axes="data")),
        (TypeError, call(testing.assert_collectives, 3)),
        (TypeError, call(testing.assert_collectives, {"all-reduce": 1.5})),
        (ValueError, call(testing.assert_products, set())),
        (TypeError, call(testing.assert_no_collectives, loop="while.1")),
        (ValueError, call(testing.assert_collectives, {}, measure="size")),
        (ValueError, call(testing.assert_fits, "plenty")),
        (ValueError, call(testing.snapshot, "fine")),
        (hlofast.ParseError, call(testing.assert_no_match, "all-gathr")),
    ]:
        with pytest.raises(error):
            check(TPU_LLM)


def test_a_bound_takes_in_what_equals_it():
    """One product of 2 * 4 * 8 * 8 FLOPs, and one gather of 8 * 8 floats."""
    text = GATHERING.replace("LINES", "sent = f32[4,8] negate(w)").replace("CARRIED", "x")
    testing.assert_collectives(text, {"all-gather": 1}, min_bytes=256)
    testing.assert_collectives(text, {}, min_bytes=257)
    testing.assert_products(text, count=1, min_flops=512)
    testing.assert_products(text, count=0, min_flops=513)
    for count in (0, 2):
        assert "and found 1" in failure(testing.assert_products, text, count=count)


def test_options_reach_what_they_are_for():
    faulty = program("h100", "update", True)
    testing.assert_lint_clean(faulty, "not-donated", min_bytes="5MiB")
    testing.assert_match(TPU_LLM, "dot")
    testing.assert_no_match(TPU_LLM, "dot", exact=True)
    # Without XLA's assignment, the 16 MiB are an estimate.
    testing.assert_fits(faulty.module.text, "17MiB", margin=1)
    failure(testing.assert_fits, faulty.module.text, "17MiB", margin=10)


def test_a_mesh_alone_tells_that_collectives_are_to_come():
    text = """HloModule m, frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["data"=%d]>}}
    ENTRY e { ROOT x = f32[8] parameter(0) }"""
    assert "compile" in failure(testing.assert_collectives, text % 2, {})
    testing.assert_collectives(text % 1, {})


def test_a_collective_without_a_line_may_be_from_any():
    text = """HloModule m, is_scheduled=true
    ENTRY e {
      x = f32[8] constant({1, 2, 3, 4, 5, 6, 7, 8})
      y = f32[4] iota(), iota_dimension=0, metadata={op_name="iota" source_file="a.py" source_line=1}
      ROOT all = f32[16] all-gather(x), dimensions={0}, replica_groups={{0,1}}
    }"""
    assert "where these come from: all" in failure(testing.assert_no_collectives, text, source="a.py")


def test_programs_that_may_differ_in_an_elided_constant_both_count(tmp_path):
    text = "HloModule jit_f, is_scheduled=true\nENTRY e { ROOT y = f32[99] sine(f32[99] constant({...})) }"
    for number in (1, 2):
        (tmp_path / f"module_000{number}.jit_f.cpu_after_optimizations.txt").write_text(text)
    testing.assert_match(tmp_path, "sine", 2)


def test_keyword_arguments_are_named_and_scalars_need_no_donation():
    needs.jaxlib()
    import jax

    def step(w, *, rate, momentum):
        return w - rate * momentum, momentum * 2, rate * 2

    w = np.ones(8, np.float32)
    lowered = jax.jit(step, donate_argnames=("w", "momentum")).lower(w, rate=w[0], momentum=w)
    testing.assert_donated(lowered, "w", "momentum")
    testing.assert_donated(lowered)
    assert re.search("rate .* not donated", failure(testing.assert_donated, lowered, "rate"))
