"""Instructions as rows: an Arrow table for one module, and Parquet for many."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from typing import IO, Any, NamedTuple

from hlofast import bulk
from hlofast._core import Module, _Columns
from hlofast._model.notes import Note, add_note, collecting_notes
from hlofast._system import cores, files as _files, parquet_joining, paths as _paths, pools, writing
from hlofast.dumps import DumpFolder, Stage
from hlofast.opening import reading

__all__ = ["to_arrow", "write_dataset", "write_parquet"]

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
# In the core, the columns of these three names have ids.
_BY_NAME = {"computation": "computation_name", "operands": "operand_names", "fusion": "fusion_name"}
_CORE_COLUMNS = [_BY_NAME.get(name, name) for name in _COLUMNS]
_Path = str | os.PathLike[str]
_Paths = Iterable[_Path] | _Path

# How much of the core's buffers goes into one row group, each of which costs some kilobytes of metadata.
_ROW_GROUP_BYTES = 16 << 20
# A dictionary of values that seldom repeat is slower to write, and larger.
_SELDOM_REPEATED = ("name", "operands", "id", "dimensions")
# A part of a dataset has at most this many files, so that work is shared out evenly.
_FILES_PER_PART = 256


def _schema(with_origin: bool) -> Any:
    arrow = _files.optional_import("pyarrow", "arrow")
    text, number = arrow.large_string(), arrow.int64()
    types = {_TEXT: text, _NUMBER: number, _TEXTS: arrow.large_list(text), _NUMBERS: arrow.large_list(number)}
    columns = _ORIGIN_COLUMNS | _COLUMNS if with_origin else _COLUMNS
    fields = [(name, types[kind]) for name, kind in columns.items()]
    return arrow.schema(fields, {"hlofast.schema_version": str(_SCHEMA_VERSION)})


def to_arrow(module: Module) -> Any:
    """A `pyarrow.Table` with one row per instruction. What the dump does not say is null."""
    schema = _schema(with_origin=False)
    import pyarrow as arrow

    from hlofast._model.arrow import arrays

    return arrow.table(arrays([_Columns.of(module, _CORE_COLUMNS)]), schema.names).cast(schema)


def write_parquet(paths: _Paths, output: str | os.PathLike[str], **options: Any) -> int:
    """Streams the instructions of many files, or of one folder, into a local Parquet file.

    Returns the number of rows. It takes the options of `hlofast.map`, with `on_error` "raise" or "skip".
    The file appears only once it is whole.
    """
    _check_output(output)
    files = _listed(paths, options)
    writing.check_is_no_input(output, [os.fspath(file) for file in files])
    with writing.replacing(output) as stream:
        return _write_files(files, stream, **options)


def write_dataset(
    paths: _Paths,
    output: str | os.PathLike[str],
    *,
    executor: Any = None,
    workers: int | None = None,
    **options: Any,
) -> int:
    """As `write_parquet`, into a new folder or fsspec URL in which each worker writes its own parts.

    `executor` is a Dask client or any `concurrent.futures.Executor`, and `workers` its size. No rows pass
    through the caller. `options` are `on_error` and `strict`. The file `_SUCCESS` is written last.
    """
    _files.optional_import("pyarrow", "arrow")
    if unknown := options.keys() - {"on_error", "strict"}:
        raise TypeError(f"write_dataset has no option {min(unknown)!r}")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    if hasattr(executor, "get_executor"):
        workers, executor = workers or sum(executor.nthreads().values()), executor.get_executor(pure=False)
    files, count = _listed(paths, options), workers or cores.count()
    folder = os.fspath(output) if _paths.is_url(os.fspath(output)) else os.path.abspath(output)
    writing.make_empty_folder(folder)
    size = min(len(files) // (2 * count) + 1, _FILES_PER_PART)
    batches = [files[start : start + size] for start in range(0, len(files), size)] or [[]]
    parts = [(_paths.joined(folder, f"part-{at:06}.parquet"), batch) for at, batch in enumerate(batches)]
    rows = 0
    with nullcontext(executor) if executor else pools.threads(count) as pool:
        for written, notes in pools.in_order(pool, partial(_write_part, options), parts, 2 * count):
            rows += written
            for note in notes:
                add_note(note, bulk.SkippedFileWarning)
    with writing.creating(_paths.joined(folder, "_SUCCESS")):
        return rows


def write_modules(modules: Iterable[Module], output: str) -> int:
    """As `write_parquet`, for modules that are not each a file, such as those of a profile."""
    _check_output(output)
    with writing.replacing(output) as stream:
        return _write(((_stage(each.path or "", each.name), _read(each)) for each in modules), stream, 1)


def _check_output(output: str | os.PathLike[str]) -> None:
    _files.optional_import("pyarrow", "arrow")
    if _paths.is_url(os.fspath(output)):
        raise ValueError(f"the output must be a local file, not {output}; write_dataset takes a URL")


def _listed(paths: _Paths, options: dict[str, Any]) -> list[_Path]:
    if options.get("on_error", "raise") not in ("raise", "skip"):
        raise ValueError("on_error is 'raise' or 'skip' here")
    return list(DumpFolder(paths) if isinstance(paths, str | os.PathLike) else paths)


class _Rows(NamedTuple):
    """The instructions of one module, which all the files with its bytes share."""

    module: str
    length: int
    columns: _Columns


_File = tuple[Stage, _Rows]


def _read(module: Module) -> _Rows:
    return _Rows(module.name, len(module.instructions), _Columns.of(module, _CORE_COLUMNS))


def _read_contents(strict: bool, contents: reading.Contents) -> _Rows:
    return _read(reading.module_of(contents, strict))


def _stage(path: str, module: str) -> Stage:
    return Stage(path, module, module)


def _write_part(options: dict[str, Any], part: tuple[str, list[_Path]]) -> tuple[int, list[Note]]:
    with collecting_notes() as notes, writing.creating(part[0]) as stream:
        rows = _write_files(part[1], stream, workers=1, progress=False, **options)
    return rows, notes


def _write_files(files: list[_Path], stream: IO[bytes], strict: bool = False, **options: Any) -> int:
    stages = {os.fspath(file): file for file in files if isinstance(file, Stage)}
    with closing(bulk.map_contents(partial(_read_contents, strict), files, **options)) as results:
        read: Iterable[tuple[str, Any]] = results
        staged = ((stages.get(path) or _stage(path, rows.module), rows) for path, rows in read)
        return _write(staged, stream, min(options.get("workers") or cores.count(), cores.count()))


def _write(files: Iterable[_File], stream: IO[bytes], workers: int) -> int:
    """Row groups are encoded on threads, and the caller's only copies their bytes."""
    empty = _encoded(_schema(with_origin=True).empty_table())
    if workers == 1:
        return parquet_joining.join(empty, map(_row_group, _runs(files)), stream)
    with pools.threads(workers) as pool:
        return parquet_joining.join(
            empty, pools.in_order(pool, _row_group, _runs(files), workers + 1), stream
        )


