"""One instruction with its operands, users and source lines, as text or a graph."""

import argparse

from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments
from hlofast.outputs import modules

EXAMPLE = """\
hlofast show examples/train_step.hlo all-reduce.4
hlofast show examples/train_step.hlo all-reduce.4 --svg > graph.svg\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    _arguments.add_name(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--dot", action="store_true", help="print its neighbourhood as Graphviz DOT")
    form.add_argument("--svg", action="store_true", help="print its neighbourhood as SVG (needs Graphviz)")
    parser.add_argument("--depth", type=int, default=2, metavar="N", help="steps to draw (default: 2)")
    _arguments.add_given(parser)
    _arguments.add_rows(parser, 20)
    _arguments.add_color(parser)


def run(arguments: argparse.Namespace) -> Answer | None:
    if not (arguments.dot or arguments.svg):
        return _arguments.ask("show", arguments, but=("dot", "svg", "depth"))
    print(modules.graph(_arguments.picked(arguments), arguments.name, arguments.depth, arguments.svg), end="")
    return None
