"""Reads the list of the largest allocations that XLA prints when it runs out of memory.

```text
1. Size: 512.00M
   Operator: op_name="jit(f)/stack" source_file="f.py" source_line=3
   Shape: f32[1048576,2]{1,0:T(8,128)}
   XLA label: %fusion.9 = f32[1048576,2]{1,0:T(8,128)} fusion(f32[1048576]{0:T(1024)} %lat.1, ...
```

Each entry becomes one line of a fragment, which is marked as cut, since the listing does not have all of it.
"""

from __future__ import annotations

import re
from collections import Counter

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note
from hlofast._model.units import listed

_ENTRY = re.compile(r"(?<!npadded )\bSize: *(\d{1,20}(?:\.\d{1,20})?) ?([KMGT]?)")
_ORIGIN = re.compile(r'\b(?:op_name|op_type|source_file)="(?:[^"\\\n]|\\.)*"|\bsource_line=\d{1,9}')
# Sizes are printed with two decimals.
_TOLERANCE = 0.02


def read(data: bytes, path: str) -> _core.Module:
    pieces = _ENTRY.split(data.decode(errors="replace"))
    lines, shapeless, other_sizes = [], 0, []
    uses: Counter[str] = Counter()
    for amount, unit, entry in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        shape = _shape(_field(entry, "Shape"))
        if shape is None:
            shapeless += 1
            continue
        name, opcode = _label(_field(entry, "XLA [Ll]abel"))
        uses[name] += 1
        name += f"_{uses[name]}" if uses[name] > 1 else ""
        origin = " ".join({each.partition("=")[0]: each for each in _ORIGIN.findall(entry)}.values())
        lines.append(f"%{name} = {shape} {opcode}(...), metadata={{{origin}}}")
        stated = float(amount) * 1024 ** " KMGT".index(unit or " ")
        if abs((shape.padded_byte_size or 0) - stated) > stated * _TOLERANCE:
            other_sizes.append(f"{name} ({amount}{unit})")
    if not lines:
        raise ParseError("this is an out-of-memory listing, but no entry of it has a shape", path=path)
    message = f"{path} is an out-of-memory listing, which has only a module's largest arrays"
    add_note(Note("fragment", message, is_left_out=True))
    if shapeless:
        message = f"{path}: left out {shapeless} of its entries, which have no shape"
        add_note(Note("shapeless-entries", message, is_left_out=True))
    if other_sizes:
        message = f"{path}: the listing states other sizes than the shapes give for {listed(other_sizes)}"
        add_note(Note("other-sizes", message))
    return _core.parse_fragment("\n".join(lines), path=path)


def _field(entry: str, name: str) -> str:
    found = re.search(rf"\b{name}: *(.*)", entry)
    return found[1].strip() if found else ""


def _shape(text: str) -> _core.Shape | None:
    try:
        return _core.parse_shape(text)
    except ParseError:
        return None


def _label(text: str) -> tuple[str, str]:
    """The instruction's name and opcode. On GPU, a label is only the opcode."""
    named = re.match(r"%?([A-Za-z_][\w.-]*) = (.*)", text, re.ASCII)
    if not named:
        opcode = text if re.fullmatch(r"[a-z][a-z-]*", text) else "unknown"
        return opcode, opcode
    called = re.search(r"(?:^| )([a-z][a-z0-9-]*)\(", named[2])
    return named[1].rstrip("."), called[1] if called else "unknown"
