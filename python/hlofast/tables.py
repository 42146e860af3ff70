"""Instructions as rows: an Arrow table for one module, and a Parquet file for many."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from hlofast import _files, bulk
from hlofast._core import Module
from hlofast.dumps import DumpFolder, Stage

__all__ = ["SCHEMA_VERSION", "to_arrow", "write_parquet"]

# Raised when a column is removed or changes its type or meaning, not when one is added.
SCHEMA_VERSION = 1

_COLUMNS = (
    "computation",
    "name",
    "opcode",
    "shape",
    "bytes",
    "operands",
    "sharding",
    "op_name",
    "source_file",
    "source_line",
)
_OPTIONAL_TEXT = ("sharding", "op_name", "source_file")


def _schema(with_origin: bool) -> Any:
    arrow = _files.optional_import("pyarrow", "arrow")
    text, number = arrow.large_string(), arrow.int64()
    types = {"bytes": number, "source_line": number, "step": number, "operands": arrow.large_list(text)}
    names = ("file", "module", "stage", "step", "pass_name", *_COLUMNS) if with_origin else _COLUMNS
    return arrow.schema(
        [(name, types.get(name, text)) for name in names], {"hlofast.schema_version": str(SCHEMA_VERSION)}
    )


def to_arrow(module: Module) -> Any:
    """A `pyarrow.Table` with one row per instruction. What the dump does not say is null."""
    schema = _schema(with_origin=False)
    import pyarrow as arrow
    from pyarrow import compute

    def array(kind: Any, buffers: tuple[bytes, ...], children: list[Any] | None = None) -> Any:
        length = len(buffers[0]) // 8 - (kind != arrow.int64())
        return arrow.Array.from_buffers(
            kind, length, [None, *map(arrow.py_buffer, buffers)], children=children
        )

    raw, columns = module._columns(), []
    for name, kind in zip(schema.names, schema.types, strict=True):
        if name == "operands":
            column = array(kind, raw[name][:1], [array(kind.value_type, raw[name][1:])])
        else:
            column = array(kind, raw[name])
        if kind == arrow.int64() or name in _OPTIONAL_TEXT:
            absent = compute.equal(column, "" if name in _OPTIONAL_TEXT else -1)
            column = compute.if_else(absent, arrow.scalar(None, kind), column)
        columns.append(column)
    return arrow.Table.from_arrays(columns, schema=schema)


def write_parquet(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str],
    **options: Any,
) -> int:
    """Streams the instructions of many files, or of one folder, into a local Parquet file.

    Returns the number of rows. It takes the options of `hlofast.map`, with `on_error` "raise" or "skip".
    The file appears only once it is whole.
    """
    schema = _schema(with_origin=True)
    import pyarrow as arrow
    from pyarrow import parquet

    if options.get("on_error") == "return":
        raise ValueError("on_error is 'raise' or 'skip' here")
    if _files.is_url(os.fspath(output)):
        raise ValueError(f"the output must be a local file, not {output}")
    files = DumpFolder(paths) if isinstance(paths, str | os.PathLike) else list(paths)
    stages = {os.fspath(file): file for file in files if isinstance(file, Stage)}
    rows = 0
    with (
        _files.replacing(output) as stream,
        parquet.ParquetWriter(stream, schema, compression="zstd") as writer,
        closing(bulk.map(_rows, files, **options)) as results,
    ):
        for path, name, table in results:
            stage = stages.get(path) or Stage(path, name, name)
            origin = (
                _valid(path),
                _valid(stage.module),
                _valid(stage.name),
                stage.step,
                _valid(stage.pass_name),
            )
            constants = [
                arrow.repeat(arrow.scalar(*pair), len(table))
                for pair in zip(origin, schema.types, strict=False)
            ]
            writer.write_table(arrow.Table.from_arrays(constants + table.columns, schema=schema))
            rows += len(table)
    return rows


def _rows(module: Module) -> tuple[str, str, Any]:
    return module.path or "", module.name, to_arrow(module)


def _valid(name: str | None) -> str | None:
    """Part of a file's name as text that Arrow takes, which must be UTF-8."""
    return name.encode(errors="backslashreplace").decode() if name else None
