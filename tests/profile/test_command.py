"""`hlofast profile`, two profiles side by side, and the other commands on a profile."""

import re

import pyarrow.parquet
import pytest
from pytest import approx

import hlofast
from hlofast.profile import compare
from support import needs, profiles
from support.command import run
from support.xplane import Event, kernel, modules, plane

EXAMPLE = needs.ROOT / "examples/train_step.xplane.pb"
# Another module's name, and the names of the product and the sum the other way round.
SWAP = {"product": "twice", "twice": "product", "HloModule step": "HloModule renamed"}
RENAMED = re.sub("|".join(SWAP), lambda found: SWAP[found[0]], profiles.STEP)


@pytest.fixture
def file(tmp_path):
    def write(data):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.xplane.pb"
        path.write_bytes(data)
        return path

    return write


def test_the_table_and_the_json_say_the_same(file):
    path = file(profiles.gpu())
    out = run("profile", path, "--peak-flops", "1 GFLOP/s").out
    assert (
        "Slowest device: GPU:1" in out and "22.0 us exposed (36.7% of its busy time), 18.0 us hidden" in out
    )
    assert re.search(
        r"52.0 us +33.3% +13.0 us +4 +83.7 M \(8.4%\) .* 32.0 us GPU:1 +product +dot fusion +m.py:1", out
    )
    row = run("profile", path, "--json", "--peak-flops", "1e9").json()["rows"][1]
    assert (row["name"], row["count"], row["flops"]) == ("product", 4, 4 * 1088)
    assert row["share_of_peak_flops"] == approx(4 * 1088 / 52e-6 / 1e9)


@pytest.mark.parametrize(
    ("key", "row"),
    [
        ("kind", r"80.0 us .* all-reduce"),
        ("scope", r"52.0 us .* f/mlp"),
        ("source", r"24.0 us .* m.py:3"),
        ("module", r"156 us .* step\(1\)"),
        ("step", r"train 1 +100 us +70.0 us +GPU:1 +30.0 us +22.0 us +8.00 us +12.0 us"),
        ("device", r"60.0 us +32.0 us +28.0 us +12.0 us +GPU:0"),
        ("kernel", "All the time has an instruction"),
    ],
)
def test_each_way_to_group(file, key, row):
    assert re.search(row, run("profile", file(profiles.gpu()), "--by", key).out)


def test_rows_go_to_parquet(file, tmp_path):
    assert run("profile", file(profiles.tpu()), "-o", tmp_path / "ops.parquet").code == 0
    row = pyarrow.parquet.read_table(tmp_path / "ops.parquet").to_pylist()[0]
    assert (row["program_id"], row["name"], row["seconds"]) == (profiles.TPU_ID, "product", approx(1e-5))


@pytest.mark.parametrize("key", ["instruction", "module", "kernel", "step", "device"])
def test_names_cannot_act_on_the_terminal(file, key):
    evil = "\x1b[2J\n"
    events = [kernel(evil, 0, 1, module=evil), Event(evil, 2, 1)]
    devices = [plane(f"/device:GPU:{n}{evil}", {"Stream": events}, {"device_vendor": evil}) for n in (0, 1)]
    host = plane("/host:CPU", {"python": [Event(evil, 0, 9, {"step_num": 0})]})
    code, out, _ = run("profile", file(b"".join(devices) + host), "--by", key)
    assert code == 0 and "\x1b" not in out and r"\x1b[2J\n" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--peak-flops", "989"], "such as 989T"),
        (["--depth", "1"], "--by scope"),
        (["-m", "absent"], "jit_train_step"),
        ([EXAMPLE, "--by", "step"], "compared"),
        (["-o", "rows.csv"], "Parquet"),
    ],
)
def test_a_mistake_is_named(words, message):
    code, out, err = run("profile", EXAMPLE, *words)
    assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize("per", ["step", "run"])
