"""HLO text in colour, for a terminal."""

from __future__ import annotations

from hlofast._core import Computation, Instruction, Module
from hlofast._system.text import escape_controls_in_lines
from hlofast.printing._options import PrintOptions
from hlofast.printing._syntax import painted


def highlight(subject: Module | Computation | Instruction | str, options: PrintOptions | None = None) -> str:
    """`subject.to_string(options)`, or any HLO text, with ANSI colours.

    Control characters in the text are spelled as escapes, so the colours are all that a terminal acts on.
    """
    text = subject if isinstance(subject, str) else subject.to_string(options)
    return painted(escape_controls_in_lines(text), lambda part, style: f"\x1b[{style.ansi}m{part}\x1b[0m")
