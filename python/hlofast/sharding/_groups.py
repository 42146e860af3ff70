"""The devices that take part together in a collective."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from hlofast.sharding import _devices
from hlofast.sharding._faults import ShardingError

if TYPE_CHECKING:
    from hlofast._core import Instruction

# With a channel these count replicas, or devices if they say so; the other collectives count partitions.
_ACROSS_BOTH = frozenset({"all-gather", "all-reduce", "reduce-scatter", "collective-reduce"})
COLLECTIVES = _ACROSS_BOTH | {"all-to-all", "ragged-all-to-all", "collective-broadcast", "collective-permute"}


def collective_kind(instruction: Instruction) -> str:
    """The opcode of the work that an instruction does or starts."""
    return (instruction.async_wrapped or instruction).opcode.removesuffix("-start")


def replica_groups(instruction: Instruction) -> list[list[int]]:
    """The groups of a collective as lists of devices; for a collective-permute, its pairs.

    The ids in the text count replicas, partitions or devices, depending on the instruction. Here a
    device is always `replica * num_partitions + partition`, with the counts of the module's header.
    """
    collective = _Collective(instruction)
    replicas, partitions = collective.replicas, collective.partitions
    size = collective.size_as_written()
    if size is None:
        raise ShardingError(f"{instruction.name} runs on all devices, but the module does not say how many")
    copies = {"devices": 1, "partitions": replicas}.get(collective.counts, partitions)
    _devices.check_listable(size * max(len(collective.groups), 1) * copies)
    groups = [list(group) for group in collective.groups]
    if not groups and collective.kind != "collective-permute":
        groups = [list(range(size))]

    if collective.counts == "devices":
        return groups
    if collective.counts == "partitions":
        partitions = max([partitions, *(1 + i for group in groups for i in group)])
        return [[r * partitions + p for p in group] for r in range(replicas) for group in groups]
    if collective.counts == "replicas":
        return [[r * partitions + p for r in group] for group in groups for p in range(partitions)]
    return [[r * partitions + p for r in group for p in range(partitions)] for group in groups]


def group_size(instruction: Instruction) -> int | None:
    """How many devices the largest group has, without listing them; None if the module does not say."""
    collective = _Collective(instruction)
    size = collective.size_as_written()
    return size and size * (collective.partitions if collective.counts == "whole replicas" else 1)


class _Collective:
    def __init__(self, instruction: Instruction) -> None:
        self.kind = collective_kind(instruction)
        if self.kind not in COLLECTIVES:
            raise ShardingError(f"{instruction.name} is a {instruction.opcode}, which has no replica groups")
        self.instruction = instruction.async_wrapped or instruction
        attrs, header = self.instruction.attrs, instruction.module.attrs
        self.replicas = max(int(header.get("replica_count", 1)), 1)
        self.partitions = max(int(header.get("num_partitions", 1)), 1)
        self.groups: Collection[tuple[int, ...]] = attrs.get(
            "replica_groups", attrs.get("source_target_pairs", ())
        )
        if attrs.get("use_global_device_ids"):
            self.counts = "devices"
        elif "channel_id" not in attrs:
            self.counts = "replicas"
        else:
            self.counts = "whole replicas" if self.kind in _ACROSS_BOTH else "partitions"

    def size_as_written(self) -> int | None:
        """How many ids a group lists, or would list where `{}` stands for all."""
        if self.kind == "collective-permute":
            return 2
        if size := getattr(self.groups, "group_size", None):
            return int(size)
        total = self.replicas * self.partitions
        if total == 1:
            return self._size_from_shapes()
        return {"devices": total, "partitions": self.partitions}.get(self.counts, self.replicas)

    def _size_from_shapes(self) -> int | None:
        instruction = self.instruction
        if self.kind == "all-to-all" and "dimensions" not in instruction.attrs:
            return len(instruction.operands) or None
        if self.kind not in ("all-gather", "reduce-scatter"):
            return None
        given = sum(operand.shape.element_count or 0 for operand in instruction.operands)
        made = (instruction.shape.element_count or 0) - (
            given if instruction.opcode.endswith("-start") else 0
        )
        return max(given, made) // min(given, made) if min(given, made) > 0 else None
