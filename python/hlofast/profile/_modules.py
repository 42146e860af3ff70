"""Finds the module of each program that ran: in the profile, or else in a dump."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from hlofast import _core
from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._system import paths
from hlofast.opening.compilations import FoundCompilation
from hlofast.opening.runs import FoundRun
from hlofast.opening.stage_names import Phase

Dump: TypeAlias = str | os.PathLike[str] | Module | FoundRun


class Recorded(NamedTuple):
    """A program as the profile has it, with the names of its instructions that have events."""

    id: int | None
    name: str
    proto: bytes | None
    op_names: list[str]

    @property
    def label(self) -> str:
        return self.name if self.id is None else f"{self.name}({self.id})"


def _candidates(dump: Dump) -> list[FoundCompilation]:
    """Of a folder, the optimised stages, and files that are no stage. Each is read only if it may fit."""
    run = dump if isinstance(dump, FoundRun) else FoundRun(dump)
    if not run.dump or run is dump:
        return run.compilations
    found = [
        each for each in run.compilations if each.number is None or Phase.OPTIMISED in each.beside.phases
    ]
    if not found:
        raise ValueError(f"{run} holds no optimised HLO dumps")
    return found


class Finder:
    """Says in `notes` what it could not read, and what it matched by name."""

    def __init__(self, path: str, dumps: Iterable[Dump], notes: list[str]) -> None:
        self._path, self._notes = path, notes
        self._candidates = [candidate for dump in dumps for candidate in _candidates(dump)]

    def find(self, program: Recorded) -> Module | None:
        try:
            module = None if program.proto is None else _core.from_proto(program.proto, path=self._path)
        except ParseError as error:
            self._notes.append(f"The profile's copy of {program.label} cannot be read: {error.message}.")
            module = None
        return self._in_dumps(program) if module is None else module

    def _in_dumps(self, program: Recorded) -> Module | None:
        """Names repeat from one compilation to the next, so only a module that has them all will do."""
        named = [each for each in self._candidates if program.name in ("", _name_of(each))]
        numbered = [each for each in named if each.is_default_stage and each.number == program.id]
        fitting = _fitting(numbered, program) or _fitting(named, program)
        if len({module.fingerprint() for module in fitting}) > 1:
            self._notes.append(
                f"{len(fitting)} different modules of the dump fit {program.label}, so none is used; "
                "give the file of the one that ran."
            )
            return None
        if fitting:
            where = paths.file_name(fitting[0].path or "") or "the module that was given"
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


def _name_of(candidate: FoundCompilation) -> str:
    """A loose file of a folder is listed under its own name, and not its module's."""
    return candidate.name if candidate.number is not None else candidate.load().module.name


def _fitting(candidates: list[FoundCompilation], program: Recorded) -> list[Module]:
    # A command buffer may be made after the dump is written.
    names = [name for name in program.op_names if not _core._is_command_buffer(name)]
    modules = (candidate.load().module for candidate in candidates)
    return [module for module in modules if all(module.instructions.get(name) for name in names)]
