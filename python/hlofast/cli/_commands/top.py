"""The largest tensors, with the Python lines that made them."""

import argparse

from hlofast.cli import _arguments

EXAMPLE = "hlofast top examples/train_step.hlo -n 5"


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    _arguments.add_given(parser)
    _arguments.add_rows(parser, 15)
