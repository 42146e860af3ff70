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
    MEMORY_LISTING = "an out-of-memory error"
    PROFILE = "a profile"


PROFILE_SUFFIX = ".xplane.pb"
RIEGELI = "a riegeli file, which cannot be read; dump with --xla_dump_hlo_as_text or --xla_dump_hlo_as_proto"
_UNREADABLE = {
    b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": RIEGELI,
    b"ML\xefR": "MLIR bytecode; get text from `lowered.as_text()` or `exported.mlir_module()` in JAX, "
    "or from stablehlo-opt",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"version https://git-lfs": "a Git LFS pointer, and not the file itself; run `git lfs pull`",
}
# These matter only in a text that has no module's header. Each is tried at its start.
_UNREADABLE_TEXT = {
    rb"(?s)(?=.{0,400}(?:::|TensorsGraph)).*?IR \{": "PyTorch/XLA's own lazy IR, not HLO; set "
    "XLA_SAVE_TENSORS_FMT=hlo and save it again",
    rb"\s*(?:BufferAssignment:|allocation \d|Used values|HloLiveRange|Total bytes|Memory Space)": "a "
    "buffer-assignment or memory report, not HLO text; the HLO is in the dump folder's *optimizations.txt",
    rb'\s*(?:.*\n){0,2} *\w+: "': "a text proto, not HLO text; dump with --xla_dump_hlo_as_text or "
    "--xla_dump_hlo_as_proto",
    rb"(?:[ -~\n]\0){2}|(?:\0[ -~\n]){2}": "UTF-16 with no byte-order mark; save it as UTF-8",
}
# A plain dump needs none of these patterns, so each is compiled when it is first used.
_JSON_LINES = rb'\s*\{\s*"[^"\n]*"\s*:.*\}[ \r]*(?:\n|$)'
_ESCAPED_LINES = rb'HloModule [^\n"]*?\\n'
_READERS = {
    Format.HLO: "hlofast.parse",
    Format.MLIR: "hlofast.stablehlo.parse",
    Format.PROTO: "hlofast.from_proto",
    Format.PROFILE: "hlofast.load_profile",
    Format.MEMORY_LISTING: "the memory command",
}
# Test files quote both languages in their comments, which the first branch passes over.
_MARKS = (
    rb"//[^\n]*"
    rb"|(?P<HLO>HloModule\s|ENTRY\s|= *\(*[a-z]\w{1,14}\[)"
    rb"|(?P<MLIR>module (?:@|attributes\b)|func\.func\b|#loc\d* = "
    rb'|"builtin\.module"|tensor<|\b(?:stable|m|v)hlo\.)'
)
# The first plane's length, perhaps its id, and its name, such as /host:CPU.
_PLANE = (
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f](?:\x08[\x80-\xff]{0,9}[\x00-\x7f])?"
    rb"\x12[\x01-\x7f](?:/\w+:|Task Environment|#Chip)"
)
# A module's name, alone or inside an HloProto.
_MODULE = rb"(?:\x0a[\x80-\xff]{0,4}[\x00-\x7f]){1,2}\w"
_CHROME_TRACE = rb'(?s)\s*\{.{0,2000}?"traceEvents"'
_PROGRAM = rb"HloModule\s|ENTRY\s|module (?:@|attributes\b)|func\.func\b"
_SEARCHED, _SNIFFED = 1 << 22, 1 << 16
_OUT_OF_MEMORY = (
    rb"XLA [Ll]abel:|Entry Parameter Subshape:|RESOURCE_EXHAUSTED|ResourceExhaustedError|Ran out of memory in"
)
_CONTROL = rb"[\x00-\x08\x0e-\x1a]"
_ESCAPE = rb"""\\([\n\\'"abfnrtv0-7xuU])?"""
_QUOTED = re.compile(rb"\s*[bB]?(['\"])")


def unquoted(data: bytes) -> bytes:
    """What a Python `repr` or a JSON string stands for; any other data as it is."""
    opening = _QUOTED.match(data)
    if not opening or not data[-200:].rstrip().endswith(opening[1]):
        return data
    import ast

    # Python would warn of an escape that it does not know, and keep its backslash.
    literal = re.sub(_ESCAPE, lambda found: found[0] if found[1] else b"\\" + found[0], data.strip())
    try:
        value = ast.literal_eval(literal.decode())
    except (ValueError, SyntaxError, RecursionError):
        return data
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else data


