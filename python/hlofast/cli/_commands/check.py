"""`hlofast check`: whether dumps parse, and the faults in them that XLA's parser lets through."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import NamedTuple

from hlofast._errors import ParseError
from hlofast.cli import _input, _output
from hlofast.cli._units import plural

EXAMPLE = "hlofast check examples/train_step.hlo examples/train_step_unoptimised.hlo"


class _Finding(NamedTuple):
    file: str
    line: int
    column: int | None
    instruction: str | None
    message: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return ": ".join(part for part in (place, self.instruction, self.message) if part)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="dumps, or - for standard input")
    parser.add_argument("--strict", action="store_true", help="count unknown syntax as a fault")
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    findings: list[_Finding] = []
    checked = 0
    for file in arguments.files:
        try:
            for finding, excerpt in _check(file, arguments.strict):
                findings.append(finding)
                if not arguments.json:
                    _output.say(f"{finding}\n{excerpt}".rstrip())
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


def _check(file: str, strict: bool) -> Iterator[tuple[_Finding, str]]:
    name = "<stdin>" if file == "-" else file
    try:
        modules = _input.read_modules(file, strict)
    except ParseError as error:
        yield _Finding(name, error.line, error.column, None, error.message), error.excerpt
        return
    for module in modules:
        for line, instruction, message in module.verify():
            yield _Finding(name, line, None, instruction or None, message), ""
