"""Sends what a command gives to standard output, to standard error or to a file."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys

from hlofast._system import compression, writing
from hlofast._system.text import escape_controls_in_lines
from hlofast.answers.form import as_text
from hlofast.answers.form.answer import Answer

# By verdict: the command answered; its answer is "no" or "they differ"; it could not answer.
EXIT_CODES = {None: 0, "pass": 0, "fail": 1, "unknown": 2}


def tell(line: str) -> None:
    # With nowhere to say it, the exit code still tells.
    with contextlib.suppress(OSError):
        print(escape_controls_in_lines(line), file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    elif isinstance(problem, FileNotFoundError) and not problem.strerror:
        problem = f"{problem}: No such file or directory"
    tell(f"hlofast: {problem}")


def is_coloured(arguments: argparse.Namespace) -> bool:
    choice = getattr(arguments, "color", "auto")
    is_terminal = sys.stdout.isatty() or os.environ.get("FORCE_COLOR")
    by_default = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return bool(by_default if choice == "auto" else choice == "always")


def print_answer(answer: Answer, arguments: argparse.Namespace) -> None:
    """Where a program reads the answer, the person is told too: of every note, or of what text leaves out."""
    if arguments.json:
        import json

        print(json.dumps(answer.to_dict(), indent=2))
    else:
        has_colour = is_coloured(arguments)
        for line in as_text.lines(answer.blocks(), has_colour and sys.stdout.isatty(), has_colour):
            print(line)
    for note in answer.notes:
        if arguments.json or (note.is_left_out and not sys.stdout.isatty()):
            complain(note)


def check_text_name(output: str) -> None:
    if compression.split_suffix(output)[0].endswith((".pb", ".mlir")):
        raise ValueError(f"{output}: this command writes HLO text, which that suffix would hide")


def write_text(text: bytes, arguments: argparse.Namespace) -> None:
    """Files and pipes get the exact bytes, since other programs will read them."""
    check_text_name(arguments.output)
    if arguments.output == "-" and (sys.stdout.isatty() or arguments.color == "always"):
        sys.stdout.write(as_text.for_reading(text.decode(errors="backslashreplace"), is_coloured(arguments)))
    else:
        write_bytes(text, arguments.output)


def write_bytes(data: bytes, output: str) -> None:
    if output != "-":
        writing.write(output, data)
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode(errors="surrogateescape"))
