"""The programs in a dump folder, which may have a subfolder for each host."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from hlofast._core import Module
from hlofast._model.notes import Note, add_note
from hlofast._model.units import listed
from hlofast._system import paths
from hlofast._system.files import Listing
from hlofast.opening import file_programs, folders, profile_files, reading, side_files, stage_names
from hlofast.opening.compilations import Beside, FoundCompilation
from hlofast.opening.folders import Stage
from hlofast.opening.stage_names import Phase

_DEPTH = 4
_ARCHIVE = re.compile(r"(.+)\.(?:zip|tgz|tar(?:\.\w+)?)")


class Dump:
    """The stages at the top of a folder or, if XLA wrote none there, those in its subfolders."""

    def __init__(self, path: str, recursive: bool) -> None:
        # A few levels show whether there are dumps below, without the cost of a whole tree.
        self.listing = Listing(path, None if recursive else _DEPTH)
        self.notes: list[Note] = []
        #: The files that the notes say are left out.
        self.unseen: list[str] = []
        names = [name for name in self.listing if recursive or "/" not in name]
        self._files = folders.stages_among(self.listing, names)
        if not recursive and not any(map(_is_numbered, self._files)):
            if not self._files:
                self.listing = Listing(path, profile_files.DEPTH)
            below = [name for name in self.listing if "/" in name]
            # An archive of loose files has them in a folder. Beside other files, only XLA's own count.
            dumped = [name for name in below if stage_names.PREFIX.match(name.rpartition("/")[2])]
            names += dumped if dumped or self._files else below
            self._files = folders.stages_among(self.listing, names)
            self._note_archives()
        elif not recursive:
            self._note_subfolders()
        self.stages = list(self._files)
        self._names = _by_prefix(names)
        unreadable = folders.unreadable_among(self.listing, names)
        for reason, group in groupby(unreadable, unreadable.get):
            self._leave_out("unreadable", list(group), f"left out {{}}: {reason}")
        self._note_stageless(unreadable)
        self._note_reruns()

    def _leave_out(self, code: str, names: list[str], message: str) -> None:
        if names:
            self.unseen += names
            shown = listed(list(map(paths.shown, names)), 1)
            self.notes.append(Note(code, message.replace("{}", shown, 1), is_left_out=True))

    def _note_archives(self) -> None:
        """Among hosts' subfolders, an archive may be another host, unless it was unpacked beside itself."""
        hosts = {stage.module.partition("/")[0] for stage in self._files if "/" in stage.module}
        archives = filter(None, (_ARCHIVE.fullmatch(name) for name in self.listing if "/" not in name))
        others = [each[0] for each in archives if hosts and each[1] not in hosts]
        self._leave_out("subfolders", others, "left out {}; unpack an archive to have it read with the rest")

    def _note_stageless(self, unreadable: Iterable[str]) -> None:
        known = _by_prefix([*self._files.values(), *unreadable])
        others = [min(files) for prefix, files in self._names.items() if prefix not in known]
        self._leave_out("unreadable", others, "left out the program of {}, whose HLO is not in the folder")

    def _note_subfolders(self) -> None:
        below = [name for name in self.listing if "/" in name and "optimization" in name]
        stages = filter(_is_numbered, folders.stages_among(self.listing, below))
        if subfolders := list(dict.fromkeys(stage.module.partition("/")[0] for stage in stages)):
            message = f"left out the dumps in the subfolders {listed(subfolders)}; -r reads them too"
            self.unseen += below
            self.notes.append(Note("subfolders", message, is_left_out=True))

    def _note_reruns(self) -> None:
        """One process gives each number to one module."""
        names: dict[str, dict[str, None]] = defaultdict(dict)
        for stage in filter(_is_numbered, self.stages):
            names[stage.module.removesuffix(stage.module_name)][stage.module_name] = None
        if shared := next(((prefix, each) for prefix, each in names.items() if len(each) > 1), None):
            message = (
                f"{shared[0].removesuffix('.')} is both {' and '.join(list(shared[1])[:2])}, so several "
                "runs or processes wrote into this folder; the answer covers the programs of all"
            )
            self.notes.append(Note("mixed-runs", message))

    def size(self, stage: Stage) -> int:
        return self.listing.size(self._files[stage])

    @property
    def files(self) -> list[str]:
        """The stages, and all else that XLA wrote with them."""
        dumped = (name for name in self.listing if stage_names.PREFIX.match(name.rpartition("/")[2]))
        return list(map(self.listing.path, {*self._files.values(), *dumped}))

    def compilations(self, wanted_stage: str | None) -> list[FoundCompilation]:
        """Each at the wanted stage, or else at the optimised one, or else at its last."""
        # What `jax_dump_ir_to` writes beside XLA's dump is the same programs once more.
        has_numbered = any(map(_is_numbered, self.stages))
        modules: dict[str, list[Stage]] = {}
        for stage in self.stages:
            if wanted_stage is not None or not has_numbered or _is_numbered(stage) or stage.module_id is None:
                modules.setdefault(stage.module, []).append(stage)
        found = []
        for label, stages in modules.items():
            beside = _beside(stages, self._names)
            default = beside.phases.get(Phase.OPTIMISED, stages[-1])
            chosen = [default] if wanted_stage is None else folders.stages_named(stages, wanted_stage)
            if chosen:
                first = chosen[0]
                read = partial(_read, chosen, beside, wanted_stage)
                where = (
                    os.fspath(first),
                    self.size(first),
                    read,
                    partial(Beside, *beside),
                    wanted_stage is None,
                )
                found.append(FoundCompilation(first.module_name, paths.shown(label), first.module_id, *where))
        return found


