"""Reads what is only a part of a module, with a note on what it lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hlofast._core import Computation, Instruction, Module, parse_fragment
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note
from hlofast._model.units import listed, plural
from hlofast.opening.reading import Contents

_GAP = re.compile(rb"^[ \t]*[\[(<]?(?:\.\.\.|\xe2\x80\xa6)", re.MULTILINE)


def read(contents: Contents, error: ParseError) -> Module:
    """`error` is why the text is no module. It stands if the text claims to be whole, or is no fragment."""
    has_gap = _GAP.search(contents.data)
    if not has_gap and b"HloModule" in contents.data:
        raise error
    try:
        module = parse_fragment(contents.data, path=contents.name)
    except ParseError as other:
        raise other if (other.line, other.column) > (error.line, error.column) else error from None
    missing = [each for each in module.instructions if each.is_missing and not each.computation.is_missing]
    absent = [each for each in module.computations if each.is_missing]
    cut = [each for each in module.instructions if each.is_cut]
    # In a computation that has both its ends and no gap, a name that is not defined is a mistake.
    closed = {each for each in module.computations if _is_closed(each)}
    has_mistake = not (has_gap or cut) and any(each.computation in closed for each in missing)
    is_whole = not (has_gap or cut or absent) and len(closed) == len(module.computations)
    if has_mistake or is_whole or len(absent) == len(module.computations):
        raise error
    shapeless = sum(each.shape.is_unknown for each in missing)
    lacks = [
        _counted(missing, "operand", "defined elsewhere"),
        f"{shapeless:,} of unknown shape" if shapeless else "",
        _counted(absent, "callee", "absent"),
        _counted(cut, "instruction", "cut short"),
    ]
    message = f"{contents.name} is a fragment of a module, and the answer covers only what it has"
    add_note(Note("fragment", "; ".join(filter(None, (message, *lacks))), is_left_out=True))
    return module


def _is_closed(computation: Computation) -> bool:
    text = computation.text
    return text.partition("{")[0].count("=") == 0 and text.count("{") == text.count("}") and "{" in text


def _counted(things: Sequence[Instruction | Computation], noun: str, state: str) -> str:
    return f"{plural(len(things), noun)} {state} ({listed([each.name for each in things])})" if things else ""
