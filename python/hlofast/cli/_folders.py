"""The arguments that name a dump folder, and the stages that they choose."""

from __future__ import annotations

import argparse
import os
from itertools import groupby
from pathlib import Path

from hlofast._system import files, paths
from hlofast.cli import _output
from hlofast.dumps import DumpFolder, Stage
from hlofast.opening import formats, profile_files, stage_names
from hlofast.opening.stage_names import Phase


class HoldsProfile(ValueError):
    """What was given for a dump folder is a profile. `file` is the first host's, of the newest one there."""

    def __init__(self, file: str) -> None:
        super().__init__(f"{file} is a profile, which has no stages; this needs a folder from --xla_dump_to")
        self.file = file


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", help="a folder written by --xla_dump_to: a path or an fsspec URL"
    )
    parser.add_argument("-m", "--module", help="only the modules of this number, name or part of a name")
    parser.add_argument("-r", "--recursive", action="store_true", help="look in subfolders too")


def chosen_stages(path: str, module: str | None, recursive: bool = False) -> list[Stage]:
    if is_profile(path):
        raise HoldsProfile(path)
    folder = DumpFolder(path, recursive)
    for reason, names in groupby(folder.unreadable, folder.unreadable.get):
        first, *others = names
        _output.complain(f"left out {first}{f' and {len(others):,} more' if others else ''}: {reason}")
    if not folder and (runs := profile_files.runs_in(path)):
        raise HoldsProfile(list(runs.values())[-1][0])
    if not folder:
        raise ValueError(f"{path} holds no HLO dumps")
    stages = list(folder) if module is None else folder.select(module)
    if not stages:
        raise ValueError(f"{path} has no module {module!r}; `hlofast ls` lists them")
    return stages


def is_profile(path: str) -> bool:
    if paths.is_url(path):
        return paths.split_compression(paths.file_name(path))[0].endswith(formats.PROFILE_SUFFIX)
    # An archive is refused there, with the way to look into it.
    return (
        os.path.isfile(path)
        and formats.recognise(files.read_start(path, 512), path) is formats.Format.PROFILE
    )


def matching(stages: list[Stage], wanted: str) -> list[Stage]:
    """The stages with this step or name or, failing that, with this text in their file's name."""
    if wanted.isdecimal():
        return [stage for stage in stages if stage.step == int(wanted)]
    # A GPU stage's name starts with its platform, as in sm_9.0a_gpu_after_optimizations.
    exact = [stage for stage in stages if stage.step is None and f"_{stage.name}".endswith(f"_{wanted}")]
    return exact or [
        stage for stage in stages if paths.file_name(wanted) in paths.file_name(os.fspath(stage))
    ]


def one_stage(path: str, module: str | None, wanted: str | None) -> Stage:
    """Of the largest module that fits: the wanted stage, or else the optimised one, or else the last."""
    modules: dict[str, list[Stage]] = {}
    stages = chosen_stages(path, module)
    for stage in stages if wanted is None else matching(stages, wanted):
        modules.setdefault(stage.module, []).append(stage)
    if not modules:
        raise ValueError(f"{path} has no stage {wanted!r}; `hlofast ls` lists them")

    def default(members: list[Stage]) -> Stage:
        return next((stage for stage in members if phase(stage) is Phase.OPTIMISED), members[-1])

    # What XLA dumped comes before a stray file beside it.
    members = max(
        modules.values(), key=lambda members: (members[0].module_id is not None, size(default(members)) or 0)
    )
    if wanted is not None and len(members) > 1:
        raise ValueError(
            f"{len(members)} stages of {members[0].module} match {wanted!r}; `hlofast ls` lists them"
        )
    return default(members)


def unoptimised_beside(path: str) -> Stage | None:
    """The first stage of the module that a file of a dump folder belongs to."""
    own, holder = paths.split_chain(path)
    folder, name = os.path.split(own)
    prefix = stage_names.PREFIX.fullmatch(name)
    stages = DumpFolder((folder or ".") + holder) if prefix else ()
    related = (stage for stage in stages if prefix and f"{stage.module}.".startswith(f"{prefix['module']}."))
    return next((stage for stage in related if phase(stage) is Phase.UNOPTIMISED), None)


def phase(stage: Stage) -> Phase | None:
    name = stage_names.read(stage.name)
    return name and name.phase


def size(stage: Stage) -> int | None:
    """Unknown for a URL, where it would cost a request per file."""
    return stage.path.stat().st_size if isinstance(stage.path, Path) else None
