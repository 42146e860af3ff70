"""The sizes of a module, its opcode histogram and its largest computations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import itemgetter

from hlofast._core import Computation, Shape
from hlofast._model.units import byte_size, plural, space_name
from hlofast.answers import picking
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Column, Table
from hlofast.answers.form.columns import COUNT, SHARE, text
from hlofast.opening.runs import FoundRun


def stats(run: FoundRun, *, limit: int | None = 15) -> Answer:
    """For the largest program."""
    chosen = picking.largest(run)
    module = chosen.load().module
    opcodes = sorted(module.opcode_counts().items(), key=lambda pair: (-pair[1], pair[0]))
    total = sum(count for _, count in opcodes)
    written = [each for each in module.computations if not each.is_missing]
    sizes = sorted(((each.name, _length(each)) for each in written), key=lambda pair: -pair[1])
    parameters = module.entry.parameters
    given = [leaf for parameter in parameters for leaf in parameter.shape.leaves]
    returned = module.entry.root.shape.leaves

    def columns(title: str) -> list[Column]:
        return [
            Column("name", title, text(60), itemgetter(0)),
            Column("instructions", "instructions", COUNT, itemgetter(1)),
            Column(None, "share", SHARE, lambda row: row[1] / total if total else None),
        ]

    counts = f"{plural(total, 'instruction')} in {plural(len(sizes), 'computation')}"
    blocks: list[Block] = [f"{module.name}: {counts}, {byte_size(module.text_bytes)} of text"]
    if not module.is_fragment:
        takes = f"{plural(len(parameters), 'parameter')} of {_described(given)}"
        blocks.append(f"The entry takes {takes} and returns {_described(returned)}.")
    blocks += ["", Table(columns("opcode"), opcodes, limit, "opcodes")]
    blocks += ["", Table(columns("computation"), sizes, limit, "computations")]
    fields = {
        "name": module.name,
        "text_bytes": module.text_bytes,
        "computations": len(sizes),
        "instructions": total,
        "parameters": len(parameters),
        "parameter_bytes": _sum(leaf.byte_size for leaf in given),
        "result_bytes": _sum(leaf.byte_size for leaf in returned),
        "parameter_bytes_by_space": _by_space(given),
        "result_bytes_by_space": _by_space(returned),
        "opcodes": dict(opcodes),
        "largest_computations": Table(columns(""), sizes[: limit or None]),
    }
    return Answer(picking.about(chosen) | fields, blocks)


def _length(computation: Computation) -> int:
    if computation.module.is_fragment:
        return sum(not each.is_missing for each in computation.instructions)
    return len(computation.instructions)


def _sum(sizes: Iterable[int | None]) -> int | None:
    listed = list(sizes)
    return None if None in listed else sum(filter(None, listed))


def _by_space(arrays: Sequence[Shape]) -> dict[int, int | None]:
    """With the padding of tiles."""
    spaces = sorted({array.memory_space or 0 for array in arrays})
    return {
        space: _sum(array.padded_byte_size for array in arrays if (array.memory_space or 0) == space)
        for space in spaces
    }


def _described(arrays: Sequence[Shape]) -> str:
    spaces = _by_space(arrays)
    text = byte_size(spaces.pop(0, 0))
    unpadded = byte_size(_sum(array.byte_size for array in arrays if not array.memory_space))
    notes = [f"{unpadded} without padding"] if unpadded != text else []
    notes += [f"and {byte_size(size)} in {space_name(space)} memory" for space, size in spaces.items()]
    return f"{text} ({', '.join(notes)})" if notes else text
