"""What commands print: lines, tables, JSON and errors, with a dump's control characters escaped."""

from __future__ import annotations

import contextlib
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from hlofast._core import Instruction, Shape
from hlofast._model.provenance import scopes
from hlofast._system.text import escape_controls as escape_controls
from hlofast._system.text import escape_controls_in_lines
from hlofast._system.text import shortened as shortened

# Exit codes: the command answered; its answer is "no" or "they differ"; it could not answer.
OK, NEGATIVE, FAILED = 0, 1, 2

# The library's errors advise on Python calls. These say the same to someone at a command line.
_ADVICE = {
    "strict=True": "`hlofast check --strict`",
    "zeros_for_elided=True": "--zeros-for-elided",
    "use fingerprint()": "use `hlofast diff`",
    "use parse_fragment": "read the fragment with another command, such as `hlofast show`",
    "use parse_all for several modules in one text": "each module needs an HloModule line of its own",
    "pick one with module=, or use parse_all": "this command takes files of one module each",
    "pick one with module=, or use load_profile": "this command takes files of one module each",
    "`check` or `verify`": "`hlofast check`",
    "; use hlofast.stablehlo.parse, or hlofast.load for a file": "",
    "; use hlofast.from_proto, or hlofast.load for a file": "",
    "; read it with hlofast.parse": "",
}


def say(text: object = "") -> None:
    """Prints text that may span lines and come from a dump."""
    print(escape_controls_in_lines(str(text)))


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    elif isinstance(problem, FileNotFoundError) and not problem.strerror:
        problem = f"{problem}: No such file or directory"
    # With nowhere to say it, the exit code still tells.
    with contextlib.suppress(OSError):
        print(escape_controls_in_lines(f"hlofast: {in_flags(str(problem))}"), file=sys.stderr, flush=True)


def in_flags(message: str) -> str:
    for call, flag in _ADVICE.items():
        message = message.replace(call, flag)
    return message


def print_json(value: object) -> None:
    import json

    print(json.dumps(value, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints aligned columns. A header that starts with ">" aligns its column to the right."""
    lines = [[header.lstrip(">") for header in headers]]
    lines += [["-" if cell is None else escape_controls(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.rjust(width) if header.startswith(">") else cell.ljust(width)
            for header, cell, width in zip(headers, line, widths, strict=True)
        )
        text = "  ".join(cells).rstrip()
        print(f"\x1b[1m{text}\x1b[0m" if line is lines[0] and sys.stdout.isatty() else text)


def print_rest(total: int, shown: int, what: str) -> None:
    """Says how many rows `--limit` left out, if any."""
    if total > shown:
        print(f"... and {total - shown:,} more {what} (-n 0 shows all)")


def shape_cell(shape: Shape, width: int = 40) -> str:
    """A shape without its layouts. A long tuple keeps whole arrays, and says how many more it has."""
    plain = _without_layouts(shape)
    if len(plain) <= width or not shape.is_tuple:
        return plain if len(plain) <= 2 * width else shortened(plain, width)
    leaves = shape.leaves
    shown = [_without_layouts(leaf) for leaf in leaves[: width // 4]]
    while len(shown) > 1 and len(", ".join(shown)) + len(f"(, +{len(leaves)} more)") > width:
        shown.pop()
    rest = [f"+{len(leaves) - len(shown):,} more"] if len(shown) < len(leaves) else []
    return f"({', '.join(shown + rest)})"


def _without_layouts(shape: Shape) -> str:
    return re.sub(r"\{.*?\}|/\*.*?\*/", "", str(shape))


GUESS_NOTE = "A ~ marks a guess: the instruction has no line of its own, and this is a neighbour's."


def source_cell(source: Sequence[tuple[str, int, str]], is_guess: bool = False) -> str | None:
    """The innermost frame, with the end of a long path."""
    if not source:
        return None
    file, line, _ = source[0]
    return f"{'~' * is_guess}{file if len(file) <= 48 else '...' + file[-45:]}:{line}"


def op_name_cell(op_name: str, width: int = 60) -> str | None:
    """The end of an op_name, in whole scopes."""
    parts = scopes(op_name)
    while len(parts) > 1 and len("/".join(parts)) > width - 4 and len(op_name) > width:
        del parts[0]
    kept = "/".join(parts)
    return shortened(kept if kept == op_name else f".../{kept}", width) or None


def print_left_out(what: str, instructions: Sequence[Instruction]) -> None:
    """Says what an answer does not count, by kind."""
    kinds = Counter(each.attrs.get("custom_call_target") or each.opcode for each in instructions)
    if kinds:
        listed = ", ".join(f"{count:,} x {kind}" for kind, count in kinds.most_common())
        print(escape_controls(f"Left out, {what}: {shortened(listed, 200)} (first: {instructions[0].name})."))
