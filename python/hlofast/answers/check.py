"""Every fault in a run's programs, from syntax errors to what XLA's verifier refuses."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast._model.units import plural
from hlofast._system import paths
from hlofast._values import Diagnostic
from hlofast.answers import asking
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block
from hlofast.opening import reading
from hlofast.opening.compilations import cause_of
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun


class Fault(NamedTuple):
    file: str
    line: int
    column: int
    instruction: str | None
    message: str
    code: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return ": ".join(part for part in (place, self.instruction, f"{self.message} [{self.code}]") if part)


def check(
    run: FoundRun, *, module: str | int | None = None, strict: bool = False, mixed_precision: bool = True
) -> Answer:
    """`strict` counts unknown syntax. Without `mixed_precision`, one float type may not stand for another."""
    return _answer(_checked(run, module, strict, mixed_precision))


def of_files(
    files: Sequence[str],
    module: str | None,
    stage: str | None,
    recursive: bool,
    allow_incomplete: bool,
    **options: bool,
) -> Answer:
    """One that cannot be opened stops none of the others."""

    def checked() -> Iterator[tuple[str, list[Diagnostic]]]:
        for file in files:
            try:
                run = FoundRun(file, recursive).picked(None, stage)
            except OSError as error:
                add_note(Note("unreadable", f"{paths.shown(file)}: {cause_of(error)}", is_left_out=True))
            except ParseError as error:
                yield paths.shown(file), [_as_fault(error)]
            else:
                run.add_notes()
                yield from _checked(run, module, **options)

    return asking.with_notes(lambda: _answer(checked()), allow_incomplete, undecided=["unreadable"])


def _answer(checked: Iterable[tuple[str, list[Diagnostic]]]) -> Answer:
    faults: list[Fault] = []
    blocks: list[Block] = []
    count = 0
    for file, found in checked:
        count += 1
        for fault in found:
            faults.append(
                Fault(file, fault.line, fault.column, fault.instruction or None, fault.message, fault.code)
            )
            blocks += [str(faults[-1]), *fault.excerpt.replace("\t", " ").splitlines()]
    blocks.append(f"{plural(len(faults), 'fault') if faults else 'No faults'} in {plural(count, 'file')}.")
    return Answer({"files": count, "faults": faults}, blocks, "fail" if faults else "pass")


def _as_fault(error: ParseError) -> Diagnostic:
    return Diagnostic(error.line, "", error.message, "syntax", error.column, error.excerpt)


def _checked(
    run: FoundRun, module: str | int | None, strict: bool, mixed_precision: bool
) -> Iterator[tuple[str, list[Diagnostic]]]:
    # A file is checked whole, so its faults are told even if it cannot be parsed to look for the name.
    with contextlib.suppress(ParseError):
        run = run.picked(module)
    if run.path is None:
        yield str(run), run.compilations[0].load().module.verify(mixed_precision)
    elif run.contents:
        yield run.contents.name, _faults(run.contents, run.module, strict, mixed_precision)
    else:
        for path in (each.path or "" for each in run.compilations):
            try:
                yield paths.shown(path), _faults(reading.read(path), None, strict, mixed_precision)
            except (OSError, ParseError) as error:
                add_note(
                    Note(
                        "unreadable",
                        f"left out {paths.file_name(paths.shown(path))}: {cause_of(error)}",
                        True,
                    )
                )


def _faults(
    contents: reading.Contents, wanted: str | None, strict: bool, mixed_precision: bool
) -> list[Diagnostic]:
    try:
        if contents.format is Format.HLO:
            _note_if_cut_short(contents)
            return _core.check(contents.data, strict, mixed_precision=mixed_precision, path=contents.name)
        if contents.format is Format.MLIR:
            modules = []
            for part in reading.mlir_modules(contents):
                program = reading.program(part, strict)
                # Without a @main, any public function may be the entry.
                entries = [wanted] if wanted in program.functions else program.entries or [None]
                modules += [program.to_hlo(entry) for entry in entries]
        else:
            modules = reading.modules(contents, strict, wanted and wanted.rpartition("(")[2].rstrip(")"))
    except ParseError as error:
        return [_as_fault(error)]
    return [fault for module in modules for fault in module.verify(mixed_precision)]


def _note_if_cut_short(contents: reading.Contents) -> None:
    if b"ENTRY" not in contents.data:
        with collecting_notes() as notes, contextlib.suppress(ParseError):
            reading.modules(contents, False)
        for note in notes:
            if note.code == "cut-short":
                add_note(note)
