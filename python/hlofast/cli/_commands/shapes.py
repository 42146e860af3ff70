"""Say what each dynamic size is, and how large the tensors get at given sizes."""

import argparse
import re

from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments

EXAMPLE = "hlofast shapes examples/attention_dynamic.mlir --set b=8,n=1024"


def configure(parser: argparse.ArgumentParser) -> None:
    def assignments(text: str) -> list[tuple[str, int]]:
        pairs = [re.fullmatch(r"\s*(\S+?)\s*=\s*(-?\d{1,30})\s*", part) for part in text.split(",") if part]
        if not all(pairs):
            raise argparse.ArgumentTypeError("expected name=integer pairs, such as b=8,n=1024")
        return [(pair[1], int(pair[2])) for pair in pairs if pair]

    _arguments.add_input(parser)
    about = "a value for each name in the inputs' shapes, and for any size that depends on data"
    parser.add_argument("--set", type=assignments, action="extend", metavar="NAME=SIZE,...", help=about)
    _arguments.add_rows(parser, 10)


def run(arguments: argparse.Namespace) -> Answer:
    return _arguments.ask("shapes", arguments, set=None if arguments.set is None else dict(arguments.set))
