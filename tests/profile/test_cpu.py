"""What a CPU's events leave to be worked out: late ends, loops with no module, and which device ran what."""

import pytest
from pytest import approx

from support import profiles
from support.xplane import Event, cpu_end, cpu_op, plane, step

US = 1e-6
CHAIN = """HloModule step
body {
  v = (f32[8]) parameter(0)
  w = f32[8] get-tuple-element(v), index=0
  first = f32[8] negate(w)
  last = f32[8] tanh(first)
  ROOT next = (f32[8]) tuple(last)
}
test {
  u = (f32[8]) parameter(0)
  ROOT go = pred[] constant(true)
}
ENTRY main {
  x = f32[8] parameter(0)
  early = f32[8] copy(x)
  view = f32[8] bitcast(early)
  state = (f32[8]) tuple(view)
  loop = (f32[8]) while(state), condition=test, body=body
  part = f32[8] get-tuple-element(loop), index=0
  user = f32[8] sine(part)
  apart = f32[8] cosine(x)
  ROOT both = (f32[8], f32[8]) tuple(user, apart)
}
"""
TASK = "ThreadpoolListener::StartRegion"


def whole(name, start, duration):
    """An instruction that ends with its event."""
    return Event(name, start, duration, {"hlo_op": name, "program_id": 1, "device_ordinal": 0})


def unnumbered(name, start, duration):
    return Event(name, start, duration, {"hlo_op": name, "program_id": 1})


def totals(load, *threads, module=CHAIN):
    held = profiles.held(module) if module else b""
    profile = load(held + plane("/host:CPU", {f"pool {n}": events for n, events in enumerate(threads)}))
    return {op.name: (round(op.seconds / US), round(op.self_seconds / US)) for op in profile.ops}


@pytest.mark.parametrize(("other", "seconds"), [("loop", 10), ("apart", 111)])
def test_an_instruction_has_ended_once_a_user_starts_but_not_once_another_does(load, other, seconds):
    found = totals(load, [cpu_op("early", 0, 1, 1)], [whole(other, 10, 100), cpu_end("early", 111, 1)])
    assert found["early"] == (seconds, seconds)


def test_the_last_of_a_body_has_ended_with_the_next_trip_or_the_loops_user(load):
    trips = [whole("first", 1, 4), cpu_op("last", 5, 1, 2), whole("first", 10, 4), cpu_op("last", 14, 1, 3)]
    ends = [cpu_end("loop", 70, 1), cpu_end("last", 71, 3), cpu_end("last", 72, 2)]
    found = totals(load, [cpu_op("loop", 0, 6, 1), *trips, whole("user", 20, 50), *ends])
    assert found == {"loop": (20, 1), "first": (8, 8), "last": (11, 11), "user": (50, 50)}


def test_a_loop_has_ended_once_its_body_is_over_and_another_starts(load):
    events = [cpu_op("loop", 0, 1, 1), whole("first", 2, 8), whole("apart", 11, 50), cpu_end("loop", 62, 1)]
    assert totals(load, events)["loop"] == (11, 3)


@pytest.mark.parametrize("module", [CHAIN, None], ids=["module", "none"])
@pytest.mark.parametrize(("tasks", "seconds"), [([8], 10), ([8, 61], 70)])
def test_an_instruction_has_ended_once_the_task_that_ends_it_runs_another(load, module, tasks, seconds):
    events = [*(Event(TASK, at) for at in tasks), whole("apart", 10, 50), cpu_end("early", 70, 1)]
    events.sort(key=lambda event: event.start)
    assert totals(load, [cpu_op("early", 0, 1, 1)], events, module=module)["early"] == (seconds, seconds)


def test_an_instruction_has_ended_with_its_run(load):
    wait = Event("ThunkExecutor::Execute (wait for completion)", 0, 10, {"run_id": 1, "device_ordinal": 0})
    assert totals(load, [wait], [cpu_op("early", 1, 2, 1), cpu_end("early", 30, 1)])["early"] == (9, 9)


@pytest.mark.parametrize("name", ["while.3", "cond.3"])
def test_with_no_module_a_body_still_counts_once(load, name):
    found = totals(load, [whole(name, 0, 30), whole("first", 1, 9)], [whole("last", 10, 15)], module=None)
    assert found == {name: (30, 6), "first": (9, 9), "last": (15, 15)}


@pytest.mark.parametrize(
    "second",
    [
        {"b": [unnumbered("loop", 0, 20), unnumbered("first", 1, 18)]},
        {
            "tf_XLATfrtCpuClient/1": [Event("TfrtCpuExecutable::ExecuteHelper", 0, 1)],
            "b": [unnumbered("loop", 21, 20), unnumbered("first", 22, 18)],
        },
    ],
    ids=["at-once", "in-turn"],
)
def test_devices_that_are_not_told_apart_get_no_figures(load, second):
    lines = {"python": [step(0, 0, 50)], "a": [unnumbered("loop", 0, 20), unnumbered("first", 1, 18)]}
    profile = load(profiles.held(CHAIN) + plane("/host:CPU", lines | second))
    assert [(it.self_seconds / US, it.seconds_per_step) for it in profile.by()] == [
        (approx(36), None),
        (approx(4), None),
    ]
    assert (profile.devices, profile.ops[0].by_device) == ((), {})
    assert "which CPU device" in profile.notes[0]


def test_a_loop_whose_body_was_not_recorded_says_so(load):
    (note,) = load(profiles.held(CHAIN) + plane("/host:CPU", {"a": [whole("loop", 0, 20)]})).notes
    assert note.endswith("the time of its body: loop.")


def test_one_device_needs_no_number(load):
    lines = {"python": [step(0, 0, 50)], "a": [unnumbered("loop", 0, 20), unnumbered("first", 1, 18)]}
    assert load(profiles.held(CHAIN) + plane("/host:CPU", lines)).by()[0].seconds_per_step == approx(18 * US)
