"""`hlofast report`: one page to explore a dump and send to a colleague."""

from __future__ import annotations

import argparse
import sys

from hlofast import report
from hlofast.cli import _input, _output
from hlofast.cli._units import byte_size
from hlofast.opening.formats import Format
from hlofast.profile import load_profile

EXAMPLE = "hlofast report examples/train_step.hlo -o report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    _input.add_file(parser)
    about = "the page to write, or - for standard output (default: report.html)"
    parser.add_argument("-o", "--output", default="report.html", metavar="PATH", help=about)
    parser.add_argument(
        "--profile", metavar="PROFILE", help="an .xplane.pb, or the folder that JAX wrote it to"
    )
    parser.add_argument("--against", metavar="OTHER", help="an earlier dump to compare this one with")
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    source = _input.open_source(arguments.file, arguments)
    module = _input.module_in(source, with_assignment=True)
    # A profile that is given as the input has its own times.
    profile = arguments.profile or (
        source.path if source.contents.format is Format.PROFILE and source.path != "-" else None
    )
    page = report.build(
        module,
        profile=load_profile(profile, module) if profile else None,
        against=_input.read_module(arguments, "against", with_assignment=True) if arguments.against else None,
    )
    if arguments.output == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(page.html.encode())
        return _output.OK
    page.save(arguments.output)
    if arguments.json:
        _output.print_json({"output": arguments.output, "module": module.name, "bytes": len(page.html)})
    else:
        _output.say(f"Wrote {arguments.output} ({byte_size(len(page.html))}); open it in a browser.")
    return _output.OK
