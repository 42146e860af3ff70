"""Archives, hosts, and files that do not belong together."""

import io
import os
import shutil
import tarfile
import zipfile

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from support import archives, command, corpus, profiles
from support.dumps import codes, negation, write


def without_path(answer):
    found = answer.to_dict()
    return {key: value for key, value in found.items() if key not in ("path", "program", "programs", "notes")}


@pytest.mark.parametrize("suffix", archives.SUFFIXES)
def test_an_archive_answers_as_its_folder_does(runs, suffix):
    archive = archives.pack(runs / "hungriest-module", runs / f"dump{suffix}")
    expected = without_path(hlofast.open("hungriest-module").memory())
    assert expected["exact"]
    for source in (
        archive,
        archive.as_uri(),
        archive / "hungriest-module",
        archive.rename(runs / "unnamed").rename(archive),
    ):
        assert without_path(hlofast.open(source).memory()) == expected
    assert hlofast.open(archive)["distances"].as_written is not None
    stages = hlofast.DumpFolder(archive, recursive=True)
    assert [each.name for each in hlofast.load_many(stages)] == [each.module_name for each in stages]
    assert hlofast.open(shutil.copy(archive, runs / "unnamed")).memory().to_dict()["exact"]


def test_an_archive_of_a_profile_and_one_of_loose_files(runs):
    assert len(hlofast.load_profile(archives.pack(runs / "hosts", runs / "trace.tar.gz")).devices) == 2
    with zipfile.ZipFile("loose.zip", "w") as archive:
        archive.writestr("files/model.hlo", negation("m", 1))
        archive.writestr("__MACOSX/files/._model.hlo", b"\0\5\26\7")
    assert hlofast.open("loose.zip").lint(min_bytes="1GiB")


def test_the_names_in_an_archive_lead_nowhere(tmp_path):
    (tmp_path / "secret.hlo").write_text(negation("secret", 1))
    (tmp_path / "inner").mkdir()
    with tarfile.open(tmp_path / "inner" / "dump.tar", "w") as archive:
        data = negation("m", 1).encode()
        file, link, twin = (tarfile.TarInfo(name) for name in ("../m.hlo", "link.hlo", "twin.hlo"))
        file.size, link.type, link.linkname = len(data), tarfile.SYMTYPE, str(tmp_path / "secret.hlo")
        archive.addfile(file, io.BytesIO(data))
        archive.addfile(link)
        twin.type, twin.linkname = tarfile.LNKTYPE, "../m.hlo"
        archive.addfile(twin)
    run = hlofast.open(tmp_path / "inner" / "dump.tar")
    assert [each.module.name for each in run.compilations] == ["m", "m"]
    assert sorted(os.listdir(tmp_path)) == ["inner", "secret.hlo"]


@pytest.mark.parametrize("suffix", archives.SUFFIXES)
def test_a_damaged_archive_never_passes_a_budget_that_the_whole_one_fails(tmp_path_factory, suffix):
    folder = tmp_path_factory.mktemp("damage")
    for number, size in enumerate([1, 1, 64]):
        write(folder / "dump", number, negation(f"m{number}", size))
    whole = archives.pack(folder / "dump", folder / f"whole{suffix}").read_bytes()

    @settings(max_examples=40)
    @given(st.integers(1, len(whole) - 1), st.integers(0, 255))
    def check(place, flip):
        # A plain tar has no checksum of its contents, so it is only cut.
        is_cut = not flip or suffix == ".tar"
        damaged = whole[:place] + (b"" if is_cut else bytes([whole[place] ^ flip]) + whole[place + 1 :])
        (folder / f"{place}-{flip}{suffix}").write_bytes(damaged)
        outcome = command.run("memory", folder / f"{place}-{flip}{suffix}", "--budget", "16MiB")
        assert outcome.code in (1, 2) and "a fault in hlofast" not in outcome.err

    check()


def test_each_host_may_have_a_subfolder(tmp_path):
    for host, size in (("host0", 1), ("host1", 4)):
        write(tmp_path / "job" / host, 0, negation("step", size))
    (tmp_path / "job" / "loop").symlink_to("loop")
    (tmp_path / "job" / "host0" / "up").symlink_to("..")
    for source, prefix in (
        (tmp_path / "job", ""),
        (tmp_path, "job/"),
        (tmp_path.as_uri() + "/job/host1", None),
    ):
        answer = hlofast.open(source).memory()
        assert answer.to_dict()["peak_bytes"] == 8 << 20 and answer.is_complete
        if prefix is not None:
            assert [each["program"] for each in answer.to_dict()["programs"]] == [
                f"{prefix}host1/module_0000.step",
                f"{prefix}host0/module_0000.step",
            ]
            assert codes(answer) == {"picked"}


def test_subfolders_beside_dumps_are_read_on_request(tmp_path):
    write(tmp_path, 0, negation("top", 1))
    write(tmp_path / "older", 0, negation("below", 4))
    assert codes(hlofast.open(tmp_path).memory()) == {"subfolders"}
    assert command.run("memory", tmp_path, "-r", "--budget", "4MiB").code == 1


def test_names_that_are_not_utf8(tmp_path):
    folders = [tmp_path / os.fsdecode(name) for name in (b"caf\xe9", b"th\xe9")]
    for size, folder in enumerate(folders, 1):
        write(folder, 0, negation("m", size))
        write(folder, 0, negation("m", size, scheduled=False), "before_optimizations")
    files = [next(folder.glob("*after*")) for folder in folders]
    for words in (["diff", *folders], ["diff", *files], ["diff", *folders, "--json"], ["lint", tmp_path]):
        assert command.run_child(*words).code == 1
    assert (
        command.run_child("report", folders[0], "--against", folders[1], "-o", tmp_path / "r.html").code == 0
    )


