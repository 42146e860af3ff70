"""Two profiles side by side, with their instructions matched by structure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hlofast import _core
from hlofast.profile._groups import Key, namer
from hlofast.profile._profile import Profile, Program
from hlofast.profile._rows import Op

# Matching two modules takes time, so a module is tried against only this many, the slowest first.
_TRIED = 8
# The pairs of ops, and the programs of each profile that are in no pair.
_Matching = tuple[list[tuple[Op, Op]], list[Program], list[Program]]


@dataclass(frozen=True, slots=True, repr=False)
class Shift:
    """An op's self time in each profile, for one step or run on one device. One without a match has 0."""

    before: Op | None
    after: Op | None
    before_seconds: float
    after_seconds: float

    @property
    def op(self) -> Op:
        """The one that describes it: the later, unless only the earlier has its instruction."""
        return max((op for op in (self.after, self.before) if op), key=lambda op: op.instruction is not None)

    @property
    def change(self) -> float:
        return self.after_seconds - self.before_seconds

    def __repr__(self) -> str:
        before, after = (op and op.name for op in (self.before, self.after))
        return f"<Shift {before!r} -> {after!r}: {self.before_seconds:.6g} -> {self.after_seconds:.6g} s>"


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """`shifts` has what got slower first, and what got faster last.

    Times are `per` "step" if both profiles have steps, and else per "run" of each op's module. `left_out`
    is each profile's share of time that is not compared: it has no instruction or no count of runs, or its
    counterpart may be in such time.
    """

    per: Literal["step", "run"]
    shifts: tuple[Shift, ...]
    left_out: tuple[float, float]

    @property
    def before_seconds(self) -> float:
        return sum(shift.before_seconds for shift in self.shifts)

    @property
    def after_seconds(self) -> float:
        return sum(shift.after_seconds for shift in self.shifts)

    def by(self, key: Key, depth: int | None = None) -> dict[str, tuple[float, float]]:
        """The times before and after, added up as in `Profile.by`, with what got slower first.

        A matched pair is under one op's name, so a line that only moved is still one row.
        """
        name_of = namer(key, depth)
        totals: dict[str, tuple[float, float]] = {}
        for shift in self.shifts:
            name = name_of(shift.op)
            before, after = totals.get(name, (0.0, 0.0))
            totals[name] = before + shift.before_seconds, after + shift.after_seconds
        return dict(sorted(totals.items(), key=lambda row: row[1][0] - row[1][1]))

    def __repr__(self) -> str:
        times = f"{self.before_seconds:.6g} -> {self.after_seconds:.6g} s per {self.per}"
        return f"<Comparison of {len(self.shifts):,} ops: {times}>"


def compare(before: Profile, after: Profile) -> Comparison:
    """What got slower or faster. The profiles may differ in their names, steps and devices."""
    per_step = all(_is_mostly_in_steps(profile) for profile in (before, after))
    old, new = (_times(profile, per_step) for profile in (before, after))
    named, old_rest, new_rest = _matched_by_name(before._programs, after._programs)
    structural, old_rest, new_rest = _matched_by_structure(old_rest, new_rest)
    shifts = []
    for x, y in named + structural:
        times = old.pop(x, None), new.pop(y, None)
        if times[0] is not None and times[1] is not None:
            shifts.append(Shift(x, y, times[0], times[1]))
    shifts += [Shift(op, None, old[op], 0.0) for op in _without_partner(old, old_rest, after, new_rest)]
    shifts += [Shift(None, op, 0.0, new[op]) for op in _without_partner(new, new_rest, before, old_rest)]
    left_out = (
        _share_left_out(before, [shift.before for shift in shifts], per_step),
        _share_left_out(after, [shift.after for shift in shifts], per_step),
    )
    shifts.sort(key=lambda shift: -shift.change)
    return Comparison("step" if per_step else "run", tuple(shifts), left_out)


def _is_mostly_in_steps(profile: Profile) -> bool:
    """A host that does not wait for its devices can leave their work outside its steps."""
    in_steps = sum(op.self_seconds_in_steps for op in profile.ops)
    return bool(profile._device_steps) and in_steps > sum(op.self_seconds for op in profile.ops) / 2


