"""Finds the buffer assignment that XLA writes beside the text of an optimised module."""

from __future__ import annotations

import re

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._system import files, paths


def keep_assignment(module: _core.Module, path: str) -> None:
    """Gives the module the files beside its own, if there are any. What is wrong with them shows only when
    they are used, so that it stops no other answer.
    """
    own, holder = paths.split_chain(path)
    stem = re.sub(r"(?:\.hlo)?\.txt$", "", paths.split_compression(own)[0]) + holder
    name, ranges = (paths.extended(stem, ending) for ending in ("-buffer-assignment.txt", "-live-range.txt"))
    try:
        if (allocations := _read_if_there(name)) is not None:
            _core._keep_assignment(module, paths.shown(name), allocations, _read_if_there(ranges))
    except (OSError, ParseError) as error:
        _core._keep_assignment(module, paths.shown(name), b"", None, paths.shown(str(error)))


def _read_if_there(path: str) -> bytes | None:
    for compression in ("", *paths.COMPRESSIONS):
        try:
            return files.read(paths.extended(path, compression))
        except FileNotFoundError:
            continue
    return None
