"""What got slower between two profiles."""

from __future__ import annotations

from typing import Any, NamedTuple

from hlofast._model.notes import Note, add_note
from hlofast._model.units import duration, plural
from hlofast._system import paths
from hlofast._system.text import shortened
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Column, Kind, Table
from hlofast.answers.form.columns import Place, facts, frames_of, of_first, op_name_cell, place_cell, text
from hlofast.profile import Key, Op, Profile, Shift, compare

_TIME = Kind(lambda seconds: duration(seconds) if seconds else None, is_number=True)
_TIMES = [
    Column(
        None,
        "change",
        Kind(lambda by: f"{'-' if by < 0 else '+'}{duration(abs(by))}", is_number=True),
        "change",
    ),
    Column("before_seconds", "before", _TIME, is_optional=True),
    Column("after_seconds", "after", _TIME, is_optional=True),
]


class _Sum(NamedTuple):
    name: str
    before_seconds: float
    after_seconds: float

    @property
    def change(self) -> float:
        return self.after_seconds - self.before_seconds


def op_columns(has_modules: bool) -> list[Column]:
    return [
        Column("name", "instruction", text(48)),
        Column("kind", "kind", text(32), is_optional=True),
        Column("module_name", "module" if has_modules else None, text(32)),
        Column(None, "source", get=_source, is_optional=True),
        Column("source", get=lambda op: frames_of(op.source)),
        *facts("program_id", "op_name", "is_guess"),
        Column("has_instruction", get=lambda op: op.instruction is not None),
    ]


def _source(op: Op) -> str | None:
    named = f"op_name={op_name_cell(op.op_name, 40)}" if op.op_name else None
    return place_cell(Place(frames_of(op.source), op.is_guess)) or named


def _op(op: Op | None) -> dict[str | None, object] | None:
    return {column.key: column.value(op) for column in op_columns(False) if column.key} if op else None


def _names(shift: Shift) -> str:
    names = " -> ".join(dict.fromkeys(shortened(op.name, 40) for op in (shift.before, shift.after) if op))
    return names + (" (removed)" if shift.after is None else " (new)" if shift.before is None else "")


def compared(before: Profile, after: Profile, key: Key, depth: int | None, limit: int | None) -> Answer:
    comparison = compare(before, after)
    if not comparison.shifts:
        raise ValueError(
            "the profiles have no instructions that can be compared; --dump can supply missing modules"
        )
    for each in (before, after):
        for message in each.notes:
            add_note(Note("profile", f"{paths.file_name(each.paths[0])}: {message}"))
    if any(comparison.left_out):
        shares = "{:.1%} of the time before and {:.1%} after".format(*comparison.left_out)
        message = (
            f"not compared, for want of an instruction or a {comparison.per} in either profile: {shares}"
        )
        add_note(Note("not-compared", message, is_left_out=True))
    pairs = [(shift.before, shift.after) for shift in comparison.shifts if shift.before and shift.after]
    by_name = sum(x.instruction is None or y.instruction is None for x, y in pairs)
    if by_name:
        message = "Where a module is missing, programs with all the same names are taken to be the same."
        add_note(Note("matched-by-name", message))
    rows: list[Any] = list(comparison.shifts)
    if key == "instruction":
        about = [each.without_key() for each in op_columns(False)[1:]]
        columns = [
            *_TIMES,
            Column(None, "instruction", get=_names),
            *of_first(about, lambda it: it.op),
        ]
        columns += [
            Column("before", get=lambda it: _op(it.before)),
            Column("after", get=lambda it: _op(it.after)),
        ]
    else:
        rows = [_Sum(name, *pair) for name, pair in comparison.by(key, depth).items()]
        columns = [*_TIMES, Column("name", key, text(100, "(not recorded)"))]
    # The largest changes are shown, from what got slower to what got faster.
    changed = sorted((row for row in rows if row.change), key=lambda row: -abs(row.change))
    changed[: limit or None] = sorted(changed[: limit or None], key=lambda row: -row.change)
    old, new = comparison.before_seconds, comparison.after_seconds
    unit = "step" if comparison.per == "step" else "run of each module"
    growth = f" ({new / old - 1:+.1%})" if old else ""
    came = sum(shift.before is None for shift in comparison.shifts)
    went = sum(shift.after is None for shift in comparison.shifts)
    matched = plural(len(pairs) - by_name, "instruction") + " matched by structure"
    matched += f", {by_name:,} by name" if by_name else ""
    blocks: list[Block] = [
        f"Self time of one {unit} on one device: {duration(old)} -> {duration(new)}{growth}.",
        f"{matched}, {came:,} new and {went:,} removed.",
    ]
    blocks += ["", Table(columns, changed, limit)] if changed else []
    times = {"before_seconds": old, "after_seconds": new, "left_out": comparison.left_out}
    return Answer({"per": comparison.per, **times, "by": key, "rows": Table(columns, rows)}, blocks)
