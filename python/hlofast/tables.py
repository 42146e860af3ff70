"""Instructions as rows: an Arrow table for one module, and a Parquet file for many."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from hlofast import bulk
from hlofast._core import Module, _columns
from hlofast._system import files as _files, paths as _paths, writing
from hlofast.dumps import DumpFolder, Stage
from hlofast.opening import reading

__all__ = ["to_arrow", "write_parquet"]

# Raised when a column is removed or changes its type or meaning, not when one is added.
_SCHEMA_VERSION = 1

_TEXT, _NUMBER, _TEXTS, _NUMBERS = "text", "number", "texts", "numbers"
_ORIGIN_COLUMNS = {"file": _TEXT, "module": _TEXT, "stage": _TEXT, "step": _NUMBER, "pass_name": _TEXT}
_COLUMNS = {
    "computation": _TEXT,
    "name": _TEXT,
    "opcode": _TEXT,
    "shape": _TEXT,
    "bytes": _NUMBER,
    "operands": _TEXTS,
    "sharding": _TEXT,
    "op_name": _TEXT,
    "source_file": _TEXT,
    "source_line": _NUMBER,
    "id": _NUMBER,
    "element_type": _TEXT,
    "dimensions": _NUMBERS,
    "padded_bytes": _NUMBER,
    "memory_space": _NUMBER,
    "executions": _NUMBER,
    "flops": _NUMBER,
    "bytes_accessed": _NUMBER,
    "fusion": _TEXT,
}
_OPTIONAL_TEXT = ("sharding", "op_name", "source_file")
# The columns that the core gives as ids, and the names that those stand for.
_REFERENCES = {"computation": "computation_names", "operands": "name", "fusion": "name"}
_CORE_COLUMNS = [*_COLUMNS, "computation_names"]
_Buffers = dict[str, dict[str, bytes]]

# How much of the core's buffers is made into a table at once.
_CONVERTED_BYTES = 1 << 20
# How much of Arrow's memory goes into one row group, each of which costs some kilobytes of metadata.
_ROW_GROUP_BYTES = 16 << 20


def _schema(with_origin: bool) -> Any:
    arrow = _files.optional_import("pyarrow", "arrow")
    text, number = arrow.large_string(), arrow.int64()
    types = {_TEXT: text, _NUMBER: number, _TEXTS: arrow.large_list(text), _NUMBERS: arrow.large_list(number)}
    columns = _ORIGIN_COLUMNS | _COLUMNS if with_origin else _COLUMNS
    fields = [(name, types[kind]) for name, kind in columns.items()]
    return arrow.schema(fields, {"hlofast.schema_version": str(_SCHEMA_VERSION)})


def _buffers(module: Module) -> _Buffers:
    return dict(zip(_CORE_COLUMNS, _columns(module, _CORE_COLUMNS), strict=True))


def _table(modules: list[_Buffers]) -> Any:
    """The rows of several modules. Arrow's cost for each call would dwarf that of one small module."""
    schema = _schema(with_origin=False)
    import pyarrow as arrow

    from hlofast._model import arrow as _arrow

    pieces = {name: [buffers[name] for buffers in modules] for name in _CORE_COLUMNS}
    columns = {
        name: _arrow.array(pieces[name], empty_is_null=name in _OPTIONAL_TEXT)
        for name in _COLUMNS
        if name not in _REFERENCES
    }
    # The core refers by id, and a table by name.
    for name, target in _REFERENCES.items():
        columns[name] = _arrow.looked_up(pieces[name], pieces[target])
    return arrow.Table.from_arrays([columns[name] for name in _COLUMNS], schema=schema)


def to_arrow(module: Module) -> Any:
    """A `pyarrow.Table` with one row per instruction. What the dump does not say is null."""
    return _table([_buffers(module)])


