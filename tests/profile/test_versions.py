"""One training step, as several versions of JAX, TensorFlow and PyTorch/XLA dump and profile it."""

import json
import re

import pytest
from pytest import approx

import hlofast
from hlofast import analysis
from support import corpus
from support.command import run

JAX = ["jax-0.4.30", "jax-0.4.38", "jax-0.6.2", "jax-0.8.1", "jax-0.12.1"]
ALL = [*JAX, "tensorflow-2.22.1", "torch-xla-2.8.0"]
WITHOUT_DEVICE_NUMBERS = JAX[:3]


def place_of(version, text):
    script = corpus.OWN / "versions" / f"record_{version.partition('-')[0]}.py"
    line = next(number for number, it in enumerate(script.read_text().splitlines(), 1) if text in it)
    return f"{script.name}:{line}"


@pytest.mark.parametrize("version", ALL)
def test_the_planted_slow_line_comes_first(unpacked, version):
    profile = hlofast.load_profile(unpacked / version / "trace.xplane.pb")
    assert (profile.ops[0].kind, profile.unattributed) == ("sort", ())
    assert profile.ops[0].count == (6 if version in JAX else 3)
    if version.startswith("tensorflow"):
        assert profile.by("scope")[0].name == "sort" and "--by scope" in profile.notes[0]
    else:
        assert profile.by("source")[0].name.endswith(place_of(version, "# planted"))


@pytest.mark.parametrize("version", JAX)
def test_a_profiles_module_has_the_right_lines(unpacked, version):
    """JAX 0.8.1 gives the right lines beside the wrong stacks."""
    (op,) = (
        op for op in hlofast.load_profile(unpacked / version / "trace.xplane.pb").ops if op.is_communication
    )
    frame = op.instruction.source[0]
    assert op.source == f"{frame.file}:{frame.line}" == "/project/" + place_of(version, "hidden.sum")


@pytest.mark.parametrize(
    ("version", "name"), [*((it, "trace") for it in ALL), *((it, "unblocked") for it in JAX)]
)
def test_no_instruction_takes_longer_than_its_step(unpacked, version, name):
    profile = hlofast.load_profile(unpacked / version / f"{name}.xplane.pb")
    per_step = [group.seconds_per_step for group in profile.by()]
    mean_step = sum(step.seconds for step in profile.steps) / 3
    if version in WITHOUT_DEVICE_NUMBERS:
        assert (profile.devices, set(per_step)) == ((), {None})
    else:
        assert mean_step / 3 < max(per_step) <= mean_step
        assert [len(step.devices) for step in profile.steps] == [2 if version in JAX else 1] * 3


@pytest.mark.parametrize("version", ALL)
def test_loading_a_batch_is_the_hosts_share(unpacked, version):
    for step in hlofast.load_profile(unpacked / version / "trace.xplane.pb").steps:
        name, seconds = next(iter(step.host.annotations.items()))
        assert name == "load_batch" and 0.03 <= seconds <= step.host.seconds < step.seconds


@pytest.mark.parametrize("version", ALL)
def test_the_dump_has_the_products_and_the_memory_of_the_program(unpacked, version):
    folder = unpacked / version
    (compilation,) = hlofast.open(folder / "dump").compilations
    # Four products of 16 x 64 x 64 on each device; the sort counts as n log n comparisons.
    dots = sum(
        visit.executions for visit in analysis.walk(compilation.module) if visit.instruction.opcode == "dot"
    )
    assert dots == 4
    assert run("flops", folder / "dump", "--json").json()["flops"] == approx(
        4 * 2 * 16 * 64 * 64 + 200_000 * 19, rel=0.15
    )
    memory = run("memory", folder / "dump", "--json").json()
    assert memory["certainty"]["peak_bytes"] == "exact"
    if version in JAX:
        assert memory["allocated_bytes"] == approx(
            sum(json.loads((folder / "answers.json").read_text()).values()), abs=256
        )


@pytest.mark.parametrize("version", ALL)
def test_the_dump_is_listed_sound_and_equal_to_itself(unpacked, version):
    dump = unpacked / version / "dump"
    assert len(run("ls", dump, "--json").json()["stages"]) == 2
    assert [run(*words).code for words in (["check", dump], ["lint", dump], ["diff", dump, dump])] == [
        0,
        0,
        0,
    ]


def test_the_files_name_no_machine(unpacked):
    for path in unpacked.glob("*/**/*.*"):
        assert path.is_dir() or not re.search(rb"/(?:home|root|tmp|usr|work|Users)/", path.read_bytes())
