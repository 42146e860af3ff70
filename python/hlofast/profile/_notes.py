"""The words for what a profile's answer leaves out or guesses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from hlofast._model.units import listed
from hlofast.profile._rows import Op, Reason, Step

# Less than this part of the time is not worth a sentence.
_NOTICEABLE = 0.01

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
    if found["overrun"] > _NOTICEABLE * total:
        yield (
            f"Times are too long by at least {found['overrun']:.3g} s in all, since the CPU recorded the "
            "ends of some instructions after their module had finished."
        )
    outside = total - sum(op.self_seconds_in_steps for op in ops)
    if steps and outside > _NOTICEABLE * total:
        yield f"{outside / total:.0%} of the time began outside every step, and is in no figure per step."
    if any(op.instruction is None and op.is_communication for op in ops):
        yield (
            "Without its module, communication is told by its name, and the time between a start and its "
            "done is not counted as hidden."
        )
    if any(
        op.instruction is None and device.rpartition("/")[2].startswith("CPU")
        for op in ops
        for device in op.by_device
    ):
        yield "Without its module, the body of a loop on a CPU counts twice: also as the loop's self time."
