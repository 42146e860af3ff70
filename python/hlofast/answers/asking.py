"""Asks a question of a run. The commands, the report and Python all come through here."""

from __future__ import annotations

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any

from hlofast._model.notes import collecting_notes
from hlofast.answers.form.answer import Answer
from hlofast.opening.runs import FoundRun

# What a check finds in a text that is not whole may come only from what is missing.
_NOT_WHOLE = ("cut-short", "fragment")
# These answer for a file whose modules are absent, or cannot be parsed.
_PICKING_FOR_THEMSELVES = ("profile", "check")


def question(name: str) -> Callable[..., Answer]:
    """Only the one that is asked is imported."""
    found: Callable[..., Answer] = getattr(import_module(f"hlofast.answers.{name}"), name)
    return found


def ask(
    asked: str,
    run: FoundRun,
    /,
    *arguments: Any,
    module: str | int | None = None,
    stage: str | None = None,
    allow_incomplete: bool = False,
    **options: Any,
) -> Answer:
    """`module` and `stage` are `-m` and `--stage`. `allow_incomplete` lets a check pass on what it saw."""
    if (options.get("limit") or 0) < 0:
        raise ValueError(f"a limit is a number of rows, or 0 for all, and not {options['limit']}")

    def answered() -> Answer:
        if asked in _PICKING_FOR_THEMSELVES:
            options["module"] = module
        picked = run.picked(None if asked in _PICKING_FOR_THEMSELVES else module, stage)
        picked.add_notes()
        answer = question(asked)(picked, *arguments, **options)
        if run.given:
            run.given.add_notes()
        return answer

    undecided = _NOT_WHOLE if asked in ("lint", "diff") else ()
    return with_notes(answered, allow_incomplete, undecided, is_search=asked == "grep")


def with_notes(
    answered: Callable[[], Answer],
    allow_incomplete: bool,
    undecided: Collection[str] = (),
    is_search: bool = False,
) -> Answer:
    """Gives the answer the notes that were added on the way, and lets no check pass on what it did not see.

    With a note whose code is among `undecided`, the check does not fail either. Nor does a search with
    any note on what was left out, since a match may be there.
    """
    with collecting_notes() as notes:
        answer = answered()
    answer.notes = tuple({note.message: note for note in notes}.values())
    is_undecided = is_search or answer.verdict == "pass" or any(note.code in undecided for note in notes)
    if is_undecided and not answer.is_complete and not allow_incomplete:
        answer.verdict = "unknown"
    return answer
