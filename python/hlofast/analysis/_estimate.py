"""How long one run of a module will take on a chip."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.chips import Chip
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast._model.provenance import check_depth, scope_of, source_line
from hlofast._model.units import listed
from hlofast.analysis import _left_out
from hlofast.analysis._collectives import Collective, collectives
from hlofast.analysis._costs import UnknownTripCountWarning
from hlofast.analysis._machines import Machine, Overrides, machine_of
from hlofast.analysis._origins import Origin, origin
from hlofast.analysis._shardings import SHARDYS_ATTRIBUTE
from hlofast.analysis._trip_counts import loops

Limit = Literal["arithmetic", "memory", "launch", "link", "network", "host"]
Kind = Literal["other", "product", "special product", "custom kernel"]
Caveat = Literal[
    "multi-pass", "data-dependent", "scatter", "narrow-scatter", "unknown-size", "unknown-kernel"
]
Key = Literal["source", "scope"]

_USES: dict[Limit, str] = {"launch": "launches", "host": "copies to and from the host"}
_TOLD: dict[Caveat, str] = {
    "unknown-kernel": "these kernels of unknown cost count only their operands and results "
    "(--kernel gives a cost)",
    "unknown-size": "the sizes or the groups of these are not known, so some of their time is missing",
    "narrow-scatter": "on a GPU, a scatter that adds in bf16 or f16 can take a thousand times as long as "
    "expected if its indices repeat (see `hlofast lint --explain narrow-scatter`)",
    "scatter": "a scatter takes longer than expected if its indices repeat often",
    "data-dependent": "the time of these depends on their data, or on the host",
    "multi-pass": "sorts, FFTs and solvers are timed only roughly, and may take much longer",
}


@dataclass(frozen=True, slots=True, repr=False)
class OpTime:
    """One kernel or transfer, over all its `runs`.

    `instruction` stands for it in the schedule, and may be an async start around `operation`. Of its
    `seconds`, `exposed_seconds` are those in which the device does nothing else. `interference_seconds` is
    what the kernels beside a collective lose to it. `limit` is what takes most of its time, and `kind` says
    which constants a kernel's time rests on. `flops` are those of its products, and `bytes` what it reads and
    writes or, for a collective, sends. A `caveat` says why its time cannot be foreseen.
    """

    instruction: Instruction
    operation: Instruction
    runs: float
    seconds: float
    floor_seconds: float
    exposed_seconds: float
    interference_seconds: float
    kind: Kind
    limit: Limit
    flops: float
    bytes: float
    caveat: Caveat | None

    @property
    def added_seconds(self) -> float:
        """What it adds to the run. Those of all ops add up to the estimate."""
        return self.exposed_seconds + self.interference_seconds

    @property
    def is_collective(self) -> bool:
        return self.limit in ("link", "network")

    def __repr__(self) -> str:
        return (
            f"<OpTime {self.instruction.name}: {self.seconds:.3g} s in {self.runs:,.0f} runs, {self.limit}>"
        )


class Use(NamedTuple):
    """What a part of the time goes to. `hidden_seconds` run beside other work, and are not in `seconds`.

    `along` has a collective's mesh axes, in words, if they are known.
    """

    limit: Limit
    along: str
    seconds: float
    hidden_seconds: float

    @property
    def name(self) -> str:
        if self.limit not in ("link", "network"):
            return _USES.get(self.limit, self.limit)
        if self.along == "between slices":
            return "communication between slices"
        along = f" along {self.along}" if self.along else ""
        return f"communication{along}" + (", over the network" if self.limit == "network" else "")


class Estimate:
    """What `estimate` gives: the `seconds` to expect for one run, and the `floor_seconds` that none can beat.

    `share_of_peak` is the part of that time which the products would take at the chip's peak FLOP/s.
    `notes` say what the model cannot foresee in this module.
    """

    __module__ = "hlofast.analysis"

    def __init__(
        self, module: Module, machine: Machine, earlier: Module | None, *, is_for_cpu: bool = False
    ) -> None:
        self.module, self.machine, self._earlier = module, machine, earlier
        chip, self._compiled_for = machine.chip, _core._compiled_for(module)
        backend = "cpu" if is_for_cpu else self._compiled_for["backend"]
        #: The kind of chip that the module was compiled for, if that is known and is not this chip's.
        self.other_backend = None if backend == chip.kind else backend
        if 0 < self._given_slice_devices < (self.devices or 1):
            raise ValueError(
                f"the module runs on {self.devices:,} devices, and that slice of {chip.name} has "
                f"{self._given_slice_devices:,}"
            )
        structure = {
            "torus_rank": chip.torus_rank,
            "devices_per_chip": chip.devices_per_chip,
            "is_full_mesh": float(chip.is_full_mesh),
        }
        self._timing = _core._Timing(module, machine.figures | structure, list(chip.slice), self._sharers)
        self.seconds, self.floor_seconds = self._timing.seconds, self._timing.floor_seconds
        if not module.attrs.get("is_scheduled"):
            # Its floor reads the arguments and writes the results, even where they are only handed on.
            self.floor_seconds = min(self.floor_seconds, self.seconds)
        self.share_of_peak = self._timing.peak_seconds / self.seconds if self.seconds else 0.0

    @property
    def chip(self) -> str:
        return self.machine.chip.name

    @property
    def devices(self) -> int | None:
        """Those that the module runs on or, with several TPU slices, those of one."""
        partitions = self._sharers if self._sharers > 1 else self._compiled_for["partitions"]
        return partitions and partitions * self._compiled_for["replicas"]

    @property
    def _given_slice_devices(self) -> int:
        """0 unless the user named a slice. Only a dump's says which axes wrap around."""
        chip = self.machine.chip
        if not chip.slice or chip.slice[0][1] is not None:
            return 0
        return math.prod(size for size, _ in chip.slice) * chip.devices_per_chip

    @cached_property
    def _sharers(self) -> int:
        """Until a module is partitioned, its shapes are those of all its devices together."""
        module = self.module
        if module.attrs.get("is_scheduled") or self._compiled_for["is_partitioned"]:
            return 1
        if "xla.sdy.meshes" in module.attrs.get("frontend_attributes", ()):
            from hlofast.sharding import shardy_meshes

            return self._compiled_for["partitions"] or max(
                (mesh.num_devices for mesh in shardy_meshes(module).values()), default=1
            )
        is_sharded = (self._compiled_for["partitions"] or 1) > 1 and any(
            "sharding" in each.attrs or SHARDYS_ATTRIBUTE in each.frontend_attributes
            for each in module.entry.instructions
        )
        return self._compiled_for["partitions"] or 1 if is_sharded else 1

    @cached_property
    def ops(self) -> tuple[OpTime, ...]:
        """Each that takes time, by computation and in the order of the schedule."""
        return self._timing.ops(OpTime, False)

    @cached_property
    def _by_instruction(self) -> dict[Instruction, OpTime]:
        # A fusion's product is listed after the collective that it starts, and so stands for that fusion.
        return {each: op for op in self.ops for each in (op.operation, op.instruction)}

    def op_of(self, instruction: Instruction) -> OpTime | None:
        """The op that an instruction is or, failing that, the one of the fusion that it is in."""
        while instruction not in self._by_instruction:
            callers = instruction.computation.callers
            if len(callers) != 1 or callers[0].opcode != "fusion":
                return None
            instruction = callers[0]
        return self._by_instruction[instruction]

    @cached_property
    def product_flops(self) -> float:
        """Those of one device. Attention counts only the scores that its mask lets it work out."""
        return sum(op.flops for op in self.ops)

    @cached_property
    def _collectives(self) -> dict[Instruction, Collective]:
        with collecting_notes():
            rows = collectives(self.module, earlier=self._earlier)
        return {each: row for row in rows for each in (row.operation or row.instruction, row.instruction)}

    def collective(self, op: OpTime) -> Collective | None:
        """The row of `collectives` that an op stands for."""
        if not op.is_collective:
            return None
        return self._collectives.get(op.instruction) or self._collectives.get(op.operation)

    @cached_property
    def uses(self) -> list[Use]:
        """What the time goes to, the most first. Their seconds add up to the estimate."""
        sums: dict[tuple[Limit, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for op in self.ops:
            row = self.collective(op)
            both = sums[op.limit, row.along if row else ""]
            both[0] += op.added_seconds
            both[1] += op.seconds - op.exposed_seconds
        # What is left of a difference of equal sums is no time.
        found = (
            Use(*key, seconds, hidden if hidden > 1e-9 * seconds else 0.0)
            for key, (seconds, hidden) in sums.items()
        )
        return sorted(
            (use for use in found if use.seconds or use.hidden_seconds), key=lambda use: -use.seconds
        )

    def by(self, key: Key = "source", depth: int | None = None) -> dict[str, float]:
        """The estimate split by "source" line or "scope", the most first. A guessed line starts with "~"."""
        if key not in get_args(Key):
            raise ValueError(f"key is 'source' or 'scope', not {key!r}")
        check_depth(depth)
        sums: dict[str, float] = defaultdict(float)
        for (source, op_name, is_guess), seconds in self._by_origin.items():
            if key == "scope":
                sums[scope_of(op_name, depth)] += seconds
            else:
                sums[source_line(source, is_guess)] += seconds
        return dict(sorted(sums.items(), key=lambda entry: -entry[1]))

    @cached_property
    def _by_origin(self) -> dict[Origin, float]:
        sums: dict[Origin, float] = defaultdict(float)
        for op in (op for op in self.ops if op.added_seconds):
            row = self.collective(op)
            if row and row.bytes:
                for part, size in row.split(row.bytes):
                    sums[part.origin] += op.added_seconds * size / row.bytes
            else:
                sums[origin(op.instruction)] += op.added_seconds
        return sums

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return (*self._stage_notes(), *self._link_notes(), *self._control_flow_notes(), *self._op_notes())

    def _stage_notes(self) -> Iterator[Note]:
        if self._sharers > 1:
            message = (
                f"the module is not partitioned, so its work is split evenly over {self._sharers:,} devices, "
                "the collectives that XLA will add are missing, and its fusions are guessed; compile it first"
            )
            yield Note("not-partitioned", message, is_left_out=True)
        elif not self.module.attrs.get("is_scheduled"):
            yield Note(
                "not-compiled", "the module is not compiled, so its fusions and their order are guessed"
            )
        if self.other_backend:
            yield other_backend_note(self.other_backend, self.machine.chip)

    def _link_notes(self) -> Iterator[Note]:
        chip, devices = self.machine.chip, self.devices or 1
        if devices < self._given_slice_devices:
            message = (
                f"the module runs on {devices:,} of the slice's {self._given_slice_devices:,} devices; "
                "to time all of them, compile it for that slice"
            )
            yield Note("part-of-slice", message)
        if chip.is_pcie_card and devices > 1 and self.machine.sources["link_bandwidth"] != "given":
            message = (
                "the cards are taken to talk over PCIe; if a bridge joins them, even the floor is too high, "
                "and --set link_bandwidth gives its rate"
            )
            yield Note("pcie-card", message)

    def _control_flow_notes(self) -> Iterator[Note]:
        counts = loops(self.module)
        if unknown := [loop for loop, count in counts.items() if count.basis == "unknown"]:
            message = "loops of unknown length count as one trip (--trips gives a count)"
            yield Note("unknown-trip-count", f"{message}: {_left_out.names(unknown)}", is_left_out=True)
        if bounded := [loop for loop, count in counts.items() if count.basis == "bounded"]:
            message = "loops that may end early count all their trips, and one in the floor"
            yield Note("bounded-loop", f"{message}: {_left_out.names(bounded)}")
        if conditionals := self._timing.conditionals():
            message = "conditionals count their slowest branch, and their fastest in the floor"
            yield Note("branches", f"{message}: {_left_out.names(conditionals)}")

    def _op_notes(self) -> Iterator[Note]:
        ops = sorted(self._timing.ops(OpTime, True), key=lambda op: -op.seconds)
        for caveat, told in _TOLD.items():
            counts = Counter(_label(op) for op in ops if op.caveat == caveat)
            if names := [name if count == 1 else f"{count:,} x {name}" for name, count in counts.items()]:
                yield Note(caveat, f"{told}: {listed(names)}", is_left_out=caveat.startswith("unknown"))
        if uncounted := _core._uncounted_communication(self.module):
            message = "left out what communicates in a way that this version does not know"
            yield Note("left-out", f"{message}: {_left_out.names(uncounted)}", is_left_out=True)

    def __repr__(self) -> str:
        return f"<Estimate for {self.chip}: {self.seconds:.3g} s, and at least {self.floor_seconds:.3g} s>"


def other_backend_note(backend: str, chip: Chip) -> Note:
    if backend == "cpu":
        message = (
            f"the module was compiled for a CPU, whose compiler widens bf16 and overlaps nothing; for "
            f"{chip.name}, compile it for that chip or give --stage before_optimizations"
        )
    else:
        message = (
            f"the module was compiled for a {backend.upper()}, and a compile for {chip.name} would differ"
        )
    return Note("other-chip", message)


def _label(op: OpTime) -> str:
    target = op.operation.attrs.get("custom_call_target") if op.caveat == "unknown-kernel" else None
    return str(target or op.instruction.name)


def estimate(
    module: Module, chip: str | Chip | Machine, overrides: Overrides = None, *, earlier: Module | None = None
) -> Estimate:
    """The time of one run of a compiled module on a chip such as "h100", or a TPU slice such as "v5e:4x4".

    `overrides` replaces figures by name, as in `{"network_bandwidth": 25e9}`. An `earlier` stage supplies the
    mesh, as for `collectives`. What it leaves out raises `LeftOutWarning` or `UnknownTripCountWarning`.
    """
    found = Estimate(module, machine_of(chip).replacing(overrides), earlier)
    for note in found.notes:
        if note.is_left_out:
            add_note(
                note,
                UnknownTripCountWarning if note.code == "unknown-trip-count" else _left_out.LeftOutWarning,
            )
    return found
