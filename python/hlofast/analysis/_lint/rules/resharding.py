"""Collectives that the partitioner inserted only to change a sharding."""

from __future__ import annotations

from collections.abc import Iterator

from hlofast import _core
from hlofast._core import Instruction
from hlofast._model import opcodes
from hlofast._model.labels import plain
from hlofast._model.provenance import scopes
from hlofast.analysis import _flow
from hlofast.analysis._collectives import Collective
from hlofast.analysis._lint.findings import Sighting, Subject

CODE = "resharding"
ADVICE = "Make the shardings on its two sides agree; `hlofast collectives --why` shows them."

_CARRIES = opcodes.with_trait(
    "HANDS_ON", "BOOKKEEPING", "REPACKS", "ASYNC_START", "ASYNC_UPDATE", "ASYNC_DONE", "COLLECTIVE"
)
_LOCAL = _CARRIES | opcodes.with_trait("ELEMENTWISE") | {"broadcast", "dynamic-slice"}
# For these JAX primitives the partitioner passes pieces around: halos, rotations, steps of a product.
_MOVE_DATA = (
    "conv_general",
    "dot_general",
    "concatenate",
    "pad",
    "rev",
    "slice",
    "reduce_window",
    "select_and",
    "sort",
    "dynamic_",
    "gather",
    "scatter",
)


def find(subject: Subject) -> Iterator[Sighting]:
    for row in subject.collectives:
        if row.inserted and _only_reshards(row):
            along = f" along {row.along}" if row.along else ""
            for _, shape, where in row.parts:
                cost = (shape.byte_size or 0) * row.assumed_executions
                yield Sighting(row.instruction, cost, f"{row.kind} of {plain(shape.leaves[0])}{along}", where)


def _only_reshards(row: Collective) -> bool:
    # One that is named after a constraint is there because the constraint asked for it.
    if row.kind == "all-to-all" or (row.kind == "all-gather" and row.op_name.endswith("sharding_constraint")):
        return True
    if row.kind == "collective-permute":
        return not scopes(row.op_name)[-1].startswith(_MOVE_DATA)
    return row.kind == "all-gather" and not any(_needs_whole(user) for user in _first_users(row))


def _opcodes_in(instruction: Instruction) -> set[str]:
    if instruction.opcode != "fusion":
        return {instruction.opcode}
    return {each.opcode for each in instruction.called_computations[0].instructions}


def _first_users(row: Collective) -> Iterator[Instruction]:
    result = _core._result_of(row.instruction, row.operation or row.instruction)

    def does_work(place: _flow.Place) -> bool:
        return place.instruction != result and not _opcodes_in(place.instruction) <= _CARRIES

    return (
        place.instruction for place, _ in _flow.nearest([_flow.Place(result)], _flow.downstream, does_work)
    )


def _needs_whole(user: Instruction) -> bool:
    """Work on single elements could have been done on the pieces. A product, as in FSDP, could not."""
    return not _opcodes_in(user) <= _LOCAL
