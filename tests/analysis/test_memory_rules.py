"""Each rule of the estimate, on a module that is small enough to work out on paper."""

import pytest

import hlofast
from hlofast import analysis
from support import corpus

K = 4096
A = "f32[1024]"
CALLEES = f"""
sum {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }}
flips {{ fp = {A} parameter(0) ROOT fr = {A} reverse(fp), dimensions={{0}} }}
negates {{ np = {A} parameter(0) ROOT nr = {A} negate(np) }}
"""


def scheduled(body, header="", callees=""):
    """The parameter and the one-element result take K + 4 bytes. `last` names what the result is cut from."""
    result = "" if "ROOT" in body else "ROOT result = f32[1] slice(last), slice={[0:1]}"
    entry = f"ENTRY e {{ p = {A} parameter(0)\n{body}\n{result} }}"
    return hlofast.parse(f"HloModule m, is_scheduled=true{header}\n{CALLEES}{callees}\n{entry}")


def temporaries(body, callees=""):
    return analysis.memory(scheduled(body, callees=callees)).split.temporaries


def flip(name, operand):
    return f"{name} = {A} reverse({operand}), dimensions={{0}}\n"


def test_an_array_lives_from_its_definition_to_its_last_use():
    found = analysis.memory(scheduled(flip("x", "p") + flip("y", "x") + flip("last", "y")))
    assert [level - K - 4 for level in found.timeline] == [0, K, 2 * K, 2 * K, K]
    assert [each.name for each in found.schedule] == ["p", "x", "y", "last", "result"]
    assert (found.peak_bytes, found.peak_instruction.name, found.exact) == (3 * K + 4, "y", False)
    assert {each.name: each.last_user and each.last_user.name for each in found.buffers} == {
        "p": "x",
        "x": "y",
        "y": "last",
        "result": None,
    }
    assert [each.name for each in found.buffers_at(4) if each.kind == "temporary"] == ["last"]


@pytest.mark.parametrize(
    ("user", "arrays"),
    [
        ("negate(x)", 1),
        ("copy(x)", 2),
        ("fusion(x), kind=kLoop, calls=negates", 1),
        ("fusion(x), kind=kLoop, calls=flips", 2),
        ("fusion(x), kind=kCustom, calls=negates", 2),
        ("bitcast(x)", 1),
        ("opt-barrier(x)", 1),
        ('custom-call(x), custom_call_target="f"', 2),
        ('custom-call(x), custom_call_target="f", output_to_operand_aliasing={{}: (0, {})}', 1),
    ],
)
def test_a_result_takes_over_a_dying_operand_only_where_xla_lets_it(user, arrays):
    assert temporaries(flip("x", "p") + f"last = {A} {user}") == arrays * K


def test_an_operand_that_is_needed_later_is_not_taken_over():
    assert temporaries(flip("x", "p") + f"y = {A} negate(x)\nlast = {A} add(x, y)") == 2 * K


def test_only_a_gpu_reuses_an_operand_of_another_type():
    callee = f"casts {{ q = {A} parameter(0) ROOT r = s32[1024] convert(q) }}"
    body = (
        flip("x", "p")
        + "y = s32[1024] fusion(x), kind=kLoop, calls=casts\nROOT r = s32[1] slice(y), slice={[0:1]}"
    )
    on_gpu = scheduled(body, ', frontend_attributes={fingerprint_before_lhs="0"}', callee)
    assert (temporaries(body, callee), analysis.memory(on_gpu).split.temporaries) == (2 * K, K)


@pytest.mark.parametrize("is_fused", [False, True])
def test_an_update_is_written_in_place(is_fused):
    def update(target):
        return f"dynamic-update-slice({target}, part, zero)"

    parts = "part = f32[0] constant({})\nzero = s32[] constant(0)\n"
    callee = f"updates {{ q = {A} parameter(0)\n{parts}ROOT r = {A} {update('q')} }}"
    user = "fusion(x), kind=kCustom, calls=updates" if is_fused else update("x")
    assert temporaries(f"{parts}{flip('x', 'p')}last = {A} {user}", callee) == K


