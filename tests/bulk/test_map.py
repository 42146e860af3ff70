"""Mapping over files: order, bounded read-ahead, bad files, interrupts and other executors."""

import itertools
import operator
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import hlofast
from hlofast import analysis, bulk
from hlofast._system import pools

NAMES = [f"m{i:02}" for i in range(12)]
name_of = operator.attrgetter("name")


@pytest.fixture
def paths(tmp_path):
    for i, name in enumerate(NAMES):
        text = f"HloModule {name}\nENTRY e {{ p = f32[{i}] parameter(0) ROOT n = f32[{i}] negate(p) }}"
        (tmp_path / f"{name}.hlo").write_text(text)
    return sorted(tmp_path.iterdir())


def test_results_keep_their_order_when_later_files_finish_first(paths):
    second_done = threading.Event()

    def name(module):
        assert module.name != "m00" or second_done.wait(60)
        second_done.set()
        return module.name

    assert list(hlofast.map(name, paths, workers=2)) == NAMES
    assert [module.name for module in hlofast.load_many(paths[0].parent)] == NAMES


def test_a_streak_of_brief_work_moves_to_the_callers_thread_until_it_ends(paths, monkeypatch):
    monkeypatch.setattr(pools, "_BRIEF_STREAK", 2)
    monkeypatch.setattr(pools, "_BRIEF_SECONDS", float("inf"))
    monkeypatch.setattr(pools, "_BRIEF_CPU_SECONDS", float("inf"))

    def is_on_callers_thread(module):
        if module.name == "m05":
            raise ValueError("a bad one")
        if module.name == "m08":
            monkeypatch.setattr(pools, "_BRIEF_CPU_SECONDS", 0)
        return threading.current_thread() is caller

    caller = threading.current_thread()
    found = list(hlofast.map(is_on_callers_thread, paths, workers=1, on_error="return"))
    assert isinstance(found[5], bulk.Failure)
    assert found[:2] + found[3:5] + found[6:] == [False] * 2 + [True] * 5 + [False] * 3


def test_only_a_window_of_files_is_read_ahead(paths):
    asked = itertools.count()
    endless = (paths[0] for _ in asked)
    results = hlofast.load_many(endless, workers=2)
    assert len(list(itertools.islice(results, 10))) == 10
    results.close()
    assert next(asked) <= 10 + 4


def test_a_bad_file_is_reported_with_its_path_and_the_rest_can_go_on(paths):
    paths[1].write_text("HloModule broken {")
    paths[3].unlink()
    with pytest.raises(hlofast.ParseError, match=r"m01\.hlo"):
        list(hlofast.load_many(paths))
    with pytest.warns(bulk.SkippedFileWarning) as caught:
        assert len(list(hlofast.load_many(paths, on_error="skip"))) == 10
    assert [str(paths[i]) in str(warning.message) for i, warning in zip((1, 3), caught, strict=True)] == [
        True
    ] * 2

    results = list(
        hlofast.map(lambda module: 8 // module.entry.root.shape.byte_size, paths, on_error="return")
    )
    assert [(each.path, type(each.error)) for each in results if isinstance(each, bulk.Failure)] == [
        (str(paths[0]), ZeroDivisionError),
        (str(paths[1]), hlofast.ParseError),
        (str(paths[3]), FileNotFoundError),
    ]
    assert results[2] == 1


def test_an_error_in_the_function_carries_the_path(paths):
    with pytest.raises(KeyError) as caught:
        list(hlofast.map(lambda module: {}[module.name], paths))
    assert caught.value.__notes__ == [f"while working on {paths[0]}"]


@pytest.mark.parametrize("options", [{"workers": 0}, {"on_error": "ignore"}])
def test_a_bad_option_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hlofast.load_many([], **options)


def test_processes_and_a_callers_executor(paths):
    assert list(hlofast.map(analysis.flops, paths, processes=True, workers=2)) == list(range(12))
    with ThreadPoolExecutor(2) as executor:
        assert list(hlofast.map(name_of, paths, executor=executor)) == NAMES
        assert executor.submit(int).result() == 0


def test_a_dask_cluster_runs_the_work_and_sends_back_modules_and_errors(paths):
    from distributed import Client, LocalCluster

    paths[5].write_text("HloModule broken {")
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        results = list(hlofast.load_many(paths, executor=client.get_executor(), on_error="return"))
        assert client.submit(analysis.flops, results[7]).result() == 7
    failure = results.pop(5)
    assert (failure.error.path, failure.error.line) == (str(paths[5]), 1)
    assert list(map(name_of, results)) == NAMES[:5] + NAMES[6:]


def test_the_progress_bar_shows_only_when_asked_or_on_a_terminal(paths, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    list(hlofast.load_many(paths))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(hlofast.load_many(paths))
    assert "12/12" in capsys.readouterr().err


def test_the_interpreter_lets_running_work_end_before_it_exits(paths):
    script = """if True:
    import os, sys, threading, time, hlofast
    has_begun = threading.Event()
    def work(module):
        if os.fspath(module.path) == sys.argv[1]:
            return has_begun.wait()
        has_begun.set()
        time.sleep(0.2)
        print("ended")
    half_read = hlofast.map(work, sys.argv[1:], workers=2)
    next(half_read)
    """
    assert subprocess.check_output([sys.executable, "-c", script, *paths[:2]], text=True) == "ended\n"


def test_a_forked_child_cannot_go_on_with_an_iterator_of_its_parent(paths, monkeypatch):
    modules = hlofast.load_many(paths, workers=2)
    next(modules)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(RuntimeError, match="after a fork"):
        next(modules)


@pytest.mark.parametrize("processes", [False, True])
def test_ctrl_c_does_not_wait_for_running_work(paths, processes):
    script = paths[0].with_name("slow.py")
    script.write_text(f"""if True:
    import signal, sys, time, hlofast
    def slow(module):
        print("started", flush=True)
        time.sleep(600)
    if __name__ == "__main__":
        signal.signal(signal.SIGINT, signal.default_int_handler)
        list(hlofast.map(slow, sys.argv[1:], workers=2, processes={processes}))
    """)
    with subprocess.Popen(
        [sys.executable, script, *paths], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            assert child.stdout.readline().startswith(b"started")
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[1].count(b"KeyboardInterrupt") == 1
        finally:
            child.kill()
