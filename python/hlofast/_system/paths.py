"""Paths and fsspec URLs, chained ones such as `zip://dump::gs://bucket/dump.zip` too."""

from __future__ import annotations

import os


def is_url(path: str) -> bool:
    return "://" in path


def split_chain(path: str) -> tuple[str, str]:
    """The part that names the file itself, and the `::...` that says what holds it."""
    own, mark, holder = path.partition("::") if is_url(path) else (path, "", "")
    # Before the first ::, there may be only a protocol, as in simplecache::gs://bucket/file.
    return (own, mark + holder) if is_url(own) else (path, "")


def extended(path: str, ending: str) -> str:
    own, holder = split_chain(path)
    return own + ending + holder


def joined(folder: str, name: str) -> str:
    return extended(folder, name if split_chain(folder)[0].endswith("/") else f"/{name}")


def file_name(path: str) -> str:
    return os.path.basename(split_chain(path)[0])


def parent(path: str) -> str:
    own, holder = split_chain(path)
    if is_url(own):
        protocol, _, inner = own.partition("://")
        return f"{protocol}://{inner.rpartition('/')[0]}{holder}"
    return os.path.dirname(own) or "."


def shown(path: str) -> str:
    """A path for messages, with escapes for the bytes of a name that are not UTF-8."""
    return (
        "<stdin>" if path == "-" else path.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )
