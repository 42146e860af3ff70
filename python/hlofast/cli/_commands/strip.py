"""Remove metadata, and on request more, leaving the rest as written."""

import argparse

from hlofast.cli import _arguments, _printing
from hlofast.outputs import modules

EXAMPLE = "hlofast strip examples/train_step.hlo --backend-config --dead-code"

_REMOVABLE = {
    "--backend-config": "backend_config",
    "--frontend-attributes": "frontend_attributes",
    "--shardings": "sharding",
}


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    for flag, key in _REMOVABLE.items():
        parser.add_argument(
            flag, action="append_const", dest="keys", const=key, help=f"remove every {key}= too"
        )
    parser.add_argument(
        "--dead-code", action="store_true", help="remove unused instructions and computations"
    )
    parser.add_argument(
        "--keep-metadata", action="store_true", help="remove only what the other options name"
    )
    _arguments.add_output(parser)


def run(arguments: argparse.Namespace) -> None:
    removed = arguments.keys or (), arguments.dead_code, arguments.keep_metadata
    _printing.write_text(
        modules.stripped(_arguments.picked(arguments), arguments.output, *removed), arguments
    )
