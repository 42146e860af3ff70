"""The passes at which an instruction appeared, changed or vanished."""

import argparse

from hlofast.cli import _arguments

EXAMPLE = """\
XLA_FLAGS='--xla_dump_to=/tmp/xla_dump --xla_dump_hlo_pass_re=.*' python train.py
hlofast history /tmp/xla_dump all-reduce.17 --module jit_train_step\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser, "DIR", has_stage=False)
    parser.add_argument("name", metavar="NAME", help="an instruction's name, or part of an op_name")
    about = "where NAME is from: a step's number or part of a file's name (default: the last stage, else any)"
    parser.add_argument("--stage", help=about)
    _arguments.add_json(parser)
