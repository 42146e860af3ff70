"""What a change between two compilations costs, where, and what caused it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.certainty import Certainty
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast.analysis._arguments import ArgumentChange, arguments, changed_arguments
from hlofast.analysis._causes import (
    Cause,
    changed_constraints,
    changed_mesh,
    changed_trips,
    changed_types,
    new_collectives,
)
from hlofast.analysis._collectives import (
    collective_bytes_by,
    collectives,
    host_transfers,
    total_wire_bytes,
)
from hlofast.analysis._costs import Measure, bytes_accessed_by, flops_by, total_cost
from hlofast.analysis._diff import Change, diff
from hlofast.analysis._memory import Memory, memory
from hlofast.analysis._totals import Total

Key = Literal["source", "scope"]
Pair = tuple[int | None, int | None]

MEASURES = ("peak_bytes", "flops", "bytes_accessed", "collective_bytes")


class Share(NamedTuple):
    """What one source line or scope had of a measure, before and after. Lines are the later program's."""

    name: str
    before: int
    after: int


class _Side:
    """The figures of one module. One that cannot be had is None, and the others still stand."""

    def __init__(self, module: Module, earlier: Module, label: str) -> None:
        self.module, self.label = module, label
        self.memory: Memory | None = None
        self.costs: dict[str, Total | None] = dict.fromkeys(get_args(Measure))
        with collecting_notes() as self.notes:
            self.collectives, self.host_transfers = (
                collectives(module, earlier=earlier),
                host_transfers(module),
            )
            for measure in get_args(Measure):
                with _noting_failure():
                    self.costs[measure] = total_cost(module, measure)
            if module.attrs.get("is_scheduled"):
                with _noting_failure():
                    self.memory = memory(module)

    def uncounted(self, measure: str) -> Counter[str]:
        """The kernels of unknown cost, by what can be told of each."""
        is_open = (total := self.costs[measure]) and total.certainty in ("at least", "estimate")
        found = _core._uncounted(self.module, measure) if is_open else ()
        return Counter(each.attrs.get("custom_call_target") or each.opcode for each in found)

    def shares(self, measure: str, key: Key) -> dict[str, int]:
        if measure == "peak_bytes":
            return self.memory.bytes_by(key) if self.memory else {}
        if measure == "collective_bytes":
            found: Counter[str] = Counter()
            for name, size in collective_bytes_by(self.collectives, key).items():
                found[name.removeprefix("~")] += size
            return found
        with collecting_notes():
            split = flops_by if measure == "flops" else bytes_accessed_by
            return split(self.module, key) if self.costs[measure] else {}

    def totals(self) -> dict[str, Total | None]:
        with collecting_notes():
            by_name = flops_by(self.module, "op_name") if (flops := self.costs["flops"]) else {}
        recomputed = sum(amount for name, amount in by_name.items() if "rematted_computation" in name)
        of_memory: Certainty = "exact" if self.memory and self.memory.exact else "estimate"
        exposed = [row for row in (*self.collectives, *self.host_transfers) if not row.is_overlapped]
        return {
            "peak_bytes": Total(self.memory.peak_bytes, of_memory) if self.memory else None,
            "temporary_bytes": Total(self.memory.split.temporaries, of_memory) if self.memory else None,
            **self.costs,
            "recomputed_flops": Total(recomputed, flops.certainty if flops else "at least"),
            "collective_bytes": total_wire_bytes(self.collectives),
            "host_bytes": total_wire_bytes(self.host_transfers),
            "exposed_bytes": total_wire_bytes(exposed) if self.module.attrs.get("is_scheduled") else None,
            "donated_bytes": Total(
                sum(each.bytes for each in arguments(self.module) if each.is_donated), "exact"
            ),
        }


@contextmanager
def _noting_failure() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        add_note(Note("not-counted", str(error), is_left_out=True))


