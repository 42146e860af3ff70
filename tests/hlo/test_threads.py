"""A large text is parsed with a second thread, which changes nothing and takes no core from a pool."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import hlofast
from hlofast._system.cores import may_use_helper

COUNT = 60_000
LINES = [f"  %v.{n} = f32[{n % 97 + 1}]{{0}} broadcast(%zero), dimensions={{}}" for n in range(COUNT)]


def text_of(lines):
    text = "HloModule m\n\nENTRY %e {\n  %zero = f32[] constant(0)\n" + "\n".join(lines) + "\n}\n"
    assert len(text) > 2 << 20, "a smaller text gets no second thread"
    return text


def instruction_count(text):
    return len(hlofast.parse(text).instructions)


@pytest.fixture(params=["1", "2"])
def threads(request, monkeypatch):
    monkeypatch.setenv("HLOFAST_THREADS", request.param)


@pytest.mark.usefixtures("threads")
def test_every_line_is_read():
    module = hlofast.parse(text_of(LINES))
    assert [f"  {each.to_string()}" for each in module.instructions[1:]] == LINES


@pytest.mark.usefixtures("threads")
def test_the_first_of_several_errors_is_the_one_raised():
    lines = list(LINES)
    lines[30_000] = lines[30_000].replace("%zero", "%absent")
    lines[30_900] = "  ?"
    with pytest.raises(hlofast.ParseError, match="does not exist: absent") as caught:
        hlofast.parse(text_of(lines))
    assert caught.value.line == 30_005


def test_workers_and_the_setting_rule_out_the_second_thread(monkeypatch):
    monkeypatch.delenv("HLOFAST_THREADS", raising=False)
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(may_use_helper).result()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert not pool.submit(may_use_helper).result()
    monkeypatch.setenv("HLOFAST_THREADS", "1")
    assert not may_use_helper()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_parses():
    text = text_of(LINES)
    assert instruction_count(text) == COUNT + 1
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(instruction_count(text) != COUNT + 1)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
