"""A check covers every program, and passes only on what it saw."""

import pytest

import hlofast
from support import command, needs
from support.dumps import MIB, codes, negation, product, write


def exit_codes(*words):
    """As it is, and with what is incomplete allowed."""
    return command.run(*words).code, command.run(*words, "--allow-incomplete").code


def test_a_budget_is_held_against_what_xla_allocates(runs):
    found = hlofast.open("budget-gaps").memory(budget="11GiB").to_dict()
    # The sum of the allocations that the assignment lists.
    assert found["allocated_bytes"] == 12_168_265_728 and found["peak_bytes"] < 11 << 30
    assert (found["verdict"], found["over_budget"]) == ("fail", True)
    assert hlofast.open("budget-gaps").memory(budget=12_168_265_728).verdict == "pass"


@pytest.mark.parametrize(
    ("budget", "margin", "verdict"),
    [(20 * MIB - 1, None, "fail"), (20 * MIB, None, "unknown"), (31 * MIB - 1, None, "unknown"),
     (31 * MIB, None, "pass"), (22 * MIB, 10, "pass"), (22 * MIB - 1, 10, "unknown")],
)  # fmt: skip
def test_an_estimate_passes_only_with_its_margin(tmp_path, budget, margin, verdict):
    options = {} if margin is None else {"margin": margin}
    answer = hlofast.open(write(tmp_path, 0, negation("m", 10))).memory(budget=budget, **options)
    assert (answer.verdict, bool(answer)) == (verdict, verdict == "pass")
    assert verdict == "fail" or f"margin of {margin or 55}%" in str(answer)


def test_the_margin_holds_for_a_program_that_is_not_the_hungriest(runs):
    write(runs / "budget-gaps", 1, negation("estimated", 5 * 1024))
    answer = hlofast.open("budget-gaps").memory(budget="12GiB")
    assert answer.verdict == "unknown" and "module_0001.estimated may not fit" in str(answer)


@pytest.mark.parametrize("name", ["cut-short.hlo", "unknown-callee.hlo"])
def test_a_budget_does_not_pass_on_what_was_not_seen(runs, name):
    assert exit_codes("memory", name, "--budget", "1GiB") == (2, 0)
    assert exit_codes("memory", name, "--budget", "1") == (1, 1)
    assert command.run("memory", name).code == 0