class Comparison:
    """What `compare` finds. Each part is worked out when it is first asked for."""

    def __init__(
        self, before: Module, after: Module, unoptimised: tuple[Module, Module] | None = None
    ) -> None:
        self.before, self.after = before, after
        self._unoptimised = unoptimised
        self._programs = unoptimised or (before, after)

    @cached_property
    def _sides(self) -> tuple[_Side, _Side]:
        sides = _Side(self.before, self._programs[0], "before"), _Side(self.after, self._programs[1], "after")
        first, second = (side.memory for side in sides)
        if first and second and first.exact != second.exact:
            # An estimate's own error would otherwise look like a change.
            for side in sides:
                side.memory = Memory(side.module, 0, estimate=True)
        for measure, words in (("flops", "FLOPs"), ("bytes_accessed", "bytes accessed")):
            old, new = (side.uncounted(measure) for side in sides)
            # Work that moves into or out of such a kernel would otherwise look like a change.
            for side, only_here in zip(sides, (old - new, new - old), strict=True):
                if only_here:
                    side.costs[measure] = None
                    message = (
                        f"the {words} cannot be compared, since those of {', '.join(only_here)} are not known"
                    )
                    side.notes.append(Note("uncounted-kernel", message, is_left_out=True))
        return sides

    @cached_property
    def _moved_lines(self) -> dict[str, str]:
        return dict(_core._moved_lines(*self._programs))

    @cached_property
    def _totals(self) -> dict[str, tuple[Total | None, Total | None]]:
        before, after = (side.totals() for side in self._sides)
        return {name: (before[name], after[name]) for name in before}

    @cached_property
    def totals(self) -> dict[str, Pair]:
        """Before and after: "peak_bytes", "temporary_bytes", "flops", "recomputed_flops", "bytes_accessed",
        "collective_bytes", "host_bytes", "exposed_bytes" and "donated_bytes".

        Collectives and transfers count by their bytes on the wire, and are exposed if no work runs beside
        them. A total is None if it needs a schedule and there is none, or if only this side has some kernel
        of unknown cost.
        """
        return {
            name: (old.value if old else None, new.value if new else None)
            for name, (old, new) in self._totals.items()
        }

    @property
    def certainties(self) -> dict[str, tuple[Certainty | None, Certainty | None]]:
        """How sure each of the `totals` is."""
        return {
            name: (old.certainty if old else None, new.certainty if new else None)
            for name, (old, new) in self._totals.items()
        }

    @property
    def exact(self) -> bool:
        """Whether both peaks are from XLA's buffer assignments."""
        return all(side.memory and side.memory.exact for side in self._sides)

    @property
    def notes(self) -> list[str]:
        """What the totals leave out or assume."""
        return [note.message for note in self.caveats]

    @property
    def caveats(self) -> list[Note]:
        """The `notes`, with their codes."""
        notes = ((side.label, note) for side in self._sides for note in side.notes)
        return [note._replace(message=f"{label}: {note}") for label, note in notes]

    @cached_property
    def collective_bytes_by_axis(self) -> dict[str, tuple[int, int]]:
        before, after = (collective_bytes_by(side.collectives, "axis") for side in self._sides)
        return {axis: (before.get(axis, 0), after.get(axis, 0)) for axis in after | before}

    @cached_property
    def arguments(self) -> list[ArgumentChange]:
        """In a partitioned module, a shape is that of one device's piece."""
        return changed_arguments(*self._programs)

    @property
    def donated_counts(self) -> tuple[int, int]:
        before, after = (
            sum(each.is_donated for each in arguments(module)) for module in (self.before, self.after)
        )
        return before, after

    def shares(self, measure: str, key: Key = "source") -> list[Share]:
        """The lines or scopes whose part of a measure has changed, by the most first."""
        if measure not in MEASURES:
            raise ValueError(f"measure is one of {', '.join(MEASURES)}, not {measure!r}")
        if None in self.totals[measure]:
            return []
        before: Counter[str] = Counter()
        for name, amount in self._sides[0].shares(measure, key).items():
            before[self._moved_lines.get(name, name)] += amount
        after = self._sides[1].shares(measure, key)
        found = [Share(name, before[name], after.get(name, 0)) for name in {**after, **before}]
        return sorted(
            (each for each in found if each.before != each.after),
            key=lambda each: -abs(each.after - each.before),
        )

    @cached_property
    def causes(self) -> list[Cause]:
        """What seems to have changed apart from the arguments, and is large enough to matter."""
        found = changed_mesh(*self._programs)
        if not any(each.what == "type" for each in self.arguments):
            with collecting_notes():
                found += changed_types(*self._programs, self._moved_lines, self._effect)
        if self._unoptimised or not self.after.attrs.get("is_scheduled"):
            changes = diff(*self._unoptimised) if self._unoptimised else self.changes
            found += changed_constraints(changes, self._effect)
        was, now = self.totals["flops"]
        # Unrolling changes a trip count and not the work, and a loop over an argument follows its shape.
        is_reshaped = any(each.what == "shape" for each in self.arguments)
        if was and now and abs(now - was) * 100 > was and not is_reshaped:
            found += changed_trips(*self._programs, self._moved_lines, self._effect, now > was)
        if shares := self._changed_share("recomputed_flops", ["flops"], 0.01):
            message = "jax.checkpoint (remat) recomputed {:.0%} of the FLOPs, and now {:.0%}".format(*shares)
            found.append(Cause("remat", message, ""))
        old, new = (each or 0 for each in self.totals["collective_bytes"])
        if not found and not self.arguments and new > old:
            found += new_collectives(self._sides[0].collectives, self._sides[1].collectives, new - old)
        if shares := self._changed_share("exposed_bytes", ["collective_bytes", "host_bytes"], 0.1):
            message = "{:.0%} of the bytes were sent with no work beside them, and now {:.0%} are"
            found.append(Cause("overlap", message.format(*shares), ""))
        return found

    @cached_property
    def _effect(self) -> int:
        """The change in bytes of the total that has changed by the largest factor."""
        pairs = (self.totals[name] for name in ("peak_bytes", "bytes_accessed", "collective_bytes"))
        known = [(old, new) for old, new in pairs if old is not None and new is not None and old != new]
        old, new = min(known, key=lambda pair: min(pair) / max(pair), default=(0, 0))
        return abs(new - old)

    def _changed_share(self, part: str, whole: list[str], least: float) -> list[float]:
        """What share one total is of others, before and after, if that has changed by more than `least`.

        The total itself must have moved the same way, or else it is the others that have changed.
        """
        shares, amounts = [], []
        for side, amount in enumerate(self.totals[part]):
            total = sum(self.totals[name][side] or 0 for name in whole)
            if amount is None or not total:
                return []
            shares.append(amount / total)
            amounts.append(amount)
        has_risen = amounts[1] > amounts[0] and shares[1] - shares[0] > least
        has_fallen = amounts[1] < amounts[0] and shares[0] - shares[1] > least
        return shares if has_risen or has_fallen else []

    @cached_property
    def changes(self) -> list[Change]:
        return diff(self.before, self.after)

    @cached_property
    def uncompared(self) -> tuple[Instruction, ...]:
        """The constants that a dump has left out as `{...}`, and that may differ unseen."""
        return max((_core._elided_constants(module) for module in (self.after, self.before)), key=len)

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparison, (self.before, self.after, self._unoptimised)

    def __repr__(self) -> str:
        moved = [
            f"{name} {old:,} -> {new:,}"
            for name, (old, new) in self.totals.items()
            if old != new and old is not None and new is not None
        ]
        return f"<Comparison: {', '.join(moved[:3]) or 'the same totals'}>"


def compare(before: Module, after: Module, *, unoptimised: tuple[Module, Module] | None = None) -> Comparison:
    """The consequences of a change between two compilations: totals, arguments, source lines and causes.

    Optimisation erases shardings and moves casts. Given the two modules as they were before it, in
    `unoptimised`, arguments and causes are taken from those.
    """
    return Comparison(before, after, unoptimised)
