"""The part of a profile that is about one module, if the profile is of that module at all."""

from __future__ import annotations

from statistics import fmean

from hlofast._core import Instruction, Module
from hlofast._model.labels import plain
from hlofast._model.notes import Note, add_note
from hlofast._model.units import duration, listed
from hlofast.answers.profile import add_notes
from hlofast.opening.compilations import FoundCompilation
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun
from hlofast.profile import Op, Profile

# Text has no names for a few instructions that a proto names, such as those inside an async pair.
_MOST_UNNAMED = 0.05


class Times:
    """`ops` are by the module's own instructions, though the profile may hold another copy of the module."""

    def __init__(self, module: Module, profile: Profile, ops: list[Op]) -> None:
        self.profile = profile
        self.ops = {found: op for op in ops if (found := module.instructions.get(op.name))}
        self.device_count = len({device for op in self.ops.values() for device in op.by_device}) or 1

    def seconds(self, instruction: Instruction) -> float | None:
        """Self time over the whole profile, as a mean over the devices if the profile tells them apart."""
        op = self.ops.get(instruction)
        return None if op is None else op.self_seconds / self.device_count

    def summary(self) -> dict[str, object]:
        steps, slowest = self.profile.steps, self.profile.slowest_device
        return {
            "stepSeconds": fmean(step.seconds for step in steps) if steps else None,
            "steps": len(steps),
            "seconds": sum(op.self_seconds for op in self.ops.values()) / self.device_count,
            "devices": self.device_count if self.profile.devices else None,
            "exposedShare": slowest and slowest.exposed_seconds / (slowest.busy_seconds or 1),
        }


def matched(run: FoundRun, profile: Profile) -> tuple[FoundCompilation, Times]:
    """The program of the run that has the most time. Raises `ValueError` if the profile is another run's."""
    add_notes(profile)
    difference = ""
    groups = profile.by("module")
    last_places = {group.ops[0].module_name: place for place, group in enumerate(groups)}
    for place, group in enumerate(groups):
        ops = list(group.ops)
        namesakes = [each for each in run.compilations if each.name == ops[0].module_name]
        if run.format is Format.PROFILE:
            namesakes = [each for each in namesakes if each.number == ops[0].program_id]
        for each in sorted(namesakes, key=lambda each: each.number != ops[0].program_id):
            if not (found := _difference(each.load().module, ops)):
                if len(run.compilations) > 1:
                    most = "the most time" if not place else "the most time of those in the profile"
                    about = f"this is {each.label}, with {most} ({duration(group.self_seconds)})"
                    add_note(
                        Note("picked", f"Of {len(run.compilations):,} programs, {about}; -m picks another.")
                    )
                return each, Times(each.load().module, profile, ops)
            difference = difference or f"the profile is of another run than {each.label}: {found}"
        # A small program that both runs share must not hide that the main one differs.
        if difference and namesakes and place == last_places[ops[0].module_name]:
            raise ValueError(difference)
    if difference:
        raise ValueError(difference)
    ran = listed(list(dict.fromkeys(op.module_name for op in profile.ops if op.module_name)), 5)
    wanted = listed([each.name for each in run.compilations])
    raise ValueError(f"the profile has no time for {wanted}; it has {ran or 'no named module'}")


def _difference(module: Module, ops: list[Op]) -> str:
    """What shows that these events are not of this module, or nothing."""
    recorded = next((op.instruction.module for op in ops if op.instruction), None)
    if recorded is not None:
        ours, theirs = ([plain(it.shape) for it in each.entry.parameters] for each in (module, recorded))
        for number, (own, other) in enumerate(zip(ours, theirs, strict=False)):
            if own != other:
                return f"argument {number} is {other} in the profile, and {own} in the dump"
        if len(ours) != len(theirs):
            return f"it has {len(theirs):,} arguments in the profile, and {len(ours):,} in the dump"
    absent = []
    for op in ops:
        own_copy = module.instructions.get(op.name)
        if own_copy is None:
            absent.append(op)
        elif op.instruction and plain(op.instruction.shape) != plain(own_copy.shape):
            ran, dumped = plain(op.instruction.shape), plain(own_copy.shape)
            return f"{op.name} is {ran} in the profile, and {dumped} in the dump"
    if sum(op.self_seconds for op in absent) > _MOST_UNNAMED * sum(op.self_seconds for op in ops):
        return f"the dump lacks {listed([op.name for op in absent])}, which ran"
    return ""
