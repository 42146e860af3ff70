"""Peak memory on real dumps, against XProf's figures and JAX's; and damaged buffer assignments."""

import contextlib
import functools
import inspect
import json
import pickle
import re
import shutil
import statistics

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import analysis
from hlofast.dumps import DumpFolder
from support import command, corpus, jax_dumps, needs

FOLDERS = [corpus.optimised(name).parent for name in corpus.ACCELERATORS] + corpus.public("accelerators/*/")
GIB = 1 << 30


def optimised_stage(folder):
    [stage] = [each for each in DumpFolder(folder) if each.name.endswith("after_optimizations")]
    return stage


def xprof_peak(folder):
    return json.loads((folder / "answers.json").read_text())["peak_bytes"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: "-".join(folder.parts[-4::3]))
def test_with_an_assignment_the_peak_is_xprofs_to_the_byte(folder):
    for module in [optimised_stage(folder).load(), *map(hlofast.load, folder.glob("*.hlo.pb*"))]:
        found = analysis.memory(module)
        assert (found.exact, found.peak_bytes) == (True, xprof_peak(folder))
        assert sum(each.bytes for each in found.buffers) == sum(found.split) == found.peak_bytes
        assert (
            sum(found.bytes_by("source").values())
            == sum(found.bytes_by("scope", 2).values())
            == found.peak_bytes
        )
        # No memory space can hold more than XLA allocates for it.
        for space, peak in found.spaces.items():
            assert peak <= analysis.memory(module, space).allocated_bytes


def test_from_the_text_alone_it_is_close():
    errors = []
    for folder in FOLDERS:
        found = analysis.memory(hlofast.load(optimised_stage(folder)))
        assert not found.exact and found.allocated_bytes is None
        errors.append(abs(found.peak_bytes / xprof_peak(folder) - 1))
    assert max(errors) < 0.005 and statistics.median(errors) < 0.0002


def levels(found):
    """A dump's text may fold a get-tuple-element into its user."""
    steps = zip(found.schedule, found.timeline, strict=True)
    return {each.name: level for each, level in steps if each.opcode != "get-tuple-element"}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return jax_dumps.fresh_dump_folder(tmp_path_factory.mktemp("dump"))


@pytest.mark.parametrize("name", jax_dumps.PROGRAMS)
def test_the_proto_the_text_files_and_the_estimate_agree_with_jax(fresh, name):
    [stage] = [each for each in DumpFolder(fresh).select(name) if each.name.endswith("after_optimizations")]
    text, proto = (
        analysis.memory(stage.load()),
        analysis.memory(hlofast.load(stage.path.with_suffix(".hlo.pb"))),
    )
    assert text.exact and proto.exact and levels(text) == levels(proto)
    sizes = jax_dumps.compiled(name).memory_analysis()
    allocated = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    assert text.allocated_bytes - text.split.constants == allocated - sizes.alias_size_in_bytes
    assert text.split.arguments == sizes.argument_size_in_bytes
    for module in (stage.load(), hlofast.parse(jax_dumps.after_optimisation(name))):
        assert analysis.memory(module, estimate=True).peak_bytes == pytest.approx(text.peak_bytes, rel=0.03)


def test_arguments_go_by_the_users_names():
    found = analysis.memory(hlofast.load(corpus.optimised("tpu_llm")))
    assert "params['layers']['up']" in {each.name for each in found.buffers}
    assert found.bytes_by("source")["argument state"] == pytest.approx(
        2 * found.bytes_by()["argument params"], rel=0.001
    )


def test_what_a_scan_stacks_up_is_charged_to_the_line_that_made_the_slices():
    needs.jaxlib()
    import jax
    import jax.numpy as jnp

    def layer(x, w):
        wide = jnp.tanh(x @ w)
        return wide @ w.T, None

    def loss(x, weights):
        return jax.lax.scan(layer, x, weights)[0].sum()

    shapes = (jax.ShapeDtypeStruct(shape, "float32") for shape in ((256, 8), (16, 8, 512)))
    found = analysis.memory(hlofast.parse(jax.jit(jax.grad(loss, 1)).lower(*shapes).compile().as_text()))
    largest = found.buffers[0]
    assert (largest.shape.dimensions, largest.is_stacked) == ((16, 256, 512), True)
    assert largest.source[0].line == inspect.getsourcelines(layer)[1] + 1
    assert "transpose(" in analysis.origin(largest.last_user).op_name


def test_the_first_screen_of_a_failed_compile_shows_its_three_buffers():
    outcome = command.run("memory", corpus.optimised("tpu_oom").parent)
    screen = outcome.out.splitlines()[:24]
    assert screen[0].startswith("Peak: 25.2 GiB") and "exact" in screen[0]
    rows = [line for line in screen if re.match(r" *8.0 GiB .* bf16\[4,4,16384,16384\]", line)]
    assert [re.search(r"models.py:\d+", row)[0] for row in rows] == [
        "models.py:40",
        "models.py:40",
        "models.py:42",
    ]
    assert any("^" in line for line in screen) and any("█" in line or "#" in line for line in screen)