def test_what_got_slower_is_matched_by_structure_whatever_the_names_and_steps(file, per):
    device = profiles.gpu_device(product=25, names=("begin", "twice", "product"), steps=3)
    before = file(profiles.gpu())
    after = file(profiles.held(RENAMED) + device + (profiles.gpu_host(3) if per == "step" else b""))
    comparison = compare(hlofast.load_profile(before), hlofast.load_profile(after))
    first, *others = comparison.shifts
    assert (comparison.per, first.before.name, first.after.name) == (per, "product", "twice")
    assert (first.before_seconds, first.after_seconds) == approx((13e-6, 25e-6))
    assert [shift.change for shift in others] == approx([0, 0])
    assert re.search(r"\+12.0 us +13.0 us +25.0 us +product -> twice", run("profile", before, after).out)
    assert run("profile", before, after, "--by", "source", "--json").json()["rows"][0]["name"] == "m.py:1"


def test_what_has_no_match_is_new_or_removed_and_what_has_no_instruction_is_left_out(file):
    changed = profiles.held(profiles.STEP.replace("add(v, v)", "tanh(v)"))
    copy = plane("/device:GPU:7", {"Stream": [Event("MemcpyH2D", 0, 8)]})
    before, after = (
        file(profiles.held() + profiles.gpu_device()),
        file(changed + profiles.gpu_device() + copy),
    )
    out = run("profile", before, after).out
    assert (
        "twice (new)" in out and "twice (removed)" in out and "0.0% of the time before and 10.0% after" in out
    )


def _compared(file, before, after):
    return compare(hlofast.load_profile(file(before)), hlofast.load_profile(file(after)))


@pytest.mark.parametrize("held", [(True, False), (False, True), (False, False)])
def test_a_program_without_its_module_is_matched_by_its_names(file, held):
    before, after = (
        (profiles.held() if has_module else b"") + profiles.gpu_device(product=time) + profiles.gpu_host()
        for has_module, time in zip(held, (10, 25), strict=True)
    )
    comparison = _compared(file, before, after)
    assert [shift.change for shift in comparison.shifts] == approx([15e-6, 0, 0])
    assert next(iter(comparison.by("source"))) == ("m.py:1" if any(held) else "")


@pytest.mark.parametrize("names", [("begin", "product", "other"), ("begin", "product", "command_buffer_1")])
@pytest.mark.parametrize("order", [1, -1])
def test_no_change_is_shown_that_may_come_from_time_without_instructions(file, names, order):
    module = profiles.held() if "command_buffer_1" in names else b""
    pair = [profiles.held() + profiles.gpu_device(), module + profiles.gpu_device(names=names)]
    comparison = _compared(file, *(each + profiles.gpu_host() for each in pair[::order]))
    assert [shift.change for shift in comparison.shifts] == approx([0, 0] if module else [])
    assert comparison.left_out == approx((6 / 36, 6 / 36) if module else (1, 1))


@pytest.mark.parametrize(
    "command", ["stats", "collectives", "top", "flops", "check", "fmt", "strip", "shapes"]
)
def test_other_commands_take_a_profile_or_its_folder(file, command):
    path = file(modules({3: hlofast.parse(profiles.STEP), 5: hlofast.parse(RENAMED)}))
    by_name, by_number = run(command, path, "-m", "step"), run(command, path.parent, "-m", "3")
    assert (by_name.code, by_name.out) == (0, by_number.out) and "renamed" not in by_name.out
    assert "has no module '4'" in run(command, path, "-m", "4").err


def test_memory_has_the_buffer_assignment_that_a_profile_holds():
    assert hlofast.analysis.memory(hlofast.load(EXAMPLE)).exact
    assert run("memory", EXAMPLE).code == 0


def test_the_commands_for_folders_take_the_modules_of_a_profile(file, tmp_path):
    path = file(modules({3: hlofast.parse(profiles.STEP), 5: hlofast.parse(RENAMED)}))
    listed = run("ls", path, "--json").json()["stages"]
    assert [(each["program_id"], each["module_name"]) for each in listed] == [(3, "step"), (5, "renamed")]
    for words, names in (([], {"step", "renamed"}), (["-m", "5"], {"renamed"})):
        assert run("table", path, "-o", tmp_path / "all.parquet", *words).code == 0
        assert set(pyarrow.parquet.read_table(tmp_path / "all.parquet")["module"].to_pylist()) == names
    assert "has no stages" in run("history", path, "product").err
