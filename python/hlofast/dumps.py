"""The HLO stages in a folder written by `--xla_dump_to`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

from hlofast import _files
from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast.io import load

__all__ = ["DumpFolder", "Stage"]

# Where a stage is there in several formats, the first of these is listed.
_FORMATS = [
    kind + packing for kind in (".hlo.txt", ".txt", ".hlo", ".hlo.pb") for packing in ("", ".gz", ".xz")
]
_PREFIX = re.compile(r"(?P<module>(?:\d+\.)?module_(?P<id>\d+))\.(?P<rest>.+)")
_PASS = r"(?P<step>\d{4,})\.(?P<pipeline>.+?)\.after_(?P<pass_name>.+)\.before_(?P<next_pass>.+)"
_PLATFORM = r"(?:sm_\d+\.\w+_|\w+_)?"
# Each kind of stage as its place in a compilation and its pattern, in the order to try them.
_KINDS = [
    (rank, re.compile(rf"(?:(?P<name>{name})\.)?{'?' * name.endswith('?')}(?P<stage>{stage})"))
    for rank, name, stage in (
        (1, ".+", _PASS),
        (0, ".+", "before_optimizations"),
        (3, ".+?", _PLATFORM + "after_optimizations"),
        (4, ".+?", _PLATFORM + "after_optimizations_before_buffer_assignment"),
        (5, ".+?", _PLATFORM + "after_optimizations_after_buffer_assignment"),
        (6, ".+", "after_codegen"),
        (7, ".+", r"\d+-TLP-hlo"),
    )
]
_PASS_STEP = re.compile(r"(?:(?P<name>.+)\.)?(?P<stage>(?P<step>\d{4,})\.(?P<pass_name>[^.]+)\..+)")
_OTHER_STAGE = re.compile(r"(?:(?P<name>.+)\.)?(?P<stage>.+)")
_NOT_HLO = (
    "-buffer-assignment", "-buffer-assignment-values", "-live-range", "-memory-usage-report", "tpu_comp_env",
    "transfer_stats", "target_arguments", "execution_options", "hlo_module_config",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Stage:
    """One module at one point of its compilation. Nothing is read until `load`.

    `module` is as in "module_0007.jit_step", and `name` the rest of the file's name, as in
    "before_optimizations". A dump between passes also has its `step`, its `pipeline`, the `pass_name`
    that has just run and the `next_pass`. `path` is a string only for a URL.
    """

    path: Path | str
    module: str
    module_name: str
    module_id: int | None = None
    name: str = ""
    step: int | None = None
    pipeline: str | None = None
    pass_name: str | None = None
    next_pass: str | None = None

    def load(self, strict: bool = False) -> Module:
        return load(self.path, strict)

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class DumpFolder(Sequence[Stage]):
    """The HLO stages in a folder or at an fsspec URL, by module and in the order of compilation.

    A stage that is there as text and as a proto is listed once, as text. HLO files with other names,
    such as `model.hlo`, follow as modules of one stage. Everything else is left aside.
    """

    def __init__(self, path: str | os.PathLike[str], recursive: bool = False) -> None:
        self.path = os.fspath(path)
        self._stages = _stages(_list_files(self.path, recursive))

    @property
    def modules(self) -> dict[str, list[Stage]]:
        """The stages of each module."""
        modules: dict[str, list[Stage]] = {}
        for stage in self._stages:
            modules.setdefault(stage.module, []).append(stage)
        return modules

    def select(self, module: str | int) -> list[Stage]:
        """The stages of the modules with this number or name, or else with this text in their label."""
        wanted = str(module)
        number = int(wanted) if wanted.isdecimal() else -1
        exact = [s for s in self._stages if wanted in (s.module, s.module_name) or s.module_id == number]
        return exact or [stage for stage in self._stages if number < 0 and wanted in stage.module]

    def __len__(self) -> int:
        return len(self._stages)

    def __iter__(self) -> Iterator[Stage]:
        return iter(self._stages)

    @overload
    def __getitem__(self, index: int) -> Stage: ...
    @overload
    def __getitem__(self, index: slice) -> list[Stage]: ...
    def __getitem__(self, index: int | slice) -> Stage | list[Stage]:
        return self._stages[index]

    def __repr__(self) -> str:
        return f"<DumpFolder {self.path!r}: {len(self)} stages of {len(self.modules)} modules>"


def _list_files(folder: str, recursive: bool) -> dict[str, Path | str]:
    """Each file's path under the folder, and the path or URL to read it from."""
    if _files.is_url(folder):
        filesystem, root = _files.optional_import("fsspec", "remote").url_to_fs(folder)
        if filesystem.info(root)["type"] != "directory":
            raise NotADirectoryError(f"{folder} is not a folder")
        names = [name[len(root) :].lstrip("/") for name in filesystem.find(root, None if recursive else 1)]
        return {name: f"{folder.removesuffix('/')}/{name}" for name in names}
    files: dict[str, Path | str] = {}
    pending = [""]
    while pending:
        under = pending.pop()
        with os.scandir(os.path.join(folder, under) if under else folder) as entries:
            for entry in entries:
                if entry.is_file():
                    files[under + entry.name] = Path(entry.path)
                elif recursive and entry.is_dir(follow_symlinks=False):
                    pending.append(f"{under}{entry.name}/")
    return files


