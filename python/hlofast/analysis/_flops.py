"""Adds up FLOPs over the call graph, in total or by where they come from."""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from typing import Literal

from hlofast._core import Computation, Instruction, Module
from hlofast.analysis._costs import COSTED_OPCODES, library_flops, own_flops
from hlofast.analysis._origins import MAX_PREFIX_LENGTH, op_name_of, scopes, source_line, source_of, under
from hlofast.analysis._walk import Runs, callee_runs, calls_by_computation, computation_runs

Key = Literal["scope", "op_name", "source", "opcode"]

# Telling apart the callers of shared functions can take exponential time. Past this many extra steps, a
# function keeps its own relative names.
_MAX_EXTRA_STEPS = 200_000
_MARKER_TARGETS = ("Sharding", "SPMD", "xla.sdy.", "MoveTo", "annotate_device_placement", "LayoutConstraint")


class UnknownTripCountWarning(UserWarning):
    """A total counts a loop of unknown length as one trip."""

    __module__ = "hlofast.analysis"


def flops(module: Module, loops: bool = True) -> int:
    """The FLOPs of one run of the module on one device.

    A loop counts as often as it runs; one of unknown length counts once, with an
    `UnknownTripCountWarning`. With `loops=False` every loop counts once, as in XLA's cost analysis. Also
    as there, a conditional counts its costliest branch, and exp, tanh and their kin are not FLOPs.
    """
    return _Costs(module, loops).totals[module.entry]


def flops_by(
    module: Module, key: Key = "scope", loops: bool = True, depth: int | None = None
) -> dict[str, int]:
    """`flops` split by "scope", "op_name", "source" line or "opcode", largest first.

    A scope is an op_name without its last part, cut to `depth` parts if given. FLOPs whose origin the
    dump does not record are under "".
    """
    if key not in ("scope", "op_name", "source", "opcode"):
        raise ValueError(f"key is 'scope', 'op_name', 'source' or 'opcode', not {key!r}")
    if depth is not None and depth < 1:
        raise ValueError(f"depth must be at least 1, not {depth}")
    named = key in ("scope", "op_name")
    label = op_name_of if named else _source_label if key == "source" else _opcode_label
    costs = _Costs(module, loops)
    shares: Counter[str] = Counter()
    # How often each computation runs under each (enclosing call's op_name, label for the unlabelled).
    contexts: dict[Computation, Counter[tuple[str, str]]] = defaultdict(Counter)
    contexts[module.entry]["", ""] = 1
    steps_left = _MAX_EXTRA_STEPS
    for computation in costs.order:
        own: Counter[str] = Counter()
        for instruction, amount in costs.own[computation]:
            own[label(instruction)] += amount
        callers = contexts.pop(computation, Counter())
        extra_steps = max(len(callers) - 1, 0) * (len(own) + len(costs.calls[computation]))
        if extra_steps > steps_left:
            callers = Counter({("", ""): callers.total()})
        else:
            steps_left -= extra_steps
        for (prefix, fallback), times in callers.items():
            for name, amount in own.items():
                shares[under(prefix, name or fallback)] += times * amount
            for caller, callee, runs in costs.calls[computation]:
                inner = (
                    under(prefix, label(caller)) if named and caller.opcode == "call" else prefix,
                    (label(caller) or fallback) if runs.fused or key == "source" else "",
                )
                too_deep = len(inner[0]) > MAX_PREFIX_LENGTH
                contexts[callee][("", "") if too_deep else inner] += times * runs.times

    if named:
        names, shares = shares, Counter()
        for name, amount in names.items():
            parts = scopes(name)
            shares["/".join((parts[:-1] or parts if key == "scope" else parts)[:depth])] += amount
    return {name: amount for name, amount in shares.most_common() if amount}


def uncounted_custom_calls(module: Module) -> dict[str, int]:
    """The custom-call targets whose work `flops` cannot see, with how many instructions call each."""
    reached = computation_runs(module, count_loops=False)
    targets: Counter[str] = Counter()
    for call in module.find(opcode="custom-call"):
        target = call.attrs.get("custom_call_target", "")
        if (
            call.computation in reached
            and not target.startswith(_MARKER_TARGETS)
            and library_flops(call) is None
        ):
            targets[target] += 1
    return dict(targets.most_common())


def _source_label(instruction: Instruction) -> str:
    return source_line(source_of(instruction))


def _opcode_label(instruction: Instruction) -> str:
    return instruction.opcode


class _Costs:
    """For each computation that counts: its instructions' own FLOPs, the calls that count, and the sum."""

    def __init__(self, module: Module, loops: bool) -> None:
        callers = calls_by_computation(module)
        reached = {module.entry}
        for computation in callers:
            if computation in reached:
                reached.update(
                    callee for caller in callers[computation] for callee in caller.called_computations
                )
        self.order = [computation for computation in callers if computation in reached]
        self.own: dict[Computation, list[tuple[Instruction, int]]] = {}
        self.calls: dict[Computation, list[tuple[Instruction, Computation, Runs]]] = {}
        self.totals: dict[Computation, int] = {}
        unknown: dict[Instruction, None] = {}
        for computation in reversed(self.order):
            own = self.own[computation] = [
                (instruction, own_flops(instruction, self.totals))
                for instruction in computation.instructions
                if instruction.opcode in COSTED_OPCODES
            ]
            calls = self.calls[computation] = []
            for caller in callers[computation]:
                callees = callee_runs(caller, loops)
                if caller.opcode == "conditional" and callees:
                    callees = [max(callees, key=lambda pair: self.totals[pair[0]])]
                calls += [(caller, *pair) for pair in callees]
            unknown |= {caller: None for caller, _, runs in calls if runs.basis == "unknown"}
            called = sum(runs.times * self.totals[callee] for _, callee, runs in calls)
            self.totals[computation] = called + sum(amount for _, amount in own)
        if unknown:
            names = ", ".join(loop.name for loop in list(unknown)[:3]) + ", ..." * (len(unknown) > 3)
            message = f"loops of unknown length are counted as one trip: {names}"
            warnings.warn(message, UnknownTripCountWarning, stacklevel=3)
