"""What a notebook shows for a module, a computation or an instruction, at a size that is bounded."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from textwrap import dedent

from hlofast._core import Computation, Instruction, Module
from hlofast._system.text import escape_controls, escape_controls_in_lines, shortened
from hlofast.printing._syntax import painted

_FIRST_LINES, _LAST_LINES, _LINE_WIDTH = 20, 6, 300
_LISTED, _NAME_WIDTH = 8, 100


def to_html(view: Module | Computation | Instruction) -> str:
    """A summary and a coloured excerpt, as an HTML fragment with no script and no style sheet."""
    if isinstance(view, Module):
        counts = [f"{opcode} {count:,}" for opcode, count in view.opcode_counts().items()]
        facts = {
            "computations": [f"{len(view.computations):,}"],
            "instructions": [f"{len(view.instructions):,}"],
            "opcodes": counts,
        }
        return _card("Module", view.name, facts, view.entry.text)
    if isinstance(view, Computation):
        facts = {
            "instructions": [f"{len(view.instructions):,}"],
            "called by": [caller.name for caller in view.callers],
        }
        return _card("Computation", view.name, facts, view.text)
    if isinstance(view, Instruction):
        facts = {
            "in": [f"{view.computation.name}, line {view.line}"],
            "operands": [f"{operand.name}: {operand.shape}" for operand in view.operands],
            "users": [user.name for user in view.users],
            "source": [f"{frame.file}:{frame.line}" for frame in view.source],
        }
        return _card("Instruction", view.name, facts, view.text)
    raise TypeError(f"expected a module, a computation or an instruction, not {type(view).__name__}")


def _card(kind: str, name: str, facts: dict[str, list[str]], text: str) -> str:
    rows = "".join(
        f'<div><span style="opacity:.6">{label}:</span> {_listing(items)}</div>'
        for label, items in facts.items()
        if items
    )
    code = painted(
        _excerpt(text), lambda part, style: f'<span style="{style.css}">{escape(part)}</span>', escape
    )
    # The classes keep a notebook from reading a pair of dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><div>{kind} <b>{_listing([name])}</b></div>{rows}'
        f'<pre style="overflow-x:auto;white-space:pre;margin:.5em 0">{code}</pre></div>'
    )


def _listing(items: Sequence[str]) -> str:
    shown = [escape(escape_controls(shortened(item, _NAME_WIDTH))) for item in items[:_LISTED]]
    if len(items) > _LISTED:
        shown.append(f"{len(items) - _LISTED:,} more")
    return " &middot; ".join(shown)


def _excerpt(text: str) -> str:
    first, *lines = text.split("\n")
    hidden = len(lines) - _FIRST_LINES - _LAST_LINES
    if hidden > 1:
        indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
        lines[_FIRST_LINES:-_LAST_LINES] = [f"{indent}// {hidden:,} more lines"]
    lines = [first, *dedent("\n".join(lines)).split("\n")] if lines else [first]
    cut = (line if len(line) <= _LINE_WIDTH else f"{line[:_LINE_WIDTH]}..." for line in lines)
    return escape_controls_in_lines("\n".join(cut))
