"""Answers name the innermost frame that is not a library's."""

import pickle

import pytest

import hlofast
from hlofast import analysis
from support import corpus

MODEL = "/home/dev/app/model.py"
LINEAR = "/venv/lib/python3.13/site-packages/flax/nnx/nn/linear.py"


@pytest.fixture
def module():
    return hlofast.load(corpus.meaning("library-frame"))


def test_work_in_flax_is_charged_to_the_lines_that_call_it(module):
    each = 2 * 512**3
    assert analysis.flops_by(module, "source") == {f"{MODEL}:18": each, f"{MODEL}:19": each}
    assert list(analysis.flops_by(module, "library")) == [f"{MODEL}:{n} > {LINEAR}:422" for n in (18, 19)]


def test_the_librarys_frames_are_kept_beside_the_users(module):
    up = module.instructions["up"]
    assert [frame.file for frame in up.source] == [LINEAR, MODEL]
    for where in (analysis.origin(up), pickle.loads(pickle.dumps(analysis.origin(up)))):
        assert (where.library, where.source) == (up.source[:1], up.source[1:])
    assert [row.source[0].line for row in analysis.products(module)] == [18, 19]
    assert {row.source[0].file for row in analysis.largest_tensors(module) if row.source} == {MODEL}


def test_a_folder_can_be_named_as_a_library(module):
    own = hlofast.parse(module.text.replace(LINEAR, "/src/acme/layers/linear.py"))
    assert list(analysis.flops_by(own, "source")) == ["/src/acme/layers/linear.py:422"]
    assumed = pickle.loads(pickle.dumps(analysis.assume(own, libraries="acme/layers")))
    assert list(analysis.flops_by(assumed, "source")) == [f"{MODEL}:18", f"{MODEL}:19"]
    assert list(analysis.flops_by(own, "source")) == ["/src/acme/layers/linear.py:422"]


def test_an_installed_model_comes_before_the_framework_that_it_calls(module):
    installed = hlofast.parse(module.text.replace(MODEL, "/venv/site-packages/mine/model.py"))
    assert [row.source[0].line for row in analysis.products(installed)] == [18, 19]


def test_frames_that_are_their_own_callers_end_the_search(module):
    looping = hlofast.parse(
        module.text.replace(
            "1 {file_location_id=1 parent_frame_id=1}", "1 {file_location_id=3 parent_frame_id=3}"
        )
    )
    assert [row.source[0].line for row in analysis.products(looping)] == [422, 19]


def test_a_flax_model_has_its_flops_at_its_own_lines():
    by_line = analysis.flops_by(hlofast.load(corpus.model("nnx_tp1")[0]), "source")
    own = sum(flops for line, flops in by_line.items() if line.startswith("nnx_accum.py:"))
    assert own > 0.999 * sum(by_line.values())


def test_a_collective_that_the_user_wrote_is_at_its_own_line_and_not_its_operands():
    rows = analysis.collectives(hlofast.load(corpus.meaning("ppermute-line")))
    assert analysis.collective_bytes_by(rows, "source") == {"ring.py:16": 2 * 2048 * 1024 * 2}
