"""Finds the parts of HLO text that get a colour. It takes any text, even a line cut short."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple


class Style(NamedTuple):
    ansi: str
    css: str


# Mid tones, which read on a light page and on a dark one.
_STYLES = {
    "aside": Style("2", "opacity:.6"),
    "string": Style("32", "color:#3d9a50"),
    "keyword": Style("1;35", "color:#b45bcf;font-weight:bold"),
    "shape": Style("36", "color:#1a95a8"),
    "definition": Style("1", "font-weight:bold"),
    "opcode": Style("1;34", "color:#3f7fe8;font-weight:bold"),
    "key": Style("33", "color:#b97a12"),
}

# Every closing delimiter is optional, so that no match is tried twice and time stays linear.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_WORD = r"[A-Za-z_][\w.-]*+"
_PART = re.compile(
    rf"""
      (?P<aside> //[^\n]* | /\*(?s:.*?)(?:\*/|\Z) | metadata=\{{(?:{_STRING}|[^{{}}"\n])*+\}}? )
    | (?P<string> {_STRING} | '[^'\n]*+'? )
    | (?P<keyword> (?:HloModule|ENTRY|ROOT|FileNames|FunctionNames|FileLocations|StackFrames)(?![\w.-]) )
    | (?P<shape> (?:pred|token|opaque|(?:[sufc]|bf)\d\w*+)\[[\d,<=?\ ]*+\](?:\{{[^{{}}\n]*+\}})? )
    | (?P<definition> %?{_WORD}(?=\ =\ |\ \(|\ \{{$) )
    | (?P<opcode> (?<![\w\])])[a-z][a-z0-9-]*+(?=\() )
    | (?P<key> {_WORD}(?==) )
    | %?[\w.-]++
    """,
    re.VERBOSE | re.MULTILINE,
)


def painted(text: str, paint: Callable[[str, Style], str], plain: Callable[[str], str] = str) -> str:
    """The text with `paint` applied to each coloured part, and `plain` to all that lies between."""
    pieces: list[str] = []
    end = 0
    for match in _PART.finditer(text):
        if match.lastgroup:
            pieces += (plain(text[end : match.start()]), paint(match[0], _STYLES[match.lastgroup]))
            end = match.end()
    return "".join(pieces) + plain(text[end:])
