"""Finds the module of each program that ran: in the profile, or else in a dump."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, TypeAlias

from hlofast import _core
from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._system import files
from hlofast.opening import reading, stage_names

Dump: TypeAlias = str | os.PathLike[str] | Module


class Recorded(NamedTuple):
    """A program as the profile has it, with the names of its instructions that have events."""

    id: int | None
    name: str
    proto: bytes | None
    op_names: list[str]

    @property
    def label(self) -> str:
        return self.name if self.id is None else f"{self.name}({self.id})"


class _Candidate(NamedTuple):
    name: str
    id: int | None
    load: Callable[[], Module]


def _candidates(dump: Dump) -> list[_Candidate]:
    """Of a folder, the optimised stages, and files that are no stage. Each is read only if it may fit."""

    def loaded(module: Module) -> _Candidate:
        return _Candidate(module.name, None, lambda: module)

    if isinstance(dump, Module):
        return [loaded(dump)]
    path = os.fsdecode(dump)
    if not files.is_folder(path):
        return list(map(loaded, reading.modules(reading.read(path), False)))
    from hlofast.dumps import DumpFolder

    found = []
    for stage in DumpFolder(path):
        parts = stage_names.read(stage.name)
        if not stage.name:
            found.append(_Candidate("", None, cache(stage.load)))
        elif parts and parts.phase is stage_names.Phase.OPTIMISED:
            found.append(_Candidate(stage.module_name, stage.module_id, cache(stage.load)))
    if not found:
        raise ValueError(f"{path} holds no optimised HLO dumps")
    return found


class Finder:
    """Says in `notes` what it could not read, and what it matched by name."""

    def __init__(self, path: str, dumps: Iterable[Dump], notes: list[str]) -> None:
        self._path, self._notes = path, notes
        self._candidates = [candidate for dump in dumps for candidate in _candidates(dump)]

    def embedded(self, program: Recorded) -> Module | None:
        return None if program.proto is None else _core.from_proto(program.proto, path=self._path)

    def find(self, program: Recorded) -> Module | None:
        try:
            module = self.embedded(program)
        except ParseError as error:
            self._notes.append(f"The profile's copy of {program.label} cannot be read: {error.message}.")
            module = None
        return self._in_dumps(program) if module is None else module

    def _in_dumps(self, program: Recorded) -> Module | None:
        """Names repeat from one compilation to the next, so only a module that has them all will do."""
        named = [each for each in self._candidates if not program.name or each.name in (program.name, "")]
        named = [each for each in named if each.name or program.name in ("", each.load().name)]
        numbered = [each for each in named if each.id is not None and each.id == program.id]
        fitting = _fitting(numbered, program) or _fitting(named, program)
        if len({module.fingerprint() for module in fitting}) > 1:
            self._notes.append(
                f"{len(fitting)} different modules of the dump fit {program.label}, so none is used; "
                "give the file of the one that ran."
            )
            return None
        if fitting:
            where = fitting[0].path or "the module that was given"
            self._notes.append(
                f"{program.label} is taken from {where}, which has all its instructions' names."
            )
            return fitting[0]
        if named:
            self._notes.append(
                f"The dump's {program.name or 'module'} lacks instructions that ran in {program.label}, "
                "so it is not used: it is from before optimisation, or from another compilation."
            )
        return None


def _fitting(candidates: list[_Candidate], program: Recorded) -> list[Module]:
    # A command buffer may be made after the dump is written.
    names = [name for name in program.op_names if not _core._is_command_buffer(name)]
    modules = (candidate.load() for candidate in candidates)
    return [module for module in modules if all(module.instructions.get(name) for name in names)]
