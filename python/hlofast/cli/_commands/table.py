"""Write every instruction of a folder to a Parquet file."""

import argparse

from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments
from hlofast.outputs import parquet

EXAMPLE = """\
hlofast table /tmp/xla_dump -o instructions.parquet
duckdb -c "SELECT opcode, count(*) FROM 'instructions.parquet' GROUP BY ALL ORDER BY 2 DESC"\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    _arguments.add_input(parser, "DIR", has_stage=False)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.parquet", help="the file to write")
    _arguments.add_workers(parser)
    parser.add_argument(
        "-k", "--keep-going", action="store_true", help="report bad files, write the rest, exit 1"
    )
    _arguments.add_json(parser)


def run(arguments: argparse.Namespace) -> Answer:
    found = _arguments.picked(arguments)
    return parquet.of_instructions(found, arguments.output, arguments.workers, arguments.keep_going)