def _times(profile: Profile, per_step: bool) -> dict[Op, float]:
    times, device_steps = {}, profile._device_steps
    for program in profile._programs:
        divisor = device_steps if per_step else program.runs
        for op in program.ops:
            if divisor:
                times[op] = (op.self_seconds_in_steps if per_step else op.self_seconds) / divisor
    return times


def _without_partner(
    unmatched: Iterable[Op], rest: list[Program], other: Profile, others_rest: list[Program]
) -> list[Op]:
    """The ops that the other profile surely lacks. `rest` are the programs that were paired with none."""
    if any(gap.reason == "command-buffer" for gap in other.unattributed):
        return []
    is_a_module_missing = any(program.module is None for program in others_rest)
    unsure = {op for program in rest for op in program.ops} if is_a_module_missing else set()
    return [op for op in unmatched if op.instruction and op not in unsure]


def _share_left_out(profile: Profile, ops: list[Op | None], per_step: bool) -> float:
    compared = sum(op.self_seconds_in_steps if per_step else op.self_seconds for op in ops if op)
    return max(0.0, round(1 - compared / profile.self_seconds, 9)) if profile.self_seconds else 0.0


def _matched_by_name(before: Iterable[Program], after: Iterable[Program]) -> _Matching:
    """Where a module is missing, two programs are one if they and all their ops have the same names."""
    namesakes: dict[tuple[str, frozenset[str]], tuple[list[Program], list[Program]]] = {}
    for side, programs in enumerate((before, after)):
        for program in programs:
            names = program.name, frozenset(op.name for op in program.ops)
            namesakes.setdefault(names, ([], []))[side].append(program)
    pairs, old_rest, new_rest = [], [], []
    for old, new in namesakes.values():
        if len(old) == len(new) == 1 and (old[0].module is None or new[0].module is None):
            partners = {op.name: op for op in new[0].ops}
            pairs += [(op, partners[op.name]) for op in old[0].ops]
        else:
            old_rest += old
            new_rest += new
    return pairs, old_rest, new_rest


def _matched_by_structure(before: list[Program], after: list[Program]) -> _Matching:
    """Pairs the modules that are equal, then those of one name, and then those that are mostly alike."""
    old, new = (
        sorted((each for each in side if each.module is not None), key=_seconds, reverse=True)
        for side in (before, after)
    )
    old_missing, new_missing = ([each for each in side if each.module is None] for side in (before, after))
    pairs: list[tuple[Op, Op]] = []
    for key, least_share in (
        (lambda program: program.module.fingerprint(), 0.0),
        (lambda program: program.name, 0.0),
        (lambda program: "", 0.5),
    ):
        waiting: dict[str, list[Program]] = {}
        for program in new:
            waiting.setdefault(key(program), []).append(program)
        unmatched = []
        for program in old:
            rivals = waiting.get(key(program), [])
            tried = [_partners(program, rival) for rival in rivals[:_TRIED]]
            best = max(range(len(tried)), key=lambda place: tried[place][0], default=None)
            if best is None or tried[best][0] <= least_share:
                unmatched.append(program)
                continue
            del rivals[best]
            pairs += tried[best][1]
        old, new = (
            unmatched,
            sorted((each for rest in waiting.values() for each in rest), key=_seconds, reverse=True),
        )
    return pairs, old + old_missing, new + new_missing


def _seconds(program: Program) -> float:
    return sum(op.self_seconds for op in program.ops)


def _partners(before: Program, after: Program) -> tuple[float, list[tuple[Op, Op]]]:
    """The share of the two programs' ops that have a partner, and the pairs."""
    assert before.module is not None and after.module is not None
    old, new = ({op.instruction.id: op for op in each.ops if op.instruction} for each in (before, after))
    pairs = [
        (old[x], new[y]) for x, y in _core._partners(before.module, after.module) if x in old and y in new
    ]
    return 2 * len(pairs) / (len(before.ops) + len(after.ops)), pairs
