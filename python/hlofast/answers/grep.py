"""The instructions at which a pattern matches, in every stage of any number of runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.notes import Note, add_note
from hlofast._system import cores, files, paths
from hlofast._system.text import escape_controls
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Code
from hlofast.opening import file_programs
from hlofast.opening.compilations import FoundCompilation, cause_of
from hlofast.opening.folders import stages_named
from hlofast.opening.formats import Format
from hlofast.opening.reading import Contents
from hlofast.opening.reuse import Reusing
from hlofast.opening.runs import FoundRun


class Match(NamedTuple):
    """`line` counts from 1, in the file or, for a file that is not HLO text, in `module.text`."""

    module: str
    computation: str
    name: str
    line: int
    text: str


class Searched(NamedTuple):
    path: str
    matches: list[Match]


def grep(run: FoundRun, pattern: str, *, exact: bool = False, **options: Any) -> Answer:
    """It passes if something matches. `options` are `workers`, `processes` and `executor`, as for `map`."""
    return answer_of(search(_subjects(run), pattern, exact, **options))


def answer_of(searched: Iterable[Searched]) -> Answer:
    found = list(searched)
    matches = [{"path": file.path, **match._asdict()} for file in found for match in file.matches]
    blocks: list[Block] = [
        Code(match.text, f"{escape_controls(file.path)}:{match.line}:")
        for file in found
        for match in file.matches
    ]
    return Answer({"matches": matches, "files": len(found)}, blocks, "pass" if matches else "fail")


def subjects_of(
    inputs: Sequence[str], module: str | None, stage: str | None, recursive: bool
) -> Iterator[str | FoundCompilation]:
    """An input that cannot be opened stops none of the others."""
    for path in inputs:
        try:
            if module is None and not files.is_folder(path):
                yield path
                continue
            run = FoundRun(path, recursive).picked(module, stage)
            run.add_notes()
            yield from _subjects(run)
        except (OSError, ValueError) as error:
            _note_unreadable(path, error)


def _subjects(run: FoundRun) -> Sequence[str | FoundCompilation]:
    if not run.dump:
        return run.compilations
    return list(map(os.fspath, run.stages if run.stage is None else stages_named(run.stages, run.stage)))


def search(
    subjects: Iterable[str | FoundCompilation], pattern: str, exact: bool, **options: Any
) -> Iterator[Searched]:
    """In order, and with only a few files in hand at a time."""
    _core._check_pattern(pattern)
    for is_file, group in groupby(subjects, lambda subject: isinstance(subject, str)):
        given: list[Any] = list(group)
        yield from (_in_files if is_file else _in_programs)(given, pattern, exact, **options)


def _in_programs(programs: list[FoundCompilation], pattern: str, exact: bool, **_: Any) -> Iterator[Searched]:
    for path, same_file in groupby(programs, lambda each: each.path or each.label):
        matches = [match for each in same_file for match in _in_module(each.read(), pattern, exact)]
        yield Searched(paths.shown(path), matches)


def _in_files(given: list[str], pattern: str, exact: bool, **options: Any) -> Iterator[Searched]:
    work = partial(_in_contents, pattern, exact)
    is_local = not any(map(paths.is_url, given))
    is_serial = len(given) == 1 or (is_local and (options.get("workers") or cores.count()) == 1)
    if is_serial and not options.get("executor"):
        # This needs no pool, whose imports take longer than most searches.
        yield from _in_turn(Reusing(work), given)
        return
    from hlofast import bulk

    with closing(bulk.map_contents(work, given, on_error="return", progress=False, **options)) as results:
        for path, result in results:
            if not isinstance(result, bulk.Failure):
                yield Searched(paths.shown(path), result)
            elif isinstance(result.error, OSError | ValueError):
                _note_unreadable(path, result.error)
            else:
                raise result.error


def _in_turn(work: Reusing[list[Match]], given: list[str]) -> Iterator[Searched]:
    for path in given:
        try:
            matches, notes = work(path)
        except (OSError, ValueError) as error:
            _note_unreadable(path, error)
            continue
        for note in notes:
            add_note(note)
        yield Searched(paths.shown(path), matches)


def _in_contents(pattern: str, exact: bool, contents: Contents) -> list[Match]:
    found = [
        each for module in file_programs.modules_in(contents) for each in _in_module(module, pattern, exact)
    ]
    if found and contents.format is not Format.HLO:
        message = f"in {contents.format.value}, lines are counted in the HLO text that it is read as"
        add_note(Note("lines-of-hlo", message))
    return found


def _in_module(module: Module, pattern: str, exact: bool) -> list[Match]:
    name = module.name
    return [
        Match(name, each.computation.name, each.name, each.line, _first_line(each))
        for each in module.match(pattern, exact=exact)
    ]


def _first_line(instruction: Instruction) -> str:
    """What is written as `%tuple#0` stands in a line of its first user."""
    holder = instruction
    while "#" in holder.name and holder.users:
        holder = holder.users[0]
    lines, below = (holder.text or holder.to_string()).split("\n"), instruction.line - holder.line
    return lines[below if 0 <= below < len(lines) else 0].strip()


def _note_unreadable(path: str, error: Exception) -> None:
    cause, shown = cause_of(error), paths.shown(path)
    add_note(Note("unreadable", cause if cause.startswith(shown) else f"{shown}: {cause}", is_left_out=True))
