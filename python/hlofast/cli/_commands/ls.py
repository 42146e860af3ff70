"""The modules and stages in a dump folder."""

import argparse

from hlofast.cli import _arguments

EXAMPLE = "hlofast ls /tmp/xla_dump --module jit_train_step"


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser, "DIR", has_stage=False)
    about = "read modules of one name, to say what made each compile again (default: unless DIR is a URL)"
    parser.add_argument("--recompiles", action=argparse.BooleanOptionalAction, help=about)
    _arguments.add_json(parser)
