"""`hlofast collectives`: which collectives move the most, along which axes, and why."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence

from hlofast import _core, analysis
from hlofast._model.provenance import source_line
from hlofast.analysis import Collective
from hlofast.cli import _input, _loops, _output, _why
from hlofast.cli._units import byte_size, plural, share

EXAMPLE = """\
hlofast collectives examples/train_step.hlo --by source
hlofast collectives /tmp/xla_dump --why all-gather.6\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    _input.add_file(parser)
    parser.add_argument("--by", choices=("axis", "kind", "scope", "source"), help="sum the bytes by this")
    parser.add_argument("--depth", type=int, metavar="N", help="keep only the first N parts of a scope")
    about = "name the axes by this mesh, major axis first, as in fsdp=4,tensor=2 (default: the dump's)"
    parser.add_argument("--mesh", help=about)
    about = "explain one collective; given a dump folder, with the nearest shardings that you wrote"
    parser.add_argument("--why", metavar="NAME", help=about)
    _input.add_limit(parser, 15)
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    module = _input.read_module(arguments)
    # What is left out is part of the answer below.
    warnings.simplefilter("ignore", analysis.LeftOutWarning)
    rows = analysis.collectives(module, arguments.mesh)
    if _lacks_axes(rows) and not arguments.mesh and (first := _input.read_first_stage(module)):
        rows = analysis.collectives(module, earlier=first)
    rows.sort(key=lambda row: -_moved([row]))
    if arguments.why is not None:
        return _why.run(module, rows, arguments)
    left_out = _core._uncounted_communication(module)
    once = sum(row.bytes or 0 for row in rows)
    sums = analysis.collective_bytes_by(rows, arguments.by or "axis", arguments.depth)
    if arguments.json:
        is_known = all(row.total_bytes is not None for row in rows)
        _output.print_json(
            {
                "count": len(rows),
                "bytes": once,
                "total_bytes": _moved(rows) if is_known else None,
                "loops": _loops.as_json(module),
                "left_out": [each.name for each in left_out],
                "by": arguments.by or "axis",
                "shares": sums,
                "collectives": list(map(_as_json, rows)),
            }
        )
        return _output.OK

    if rows:
        _output.say(
            f"{plural(len(rows), 'collective')} with {byte_size(once)} of results per device, "
            f"{_total(rows)} over all executions."
        )
        _loops.print_summary(module)
    elif not left_out:
        is_compiled = module.attrs.get("is_scheduled")
        _output.say(
            "No collectives." + " XLA adds most as it partitions, so try a later stage." * (not is_compiled)
        )
    _output.print_left_out("since they may communicate in ways that cannot be counted", left_out)
    if rows and arguments.by:
        _print_sums(sums, arguments)
    elif rows:
        _print_overview(rows, arguments)
    if _lacks_axes(rows) and not arguments.mesh:
        _output.say("The dump has no mesh that names every axis; give yours, as in --mesh data=4,model=2.")
    return _output.OK


def _lacks_axes(rows: Sequence[Collective]) -> bool:
    return any(row.axes is None and not row.between_slices for row in rows)


def _print_sums(sums: dict[str, int], arguments: argparse.Namespace) -> None:
    shown, whole = list(sums.items())[: arguments.limit], sum(sums.values())
    _output.say()
    _output.print_table(
        (">total", ">share", arguments.by),
        ((byte_size(n), share(n, whole), _output.shortened(name, 120) or "(not known)") for name, n in shown),
    )
    _output.print_rest(len(sums), len(shown), "rows")
    if any(name.startswith("~") for name, _ in shown):
        _output.say(_output.GUESS_NOTE)


def _print_overview(rows: Sequence[Collective], arguments: argparse.Namespace) -> None:
    groups: dict[tuple[str, str], list[Collective]] = {}
    for row in rows:
        groups.setdefault((row.kind, row.along), []).append(row)
    _output.say()
    _output.print_table(
        ("kind", "axes", ">count", ">total"),
        (
            (kind, along or None, f"{len(members):,}", _total(members))
            for (kind, along), members in sorted(groups.items(), key=lambda pair: -_moved(pair[1]))
        ),
    )
    _output.say()
    shown = rows[: arguments.limit]
    _output.print_table(
        (
            "instruction",
            "kind",
            "axes",
            ">group",
            "added by",
            "result",
            ">bytes",
            ">runs",
            ">total",
            "source",
        ),
        map(_as_cells, shown),
    )
    _output.print_rest(len(rows), len(shown), "collectives")
    if any(row.source_is_guess for row in shown):
        _output.say(_output.GUESS_NOTE)


def _moved(rows: Sequence[Collective]) -> int:
    return sum((row.bytes or 0) * row.assumed_executions for row in rows)


def _total(rows: Sequence[Collective]) -> str:
    if any(row.total_bytes is None for row in rows):
        return f"{byte_size(_moved(rows))} + ?"
    return "<= " * any(row.conditional for row in rows) + byte_size(_moved(rows))


def _as_cells(row: Collective) -> tuple[object, ...]:
    executions = f"{row.assumed_executions:,}"
    if row.executions is None:
        executions = "unknown" if row.assumed_executions == 1 else f"{executions} x unknown"
    lines = {source_line(part.origin.source): part.origin for part in row.parts if part.origin.source}
    first = next(iter(lines.values()), None)
    source = first and _output.source_cell(first.source, first.is_guess)
    return (
        _output.shortened(row.instruction.name, 40),
        row.kind,
        row.along or None,
        row.group_size or "?",
        {True: "XLA", False: "you", None: "?"}[row.inserted],
        _output.shape_cell(row.shape),
        byte_size(row.bytes),
        "<= " * row.conditional + executions,
        _total([row]),
        f"{source} +{len(lines) - 1}" if len(lines) > 1 else source,
    )


def _as_json(row: Collective) -> dict[str, object]:
    facts = (
        *("kind", "bytes", "group_size", "executions", "basis", "conditional", "total_bytes"),
        *("axes", "partial_axes", "inserted", "between_slices", "source_is_guess"),
    )
    instruction = row.instruction
    return {
        "name": instruction.name,
        "computation": instruction.computation.name,
        "shape": str(row.shape),
        **{fact: getattr(row, fact) for fact in facts},
        "op_name": row.op_name or None,
        "source": source_line(row.source) or None,
        "parts": list(map(_why.part_as_json, row.parts)),
    }
