"""For a planted regression, `diff` leads with its effect and its cause."""

import re
import shutil

import pytest
from hypothesis import given, settings, strategies as st

import hlofast
from hlofast import analysis
from support import command, corpus, planted


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    root = tmp_path_factory.mktemp("planted")
    for plant in (None, "upcast", "remat", "donation", "sharding", "batch"):
        compiled = planted.lowered(plant).compile({"xla_dump_to": str(root / str(plant))})
        (root / f"{plant}.hlo").write_text(compiled.as_text())
    return root


@pytest.mark.parametrize("suffix", ["", ".hlo"], ids=["folders", "texts"])
@pytest.mark.parametrize(
    ("plant", "effect", "cause"),
    [
        ("upcast", r"bytes accessed .* \+\d\d\.", "bf16, and are bf16 and f32"),
        ("remat", r"peak memory .* \+\d\d\..*temporaries", r"checkpoint \(remat\) recomputed \d+% .* now 0%"),
        (
            "donation",
            r"peak memory .* \+",
            r"momentum \(1.5 MiB\) is no longer donated; donated arguments: 12 -> 6",
        ),
        ("sharding", r"collective bytes .* \+\d{3}", "sharding"),
        (
            "batch",
            r"FLOPs .* \+(99|100)\.",
            r"Argument x, shape: bf16\[(1024|8192),128\] -> bf16\[(2048|16384),128\]",
        ),
    ],
)
def test_the_first_ten_lines_show_the_effect_and_name_the_cause(dumps, suffix, plant, effect, cause):
    outcome = command.run("diff", dumps / f"None{suffix}", dumps / f"{plant}{suffix}")
    start = "\n".join(outcome.out.splitlines()[:10])
    assert outcome.code == 1 and re.search(effect, start) and re.search(cause, start)
    if not suffix and plant in ("upcast", "sharding"):
        assert f"planted.py:{planted.line_of(plant)}" in start


