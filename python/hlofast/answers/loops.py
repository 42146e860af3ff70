"""The loops that a total rests on, and how sure their trip counts are."""

from __future__ import annotations

from collections import Counter

from hlofast import analysis
from hlofast._core import Module
from hlofast._model.units import plural

_SHOWN = 6


def rows(module: Module) -> list[dict[str, object]]:
    return [{"name": loop, **count._asdict()} for loop, count in analysis.loops(module).items()]


def summary(module: Module) -> list[str]:
    """One line, or none for a module without loops."""
    counts = Counter(analysis.loops(module).values())
    parts: list[str] = []
    for (trips, basis), loops in sorted(counts.items(), key=lambda pair: -(pair[0].trips or 0)):
        if trips is None:
            verb = "is" if loops == 1 else "are"
            counted = f"{verb} counted as one trip (--trips gives a count)"
            parts.insert(0, f"{plural(loops, 'loop')} of unknown length {counted}")
        else:
            times = ("at most " if basis == "bounded" else "") + plural(trips, "time")
            parts.append(f"{plural(loops, 'loop')} {'runs' if loops == 1 else 'each run'} {times} ({basis})")
    return ["; ".join(parts[:_SHOWN]) + ("; ..." if len(parts) > _SHOWN else ".")] if parts else []
