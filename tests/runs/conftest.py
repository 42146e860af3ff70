"""The folders of `corpus/runs.tar.xz`, unpacked."""

import tarfile

import pytest

from support import corpus, needs


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """A copy of each test's own, which is also the working folder, so that paths are short and the same."""
    with tarfile.open(corpus.OWN / "runs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "runs"
    (folder / "examples").symlink_to(needs.ROOT / "examples")
    (folder / "corpus").symlink_to(corpus.OWN)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "80")
    return folder
