"""Which step work belongs to, how long a step took, and the host's share of it."""

import random

import pytest
from pytest import approx

from support import profiles
from support.command import run
from support.xplane import Event, cpu_end, cpu_op, kernel, plane, step, tpu_op

US = 1e-6


def launch(time):
    return Event("CommonPjRtLoadedExecutable::ExecuteHelperOnSingleDevice", time, 0.1)


def cpu_run(start, duration, is_complete=True):
    events = [
        cpu_op("product", start, duration, start, run=start),
        cpu_end("product", start + duration, start),
    ]
    return events + [Event("ThunkExecutor::Execute (wait for completion)", start + duration)] * is_complete


def on_cpu(python, *runs):
    return profiles.held() + plane(
        "/host:CPU", {"python": python, "pool": [it for run in runs for it in run]}
    )


def busy(profile):
    return [round(sum(device.busy_seconds for device in each.devices) / US) for each in profile.steps]


UNBLOCKED = [event for number in range(3) for event in (step(number, 1 + number, 1), launch(1.5 + number))]


@pytest.mark.parametrize("is_last_complete", [True, False])
def test_a_cpus_runs_belong_to_their_launches_in_order(load, is_last_complete):
    profile = load(on_cpu(UNBLOCKED, cpu_run(5, 10), cpu_run(16, 20), cpu_run(37, 30, is_last_complete)))
    assert busy(profile) == [10, 20, 30]
    assert [each.seconds / US for each in profile.steps] == approx([14, 21, 31])
    assert [each.annotated_seconds / US for each in profile.steps] == approx([1, 1, 1])


def test_a_run_from_before_the_profile_belongs_to_no_step(load):
    runs = [cpu_run(2, 2), cpu_run(5, 10), cpu_run(16, 20), cpu_run(37, 30)]
    assert busy(load(on_cpu(UNBLOCKED, *runs))) == [10, 20, 30]


def test_a_step_whose_work_was_not_recorded_is_not_counted(load):
    profile = load(on_cpu(UNBLOCKED, cpu_run(5, 10), cpu_run(16, 10, is_complete=False)))
    assert profile.by()[0].seconds_per_step == approx(10 * US)
    assert "No work was recorded for 1 step" in profile.notes[0]


def test_a_launch_that_runs_nothing_does_not_shift_the_steps(load):
    python = [step(0, 0, 50), launch(1), launch(2), step(1, 50, 50), launch(51)]
    assert busy(load(on_cpu(python, cpu_run(5, 10), cpu_run(55, 20)))) == [10, 20]


def test_the_hosts_share_names_what_covers_it(load, tmp_path):
    python = [Event("epoch", 0, 300)]
    for at in (0, 150):
        python += [step(at, at, 100), Event("$data.py:3 read", at, 40), Event("load_batch", at, 40)]
        python += [Event("decode", at + 5, 10), Event("PjitFunction(step)", at + 45, 10)]
        python += [Event("ParseArguments", at + 46, 2), Event("log", at + 90, 40)]
    profile = load(on_cpu(python, cpu_run(50, 45), cpu_run(200, 45)))
    host, outside = profile.steps[1].host, profile.host_outside_steps
    expected = {"load_batch": 40 * US, "decode": 10 * US, "PjitFunction(step)": 5 * US, "log": 5 * US}
    assert (host.seconds, host.annotations) == (approx(55 * US), approx(expected))
    assert (outside.seconds, outside.annotations) == (approx(50 * US), approx({"log": 30 * US}))
    out = run("profile", tmp_path / "host.xplane.pb").out
    assert "55.0 us of the average step (55.0%), in load_batch (40.0 us), decode (10.0 us)" in out
    assert "50.0 us between one step and the next, in log (30.0 us)." in out
    fields = run("profile", tmp_path / "host.xplane.pb", "--json").json()
    assert fields["steps"][0]["host"]["annotations"]["load_batch"] == approx(40 * US)
    assert fields["host_in_steps"]["seconds"] == approx(110 * US)


@pytest.mark.parametrize("seed", range(5))
def test_idle_time_is_what_counting_each_microsecond_gives(load, seed):
    rng = random.Random(seed)
    first, second, marked = (
        sorted((rng.randrange(300), rng.randrange(1, 20)) for _ in range(8)) for _ in range(3)
    )
    devices = [
        plane(f"/device:GPU:{number}", {"Stream": [kernel("product", *span) for span in spans]})
        for number, spans in enumerate((first, second))
    ]
    host = plane("/host:CPU", {"python": [Event("load_batch", *span) for span in marked]})
    work, loading = ({t for at, n in spans for t in range(at, at + n)} for spans in (first + second, marked))
    idle = set(range(min(work), max(work))) - work
    found = load(b"".join(devices) + host).host_outside_steps
    assert found.seconds == approx(len(idle) * US)
    assert found.annotations.get("load_batch", 0) == approx(len(idle & loading) * US)


def test_a_tpus_work_is_set_against_the_hosts_clock(load):
    ops = [tpu_op("product", 50, 10), tpu_op("twice", 65, 10)]
    device = plane("/device:TPU:0", {"XLA Ops": ops}, nanoseconds=10**9)
    host = plane("/host:CPU", {"python": [step(0, 0, 100), Event("load_batch", 0, 55)]}, nanoseconds=10**9)
    (only,) = load(profiles.held() + device + host).steps
    assert (only.host.seconds, only.host.annotations) == (approx(80 * US), approx({"load_batch": 50 * US}))
