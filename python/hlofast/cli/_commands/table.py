"""`hlofast table`: writes every instruction of a folder to a Parquet file."""

from __future__ import annotations

import argparse
import os
import warnings

from hlofast import bulk, tables
from hlofast.cli import _folders, _input, _output
from hlofast.cli._units import plural
from hlofast.opening import reading

EXAMPLE = """\
hlofast table /tmp/xla_dump -o instructions.parquet
duckdb -c "SELECT opcode, count(*) FROM 'instructions.parquet' GROUP BY ALL ORDER BY 2 DESC"\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    _folders.add_folder(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.parquet", help="the file to write")
    parser.add_argument(
        "-j", "--workers", type=int, metavar="N", help="files to read at once (default: all cores)"
    )
    parser.add_argument(
        "-k", "--keep-going", action="store_true", help="report bad files, write the rest, exit 1"
    )
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.output.endswith((".csv", ".tsv", ".json", ".txt", ".hlo")):
        raise ValueError(
            f"the table is written as Parquet, which the name {arguments.output} does not suggest"
        )
    try:
        files = (
            [arguments.folder]
            if os.path.isfile(arguments.folder) and not _folders.is_profile(arguments.folder)
            else _folders.chosen_stages(arguments.folder, arguments.module, arguments.recursive)
        )
    except _folders.HoldsProfile as found:
        modules = reading.modules(reading.read(found.file), False, arguments.module)
        return _report(arguments, tables._write_modules(modules, arguments.output), 1, 0)
    skipped = 0

    def report(warning: Warning | str, *_: object) -> None:
        nonlocal skipped
        skipped += isinstance(warning, bulk.SkippedFileWarning)
        _output.complain(f"warning: {warning}")

    warnings.showwarning = report  # type: ignore[assignment]
    warnings.simplefilter("always", bulk.SkippedFileWarning)
    on_error = "skip" if arguments.keep_going else "raise"
    rows = tables.write_parquet(files, arguments.output, workers=arguments.workers, on_error=on_error)
    return _report(arguments, rows, len(files) - skipped, skipped)


def _report(arguments: argparse.Namespace, rows: int, written: int, skipped: int) -> int:
    if arguments.json:
        _output.print_json({"output": arguments.output, "rows": rows, "files": written, "skipped": skipped})
    else:
        _output.say(f"Wrote {plural(rows, 'row')} from {plural(written, 'file')} to {arguments.output}.")
    return _output.NEGATIVE if skipped else _output.OK
