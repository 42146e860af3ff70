"""From a path to what the file holds, and from that to modules."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from hlofast import _core
from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note
from hlofast._system import files, paths
from hlofast.opening import formats
from hlofast.opening.formats import Format

if TYPE_CHECKING:
    from hlofast.stablehlo import Program

_NAMES_SHOWN, _MOST_MLIR_MODULES = 10, 2000
_MLIR_SPLIT = rb"(?m)// -----[ \t\r]*$"
_MLIR_CODE = rb"(?m)^[ \t]*+(?!//)\S"


class Contents(NamedTuple):
    """A file once it is decompressed, decoded and unquoted. `name` is its path, fit for messages.

    A `parser` has read the files before this one, and need not read again what they have in common.
    """

    data: bytes
    format: Format
    name: str
    parser: _core._StageParser | None = None


class Embedded(NamedTuple):
    """A module in a profile, not yet decoded: its proto is `data[start:end]`."""

    program_id: int
    name: str
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def load(self, contents: Contents, strict: bool) -> Module:
        return _core.from_proto(contents.data[self.start : self.end], strict, path=contents.name)


def read(path: str, parser: _core._StageParser | None = None) -> Contents:
    data, name = files.read(path), paths.shown(path)
    if not formats.is_read_as_it_is(data):
        data = _core._plain_text(data)
    data = formats.unquoted(data)
    return Contents(data, formats.recognise(data, name), name, parser)


def mlir_modules(contents: Contents) -> list[Contents]:
    """The parts of a file that `// -----` splits. Blank lines stand for those above, so line numbers hold."""
    pieces = re.split(_MLIR_SPLIT, contents.data)
    if len(pieces) > _MOST_MLIR_MODULES:
        message = f"this holds {len(pieces):,} modules; the limit is {_MOST_MLIR_MODULES:,}"
        raise ParseError(message, path=contents.name)
    lines_above = accumulate((piece.count(b"\n") for piece in pieces), initial=0)
    return [
        contents._replace(data=b"\n" * above + piece)
        for above, piece in zip(lines_above, pieces, strict=False)
        if re.search(_MLIR_CODE, piece)
    ] or [contents]


def program(contents: Contents, strict: bool) -> Program:
    from hlofast import stablehlo

    return stablehlo.parse(contents.data, strict, path=contents.name)


def modules(contents: Contents, strict: bool, function: str | None = None) -> list[Module]:
    """All that a file holds. Of one MLIR module, that is the given function or else the entry. Of a
    profile, only the module of that name is decoded.
    """
    data, kind, name, parser = contents
    if kind is Format.PROTO:
        return [_core.from_proto(data, strict, path=name)]
    if kind is Format.PROFILE:
        return [each.load(contents, strict) for each in embedded(contents, function)]
    if kind is Format.MLIR:
        parts = mlir_modules(contents)
        return [program(part, strict).to_hlo(function if len(parts) == 1 else None) for part in parts]
    if kind is Format.MEMORY_LISTING:
        raise ParseError(
            "this is an out-of-memory error, and no module; `hlofast memory` reads it", path=name
        )
    found = (parser or _core).parse_all(data, strict, path=name)
    for module in found:
        note_if_cut_short(module)
    return found


def embedded(contents: Contents, wanted: str | None = None) -> list[Embedded]:
    """A profile's modules, or the one with this program id, name or part of `NAME(ID)`."""
    found = [Embedded(*fields) for fields in _core._embedded_modules(contents.data, contents.name)]
    if not found:
        raise ParseError(
            "this profile holds no modules; `hlofast profile` shows its times", path=contents.name
        )
    if wanted is None:
        return found
    matches = [each for each in found if wanted in (str(each.program_id), each.name)]
    if not matches and not wanted.isdecimal():
        matches = [each for each in found if wanted in f"{each.name}({each.program_id})"]
    if len(matches) != 1:
        raise ValueError(
            f"{contents.name}: {len(matches)} of its modules match {wanted!r}; "
            f"pick one by its number or name: {listed_embedded(matches or found)}"
        )
    return matches


def listed_embedded(found: Sequence[Embedded]) -> str:
    """The largest first."""
    by_size = sorted(found, key=lambda each: -each.size)
    return _listed([(each.program_id, each.name) for each in by_size])


def note_if_cut_short(module: Module) -> None:
    if _core._is_cut_short(module):
        message = (
            f"{module.path}: the text has no ENTRY, and seems cut short; its last computation, "
            f"{module.entry.name}, is taken as the entry"
        )
        add_note(Note("cut-short", message, is_left_out=True))


def chosen(found: list[Module], wanted: str | int) -> Module:
    """The module at this place, counted from 0, or the one with this name or part of a name."""
    text = str(wanted)
    if text.isdecimal():
        matches = [module for place, module in enumerate(found) if str(place) == text]
    else:
        matches = [each for each in found if each.name == text] or [
            each for each in found if text in each.name
        ]
    if len(matches) != 1:
        raise ValueError(
            f"{found[0].path}: {len(matches)} of its modules match {text!r}; they are {listed(found)}"
        )
    return matches[0]


def listed(found: list[Module]) -> str:
    return _listed([(place, module.name) for place, module in enumerate(found)])


def _listed(numbered: list[tuple[int, str]]) -> str:
    rest = f" and {len(numbered) - _NAMES_SHOWN:,} more" if len(numbered) > _NAMES_SHOWN else ""
    return ", ".join(f"{number} ({name})" for number, name in numbered[:_NAMES_SHOWN]) + rest


def load(path: str | os.PathLike[str], strict: bool = False, *, module: str | int | None = None) -> Module:
    """Reads a module from HLO text, StableHLO text, a proto, a snapshot or a profile, as its contents show.

    It may be compressed, and may hold up to 2 GiB - 1 bytes once decompressed. `path` is `-`
    for standard input and, with the `remote` extra, may be an fsspec URL. `strict` refuses unknown opcodes
    and attributes. Of several modules or functions, `module` picks one by its name or its place; in a
    profile, by its name or its program id.
    """
    return module_of(read(os.fsdecode(path)), strict, module)


def module_of(contents: Contents, strict: bool = False, module: str | int | None = None) -> Module:
    """As `load`, for a file that has been read."""
    if contents.format is Format.PROFILE:
        return _from_profile(contents, strict, module)
    found = modules(contents, strict, None if module is None else str(module))
    if module is not None and (contents.format is not Format.MLIR or len(found) > 1):
        return chosen(found, module)
    if len(found) > 1:
        message = (
            f"this holds several modules; pick one with -m or module=, or use parse_all: {listed(found)}"
        )
        raise ParseError(message, path=contents.name)
    return found[0]


def _from_profile(contents: Contents, strict: bool, module: str | int | None) -> Module:
    found = embedded(contents, None if module is None else str(module))
    if len(found) > 1:
        names = listed_embedded(found)
        message = f"this holds several modules; pick one with -m or module=, or use load_profile: {names}"
        raise ParseError(message, path=contents.name)
    return found[0].load(contents, strict)
