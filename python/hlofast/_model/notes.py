"""What an answer guessed or left out. A note is data while someone collects it, and else a warning."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from hlofast._errors import CutShortWarning, UnknownSyntaxWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# These are kept with a module and told again later, so their codes must say how to warn.
_CATEGORIES = {"cut-short": CutShortWarning, "unknown-syntax": UnknownSyntaxWarning}


class Note(NamedTuple):
    """`code` is the stable name of its kind. `is_left_out` says that the answer did not see something that
    could change it, so that no check passes on it.
    """

    code: str
    message: str
    is_left_out: bool = False

    def __str__(self) -> str:
        return self.message


# Each thread has its own, unlike the filters of `warnings`.
_collected: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


@contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    """The notes that this thread adds within the block, each once. An outer block does not get them."""
    notes: list[Note] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
        notes[:] = dict.fromkeys(notes)


def add_note(note: Note, category: type[Warning] = UserWarning) -> None:
    """Outside `collecting_notes`, this warns at the line that called into hlofast."""
    if (notes := _collected.get()) is not None:
        notes.append(note)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(note.message, _CATEGORIES.get(note.code, category), stacklevel=level)


def note_unknown_syntax(message: str) -> None:
    add_note(Note("unknown-syntax", message))
