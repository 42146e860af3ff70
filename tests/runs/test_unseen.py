"""A program that is hidden from a question is either found or named, so that no check passes without it."""

import os

import pytest

import hlofast
from support import archives, command, xplane
from support.dumps import codes, negation, product, write


def budget(path, *options):
    """Only a program of 64 MiB is over it."""
    return command.run("memory", path, "--budget", "16MiB", *options).code


@pytest.fixture
def dump(tmp_path):
    write(tmp_path / "dump", 0, negation("small", 1))
    assert budget(tmp_path / "dump") == 0
    return tmp_path / "dump"


def test_a_program_that_lacks_the_stage(dump):
    write(dump, 1, negation("large", 64, scheduled=False), "before_optimizations")
    assert budget(dump, "--stage", "after_optimizations") == 2
    assert budget(dump, "--stage", "after_optimizations", "-m", "small") == 0


def test_dumps_two_folders_down(dump, tmp_path):
    write(dump / "worker/xla", 0, negation("large", 64))
    assert (budget(dump), budget(dump, "-m", "small")) == (2, 0)
    (dump / "worker/repro.hlo").write_text(negation("stray", 1))
    assert budget(dump / "worker") == 1


def test_a_host_that_is_still_packed(dump, tmp_path):
    archives.pack(dump, tmp_path / "dump.zip")
    assert budget(tmp_path) == 0
    archives.pack(dump, tmp_path / "host1.zip")
    assert budget(tmp_path) == 2


def test_a_program_of_which_only_side_files_are_left(dump):
    (dump / "module_0001.large.debug_options").write_text("")
    assert budget(dump) == 2


def test_a_namesake_that_cannot_be_read(dump):
    (dump / "module_0001.small.cpu_after_optimizations.txt").symlink_to("gone")
    assert (budget(dump, "-m", "small"), budget(dump, "-m", "0")) == (2, 0)


def test_the_programs_of_every_host_of_a_profile(tmp_path):
    shared = hlofast.parse(negation("init", 1))
    for host, size in (("a", 1), ("b", 64)):
        modules = xplane.modules({1: shared, 2: hlofast.parse(negation("step", size))})
        (tmp_path / f"{host}.xplane.pb").write_bytes(modules)
    assert [each.name for each in hlofast.open(tmp_path).compilations] == ["init", "step", "step"]
    assert budget(tmp_path, "-m", "step") == 1


def test_a_deeper_rerun_that_did_not_finish(tmp_path):
    shallow = product("step", 8)
    deep = shallow.replace("  ROOT", f"  e{shallow.partition('ROOT d')[2].splitlines()[0]}\n  ROOT")
    later = write(tmp_path, 0, shallow)
    for text, seconds, code in ((shallow, 60, 0), (deep, 0, 0), (deep, 60, 2)):
        first = write(tmp_path, 0, text, "before_optimizations")
        os.utime(first, (0, later.stat().st_mtime + seconds))
        assert budget(tmp_path) == code


def test_no_change_to_a_zips_directory_hides_a_program(dump, tmp_path):
    write(dump, 1, negation("large", 64))
    whole = archives.pack(dump, tmp_path / "whole.zip").read_bytes()
    for place in range(whole.index(b"PK\x01\x02"), len(whole)):
        path = tmp_path / f"{place}.zip"
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        assert budget(path) != 0, place


def test_one_program_is_compared_with_its_counterpart_and_not_its_namesakes(tmp_path):
    path = write(tmp_path / "a", 4, negation("step", 8))
    write(tmp_path / "a", 2, negation("step", 1))
    write(tmp_path / "b", 4, negation("step", 1))
    write(tmp_path / "b", 6, negation("step", 8))
    assert command.run("diff", path, tmp_path / "b").code == 0
    assert command.run("diff", tmp_path / "a", tmp_path / "b", "-m", "4").code == 0


def test_a_report_compares_with_no_unrelated_program(dump, tmp_path):
    write(tmp_path / "before", 0, negation("other", 1))
    write(dump, 1, negation("large", 64))
    assert "no-counterpart" in codes(hlofast.open(dump).report(against=tmp_path / "before"))
