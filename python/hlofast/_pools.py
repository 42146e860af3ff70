"""The executors that bulk work runs on by default. Both can be abandoned at once, as on Ctrl-C."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

_T = TypeVar("_T")


class _DaemonThreads(Executor):
    """Unlike `ThreadPoolExecutor`, lets the interpreter exit while a task is still running."""

    def __init__(self, pool: ThreadPool) -> None:
        self._pool = pool

    def submit(self, function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        future: Future[_T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        self._pool.apply_async(run)
        return future


@contextmanager
def threads(workers: int) -> Iterator[Executor]:
    with ThreadPool(workers) as pool:
        yield _DaemonThreads(pool)


def _start_worker() -> None:
    """Leaves Ctrl-C to the parent, and does not outlive a parent that is killed."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def processes(workers: int) -> Iterator[Executor]:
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
