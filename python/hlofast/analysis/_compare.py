"""What a change between two compilations costs, where, and what caused it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import Any, Literal, NamedTuple

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.notes import collecting_notes
from hlofast.analysis._arguments import ArgumentChange, arguments, changed_arguments
from hlofast.analysis._causes import Cause, Programs, changed_constraints, new_collectives
from hlofast.analysis._collectives import Collective, collective_bytes_by, collectives
from hlofast.analysis._costs import bytes_accessed, bytes_accessed_by, flops, flops_by
from hlofast.analysis._diff import Change, diff
from hlofast.analysis._memory import Memory, memory

Key = Literal["source", "scope"]
Pair = tuple[int | None, int | None]

MEASURES = ("peak_bytes", "flops", "bytes_accessed", "collective_bytes")


class Share(NamedTuple):
    """What one source line or scope had of a measure, before and after. Lines are the later program's."""

    name: str
    before: int
    after: int


class _Run:
    """The figures of one module. One that cannot be had is None, and the others still stand."""

    def __init__(self, module: Module, notes: list[str], label: str) -> None:
        self.module = module
        self.memory: Memory | None = None
        self.totals: dict[str, int | None] = {}
        with collecting_notes() as caught:
            self.collectives: list[Collective] = collectives(module)
            for name, count in (("flops", flops), ("bytes_accessed", bytes_accessed)):
                try:
                    self.totals[name] = count(module)
                except ValueError as error:
                    self.totals[name] = None
                    notes.append(f"{label}: {error}")
            if module.attrs.get("is_scheduled"):
                try:
                    self.memory = memory(module)
                except ValueError as error:
                    notes.append(f"{label}: {error}")
        notes += dict.fromkeys(f"{label}: {note}" for note in caught)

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
            return {} if self.totals[measure] is None else split(self.module, key)

    def all_totals(self) -> dict[str, int | None]:
        scopes = self.shares("flops", "scope")
        return {
            "peak_bytes": self.memory.peak_bytes if self.memory else None,
            "temporary_bytes": self.memory.split.temporaries if self.memory else None,
            **self.totals,
            "recomputed_flops": sum(
                amount for scope, amount in scopes.items() if "rematted_computation" in scope
            ),
            "collective_bytes": sum(collective_bytes_by(self.collectives, "kind").values()),
            "donated_bytes": sum(each.bytes for each in arguments(self.module) if each.is_donated),
        }


class Comparison:
    """What `compare` finds. Each part is worked out when it is first asked for."""

    def __init__(
        self, before: Module, after: Module, unoptimised: tuple[Module, Module] | None = None
    ) -> None:
        self.before, self.after = before, after
        self._unoptimised = unoptimised
        self._notes: list[str] = []

    @cached_property
    def _runs(self) -> tuple[_Run, _Run]:
        runs = _Run(self.before, self._notes, "before"), _Run(self.after, self._notes, "after")
        first, second = (run.memory for run in runs)
        if first and second and first.exact != second.exact:
            # An estimate's own error would otherwise look like a change.
            for run in runs:
                run.memory = Memory(run.module, 0, estimate=True)
        return runs

    @cached_property
    def _programs(self) -> Programs:
        return Programs(*(self._unoptimised or (self.before, self.after)))

    @cached_property
    def totals(self) -> dict[str, Pair]:
        """Before and after: "peak_bytes", "temporary_bytes", "flops", "recomputed_flops", "bytes_accessed",
        "collective_bytes" and "donated_bytes". The first two are None for a module that is not scheduled.
        """
        before, after = (run.all_totals() for run in self._runs)
        return {name: (before[name], after[name]) for name in before}

    @property
    def exact(self) -> bool:
        """Whether both peaks are from XLA's buffer assignments."""
        return all(run.memory and run.memory.exact for run in self._runs)

    @property
    def notes(self) -> list[str]:
        """What the totals leave out or assume."""
        return self._notes if self._runs else []

    @cached_property
    def collective_bytes_by_axis(self) -> dict[str, tuple[int, int]]:
        before, after = (collective_bytes_by(run.collectives, "axis") for run in self._runs)
        return {axis: (before.get(axis, 0), after.get(axis, 0)) for axis in after | before}

    @cached_property
    def arguments(self) -> list[ArgumentChange]:
        """In a partitioned module, a shape is that of one device's piece."""
        return changed_arguments(*(self._unoptimised or (self.before, self.after)))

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
        before: Counter[str] = Counter()
        for name, amount in self._runs[0].shares(measure, key).items():
            before[self._programs.later_line(name)] += amount
        after = self._runs[1].shares(measure, key)
        found = [Share(name, before[name], after.get(name, 0)) for name in {**after, **before}]
        return sorted(
            (each for each in found if each.before != each.after),
            key=lambda each: -abs(each.after - each.before),
        )

    @cached_property
    def causes(self) -> list[Cause]:
        """What seems to have changed in the program, apart from its arguments."""
        found = self._programs.changed_mesh()
        if not any(each.what == "type" for each in self.arguments):
            found += self._programs.changed_types()
        if self._unoptimised or not self.after.attrs.get("is_scheduled"):
            found += changed_constraints(diff(*self._unoptimised) if self._unoptimised else self.changes)
        (old, new), whole = self.totals["recomputed_flops"], self.totals["flops"]
        # A larger batch is recomputed as much as a small one, in proportion.
        parts = [(part or 0) / (total or 1) for part, total in zip((old, new), whole, strict=True)]
        if abs(parts[0] - parts[1]) > 0.01:
            message = f"jax.checkpoint (remat) recomputed {parts[0]:.0%} of the FLOPs, and now {parts[1]:.0%}"
            found.append(Cause("remat", message, ""))
        moved = self.totals["collective_bytes"]
        if not found and not self.arguments and (moved[1] or 0) > (moved[0] or 0):
            found += new_collectives(*(run.collectives for run in self._runs))
        return found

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
