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
from collections.abc import Iterator
from typing import NamedTuple

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model.notes import Note, add_note
from hlofast._model.units import byte_size, listed, parse_bytes
from hlofast.opening.formats import as_message

_AMOUNT = r"\d{1,20}(?:\.\d{1,20})? ?[KMGT]?"
# A TPU numbers an entry on the line of its size, and a GPU on the line above.
_ENTRY = re.compile(rf"(?:Buffer (\d+):\s*\n.*?|\b(\d+)\. )?(?<!npadded )\bSize: *({_AMOUNT})")
_ORIGIN = re.compile(r'\b(?:op_name|op_type|source_file)="(?:[^"\\\n]|\\.)*"|\bsource_line=\d{1,9}')
_TOTALS = {
    "needed": rf"(?:Used|total allocation:) +({_AMOUNT})",
    "capacity": rf"(?:Used {_AMOUNT} of |exceeds available HBM \()({_AMOUNT})",
    "arguments": rf"(?:\barguments|parameter allocation:) +({_AMOUNT})",
    "temporaries": rf"(?:HLO temp +|temporaries \(|preallocated temp allocation: +)({_AMOUNT})",
    "requested": rf"(?:(?:trying|[Aa]ttempting) to allocate|allocating) +({_AMOUNT})",
}
_WAY_TO_A_DUMP = (
    "run again with XLA_FLAGS=--xla_dump_to=FOLDER, and give that folder to `hlofast memory`; "
    "XLA writes it even if the compile fails"
)
# Sizes are printed with two decimals.
_TOLERANCE = 0.02


class Allocation(NamedTuple):
    """`instruction` is None where the listing gives no shape. `bytes` is then rounded as it is printed."""

    bytes: int
    instruction: _core.Instruction | None
    is_argument: bool


class Listing(NamedTuple):
    """`totals` has those of `_TOTALS` that the error states, in bytes."""

    module: _core.Module
    allocations: list[Allocation]
    totals: dict[str, int]


class _Entry(NamedTuple):
    size: str
    shape: _core.Shape | None
    label: str
    origin: str
    is_argument: bool


def read(data: bytes, path: str) -> Listing:
    text = as_message(data)
    stated = {name: re.search(pattern, text) for name, pattern in _TOTALS.items()}
    totals = {name: _bytes(found[1]) for name, found in stated.items() if found}
    entries = _entries(text, path)
    if all(each.shape is None for each in entries):
        figures = ", ".join(f"{name} {byte_size(size)}" for name, size in totals.items())
        message = f"this out-of-memory error{figures and f' ({figures})'} lists no arrays; {_WAY_TO_A_DUMP}"
        raise ParseError(message, path=path)
    message = f"{path} is an out-of-memory listing, which has only a module's largest arrays"
    add_note(Note("fragment", message, is_left_out=True))
    if (space := re.search(r"in memory space (\w+)", text)) and space[1] != "hbm":
        add_note(
            Note("memory-space", f"these figures are of {space[1]}, and not of the device's main memory")
        )
    if shapeless := sum(each.shape is None for each in entries):
        message = f"{path}: the listing gives no shape for {shapeless} of its entries"
        add_note(Note("shapeless-entries", message, is_left_out=True))
    module = _core.parse_fragment("\n".join(_lines(entries)), path=path)
    by_line = {each.line: each for each in module.instructions if not each.is_missing}
    allocations, other_sizes = [], []
    for line, entry in enumerate(entries, 1):
        size, instruction = _bytes(entry.size), by_line.get(line)
        exact = instruction and instruction.shape.padded_byte_size
        if exact and abs(exact - size) <= size * _TOLERANCE:
            size = exact
        elif instruction:
            other_sizes.append(f"{instruction.name} ({entry.size})")
        allocations.append(Allocation(size, instruction, entry.is_argument))
    if other_sizes:
        message = f"{path}: the listing states other sizes than the shapes give for {listed(other_sizes)}"
        add_note(Note("other-sizes", message))
    return Listing(module, sorted(allocations, key=lambda each: -each.bytes), totals)


def _entries(text: str, path: str) -> list[_Entry]:
    """A traceback repeats the listing, and so does each host. Its numbers show which entries are the same."""
    pieces = _ENTRY.split(_first_writers_lines(text))
    found: dict[object, _Entry] = {}
    for place in range(1, len(pieces), 4):
        gpu_number, tpu_number, size, body = pieces[place : place + 4]
        body = body.partition("=====")[0]
        argument = _field(body, "Entry Parameter Subshape")
        entry = _Entry(
            size.strip(),
            _shape(argument or _field(body, "Shape")),
            "parameter" if argument else _field(body, "XLA [Ll]abel"),
            " ".join({each.partition("=")[0]: each for each in _ORIGIN.findall(body)}.values()),
            bool(argument) or "argument" in _field(body, "Allocation type").lower(),
        )
        if found.setdefault(gpu_number or tpu_number or place, entry)[:2] != entry[:2]:
            add_note(
                Note("other-listing", f"{path} has other listings too, and only the first is read", True)
            )
            break
    return list(found.values())


def _first_writers_lines(text: str) -> str:
    """Ranks that fail together mix their lines, each under a margin of its own that does not change."""
    lines = text.split("\n")
    first = next((line.partition("Size:")[0] for line in lines if "Size:" in line), "")
    margin = re.sub(r"\b\d{1,9}\. $", "", first).strip()
    own = [line for line in lines if line.lstrip().startswith(margin)]
    is_shared = len(own) > 2 and any(
        "Size:" in line and not line.lstrip().startswith(margin) for line in lines
    )
    has_time = re.search(r"\d:\d\d", margin)
    return "\n".join(own) if is_shared and not has_time else text


def _lines(entries: list[_Entry]) -> Iterator[str]:
    uses: Counter[str] = Counter()
    for entry in entries:
        name, opcode = _label(entry.label)
        uses[name] += 1
        name += f"_{uses[name]}" if uses[name] > 1 else ""
        yield (
            f"%{name} = {entry.shape} {opcode}(...), metadata={{{entry.origin}}}"
            if entry.shape is not None
            else ""
        )


def _bytes(amount: str) -> int:
    number = amount.rstrip("KMGT ")
    return parse_bytes(f"{amount.strip()}iB" if number != amount.strip() else number)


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
