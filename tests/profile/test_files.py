"""What can be opened as a profile, where its modules come from, and what is refused."""

import contextlib
import gzip
import pickle
import random
import re

import pytest
from pytest import approx

import hlofast
from hlofast import ParseError, load_profile
from support import profiles
from support.xplane import Event, modules, plane, put

OTHER = profiles.STEP.replace("HloModule step", "HloModule other")


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def test_a_folder_gives_every_host_of_its_newest_profile(tmp_path):
    runs = tmp_path / "plugins/profile"
    written(runs / "2026_01_01/a.xplane.pb", profiles.cpu())
    written(runs / "2026_01_02/a.xplane.pb", profiles.gpu())
    written(runs / "2026_01_02/a.xplane.pb.gz", gzip.compress(profiles.gpu()))
    written(
        runs / "2026_01_02/b.xplane.pb.gz", gzip.compress(profiles.gpu_device(0, 30) + profiles.gpu_host())
    )
    profile = load_profile(tmp_path)
    assert [device.name for device in profile.devices] == ["a/GPU:0", "a/GPU:1", "b/GPU:0"]
    assert (profile.slowest_device.name, len(profile.steps), profile.unattributed) == ("b/GPU:0", 2, ())
    assert next(op.seconds for op in profile.ops if op.name == "product") == approx(112e-6)
    assert "holds 2 profiles" in profile.notes[0]


def test_hosts_may_give_one_number_to_different_modules(tmp_path):
    written(tmp_path / "a.xplane.pb", profiles.held() + profiles.gpu_device())
    written(tmp_path / "b.xplane.pb", profiles.held(OTHER) + profiles.gpu_device())
    owners = {(*op.by_device, op.instruction.module.name) for op in load_profile(tmp_path).ops}
    assert owners == {("a/GPU:0", "step"), ("b/GPU:0", "other")}


def test_a_dump_supplies_a_missing_module_only_if_it_fits(tmp_path):
    bare = written(tmp_path / "bare.xplane.pb", profiles.gpu_device())

    def stage(number, text):
        return written(tmp_path / f"dump/module_{number:04}.step.gpu_after_optimizations.txt", text)

    def joined(dump):
        profile = load_profile(bare, dump)
        return {op.instruction is not None for op in profile.ops}, " ".join(profile.notes)

    stage(2, profiles.STEP.replace("twice", "doubled"))
    assert joined(tmp_path / "dump")[0] == {False}
    assert "another compilation" in joined(tmp_path / "dump")[1]
    assert joined(stage(3, profiles.STEP))[0] == joined(tmp_path / "dump")[0] == {True}
    stage(4, profiles.STEP.replace("8,8", "9,9"))
    assert joined(tmp_path / "dump")[0] == {False}
    stage(1, profiles.STEP)
    assert "module_0001" in joined(tmp_path / "dump")[1]
    assert joined(hlofast.parse(profiles.STEP))[0] == {True}
    assert joined(hlofast.parse(OTHER))[0] == {False}


def test_only_the_modules_that_are_wanted_are_decoded(tmp_path):
    broken = plane("/host:metadata", listed=[Event("broken(9)", shared={"Hlo Proto": b"\x0a\x7f"})])
    path = written(tmp_path / "renamed.bin", profiles.gpu() + broken)
    assert hlofast.load(path, module="step").name == hlofast.load(path, module=1).name == "step"
    assert len(load_profile(path).ops) == 3
    with pytest.raises(ParseError, match=r"several modules.*1 \(step\), 9 \(broken\)"):
        hlofast.load(path)


def test_a_module_that_cannot_be_read_leaves_its_times(tmp_path):
    broken = plane("/host:metadata", listed=[Event("step(1)", shared={"Hlo Proto": b"\x0a\x7f"})])
    profile = load_profile(written(tmp_path / "p", broken + profiles.gpu_device()))
    assert (len(profile.ops), profile.unattributed[0].reason) == (3, "no-module")
    assert "cannot be read" in profile.notes[0]


def test_a_profile_with_no_events_still_has_its_modules(tmp_path):
    path = written(tmp_path / "p", modules({4: hlofast.parse(OTHER)}))
    assert hlofast.load(path).name == load_profile(path).modules[4].name == "other"


def test_a_profile_pickles_with_its_instructions_and_idle_modules(tmp_path):
    data = profiles.gpu() + modules({4: hlofast.parse(OTHER)})
    profile = load_profile(written(tmp_path / "p", data))
    copy = pickle.loads(pickle.dumps(profile))
    assert (copy.steps, copy.devices, copy.modules[4].name) == (profile.steps, profile.devices, "other")
    assert [op.instruction for op in copy.ops] == [
        copy.modules[1].instructions[op.name] for op in profile.ops
    ]
    assert [shift.change for shift in hlofast.profile.compare(profile, copy).shifts] == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.trace.json.gz", gzip.compress(b'{"displayTimeUnit":"ns","traceEvents":[{}]}'), "use a.xplane.pb"),
        ("a.xplane.pb", b"", "empty"),
        ("a.xplane.pb", profiles.gpu()[:-9], "cut short"),
        ("a.xplane.pb", put(1, put(2, "/host:CPU") + b"\x0f"), "damaged at byte 13"),
        ("a.xplane.pb", put(1, put(2, "/device:GPU:0") + put(3, put(4, put(1, 5)))), "does not list"),
        ("a.xplane.pb", hlofast.parse(OTHER).to_proto(), "not a profile"),
        ("a.hlo", OTHER, "not a profile"),
    ],
    ids=range(7),
)
def test_what_is_no_sound_profile_is_refused_with_its_cause(tmp_path, name, data, message):
    with pytest.raises(ParseError, match=f"{re.escape(name)}: error: .*{message}"):
        load_profile(written(tmp_path / name, data))


def test_a_cut_anywhere_inside_a_plane_is_noticed(tmp_path):
    data = profiles.gpu_device()
    for length in range(1, len(data), 3):
        with pytest.raises(ParseError, match="cut short"):
            load_profile(written(tmp_path / "a.xplane.pb", data[:length]))


@pytest.mark.parametrize("make", [profiles.gpu, profiles.tpu, profiles.cpu])
@pytest.mark.filterwarnings("ignore::hlofast.UnknownSyntaxWarning")
def test_damage_gives_an_error_or_an_answer_that_adds_up(tmp_path, make):
    rng, sound = random.Random(0), make()
    for _ in range(200):
        data = bytearray(sound)
        data[rng.randrange(len(data))] = rng.randrange(256)
        with contextlib.suppress(ParseError):
            profile = load_profile(written(tmp_path / "a.xplane.pb", data))
            attributed = sum(op.self_seconds for op in profile.ops if op.instruction)
            assert attributed + sum(gap.seconds for gap in profile.unattributed) == approx(
                profile.self_seconds
            )
