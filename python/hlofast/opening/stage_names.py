"""What the name of a file in a dump folder says: its module, its stage, and the stage's place in time."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeVar

_T = TypeVar("_T")


class Phase(IntEnum):
    """The points of a compilation at which XLA writes a module, in order."""

    UNOPTIMISED = 0
    PARTITIONED = 1
    PASS = 2
    OTHER = 3
    UNCONFIGURED = 4
    UNASSIGNED = 5
    OPTIMISED = 6
    ASSIGNED = 7
    GENERATED = 8
    LOWERED = 9
    OUT_OF_MEMORY = 10
    SNAPSHOT = 11


class StageName(NamedTuple):
    phase: Phase
    module_name: str
    stage: str
    step: int | None = None
    pipeline: str | None = None
    pass_name: str | None = None
    next_pass: str | None = None


PREFIX = re.compile(r"(?P<module>(?:\d+\.)?module_(?P<id>\d+))\.(?P<rest>.+)")
# What `jax_dump_ir_to` writes.
JAX_IR = re.compile(r"jax_ir(?P<id>\d+)_(?P<name>.+)_(?P<stage>compile|export)")

_PLATFORM = r"(?:sm_\d+\.\w+_|\w+_)?"
# In the order to try them. A module's name may hold dots, and so may `sm_9.0a`.
_STAGES = (
    (Phase.PASS, r"(?P<step>\d{4,})\.(?P<pipeline>.+?)\.after_(?P<pass_name>.+)\.before_(?P<next_pass>.+)"),
    # hlo-opt writes these two in the singular.
    (Phase.UNOPTIMISED, "before_optimizations?"),
    (Phase.OPTIMISED, _PLATFORM + "after_optimizations?"),
    # GPU
    (Phase.PARTITIONED, "after_spmd_partitioner"),
    (Phase.UNCONFIGURED, "before_config_assignment"),
    # TPU
    (Phase.UNASSIGNED, _PLATFORM + "after_optimizations_before_buffer_assignment"),
    (Phase.ASSIGNED, _PLATFORM + "after_optimizations_after_buffer_assignment"),
    (Phase.GENERATED, "after_codegen"),
    (Phase.LOWERED, r"\d+-TLP-hlo"),
    (Phase.OUT_OF_MEMORY, "oom_intermediate_module"),
    # Written as the program runs, with its arguments.
    (Phase.SNAPSHOT, r"execution_\d+\.hlo_(?:unoptimized_)?snapshot|snapshot\.\d+"),
    # Copy insertion and a few other passes write their own steps.
    (Phase.PASS, r"(?P<step>\d{4,})\.(?P<pass_name>[^.]+)\..+"),
    (Phase.OTHER, "[^.]+"),
)
_SHORTEST_NAME, _LONGEST_NAME = r"(?:(?P<name>.+?)\.)??", r"(?:(?P<name>.+)\.)?"
# They are compiled when a folder first needs them.
_PATTERNS = [
    (phase, f"{_SHORTEST_NAME if _PLATFORM in stage else _LONGEST_NAME}(?P<stage>{stage})")
    for phase, stage in _STAGES
]
_NOT_HLO = (
    "-buffer-assignment", "-buffer-assignment-values", "-live-range", "-memory-usage-report", "tpu_comp_env",
    "transfer_stats", "target_arguments", "execution_options", "hlo_module_config", "thunk_sequence",
)  # fmt: skip

# The GPU compiler writes two stages in mid-pipeline: one after these pipelines, and one before these.
_UNTIL_PARTITIONED = ("pre-spmd-partitioner", "spmd-partitioner", "host-compute")
_FROM_CONFIGURED = ("config-assigner", "autotuner", "pre-scheduling-copy-insertion", "post-scheduling-passes")


def is_in_own_folder(path: str) -> bool:
    """Whether it starts with a folder that is named after its file's module, as XLA's subfolders are."""
    parts = path.split("/")
    prefix = PREFIX.fullmatch(parts[-1])
    return bool(prefix and prefix["rest"].startswith(f"{parts[0]}."))


@lru_cache(maxsize=1024)
def read(rest: str) -> StageName | None:
    """`rest` follows `module_0007.`, without its suffix. None for a file that is known to hold no module."""
    # The name of a pass may end as such a file's does.
    if rest.endswith(_NOT_HLO) and not re.fullmatch(_PATTERNS[0][1], rest):
        return None
    for phase, pattern in _PATTERNS:
        if match := re.fullmatch(pattern, rest):
            parts = match.groupdict()
            return StageName(
                phase,
                re.sub(r"(?:^|\.)cl_\d+$", "", parts["name"] or ""),
                parts["stage"],
                int(parts["step"]) if "step" in parts else None,
                parts.get("pipeline"),
                parts.get("pass_name"),
                parts.get("next_pass"),
            )
    return None


def places(names: Sequence[StageName]) -> list[tuple[Phase, float]]:
    """For the stages of one module, keys that sort them in the order of compilation."""
    steps = [(name.step, name.pipeline) for name in names if name.step is not None]
    early = [step for step, pipeline in steps if pipeline in _UNTIL_PARTITIONED]
    late = [step for step, pipeline in steps if pipeline in _FROM_CONFIGURED]

    def place(name: StageName) -> tuple[Phase, float]:
        if name.phase is Phase.PARTITIONED and early:
            return Phase.PASS, max(early) + 0.25
        if name.phase is Phase.UNCONFIGURED and late:
            return Phase.PASS, min(late) - 0.25
        return name.phase, name.step or 0

    return [place(name) for name in names]


def matching(
    candidates: Sequence[_T], wanted: str | int, names: Callable[[_T], tuple[str, str, int | None]]
) -> list[_T]:
    """Those whose label, name or number is the wanted one, or else whose label has it as a part."""
    text = str(wanted)
    number = int(text) if text.isdecimal() else -1
    exact = [each for each in candidates if {text, number}.intersection(names(each))]
    return exact or [each for each in candidates if number < 0 and text in names(each)[0]]
