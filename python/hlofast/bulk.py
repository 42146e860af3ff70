"""Loads many files, or maps a function over them, in parallel and in bounded memory."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar, overload

from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast._system import cores, pools
from hlofast.dumps import DumpFolder
from hlofast.io import load
from hlofast.opening.reading import Contents
from hlofast.opening.reuse import Reusing

__all__ = ["Failure", "load_many", "map"]

# More threads than this cannot be started everywhere, and would gain nothing.
_MAX_WORKERS = 256

_T = TypeVar("_T")
_Path = str | os.PathLike[str]
_OnError = Literal["raise", "skip", "return"]
_Work = Callable[[str], tuple[Any, list[Note]]]


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands in for the result of a file that could not be loaded, or on which the function raised."""

    path: str
    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, ParseError) and self.error.path == self.path:
            return str(self.error)
        return f"{self.path}: {getattr(self.error, 'strerror', None) or repr(self.error)}"


class SkippedFileWarning(UserWarning):
    """A file was left out, as `on_error="skip"` asks."""


@overload
def map(
    function: Callable[[Module], _T],
    paths: Iterable[_Path] | _Path,
    *,
    on_error: Literal["raise", "skip"] = ...,
    **options: Any,
) -> Generator[_T, None, None]: ...
@overload
def map(
    function: Callable[[Module], _T], paths: Iterable[_Path] | _Path, *, on_error: _OnError, **options: Any
) -> Generator[_T | Failure, None, None]: ...
def map(  # type: ignore[misc]
    function: Callable[[Module], _T],
    paths: Iterable[_Path] | _Path,
    *,
    on_error: _OnError = "raise",
    workers: int | None = None,
    processes: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
    strict: bool = False,
) -> Generator[_T | Failure, None, None]:
    """Yields `function(module)` for each file, in order. Work starts with the first `next`.

    `paths` holds paths, fsspec URLs or stages, or is one folder. At most `2 * workers` files are in hand
    at a time, and `workers` is by default the number of cores.

    The work runs on threads, which parse in parallel but take turns to run Python. For a function that
    does much in Python, pass `processes=True` or any `executor`; it and its results must then pickle.
    Long runs of files that take less than a millisecond each are done on the caller's thread.

    `on_error` is "raise"; "skip", which warns and goes on; or "return", which yields a `Failure`.
    `progress` shows a bar on standard error, by default if that is a terminal.
    """
    task = _Task(function, strict)
    return _values(_mapped(lambda _: task, paths, on_error, workers, processes, executor, progress))


def map_contents(
    function: Callable[[Contents], _T], paths: Iterable[_Path] | _Path, **options: Any
) -> Generator[tuple[str, _T | Failure], None, None]:
    """As `map`, with each path beside its result. Neighbours with the same bytes share one result."""
    return _mapped(lambda workers: Reusing(function, workers), paths, **options)


def _values(pairs: Generator[tuple[str, _T], None, None]) -> Generator[_T, None, None]:
    with closing(pairs):
        yield from (value for _, value in pairs)


def _mapped(
    task_for: Callable[[int], _Work],
    paths: Iterable[_Path] | _Path,
    on_error: _OnError = "raise",
    workers: int | None = None,
    processes: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Generator[tuple[str, Any], None, None]:
    """`task_for` is given the number of workers."""
    if on_error not in ("raise", "skip", "return"):
        raise ValueError(f"on_error is 'raise', 'skip' or 'return', not {on_error!r}")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    if processes and executor:
        raise ValueError("give either processes=True or an executor")
    files = DumpFolder(paths) if isinstance(paths, str | os.PathLike) else paths
    count = min(workers or cores.count(), _MAX_WORKERS)
    pool = nullcontext(executor) if executor else (pools.processes if processes else pools.threads)(count)
    bar = (
        _progress_bar(files) if (sys.stderr.isatty() if progress is None else progress) else nullcontext(None)
    )
    return _results(task_for(count), iter(files), pool, 2 * count, on_error, bar)


def load_many(paths: Iterable[_Path] | _Path, **options: Any) -> Generator[Module, None, None]:
    """Yields the module of each file, in order, parsing ahead on all cores. It takes `map`'s options."""
    return map(_itself, paths, **options)


def _itself(module: Module) -> Module:
    return module


@dataclass(frozen=True)
class _Task:
    function: Callable[[Module], Any]
    strict: bool

    def __call__(self, path: str) -> tuple[Any, list[Note]]:
        """The notes from reading go back to the caller's thread, with the result."""
        with collecting_notes() as notes:
            module = load(path, self.strict)
        return self.function(module), notes


def _results(
    task: _Work,
    files: Iterator[_Path],
    pool: AbstractContextManager[Executor],
    window: int,
    on_error: _OnError,
    bar: AbstractContextManager[Callable[[], None] | None],
) -> Generator[Any, None, None]:
    pending: deque[tuple[str, Future[Any]]] = deque()
    process = os.getpid()
    with pool as executor, bar as advance:
        try:
            while True:
                if os.getpid() != process:
                    raise RuntimeError(
                        "this iterator's workers are in the parent; start a new one after a fork"
                    )
                for file in islice(files, window - len(pending)):
                    pending.append((os.fspath(file), executor.submit(task, os.fspath(file))))
                if not pending:
                    return
                yield from ((pending[0][0], result) for result in _outcome(*pending[0], on_error))
                pending.popleft()
                if advance:
                    advance()
        finally:
            for _, future in pending:
                future.cancel()


def _outcome(path: str, future: Future[Any], on_error: _OnError) -> list[Any]:
    try:
        result, notes = future.result()
    except Exception as error:
        if on_error == "raise" or isinstance(error, BrokenExecutor):
            error.add_note(f"while working on {path}")
            raise
        if on_error == "return":
            # The traceback's frames would keep the file's text alive for as long as the failure.
            return [Failure(path, error.with_traceback(None))]
        add_note(Note("skipped", f"skipped {Failure(path, error)}", is_left_out=True), SkippedFileWarning)
        return []
    for note in notes:
        add_note(note)
    return [result]


@contextmanager
def _progress_bar(files: Iterable[_Path]) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        job = bar.add_task("Reading", total=len(files) if isinstance(files, Sized) else None)
        yield lambda: bar.advance(job)
