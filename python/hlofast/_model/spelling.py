"""Python values as the HLO text of attributes, for the editor, the lowering and shardings alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NoReturn

from hlofast import _core, _values

WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
#: Spells a value that only the caller knows how to, such as an instruction that may have been renamed.
Fallback = Callable[[Any], str]


def refuse(value: Any) -> NoReturn:
    raise TypeError(f"an attribute cannot hold a {type(value).__name__}; give its value as HLO text")


def word(text: str) -> str:
    """A name, a key or an enum's case, which HLO writes without quotes."""
    if not WORD.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a name: use letters, digits and _ . -, starting with a letter or _"
        )
    return text


def encoded(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected str or bytes, not {type(text).__name__}")
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def quoted(text: str | bytes) -> str:
    return _core._quoted(encoded(text))


@lru_cache(maxsize=256)
def string_or_dictionary(text: str | bytes) -> str:
    """Bare where the text is one dictionary of plain characters, as XLA writes it, and else quoted."""
    is_plain = isinstance(text, str) and text.startswith("{") and text.isascii() and text.isprintable()
    return str(text) if is_plain and _core._is_one_value("backend_config", str(text)) else quoted(text)


def braces(items: Iterable[object]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def frontend_attributes(entries: Mapping[str, str | bytes]) -> str:
    return braces(f"{word(key)}={string_or_dictionary(value)}" for key, value in entries.items())


def metadata(fields: Mapping[str, Any]) -> str:
    def field(value: Any) -> str:
        return quoted(value) if isinstance(value, str | bytes) else plain(value)

    return "{" + " ".join(f"{word(name)}={field(value)}" for name, value in fields.items()) + "}"


def padding(dimensions: Iterable[Sequence[int]]) -> str:
    return "x".join("_".join(map(str, each if any(each[2:]) else each[:2])) for each in dimensions)


def slice_ranges(dimensions: Iterable[Sequence[int]]) -> str:
    return "{" + ", ".join(f"[{':'.join(map(str, each))}]" for each in dimensions) + "}"


def window(dimensions: Iterable[Sequence[int]]) -> str:
    """Each dimension holds the first fields of a `WindowDimension`."""
    filled = (_values.WindowDimension(*each) for each in dimensions)  # type: ignore[arg-type]
    size, stride, low, high, lhs, rhs, reversal = zip(*filled, strict=True)
    pad = [f"{before}_{after}" for before, after in zip(low, high, strict=True)]
    fields = {"size": size, "stride": stride, "pad": pad, "lhs_dilate": lhs, "rhs_dilate": rhs}
    fields["rhs_reversal"] = [int(each) for each in reversal]
    usual = {"size": None, "pad": "0_0", "rhs_reversal": 0}
    written = {name: values for name, values in fields.items() if set(values) != {usual.get(name, 1)}}
    return "{" + " ".join(f"{name}={'x'.join(map(str, values))}" for name, values in written.items()) + "}"


def dim_labels(value: _values.ConvolutionDimensions) -> str:
    return f"{_labels(value[:3], 'bf')}_{_labels(value[3:6], 'io')}->{_labels(value[6:], 'bf')}"


def _labels(positions: tuple[Any, ...], roles: str) -> str:
    *lettered, spatial = positions
    labels = dict(zip(lettered, roles, strict=True)) | {at: str(n) for n, at in enumerate(spatial)}
    return "".join(labels.get(at, "?") for at in range(max(labels) + 1))


def attribute(key: str, value: Any, fallback: Fallback = refuse) -> str:
    """The text of a value of the kind that `attrs` gives for this key."""
    items = value if isinstance(value, tuple | list) else ()
    if isinstance(value, _values.ConvolutionDimensions):
        return dim_labels(value)
    if isinstance(value, _values.ProgramLayout):
        return f"{{({', '.join(map(str, value.parameters))})->{value.result}}}"
    if key == "window" and items:
        return window(items)
    if key == "padding" and items:
        return padding(items)
    if key == "slice" and items:
        return slice_ranges(items)
    if key == "buffer_donor" and items:
        return "{" + ", ".join(f"({number}, {plain(index)})" for number, index in items) + "}"
    if (
        key in ("origin", "literal", "domain", "origin_recovery_table", "debug_attributes")
        or "_config" in key
    ):
        raise TypeError(f"give {key}= as HLO text")
    return plain(value, fallback)


def plain(value: Any, fallback: Fallback = refuse) -> str:
    """A value whose spelling does not depend on its key. A `str` is HLO text already."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | str | Real | _core.Shape | _core.ReplicaGroups):
        return str(value)
    if isinstance(value, _values.Alias):
        kind = ", must-alias" if value.must_alias else ""
        return f"{plain(value.output_index)}: ({value.input}, {plain(value.input_index)}{kind})"
    if isinstance(value, Mapping):
        return braces(f"{name}={plain(each, fallback)}" for name, each in value.items())
    if isinstance(value, tuple | list | range):
        return braces(plain(each, fallback) for each in value)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), fallback)
    return fallback(value)
