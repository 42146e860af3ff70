"""Finds and cuts the instructions and computations that cannot affect a run."""

from __future__ import annotations

from hlofast._core import (
    Computation,
    Instruction,
    Module,
    _computation_outline,
    _is_known_opcode,
    _outline,
    _Splicer,
    _sugar,
)

_EFFECTS = {"infeed", "outfeed", "send", "send-done", "recv", "recv-done", "rng", "rng-get-and-update-state"}
_EFFECTS |= {
    f"{name}-{step}"
    for name in ("all-gather", "all-reduce", "collective-permute")
    for step in ("start", "done")
}


def cut_dead_code(module: Module, splicer: _Splicer) -> None:
    sugar, with_effects = _sugar(module), set[Computation]()
    kept: dict[Computation, list[Instruction]] = {}
    for computation in module.computations:
        kept[computation] = [each for each in computation.instructions if _has_effect(each, with_effects)]
        if kept[computation]:
            with_effects.add(computation)

    called = {module.entry}
    for computation in reversed(module.computations[:]):
        if computation not in called:
            span, name, _ = _computation_outline(computation)
            if name:
                splicer.cut(span)
            continue
        live = _live(computation, kept[computation], sugar)
        for each in computation.instructions:
            if each in live:
                called.update(each.called_computations)
            elif each._index not in sugar:
                splicer.cut(_outline(each).span)


def _has_effect(instruction: Instruction, with_effects: set[Computation]) -> bool:
    opcode, callees = instruction.opcode, instruction.called_computations
    if wrapped := instruction.async_wrapped:
        callees = (wrapped.computation,)
    if opcode in _EFFECTS or not _is_known_opcode(opcode) or not with_effects.isdisjoint(callees):
        return True
    # A collective on a channel may have a partner in another module, which would wait for ever.
    if opcode == "custom-call" or opcode.startswith(("all-", "collective-", "ragged-all-", "reduce-scatter")):
        attrs = instruction.attrs
        return "channel_id" in attrs or any(
            map(attrs.get, ("custom_call_has_side_effect", "constrain_layout"))
        )
    return False


def _live(
    computation: Computation, with_effects: list[Instruction], sugar: dict[int, str]
) -> set[Instruction]:
    pending = [computation.root, *computation.parameters, *with_effects]
    pending += (each for each in computation.instructions if each.control_predecessors)
    live: set[Instruction] = set()
    while pending:
        each = pending.pop()
        if each not in live:
            live.add(each)
            pending += each.operands + each.control_predecessors
            if sugar.get(each._index) == "nested":
                # It is part of its user's text.
                pending += each.users
    return live
