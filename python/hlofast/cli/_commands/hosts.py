"""Which host compiled something else than the others, and the first collective that differs."""

import argparse

from hlofast.answers.form.answer import Answer
from hlofast.answers.hosts import of_paths
from hlofast.cli import _arguments

EXAMPLE = "hlofast hosts /tmp/xla_dump/host*"


def configure(parser: argparse.ArgumentParser) -> None:
    about = "each host's dump folder, archive or file; or one folder that has a subfolder for each"
    parser.add_argument("inputs", nargs="+", metavar="PATH", help=about)
    _arguments.add_choice(parser)
    _arguments.add_allow_incomplete(parser)
    _arguments.add_json(parser)


def run(arguments: argparse.Namespace) -> Answer:
    return of_paths(**{name: value for name, value in vars(arguments).items() if name != "json"})
