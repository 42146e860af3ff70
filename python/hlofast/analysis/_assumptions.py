"""What the user knows about a module, and its dump does not say."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.notes import Note, add_note
from hlofast._model.provenance import scopes, source_line
from hlofast.analysis._origins import origin
from hlofast.analysis._trip_counts import loops

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Trips: TypeAlias = int | Mapping[str, int] | None
_Cost: TypeAlias = float | tuple[float, float]
KernelCost: TypeAlias = _Cost | Callable[[Instruction], _Cost]


def assume(
    module: Module,
    *,
    libraries: Paths = (),
    trips: Trips = None,
    kernels: Mapping[str, KernelCost] | None = None,
) -> Module:
    """The same module, whose answers take these for given. A key that matches nothing is a `ValueError`.

    `libraries` are folders or files, such as "acme/layers", whose frames are not the user's line.
    `trips` is for the loops whose count the dump does not fix: for all, or by a loop's name or "file:line".
    `kernels` has the cost of one run of a custom call, by its target, its name or a part of its op_name:
    its FLOPs, a pair of FLOPs and bytes accessed, or a function that gives either for an instruction.
    """
    assumed, unmatched = Assumptions(libraries, trips, kernels).matched(module)
    if unmatched:
        raise ValueError(f"{module.name} has no {' and no '.join(unmatched)}")
    return assumed


class Assumptions:
    """What `assume` takes, for all the programs of a run, of which only one need match a key."""

    def __init__(self, libraries: Paths, trips: Trips, kernels: Mapping[str, KernelCost] | None) -> None:
        paths = [libraries] if isinstance(libraries, str | os.PathLike) else libraries
        self._libraries = [os.path.normpath(path) for path in paths]
        counts = trips if isinstance(trips, Mapping) else {} if trips is None else {"": trips}
        # The count for all loops comes first, so that one for a single loop replaces it.
        self._trips = {key: _natural(counts[key], "a trip count") for key in sorted(counts, key=bool)}
        self._kernels = dict(kernels or {})
        self._unmatched: set[frozenset[str]] = set()

    def matched(self, module: Module) -> tuple[Module, list[str]]:
        """Also says in words what matched nothing."""
        module = _core._assuming(module, self._libraries, {}, {}, {})
        counts: dict[int, int] = {}
        unmatched, flops, accessed = [], {}, {}
        for key, count in self._trips.items():
            matching = _open_loops(module, key)
            counts |= dict.fromkeys([loop.id for loop in matching], count)
            if not matching:
                unmatched.append(f"loop of unknown length at {key!r}" if key else "loop of unknown length")
        for key, given in self._kernels.items():
            matching = _kernels(module, key)
            for call in matching:
                cost = given(call) if callable(given) else given
                if isinstance(cost, tuple):
                    cost, size = cost
                    accessed[call.id] = _natural(size, "a kernel's bytes")
                flops[call.id] = _natural(cost, "a kernel's FLOPs")
            if not matching:
                unmatched.append(f"custom call {key!r}")
        return _core._assuming(module, [], counts, flops, accessed), unmatched

    def applied(self, module: Module) -> Module:
        module, unmatched = self.matched(module)
        self._unmatched.add(frozenset(unmatched))
        return module

    def add_notes(self) -> None:
        for what in sorted(frozenset.intersection(*self._unmatched)) if self._unmatched else ():
            message = f"no program of this answer has a {what}, so what was given for it is not used"
            add_note(Note("not-assumed", message))


def _natural(number: float, what: str) -> int:
    if not 0 <= number < 1 << 64:
        raise ValueError(f"{what} must be at least 0 and below 2^64, not {number}")
    return round(number)


def _open_loops(module: Module, key: str) -> list[Instruction]:
    def is_meant(loop: Instruction) -> bool:
        return key in ("", loop.name) or f"/{source_line(origin(loop).source)}".endswith(f"/{key}")

    is_open = ("unknown", "bounded", "given")
    return [loop for loop, count in loops(module).items() if count.basis in is_open and is_meant(loop)]


def _kernels(module: Module, key: str) -> list[Instruction]:
    """A scope holds other calls too, so by its op_name only a kernel of unknown cost is matched."""
    unknown = set(_core._uncounted(module, "flops"))

    def is_meant(call: Instruction) -> bool:
        # A transformation wraps the name of a scope, as in `jvp(attention)`.
        names = [scope.rstrip(")").rpartition("(")[2] for scope in scopes(call.metadata.op_name)]
        return key in (call.name, call.attrs.get("custom_call_target")) or (call in unknown and key in names)

    return list(filter(is_meant, module.find(opcode="custom-call")))