def _stages(files: dict[str, Path | str]) -> list[Stage]:
    candidates = []
    for name, path in files.items():
        if suffix := next((suffix for suffix in _FORMATS if name.endswith(suffix)), None):
            candidates.append((_FORMATS.index(suffix), name.removesuffix(suffix), suffix, path))
    found: dict[str, tuple[int, Stage]] = {}
    for _, stem, suffix, path in sorted(candidates, key=lambda candidate: candidate[:2]):
        if stem not in found and (ranked := _recognise(stem, path, says_hlo=suffix.startswith(".hlo"))):
            found[stem] = ranked

    # XLA leaves the module's name out of a file name that would be too long.
    names = {stage.module: stage.module_name for _, stage in found.values() if stage.module_name}
    keyed = []
    for stem, (rank, stage) in found.items():
        if stage.module_id is not None:
            name = stage.module_name or names.get(stage.module, "")
            stage = replace(stage, module=f"{stage.module}.{name}".removesuffix("."), module_name=name)
        place = (stem.rpartition("/")[0], stage.module_id is None, stage.module_id or 0, stage.module)
        keyed.append(((place, rank, stage.step or 0, stem), stage))
    return [stage for _, stage in sorted(keyed, key=lambda pair: pair[0])]


def _recognise(stem: str, path: Path | str, says_hlo: bool) -> tuple[int, Stage] | None:
    """A file's stage and its rank within the module. Only a file whose name leaves doubt is opened."""
    folder, slash, name = stem.rpartition("/")
    prefix = _PREFIX.fullmatch(name)
    if not prefix:
        is_hlo = says_hlo or name.endswith("-TLP-hlo") or _starts_as_hlo(path)
        return (0, Stage(path, stem, name)) if is_hlo else None
    rest = prefix["rest"]
    rank, match = next(((rank, match) for rank, kind in _KINDS if (match := kind.fullmatch(rest))), (2, None))
    if not match:
        if rest.endswith(_NOT_HLO) or not (says_hlo or _starts_as_hlo(path)):
            return None
        match = _PASS_STEP.fullmatch(rest) or _OTHER_STAGE.fullmatch(rest)
        if not match:
            return None
    parts = match.groupdict()
    step = int(parts["step"]) if "step" in parts else None
    return rank if step is None else 1, Stage(
        path,
        folder + slash + prefix["module"],
        re.sub(r"(?:^|\.)cl_\d+$", "", parts["name"] or ""),
        int(prefix["id"]),
        parts["stage"],
        step,
        parts.get("pipeline"),
        parts.get("pass_name"),
        parts.get("next_pass"),
    )


def _starts_as_hlo(path: Path | str) -> bool:
    try:
        with _files.opened(os.fspath(path)) as stream:
            return stream.read(256).lstrip().startswith(b"HloModule ")
    except (OSError, ParseError):
        return False
