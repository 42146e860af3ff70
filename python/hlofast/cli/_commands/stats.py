"""Sizes, the opcode histogram and the largest computations of a dump."""

import argparse

from hlofast.cli import _arguments

EXAMPLE = "hlofast stats examples/train_step.hlo"


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    _arguments.add_rows(parser, 15)