@pytest.mark.parametrize(
    ("budget", "code"),
    [("16GiB", 1), ("25.3GiB", 0), ("27GB", 1), ("27115673087", 1), ("27115673088", 0), ("16G?", 2)],
)
def test_a_budget_sets_the_exit_code(budget, code):
    assert command.run("memory", corpus.optimised("tpu_oom"), "--budget", budget).code == code


def test_json_has_exact_numbers_and_every_buffer():
    answer = command.run("memory", corpus.optimised("gpu_moe"), "--json", "--by", "source").json()
    assert (answer["exact"], answer["peak_bytes"]) == (True, corpus.answers("gpu_moe")["peak_bytes"])
    assert (
        sum(each["bytes"] for each in answer["buffers"])
        == sum(answer["shares"].values())
        == max(answer["timeline"])
    )
    assert answer["spaces"]["5"] == corpus.answers("gpu_moe")["memory_analysis"]["host_temp_size_in_bytes"]


def test_the_command_names_the_stage_to_use():
    outcome = command.run("memory", corpus.unoptimised("gpu_llm"))
    assert outcome.code == 2 and "after_optimizations" in outcome.err


def test_an_assignment_survives_pickling():
    for module in (hlofast.load(corpus.protos()[0]), optimised_stage(FOLDERS[0]).load()):
        before = analysis.memory(module)
        for after in (
            analysis.memory(pickle.loads(pickle.dumps(module))),
            pickle.loads(pickle.dumps(before)),
        ):
            assert after.exact and after.timeline == before.timeline


@functools.cache
def transformer_files():
    [stage] = [
        each
        for each in DumpFolder(jax_dumps.pass_dumps()).select("transformer")
        if each.name == "cpu_after_optimizations"
    ]
    return {ending: stage.path.with_name(stage.path.stem + ending) for ending in ENDINGS}


ENDINGS = (".txt", "-buffer-assignment.txt", "-live-range.txt")


def with_files(folder, **changes):
    """The transformer's optimised stage, with `assignment=` or `ranges=` applied to the text of that file."""
    for key, (ending, path) in zip(
        ("module", "assignment", "ranges"), transformer_files().items(), strict=True
    ):
        text = changes.get(key, str)(path.read_text())
        (folder / f"module_0001.f.after_optimizations{ending}").write_text(text, newline="")
    return optimised_stage(folder).load()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"assignment": lambda text: ""}, "no place for"),
        ({"assignment": lambda text: corpus.read_text(corpus.buffer_assignment("gpu_llm"))}, "line 3"),
        ({"assignment": lambda text: re.sub(r"offset=[1-9]\d*", "offset=0", text)}, "overlaps"),
        ({"assignment": lambda text: text.replace("size=4,", "size=2,")}, "fewer bytes|smaller"),
        ({"assignment": lambda text: text.replace(": size ", ": size 1")}, "smaller than the allocation"),
        ({"module": lambda text: text.replace("f32[", "f64[")}, "no result of the shape"),
        ({"ranges": lambda text: text[: len(text) // 3]}, "live ranges"),
        ({"ranges": lambda text: re.sub(r" 5:(\S+)(\s+)6:(\S+)", r" 5:\3\g<2>6:\1", text)}, "schedule"),
    ],
)
def test_a_damaged_or_foreign_assignment_is_an_error_that_stops_nothing_else(tmp_path, changes, message):
    module = with_files(tmp_path, **changes)
    with pytest.raises(analysis.AssignmentError, match=message):
        analysis.memory(module)
    assert not analysis.memory(module, estimate=True).exact
    outcome = command.run("memory", tmp_path)
    assert outcome.code == 2 and "--estimate" in outcome.err and "-buffer-assignment.txt" in outcome.err
    assert command.run("top", tmp_path).code == 0


@settings(max_examples=60)
@given(st.sampled_from(["assignment", "ranges"]), st.floats(0, 1), st.integers(1, 10**6))
def test_losing_part_of_a_file_never_gives_another_figure(tmp_path_factory, key, place, length):
    def cut(text):
        lines = text.splitlines(keepends=True)
        start = int(place * len(lines))
        return "".join(lines[:start] + lines[start + length :])

    whole = analysis.memory(with_files(tmp_path_factory.mktemp("whole"))).peak_bytes
    with contextlib.suppress(analysis.AssignmentError):
        assert analysis.memory(with_files(tmp_path_factory.mktemp("cut"), **{key: cut})).peak_bytes == whole


def test_files_saved_on_windows_read_alike(tmp_path):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    plain = analysis.memory(with_files(tmp_path))
    assert analysis.memory(with_files(tmp_path, assignment=saved, ranges=saved)).timeline == plain.timeline


def test_an_archive_that_cannot_be_opened_is_reported_when_it_is_needed(tmp_path):
    shutil.copytree(corpus.optimised("gpu_llm").parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / corpus.buffer_assignment("gpu_llm").name).write_bytes(b"not an archive")
    module = optimised_stage(tmp_path).load()
    with pytest.raises(analysis.AssignmentError):
        analysis.memory(module)