def is_read_as_it_is(data: bytes) -> bool:
    """A proto has nothing to decode, and a dump that starts plainly is not searched for colour codes."""
    return data.startswith((b"HloModule ", b"ML\xefR")) or bool(re.match(_PLANE, data)) or _is_proto(data)


def as_message(data: bytes) -> str:
    """One of XLA's errors or warnings, with plain spaces and line ends."""
    text = data.decode(errors="replace").replace("\xa0", " ")
    # The repr of an exception has its line ends escaped.
    return "\n".join(text.replace("\\n", "\n").replace("\\t", " ").splitlines())


def recognise(data: bytes, path: str) -> Format:
    """Raises `ParseError` for a known kind of file that holds no module that we can read."""
    if data.startswith(b"HloModule ") and b"\\n" not in data[:200]:
        return Format.HLO
    for start, kind in _UNREADABLE.items():
        if data.startswith(start):
            raise ParseError(f"this is {kind}", path=path)
    if files.is_archive(data):
        raise ParseError("this is an archive; give its own path as a folder's, or ARCHIVE/FILE", path=path)
    if compression.suffix_of(data):
        raise ParseError("this is compressed twice; unpack it first", path=path)
    if re.match(_CHROME_TRACE, data):
        raise ParseError(_instead_of_chrome_trace(path), path=path)
    name = compression.split_suffix(paths.file_name(path))[0].lower()
    if re.match(_PLANE, data):
        return Format.PROFILE
    if _is_proto(data):
        return (
            Format.PROFILE if name.endswith(PROFILE_SUFFIX) and not re.match(_MODULE, data) else Format.PROTO
        )
    mark = next((found for found in re.compile(_MARKS).finditer(data, 0, _SEARCHED) if found.lastgroup), None)
    _refuse_escaped_lines(data[:_SNIFFED], path)
    if not re.compile(_PROGRAM).search(data, 0, _SEARCHED):
        for pattern, kind in _UNREADABLE_TEXT.items():
            if re.match(pattern, data[:_SNIFFED]):
                raise ParseError(f"this is {kind}", path=path)
        if re.compile(_OUT_OF_MEMORY).search(data, 0, _SEARCHED):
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
    return bool(starts_with_field and not is_text and re.compile(_CONTROL).search(data, 0, 1024))


def _refuse_escaped_lines(start: bytes, path: str) -> None:
    if re.match(_JSON_LINES, start):
        message = (
            "these are JSON log lines; give the text of their messages, as `jq -j .log` does for Docker's"
        )
        raise ParseError(message, path=path)
    header = start.find(b"HloModule ")
    if header >= 0 and re.compile(_ESCAPED_LINES).match(start, header):
        message = "the text has \\n in place of its line ends; print the string, or paste it with its quotes"
        raise ParseError(message, path=path)


def other_format(start: bytes, language: str) -> str | None:
    """Why a parser of "HLO" or "MLIR" failed, if the text that starts so is something else altogether."""
    if unquoted(start) is not start:
        return "this is a quoted string; remove the quotes and escapes, or use hlofast.load for a file"
    if compression.suffix_of(start):
        return "this is compressed data, and no text; hlofast.load reads it from a file"
    try:
        found = recognise(start, "")
    except ParseError as error:
        return error.message
    # HLO is what text with no mark counts as.
    if found is not Format[language] and (found is not Format.HLO or b"HloModule " in start):
        wanted = Format[language].value
        return f"this is {found.value}, not {wanted}; use {_READERS[found]}, or hlofast.load for a file"
    if re.compile(_CONTROL).search(start, 0, 400) and not re.search(_MARKS, start):
        return "this is binary data, and no text"
    if not re.sub(rb"//.*|/\*(?s:.*?)\*/|\s+|\xef\xbb\xbf", b"", start[:4096]) and len(start) <= 4096:
        return f"the input holds no {language}, only comments or blank space" if start.strip() else None
    return None