def test_a_donated_argument_is_also_the_output():
    body = f"ROOT y = {A} negate(p)"
    kept, donated = (
        analysis.memory(scheduled(body, header)) for header in ("", ", input_output_alias={{}: (0, {})}")
    )
    assert (kept.split, donated.split) == ((K, K, 0, 0, 0), (K, 0, 0, 0, 0))
    assert [each.is_donated for each in donated.buffers] == [True]


def test_a_temporary_borrows_an_output_that_is_not_yet_written():
    body = flip("x", "p") + flip("y", "x") + flip("z", "y") + "ROOT " + flip("out", "z")
    # x fits into the output's memory, and of y and z only z meets the output.
    assert analysis.memory(scheduled(body)).timeline == (2 * K, 2 * K, 3 * K, 4 * K, 3 * K)
    on_tpu = scheduled(body.replace(f"out = {A}", f"out = {A}{{0:T(1024)}}"))
    assert analysis.memory(on_tpu).timeline == (2 * K, 3 * K, 4 * K, 4 * K, 3 * K)


LOOP = f"""
more {{ s = ({A}, {A}) parameter(0) ROOT go = pred[] constant(true) }}
step {{
  t = ({A}, {A}) parameter(0)
  {flip("u", "t#1")}{flip("v", "u")}
  ROOT next = tuple(t#0, v)
}}"""


def test_a_loop_has_one_buffer_for_each_array_that_it_carries():
    body = flip("kept", "p") + flip("changed", "p") + "state = tuple(kept, changed)\n"
    body += "loop = while(state), condition=more, body=step\nlast = get-tuple-element(loop), index=1"
    found = analysis.memory(scheduled(body, callees=LOOP))
    assert found.split.temporaries == 3 * K
    # What the body only hands on is needed for as long as the loop runs.
    [kept] = [each for each in found.buffers if each.name == "kept"]
    assert found.schedule[kept.last_step].name == "loop"


def test_branches_share_their_result_and_do_not_add_up():
    callee = f"twice {{ q = {A} parameter(0)\n{flip('a1', 'q')}ROOT {flip('a2', 'a1')}}}"
    body = f"c = pred[] constant(true)\nlast = {A} conditional(c, p, p), "
    body += "true_computation=twice, false_computation=flips"
    assert temporaries(body, callee) == 2 * K


def test_a_computation_takes_memory_at_each_of_its_calls():
    callee = f"twice {{ q = {A} parameter(0)\n{flip('a1', 'q')}ROOT {flip('a2', 'a1')}}}"
    body = f"x = {A} call(p), to_apply=twice\ny = {A} call(p), to_apply=twice\nlast = {A} add(x, y)"
    assert temporaries(body, callee) == 3 * K


@pytest.mark.parametrize(
    "pair",
    [
        (f"({A}, {A}, u32[0]) copy-start(x)", "copy-done(start)"),
        (f"({A}, {A}) all-gather-start(x), dimensions={{0}}", "all-gather-done(start)"),
        (f"(({A}), {A}) async-start(x), calls=flips", "async-done(start)"),
    ],
)
def test_a_start_holds_its_operand_and_its_result_until_its_done(pair):
    between = flip("y", "p") + "cut = f32[0] slice(y), slice={[0:0]}\n"
    assert temporaries(f"{flip('x', 'p')}start = {pair[0]}\n{between}last = {A} {pair[1]}") == 3 * K


def test_an_update_binds_late_and_makes_no_second_result():
    body = f"start = ((), ()) async-start(), calls=flips\n{flip('x', 'p')}"
    body += f"update = (({A}), {A}) async-update(start, x)\nlast = {A} async-done(update)"
    assert temporaries(body) == 2 * K


def test_spaces_are_apart_and_tiles_are_padding():
    body = "thin = f32[1024,1]{1,0:T(8,128)} reshape(p)\nhost = f32[1024,1]{1,0:S(5)} copy(thin)\n"
    module = scheduled(body + f"last = {A} reshape(host)")
    assert analysis.memory(module).split == (K, 4, 0, K, 127 * K)
    assert analysis.memory(module, space=5).peak_bytes == K
    assert analysis.memory(module).spaces == {0: 129 * K + 4, 5: K}
    assert (analysis.memory(module, 3).peak_bytes, analysis.memory(module, 3).buffers) == (0, [])


