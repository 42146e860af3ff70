"""`hlofast convert`: a module from text, a proto or StableHLO, written as text or as a proto."""

from __future__ import annotations

import argparse
import sys

from hlofast._system import files, paths
from hlofast.cli import _hlo_output, _input, _literals, _output

EXAMPLE = "hlofast convert examples/softmax.mlir -"


def configure(parser: argparse.ArgumentParser) -> None:
    _input.add_file(parser)
    about = ".pb for a proto, any other name for HLO text, each also .gz or .xz; - for standard output"
    parser.add_argument("output", metavar="OUTPUT", help=about)
    parser.add_argument("--to", choices=("text", "proto"), help="the format, when OUTPUT's name does not say")
    about = "in a proto, write zeros for constants that were elided as {...}"
    parser.add_argument("--zeros-for-elided", action="store_true", help=about)
    _hlo_output.add_color(parser)


def run(arguments: argparse.Namespace) -> int:
    module, output = _input.read_module(arguments), arguments.output
    is_named_as_proto = paths.split_compression(output)[0].endswith(".pb")
    if arguments.to == "text" or not (arguments.to or is_named_as_proto):
        _hlo_output.write(module.to_string(_literals.LOSSLESS).encode(), arguments)
        return _output.OK
    data = module.to_proto(zeros_for_elided=arguments.zeros_for_elided)
    _literals.warn_of_bare_minus_zero(module)
    if output != "-":
        files.write(output, data)
    elif sys.stdout.isatty():
        raise ValueError("a proto is binary: name a file for it, or send it down a pipe")
    else:
        sys.stdout.buffer.write(data)
    return _output.OK
