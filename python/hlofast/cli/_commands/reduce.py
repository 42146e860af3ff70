"""Shrink a module for as long as a command still shows a problem with it."""

import argparse

from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments, _printing
from hlofast.outputs.reducing import reduced

EXAMPLE = 'hlofast reduce examples/train_step_unoptimised.hlo -o small.hlo -- grep -q " dot(" {}'


def configure(parser: argparse.ArgumentParser) -> None:
    def seconds(text: str) -> float:
        if not 0 < float(text) < float("inf"):
            raise ValueError(text)
        return float(text)

    parser.usage = "%(prog)s FILE -o PATH [options] -- COMMAND ... {}"
    _arguments.add_input(parser)
    about = "where the smallest module so far is kept, always whole"
    parser.add_argument("-o", "--output", metavar="PATH", required=True, help=about)
    about = "how long one run may take; a run that takes longer does not show the problem (default: 300)"
    parser.add_argument("--timeout", type=seconds, default=300.0, metavar="SECONDS", help=about)
    _arguments.add_json(parser)
    about = "after --, a command that exits 0 while the problem shows; {} stands for the file to test"
    parser.add_argument("command", nargs="+", metavar="COMMAND", help=about)


def run(arguments: argparse.Namespace) -> Answer:
    _printing.check_text_name(arguments.output)
    found = _arguments.picked(arguments)
    return reduced(found, arguments.output, arguments.command, arguments.timeout, _printing.tell)