def write_parquet(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str],
    **options: Any,
) -> int:
    """Streams the instructions of many files, or of one folder, into a local Parquet file.

    Returns the number of rows. It takes the options of `hlofast.map`, with `on_error` "raise" or "skip".
    The file appears only once it is whole.
    """
    if options.get("on_error") == "return":
        raise ValueError("on_error is 'raise' or 'skip' here")
    _check_output(output)
    files = DumpFolder(paths) if isinstance(paths, str | os.PathLike) else list(paths)
    writing.check_is_no_input(output, [os.fspath(file) for file in files])
    stages = {os.fspath(file): file for file in files if isinstance(file, Stage)}
    read = partial(_read_contents, options.pop("strict", False))
    with closing(bulk.map_contents(read, files, **options)) as results:
        return _write((file._replace(path=_paths.shown(path)) for path, file in results), output, stages)


def write_modules(modules: Iterable[Module], output: str) -> int:
    """As `write_parquet`, for modules that are not each a file, such as those of a profile."""
    _check_output(output)
    return _write(map(_read, modules), output, {})


def _check_output(output: str | os.PathLike[str]) -> None:
    _files.optional_import("pyarrow", "arrow")
    if _paths.is_url(os.fspath(output)):
        raise ValueError(f"the output must be a local file, not {output}")


def _write(results: Iterable[_File], output: str | os.PathLike[str], stages: dict[str, Stage]) -> int:
    import pyarrow as arrow
    from pyarrow import parquet

    schema = _schema(with_origin=True)
    # A dictionary of values that seldom repeat is slower to write, and larger.
    repeating = [name for name in schema.names if name not in ("name", "operands", "id", "dimensions")]
    repeating += ["dimensions.list.element"]
    rows = 0
    with (
        writing.replacing(output) as stream,
        parquet.ParquetWriter(stream, schema, compression="zstd", use_dictionary=repeating) as writer,
    ):
        tables = (_with_origins(run, stages) for run in _runs(results, _CONVERTED_BYTES))
        for group in _runs(tables, _ROW_GROUP_BYTES):
            table = arrow.concat_tables(group)
            writer.write_table(table)
            rows += len(table)
    return rows


class _File(NamedTuple):
    """What a worker hands over: a table if the module is large, and else the buffers to make one from."""

    path: str
    module: str
    rows: int
    nbytes: int
    content: Any


def _read_contents(strict: bool, contents: reading.Contents) -> _File:
    return _read(reading.module_of(contents, strict))


def _read(module: Module) -> _File:
    buffers = _buffers(module)
    size = sum(len(data) for column in buffers.values() for data in column.values())
    content = _table([buffers]) if size >= _CONVERTED_BYTES else buffers
    return _File(module.path or "", module.name, len(module.instructions), size, content)


def _runs(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Neighbours whose `nbytes` together reach the size. An item that does so by itself stands alone."""
    run: list[Any] = []
    total = 0
    for item in items:
        own = item.nbytes
        if run and own >= size:
            yield run
            run, total = [], 0
        run.append(item)
        total += own
        if total >= size:
            yield run
            run, total = [], 0
    if run:
        yield run


def _with_origins(files: list[_File], stages: dict[str, Stage]) -> Any:
    import numpy as np
    import pyarrow as arrow

    schema, contents = _schema(with_origin=True), [file.content for file in files]
    table = _table(contents) if isinstance(contents[0], dict) else contents[0]
    origins = []
    for file in files:
        stage = stages.get(file.path) or Stage(file.path, file.module, file.module)
        origins.append(
            (_valid(file.path), _valid(stage.module), _valid(stage.name), stage.step, _valid(stage.pass_name))
        )
    file_of_row = arrow.array(np.repeat(np.arange(len(files)), [file.rows for file in files]))
    columns = zip(zip(*origins, strict=True), schema.types, strict=False)
    spread = [arrow.array(values, type_).take(file_of_row) for values, type_ in columns]
    return arrow.Table.from_arrays(spread + table.columns, schema=schema)


def _valid(name: str | None) -> str | None:
    """Part of a file's name as text that Arrow takes, which must be UTF-8."""
    return name.encode(errors="backslashreplace").decode() if name else None