SPOILERS = {
    "cut": lambda folder: write(
        folder, 1, "HloModule bad, is_scheduled=true\n%f {\n  ROOT %p = f32[] parameter(0)\n}\n"
    ),
    "garbled": lambda folder: write(folder, 1, "HloModule bad\nENTRY main {\n  x = f32[4] para"),
    "unfinished": lambda folder: write(
        folder, 1, negation("bad", 0.01, scheduled=False), "before_optimizations"
    ),
    "riegeli": lambda folder: (folder / "module_0001.bad.cpu_after_optimizations.hlo.riegeli").touch(),
    "link": lambda folder: (folder / "module_0001.bad.cpu_after_optimizations.txt").symlink_to("absent"),
    "subfolder": lambda folder: write(folder / "bad", 1, negation("other", 0.01)),
    "several": lambda folder: (folder / "bad.hlo").write_text(negation("a", 0.01) + negation("b", 0.01)),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("words", [["memory", "--budget", "1GiB"], ["lint"]], ids=["budget", "lint"])
def test_one_program_that_is_not_seen_stops_a_check(tmp_path, words, spoiler):
    write(tmp_path, 0, negation("good", 0.1))
    assert exit_codes(*words, tmp_path) == (0, 0)
    SPOILERS[spoiler](tmp_path)
    assert exit_codes(*words, tmp_path) == (2, 0)
    outcome = command.run(*words, tmp_path)
    assert "bad" in outcome.out.partition("Incomplete: ")[2] and "bad" in outcome.err
    assert command.run(*words, tmp_path, "-m", "good").code == 0


def test_lint_covers_every_program(tmp_path):
    for number, (name, size) in enumerate([("small", 2), ("tiny", 0.5), ("large", 4)]):
        write(tmp_path, number, negation(name, size))
    found = command.run("lint", tmp_path, "--json")
    rows = [(row["program"], row["code"], row["bytes"]) for row in found.json()["findings"]]
    assert rows == [
        ("module_0002.large", "not-donated", 4 * MIB),
        ("module_0000.small", "not-donated", 2 * MIB),
    ]
    assert (found.code, found.json()["smaller"]) == (1, 1)
    assert "not-donated: 6.0 MiB." in command.run("lint", tmp_path).out
    assert hlofast.open(tmp_path).lint(min_bytes=4 * MIB).verdict == "fail"


def test_what_is_found_in_a_cut_text_is_no_verdict(tmp_path):
    whole = needs.ROOT / "examples/train_step.hlo"
    (tmp_path / "cut.hlo").write_text(whole.read_text().partition("ENTRY")[0])
    assert exit_codes("diff", whole, tmp_path / "cut.hlo") == (2, 1)
    assert exit_codes("lint", tmp_path / "cut.hlo", "--min-bytes", "0") == (2, 0)
    (tmp_path / "part.hlo").write_text("%x = f32[1048576] parameter(0)\nROOT %y = f32[1048576] add(%x, %w)")
    assert exit_codes("lint", tmp_path / "part.hlo") == (2, 1)
    assert exit_codes("check", tmp_path / "cut.hlo")[0] != 0


def test_check_covers_every_program(tmp_path):
    write(tmp_path, 0, negation("good", 1, body="".join(f"  c{n} = f32[] constant(0)\n" for n in range(9))))
    write(tmp_path, 1, negation("bad", 1).replace("negate(x)", "and(x, x)"))
    found = hlofast.open(tmp_path).check().to_dict()
    assert (found["verdict"], found["files"], len(found["faults"])) == ("fail", 2, 1)
    assert hlofast.open(tmp_path).check(module="good")


def statuses(before, after, **options):
    rows = hlofast.open(before).diff(after, **options).to_dict()["programs"]
    return {(row["before"], row["after"]): row["status"] for row in rows}


def test_diff_finds_the_program_that_grew(runs):
    outcome = command.run("diff", "folder-diff/before", "folder-diff/after", "--json")
    assert (outcome.code, outcome.json()["program"]) == (1, "module_0002.jit_eval_step")
    assert outcome.json()["totals"]["flops"] == [2 * 8 * 256**2, 2 * 8 * 4096**2]
    assert command.run("diff", "folder-diff/before", "folder-diff/after", "-m", "train").code == 0


def test_diff_pairs_programs_whatever_their_numbers(tmp_path):
    old = [
        negation("same", 1),
        negation("again", 1),
        negation("again", 2),
        product("grown", 8),
        negation("gone", 1),
    ]
    new = [
        negation("new", 1),
        negation("again", 2),
        product("grown", 16),
        negation("same", 1),
        negation("again", 1),
    ]
    for side, texts in (("a", old), ("b", new)):
        for number, text in enumerate(texts):
            write(tmp_path / side, number, text)
    assert statuses(tmp_path / "a", tmp_path / "b") == {
        ("module_0003.grown", "module_0002.grown"): "changed",
        ("module_0004.gone", None): "went",
        (None, "module_0000.new"): "came",
        ("module_0000.same", "module_0003.same"): "same",
        ("module_0001.again", "module_0004.again"): "same",
        ("module_0002.again", "module_0001.again"): "same",
    }
    assert statuses(tmp_path / "a", tmp_path / "b", module=0) == {
        ("module_0000.same", "module_0003.same"): "same"
    }
    assert hlofast.open(tmp_path / "a")["same"].diff(tmp_path / "b")
    assert hlofast.open(tmp_path / "a" / "module_0000.same.cpu_after_optimizations.txt").diff(tmp_path / "b")


def test_a_program_that_only_came_or_went_is_a_difference(tmp_path):
    for side in "ab":
        write(tmp_path / side, 0, negation("kept", 1))
    write(tmp_path / "b", 1, negation("new", 1))
    for first, second, word in (("a", "b", "1 came"), ("b", "a", "1 went")):
        outcome = command.run("diff", tmp_path / first, tmp_path / second)
        assert outcome.code == 1 and outcome.out.startswith(f"Programs: {word}, 1 stayed the same.")


def test_the_largest_change_is_shown_in_full(tmp_path):
    for side, sizes in (("a", (100, 8, 1)), ("b", (101, 2, 3))):
        for number, size in enumerate(sizes):
            write(tmp_path / side, number, negation("xyz"[number], size))
    assert hlofast.open(tmp_path / "a").diff(tmp_path / "b").to_dict()["program"] == "module_0001.y"


def test_hosts_and_numbered_names_are_paired(tmp_path):
    for side, hosts, suffix in (("a", ("pod-f", "pod-k"), 17), ("b", ("pod-c", "pod-x"), 23)):
        for size, host in enumerate(hosts, 1):
            write(tmp_path / side / host, 0, negation(f"SyncTensorsGraph.{suffix}", size))
    assert list(statuses(tmp_path / "a", tmp_path / "b").values()) == ["same", "same"]


def test_a_program_that_cannot_be_read_has_neither_gone_nor_stayed(tmp_path):
    for side in "ab":
        write(tmp_path / side, 0, negation("good", 1))
        write(
            tmp_path / side,
            1,
            negation("bad", 1).replace("negate(x)", "negate(x)" if side == "a" else "negate(y)"),
        )
    assert exit_codes("diff", tmp_path / "a", tmp_path / "b") == (2, 0)
    assert list(statuses(tmp_path / "a", tmp_path / "b").values()) == ["same"]


def with_table(folder, last, proto=True):
    """A stage whose text elides a constant, which its proto has."""
    body = f"  table = f32[12] constant({{{', '.join(['1'] * 11)}, {last}}})\n"
    module = hlofast.parse(negation("m", 48 / MIB, body=body).replace("negate(x)", "add(x, table)"))
    path = write(folder, 0, module.to_string())
    assert "{...}" in path.read_text()
    if proto:
        path.with_suffix(".hlo.pb").write_bytes(module.to_proto())
    return folder


def test_elided_constants_are_compared_in_the_protos(runs):
    assert exit_codes("diff", "elided-diff/before", "elided-diff/after") == (2, 0)
    one = with_table(runs / "one", 1)
    assert exit_codes("diff", one, with_table(runs / "same", 1)) == (0, 0)
    assert exit_codes("diff", one, with_table(runs / "bare", 1, proto=False)) == (2, 0)
    assert exit_codes("diff", runs / "bare", runs / "bare") == (0, 0)
    differing = hlofast.open(one).diff(with_table(runs / "other", 2))
    assert differing.is_complete and [each["what"] for each in differing.to_dict()["changes"]] == ["constant"]
    (runs / "same" / "module_0000.m.cpu_after_optimizations.hlo.pb").write_bytes(
        hlofast.parse(negation("m", 1)).to_proto()
    )
    assert codes(hlofast.open(one).diff(runs / "same")) == {"elided-constants"}


def test_diff_reports_the_chip_and_the_flags(tmp_path):
    for side, stage, flag in (("a", "sm_8.0", "xla_x: true\n"), ("b", "sm_9.0a", "")):
        write(tmp_path / side, 0, negation("m", 1), f"{stage}_gpu_after_optimizations")
        (tmp_path / side / "module_0000.m.debug_options").write_text(f'xla_dump_to: "{side}"\n{flag}')
    answer = hlofast.open(tmp_path / "a").diff(tmp_path / "b")
    assert answer.to_dict()["settings"] == {"chip": ["sm_8.0", "sm_9.0"], "xla_x": ["true", None]}
    assert str(answer) == "The chip changed: sm_8.0 -> sm_9.0.\nFlags changed: xla_x: true -> default."
