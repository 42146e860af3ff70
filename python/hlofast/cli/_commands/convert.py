"""Write a dump as HLO text or as a proto."""

import argparse
import sys

from hlofast._system import compression
from hlofast.cli import _arguments, _printing
from hlofast.outputs import modules

EXAMPLE = "hlofast convert examples/softmax.mlir -"


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser)
    about = ".pb for a proto, any other name for HLO text, each also compressed; - for standard output"
    parser.add_argument("output", metavar="OUTPUT", help=about)
    parser.add_argument("--to", choices=("text", "proto"), help="the format, when OUTPUT's name does not say")
    about = "in a proto, write zeros for constants that were elided as {...}"
    parser.add_argument("--zeros-for-elided", action="store_true", help=about)
    _arguments.add_color(parser)


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    to_proto = (
        arguments.to == "proto" if arguments.to else compression.split_suffix(output)[0].endswith(".pb")
    )
    if to_proto and output == "-" and sys.stdout.isatty():
        raise ValueError("a proto is binary: name a file for it, or send it down a pipe")
    data = modules.converted(_arguments.picked(arguments), output, to_proto, arguments.zeros_for_elided)
    if to_proto:
        _printing.write_bytes(data, output)
    else:
        _printing.write_text(data, arguments)
