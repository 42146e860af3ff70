"""The modules and stages of a run, and why a function was compiled again."""

from __future__ import annotations

import os
from itertools import groupby
from typing import TYPE_CHECKING

from hlofast._model.names import function_name
from hlofast._model.notes import Note, add_note
from hlofast._system import paths
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Column, Table
from hlofast.answers.form.columns import BYTES, NUMBER, facts
from hlofast.opening.compilations import cause_of
from hlofast.opening.folders import Stage
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun

if TYPE_CHECKING:
    from hlofast.analysis import Recompile

_REPEAT = [
    Column(None, "module", get="module"),
    Column(None, "repeats", get="first"),
    Column(None, "what differs", get=str),
]


def ls(run: FoundRun, *, recompiles: bool | None = None) -> Answer:
    """`recompiles` reads modules of one name, to say what differs. By default that is left out for a URL."""
    if not run.dump:
        is_profile = run.format is Format.PROFILE
        columns = [
            Column(
                "program_id" if is_profile else "module_id",
                "program id" if is_profile else "id",
                NUMBER,
                "number",
            ),
            Column("bytes", "size", BYTES, "size"),
            Column("module_name", "module", get="name"),
            *facts("path"),
        ]
        return Answer({"stages": Table(columns, run.compilations)}, [Table(columns, run.compilations)])
    stages, size = run.stages, Column("bytes", "size", BYTES, run.dump.size)
    is_wanted = not paths.is_url(run.path or "") if recompiles is None else recompiles
    repeats = _recompiles(stages) if is_wanted else {}
    columns = [
        Column("step", "step", NUMBER),
        size,
        Column("pipeline", "pipeline"),
        Column(None, "stage", get=_moment),
        Column("path", get=lambda stage: paths.shown(os.fspath(stage))),
        *facts("module", "module_name", "module_id", "name", "pass_name", "next_pass"),
        Column("recompile_of", get=lambda stage: getattr(repeats.get(stage.module), "first", None)),
        Column(
            "recompile_differences", get=lambda stage: getattr(repeats.get(stage.module), "differences", None)
        ),
    ]
    blocks: list[Block] = []
    if any(stage.name for stage in stages):
        for module, members in groupby(stages, lambda stage: stage.module):
            blocks += ["", module, Table(columns, list(members))]
    else:
        blocks += ["", Table([Column("module", "module"), size], stages)]
    if repeats:
        blocks += ["", "Compiled again", Table(_REPEAT, list(repeats.values()))]
    return Answer({"stages": Table(columns, stages)}, blocks[1:])


def _recompiles(stages: list[Stage]) -> dict[str, Recompile]:
    names = {stage.module: function_name(stage.module_name) for stage in stages}
    if len(set(names.values())) == len(names):
        return {}
    from hlofast.analysis import recompiles

    try:
        return {each.module: each for each in recompiles(stages)}
    except (ValueError, OSError) as error:
        add_note(
            Note("unreadable", f"cannot tell which modules were compiled again: {cause_of(error)}", True)
        )
        return {}


def _moment(stage: Stage) -> str:
    if stage.pipeline:
        return "start" if stage.pass_name == "pipeline-start" else f"after {stage.pass_name}"
    return stage.name if stage.step is None else stage.name.partition(".")[2]
