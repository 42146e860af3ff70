"""`build`, and the `Report` that it gives."""

from __future__ import annotations

import os
from html import escape

from hlofast import analysis
from hlofast._core import Module
from hlofast._model.notes import collecting_notes
from hlofast._system import files
from hlofast.profile import Profile
from hlofast.report import _code, _overview, _page, _schedule, _times


class Report:
    """A finished page. A notebook shows it in place."""

    __module__ = "hlofast.report"

    def __init__(self, name: str, html: str) -> None:
        self.name = name
        self.html = html

    def save(self, path: str | os.PathLike[str]) -> None:
        files.write(path, self.html.encode())

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's scripts and styles cannot touch the notebook.
        style = "width:100%;height:720px;border:1px solid #8884"
        attributes = f'title="hlofast report" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {attributes} srcdoc="{escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"<Report of {self.name}: {len(self.html):,} bytes>"


def build(module: Module, *, profile: Profile | None = None, against: Module | None = None) -> Report:
    """The page for a module: an overview, memory, costs, collectives and the code.

    With a `profile` it has measured times too, and `against` is an earlier module to compare this one with.
    """
    page = _page.Page()
    # What an answer leaves out is said on the page, and so reaches whoever it is sent to.
    with collecting_notes() as caught:
        try:
            memory, no_memory = analysis.memory(module), ""
        except ValueError as error:
            memory, no_memory = None, str(error)
        rows = analysis.collectives(module)
        times = _times.Times(module, profile) if profile else None
        _code.add(page, module, times)
        page.add("memory", _schedule.memory_section(memory) if memory else {"absent": no_memory})
        page.add("collectives", _schedule.collectives_section(rows, memory, times))
        overview = _overview.section(module, memory, rows, times, against)
    notes = [note.message for note in caught]
    page.add("overview", overview | {"noMemory": no_memory, "notes": notes + overview["notes"]})
    return Report(module.name, page.html(module.name))
