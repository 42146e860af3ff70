"""Zip and tar archives, read in place as folders. Nothing in one is ever written under its own name."""

from __future__ import annotations

import io
import lzma
import posixpath
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from typing import IO

from hlofast._errors import ParseError
from hlofast._system import compression

# A compressed tar has no index, so it is unpacked into one nameless file, and may be this large there.
MAX_UNPACKED_BYTES = 64 << 30
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    UnicodeError,
)


class Archive:
    """Takes over the stream. `sizes` has each regular file under its path in the archive."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._members: dict[str, zipfile.ZipInfo | tarfile.TarInfo] = {}
        self.sizes: dict[str, int] = {}
        weakref.finalize(self, stream.close)
        start = stream.read(16)
        stream.seek(0)
        try:
            if start.startswith(b"PK"):
                self._zip = zipfile.ZipFile(stream)
                for entry in self._zip.infolist():
                    self._check_entry(entry)
                    if not entry.is_dir():
                        self._add(entry.filename.replace("\\", "/"), entry, entry.file_size)
            else:
                self._index_tar(self._unpacked(stream, compression.suffix_of(start)))
        except _DAMAGE as error:
            raise ParseError(f"damaged archive: {error}", path=name) from None

    def _check_entry(self, entry: zipfile.ZipInfo) -> None:
        """A zip's directory has no checksum, so damage to it would rename or hide files silently."""
        if b"PK\x01\x02" in entry.comment + entry.extra:
            raise zipfile.BadZipFile("an entry of its directory runs into the next")
        # Opening holds the name against that in the file's own header.
        self._zip.open(entry).close()

    def _add(self, name: str, entry: zipfile.ZipInfo | tarfile.TarInfo, size: int) -> None:
        self._members[_within(name)], self.sizes[_within(name)] = entry, size

    def _unpacked(self, stream: IO[bytes], suffix: str) -> IO[bytes]:
        if not suffix:
            return stream
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with compression.decompressing(stream, suffix, self._name) as plain:
            while chunk := plain.read(1 << 22):
                if copy.tell() > MAX_UNPACKED_BYTES:
                    raise ParseError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes", path=self._name)
                copy.write(chunk)
        copy.seek(0)
        return copy

    def _index_tar(self, stream: IO[bytes]) -> None:
        self._tar = tarfile.open(fileobj=stream, mode="r:")  # noqa: SIM115
        for entry in self._tar:
            # Tar stores a second name for one file as a hard link.
            target = self._members.get(_within(entry.linkname)) if entry.islnk() else entry
            if isinstance(target, tarfile.TarInfo) and target.isfile():
                self._add(entry.name, target, target.size)
        # The library takes a header that is cut off or garbled for the end.
        stream.seek(self._tar.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short")

    def open(self, name: str) -> IO[bytes]:
        entry = self._members[name]
        try:
            with self._lock:
                if isinstance(entry, zipfile.ZipInfo):
                    with self._zip.open(entry) as member:
                        return io.BytesIO(member.read(entry.file_size + 1))
                return io.BytesIO((self._tar.extractfile(entry) or io.BytesIO()).read())
        except _DAMAGE as error:
            raise ParseError(f"damaged archive: {name}: {error}", path=self._name) from None


def _within(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")
