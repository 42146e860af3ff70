"""The arguments that commands share, and reading the dump that one names."""

from __future__ import annotations

import argparse
import re
import sys
from typing import TYPE_CHECKING

from hlofast import _files
from hlofast._core import Module, parse_all
from hlofast.io import _decode, load

if TYPE_CHECKING:
    from hlofast.stablehlo import Program

_MLIR_START = re.compile(
    rb"(?:\s|//[^\n]*\n)*+"
    rb'(?:#\w+ = |module\s*(?:@|attributes\b|\{\s*(?:func|sdy)\.)|func\.func |"builtin\.module")'
)


def add_file(parser: argparse.ArgumentParser, name: str = "file") -> None:
    about = "HLO text, .pb or .mlir, each also .gz or .xz; a path, an fsspec URL, or - for standard input"
    parser.add_argument(name, metavar=name.upper(), help=about)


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


def read_bytes(path: str) -> bytes:
    """The decompressed contents of a file, or of standard input for `-`."""
    return _files.read_stream(sys.stdin.buffer, "<stdin>") if path == "-" else _files.read(path)


def read_module(path: str, strict: bool = False) -> Module:
    """The module in a file, or the HLO or StableHLO text on standard input for `-`."""
    if path != "-":
        return load(path, strict)
    data = read_bytes(path)
    return _decode(data, "<stdin>.mlir" if _MLIR_START.match(data) else "<stdin>", strict)


def read_modules(path: str, strict: bool = False) -> list[Module]:
    """As `read_module`, for commands that also take HLO text with several modules."""
    if _files.split_compression(path)[0].endswith((".pb", ".mlir")):
        return [load(path, strict)]
    data, name = read_bytes(path), "<stdin>" if path == "-" else path
    if path == "-" and _MLIR_START.match(data):
        return [_decode(data, "<stdin>.mlir", strict)]
    return parse_all(data, strict, path=name)


def read_unlowered(path: str) -> Module | Program:
    """Like `read_module`, but StableHLO stays StableHLO."""
    from hlofast import stablehlo

    data, name = read_bytes(path), "<stdin>" if path == "-" else path
    if _files.split_compression(path)[0].endswith(".mlir") or _MLIR_START.match(data):
        return stablehlo.parse(data, path=name)
    return _decode(data, name, False)
