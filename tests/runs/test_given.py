"""`--library`, `--trips` and `--kernel`, which say what a dump does not."""

import pytest

import hlofast
from support import corpus, profiles
from support.command import run
from support.xplane import kernel, plane

MIB = 1 << 20
FLAX = corpus.meaning("library-frame")
BEFORE, AFTER = (corpus.meaning(f"diff-uncounted/{side}") for side in ("before", "after"))
PRODUCT = 2 * 1024 * 512 * 512


def written(path, text):
    path.write_text(text)
    return path


def codes(answer):
    return [note["code"] for note in answer["notes"]]


@pytest.fixture
def endless(tmp_path):
    """Each trip sends 7/4 of 512 KiB."""
    text = corpus.meaning("lint-unknown-loop").read_text().replace("and(lt, on)", "or(lt, on)")
    return written(tmp_path / "endless.hlo", text)


def test_a_library_of_ones_own_is_passed_over(tmp_path):
    own = written(
        tmp_path / "own.hlo", FLAX.read_text().replace("/venv/lib/python3.13/site-packages/flax", "/acme")
    )
    assert list(run("flops", own, "--by", "source", "--json").json()["shares"]) == [
        "/acme/nnx/nn/linear.py:422"
    ]
    shares = run("flops", own, "--by", "source", "--library", "acme/nnx", "--json").json()["shares"]
    assert shares == {"/home/dev/app/model.py:18": 2 * 512**3, "/home/dev/app/model.py:19": 2 * 512**3}
    for question in (["top", own], ["show", own, "up"]):
        answer = run(*question, "--library", "/acme", "--json").json()
        row = next((row for row in answer.get("tensors", ()) if row["source"]), answer)
        assert (row["source"][0]["file"], row["library"][0]["line"]) == ("/home/dev/app/model.py", 422)


def test_a_profile_takes_libraries(tmp_path):
    text = FLAX.read_text().replace("/venv/lib/python3.13/site-packages/flax", "/acme")
    device = plane("/device:GPU:0", {"Stream #1(Compute)": [kernel("up", 0, 10)]})
    (path := tmp_path / "host.xplane.pb").write_bytes(profiles.held(text) + device)
    assert "linear.py:422" in run("profile", path, "--by", "source").out
    assert "model.py:18" in run("profile", path, "--by", "source", "--library", "acme").out


@pytest.mark.parametrize("words", [["200"], ["loop=200"], ["loop=200", "--trips", "3"]])
def test_trips_make_a_total_exact(endless, words):
    open_ended = run("collectives", endless, "--json").json()
    assert open_ended["certainty"]["total_wire_bytes"] == "at least"
    assert "--trips" in run("collectives", endless).out
    given = run("collectives", endless, "--trips", *words, "--json").json()
    assert (given["total_wire_bytes"], given["certainty"]["total_wire_bytes"]) == (175 * MIB, "exact")
    assert "exposed-collective: 175.0 MiB." in run("lint", endless, "--trips", *words).out


def test_a_kernels_cost_holds_for_both_sides_of_a_diff():
    assert run("diff", BEFORE, AFTER, "--json").json()["totals"]["flops"] == [PRODUCT, None]
    answer = run("diff", BEFORE, AFTER, "--kernel", f"tpu_custom_call={2 * PRODUCT},1GiB", "--json").json()
    assert answer["totals"]["flops"] == [PRODUCT, 2 * PRODUCT]
    assert answer["totals"]["bytes_accessed"][1] == 1 << 30
    assert codes(answer) == []
    assert hlofast.open(BEFORE, kernels={"y": 5}).diff(AFTER).to_dict()["totals"]["flops"][1] == 5


def test_what_fits_no_program_is_told(tmp_path):
    for number, path in enumerate((BEFORE, AFTER)):
        written(tmp_path / f"module_000{number}.jit_mix.cpu_after_optimizations.txt", path.read_text())
    answer = run("flops", tmp_path, "--kernel", "pallas_call=2.5T", "--json").json()
    assert (answer["flops"], answer["is_complete"]) == (25 * 10**11, True)
    assert "not-assumed" not in codes(answer)
    at_stage = run("flops", tmp_path, "--stage", "after_opt", "--kernel", "pallas_call=2.5T", "--json").json()
    assert at_stage["flops"] == answer["flops"]
    out = run("flops", tmp_path, "--kernel", "palas=2.5T", "--trips", "f.py:3=9").out
    assert "no program of this answer has a custom call 'palas'" in out
    assert "no program of this answer has a loop of unknown length at 'f.py:3'" in out


@pytest.mark.parametrize(
    ("option", "value"),
    [("--trips", "-1"), ("--trips", "a=b"), ("--trips", "9" * 30), ("--kernel", "5"), ("--kernel", "a=1,b")],
)
def test_a_bad_value_is_refused(option, value):
    code, out, err = run("flops", AFTER, f"{option}={value}")
    assert (code, out) == (2, "") and ("is not a" in err or "must be" in err)


def test_an_open_run_takes_no_more():
    with pytest.raises(ValueError, match="open already"):
        hlofast.open(hlofast.open(FLAX), trips=3)


def test_lint_does_not_add_up_the_findings_of_exclusive_branches(tmp_path):
    text = corpus.meaning("switch-branches").read_text()
    for line in (1, 2):
        text = text.replace(f"channel_id={line},", f'metadata={{source_file="m.py" source_line={line}}},')
    out = run("lint", written(tmp_path / "m.hlo", text.replace(" use_global_device_ids=true,", ""))).out
    assert "exposed-collective: at most 14.0 MiB." in out and "2 findings" in out
