"""Each question picks its own program, and says what else there is."""

import shutil

import pytest

import hlofast
from support import command, corpus, dumps, needs
from support.dumps import MIB, negation, product, write

ALL_REDUCE = """HloModule talker, is_scheduled=true
plus { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[1024] parameter(0)
  ROOT summed = f32[1024] all-reduce(x), replica_groups={{0,1}}, to_apply=plus
}
"""


@pytest.fixture
def folder(tmp_path):
    """Each program has the most of one thing."""
    padding = "".join(f"  c{n} = f32[] constant({n})\n" for n in range(50))
    texts = [negation("wordy", 1, body=padding), product("busy", 512), negation("hungry", 8), ALL_REDUCE]
    for number, text in enumerate(texts):
        write(tmp_path / "dump", number, text)
    return tmp_path / "dump"


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("memory", "hungry"),
        ("top", "hungry"),
        ("flops", "busy"),
        ("collectives", "talker"),
        ("stats", "wordy"),
    ],
)
def test_a_question_takes_the_program_with_the_most_of_its_measure(folder, question, name):
    answer = getattr(hlofast.open(folder), question)()
    assert answer.to_dict()["program"].endswith(name)
    assert str(answer).startswith("Of 4 programs, this is module_000")
    assert answer.is_complete


def test_memory_lists_the_next_programs_in_order(folder):
    programs = hlofast.open(folder).memory().to_dict()["programs"]
    assert [each["name"] for each in programs] == ["hungry", "wordy", "busy", "talker"]
    assert programs[0]["peak_bytes"] == 16 * MIB and programs[2]["peak_bytes"] == 2 * MIB


def test_the_bytes_accessed_pick_for_themselves(folder):
    assert hlofast.open(folder).flops(bytes=True).to_dict()["program"].endswith("hungry")


def test_a_name_picks_the_program_that_has_it(folder):
    run = hlofast.open(folder)
    assert run.show("d").to_dict()["program"].endswith("busy")
    assert run.collectives(why="summed").to_dict()["program"].endswith("talker")
    assert "HloModule" in command.run("extract", folder, "summed").out
    assert command.run("show", folder, "absent").code == 2


def test_a_compile_that_failed_for_memory_comes_before_a_hungrier_one(folder):
    write(folder, 1, product("busy", 512), "oom_intermediate_module")
    answer = hlofast.open(folder).memory(budget=8 * MIB)
    assert answer.to_dict()["program"].endswith("busy") and "failed for memory" in str(answer)
    assert answer.verdict == "fail" and "module_0002.hungry needs" in str(answer)
    write(folder, 1, product("busy", 512), "after_codegen")
    assert hlofast.open(folder).memory().to_dict()["program"].endswith("hungry")


def test_the_hungriest_is_by_what_xla_allocates(runs):
    write(runs / "budget-gaps", 1, negation("close", 5.25 * 1024))
    assert hlofast.open("budget-gaps").memory().to_dict()["program"].endswith("jit_tower")


@pytest.mark.parametrize("wanted", ["busy", "1", 1, "module_0001.busy", "0001.bu"])
def test_m_and_an_index_pick_alike(folder, wanted):
    run = hlofast.open(folder)
    assert run[wanted].name == "busy"
    assert run[wanted].memory().to_dict() == command.run("memory", folder, "-m", wanted, "--json").json()


def test_what_matches_nothing_is_an_error(folder):
    lone = next(folder.glob("*busy*"))
    for words in (
        ["memory", folder],
        ["lint", lone],
        ["stats", lone],
        ["diff", folder, folder],
        ["fmt", lone],
    ):
        outcome = command.run(*words, "-m", "absent")
        assert outcome.code == 2 and "has no module 'absent'" in outcome.err
    assert command.run("stats", lone, "-m", "1").code == 0
    with pytest.raises(KeyError, match="it has module_0000"):
        hlofast.open(folder)["absent"]


def test_of_namesakes_an_index_gives_the_hungriest(folder):
    write(folder, 9, negation("wordy", 2))
    assert hlofast.open(folder)["wordy"].label == "module_0009.wordy"


@pytest.mark.parametrize("spell", [str, lambda path: path.as_uri()], ids=["path", "url"])
@pytest.mark.parametrize(
    ("name", "program"), [("hungriest-module", "distances"), ("url-folder", "train_step")]
)
def test_the_hungriest_program_of_a_real_folder(runs, spell, name, program):
    outcome = command.run("memory", spell(runs / name), "--budget", "1GiB", "--json")
    assert outcome.code == 1 and outcome.json()["program"].endswith(program)
    assert round(outcome.json()["peak_bytes"] / 2**30, 1) == 4.0
    assert outcome.json()["exact"] == (name == "hungriest-module")


