"""Cut out an instruction or a computation as a module of its own."""

import argparse
import sys

from hlofast.cli import _arguments, _printing
from hlofast.outputs import modules

EXAMPLE = """\
hlofast extract examples/train_step.hlo broadcast_multiply_fusion --depth 1
hlofast extract examples/train_step.hlo broadcast_multiply_fusion --script\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    def depth(text: str) -> int | None:
        return None if text == "all" else max(-1, min(int(text), sys.maxsize))

    _arguments.add_input(parser)
    _arguments.add_name(parser, "the entry")
    about = "levels of operands to take along, or all; the rest become parameters (default: 0)"
    parser.add_argument("--depth", type=depth, default=0, metavar="N", help=about)
    about = "write a Python file that runs it under JAX with seeded inputs, and prints its time"
    parser.add_argument("--script", action="store_true", help=about)
    _arguments.add_output(parser)


def run(arguments: argparse.Namespace) -> None:
    found = _arguments.picked(arguments)
    text = modules.extracted(found, arguments.output, arguments.name, arguments.depth, arguments.script)
    if arguments.script:
        arguments.color = "never"
    _printing.write_text(text, arguments)
