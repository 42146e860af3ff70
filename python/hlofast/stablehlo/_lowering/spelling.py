"""MLIR's types and attributes as HLO text. Nothing from the program passes unchecked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hlofast._model import spelling
from hlofast._model.mlir import STRING, integers
from hlofast._model.notes import Note, add_note
from hlofast.stablehlo._views import Type

_ELEMENT_TYPES = {
    "i1": "pred",
    "ui1": "u1",
    "index": "s64",
    "complex<f32>": "c64",
    "complex<f64>": "c128",
    **{
        f"{mlir}{bits}": f"{hlo}{bits}"
        for mlir, hlo in (("i", "s"), ("si", "s"), ("ui", "u"))
        for bits in (2, 4, 8, 16, 32, 64)
    },
}
_STRING_OR_GAP = re.compile(rf"({STRING})|(?:\s|//.*)++")


def element_type(type_: Type) -> str:
    """The HLO type of a tensor's elements; for quantized ones, the type that stores them."""
    quantization = type_.quantization
    element = quantization["storage"] if quantization else type_.element_type
    if element is None:
        raise ValueError(f"expected a tensor, not {type_}")
    name = str(element)
    if element.kind == "float" and name != "tf32":
        return name.lower()
    if name not in _ELEMENT_TYPES:
        raise ValueError(f"HLO has no element type like {name}")
    return _ELEMENT_TYPES[name]


def shape(type_: Type, element: str | None = None) -> str:
    """The HLO shape of a type, perhaps with other elements."""
    if type_.kind == "token":
        return "token[]"
    if type_.kind in ("tuple", "async"):
        return tuple_shape(map(shape, type_.members))
    if type_.shape is None:
        raise ValueError(f"HLO has no shape like {type_}")
    bounds = type_.bounds or [None] * len(type_.shape)
    sizes = (
        size if size is not None else "?" if bound is None else f"<={bound}"
        for size, bound in zip(type_.shape, bounds, strict=True)
    )
    return array_shape(element or element_type(type_), sizes)


def array_shape(element: str, sizes: Iterable[object]) -> str:
    return f"{element}[{','.join(map(str, sizes))}]"


def tuple_shape(shapes: Iterable[str]) -> str:
    return f"({', '.join(shapes)})"


def static_sizes(type_: Type) -> list[int]:
    sizes = [size for size in type_.shape or () if size is not None]
    if type_.shape is None or len(sizes) != len(type_.shape):
        raise ValueError(f"this needs a static shape, not {type_}; `hlofast shapes` explains dynamic ones")
    return sizes


def braces(value: Any) -> str:
    """`{1,2}`, from an attribute or a sequence."""
    return spelling.braces(map(int, integers(value)))


def lists(source: Mapping[str, Any], **keys: str) -> str:
    """`, hlo_key={...}` for each field of `source` that is not empty."""
    return "".join(
        [f", {hlo}={braces(source[mlir])}" for hlo, mlir in keys.items() if integers(source.get(mlir))]
    )


def flags(source: Mapping[str, Any], *keys: str) -> str:
    """`, key=true` for each attribute that is set."""
    return "".join([f", {key}=true" for key in keys if source.get(key)])


def one_line(attribute: str) -> str:
    """MLIR text without its comments and line breaks."""
    return _STRING_OR_GAP.sub(lambda found: found[1] or " ", attribute)


def identifier(text: str) -> str:
    """The nearest name that HLO allows."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", text[:200])
    return name if spelling.WORD.fullmatch(name) else "_" + name


def frontend_attributes(entries: Mapping[str, Any]) -> str:
    def text(value: Any) -> str | bytes:
        if isinstance(value, bool | int | float):
            return str(value).lower()
        if not isinstance(value, str | bytes):
            raise ValueError("a frontend attribute must be a string")
        return value

    def name(key: str) -> str:
        if spelling.WORD.fullmatch(key) or identifier(key) in entries:
            return key
        message = f"HLO text cannot spell the frontend attribute {key!r}, so it is now {identifier(key)}"
        add_note(Note("renamed-attribute", message))
        return identifier(key)

    texts = {name(key): text(value) for key, value in entries.items()}
    return f", frontend_attributes={spelling.frontend_attributes(texts)}" if texts else ""


def window(
    sizes: Sequence[int],
    padding: Sequence[Sequence[int]],
    *,
    stride: Any,
    lhs_dilate: Any,
    rhs_dilate: Any,
    rhs_reversal: Any = None,
) -> str:
    """`, window={...}`. What is absent has its usual value in every dimension."""
    if not sizes:
        return ""
    ones, zeros = [1] * len(sizes), [0] * len(sizes)
    columns = (
        integers(sizes),
        integers(stride) or ones,
        [low for low, _ in padding] or zeros,
        [high for _, high in padding] or zeros,
        integers(lhs_dilate) or ones,
        integers(rhs_dilate) or ones,
        integers(rhs_reversal) or zeros,
    )
    if any(len(column) != len(sizes) for column in columns):
        raise ValueError("the window's attributes differ in their number of dimensions")
    return f", window={spelling.window(zip(*columns, strict=True))}"


def laid_out(type_: Type, layout: Any, tiles: Any = ()) -> str:
    """A shape with its layout, minor to major; for a tuple, `layout` and `tiles` have an entry per member."""
    if type_.kind == "tuple":
        members = zip(
            type_.members, *(given or [()] * len(type_.members) for given in (layout, tiles)), strict=True
        )
        return tuple_shape(laid_out(*member) for member in members)
    tiling = "".join(f"({braces(tile)[1:-1]})" for tile in tiles if integers(tile))
    order = braces(layout or range(len(type_.shape or ()))[::-1])[1:-1] + (f":T{tiling}" if tiling else "")
    return shape(type_) + (f"{{{order}}}" if order else "")