def test_a_profile_gives_the_program_with_the_most_time(runs):
    run = hlofast.open("profile-idle-module.xplane.pb")
    assert run.report().name == run.stats().to_dict()["name"] == "jit_distances"
    assert max(run.compilations, key=lambda each: each.module.text_bytes).name != "jit_distances"


def test_what_is_beside_a_module_is_found_from_a_folder_a_file_and_a_url(tmp_path):
    folder = shutil.copytree(corpus.OWN / "accelerators" / "gpu_llm", tmp_path / "dump")
    (folder / "module_0001.jit_train_step.debug_options").write_text(
        "xla_gpu_enable_latency_hiding_scheduler: true\n"
    )
    file = next(folder.glob("*after_optimizations.txt.xz"))
    for source in (folder, file, folder.as_uri(), file.as_uri(), hlofast.load(file)):
        [found] = hlofast.open(source).compilations
        assert (found.name, found.chip, len(found.stages)) == ("jit_train_step", "h100", 2)
        assert found.flags["xla_gpu_enable_latency_hiding_scheduler"] == "true"
        assert found.module.attrs["is_scheduled"] and "is_scheduled" not in found.as_written.attrs


@pytest.mark.parametrize(
    ("ending", "text", "chip"),
    [
        ("target_arguments.txt", 'args {\n  version: TPU_VERSION_VIPERFISH\n  variant: "lite"\n}', "v5e"),
        ("target_arguments.txt", "args {\n  version: TPU_VERSION_VIPERFISH\n}", "v5p"),
        ("target_arguments.txt", "args {\n  version: TPU_VERSION_GHOSTLITE\n}", "v6e"),
        ("gpu_target_config.pbtxt", 'device_description_str: "NVIDIA A100-SXM4-40GB"', "a100-40gb"),
        ("gpu_target_config.pbtxt", 'device_description_str: "NVIDIA A100-SXM4-80GB"', "a100"),
        ("gpu_target_config.pbtxt", 'device_description_str: "NVIDIA H200"', "h200"),
        ("gpu_target_config.pbtxt", 'device_description_str: "NVIDIA GB200"', "gb200"),
        ("gpu_target_config.pbtxt", 'device_description_str: "NVIDIA GH200 480GB"', None),
        ("other.txt", "", "h100"),
    ],
)
def test_the_chip(tmp_path, ending, text, chip):
    write(tmp_path, 0, negation("m", 1), "sm_9.0a_gpu_after_optimizations")
    (tmp_path / f"module_0000.m.{ending}").write_text(text)
    assert hlofast.open(tmp_path)["m"].chip == chip


def test_repeated_and_nested_flags(tmp_path):
    write(tmp_path, 0, negation("m", 1))
    text = 'xla_a: "x"\r\nxla_b: ONE\r\nxla_b: TWO\r\nxla_c {\r\n  key: "k"\r\n}\r\n'
    (tmp_path / "module_0000.m.debug_options").write_bytes(text.encode())
    assert hlofast.open(tmp_path)["m"].flags == {"xla_a": "x", "xla_b": "ONE,TWO", "xla_c": '{key: "k"}'}


def test_the_proto_supplies_the_assignment_that_the_text_lacks(tmp_path):
    for path in (corpus.OWN / "accelerators" / "gpu_decode").glob("*after_optimizations.*"):
        shutil.copy(path, tmp_path)
    found = hlofast.open(tmp_path).memory().to_dict()
    assert (found["exact"], found["peak_bytes"]) == (True, corpus.answers("gpu_decode")["peak_bytes"])
    assert (
        dumps.sections(hlofast.open(tmp_path).report().html)["overview"]["figures"]["peak_bytes"]["certainty"]
        == "exact"
    )


def test_what_jax_has_compiled_opens():
    needs.jaxlib()
    import jax

    compiled = jax.jit(lambda x: x @ x).lower(jax.ShapeDtypeStruct((256, 256), "float32")).compile()
    run = hlofast.open(compiled)
    assert run.flops().to_dict()["flops"] == 2 * 256**3
    assert run.memory(budget=2 * 4 * 256 * 256) and not run.memory(budget=2 * 4 * 256 * 256 - 1)
