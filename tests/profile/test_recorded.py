"""Profiles that JAX recorded, against XProf's answers, JAX's own reader and the modules' run counts."""

import json
import re
import subprocess
import sys
from collections import Counter

import pytest
from pytest import approx

import hlofast
from hlofast import analysis
from support import needs

EXAMPLE = needs.ROOT / "examples/train_step.xplane.pb"

RECORD = """
import json, sys
import jax, jax.numpy as jnp

def f(x, big):
    x = jax.lax.fori_loop(0, 5, lambda _, x: jnp.tanh(x @ x), x)
    order = jnp.argsort(jnp.cumsum(x, 0), 1)
    slow = jnp.sort(big)  # planted
    return order, slow

arguments = jnp.ones((64, 64)), jax.random.normal(jax.random.key(0), (150_000,))
compiled = jax.jit(f).lower(*arguments).compile()
jax.block_until_ready(compiled(*arguments))
with jax.profiler.trace(sys.argv[1]):
    for number in range(3):
        with jax.profiler.StepTraceAnnotation("step", step_num=number):
            jax.block_until_ready(compiled(*arguments))

planes = jax.profiler.ProfileData.from_file(sys.argv[2]).planes
events = [event for plane in planes for line in plane.lines for event in line.events]
print(json.dumps([(event.name, event.start_ns, event.duration_ns, dict(event.stats)) for event in events]))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A new profile, and the example's events as JAX reads them."""
    needs.jaxlib()
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "program.py").write_text(RECORD)
    command = [sys.executable, folder / "program.py", folder, EXAMPLE]
    done = subprocess.run(command, capture_output=True, check=True, timeout=300)
    return hlofast.load_profile(folder), json.loads(done.stdout)


def assert_counts(profile, steps, devices):
    runs = {it.instruction: it.executions for each in profile.modules.values() for it in analysis.walk(each)}
    assert (len(profile.steps), len(profile.devices), profile.unattributed) == (steps, devices, ())
    assert [op.count for op in profile.ops] == [steps * devices * runs[op.instruction] for op in profile.ops]


def test_counts_are_steps_by_devices_by_executions(recorded):
    assert_counts(recorded[0], 3, 1)


def test_the_example_has_all_the_runs_and_flops_of_its_module():
    profile = hlofast.load_profile(EXAMPLE)
    assert_counts(profile, 2, 8)
    (module,) = profile.modules.values()
    # A loop of known length does not run its condition.
    assert sum(op.flops or 0 for op in profile.ops) == approx(16 * analysis.flops(module), abs=16 * 10)


def test_a_planted_slow_line_comes_first(recorded):
    line = next(number for number, text in enumerate(RECORD.splitlines(), 1) if "planted" in text)
    assert recorded[0].by("source")[0].name.endswith(f"program.py:{line}")


def test_times_lie_between_the_events_and_the_ends_that_jax_reads(recorded):
    events, least, most = recorded[1], Counter(), Counter()
    ends = {stats["_c"]: at + length for name, at, length, stats in events if name.startswith("end: ")}
    for _, at, length, stats in events:
        if "hlo_op" in stats:
            least[stats["hlo_op"]] += length / 1e9
            most[stats["hlo_op"]] += max(length, ends.get(stats["_p"], 0) - at) / 1e9
    times = {op.name: op.seconds for op in hlofast.load_profile(EXAMPLE).ops}
    assert times.keys() == most.keys()
    assert all(least[name] - 1e-12 <= time <= most[name] + 1e-12 for name, time in times.items())


def test_the_example_names_no_machine():
    assert not re.search(rb"/(?:home|root|tmp|usr|work|Users)/|site-packages", EXAMPLE.read_bytes())


def test_every_time_that_xprof_gives_is_matched_and_has_its_instruction():
    folder = needs.shared("corpus/profiles")
    for file, rows in json.loads((folder / "answers.json").read_text()).items():
        ops = {(str(op.program_id), op.name): op for op in hlofast.load_profile(folder / file).ops}
        assert len(ops) == len(rows)
        for row in rows:
            op = ops[row["program_id"], row["name"]]
            assert (op.instruction.name, op.count) == (row["name"], row["occurrences"])
            assert op.seconds * 1e6 == approx(row["total_us"], rel=1e-9)
