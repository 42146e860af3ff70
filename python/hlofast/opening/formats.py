"""Tells what a file holds from its bytes. Its name counts only where they say nothing."""

from __future__ import annotations

import re
from enum import Enum

from hlofast._errors import ParseError
from hlofast._system import compression, files, paths


class Format(Enum):
    HLO = "HLO text"
    MLIR = "MLIR text"
    PROTO = "a proto"
    MEMORY_LISTING = "an out-of-memory listing"
    PROFILE = "a profile"


PROFILE_SUFFIX = ".xplane.pb"
RIEGELI = "a riegeli file, which cannot be read; dump with --xla_dump_hlo_as_text or --xla_dump_hlo_as_proto"
_UNREADABLE = {
    b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": RIEGELI,
    b"ML\xefR": "MLIR bytecode; print it as text with stablehlo-opt",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"version https://git-lfs": "a Git LFS pointer, and not the file itself; run `git lfs pull`",
}
# Test files quote both languages in their comments, which the first branch passes over.
_MARKS = re.compile(
    rb"//[^\n]*"
    rb"|(?P<HLO>HloModule\s|ENTRY\s|= *\(*[a-z]\w{1,14}\[)"
    rb"|(?P<MLIR>module (?:@|attributes\b)|func\.func\b|#loc\d* = "
    rb'|"builtin\.module"|tensor<|\b(?:stable|m|v)hlo\.)'
)
# The first plane's length, perhaps its id, and its name, such as /host:CPU.
_PLANE = re.compile(
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f](?:\x08[\x80-\xff]{0,9}[\x00-\x7f])?"
    rb"\x12[\x01-\x7f](?:/\w+:|Task Environment|#Chip)"
)
# A module's name, alone or inside an HloProto.
_MODULE = re.compile(rb"(?:\x0a[\x80-\xff]{0,4}[\x00-\x7f]){1,2}\w")
_CHROME_TRACE = re.compile(rb'\s*\{.{0,2000}?"traceEvents"', re.DOTALL)
_SEARCHED = 1 << 22
_LISTING = re.compile(rb"Size: *[\d.]+ ?[KMGT]?i?B?\s.*?XLA [Ll]abel:", re.DOTALL)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_ESCAPE = re.compile(rb"""\\([\n\\'"abfnrtv0-7xuU])?""")
_QUOTED = re.compile(rb"\s*[bB]?(['\"])")


def unquoted(data: bytes) -> bytes:
    """What a Python `repr` or a JSON string stands for; any other data as it is."""
    opening = _QUOTED.match(data)
    if not opening or not data[-200:].rstrip().endswith(opening[1]):
        return data
    import ast

    # Python would warn of an escape that it does not know, and keep its backslash.
    literal = _ESCAPE.sub(lambda found: found[0] if found[1] else b"\\" + found[0], data.strip())
    try:
        value = ast.literal_eval(literal.decode())
    except (ValueError, SyntaxError, RecursionError):
        return data
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else data


def recognise(data: bytes, path: str) -> Format:
    """Raises `ParseError` for a known kind of file that holds no module that we can read."""
    for start, kind in _UNREADABLE.items():
        if data.startswith(start):
            raise ParseError(f"this is {kind}", path=path)
    if files.is_archive(data):
        raise ParseError("this is an archive; give its own path as a folder's, or ARCHIVE/FILE", path=path)
    if compression.suffix_of(data):
        raise ParseError("this is compressed twice; unpack it first", path=path)
    if _CHROME_TRACE.match(data):
        raise ParseError(_instead_of_chrome_trace(path), path=path)
    name = compression.split_suffix(paths.file_name(path))[0].lower()
    if _PLANE.match(data):
        return Format.PROFILE
    if _is_proto(data):
        return Format.PROFILE if name.endswith(PROFILE_SUFFIX) and not _MODULE.match(data) else Format.PROTO
    mark = next((found for found in _MARKS.finditer(data, 0, _SEARCHED) if found.lastgroup), None)
    if not (mark and mark[0].startswith((b"HloModule", b"ENTRY"))) and _is_listing(data):
        return Format.MEMORY_LISTING
    if mark and mark.lastgroup:
        return Format[mark.lastgroup]
    if name.endswith(PROFILE_SUFFIX):
        return Format.PROFILE
    return {"pb": Format.PROTO, "mlir": Format.MLIR}.get(name.rpartition(".")[2], Format.HLO)


def _instead_of_chrome_trace(path: str) -> str:
    host, is_jaxs, _ = paths.file_name(path).partition(".trace.json")
    beside = host + PROFILE_SUFFIX if is_jaxs else f"the {PROFILE_SUFFIX} file"
    return f"this is a trace for viewers, which lacks the modules; use {beside}, which JAX writes beside it"


def _is_proto(data: bytes) -> bool:
    """It starts with its first or second field, perhaps after its length, and soon has another tag."""
    starts_with_field = re.match(rb"(?:[\x80-\xff]{1,4}[\x00-\x7f])?[\x0a\x12]", data)
    is_text = data[:200].lstrip().startswith((b"HloModule", b"ENTRY", b"%", b"//"))
    return bool(starts_with_field and not is_text and _CONTROL.search(data, 0, 1024))


def _is_listing(data: bytes) -> bool:
    label = re.compile(rb"XLA [Ll]abel:").search(data, 0, _SEARCHED)
    return bool(label and _LISTING.search(data, max(0, label.start() - 4096), label.end()))
