"""The words for what a profile's answer leaves out or guesses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from hlofast._model.units import duration, listed, plural
from hlofast.profile._rows import Op, Reason, Step

# Less than this part of the time is not worth a sentence.
_NOTICEABLE = 0.01
_TENSORFLOWS_LINE = "tensorflow/python/framework/ops.py"

_EXPLANATIONS: dict[Reason, str] = {
    "unnamed": "kernels and copies that name no instruction",
    "command-buffer": (
        "command buffers, which hide their instructions; profile again with "
        "XLA_FLAGS=--xla_gpu_enable_command_buffer= to see them"
    ),
    "no-module": "instructions of {}, which the profile does not hold; a dump can supply it",
    "not-in-module": "names that are no instruction of {}",
}


def explanation(reason: Reason, modules: Sequence[str]) -> str:
    return _EXPLANATIONS[reason].format(listed([name or "a module with no name" for name in modules]))


def of(found: dict[str, Any], ops: Sequence[Op], steps: Sequence[Step]) -> Iterator[str]:
    total = sum(op.self_seconds for op in ops)
    if complaints := list(dict.fromkeys(found["complaints"])):
        yield f"The profiler reported: {listed(complaints)}"
    if planes := list(dict.fromkeys(found["skipped_planes"])):
        yield f"Left out, since their events are of no known kind: {listed(planes)}."
    if count := found["implausible"]:
        yield f"Events with a negative or absurd duration count with no time: {count:,}."
    if count := found["unplaced"]:
        yield f"Events that stand for several have no start, and are in no busy time: {count:,}."
    if count := found["unfinished"]:
        yield f"Events whose end was not recorded may count only the time to launch them: {count:,}."
    if any(is_merged for *_, is_merged in found["devices"]):
        yield (
            "This version of XLA does not record which CPU device ran each instruction. "
            "Times are added up over all devices, and there is no figure for a device or per step."
        )
    elif total and (idle := sum(not step.devices for step in steps)):
        yield (
            f"No work was recorded for {plural(idle, 'step')}, which no figure per step counts. If the trace "
            "ended before the work did, call jax.block_until_ready inside it."
        )
    if seconds := found["sparsecore_seconds"]:
        yield (
            f"SparseCores ran for {duration(seconds)} beside the TensorCores. Their instructions count under "
            "their TPU, added up over its cores, and are in no busy time."
        )
    sources = [op.source for op in ops if op.source]
    if sources and all(_TENSORFLOWS_LINE in source for source in sources):
        yield "TensorFlow gives every instruction a line of its own code. --by scope tells them apart."
    outside = total - sum(op.self_seconds_in_steps for op in ops)
    if steps and outside > _NOTICEABLE * total:
        yield f"{outside / total:.0%} of the time began outside every step, and is in no figure per step."
    if any(op.instruction is None and op.is_communication for op in ops):
        yield (
            "Without its module, communication is told by its name, and the time between a start and its "
            "done is not counted as hidden."
        )
    is_on_cpu = any(name.startswith("CPU") for (_, name, _), *_ in found["devices"])
    parents = {op.parent for op in ops}
    loops = [
        op.name
        for place, op in enumerate(ops)
        if op.kind == "while" and place not in parents and op.self_seconds > _NOTICEABLE * total
    ]
    if is_on_cpu and loops:
        yield f"Nothing was recorded inside these loops, so each has the time of its body: {listed(loops)}."
    if is_on_cpu and any(op.instruction is None and op.self_seconds < op.seconds for op in ops):
        yield "Without its module, all that runs during a loop on a CPU is taken to be inside that loop."
