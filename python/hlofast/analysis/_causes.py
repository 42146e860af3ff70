"""What a user changed in their program, as far as two compilations of it show."""

from __future__ import annotations

import os
from collections import defaultdict
from difflib import SequenceMatcher
from typing import NamedTuple

from hlofast import _core
from hlofast._core import Module
from hlofast._model.provenance import scopes, source_line
from hlofast._values import Frame
from hlofast.analysis import _products
from hlofast.analysis._arguments import short_sharding
from hlofast.analysis._collectives import Collective
from hlofast.analysis._diff import Change
from hlofast.analysis._origins import origin

# Matching lines takes time in the square of their number.
_MAX_ALIGNED_LINES = 2000


class Cause(NamedTuple):
    """`kind` is "mesh", "cast", "product", "constraint", "collective" or "remat". `source` is "file:line"."""

    kind: str
    message: str
    source: str


class Programs:
    """The operations of the user's program in two modules, by source line."""

    def __init__(self, before: Module, after: Module) -> None:
        self._modules = before, after
        self._operations = [_core._operations(module) for module in self._modules]
        self.moved = self._moved_lines()

    def _moved_lines(self) -> dict[str, str]:
        """An edit shifts all the lines below it. They are known again by what they do."""
        files: dict[str, list[dict[int, set[str]]]] = defaultdict(
            lambda: [defaultdict(set), defaultdict(set)]
        )
        for side, operations in enumerate(self._operations):
            for file, line, op_name, _, _ in operations:
                files[file][side][line].add(scopes(op_name)[-1])
        moved: dict[str, str] = {}
        for file, sides in files.items():
            old, new = map(sorted, sides)
            if max(len(old), len(new)) > _MAX_ALIGNED_LINES or _are_in_place(*sides):
                continue
            work = [[frozenset(side[line]) for line in sorted(side)] for side in sides]
            for _, i, i_end, j, j_end in SequenceMatcher(
                None, work[0], work[1], autojunk=False
            ).get_opcodes():
                if i_end - i == j_end - j:
                    moved |= {
                        f"{file}:{x}": f"{file}:{y}" for x, y in zip(old[i:i_end], new[j:j_end], strict=True)
                    }
        return moved

    def later_line(self, line: str) -> str:
        return self.moved.get(line, line)

    def _types_by_line(self, side: int) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """Those that each line casts to, and those of the factors of its products."""
        moved = {} if side else self.moved
        casts: dict[str, set[str]] = defaultdict(set)
        factors: dict[str, set[str]] = defaultdict(set)
        for file, number, op_name, element_type, instruction in self._operations[side]:
            # The backward pass casts back whatever the forward pass has cast.
            if instruction.opcode == "convert" and _products.is_cast(op_name) and "transpose(" not in op_name:
                casts[moved.get(f"{file}:{number}", f"{file}:{number}")].add(element_type)
        for product in _core._products(self._modules[side]):
            if line := source_line(origin(product).source):
                factors[moved.get(line, line)].update(_products.input_types(product))
        return casts, factors

    def changed_mesh(self) -> list[Cause]:
        old, new = (sorted(set(_core._users_meshes(module))) for module in self._modules)
        return [Cause("mesh", f"{' and '.join(old)} became {' and '.join(new)}", "")] * bool(
            old and new and old != new
        )

    def changed_types(self) -> list[Cause]:
        """New casts, and then products that work in another type, each in the order of the lines."""
        (old_casts, old_factors), (casts, factors) = self._types_by_line(0), self._types_by_line(1)
        products = []
        for line in sorted(old_factors.keys() & factors.keys(), key=_by_place):
            if old_factors[line] != factors[line]:
                old, new = (" and ".join(sorted(side[line])) for side in (old_factors, factors))
                products.append(Cause("product", f"the factors of a product were {old}, and are {new}", line))
        # A compiler drops and adds casts, so in its output a new one counts only if a product bears it out.
        is_compiled = self._modules[1].attrs.get("is_scheduled")
        arrived = {
            each for line in old_factors.keys() & factors.keys() for each in factors[line] - old_factors[line]
        }
        return [
            Cause("cast", f"a cast to {element_type} is new", line)
            for line in sorted(casts, key=_by_place)
            for element_type in sorted(casts[line] - old_casts[line])
            if element_type in arrived or not is_compiled
        ] + products


def changed_constraints(changes: list[Change]) -> list[Cause]:
    """`changes` are between two modules that still have their shardings."""
    found = []
    for change in changes:
        for x, y in change.pairs if change.what in ("added", "removed") or "sharding" in change.what else ():
            one = y or x
            # A new mesh changes every constraint, and is one cause.
            is_restated = x and y and short_sharding(x) == short_sharding(y)
            if one and not is_restated and _core._sharding_kind(one) == "constraint":
                fate = (
                    f"went from {short_sharding(x)} to {short_sharding(y)}"
                    if x and y
                    else f"was {change.what}"
                )
                found.append(_with_caller("constraint", f"a sharding constraint {fate}", one.source))
    return list(dict.fromkeys(found))


def new_collectives(before: list[Collective], after: list[Collective]) -> list[Cause]:
    """Compiling erases a sharding constraint, and leaves the collectives that it took."""
    known = {(row.kind, row.axes, row.op_name) for row in before}
    new = [row for row in after if row.inserted and (row.kind, row.axes, row.op_name) not in known]
    new.sort(key=lambda row: (not row.source, -(row.bytes or 0) * row.assumed_executions))
    causes = (
        _with_caller("collective", f"a change of sharding takes a new {row.kind}", row.source) for row in new
    )
    return list(dict.fromkeys(causes))


def _with_caller(kind: str, message: str, source: tuple[Frame, ...]) -> Cause:
    """Constraints are often written through one helper, whose line alone would say little."""
    caller = f" (called from {os.path.basename(source_line(source[1:]))})" if len(source) > 1 else ""
    return Cause(kind, message + caller, source_line(source))


def _are_in_place(old: dict[int, set[str]], new: dict[int, set[str]]) -> bool:
    """Fusion leaves other operations on a line from one compilation to the next, so a likeness is enough."""
    return all(old[line] & new.get(line, set()) for line in old.keys() & new.keys()) and (
        old.keys() <= new.keys() or new.keys() <= old.keys()
    )


def _by_place(line: str) -> tuple[str, int]:
    file, _, number = line.rpartition(":")
    return file, int(number)
