"""The first part of `hlofast diff`: totals, changed arguments, causes, and the lines behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from hlofast._model.labels import family
from hlofast.analysis import ArgumentChange, Comparison, Share
from hlofast.cli import _output
from hlofast.cli._units import byte_size, flop_count, plural

Spell = Callable[[int], str]

MEASURES: dict[str, tuple[str, Spell]] = {
    "peak_bytes": ("peak memory", byte_size),
    "flops": ("FLOPs", flop_count),
    "bytes_accessed": ("bytes accessed", byte_size),
    "collective_bytes": ("collective bytes", byte_size),
}
_ARGUMENT_LINES, _CAUSE_LINES, _SHARES = 3, 2, 2


def print_all(comparison: Comparison) -> None:
    rows = [row for measure in MEASURES if (row := _total(comparison, measure))]
    _output.print_table(("", ">before", ">after", ">change", ""), rows)
    for line in (*_argument_lines(comparison), *_cause_lines(comparison)):
        _output.say(_output.escape_controls(line))
    if shares := [row for measure in MEASURES for row in _share_rows(comparison, measure)]:
        _output.say()
        _output.print_table(("most of the change in", ">change", "is at"), shares)


def _signed(change: int, spell: Spell) -> str:
    return f"{'-' if change < 0 else '+'}{spell(abs(change))}"


def _total(comparison: Comparison, measure: str) -> list[str] | None:
    (label, spell), (before, after) = MEASURES[measure], comparison.totals[measure]
    if not before and not after:
        return None
    if before is None or after is None:
        return [label, *("?" if each is None else spell(each) for each in (before, after)), "", ""]
    change = "same" if before == after else _relative(before, after)
    if measure == "peak_bytes":
        old, new = comparison.totals["temporary_bytes"]
        parts = [f"temporaries {byte_size(old)} -> {byte_size(new)}"] * (old != new) + ["an estimate"] * (
            not comparison.exact
        )
    elif measure == "collective_bytes":
        axes = sorted(
            comparison.collective_bytes_by_axis.items(), key=lambda each: -abs(each[1][1] - each[1][0])
        )
        parts = [f"along {axis} {_signed(y - x, spell)}" for axis, (x, y) in axes[:2] if axis and x != y]
        parts += [f"most at {_place(top.name)}" for top in comparison.shares(measure)[:1] if top.name]
    else:
        parts = []
    return [label, spell(before), spell(after), change, "; ".join(parts)]


def _relative(before: int, after: int) -> str:
    # In integers, since nested loops can multiply past the range of a float.
    if not before or after > 1000 * before:
        return "new" if not before else ">1000x"
    tenths = (after - before) * 1000 // before if after > before else -((before - after) * 1000 // before)
    return f"{tenths / 10:+.1f}%" if tenths else "<0.1%"


def _place(name: str) -> str:
    return name if len(name) <= 48 else f"...{name[-45:]}"


def _argument_lines(comparison: Comparison) -> Iterator[str]:
    groups: dict[tuple[str, str], list[ArgumentChange]] = {}
    for change in comparison.arguments:
        groups.setdefault((change.what, change.after if change.what == "donation" else ""), []).append(change)
    for (what, outcome), changes in list(groups.items())[:_ARGUMENT_LINES]:
        names = (
            list(dict.fromkeys(family(each.name) for each in changes))
            if len(changes) > 1
            else [changes[0].name]
        )
        listed = _output.shortened(", ".join(names), 40)
        first = max(changes, key=lambda each: each.bytes)
        if what == "donation":
            counts = " -> ".join(map(str, comparison.donated_counts))
            size = byte_size(sum(each.bytes for each in changes))
            state = "is now donated" if outcome == "donated" else "is no longer donated"
            yield f"Argument {listed} ({size}) {state}; donated arguments: {counts}."
        elif len(changes) == 1:
            yield f"Argument {listed}, {what}: {first.before} -> {first.after}"
        else:
            yield f"The {what} of {plural(len(changes), 'argument')} changed: {listed}. The largest:"
            yield f"  {_output.shortened(first.name, 36)}: {first.before} -> {first.after}"
    if len(groups) > _ARGUMENT_LINES:
        more = plural(len(groups) - _ARGUMENT_LINES, "more way")
        yield f"Arguments changed in {more}; --json --totals lists all."


def _cause_lines(comparison: Comparison) -> Iterator[str]:
    # One of each kind, since a cast is followed by all the products that it reaches.
    kinds = {cause.kind: None for cause in comparison.causes}
    for kind in list(kinds)[:_CAUSE_LINES]:
        first, *others = (cause for cause in comparison.causes if cause.kind == kind)
        where = f" at {_place(first.source)}" * bool(first.source) + f" (and {len(others):,} more)" * bool(
            others
        )
        yield f"Likely cause{where}: {first.message}."


def _share_rows(comparison: Comparison, measure: str) -> Iterator[tuple[str, str, str]]:
    (label, spell), (before, after) = MEASURES[measure], comparison.totals[measure]
    # Under a hundredth is what any change does to fusion.
    if before is None or after is None or abs(after - before) * 100 <= before:
        return

    def largest(shares: list[Share], count: int) -> list[Share]:
        """Those that moved the way that the total did."""
        return [each for each in shares if each.name and (each.after > each.before) == (after > before)][
            :count
        ]

    lines, scopes = (
        largest(comparison.shares(measure), _SHARES),
        largest(comparison.shares(measure, "scope"), 1),
    )
    for share in lines + [each for each in scopes if each not in lines]:
        name = _place(share.name) if share in lines else _output.op_name_cell(share.name, 70)
        yield label, _signed(share.after - share.before, spell), name or ""
        label = ""
