"""Writes a local file whole or not at all, and never over what it is made from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from hlofast._system import compression, files, paths

_MAX_LINKS = 40


def is_among(output: str | os.PathLike[str], inputs: Iterable[str]) -> bool:
    """Whether writing `output` would replace one of these files, or the archive that holds one."""
    if output == "-" or not os.path.isfile(output):
        return False
    written = os.stat(output)
    holders = {files.local_file(path) for path in inputs}
    return any(holder and os.path.samestat(written, os.stat(holder)) for holder in holders)


def is_same(output: str, path: str) -> bool:
    """Whether it is that very file, and not an archive around it."""
    local = path.removeprefix("file://")
    return os.path.isfile(local) and os.path.samefile(output, local)


def check_is_no_input(output: str | os.PathLike[str], inputs: Iterable[str]) -> None:
    if is_among(output, inputs):
        name = paths.shown(os.fspath(output))
        raise ValueError(f"{name} is part of the input, which would be lost; write to another file")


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


def make_empty_folder(path: str) -> None:
    """For a path or a URL. What is already in it is never removed."""
    if paths.is_url(path):
        filesystem, inner = files.filesystem_of(path)
        filesystem.makedirs(inner, exist_ok=True)
        held = filesystem.find(inner)
    else:
        os.makedirs(path, exist_ok=True)
        held = os.listdir(path)
    if held:
        raise FileExistsError(f"{path} is not empty, and its files would be taken for parts of the dataset")


@contextmanager
def creating(path: str) -> Iterator[IO[bytes]]:
    """As `replacing`, for a URL too. Its bytes are sent once they are all there."""
    if not paths.is_url(path):
        with replacing(path) as stream:
            yield stream
        return
    import shutil
    import tempfile

    filesystem, inner = files.filesystem_of(path)
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        with filesystem.open(inner, "wb") as remote:
            shutil.copyfileobj(draft, remote)


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Compressed if its name ends in .gz, .xz, .bz2 or .zst."""
    if suffix := compression.split_suffix(os.fspath(path))[1]:
        data = compression.compressed(data, suffix)
    with replacing(path) as stream:
        stream.write(data)
