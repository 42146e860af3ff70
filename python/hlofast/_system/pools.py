"""The executors that bulk work runs on by default. Both can be abandoned at once, as on Ctrl-C."""

from __future__ import annotations

import atexit
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_T = TypeVar("_T")

# A task is brief if it costs little more than handing it to a thread does, and hardly waits.
_BRIEF_CPU_SECONDS = 0.0003
_BRIEF_SECONDS = 0.001
_BRIEF_STREAK = 32
# How long the interpreter's exit waits for the tasks that are running.
_GRACE_SECONDS = 3


def in_order(
    executor: Executor, function: Callable[[Any], _T], items: Iterable[Any], window: int
) -> Iterator[_T]:
    """As `Executor.map`, with at most `window` items in hand."""
    pending: deque[Future[_T]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _DaemonThreads(Executor):
    """Unlike `ThreadPoolExecutor`, lets the interpreter exit while a task is still running.

    After a streak of brief tasks, the caller's thread runs the next ones itself, until one is not brief.
    """

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._count, self._is_shut_down = 0, False
        # Threads update this without a lock, since a lost count only delays the switch.
        self._streak = 0

    def add_thread(self) -> None:
        thread = threading.Thread(target=self._work, daemon=True)
        _POOLS[thread] = self
        self._count += 1
        thread.start()

    def _work(self) -> None:
        while (task := self._tasks.get()) and not self._is_shut_down:
            task()
            # It holds its result, which the caller may be done with.
            del task

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Drops the tasks that have not begun, and never waits for the others."""
        self._is_shut_down = True
        for _ in range(self._count):
            self._tasks.put(None)

    def submit(self, function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        future: Future[_T] = Future()

        def run(caught: type[BaseException]) -> None:
            if not future.set_running_or_notify_cancel():
                return
            start, cpu_start = time.perf_counter(), time.thread_time()
            try:
                result = function(*args, **kwargs)
            except caught as error:
                future.set_exception(error)
                return
            computed, passed = time.thread_time() - cpu_start, time.perf_counter() - start
            is_brief = computed < _BRIEF_CPU_SECONDS and passed < _BRIEF_SECONDS
            self._streak = self._streak + 1 if is_brief else 0
            future.set_result(result)

        if self._streak >= _BRIEF_STREAK:
            # Ctrl-C arrives on this thread, and must reach the caller at once.
            run(Exception)
        else:
            self._tasks.put(partial(run, BaseException))
        return future


_POOLS: WeakKeyDictionary[threading.Thread, _DaemonThreads] = WeakKeyDictionary()


@atexit.register
def _let_tasks_end() -> None:
    """A thread that is inside pyarrow while the interpreter ends would crash the process."""
    deadline = time.monotonic() + _GRACE_SECONDS
    running = {thread: _POOLS[thread] for thread in threading.enumerate() if thread in _POOLS}
    for pool in set(running.values()):
        pool.shutdown()
    with suppress(KeyboardInterrupt):
        for thread in filter(threading.Thread.is_alive, running):
            thread.join(deadline - time.monotonic())


@contextmanager
def threads(workers: int) -> Iterator[Executor]:
    with _DaemonThreads() as pool:
        for _ in range(workers):
            pool.add_thread()
        yield pool


def _start_worker() -> None:
    """Leaves Ctrl-C to the parent, and does not outlive a parent that is killed."""
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def processes(workers: int) -> Iterator[Executor]:
    # These imports take longer than many a job on threads.
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forking would copy the locks of the caller's threads.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker)
    try:
        yield pool
    except BaseException:
        # What `terminate_workers` does from Python 3.14 on.
        for process in list(pool._processes.values()):
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
