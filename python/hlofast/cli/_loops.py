"""Tells which loops a total rests on, and how sure their trip counts are."""

from __future__ import annotations

from collections import Counter

from hlofast import analysis
from hlofast._core import Module
from hlofast.cli import _output
from hlofast.cli._units import plural

_SHOWN = 6


def as_json(module: Module) -> list[dict[str, object]]:
    return [{"name": loop.name, **count._asdict()} for loop, count in analysis.loops(module).items()]


def print_summary(module: Module) -> None:
    counts = Counter(analysis.loops(module).values())
    parts = [
        f"{loops} of unknown length, counted as one trip"
        if trips is None
        else f"{loops} of {plural(trips, 'trip')} ({basis})"
        for (trips, basis), loops in sorted(
            counts.items(), key=lambda pair: (pair[0].trips is not None, -(pair[0].trips or 0))
        )
    ]
    if parts:
        _output.say(f"Loops: {'; '.join(parts[:_SHOWN])}{'; ...' if len(parts) > _SHOWN else '.'}")