def _runs(files: Iterable[_File]) -> Iterator[list[_File]]:
    """Neighbours that together fill a row group."""
    run: list[_File] = []
    total = 0
    for file in files:
        run.append(file)
        total += file[1].columns.nbytes
        if total >= _ROW_GROUP_BYTES:
            yield run
            run, total = [], 0
    if run:
        yield run


def _row_group(files: list[_File]) -> bytes:
    """As a Parquet file of its own."""
    import pyarrow as arrow

    from hlofast._model.arrow import arrays, repeated

    origins = [
        (
            _valid(_paths.shown(os.fspath(each))),
            _valid(each.module),
            _valid(each.name),
            each.step,
            _valid(each.pass_name),
        )
        for each, _ in files
    ]
    lengths = [rows.length for _, rows in files]
    of_files = [
        repeated(values, lengths, is_text=kind == _TEXT)
        for kind, values in zip(_ORIGIN_COLUMNS.values(), zip(*origins, strict=True), strict=True)
    ]
    of_instructions = arrays([rows.columns for _, rows in files])
    return _encoded(arrow.table(of_files + of_instructions, [*_ORIGIN_COLUMNS, *_COLUMNS]))


def _encoded(table: Any) -> bytes:
    """Only the columns about a row's file have statistics, by which readers skip row groups."""
    from pyarrow import parquet

    repeating = [name for name in table.column_names if name not in _SELDOM_REPEATED]
    options = {
        "use_dictionary": [*repeating, "dimensions.list.element"],
        "write_statistics": [*_ORIGIN_COLUMNS],
        "write_batch_size": 1 << 14,
    }
    file = io.BytesIO()
    # The joined file takes Arrow's schema from the part that has no rows.
    parquet.write_table(table, file, compression="zstd", store_schema=not len(table), **options)
    return file.getvalue()


def _valid(name: str | None) -> str | None:
    """Part of a file's name as text that Arrow takes, which must be UTF-8."""
    return name.encode(errors="backslashreplace").decode() if name else None
