"""The instructions of a run, or the times of a profile, as a Parquet file."""

from __future__ import annotations

from collections.abc import Iterable

from hlofast import tables
from hlofast._model.notes import add_note, collecting_notes
from hlofast._model.units import plural
from hlofast._system import files, writing
from hlofast.answers.form.answer import Answer
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun


def of_instructions(run: FoundRun, output: str, workers: int | None, keep_going: bool) -> Answer:
    """It fails if `keep_going` has skipped a file."""
    writing.check_is_no_input(output, run.inputs)
    if output.endswith((".csv", ".tsv", ".json", ".txt", ".hlo")):
        raise ValueError(f"the table is written as Parquet, which the name {output} does not suggest")
    count = len(run.stages) if run.dump else 1
    with collecting_notes() as notes:
        if run.dump or (run.format is not Format.PROFILE and run.module is None and run.path != "-"):
            on_error = "skip" if keep_going else "raise"
            given = run.stages if run.dump else [run.path or ""]
            rows = tables.write_parquet(given, output, workers=workers, on_error=on_error)
        else:
            rows = tables.write_modules((each.load().module for each in run.compilations), output)
    for note in notes:
        add_note(note)
    skipped = sum(note.code == "skipped" for note in notes)
    fields = {"output": output, "rows": rows, "files": count - skipped, "skipped": skipped}
    sentence = f"Wrote {plural(rows, 'row')} from {plural(count - skipped, 'file')} to {output}."
    return Answer(fields, [sentence], "fail" if skipped else None)


def of_times(run: FoundRun, output: str, dumps: Iterable[str]) -> Answer:
    from hlofast.answers.profile import add_notes
    from hlofast.profile import read_profile

    if not output.endswith((".parquet", ".pq")):
        raise ValueError(f"the rows are written as Parquet, which the name {output} does not suggest")
    writing.check_is_no_input(output, [*run.inputs, *dumps])
    found = read_profile(run, dumps)
    add_notes(found)
    table = found.to_arrow()
    with writing.replacing(output) as stream:
        files.optional_import("pyarrow.parquet", "arrow").write_table(table, stream)
    return Answer({"output": output, "rows": len(table)}, [f"Wrote {plural(len(table), 'row')} to {output}."])
