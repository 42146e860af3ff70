"""The arguments that commands share, and the question that a command's arguments ask."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, TypeVar

import hlofast
from hlofast.answers.form.answer import Answer
from hlofast.opening.runs import FoundRun

_T = TypeVar("_T")
_INPUT = "HLO or StableHLO text, a proto, a profile, a dump folder or an archive; a path, an fsspec URL, or -"
# These say where the input is and how to print, and the others are the question's options.
_NOT_OPTIONS = ("file", "recursive", "json", "color")


def add_input(parser: argparse.ArgumentParser, metavar: str = "FILE", has_stage: bool = True) -> None:
    parser.add_argument("file", metavar=metavar, help=_INPUT)
    add_choice(parser, has_stage)


def add_choice(parser: argparse.ArgumentParser, has_stage: bool = True) -> None:
    about = "only the modules or the function of this number, name or part of a name"
    parser.add_argument("-m", "--module", help=about)
    if has_stage:
        about = "in a folder, the stage of this step, name or part of a name (default: the optimised one)"
        parser.add_argument("--stage", help=about)
    parser.add_argument("-r", "--recursive", action="store_true", help="read every subfolder too")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with exact numbers")


def add_rows(parser: argparse.ArgumentParser, default: int) -> None:
    """`-n` and `--json`."""

    def rows(text: str) -> int:
        if int(text) < 0:
            raise ValueError(text)
        return int(text)

    about = f"rows to show, 0 for all (default: {default})"
    parser.add_argument("-n", "--limit", type=rows, default=default, metavar="N", help=about)
    add_json(parser)


def add_depth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--depth", type=int, metavar="N", help="keep only the first N parts of a scope")


def add_allow_incomplete(parser: argparse.ArgumentParser) -> None:
    about = "judge by what was seen; without this, a check that left something out exits with 2"
    parser.add_argument("--allow-incomplete", action="store_true", help=about)


def add_name(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    about = "an instruction or a computation; COMPUTATION/INSTRUCTION where several have the name"
    if default is None:
        parser.add_argument("name", metavar="NAME", help=about)
    else:
        parser.add_argument("name", metavar="NAME", nargs="?", help=f"{about} (default: {default})")


def add_color(parser: argparse.ArgumentParser) -> None:
    about = "colour the text (default: on a terminal, unless NO_COLOR is set)"
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto", help=about)


def add_output(parser: argparse.ArgumentParser) -> None:
    about = "write to this file, compressed if it ends in .gz or the like; the input only if nothing is lost"
    parser.add_argument("-o", "--output", metavar="PATH", default="-", help=about)
    add_color(parser)


def checked(parse: Callable[[str], _T]) -> Callable[[str], _T]:
    """As an argument's type, it keeps the message of its `ValueError`."""

    def parsed(text: str) -> _T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed


def opened(arguments: argparse.Namespace, name: str = "file") -> hlofast.Run:
    return hlofast.open(getattr(arguments, name), recursive=getattr(arguments, "recursive", False))


def picked(arguments: argparse.Namespace) -> FoundRun:
    """For a command that writes, and asks no question."""
    run = FoundRun(arguments.file, arguments.recursive).picked(
        arguments.module, getattr(arguments, "stage", None)
    )
    run.add_notes()
    return run


def ask(
    question: str, arguments: argparse.Namespace, *given: object, but: tuple[str, ...] = (), **changes: Any
) -> Answer:
    options = {name: value for name, value in vars(arguments).items() if name not in _NOT_OPTIONS + but}
    answer: Answer = getattr(opened(arguments), question)(*given, **options | changes)
    return answer