def _is_numbered(stage: Stage) -> bool:
    return stage.module_id is not None and not stage.module.rpartition("/")[2].startswith("jax_ir")


def _by_prefix(names: Iterable[str]) -> dict[str, list[str]]:
    """The files' own names, under their folder and their `module_0007`."""
    found = defaultdict(list)
    for name in names:
        folder, slash, file = name.rpartition("/")
        if prefix := stage_names.PREFIX.match(file):
            found[folder + slash + prefix["module"]].append(file)
    return found


def _beside(stages: list[Stage], by_prefix: dict[str, list[str]]) -> Beside:
    label, name = stages[0].module, stages[0].module_name
    own = label.rpartition("/")[2]
    names = by_prefix.get(label.removesuffix(f".{name}"), [])
    # Another run may have given this number to another module. A name that was too long is left out.
    named = [each for each in names if each.startswith(f"{own}.") or len(name) > 100]
    return Beside(tuple(stages), {folders.phase_of(stage): stage for stage in stages}, named)


def _read(chosen: list[Stage], beside: Beside, wanted: str | None) -> Module:
    stage, *others = chosen
    if others:
        raise ValueError(f"{len(chosen)} stages of {stage.module} match {wanted!r}; `hlofast ls` lists them")
    path = os.fspath(stage)
    modules = file_programs.modules_in(reading.read(path))
    module = max(modules, key=lambda each: each.text_bytes)
    if len(modules) > 1:
        message = (
            f"{paths.shown(path)} holds {len(modules):,} modules, and only the largest is read from a folder"
        )
        add_note(Note("several-modules", message, is_left_out=True))
    side_files.keep_assignment(module, path, beside.names or None)
    is_unfinished = Phase.OPTIMISED not in beside.phases and not module.attrs.get("is_scheduled")
    if wanted is None and _is_numbered(stage) and is_unfinished:
        add_note(Note("unfinished", f"{stage.module} has no optimised stage, so this is its {stage.name}"))
    return module


def beside_file(path: str) -> Beside:
    """What a dump folder holds of the program that one of its files belongs to."""
    name = paths.file_name(path)
    if not (prefix := stage_names.PREFIX.match(name)):
        return Beside()
    try:
        listing = Listing(paths.parent(path), 1)
    except OSError:
        # A server may give a file, and no list of its folder.
        return Beside()
    names = [each for each in listing if each.startswith(f"{prefix['module']}.")]
    stages = list(folders.stages_among(listing, names))
    own = [stage for stage in stages if name.startswith(f"{stage.module}.")]
    if not own and len({stage.module for stage in stages}) == 1:
        own = stages
    return _beside(own, _by_prefix(names)) if own else Beside()
