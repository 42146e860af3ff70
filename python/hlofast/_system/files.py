"""Reads and writes whole files: local or remote, plain or compressed."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager

from hlofast._errors import ParseError
from hlofast._system.paths import is_url, joined, shown, split_compression

# Importing typing would take longer than the rest of `import hlofast`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from io import BufferedIOBase
    from pathlib import Path
    from types import ModuleType
    from typing import IO

MAX_BYTES = (1 << 31) - 1
_CHUNK = 1 << 24
# The first bytes of each kind of archive, and the library that opens it.
_ARCHIVES = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma"}
_MAX_LINKS = 40


def is_folder(path: str) -> bool:
    if not is_url(path):
        return os.path.isdir(path)
    filesystem, inner = optional_import("fsspec", "remote").url_to_fs(path)
    return bool(filesystem.isdir(inner))


def list_files(folder: str, depth: int | None) -> dict[str, Path | str]:
    """Each file's path under the folder, and the path or URL to read it from. Depth 1 has no subfolders."""
    if is_url(folder):
        filesystem, root = optional_import("fsspec", "remote").url_to_fs(folder)
        if root.strip("/") and filesystem.info(root)["type"] != "directory":
            raise NotADirectoryError(f"{folder} is not a folder")
        names = [name[len(root) :].lstrip("/") for name in filesystem.find(root, depth)]
        return {name: joined(folder, name) for name in names}
    from pathlib import Path

    files: dict[str, Path | str] = {}
    pending = [""]
    while pending:
        under = pending.pop()
        with os.scandir(os.path.join(folder, under) if under else folder) as entries:
            for entry in entries:
                if entry.is_file():
                    files[under + entry.name] = Path(entry.path)
                elif (
                    entry.is_dir(follow_symlinks=False)
                    and (depth is None or under.count("/") + 1 < depth)
                    and os.access(entry, os.R_OK)
                ):
                    pending.append(f"{under}{entry.name}/")
    return files


def optional_import(name: str, extra: str) -> ModuleType:
    """Imports a package that comes with one of hlofast's extras."""
    import importlib

    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {error.name}: pip install 'hlofast[{extra}]'") from error


@contextmanager
def _open(path: str) -> Iterator[IO[bytes]]:
    if not is_url(path):
        with open(path, "rb") as stream:
            yield stream
        return
    # Not fsspec.open, which takes the brackets and stars in a file's name for a pattern. An archive stays
    # open only for as long as its filesystem is held.
    filesystem, inner = optional_import("fsspec", "remote").url_to_fs(path)
    try:
        remote = filesystem.open(inner, "rb")
    except KeyError:
        raise FileNotFoundError(path) from None
    with remote:
        yield remote


def read(path: str) -> bytes:
    """The decompressed contents of a file, of a URL, or of standard input for `-`."""
    if path == "-":
        if sys.stdin is None:
            raise OSError("standard input is closed")
        return _decompressed(_read_stream(sys.stdin.buffer, path), path)
    with _open(path) as stream:
        if is_url(path) or not os.path.isfile(path):
            return _decompressed(_read_stream(stream, path), path)
        _check_size(os.path.getsize(path), path)
        return _decompressed(stream.read(), path)


def read_start(path: str, length: int) -> bytes:
    """The first bytes that `read` would give."""
    with _open(path) as stream:
        return _decompressed(stream.read(max(length, 1 << 12)), path, length)[:length]


def _decompressed(data: bytes, path: str, length: int | None = None) -> bytes:
    library = next((name for start, name in _ARCHIVES.items() if data.startswith(start)), None)
    if library is None:
        return data
    import importlib
    import io
    import lzma
    import zlib

    try:
        with importlib.import_module(library).open(io.BytesIO(data)) as stream:
            return _read_stream(stream, path) if length is None else bytes(stream.read(length))
    except (OSError, lzma.LZMAError, zlib.error, EOFError) as error:
        suffix = ".gz" if library == "gzip" else ".xz"
        raise ParseError(f"damaged {suffix} archive: {error}", path=shown(path)) from None


def _read_stream(stream: IO[bytes] | BufferedIOBase, path: str) -> bytes:
    """Everything in a stream of unknown length, stopping as soon as it passes the limit."""
    from io import BytesIO

    data = BytesIO()
    while chunk := stream.read(_CHUNK):
        _check_size(data.tell() + len(chunk), path)
        data.write(chunk)
    return data.getvalue()


def _check_size(size: int, path: str) -> None:
    if size > MAX_BYTES:
        raise ParseError(f"the input is larger than the limit of {MAX_BYTES:,} bytes", path=shown(path))


def _descriptor(path: str) -> int | None:
    """The open file of this process that a path such as /dev/stdout leads to."""
    own = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")}
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in own and os.path.lexists(path):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose bytes become `path` all at once, and only if the block ends without an error."""
    descriptor = _descriptor(os.fspath(path))
    if descriptor is not None or (os.path.exists(path) and not os.path.isfile(path)):
        # A pipe or a device must be written to and not replaced. So must a stream that the shell has opened,
        # perhaps to append to a file.
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".hlofast-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            yield stream
        os.replace(draft, target)
    except OSError as error:
        if error.filename == draft:
            error.filename = os.fspath(path)
        raise
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Writes a local file all at once or not at all, compressed if its name ends in .gz or .xz."""
    compression = split_compression(os.fspath(path))[1]
    if compression:
        import gzip
        import lzma

        data = gzip.compress(data, mtime=0) if compression == ".gz" else lzma.compress(data)
    with replacing(path) as stream:
        stream.write(data)
