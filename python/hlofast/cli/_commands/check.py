"""Report the faults in dumps: syntax, shapes, signatures, layouts and shardings."""

import argparse

from hlofast.answers.check import of_files
from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments

EXAMPLE = "hlofast check examples/train_step.hlo examples/train_step_unoptimised.hlo"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="dumps or folders, or - for standard input")
    _arguments.add_choice(parser)
    parser.add_argument("--strict", action="store_true", help="count unknown syntax as a fault")
    about = "count it as a fault where one float type stands for another"
    parser.add_argument("--no-mixed-precision", dest="mixed_precision", action="store_false", help=about)
    _arguments.add_allow_incomplete(parser)
    _arguments.add_json(parser)


def run(arguments: argparse.Namespace) -> Answer:
    return of_files(**{name: value for name, value in vars(arguments).items() if name != "json"})
