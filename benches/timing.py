"""How everything is timed: the least of several rounds, since noise only ever adds."""

import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def once(action, prepare=lambda: None, clock=time.process_time):
    """Preparing the subject, and dropping the result, are not timed."""
    subject = prepare()
    gc.collect()
    start = clock()
    result = action(subject)
    seconds = clock() - start
    del result
    return seconds


def best(action, rounds, prepare=lambda: None, clock=time.process_time):
    return min(once(action, prepare, clock) for _ in range(rounds))


def race(ours, theirs, rounds=5, clock=time.process_time):
    """Seconds for two (action, prepare) pairs. They take turns, so that a busy spell slows both."""
    times = [(best(ours[0], 3, ours[1], clock), once(*theirs, clock)) for _ in range(rounds)]
    return tuple(map(min, zip(*times, strict=True)))


@contextmanager
def one_core():
    """Keeps a large parse from using other threads, here and in child processes."""
    os.environ["HLOFAST_THREADS"] = "1"
    try:
        yield
    finally:
        del os.environ["HLOFAST_THREADS"]


@contextmanager
def on_cores(count):
    """Confines this thread, and what it starts, to so many cores. Only Linux can."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def python(*arguments, first_on_path=None):
    """What a fresh interpreter prints. It can import the benchmarks."""
    folders = [first_on_path, Path(__file__).parent, os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(each) for each in folders if each)}
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, env=environment)


def process_seconds(*arguments):
    """Wall-clock time of a whole Python process, which may exit with 1 as `diff` does."""

    def run(_):
        done = subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert done.returncode in (0, 1) and b"Traceback" not in done.stderr, done.stderr.decode()

    return once(run, clock=time.perf_counter)