def test_a_rerun_that_numbered_its_modules_anew(runs):
    answer = hlofast.open("rerun-renumbered").memory()
    assert (
        "jit_step is there twice: module_0000.jit_step at 50.0 MiB, module_0002.jit_step at 1.2 MiB"
        in str(answer)
    )
    assert "mixed-runs" in codes(answer)


@pytest.mark.parametrize(
    "words", [["memory"], ["flops"], ["lint"], ["report", "-o", "r.html"], ["history", "x"]]
)
def test_a_rerun_that_died_gives_no_answer_for_the_program(runs, words):
    outcome = command.run(words[0], "rerun-died", *words[1:])
    assert (
        (outcome.code, outcome.out) == (2, "")
        and "f32[8192,256]" in outcome.err
        and "f32[64,256]" in outcome.err
    )


def test_a_rerun_that_died_among_other_programs_or_asked_for_by_stage(runs):
    by_stage = hlofast.open("rerun-died").memory(stage="after_optimizations")
    assert codes(by_stage) == {"mixed-runs"} and by_stage.is_complete
    write(runs / "rerun-died", 1, negation("other", 0.1))
    answer = hlofast.open("rerun-died").memory(budget="1GiB")
    assert (answer.verdict, answer.to_dict()["program"]) == ("unknown", "module_0001.other")


@pytest.mark.parametrize(
    ("old", "new"),
    [(" line=6 ", " line=60 "), ("f32[64,256]", "bf16[64,256]"), ("f32[64,256]", "f32[32,256]")],
    ids=["line", "type", "smaller"],
)
def test_a_first_stage_of_another_run_is_noticed(runs, old, new):
    first = next((runs / "other-runs-profile/dump").glob("*before*"))
    assert hlofast.open(first.parent).memory().is_complete
    first.write_text(first.read_text().replace(old, new))
    with pytest.raises(ValueError, match="of another run"):
        hlofast.open(first.parent).memory()


def test_another_batch_is_noticed_under_a_sharding(tmp_path):
    whole = "HloModule m, num_partitions=4\n"
    whole += "ENTRY main {{ ROOT x = f32[{}] parameter(0), sharding={{devices=[4]<=[4]}} }}"
    write(tmp_path, 0, whole.format(8).replace("m,", "m, is_scheduled=true,"))
    for size, code in ((32, 0), (30, 0), (64, 2)):
        write(tmp_path, 0, whole.format(size), "before_optimizations")
        assert command.run("memory", tmp_path).code == code


@pytest.mark.parametrize("folder", sorted(corpus.OWN.glob("[am][co][cd]*/*/")), ids=lambda path: path.name)
def test_the_stages_of_real_dumps_agree(folder):
    assert all(
        each.as_written is not None for each in hlofast.open(folder).compilations if len(each.stages) > 1
    )


def test_an_assignment_beside_an_edited_module(runs):
    path = next((runs / "hungriest-module").glob("*distances.cpu_after_optimizations.txt"))
    path.write_text(path.read_text().replace("f32[32768,32768]", "f32[32768,16]"))
    outcome = command.run("memory", path)
    assert outcome.code == 2 and "is not this module's" in outcome.err and "--estimate" in outcome.err
    write(runs / "hungriest-module", 5, negation("larger", 100))
    answer = hlofast.open("hungriest-module").memory(budget="1GiB")
    assert (answer.verdict, "wrong-assignment" in codes(answer)) == ("unknown", True)


def test_another_runs_profile_is_refused(runs):
    words = [
        "report",
        "other-runs-profile/dump",
        "--profile",
        "other-runs-profile/run.xplane.pb",
        "-o",
        "r.html",
    ]
    outcome = command.run(*words)
    assert outcome.code == 2 and "f32[8192,256] in the profile, and f32[64,256] in the dump" in outcome.err
    assert not os.path.exists("r.html")
    # This folder has the function at both batches.
    page = hlofast.open("rerun-renumbered").report(profile="other-runs-profile/run.xplane.pb")
    assert "this is module_0000.jit_step" in page.notes[0].message


def test_the_hosts_of_a_profile_are_read_together(runs):
    found = command.run("profile", "hosts", "--json").json()
    assert (len(found["devices"]), found["slowest_device"]) == (2, "h0/TPU:0")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["10_00_04/a", "10_00_05/b", "10_00_34/a", "10_00_35/b"], ["10_00_34/a", "10_00_35/b"]),
        (["10_00_04/c", "10_00_05/a", "10_00_35/a"], ["10_00_35/a"]),
        (["10_00_04/a", "10_06_00/b"], ["10_06_00/b"]),
        (["exp1:10_00_04/a", "exp2:10_00_05/b"], ["10_00_05/b"]),
        (["host0:10_00_04/a", "host1:10_00_05/b"], ["10_00_04/a", "10_00_05/b"]),
    ],
    ids=["two profiles", "a host again", "far apart", "experiments", "host folders"],
)
def test_which_files_are_one_profile(tmp_path, files, expected):
    for file in files:
        folder, _, rest = file.rpartition(":")
        path = tmp_path / folder / "plugins/profile" / f"2026_01_02_{rest}.xplane.pb"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(profiles.gpu())
    paths = hlofast.load_profile(tmp_path).paths
    assert [path.rpartition("2026_01_02_")[2].removesuffix(".xplane.pb") for path in paths] == expected
