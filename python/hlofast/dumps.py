"""The HLO stages in a folder written by `--xla_dump_to`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from hlofast._core import Module
from hlofast._errors import ParseError
from hlofast._system import files as _files
from hlofast._system import paths
from hlofast.io import load
from hlofast.opening import formats, side_files, stage_names
from hlofast.opening.stage_names import Phase, StageName

__all__ = ["DumpFolder", "Stage"]

# Where a stage is there in several formats, the first of these is listed.
_FORMATS = [
    kind + packing
    for kind in (".hlo.txt", ".txt", ".hlo", ".hlo.pb", ".pb", ".mlir")
    for packing in ("", *paths.COMPRESSIONS)
]
# The forms in which XLA can be told to dump a module, and which we cannot read.
_UNREADABLE = {
    ".riegeli": formats.RIEGELI,
    ".hlo.pbtxt": "a text proto; dump with --xla_dump_hlo_as_text or --xla_dump_hlo_as_proto",
    "_compile.mlirbc": "MLIR bytecode; print it as text with stablehlo-opt",
}
# --xla_dump_hlo_to_subfolder writes MODULE/HOST/FILE.
_SUBFOLDER_DEPTH = 3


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
        """The module, with XLA's buffer assignment if the folder has one for this stage."""
        module = load(self.path, strict)
        if "after_optimization" in self.name:
            side_files.keep_assignment(module, os.fspath(self.path))
        return module

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class DumpFolder(Sequence[Stage]):
    """The HLO stages in a folder or at an fsspec URL, by module and in the order of compilation.

    A stage that is there as text and as a proto is listed once, as text. HLO files with other names,
    such as `model.hlo`, follow as modules of one stage. Everything else is left aside, such as the single
    fusions that the GPU compiler writes beside a module. Snapshots are stages too, and so are the files of
    `jax_dump_ir_to`. Subfolders are read if `recursive` is set, or if XLA made one for each module.

    `unreadable` names the files that hold a module in a form that cannot be read, each with the reason.
    """

    def __init__(self, path: str | os.PathLike[str], recursive: bool = False) -> None:
        self.path = os.fspath(path)
        files = _files.list_files(self.path, None if recursive else 1)
        self._stages = _stages(files)
        if not self._stages and not recursive:
            below = _files.list_files(self.path, _SUBFOLDER_DEPTH)
            files |= {name: path for name, path in below.items() if stage_names.is_in_own_folder(name)}
            self._stages = _stages(files)
        self.unreadable = {
            name: reason
            for name in sorted(files)
            for suffix, reason in _UNREADABLE.items()
            if name.endswith(suffix)
        }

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


def _stages(files: dict[str, Path | str]) -> list[Stage]:
    candidates = []
    for name, path in files.items():
        if suffix := next((suffix for suffix in _FORMATS if name.endswith(suffix)), None):
            candidates.append((name.removesuffix(suffix), _FORMATS.index(suffix), suffix, path))
    modules: dict[tuple[str, int, str], dict[str, tuple[StageName, Path | str]]] = {}
    others: dict[str, Stage] = {}
    for stem, _, suffix, path in sorted(candidates, key=lambda candidate: candidate[:2]):
        folder, slash, name = stem.rpartition("/")
        if suffix.startswith(".mlir"):
            # XLA's emitters write MLIR too, which is no module.
            if lowered := stage_names.JAX_IR.fullmatch(name):
                label = folder + slash + name.removesuffix(f"_{lowered['stage']}")
                others.setdefault(
                    stem, Stage(path, label, lowered["name"], int(lowered["id"]), lowered["stage"])
                )
        elif suffix.startswith(".pb") and "snapshot" not in name:
            continue
        elif prefix := stage_names.PREFIX.fullmatch(name):
            members = modules.setdefault((folder + slash, int(prefix["id"]), prefix["module"]), {})
            parts = stage_names.read(prefix["rest"])
            if stem not in members and parts and _is_stage(parts, path, suffix):
                members[stem] = parts, path
        elif stem not in others and (
            suffix.startswith((".hlo", ".pb")) or name.endswith("-TLP-hlo") or _header(path)
        ):
            others[stem] = Stage(path, stem, name)

    stages = []
    for (folder, number, label), members in sorted(modules.items()):
        stages += _in_order(folder + label, number, list(members.values()))
    return sorted([*stages, *others.values()], key=lambda stage: stage.module.rpartition("/")[0])


def _in_order(label: str, number: int, members: list[tuple[StageName, Path | str]]) -> list[Stage]:
    # XLA leaves the module's name out of a file name that would be too long.
    known_name = next((parts.module_name for parts, _ in reversed(members) if parts.module_name), "")
    keyed = []
    for (parts, path), place in zip(members, stage_names.places([m[0] for m in members]), strict=True):
        name = parts.module_name or known_name
        keyed.append(
            ((name, place), Stage(path, f"{label}.{name}".removesuffix("."), name, number, *parts[2:]))
        )
    return [stage for _, stage in sorted(keyed, key=lambda pair: pair[0])]


def _is_stage(parts: StageName, path: Path | str, suffix: str) -> bool:
    """Only a file whose name leaves doubt is opened. A side file holds some other module than its name's."""
    if parts.phase is not Phase.OTHER and (parts.pipeline or parts.phase is not Phase.PASS):
        return True
    if ".pb" in suffix:
        return "autotuner" not in parts.module_name and "fusion" not in parts.stage
    header = _header(path)
    return bool(header) and (parts.phase is Phase.PASS or parts.module_name in ("", header))


def _header(path: Path | str) -> str:
    """The name that follows `HloModule` at the start of a file, or nothing."""
    try:
        found = re.match(rb"\s*HloModule ([^\s,]+)", _files.read_start(os.fspath(path), 512))
    except (OSError, ParseError):
        return ""
    return found[1].decode(errors="replace") if found else ""
