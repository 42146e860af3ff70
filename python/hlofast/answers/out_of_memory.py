"""What an out-of-memory error says: its totals, and the arrays that it lists, largest first."""

from __future__ import annotations

from typing import NamedTuple

from hlofast import analysis
from hlofast._core import Shape
from hlofast._model.units import byte_size
from hlofast.answers import picking
from hlofast.answers.form.answer import Answer, Verdict
from hlofast.answers.form.blocks import Block, Column, Figure, Table
from hlofast.answers.form.columns import BYTES, SHAPE, facts, origin_columns
from hlofast.opening import memory_listing
from hlofast.opening.runs import FoundRun

_TOTALS = {
    "needed": "The program needs {}",
    "capacity": "The device has {}",
    "arguments": "Arguments take {}",
    "temporaries": "Temporaries take {}",
    "requested": "The allocation that failed was of {}",
}
_COLUMNS = [
    Column("bytes", "bytes", BYTES),
    Column(None, "padding", BYTES, lambda row: row.padding, is_optional=True),
    Column("shape", "shape", SHAPE),
    Column("kind", "kind"),
    Column("name", "buffer"),
    *facts("unpadded_bytes"),
    *origin_columns(),
]


class _Buffer(NamedTuple):
    bytes: int
    kind: str
    name: str | None = None
    shape: Shape | None = None
    unpadded_bytes: int | None = None
    source: tuple[object, ...] = ()
    op_name: str = ""
    source_is_guess: bool = False

    @property
    def padding(self) -> int | None:
        is_padded = self.shape is not None and self.shape.padded_byte_size != self.unpadded_bytes
        return self.bytes - (self.unpadded_bytes or 0) if is_padded else None


def out_of_memory(run: FoundRun, allowed: int | None, limit: int | None) -> Answer:
    assert run.contents
    listing = memory_listing.read(run.contents.data, run.contents.name)
    totals, buffers = listing.totals, list(map(_buffer, listing.allocations))
    sentences = [
        f"{text.format(byte_size(totals[name]))}." for name, text in _TOTALS.items() if name in totals
    ]
    blocks: list[Block] = [" ".join(["XLA ran out of memory.", *sentences])]
    verdict: Verdict | None = None
    if allowed is not None:
        verdict = "fail" if max(totals.get("needed", 0), buffers[0].bytes) > allowed else "pass"
        blocks += [f"That is over the budget of {byte_size(allowed)}."] if verdict == "fail" else []
    blocks += ["", "The largest arrays, as the error lists them:", Table(_COLUMNS, buffers, limit, "arrays")]
    fields = {
        "peak_bytes": None,
        "exact": False,
        # The error rounds its totals to two decimals.
        **{f"{name}_bytes": Figure(totals.get(name), BYTES, "estimate") for name in _TOTALS},
        "buffers": Table(_COLUMNS, buffers),
        "budget_bytes": allowed,
        "over_budget": verdict == "fail",
    }
    return Answer(picking.about(run.compilations[0]) | fields, blocks, verdict)


def _buffer(allocation: memory_listing.Allocation) -> _Buffer:
    size, instruction, is_argument = allocation
    kind = "argument" if is_argument else "temporary"
    if instruction is None:
        return _Buffer(size, kind)
    shape = instruction.shape
    return _Buffer(size, kind, instruction.name, shape, shape.byte_size, *analysis.origin(instruction))
