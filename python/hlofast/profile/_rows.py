"""The rows of a profile. Times are in seconds, and are added up over devices unless a row says otherwise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hlofast._core import Instruction

Reason = Literal["unnamed", "command-buffer", "no-module", "not-in-module"]


def per_second(amount: int | None, seconds: float) -> float | None:
    # Nested loops can multiply a count past the range of a float.
    return amount / seconds if amount is not None and seconds and amount.bit_length() < 900 else None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Op:
    """The events of one instruction. `instruction` is None where its module is missing.

    `seconds` includes the instructions that run inside it, as in a loop, and `self_seconds` does not. On a
    GPU, `count` is of kernels, of which one of its `executions` may take several. `flops` and
    `bytes_accessed` are of all executions, and None where they are not known. `parent` is the place in
    `Profile.ops` of the loop or call around it. `by_device` is the self time on each device where it ran,
    and is empty if the profile does not tell its devices apart.
    """

    program_id: int | None
    name: str
    instruction: Instruction | None
    count: int
    seconds: float
    self_seconds: float
    module_name: str
    kind: str
    op_name: str
    source: str
    is_guess: bool
    is_communication: bool
    executions: int
    flops: int | None
    bytes_accessed: int | None
    by_device: dict[str, float]
    self_seconds_in_steps: float
    parent: int | None

    @property
    def flops_per_second(self) -> float | None:
        return per_second(self.flops, self.self_seconds)

    @property
    def bytes_per_second(self) -> float | None:
        return per_second(self.bytes_accessed, self.self_seconds)

    def __repr__(self) -> str:
        return f"<Op {self.name!r} of {self.module_name!r}: {self.seconds:.6g} s, {self.count:,} times>"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Group:
    """The ops that share a name under some key, the slowest first.

    `seconds` includes what runs inside them, once. The rates are over the ops whose cost is known.
    `guessed_seconds` is the self time of those that have their source or scope from a neighbour.
    """

    name: str
    ops: tuple[Op, ...]
    count: int
    seconds: float
    self_seconds: float
    seconds_per_step: float | None
    guessed_seconds: float
    flops_per_second: float | None
    bytes_per_second: float | None

    @property
    def by_device(self) -> dict[str, float]:
        """The self time on each device where it ran."""
        totals: dict[str, float] = {}
        for op in self.ops:
            for device, seconds in op.by_device.items():
                totals[device] = totals.get(device, 0.0) + seconds
        return totals

    def __repr__(self) -> str:
        return f"<Group {self.name!r}: {self.self_seconds:.6g} s of self time in {len(self.ops):,} ops>"


@dataclass(frozen=True, slots=True)
class Device:
    """A device that ran something. Its times are by the clock, so what runs at once counts once.

    Communication is hidden while the device also computes, and exposed while it does not. The peaks are
    in FLOP/s and bytes/s.
    """

    name: str
    model: str
    busy_seconds: float
    hidden_seconds: float
    exposed_seconds: float
    peak_flops: float | None
    peak_bandwidth: float | None

    @property
    def working_seconds(self) -> float:
        """Busy, and not with communication alone. The others wait for the device with the most of this."""
        return self.busy_seconds - self.exposed_seconds


@dataclass(frozen=True, slots=True)
class HostTime:
    """Time in which no device worked, and the part of it that each annotation covers, the largest first.

    Annotations may lie inside each other or on several threads, so their parts can add up to more.
    """

    seconds: float
    annotations: dict[str, float]


def added(times: Iterable[HostTime]) -> HostTime:
    seconds, annotations = 0.0, defaultdict[str, float](float)
    for time in times:
        seconds += time.seconds
        for name, covered in time.annotations.items():
            annotations[name] += covered
    return HostTime(seconds, dict(sorted(annotations.items(), key=lambda entry: -entry[1])))


@dataclass(frozen=True, slots=True, repr=False)
class Step:
    """An annotated step, and what each device and the host did for it.

    `seconds` lasts until the work that it launched is done, and leaves out the wait for earlier steps.
    `annotated_seconds` is how long the annotation lasted. `host` is None if no device recorded anything.
    """

    name: str
    number: int | None
    seconds: float
    devices: tuple[Device, ...]
    annotated_seconds: float
    host: HostTime | None

    @property
    def slowest_device(self) -> Device | None:
        return slowest(self.devices)

    def __repr__(self) -> str:
        return f"<Step {self.name!r} {self.number}: {self.seconds:.6g} s on {len(self.devices):,} devices>"


def slowest(devices: tuple[Device, ...]) -> Device | None:
    return max(devices, key=lambda device: device.working_seconds, default=None)


class Kernel(NamedTuple):
    """Events of one name that have no instruction."""

    name: str
    events: int
    seconds: float


@dataclass(frozen=True, slots=True, repr=False)
class Unattributed:
    """Self time that has no instruction for one reason, and what it was spent in, the slowest first."""

    reason: Reason
    explanation: str
    count: int
    seconds: float
    kernels: tuple[Kernel, ...]

    def __repr__(self) -> str:
        return f"<Unattributed {self.reason}: {self.seconds:.6g} s in {self.count:,} events>"
