"""Finds the buffer assignment that XLA writes beside the text of an optimised module."""

from __future__ import annotations

import re
from collections.abc import Container

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._system import compression, files, paths


def path_beside(path: str, ending: str) -> str:
    """That of the file which has this ending in place of the text's own."""
    own, holder = paths.split_chain(path)
    return re.sub(r"(?:\.hlo)?\.txt$", "", compression.split_suffix(own)[0]) + ending + holder


def read_if_there(path: str, names: Container[str] | None) -> bytes | None:
    """Compressed or not. The `names` of the files in its folder spare the search, where they are known."""
    name = paths.file_name(path)
    for suffix in ("", *compression.SUFFIXES):
        if names is None or name + suffix in names:
            try:
                return files.read(paths.extended(path, suffix))
            except FileNotFoundError:
                continue
    return None


def keep_assignment(module: _core.Module, path: str, names: Container[str] | None = None) -> None:
    """Gives the module the files beside its own, if there are any. What is wrong with them shows only when
    they are used, so that it stops no other answer.
    """
    listed, ranges = (path_beside(path, ending) for ending in ("-buffer-assignment.txt", "-live-range.txt"))
    name = paths.shown(paths.file_name(listed))
    try:
        if (allocations := read_if_there(listed, names)) is not None:
            # Older versions write the live ranges below the allocations.
            below = allocations if b"InstructionSequence:" in allocations else None
            _core._keep_assignment(module, name, allocations, read_if_there(ranges, names) or below)
    except (OSError, ParseError) as error:
        cause = error.message if isinstance(error, ParseError) else error.strerror
        _core._keep_assignment(module, name, b"", None, cause or "it cannot be read")
