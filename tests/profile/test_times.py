"""Times, counts and rates, on profiles that were written with known events."""

import random

import pytest
from pytest import approx

import hlofast
from hlofast import analysis
from support import corpus, profiles
from support.xplane import Event, cpu_op, kernel, plane, put, step, tpu_op

US = 1e-6


def times(profile):
    return {
        op.name: (op.count, round(op.seconds / US, 6), round(op.self_seconds / US, 6)) for op in profile.ops
    }


def on_gpu(*streams):
    return plane("/device:GPU:0", {f"Stream #{number}": events for number, events in enumerate(streams)})


def test_a_gpus_kernels_count_and_their_launches_do_not(load):
    profile = load(profiles.gpu())
    assert times(profile) == {"begin": (4, 80, 80), "product": (4, 52, 52), "twice": (8, 24, 24)}
    assert all(op.instruction == profile.modules[1].instructions[op.name] for op in profile.ops)
    assert profile.ops[1].by_device == approx({"GPU:0": 20 * US, "GPU:1": 32 * US})
    assert (profile.unattributed, profile.notes) == ((), ())


def test_communication_is_hidden_only_while_the_device_computes(load):
    profile = load(profiles.gpu())
    loads = [
        (it.busy_seconds / US, it.hidden_seconds / US, it.exposed_seconds / US) for it in profile.devices
    ]
    assert loads == [approx((60, 12, 28)), approx((60, 24, 16))]
    assert profile.slowest_device.name == "GPU:1"


@pytest.mark.parametrize("seed", range(10))
def test_overlap_is_what_counting_each_microsecond_gives(load, seed):
    rng, streams, ticks = random.Random(seed), [], {}
    for name in ("product", "twice", "begin", "begin"):
        spans = [(rng.randrange(300), rng.randrange(20)) for _ in range(rng.randrange(1, 15))]
        streams.append([kernel(name, *span) for span in spans])
        ticks.setdefault(name == "begin", set()).update(t for at, n in spans for t in range(at, at + n))
    (device,) = load(profiles.held() + on_gpu(*streams)).devices
    expected = [len(each) * US for each in (ticks[0] | ticks[1], ticks[0] & ticks[1], ticks[1] - ticks[0])]
    assert [device.busy_seconds, device.hidden_seconds, device.exposed_seconds] == approx(expected)


def test_work_belongs_to_the_step_that_launched_it(load):
    profile = load(profiles.gpu())
    assert [(each.name, each.number) for each in profile.steps] == [("train", 0), ("train", 1)]
    for each in profile.steps:
        assert [device.busy_seconds for device in each.devices] == approx([30 * US] * 2)
    assert [group.seconds_per_step / US for group in profile.by()] == approx([20, 13, 6])


def test_steps_of_one_number_are_apart_and_those_inside_others_are_not_steps(load):
    marks = [step(7, 0, 10), step(1, 2, 3, "inner"), step(7, 20, 10)]
    ops = [cpu_op("product", at, 2, at, run=at) for at in (1, 21, 50)]
    profile = load(profiles.held() + plane("/host:CPU", {"python": marks, "pool": ops}))
    assert [each.number for each in profile.steps] == [7, 7]
    assert profile.by()[0].seconds_per_step == approx(2 * US)
    assert any("33% of the time began outside" in note for note in profile.notes)


def test_a_tpus_time_is_by_its_own_clock_and_a_loop_gives_up_its_body(load):
    profile = load(profiles.tpu())
    assert times(profile) == {
        "product": (1, 10, 10),
        "finish": (1, 9, 9),
        "twice": (2, 6, 6),
        "loop": (1, 10, 4),
        "begin": (1, 1, 1),
    }
    assert {op.program_id for op in profile.ops} == set(profile.modules) == {profiles.TPU_ID}
    (device,) = profile.steps[0].devices
    assert (device.hidden_seconds, device.exposed_seconds) == approx((10 * US, 10 * US))


def test_rates_are_counts_over_time_and_a_start_has_none(load):
    profile = load(profiles.tpu())
    ops = {op.name: op for op in profile.ops}
    flops, size = 2 * 8**3 + 64, 2 * 64 * 4
    assert (ops["product"].flops, ops["product"].bytes_accessed) == (flops, size)
    assert profile.shares_of_peak(ops["product"]) == approx((flops / 10e-6 / 1e9, size / 10e-6 / 2e9))
    assert [ops[name].bytes_per_second for name in ("begin", "finish", "loop")] == [None] * 3
    given = load(profiles.tpu(), peak_flops=4e9)
    assert given.shares_of_peak(given.ops[0])[0] == approx(flops / 10e-6 / 4e9)


@pytest.mark.parametrize("names", [("pad", "gemm"), ("gemm", "gemm", "gemm")])
def test_several_kernels_can_be_one_execution(load, names):
    events = []
    for at in (0, 100):
        events += [kernel("product", at + 10 * i, 5, name) for i, name in enumerate(names)]
        events += [kernel("twice", at + 50 + i, 1) for i in range(2)]
    product = load(profiles.held() + on_gpu(events)).ops[0]
    assert (product.count, product.executions, product.flops) == (2 * len(names), 2, 2 * (2 * 8**3 + 64))


def test_a_cpus_op_lasts_until_its_end_and_nesting_comes_from_the_module(load):
    profile = load(profiles.cpu())
    assert times(profile) == {"product": (1, 20, 20), "loop": (1, 30, 20), "twice": (2, 10, 10)}
    assert profile.devices[0].busy_seconds == approx(35 * US)