def test_totals_are_jaxs():
    before, after = (planted.lowered(plant).compile() for plant in (None, "donation"))
    totals = analysis.compare(*map(hlofast.from_jax, (before, after))).totals
    assert totals["donated_bytes"] == tuple(
        each.memory_analysis().alias_size_in_bytes for each in (before, after)
    )
    assert totals["flops"] == pytest.approx(
        [each.cost_analysis()["flops"] for each in (before, after)], rel=1e-3
    )
    # Each weight's gradient is summed over the 8 devices once, for which each sends 7/8 of it twice.
    gradients = planted.LAYERS * 2 * planted.WIDTH * planted.HIDDEN * 4
    assert totals["collective_bytes"] == (2 * gradients * 7 // 8,) * 2


def case(name):
    return corpus.case(f"answers/{name}.hlo")


def test_a_lost_donation_is_named_with_its_size_on_one_device():
    found = analysis.compare(hlofast.load(case("donate_all")), hlofast.load(case("donate_lost")))
    before, after = found.totals["donated_bytes"]
    assert (found.donated_counts, round((before - after) / 2**20, 1)) == ((31, 10), 4.0)
    assert len(found.arguments) == 21 and all(each.name.startswith("state") for each in found.arguments)
    assert found.totals["peak_bytes"] == (None, None)
    [row] = command.run("diff", case("donate_all"), case("donate_lost"), "--json").json()["changes"]
    assert row["detail"].count(":") == 31 + 10 and "..." not in row["detail"]


def test_a_change_of_type_comes_first_with_its_line():
    found = analysis.compare(hlofast.load(case("donate_all")), hlofast.load(case("upcast_f32")))
    assert [(each.what, each.detail) for each in found.changes] == [
        ("element type", "bf16 -> f32"),
        ("added", "convert"),
    ]
    assert found.changes[0].origin.source[0].file == "model.py"
    answer = command.run("diff", case("donate_all"), case("upcast_f32"), "--json", "--totals").json()
    assert answer["causes"][0]["kind"] == "cast" and answer["totals"]["flops"] == list(found.totals["flops"])


def test_elided_constants_are_said_to_be_uncompared():
    outcome = command.run("diff", case("elided_const_a"), case("elided_const_b"))
    assert outcome.code == 2 and outcome.out.startswith("Incomplete: 1 constant could not be compared")


def test_lines_that_an_edit_has_shifted_show_no_change():
    text = planted.compiled_text()
    shifted = re.sub(r"\b(line|end_line)=(\d+)", lambda found: f"{found[1]}={int(found[2]) + 3}", text)
    found = analysis.compare(hlofast.parse(text), hlofast.parse(shifted))
    assert found.shares("flops") == found.shares("peak_bytes") == found.causes == []


@corpus.each(corpus.protos() + corpus.public("accelerators/*/*.hlo.pb"))
def test_a_stage_does_not_differ_from_its_proto(path):
    [text] = path.parent.glob(re.sub(r"\.hlo\.pb.*", ".txt*", path.name))
    assert analysis.diff(hlofast.load(text), hlofast.load(path)) == []


def test_a_long_difference_is_shortened_around_the_place_where_it_differs():
    def module(last):
        groups = ",".join(f"{{{n}}}" for n in [*range(200), last])
        return hlofast.parse(
            f"e {{ p = f32[1] parameter(0) "
            f"g = f32[1] all-gather(p), dimensions={{0}}, replica_groups={{{groups}}} }}"
        )

    [change] = analysis.diff(module(777), module(888))
    assert "{777}" in str(change) and "{888}" in str(change) and len(str(change)) < 120
    assert change.detail.count("{100}") == 2


SMALL = [
    path for path in corpus.small_modules() if path.stat().st_size < 8000 and len(corpus.texts(path)) == 1
]
SHOWN = hlofast.PrintOptions.canonical().replace(print_backend_config=True, print_large_constants=True)
WORDS = {
    "f32": "f16",
    "s32": "u32",
    "add": "multiply",
    "true": "false",
    "false": "true",
    "LT": "GT",
    "kLoop": "kInput",
}


@settings(max_examples=600)
@given(st.sampled_from(SMALL), st.data())
def test_renaming_changes_nothing_and_any_change_that_printing_shows_is_found(path, data):
    module = hlofast.parse(corpus.texts(path)[0])
    text = module.to_string(
        hlofast.PrintOptions(print_metadata=False, print_large_constants=True, print_original_value=False)
    )
    try:
        printed = hlofast.parse(text)
    except hlofast.ParseError:
        return
    renamed = re.sub(
        r'"(?:[^"\\\n]|\\.)*"|%([A-Za-z_][\w.-]*)',
        lambda found: f"%x_{found[1]}" if found[1] else found[0],
        text,
    )
    assert analysis.diff(printed, hlofast.parse(renamed)) == []

    # Channels are numbered in turn, and so are no more a part of the program than names are.
    places = list(re.finditer(rf"(?<![\w.%-])(?<!channel_id=)(\d+|{'|'.join(WORDS)})\b", text))
    if not places:
        return
    place = data.draw(st.sampled_from(places))
    try:
        edited = hlofast.parse(
            text[: place.start()] + WORDS.get(place[0], place[0] + "1") + text[place.end() :]
        )
    except hlofast.ParseError:
        return
    if edited.to_string(SHOWN) != printed.to_string(SHOWN):
        assert analysis.diff(printed, edited), text[max(0, place.start() - 80) : place.end() + 20]


def test_a_computations_thread_and_config_are_compared():
    text = (
        "c {{ p = f32[] parameter(0) }}{}\nENTRY e {{ q = f32[] parameter(0) r = f32[] call(q), to_apply=c }}"
    )
    for settings_text, expected in (
        (', execution_thread="host"', "execution_thread="),
        (', backend_config={"a":1}', "backend_config="),
    ):
        [change] = analysis.diff(hlofast.parse(text.format("")), hlofast.parse(text.format(settings_text)))
        assert change.what == expected


def test_ls_says_what_made_a_function_compile_again(tmp_path):
    planted.needs.jaxlib()
    import jax
    import numpy as np

    def make(table):
        def step(x, scale):
            return jax.numpy.tanh(x + table) * scale

        return jax.jit(step, static_argnums=1)

    table, x = np.arange(64, dtype="float32"), np.ones((8, 64), "float32")
    calls = [
        (table, x, 2.0),
        (table, x[:5], 2.0),
        (table, x.astype("float16"), 2.0),
        (table, x, 3.0),
        (table * 2, x, 2.0),
        (table, x, 2.0),
    ]
    for closed_over, *arguments in calls:
        options = {"xla_dump_to": str(tmp_path), "xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
        make(closed_over).lower(*arguments).compile(options)
    expected = [
        "argument x, shape: f32[8,64] -> f32[5,64]",
        "argument x, type: f32 -> f16",
        "1 constant: 2.0 -> 3.0",
        "1 constant: values -> other values",
        "nothing that the dump can show",
    ]
    found = analysis.recompiles(hlofast.DumpFolder(tmp_path))
    assert [str(each).partition(" at ")[0] for each in found] == expected
    assert len({each.first for each in found}) == 1
    assert all(line in command.run("ls", tmp_path).out for line in expected)
    assert sum(
        bool(row["recompile_of"]) for row in command.run("ls", tmp_path, "--json").json()["stages"]
    ) == 2 * len(found)


def test_functions_that_only_share_a_name_are_no_recompile(tmp_path):
    for number, name in enumerate(("gpu_llm", "gpu_conv")):
        shutil.copy(corpus.unoptimised(name), tmp_path / f"module_000{number}.f.before_optimizations.txt.xz")
    for path in list(tmp_path.iterdir())[:1]:
        path.write_text(corpus.read_text(path).replace('.py"', '_other.py"'))
    assert analysis.recompiles(hlofast.DumpFolder(tmp_path)) == []
