"""The passes at which an instruction appeared, changed or vanished."""

from __future__ import annotations

import os
from operator import itemgetter

from hlofast import analysis
from hlofast._model.notes import Note, add_note
from hlofast._model.units import listed
from hlofast._system import paths
from hlofast._system.text import shortened
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Column, Kind, Table
from hlofast.answers.form.columns import facts
from hlofast.opening.folders import stages_named
from hlofast.opening.runs import FoundRun

_EVENT = [
    Column("path", get=lambda event: paths.shown(os.fspath(event.stage))),
    Column("step", get="stage.step"),
    *facts("pass_name", "kind", "name", "changes", "text", "other_matches"),
]
# An event has a line for each change, and only the first says which event it is.
_LINE = [
    Column(None, title, Kind(str, is_number=title == "step"), itemgetter(place))
    for place, title in enumerate(("step", "pass", "event", "name", "detail"))
]


def history(run: FoundRun, name: str) -> Answer:
    """`name` is an instruction's, or part of an op_name. A `stage` says which stage the name is from."""
    stages = run.stages
    starts = [None] if run.stage is None else stages_named(stages, run.stage)
    if len(starts) != 1:
        raise ValueError(f"{len(starts)} stages match {run.stage!r}, not one; see --module and `hlofast ls`")
    events = analysis.history(stages, name, starts[0])
    module = events[0].stage.module
    # This refuses the stages of a folder that a later run has partly overwritten.
    for compilation in run.compilations:
        if compilation.label == module and run.stage is None:
            compilation.load()
    lines: list[tuple[object, ...]] = []
    for event in events:
        details = event.changes or ("" if event.kind == "vanished" else event.text.partition(" = ")[2],)
        first, *rest = (shortened(detail.partition(", metadata=")[0], 120) for detail in details)
        lines.append((event.stage.step, event.pass_name, event.kind, event.name, first))
        lines += [("", "", "", "", detail) for detail in rest]
    if others := events[0].other_matches:
        message = f"{len(others) + 1:,} instructions match, and this is one. Others: {listed(others)}"
        add_note(Note("other-matches", message))
    if all(stage.step is None for stage in stages if stage.module == module):
        message = "this folder has no dumps between passes; write them with --xla_dump_hlo_pass_re='.*'"
        add_note(Note("no-passes", message))
    return Answer({"program": module, "events": Table(_EVENT, events)}, [module, Table(_LINE, lines)])
