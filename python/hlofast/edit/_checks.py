"""The names and values that an edit is given, checked so that each takes only its own place in the text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from hlofast import _core
from hlofast._model import spelling
from hlofast.edit._faults import EditError
from hlofast.edit._targets import AnyComputation, AnyInstruction
from hlofast.sharding import Sharding

NameOf = Callable[[AnyInstruction | AnyComputation], str]

# What XLA's lexer takes for a keyword or an element type wherever it stands without a `%`.
_RESERVED = re.compile(
    r"ROOT|ENTRY|HloModule|FileNames|FunctionNames|FileLocations|StackFrames|true|false|inf|nan|maximal"
    r"|replicated|manual|unreduced|unknown|last_tile_dim_replicate|shard_as|shard_like|pred|token|opaque"
    r"|[su](1|2|4|8|16|32|64)|b?f16|f32|f64|c64|c128|f[468]e\d\w*"
)


@lru_cache(maxsize=256)
def checked_word(word: str) -> str:
    try:
        return spelling.word(word)
    except ValueError as error:
        raise EditError(str(error)) from None


def checked_name(name: str) -> str:
    if _RESERVED.fullmatch(name):
        raise EditError(f"{name!r} is a word that HLO reserves")
    return checked_word(name)


def spelled(key: str, value: Any, name_of: NameOf) -> str:
    """The text of an attribute's value. A `str` is HLO text already, unless the attribute holds a string."""
    if key == "backend_config":
        is_text = isinstance(value, str | bytes)
        return spelling.string_or_dictionary(
            value if is_text else json.dumps(value, separators=(",", ":"), default=dict)
        )
    if _core._is_string_attribute(key):
        return spelling.quoted(value)
    if key == "metadata" and isinstance(value, Mapping):
        return spelling.metadata({checked_word(name): each for name, each in value.items()})

    def view_or_sharding(other: Any) -> str:
        if isinstance(other, AnyInstruction | AnyComputation):
            return f"%{name_of(other)}"
        return str(other) if isinstance(other, Sharding) else spelling.refuse(other)

    text = value.strip() if isinstance(value, str) else spelling.attribute(key, value, view_or_sharding)
    if not _core._is_one_value(key, text):
        raise EditError(f"{text!r} is not one HLO value, as {key}= needs")
    return text


def check_is_module(module: object) -> None:
    if not isinstance(module, _core.Module):
        kind = type(module).__name__
        raise TypeError(f"expected a Module, not {kind}; hlofast.load and Module.extract give one")
