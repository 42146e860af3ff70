"""Where the HLO text that a command makes goes: to a file, down a pipe, or in colour to a terminal."""

from __future__ import annotations

import argparse
import os
import sys

from hlofast._system import files, paths
from hlofast._system.text import escape_controls_in_lines
from hlofast.printing import highlight


def add_color(parser: argparse.ArgumentParser) -> None:
    about = "colour the text (default: on a terminal, unless NO_COLOR is set)"
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto", help=about)


def add_output(parser: argparse.ArgumentParser) -> None:
    about = "write to this file, which may be the input and may end in .gz or .xz"
    parser.add_argument("-o", "--output", metavar="PATH", default="-", help=about)
    add_color(parser)


def for_reading(text: str, arguments: argparse.Namespace) -> str:
    """HLO text that is safe on a terminal, coloured if that is wanted."""
    by_default = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    is_coloured = by_default if arguments.color == "auto" else arguments.color == "always"
    return highlight(text) if is_coloured else escape_controls_in_lines(text)


def write(text: bytes, arguments: argparse.Namespace) -> None:
    """Files and pipes get the exact bytes, since other programs will read them."""
    if arguments.output != "-":
        if paths.split_compression(arguments.output)[0].endswith((".pb", ".mlir")):
            raise ValueError(
                f"{arguments.output}: this command writes HLO text, which that suffix would hide"
            )
        files.write(arguments.output, text)
    elif sys.stdout.isatty() or arguments.color == "always":
        sys.stdout.write(for_reading(text.decode(errors="backslashreplace"), arguments))
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(text)
    else:
        sys.stdout.write(text.decode(errors="surrogateescape"))
