"""The arguments that commands share, and reading the dump that one names."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, NamedTuple

from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._system import files
from hlofast.cli import _fragments, _output
from hlofast.opening import reading, side_files
from hlofast.opening.formats import Format

if TYPE_CHECKING:
    from hlofast.stablehlo import Program


def add_file(parser: argparse.ArgumentParser, *names: str) -> None:
    about = "HLO or StableHLO text, a proto, a profile or a dump folder; a path, an fsspec URL, or -"
    for name in names or ("file",):
        parser.add_argument(name, metavar=name.upper(), help=about)
    add_choice(parser)


def add_choice(parser: argparse.ArgumentParser) -> None:
    about = "of several modules or functions, the one of this number or name (default: the largest)"
    parser.add_argument("-m", "--module", help=about)
    about = "in a folder, the stage of this step, name or part of a name (default: the optimised one)"
    parser.add_argument("--stage", help=about)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with exact numbers")


def add_limit(parser: argparse.ArgumentParser, default: int) -> None:
    """Adds `-n`; `arguments.limit` is then a slice's end, None for all rows."""

    def rows(text: str) -> int | None:
        if int(text) < 0:
            raise ValueError(text)
        return int(text) or None

    about = f"rows to show, 0 for all (default: {default})"
    parser.add_argument("-n", "--limit", type=rows, default=default, metavar="N", help=about)


class Source(NamedTuple):
    """A file to read, and what to pick from it. For a folder, the file is the pick."""

    path: str
    contents: reading.Contents
    wanted: str | None


def open_source(path: str, arguments: argparse.Namespace) -> Source:
    """For a folder, standard error is told which file is read."""
    if path == "-" or not files.is_folder(path):
        return Source(path, reading.read(path), arguments.module)
    from hlofast.cli import _folders

    try:
        chosen, wanted = os.fspath(_folders.one_stage(path, arguments.module, arguments.stage)), None
    except _folders.HoldsProfile as found:
        chosen, wanted = found.file, arguments.module
    _output.complain(f"reading {chosen}")
    return Source(chosen, reading.read(chosen), wanted)


def modules_in(source: Source, strict: bool = False) -> list[Module]:
    """All the modules of a file or, with `-m`, one. What is only a part of a module is read with a note."""
    _, contents, wanted = source
    if contents.format is Format.MLIR:
        return [_lowered(reading.program(contents, strict), wanted)]
    if contents.format is Format.MEMORY_LISTING:
        return [_fragments.read_listing(contents)]
    if contents.format is Format.PROFILE:
        return reading.modules(contents, strict, wanted)
    try:
        found = reading.modules(contents, strict)
    except ParseError as error:
        if contents.format is not Format.HLO:
            raise
        return [_fragments.read(contents, error)]
    return [reading.chosen(found, wanted)] if wanted is not None and len(found) > 1 else found


def _lowered(program: Program, wanted: str | None) -> Module:
    if wanted is None and len(program.entries) > 1:
        names = _output.shortened(", ".join(program.entries), 200)
        raise ValueError(f"{program.path}: there is no @main; pick a function with -m: {names}")
    return program.to_hlo(wanted)


def read_modules(arguments: argparse.Namespace) -> list[Module]:
    return modules_in(open_source(arguments.file, arguments))


def read_module(
    arguments: argparse.Namespace, name: str = "file", *, with_assignment: bool = False
) -> Module:
    """The one module that an argument stands for. Of several, it is the largest."""
    return module_in(open_source(getattr(arguments, name), arguments), with_assignment=with_assignment)


def module_in(source: Source, *, with_assignment: bool = False) -> Module:
    module = _largest(source)
    if with_assignment and source.path != "-":
        side_files.keep_assignment(module, source.path)
    return module


def _largest(source: Source) -> Module:
    if source.contents.format is Format.PROFILE:
        held = reading.embedded(source.contents, source.wanted)
        largest = max(held, key=lambda each: each.size)
        if len(held) > 1:
            names = reading.listed_embedded(held)
            _output.complain(f"reading {largest.name}, the largest; -m picks among {names}")
        return largest.load(source.contents, False)
    found = modules_in(source)
    module = max(found, key=lambda each: each.text_bytes)
    if len(found) > 1:
        _output.complain(f"reading {module.name}, the largest; -m picks among {reading.listed(found)}")
    return module


def read_unlowered(arguments: argparse.Namespace) -> Module | Program:
    """Like `read_module`, but StableHLO stays StableHLO unless a function of it is picked."""
    source = open_source(arguments.file, arguments)
    if source.contents.format is Format.MLIR and source.wanted is None:
        program = reading.program(source.contents, False)
        return program if len(program.entries) < 2 else _lowered(program, None)
    module = _largest(source)
    if module.is_fragment:
        raise ValueError("this is a fragment, and only for a whole module can sizes be followed")
    return module


def read_first_stage(module: Module) -> Module | None:
    """The module as it was before optimisation, if its file has that stage beside it."""
    from hlofast.cli import _folders

    stage = _folders.unoptimised_beside(module.path or "")
    return stage.load() if stage else None
