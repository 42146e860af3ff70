"""Recovers a schedule that a dump's text lacks, as JAX 0.4.20's does on CPU, from its buffer assignment."""

from __future__ import annotations

import re

from hlofast import _core
from hlofast._core import Module

_STEP = re.compile(rb"^ +(\d+):(\S+)\s*$", re.MULTILINE)


def scheduled(module: Module) -> Module:
    """A copy whose lines are in the order that the assignment lists, or else the module itself."""
    if module.attrs.get("is_scheduled") or (kept := _core._kept_assignment(module)) is None:
        return module
    steps = {name.decode(errors="replace"): int(step) for step, name in _STEP.findall(kept[2])}
    if not all(each.name in steps for each in module.entry.instructions):
        return module
    lines = module.to_string().split("\n")
    copy = _core.parse("\n".join(lines))
    for computation in copy.computations:
        members = computation.instructions
        if all(each.name in steps for each in members):
            in_order = [lines[each.line - 1] for each in sorted(members, key=lambda each: steps[each.name])]
            for each, line in zip(members, in_order, strict=True):
                lines[each.line - 1] = line
    lines[0] += ", is_scheduled=true"
    copy = _core.parse("\n".join(lines), path=module.path)
    _core._keep_assignment(copy, *kept)
    return copy
