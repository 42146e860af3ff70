"""What changed between two runs: which programs, what that costs, and what caused it."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from hlofast import analysis
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast._model.units import listed, plural
from hlofast._system.text import shortened
from hlofast.analysis import Change, Comparison, Estimate, Overrides
from hlofast.answers import consequences, machines, pairing, picking, protos
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Column, Deferred, Figure, Kind, Table
from hlofast.answers.form.columns import BYTES, FLOPS, Place, facts, frames_of, place_cell
from hlofast.opening.compilations import FoundCompilation
from hlofast.opening.runs import FoundRun, NoSuchProgramError

_UNKNOWN = (Figure(None, BYTES),) * 2
_SIDES = Kind(lambda sides: " -> ".join(map(str, sides)) if any(each.value for each in sides) else None)


class _Outcome(NamedTuple):
    """`effect` is the bytes by which the peak and the traffic moved."""

    before: FoundCompilation | None
    after: FoundCompilation | None
    status: Literal["changed", "came", "went", "same"]
    peak_bytes: tuple[Figure, ...] = _UNKNOWN
    flops: tuple[Figure, ...] = _UNKNOWN
    effect: int = 0


_PROGRAM = [
    Column("status", ""),
    Column("name", "program", get=lambda row: (row.after or row.before).name),
    Column("before", "before", get=lambda row: row.before and row.before.label),
    Column("after", "after", get=lambda row: row.after and row.after.label),
    Column("peak_bytes", "peak memory", _SIDES, is_optional=True),
    Column("flops", "FLOPs", _SIDES, is_optional=True),
]
_CHANGE = [
    Column(None, "change", get=str),
    Column(None, "first at", get=lambda change: _example(change)),
    *facts("what", "detail", "pairs"),
    Column("count", get=lambda change: len(change.pairs)),
    Column("source", get="origin.source"),
]
_ARGUMENT = [
    Column("name", "argument"),
    Column("bytes", "bytes", BYTES),
    *(Column(key, key) for key in ("what", "before", "after")),
]
_CAUSE = [*facts("kind", "message"), Column("source", get=lambda cause: frames_of(cause.source))]


def diff(
    run: FoundRun,
    after: object,
    *,
    totals: bool = False,
    chip: str | None = None,
    overrides: Overrides = None,
    limit: int | None = 10,
) -> Answer:
    """From this run to a later one. It fails if any program changed, came or went.

    The program that changed the most is shown in full; with `totals`, without its changed instructions.
    """
    choice = machines.Choice(chip, overrides)
    later = _picked_alike(run.opened_alike(after).picked(None, run.stage), run)
    later.add_notes()
    pairs = pairing.pairs(run, later)
    partners = {old: new for old, new in pairs if old and new}
    outcomes = [_Outcome(old, new, "came" if new else "went") for old, new in pairs if not (old and new)]
    if len(pairs) > 1 and partners:
        survey = picking.Survey(list(partners), lambda old: _outcome_among_many(old, partners[old]))
        outcomes += survey.results.values()
        lead = max(
            survey.results.values(),
            key=lambda each: (each.status == "changed", each.effect, each.after and each.after.size),
        )
        survey.add_notes(but=[lead.before] if lead.before else [])
        old, new = lead.before, lead.after
    else:
        old, new = next(iter(partners.items()), (None, None))
    comparison = _compared(old, new) if old and new else None
    changes: list[Change] = []
    if old and new and comparison:
        changes = _changes(old, new, comparison)
        outcomes += [_outcome(old, new, comparison, changes)] if len(pairs) == 1 else []
    outcomes.sort(key=lambda each: (each.status == "same", each.status != "changed", -each.effect))
    moved = [each for each in outcomes if each.status != "same"]
    blocks: list[Block] = []
    if len(pairs) > 1:
        counts = Counter(each.status for each in outcomes)
        told = [f"{counts[each]:,} {each}" for each in ("changed", "came", "went") if counts[each]]
        told.append(f"{counts['same']:,} stayed the same")
        blocks.append(f"Programs: {', '.join(told)}.")
        blocks += [Table(_PROGRAM, moved, limit, "programs")] if moved else []
    fields: dict[str, object] = {
        "programs": Table(_PROGRAM, outcomes),
        **dict.fromkeys(_DETAILS),
        "changes": [],
    }
    if old and new and comparison:
        settings = _settings(old, new)
        fields |= _details(new, comparison) | {"changes": Table(_CHANGE, changes), "settings": settings}
        if changes:
            estimates = _estimates(old, new, choice)
            for key in ("seconds", "floor_seconds"):
                fields[key] = [getattr(each, key) for each in estimates] or None
            blocks += ["", f"The largest change is in {new.label}:"] if blocks else []
            blocks += [consequences.totals(comparison, estimates), *_setting_lines(settings)]
            blocks += consequences.explanation(comparison)
            blocks += [] if totals else ["", Table(_CHANGE, changes, limit, "kinds of change")]
            # What a total leaves out does not put in doubt whether the programs differ.
            for note in comparison.caveats:
                add_note(note._replace(is_left_out=False))
        else:
            blocks += _setting_lines(settings)
    return Answer(fields, blocks, "fail" if moved else "pass")


def _picked_alike(after: FoundRun, before: FoundRun) -> FoundRun:
    """A module's number may be another's in the later run, so its name decides."""
    if before.module is None or after.module is not None or not (after.dump or len(after.compilations) > 1):
        return after
    if not before.module.isdecimal():
        with contextlib.suppress(NoSuchProgramError):
            return after.picked(before.module)
    return after.picked(before.compilations[0].name)


def _compared(old: FoundCompilation, new: FoundCompilation) -> Comparison:
    (before, first, _), (after, second, _) = old.load(), new.load()
    # Two stages of one compilation were written alike.
    is_two = first and second and first.path != second.path
    return analysis.compare(
        before, after, unoptimised=(first, second) if first and second and is_two else None
    )


def _estimates(old: FoundCompilation, new: FoundCompilation, choice: machines.Choice) -> list[Estimate]:
    """Of both, or of neither: where a chip is not known, or only one is compiled."""
    found = []
    for each in (old, new):
        module, as_written, _ = each.load()
        if machine := choice.machine_for(each):
            with contextlib.suppress(ValueError):
                found.append(Estimate(module, machine, as_written))
    is_alike = len({bool(each.module.attrs.get("is_scheduled")) for each in found}) == 1
    return found if len(found) == 2 and is_alike else []


def _outcome(
    old: FoundCompilation, new: FoundCompilation, comparison: Comparison, changes: list[Change]
) -> _Outcome:
    outcome = _Outcome(old, new, "changed" if changes else "same")
    if outcome.status == "changed":
        known = (comparison.totals[name] for name in ("peak_bytes", "bytes_accessed"))
        outcome = outcome._replace(
            peak_bytes=tuple(consequences.figures(comparison, "peak_bytes", BYTES)),
            flops=tuple(consequences.figures(comparison, "flops", FLOPS)),
            effect=sum(abs(y - x) for x, y in known if x is not None and y is not None),
        )
    return outcome


def _outcome_among_many(old: FoundCompilation, new: FoundCompilation) -> _Outcome:
    comparison = _compared(old, new)
    outcome = _outcome(old, new, comparison, _changes(old, new, comparison))
    new.forget()
    return outcome


def _changes(old: FoundCompilation, new: FoundCompilation, comparison: Comparison) -> list[Change]:
    """Text leaves out the values of large constants, so those are compared in the protos beside it."""
    elided = comparison.uncompared
    if not elided or _is_one_file(old.path, new.path):
        return comparison.changes
    before = protos.with_constants(old, comparison.before)
    after = protos.with_constants(new, comparison.after)
    if before and after:
        others = [change for change in comparison.changes if change.what != "constant"]
        return [change for change in analysis.diff(before, after) if change.what == "constant"] + others
    message = (
        f"{plural(len(elided), 'constant')} could not be compared, since a dump has {{...}} as its value "
        f"(first: {elided[0].name}); dump with --xla_dump_large_constants or --xla_dump_hlo_as_proto"
    )
    add_note(Note("elided-constants", message, is_left_out=True))
    return comparison.changes


def _is_one_file(first: str | None, second: str | None) -> bool:
    return bool(
        first
        and second
        and os.path.isfile(first)
        and os.path.isfile(second)
        and os.path.samefile(first, second)
    )


def _settings(old: FoundCompilation, new: FoundCompilation) -> dict[str, tuple[str | None, str | None]]:
    """The chip and the flags that differ, where both dumps record them. Where a dump goes is no setting."""
    changed: dict[str, tuple[str | None, str | None]] = {}
    if old.target and new.target and (old.target.chip or old.target) != (new.target.chip or new.target):
        changed["chip"] = str(old.target), str(new.target)
    if old.flags is not None and new.flags is not None:
        for name in sorted(old.flags | new.flags):
            if old.flags.get(name) != new.flags.get(name) and not name.startswith("xla_dump_"):
                changed[name] = old.flags.get(name), new.flags.get(name)
    return changed


def _setting_lines(settings: dict[str, tuple[str | None, str | None]]) -> Iterator[str]:
    if "chip" in settings:
        yield "The chip changed: {} -> {}.".format(*settings["chip"])
    flags = [
        f"{name}: {x or 'default'} -> {y or 'default'}" for name, (x, y) in settings.items() if name != "chip"
    ]
    if flags:
        yield f"Flags changed: {listed(flags)}."


_DETAILS = (
    *("program", "totals", "certainties", "exact", "collective_bytes_by_axis", "arguments", "causes"),
    *("sources", "scopes", "uncompared_constants", "settings", "seconds", "floor_seconds"),
)


def _details(new: FoundCompilation, comparison: Comparison) -> dict[str, object]:
    with collecting_notes():
        return {
            "program": new.label,
            "totals": comparison.totals,
            "certainties": comparison.certainties,
            "exact": comparison.exact,
            "collective_bytes_by_axis": comparison.collective_bytes_by_axis,
            "arguments": Table(_ARGUMENT, comparison.arguments),
            "causes": Table(_CAUSE, comparison.causes),
            "sources": Deferred(partial(_shares, comparison, "source")),
            "scopes": Deferred(partial(_shares, comparison, "scope")),
            "uncompared_constants": comparison.uncompared,
        }


def _shares(comparison: Comparison, key: Literal["source", "scope"]) -> dict[str, object]:
    with collecting_notes():
        return {measure: comparison.shares(measure, key) for measure in consequences.MEASURES}


def _example(change: Change) -> str | None:
    if not change.pairs:
        return None
    source, _, is_guess = change.origin
    names = dict.fromkeys(shortened(each.name, 30) for each in change.pairs[0] if each)
    return place_cell(Place(source, is_guess)) or " -> ".join(names)
