"""Which modules of a dump folder are one function compiled again, and what was different."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hlofast import _core
from hlofast._core import Module
from hlofast._model.names import function_name
from hlofast._model.provenance import source_line
from hlofast._system.text import shortened
from hlofast.analysis._arguments import changed_arguments
from hlofast.analysis._diff import diff
from hlofast.opening import side_files
from hlofast.opening.folders import Stage
from hlofast.opening.reading import load

_SHOWN = 3
_Lines = set[tuple[str, int]]


class Recompile(NamedTuple):
    """`module` repeats `first`; both are as in `Stage.module`. `differences` is empty if the dump shows none,
    though `elided_constants` of its constants could not be compared.
    """

    module: str
    first: str
    differences: tuple[str, ...]
    elided_constants: int

    def __str__(self) -> str:
        if len(self.differences) > _SHOWN:
            return "; ".join([*self.differences[:_SHOWN], f"and {len(self.differences) - _SHOWN:,} more"])
        unseen = ", or a constant that it leaves out (see --xla_dump_large_constants)"
        return (
            "; ".join(self.differences)
            or f"nothing that the dump can show{unseen if self.elided_constants else ''}"
        )


def recompiles(stages: Iterable[Stage]) -> list[Recompile]:
    """Holds the first stage of each module against that of the first module of the same function.

    Two modules are of one function if they have the same name, but for the numbers of a compile, and,
    where they have source lines, share one.
    """
    by_name: dict[tuple[str, str], dict[str, Stage]] = {}
    for stage in stages:
        if stage.module_id is not None:
            folder = stage.module.rpartition("/")[0]
            by_name.setdefault((folder, function_name(stage.module_name)), {}).setdefault(stage.module, stage)
    found = []
    for members in by_name.values():
        firsts: list[tuple[Stage, Module, _Lines]] = []
        for stage in members.values() if len(members) > 1 else ():
            module = _with_constants(stage)
            lines = set(_core._source_lines(module))
            same = (
                each
                for each in firsts
                if each[0].name == stage.name and _is_one_function(each[1], each[2], module, lines)
            )
            if first := next(same, None):
                elided = max(len(_core._elided_constants(each)) for each in (first[1], module))
                found.append(Recompile(stage.module, first[0].module, _differences(first[1], module), elided))
            else:
                firsts.append((stage, module, lines))
    return found


def _is_one_function(first: Module, first_lines: _Lines, module: Module, lines: _Lines) -> bool:
    if function_name(first.name) != function_name(module.name):
        return False
    if first_lines or lines:
        return bool(first_lines & lines)
    # PyTorch/XLA calls every graph SyncTensorsGraph, with a number.
    return first.name == module.name or _opcodes(first) == _opcodes(module)


def _opcodes(module: Module) -> Counter[str]:
    return Counter(each.opcode for each in module.instructions)


def _with_constants(stage: Stage) -> Module:
    """Text leaves large constants out, and a proto beside it has them."""
    module = load(stage.path)
    if _core._elided_constants(module) and module.id is None:
        proto = side_files.read_if_there(side_files.path_beside(os.fspath(stage), ".hlo.pb"), None)
        return module if proto is None else _core.from_proto(proto)
    return module


def _differences(first: Module, again: Module) -> tuple[str, ...]:
    """All else follows from a changed argument."""
    if arguments := changed_arguments(first, again):
        return tuple(
            f"argument {each.name.removeprefix('argument ')}, {each.what}: {each.before} -> {each.after}"
            for each in arguments
        )
    found = []
    for change in diff(first, again):
        users = [user for _, new in change.pairs[:1] if new for user in new.users]
        line = source_line(change.origin.source or (users[0].source if users else ()))
        found.append(shortened(str(change), 100) + (f" at {line}" if line else ""))
    return tuple(found)
