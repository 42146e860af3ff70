"""Python values as HLO text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

from hlofast import _core, _values
from hlofast._core import Computation, Instruction, ReplicaGroups, Shape
from hlofast.edit._faults import EditError
from hlofast.sharding import Sharding

NameOf = Callable[[Instruction | Computation], str]

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
# What XLA's lexer takes for a keyword or an element type wherever it stands without a `%`.
_RESERVED = re.compile(
    r"ROOT|ENTRY|HloModule|FileNames|FunctionNames|FileLocations|StackFrames|true|false|inf|nan|maximal"
    r"|replicated|manual|unreduced|unknown|last_tile_dim_replicate|shard_as|shard_like|pred|token|opaque"
    r"|[su](1|2|4|8|16|32|64)|b?f16|f32|f64|c64|c128|f[468]e\d\w*"
)
_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= {ord(plain): f"\\{letter}" for plain, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}


@lru_cache(maxsize=256)
def checked_word(word: str) -> str:
    if not _WORD.fullmatch(word):
        raise EditError(f"{word!r} is not a name: use letters, digits and _ . -, starting with a letter or _")
    return word


def checked_name(name: str) -> str:
    if _RESERVED.fullmatch(name):
        raise EditError(f"{name!r} is a word that HLO reserves")
    return checked_word(name)


def quoted(text: str | bytes) -> str:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected str or bytes, not {type(text).__name__}")
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return f'"{data.decode("latin-1").translate(_ESCAPES)}"'


@lru_cache(maxsize=256)
def string_or_dictionary(text: str | bytes) -> str:
    """Bare where the text is one dictionary of plain characters, as XLA writes it, and else quoted."""
    is_plain = isinstance(text, str) and text.startswith("{") and text.isascii() and text.isprintable()
    return str(text) if is_plain and _core._is_one_value("backend_config", str(text)) else quoted(text)


def spelled(key: str, value: Any, name_of: NameOf) -> str:
    """The text of an attribute's value. A `str` is HLO text already, unless the attribute holds a string."""
    if key == "backend_config":
        is_text = isinstance(value, str | bytes)
        return string_or_dictionary(
            value if is_text else json.dumps(value, separators=(",", ":"), default=dict)
        )
    if _core._is_string_attribute(key):
        return quoted(value)
    if key == "metadata" and isinstance(value, Mapping):
        fields = (f"{checked_word(name)}={_metadata_field(each, name_of)}" for name, each in value.items())
        return "{" + " ".join(fields) + "}"
    text = value.strip() if isinstance(value, str) else _typed(key, value, name_of)
    if not _core._is_one_value(key, text):
        raise EditError(f"{text!r} is not one HLO value, as {key}= needs")
    return text


def _metadata_field(value: Any, name_of: NameOf) -> str:
    return quoted(value) if isinstance(value, str | bytes) else _plain(value, name_of)


def _typed(key: str, value: Any, name_of: NameOf) -> str:
    items = value if isinstance(value, tuple | list) else ()
    if isinstance(value, _values.ConvolutionDimensions):
        return "{}_{}->{}".format(*(_labels(value[at : at + 3], roles) for at, roles in _LABELLED))
    if isinstance(value, _values.ProgramLayout):
        return f"{{({', '.join(map(str, value.parameters))})->{value.result}}}"
    if key == "window" and items:
        return _window([_values.WindowDimension(*each) for each in items])
    if key == "padding" and items:
        return "x".join("_".join(map(str, each if any(each[2:]) else each[:2])) for each in items)
    if key == "slice" and items:
        return "{" + ", ".join(f"[{':'.join(map(str, each))}]" for each in items) + "}"
    if key == "buffer_donor" and items:
        return "{" + ", ".join(f"({number}, {_plain(index, name_of)})" for number, index in items) + "}"
    if (
        key in ("origin", "literal", "domain", "origin_recovery_table", "debug_attributes")
        or "_config" in key
    ):
        raise TypeError(f"give {key}= as HLO text")
    return _plain(value, name_of)


_LABELLED = ((0, "bf"), (3, "io"), (6, "bf"))


def _labels(positions: tuple[Any, ...], roles: str) -> str:
    *lettered, spatial = positions
    labels = dict(zip(lettered, roles, strict=True)) | {at: str(n) for n, at in enumerate(spatial)}
    return "".join(labels.get(at, "?") for at in range(max(labels) + 1))


def _window(dimensions: list[_values.WindowDimension]) -> str:
    size, stride, low, high, lhs, rhs, reversal = zip(*dimensions, strict=True)
    pad = [f"{before}_{after}" for before, after in zip(low, high, strict=True)]
    fields = {"size": size, "stride": stride, "pad": pad, "lhs_dilate": lhs, "rhs_dilate": rhs}
    fields["rhs_reversal"] = [int(each) for each in reversal]
    usual = {"size": None, "pad": "0_0", "rhs_reversal": 0}
    written = {name: values for name, values in fields.items() if set(values) != {usual.get(name, 1)}}
    return "{" + " ".join(f"{name}={'x'.join(map(str, values))}" for name, values in written.items()) + "}"


def _plain(value: Any, name_of: NameOf) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Integral | Real | str | Shape | Sharding | ReplicaGroups):
        return str(value)
    if isinstance(value, Instruction | Computation):
        return f"%{name_of(value)}"
    if isinstance(value, _values.Alias):
        kind = ", must-alias" if value.must_alias else ""
        output, index = _plain(value.output_index, name_of), _plain(value.input_index, name_of)
        return f"{output}: ({value.input}, {index}{kind})"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{name}={_plain(each, name_of)}" for name, each in value.items()) + "}"
    if isinstance(value, tuple | list | range):
        return "{" + ",".join(_plain(each, name_of) for each in value) + "}"
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), name_of)
    raise TypeError(f"an attribute cannot hold a {type(value).__name__}; give its value as HLO text")
