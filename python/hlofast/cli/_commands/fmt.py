"""Print a dump as XLA would, under one of its presets."""

import argparse

from hlofast.cli import _arguments, _printing
from hlofast.outputs import modules

EXAMPLE = "hlofast fmt examples/train_step.hlo --no-metadata"

_SWITCHES = {
    "--no-metadata": ("print_metadata", False, "leave out metadata and the stack-frame tables"),
    "--no-backend-config": ("print_backend_config", False, "leave out backend_config"),
    "--no-layouts": ("include_layout_in_shapes", False, "leave out layouts"),
    "--no-async-sugar": ("syntax_sugar_async_ops", False, "write async-start in place of negate-start"),
    "--compact-gte": ("compact_gte", True, "write %%t#1 in place of get-tuple-element"),
    "--operand-shapes": ("print_operand_shape", True, "write each operand's shape"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    about = "one of XLA's presets, or full: XLA's default with every constant's value kept (default: full)"
    parser.add_argument("--preset", choices=modules.PRESETS, default="full", help=about)
    for flag, (option, value, about) in _SWITCHES.items():
        parser.add_argument(flag, action="append_const", dest="changes", const=(option, value), help=about)
    _arguments.add_output(parser)


def run(arguments: argparse.Namespace) -> None:
    changes = dict(arguments.changes or ())
    text = modules.formatted(_arguments.picked(arguments), arguments.output, arguments.preset, changes)
    _printing.write_text(text, arguments)