def test_an_unknown_callee_is_reported():
    module = scheduled(f'last = {A} custom-call(p), custom_call_target="f", called_computations={{flips}}')
    with pytest.warns(analysis.LeftOutWarning, match="last"):
        analysis.memory(module)


def test_an_unscheduled_module_is_told_which_stage_to_use():
    with pytest.raises(analysis.UnscheduledError, match="after_optimizations"):
        analysis.memory(hlofast.parse(f"e {{ p = {A} parameter(0) }}"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('last = f32[?] custom-call(), custom_call_target="f"', "no bound"),
        (f"last = {A} get-tuple-element(p), index=0", "do not fit"),
        (f"last = {A} call(p, p), to_apply=flips", "do not fit"),
        (
            "".join(f"x{n} = s8[{2**62}] iota(), iota_dimension=0\n" for n in range(2)) + flip("last", "p"),
            "2\\^63",
        ),
    ],
)
def test_what_cannot_be_measured_is_refused(body, message):
    with pytest.raises(ValueError, match=message):
        analysis.memory(scheduled(body))


@pytest.mark.parametrize(("depth", "calls", "message"), [(200, 1, "nested"), (40, 2, "multiply")])
def test_calls_past_a_limit_are_refused(depth, calls, message):
    callees = f"c0 {{ q = {A} parameter(0) }}\n"
    for level in range(1, depth):
        body = "".join(f"r{n} = {A} call(q), to_apply=c{level - 1}\n" for n in range(calls))
        callees += f"c{level} {{ q = {A} parameter(0)\n{body}}}\n"
    with pytest.raises(ValueError, match=message):
        temporaries(f"last = {A} call(p), to_apply=c{depth - 1}", callees)


def test_a_triton_softmax_does_not_write_over_its_operand():
    assert analysis.memory(hlofast.load(corpus.meaning("estimate-triton"))).peak_bytes == 549_453_824


def test_a_gpus_collective_memory_is_its_main_memory():
    module = hlofast.load(corpus.meaning("gpu-collective-space"))
    assert analysis.memory(module).spaces == {0: (160 << 20) + 8192 * 2}
    [largest] = analysis.largest_tensors(module, 1)
    assert (largest.instruction.name, largest.memory_space) == ("whole", 0)


def test_values_of_the_entry_take_an_idle_output_before_those_of_a_command_buffer():
    """XLA puts `late` in the output first. That keeps `a` out, so `a`, `b` and `c` are all in the heap."""
    module = hlofast.parse("""HloModule m, is_scheduled=true
    command_buffer { p = f32[1] parameter(0)
      first = f32[256] custom-call(p), custom_call_target="k"
      b = f32[256] custom-call(first), custom_call_target="k"
      c = f32[256] custom-call(first, b), custom_call_target="k"
      ROOT a = f32[256] custom-call(b, c), custom_call_target="k" }
    ENTRY e { x = f32[1] parameter(0)
      made = f32[256] call(x), to_apply=command_buffer
      late = f32[256] custom-call(made), custom_call_target="k"
      small = f32[1] custom-call(late), custom_call_target="k"
      ROOT out = f32[256] custom-call(small), custom_call_target="k" }""")
    assert analysis.memory(module).peak_bytes == 4 + 1024 + 3 * 1024


@pytest.mark.parametrize(
    "name", ["decode_while", "moe_ragged", "nnx_tp1", "quant_b200", "ring", "switch_solver", "xla_attn"]
)
def test_the_estimate_is_the_peak_that_jax_gives_for_a_gpu(name):
    path, answers = corpus.model(name)
    found = analysis.memory(hlofast.load(path))
    assert (found.exact, found.peak_bytes) == (False, answers["memory_analysis"]["peak_memory_in_bytes"])
