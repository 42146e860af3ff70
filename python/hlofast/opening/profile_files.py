"""Finds the profiles in a folder, which JAX writes as `plugins/profile/TIME/HOST.xplane.pb`."""

from __future__ import annotations

import os

from hlofast._system import files, paths
from hlofast.opening.formats import PROFILE_SUFFIX

# One more than JAX's own, for a log folder with a subfolder for each experiment.
_DEPTH = 5


def runs_in(folder: str) -> dict[str, list[str]]:
    """The files of each subfolder that has any, one for each host. The newest subfolder is last."""
    runs: dict[str, dict[str, str]] = {}
    for name, path in sorted(files.list_files(folder, _DEPTH).items()):
        plain = paths.split_compression(name)[0]
        if plain.endswith(PROFILE_SUFFIX):
            # A compressed copy beside a file is not another host.
            runs.setdefault(name.rpartition("/")[0], {}).setdefault(plain, os.fspath(path))
    return {run: list(runs[run].values()) for run in sorted(runs, key=lambda run: run.split("/")[::-1])}
