"""Reads what is only a part of a module, and says on standard error what it lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hlofast._core import Computation, Instruction, Module, parse_fragment
from hlofast._errors import ParseError
from hlofast.cli import _output
from hlofast.cli._units import plural
from hlofast.opening.reading import Contents

_GAP = re.compile(rb"^[ \t]*[\[(<]?(?:\.\.\.|\xe2\x80\xa6)", re.MULTILINE)
_NAMED = 3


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
        _listed(missing, "operand", "defined elsewhere")
        + f", {shapeless:,} of unknown shape" * bool(shapeless),
        _listed(absent, "callee", "absent"),
        _listed(cut, "instruction", "cut short"),
    ]
    details = "".join(f"; {each}" for each in lacks if each)
    _output.complain(
        f"{contents.name} is a fragment of a module, and the answer covers only what it has{details}"
    )
    return module


def read_listing(contents: Contents) -> Module:
    from hlofast.opening import memory_listing

    _output.complain(f"{contents.name} is an out-of-memory listing, which has only a module's largest arrays")
    return memory_listing.read(contents.data, contents.name)


def _is_closed(computation: Computation) -> bool:
    text = computation.text
    return text.partition("{")[0].count("=") == 0 and text.count("{") == text.count("}") and "{" in text


def _listed(things: Sequence[Instruction | Computation], noun: str, state: str) -> str:
    if not things:
        return ""
    names = ", ".join(
        [_output.shortened(each.name, 40) for each in things[:_NAMED]] + ["..."] * (len(things) > _NAMED)
    )
    return f"{plural(len(things), noun)} {state} ({names})"
