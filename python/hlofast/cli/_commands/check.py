"""`hlofast check`: every fault in some dumps, from syntax errors to what XLA's verifier refuses."""

from __future__ import annotations

import argparse
import contextlib
import warnings
from typing import NamedTuple

from hlofast._core import check
from hlofast._errors import ParseError, UnknownSyntaxWarning
from hlofast._system import paths
from hlofast._values import Diagnostic
from hlofast.cli import _input, _output
from hlofast.cli._units import plural
from hlofast.opening import reading
from hlofast.opening.formats import Format

EXAMPLE = "hlofast check examples/train_step.hlo examples/train_step_unoptimised.hlo"


class _Finding(NamedTuple):
    file: str
    line: int
    column: int
    instruction: str | None
    message: str
    code: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return ": ".join(part for part in (place, self.instruction, f"{self.message} [{self.code}]") if part)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="dumps, or - for standard input")
    _input.add_choice(parser)
    parser.add_argument("--strict", action="store_true", help="count unknown syntax as a fault")
    about = "count it as a fault where one float type stands for another"
    parser.add_argument("--no-mixed-precision", dest="mixed_precision", action="store_false", help=about)
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    findings: list[_Finding] = []
    checked = 0
    for file in arguments.files:
        name = paths.shown(file)
        try:
            for fault in _faults(file, arguments):
                findings.append(
                    _Finding(
                        name, fault.line, fault.column, fault.instruction or None, fault.message, fault.code
                    )
                )
                if not arguments.json:
                    _output.say(f"{_output.in_flags(str(findings[-1]))}\n{fault.excerpt}".rstrip())
            checked += 1
        except OSError as error:
            _output.complain(error)
    if arguments.json:
        _output.print_json([finding._asdict() for finding in findings])
    elif checked:
        _output.say(
            f"{plural(len(findings), 'fault') if findings else 'No faults'} in {plural(checked, 'file')}."
        )
    if checked < len(arguments.files):
        return _output.FAILED
    return _output.NEGATIVE if findings else _output.OK


def _faults(file: str, arguments: argparse.Namespace) -> list[Diagnostic]:
    try:
        _, contents, wanted = _input.open_source(file, arguments)
        if contents.format is Format.MLIR:
            program = reading.program(contents, arguments.strict)
            # Without a @main, any public function may be the entry.
            modules = [program.to_hlo(entry) for entry in ([wanted] if wanted else program.entries or [None])]
        elif contents.format is Format.HLO:
            return _faults_in_text(contents, arguments)
        else:
            modules = reading.modules(contents, arguments.strict, wanted)
    except ParseError as error:
        return [Diagnostic(error.line, "", error.message, "syntax", error.column, error.excerpt)]
    return [fault for module in modules for fault in module.verify(arguments.mixed_precision)]


def _faults_in_text(contents: reading.Contents, arguments: argparse.Namespace) -> list[Diagnostic]:
    if b"ENTRY" not in contents.data:
        with contextlib.suppress(ParseError), warnings.catch_warnings():
            warnings.simplefilter("ignore", UnknownSyntaxWarning)
            # This is for its warning about a dump that is cut short.
            reading.modules(contents, False)
    return check(
        contents.data, arguments.strict, mixed_precision=arguments.mixed_precision, path=contents.name
    )
