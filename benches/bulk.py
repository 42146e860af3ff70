"""Bulk work on a folder of 1 GB, on one core and on two."""

import itertools
import operator
import sys
import tempfile
import time
from pathlib import Path

from page import times
from timing import on_cores, python

LAUNCHER = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True)"
JOBS = {"load_many": "`load_many`", "table": "`write_parquet`", "map": "`map` of `collectives`, in processes"}


def work(job, folder, workers):
    """Runs in a process of its own, so that its peak memory is that of this job alone."""
    import resource

    import hlofast
    from hlofast import tables

    start = time.perf_counter()
    if job == "load_many":
        sum(len(module.instructions) for module in hlofast.load_many(folder, workers=workers, progress=False))
    elif job == "table":
        tables.write_parquet(folder, Path(folder, "out.parquet"), workers=workers, progress=False)
    else:
        sum(hlofast.map(collective_bytes, folder, workers=workers, processes=True, progress=False))
    seconds = time.perf_counter() - start
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def collective_bytes(module):
    from hlofast import analysis

    return sum(map(operator.attrgetter("bytes"), analysis.collectives(module)))


def fill(folder, dumps, size):
    """Links the large dumps into a folder until it holds `size` bytes."""
    folder.mkdir()
    for i, dump in enumerate(itertools.cycle(dumps)):
        (folder / f"module_{i:04}.m.before_optimizations.txt").symlink_to(dump)
        size -= dump.stat().st_size
        if size <= 0:
            return folder


def run(job, folder, workers):
    """Seconds and peak MiB. A small process stands between, or the job would inherit this process's peak."""
    with on_cores(workers):
        return tuple(map(float, python("-c", LAUNCHER, __file__, job, folder, workers).split()))


def measure(inputs):
    table = [("A folder of 1 GB", "One core, s", "Two, s", "Gain", "Peak MiB", "Peak MiB on 0.25 GB")]
    with tempfile.TemporaryDirectory() as scratch:
        small = fill(Path(scratch, "small"), inputs.benchmark, 0.25e9)
        large = fill(Path(scratch, "large"), inputs.benchmark, 1e9)
        for job, name in JOBS.items():
            rounds = [[run(job, large, workers) for workers in (1, 2)] for _ in range(3)]
            (one, _), (two, peak) = map(min, zip(*rounds, strict=True))
            peaks = f"{peak:.0f}", f"{run(job, small, 2)[1]:.0f}"
            table.append((name, f"{one:.2f}", f"{two:.2f}", times(one / two), *peaks))
    return [table]


if __name__ == "__main__":
    work(sys.argv[1], sys.argv[2], int(sys.argv[3]))
