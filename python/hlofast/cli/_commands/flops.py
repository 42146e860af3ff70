"""Where the FLOPs go, by scope or by source line."""

import argparse

from hlofast.cli import _arguments

EXAMPLE = "hlofast flops examples/train_step.hlo --by source"


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    about = "what to split by (default: scope, or opcode if the dump has no op_names)"
    parser.add_argument("--by", choices=("scope", "op_name", "source", "library", "opcode"), help=about)
    parser.add_argument("--bytes", action="store_true", help="split the bytes accessed, and not the FLOPs")
    _arguments.add_depth(parser)
    parser.add_argument(
        "--no-loops", action="store_true", help="count each loop once, as XLA's analysis does"
    )
    _arguments.add_given(parser, trips=True, kernels=True)
    _arguments.add_rows(parser, 15)
