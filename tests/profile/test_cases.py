"""The profiles of `corpus/profiles.tar.xz`, which mislead a reader that takes events as they are."""

import pytest
from pytest import approx

import hlofast
from support.command import run


@pytest.fixture
def path(unpacked):
    return lambda name: unpacked / f"{name}.xplane.pb"


@pytest.fixture
def case(path):
    return lambda name: hlofast.load_profile(path(name))


def test_a_loop_is_not_charged_to_the_copy_before_it(case):
    ops = case("cpu-copy-time").ops
    assert ops[0].name == "sort.6"
    assert next(op.seconds for op in ops if op.name == "copy.12") <= 0.020


@pytest.mark.parametrize("name", ["sparsecore", "sparsecore-off"])
def test_sparsecores_are_no_devices(case, name):
    profile = case(name)
    assert [device.name for device in profile.devices] == ["TPU:0", "TPU:1"]
    assert (profile.by()[0].name, profile.by()[0].seconds_per_step) == ("work", approx(900e-6))


def test_a_collective_in_a_command_buffer_is_communication(path):
    out = run("profile", path("nccl-in-graph")).out
    assert "900 us exposed (90.0% of its busy time)" in out
    assert "gemm_fusion_dot" in out and "ncclDevKernel_AllReduce" in out


def test_a_program_from_the_cache_counts_its_loop_once_and_can_be_compared(case, path):
    assert case("from-cache").self_seconds == approx(0.93, abs=0.005)
    answer = run("profile", path("compiled-now"), path("from-cache"), "--json").json()
    assert answer["after_seconds"] == approx(0.31, abs=0.002)
    # That program runs one instruction at a time, so they fill its steps.
    assert answer["before_seconds"] == approx(
        sum(it.seconds for it in case("compiled-now").steps) / 3, rel=0.02
    )
    assert all(row["before"] and row["after"] for row in answer["rows"])


def test_steps_that_do_not_block_get_their_work(case):
    """The three loops' own `end:` events are at 278.7, 494.7 and 735.1 ms."""
    profile = case("unblocked-steps")
    assert [step.seconds for step in profile.steps] == approx([0.2786, 0.2160, 0.2404], abs=0.001)
    assert sum(group.seconds_per_step for group in profile.by()) == approx(0.735 / 3, rel=0.03)


def test_devices_with_no_numbers_have_no_figures(case, path):
    profile = case("profile-one-device")
    assert (profile.devices, {group.seconds_per_step for group in profile.by()}) == ((), {None})
    assert "on an unknown number of devices; 2 steps" in run("profile", path("profile-one-device")).out


def test_steps_with_no_instructions_still_ran(path):
    out = run("profile", path("profile-without-ops")).out
    assert "No instruction was recorded; 2 steps, typically of 69.5 ms." in out
    assert "host_tracer_level" in out and "Host:" not in out
