"""Choices among programs and files, on inputs where the wrong choice gives another answer."""

import shutil

import hlofast
from support import command, corpus, xplane
from support.dumps import MIB, codes, negation, write


def test_the_proto_of_another_module_does_not_supply_the_assignment(tmp_path):
    (proto,) = (corpus.OWN / "accelerators" / "gpu_decode").glob("*after_optimizations.hlo.pb.xz")
    text = write(tmp_path, 1, negation("jit_decode", 10))
    shutil.copy(proto, text.with_suffix(".hlo.pb.xz"))
    answer = hlofast.open(text).memory()
    assert (answer.to_dict()["peak_bytes"], answer.to_dict()["exact"]) == (20 * MIB, False)
    assert "mixed-runs" in codes(answer)


def test_the_most_time_is_not_the_most_instructions(tmp_path):
    slow = hlofast.parse(negation("slow", 1))
    busy = hlofast.parse(negation("busy", 1, body="  z = f32[262144] abs(x)\n"))
    kernels = [
        xplane.kernel("y", 0, 100, program_id=1, module="slow"),
        xplane.kernel("y", 200, 1, program_id=2, module="busy"),
        xplane.kernel("z", 300, 1, program_id=2, module="busy"),
    ]
    path = tmp_path / "host.xplane.pb"
    device = xplane.plane("/device:GPU:0", {"Stream #1(Compute)": kernels})
    path.write_bytes(xplane.modules({1: slow, 2: busy}) + device)
    assert hlofast.open(path).stats().to_dict()["name"] == "slow"


def test_namesakes_that_changed_are_paired_by_their_arguments(tmp_path):
    for number, (before, after) in enumerate([(1, 4), (4, 1)]):
        write(tmp_path / "before", number, negation("step", before))
        write(tmp_path / "after", number, negation("step", after).replace("negate", "abs"))
    programs = hlofast.open(tmp_path / "before").diff(tmp_path / "after").to_dict()["programs"]
    assert sorted((each["before"], each["after"]) for each in programs) == [
        ("module_0000.step", "module_0001.step"),
        ("module_0001.step", "module_0000.step"),
    ]


def test_a_skipped_file_is_not_counted_as_written(tmp_path):
    for number, text in enumerate([negation("a", 1), negation("b", 1), "HloModule bad\nENTRY ? {}\n"]):
        write(tmp_path / "dump", number, text)
    outcome = command.run("table", tmp_path / "dump", "-o", tmp_path / "t.parquet", "--keep-going", "--json")
    assert outcome.code == 1
    assert [outcome.json()[key] for key in ("rows", "files", "skipped")] == [4, 2, 1]
