"""What some tests need from outside the project. A missing need skips the test, or fails it in CI."""

import importlib.metadata
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
JAXLIB_VERSION = "0.12.1"


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative=""):
    """A path in the shared corpus. Call it inside a test, so that its absence shows per test."""
    path = SHARED / relative
    if not path.exists():
        missing(f"needs ../shared/{relative}")
    return path


def shared_files(pattern):
    """Paths to parametrize over, relative to the corpus; without it, one that `shared` reports missing."""
    return sorted(path.relative_to(SHARED).as_posix() for path in SHARED.glob(pattern)) or [pattern]


def jaxlib():
    """Requires the reference version of jaxlib."""
    try:
        found = importlib.metadata.version("jaxlib")
    except importlib.metadata.PackageNotFoundError:
        found = None
    if found != JAXLIB_VERSION:
        missing(f"needs jaxlib {JAXLIB_VERSION}, which needs Python 3.12 or later")
