"""Names the forms of MLIR text that cannot be read, and says how to get one that can."""

from __future__ import annotations

import re

from hlofast._errors import ParseError
from hlofast._model.mlir import STRING

VHLO = (
    "this is VHLO, the versioned form in which StableHLO is stored; get plain StableHLO with "
    "`stablehlo-opt --vhlo-legalize-to-stablehlo`"
)
_PRETTY = (
    "the locations are printed as pretty debug info, which MLIR itself cannot read back; print the module "
    "without --mlir-pretty-debuginfo (in Python, pretty_debug_info=False)"
)
_VHLO_NAME = re.compile(r"\bvhlo\.\w+_v\d")
# What stands in place of `loc(...)`: `[unknown]`, `net.py:12:3`, an alias, or a name in quotes.
_PRETTY_LOCATION = re.compile(r'\[unknown\]|[A-Za-z>]:\d+:\d|#loc\d*\b|(?:[>}]|\d) ""(?:[(,)]|\s*$)')


def explained(error: ParseError, text: str | bytes) -> ParseError:
    """The error, with the form of the text as its cause if its line shows one."""
    if error.line < 1:
        return error
    whole = text if isinstance(text, str) else bytes(text).decode(errors="replace")
    line = "".join(whole.split("\n", error.line)[error.line - 1 : error.line])
    if _VHLO_NAME.search(line):
        return ParseError(VHLO, *error.args[1:])
    if _PRETTY_LOCATION.search(re.sub(STRING, '""', line)) and "loc(" not in whole:
        return ParseError(_PRETTY, *error.args[1:])
    return error
