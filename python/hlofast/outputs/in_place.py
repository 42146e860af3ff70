"""Lets a command write over its input only where nothing is lost."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hlofast._core import Module, parse_all
from hlofast._errors import ParseError
from hlofast._model.notes import collecting_notes
from hlofast._system import writing
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun

# XLA numbers the items of a long list in comments, and modules are parted by one.
_COMMENT = re.compile(rb'"(?:[^"\\]++|\\.)*+"|//\s*-----\s*$|/\*index=\d+\*/|(//|/\*)', re.MULTILINE)
_START = re.compile(rb"(?:\xef\xbb\xbf)?+\s*+([^%A-Za-z_/].{0,19})")
_WORD = re.compile(rb"(?<![\w.])[^\W\d]\w*")


def has_comments(text: bytes) -> bool:
    return any(found[1] for found in _COMMENT.finditer(text))


def check(run: FoundRun, output: str, modules: Sequence[Module], kept: bytes) -> None:
    """`kept` is what is written of these modules, together with what the user asked to remove."""
    if not writing.is_among(output, run.inputs):
        return
    given = run.contents.data if run.contents and run.format is Format.HLO else None
    is_that_file = run.path is not None and writing.is_same(output, run.path)
    if given is None or not is_that_file:
        loss = "it is part of the input"
    elif len(run.unpicked.compilations) > len(modules):
        loss = "its other modules would be lost"
    elif any(module.is_fragment for module in modules):
        loss = "it is a fragment, whose cut lines would be lost"
    elif not _reads_back(kept, modules):
        loss = "the new text would not read back as the same module (--no-async-sugar may help)"
    elif has_comments(given) and not has_comments(kept):
        loss = "its comments would be lost"
    elif lost := _first_lost_word(given, kept):
        loss = f"some of its text would be lost, such as {lost!r}"
    else:
        return
    raise ValueError(f"{output} is not written over, since {loss}; write to another file")


def _reads_back(text: bytes, modules: Sequence[Module]) -> bool:
    """XLA's sugar spells an async all-gather as `all-gather-start`, which is also an opcode of its own."""
    try:
        with collecting_notes():
            return [each.fingerprint() for each in parse_all(text)] == [
                each.fingerprint() for each in modules
            ]
    except ParseError:
        return False


def _first_lost_word(given: bytes, kept: bytes) -> str:
    """Printing spells numbers and spaces anew, but keeps every word of a module: other words are a log's."""
    words = set(_WORD.findall(kept))
    lost = next((found[0] for found in _WORD.finditer(given) if found[0] not in words), b"")
    # A column of times before the lines has no word.
    if not lost and (start := _START.match(given)) and not kept.startswith(start[0]):
        lost = start[1]
    return lost.decode(errors="replace")
