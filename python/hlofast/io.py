"""Loads a module from a file, whatever its format and its name."""

from __future__ import annotations

import os

from hlofast import _core
from hlofast._errors import ParseError
from hlofast.opening import reading
from hlofast.opening.formats import Format

__all__ = ["load"]


def load(
    path: str | os.PathLike[str], strict: bool = False, *, module: str | int | None = None
) -> _core.Module:
    """Reads a module from HLO text, StableHLO text, a proto, a snapshot or a profile, as its contents show.

    It may be compressed with gzip or xz, and may hold up to 2 GiB - 1 bytes once decompressed. `path` is `-`
    for standard input and, with the `remote` extra, may be an fsspec URL. `strict` refuses unknown opcodes
    and attributes. Of several modules or functions, `module` picks one by its name or its place; in a
    profile, by its name or its program id.
    """
    contents = reading.read(os.fsdecode(path))
    if contents.format is Format.PROFILE:
        return _from_profile(contents, strict, module)
    found = reading.modules(contents, strict, None if module is None else str(module))
    if module is not None and contents.format is not Format.MLIR:
        return reading.chosen(found, module)
    if len(found) > 1:
        message = (
            f"this holds several modules; pick one with module=, or use parse_all: {reading.listed(found)}"
        )
        raise ParseError(message, path=contents.name)
    return found[0]


def _from_profile(contents: reading.Contents, strict: bool, module: str | int | None) -> _core.Module:
    found = reading.embedded(contents, None if module is None else str(module))
    if len(found) > 1:
        names = reading.listed_embedded(found)
        message = f"this holds several modules; pick one with module=, or use load_profile: {names}"
        raise ParseError(message, path=contents.name)
    return found[0].load(contents, strict)
