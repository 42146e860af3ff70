"""`hlofast ls`: the modules and stages in a dump folder."""

from __future__ import annotations

import argparse
import dataclasses
import os
from itertools import groupby
from typing import TYPE_CHECKING

from hlofast._system import paths
from hlofast.cli import _folders, _input, _output
from hlofast.cli._units import byte_size
from hlofast.dumps import Stage
from hlofast.opening import reading

if TYPE_CHECKING:
    from hlofast.analysis import Recompile

EXAMPLE = "hlofast ls /tmp/xla_dump --module jit_train_step"


def configure(parser: argparse.ArgumentParser) -> None:
    _folders.add_folder(parser)
    about = "read modules of one name, to say what made each compile again (default: unless DIR is a URL)"
    parser.add_argument("--recompiles", action=argparse.BooleanOptionalAction, help=about)
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        stages = _folders.chosen_stages(arguments.folder, arguments.module, arguments.recursive)
    except _folders.HoldsProfile as found:
        return _list_profile(found.file, arguments)
    repeats = _recompiles(stages, arguments)
    if arguments.json:
        _output.print_json([_as_json(stage, repeats.get(stage.module)) for stage in stages])
        return _output.OK
    if not any(stage.name for stage in stages):
        _output.print_table(
            ("module", ">size"), ((stage.module, byte_size(_folders.size(stage))) for stage in stages)
        )
        return _output.OK
    for i, (module, members) in enumerate(groupby(stages, lambda stage: stage.module)):
        _output.say("\n" * bool(i) + _output.escape_controls(module))
        rows = ((s.step, byte_size(_folders.size(s)), s.pipeline, _moment(s)) for s in members)
        _output.print_table((">step", ">size", "pipeline", "stage"), rows)
    if repeats:
        _output.say("\nCompiled again")
        _output.print_table(
            ("module", "repeats", "what differs"),
            ((each.module, each.first, each) for each in repeats.values()),
        )
    return _output.OK


def _list_profile(file: str, arguments: argparse.Namespace) -> int:
    held = reading.embedded(reading.read(file), arguments.module)
    if arguments.json:
        _output.print_json(
            [
                {"module_name": each.name, "program_id": each.program_id, "path": file, "bytes": each.size}
                for each in held
            ]
        )
    else:
        rows = ((each.program_id, byte_size(each.size), each.name) for each in held)
        _output.print_table((">program id", ">size", "module"), rows)
    return _output.OK


def _recompiles(stages: list[Stage], arguments: argparse.Namespace) -> dict[str, Recompile]:
    modules = {stage.module: stage.module_name for stage in stages}
    is_wanted = not paths.is_url(arguments.folder) if arguments.recompiles is None else arguments.recompiles
    if not is_wanted or len(set(modules.values())) == len(modules):
        return {}
    from hlofast.analysis import recompiles

    try:
        return {each.module: each for each in recompiles(stages)}
    except (ValueError, OSError) as error:
        _output.complain(f"warning: cannot tell which modules were compiled again: {error}")
        return {}


def _as_json(stage: Stage, repeat: Recompile | None) -> dict[str, object]:
    return dataclasses.asdict(stage) | {
        "path": os.fspath(stage),
        "bytes": _folders.size(stage),
        "recompile_of": repeat and repeat.first,
        "recompile_differences": repeat and repeat.differences,
    }


def _moment(stage: Stage) -> str | None:
    if stage.pipeline:
        return "start" if stage.pass_name == "pipeline-start" else f"after {stage.pass_name}"
    return (stage.name if stage.step is None else stage.name.partition(".")[2]) or None