def test_a_groups_total_counts_a_body_once(load):
    profile = load(profiles.cpu())

    def totals(*key):
        return {it.name: (round(it.seconds / US), round(it.self_seconds / US)) for it in profile.by(*key)}

    assert totals("scope", 2) == {"f/loop": (30, 30), "f/mlp": (20, 20)}
    assert totals("source") == {"m.py:1": (20, 20), "m.py:2": (30, 20), "m.py:3": (10, 10)}
    assert totals("kind") == {"dot fusion": (20, 20), "while": (30, 20), "add": (10, 10)}
    assert totals("module") == {"step(1)": (50, 50)}


def test_an_end_that_is_missing_is_owned_up_to(load):
    (note,) = load(profiles.held() + plane("/host:CPU", {"pool": [cpu_op("twice", 4, 1, 2)]})).notes
    assert "end was not recorded" in note


def test_all_time_has_an_instruction_or_a_reason(load):
    events = [
        kernel("loop::twice", 0, 1),
        kernel("command_buffer_2", 10, 2),
        kernel("stranger", 20, 4),
        kernel("product", 30, 8, program_id=2, module="other"),
        Event("MemcpyH2D", 40, 16),
    ]
    profile = load(profiles.held() + on_gpu(events))
    gaps = {gap.reason: gap for gap in profile.unattributed}
    expected = {"command-buffer": 2, "not-in-module": 4, "no-module": 8, "unnamed": 16}
    assert {reason: gap.seconds / US for reason, gap in gaps.items()} == approx(expected)
    assert [op.name for op in profile.ops if op.instruction] == ["twice"]
    assert profile.self_seconds == approx(31 * US)
    assert "--xla_gpu_enable_command_buffer=" in gaps["command-buffer"].explanation
    assert "other(2)" in gaps["no-module"].explanation


def test_a_viewers_derived_lines_are_not_counted_again(load):
    lines = {"Stream #1": [kernel("product", 0, 5)], "XLA Ops": [kernel("product", 0, 5)]}
    assert times(load(plane("/device:GPU:0", lines, first_line_id=0xDEADBEEE))) == {"product": (1, 5, 5)}


def test_kernels_in_a_command_buffer_are_told_apart_by_their_names(load):
    events = [
        kernel("command_buffer_1", 0, 10, "gemm"),
        kernel("command_buffer_1", 5, 20, "ncclDevKernel_AllReduce"),
        kernel("command_buffer_2", 30, 1, "gemm"),
    ]
    profile = load(profiles.held() + on_gpu(events))
    (device,), (gap,) = profile.devices, profile.unattributed
    assert (device.hidden_seconds, device.exposed_seconds) == approx((5 * US, 15 * US))
    assert gap.kernels == (("ncclDevKernel_AllReduce", 1, approx(20 * US)), ("gemm", 2, approx(11 * US)))


def test_a_sparsecore_works_for_its_tpu_wherever_its_plane_stands(load):
    lines = {"Sparse Core Ops": [tpu_op("twice", 31, 2, profiles.TPU_ID)]}
    profile = load(plane("/device:TPU:0 SparseCore 1", lines) + profiles.tpu())
    (device,) = profile.devices
    assert (device.name, device.model, device.busy_seconds) == ("TPU:0", "TPU v0", approx(30 * US))
    assert {it.name: it.seconds_per_step for it in profile.by()}["twice"] == approx(8 * US)
    assert "SparseCores ran for 2.00 us" in profile.notes[0]


def test_a_clock_that_counts_from_1970_changes_nothing(load):
    lines = {"Stream #1": [kernel("product", 0, 5), kernel("product", 3, 5)]}
    profile = load(plane("/device:GPU:0", lines, nanoseconds=1_800_000_000 * 10**9))
    assert profile.devices[0].busy_seconds == approx(8 * US)


def test_what_cannot_be_believed_or_read_is_named(load):
    other = plane("/device:NPU:0", {"ops": [Event("x", 0, 1)]})
    profile = load(on_gpu([kernel("product", 0, -5)]) + other + put(3, "dropped 9 events"))
    assert profile.self_seconds == 0
    assert all(words in " ".join(profile.notes) for words in ("negative", "NPU:0", "dropped 9 events"))


def test_without_its_module_a_tpus_profile_speaks_for_itself(load):
    op = load(profiles.tpu(with_module=False)).ops[0]
    assert (op.instruction, op.kind, op.source) == (None, "convolution fusion", "said.py:7")


@pytest.mark.parametrize("folder", ["tpu_llm", "tpu_moe", "tpu_sparsecore", "gpu_llm"])
def test_each_collective_of_a_real_schedule_is_under_way_until_its_result(load, folder):
    module = hlofast.load(corpus.optimised(folder))
    instructions = [visit.instruction for visit in analysis.walk(module) if not visit.fused]
    starts = {each: 2 * place for place, each in enumerate(instructions)}
    events = [tpu_op(each.name, at, 1) for each, at in starts.items()]
    profile = load(plane("/device:TPU:0", {"XLA Ops": events}), module)
    talking = {op.instruction for op in profile.ops if op.is_communication}
    under_way = set()
    for row in analysis.collectives(module):
        result = row.done
        assert {row.instruction, result} <= talking
        under_way.update(range(starts[row.instruction], starts[result] + 1))
    under_way.update(starts[each] for each in talking)
    (device,) = profile.devices
    assert device.hidden_seconds + device.exposed_seconds == approx(len(under_way) * US)
