"""The answer of `hlofast collectives --why`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from hlofast import analysis, sharding
from hlofast._core import Instruction, Module
from hlofast._model.provenance import source_line
from hlofast.analysis import Collective, Origin, Part, Reason, UsersSharding
from hlofast.cli import _input, _lookup, _output
from hlofast.cli._units import byte_size, plural

_NEAREST = 4


def run(module: Module, rows: Sequence[Collective], arguments: argparse.Namespace) -> int:
    row = _named(module, rows, arguments.why)
    unpartitioned = _input.read_first_stage(module)
    reason = analysis.why(row, unpartitioned)
    if arguments.json:
        _output.print_json(_as_json(reason))
        return _output.OK

    _output.say(_output.escape_controls(_headline(reason)))
    _output.say("\nIt moves")
    parts = row.parts[: arguments.limit]
    _output.print_table(("tensor", "each device has", "and gets", "made at", "op_name"), map(_moved, parts))
    _output.print_rest(len(row.parts), len(parts), "tensors")
    if reason.needed_by:
        _output.say("\nIt is needed by")
        users = reason.needed_by[: arguments.limit]
        cells = (
            (each.name, _output.shape_cell(each.shape), *_place(analysis.origin(each))) for each in users
        )
        _output.print_table(("instruction", "result", "source", "op_name"), cells)
        _output.print_rest(len(reason.needed_by), len(users), "instructions")
    else:
        _output.say("\nNothing works on its result: it is an output of the module, or unused.")
    if unpartitioned is None:
        _output.say(
            "\nGive the dump folder, with its before_optimizations stage, to see your shardings around it."
        )
    elif reason.before or reason.after:
        _print_shardings(reason, arguments.limit and min(arguments.limit, _NEAREST))
    else:
        _output.say("\nNo sharding of yours was found near it in the stage before optimisation.")
    return _output.OK


def _named(module: Module, rows: Sequence[Collective], name: str) -> Collective:
    """By its start, its done, or the operation inside."""
    wanted = _lookup.named(module, name)
    for row in rows:
        operation = row.operation or row.instruction
        if wanted in (row.instruction, operation, row.done):
            return row
    raise ValueError(f"{name} is not a collective that runs; without --why, this command lists them")


def _headline(reason: Reason) -> str:
    row = reason.collective
    where = "between slices" if row.between_slices else f"along {row.along}" if row.along else ""
    groups = f"in groups of {row.group_size:,}" if row.group_size else ""
    dimensions = ", ".join(map(str, reason.dimensions))
    words = [
        f"{row.instruction.name} is {'an' if row.kind[0] in 'aeiou' else 'a'} {row.kind}",
        f"of dimension {dimensions}" if dimensions else "",
        where,
        groups,
    ]
    runs = "an unknown number of times" if row.executions is None else plural(row.executions, "time")
    author = {
        True: "The partitioner inserted it",
        False: "The program asks for it",
        None: "The dump does not say who added it",
    }[row.inserted]
    source, op_name = _place(Origin(row.source, row.op_name, row.source_is_guess))
    cause = f", for {op_name}" * bool(op_name) + f" at {source}" * bool(source)
    return f"{' '.join(filter(None, words))}: {byte_size(row.bytes)} per device, {runs}. {author}{cause}."


def _place(where: Origin) -> tuple[str | None, str | None]:
    return _output.source_cell(where.source, where.is_guess), _output.op_name_cell(where.op_name)


def _moved(part: Part) -> tuple[object, ...]:
    if part.operand is None:
        return None, None, _output.shape_cell(part.shape), None, None
    shapes = _output.shape_cell(part.operand.shape), _output.shape_cell(part.shape)
    return part.operand.name, *shapes, *_place(analysis.origin(part.operand))


def _print_shardings(reason: Reason, limit: int | None) -> None:
    _output.say("\nYour nearest shardings")
    sides = (("before", reason.before), ("after", reason.after))
    _output.print_table(
        ("side", ">steps", "sharding", "of", "where"),
        (
            (
                side,
                each.distance,
                _spec(each),
                each.kind,
                _output.source_cell(each.source) or each.name or None,
            )
            for side, found in sides
            for each in found[:limit]
        ),
    )
    _output.print_rest(
        sum(len(found) for _, found in sides), sum(len(found[:limit]) for _, found in sides), "shardings"
    )


def _spec(found: UsersSharding) -> str:
    """As JAX's PartitionSpec, where the axes have names."""
    stated = found.sharding
    if not isinstance(stated, sharding.Named) or stated.manual:
        return _output.shortened(str(stated), 60)
    entries = []
    for dimension in stated.dimensions:
        names = tuple(axis.name for axis in dimension.axes)
        empty = "UNCONSTRAINED" if dimension.is_open else "None"
        entries.append(repr(names if len(names) > 1 else names[0]) if names else empty)
    return f"P({', '.join(entries)})"


def _origin_as_json(where: Origin) -> dict[str, object]:
    source = source_line(where.source) or None
    return {"op_name": where.op_name or None, "source": source, "source_is_guess": where.is_guess}


def part_as_json(part: Part) -> dict[str, object]:
    operand = part.operand and part.operand.name
    return {"operand": operand, "shape": str(part.shape), "bytes": part.shape.byte_size} | _origin_as_json(
        part.origin
    )


def _as_json(reason: Reason) -> dict[str, object]:
    def user(instruction: Instruction) -> dict[str, object]:
        return {"name": instruction.name} | _origin_as_json(analysis.origin(instruction))

    def stated(found: UsersSharding) -> dict[str, object]:
        source = source_line(found.source) or None
        return {
            "kind": found.kind,
            "name": found.name or None,
            "sharding": str(found.sharding),
            "source": source,
            "distance": found.distance,
        }

    row = reason.collective
    return {
        "name": row.instruction.name,
        **{fact: getattr(row, fact) for fact in ("kind", "bytes", "axes", "inserted")},
        **_origin_as_json(Origin(row.source, row.op_name, row.source_is_guess)),
        "dimensions": reason.dimensions,
        "parts": list(map(part_as_json, row.parts)),
        "needed_by": list(map(user, reason.needed_by)),
        "before": list(map(stated, reason.before)),
        "after": list(map(stated, reason.after)),
    }
