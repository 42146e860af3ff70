"""What is wasteful in a dump: copies, padding, resharding, upcasts and more."""

import argparse

from hlofast._model.units import parse_bytes
from hlofast.analysis import chosen_codes
from hlofast.cli import _arguments

EXAMPLE = "hlofast lint examples/train_step.hlo --min-bytes 100KiB --ignore exposed-collective"


def configure(parser: argparse.ArgumentParser) -> None:
    def codes(text: str) -> list[str]:
        return [code.strip() for code in text.split(",")]

    _arguments.add_input(parser)
    about = f"only these: {', '.join(chosen_codes(None, ()))}"
    parser.add_argument("--select", type=codes, action="extend", metavar="CODE,...", help=about)
    parser.add_argument(
        "--ignore", type=codes, action="extend", default=[], metavar="CODE,...", help="not these"
    )
    about = "leave out findings that cost less than this in all (default: 1MiB)"
    size = _arguments.checked(parse_bytes)
    parser.add_argument("--min-bytes", type=size, default="1MiB", metavar="SIZE", help=about)
    _arguments.add_allow_incomplete(parser)
    _arguments.add_given(parser, trips=True)
    _arguments.add_rows(parser, 5)
