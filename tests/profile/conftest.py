"""Profiles to test on: those that a test writes, and the recorded ones in `corpus`."""

import tarfile

import pytest

import hlofast
from support import corpus


@pytest.fixture
def load(tmp_path):
    def load(data, *arguments, **options):
        (tmp_path / "host.xplane.pb").write_bytes(data)
        return hlofast.load_profile(tmp_path / "host.xplane.pb", *arguments, **options)

    return load


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    for name in ("profiles.tar.xz", "versions/recorded.tar.xz"):
        with tarfile.open(corpus.OWN / name) as archive:
            archive.extractall(folder, filter="data")
    return folder
