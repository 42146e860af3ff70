"""Whole processes: importing, and each command."""

import itertools

from page import times
from timing import process_seconds, python

PEER = ("-c", "import jaxlib._hlo")


def import_seconds(package):
    probe = f"import time; start = time.perf_counter(); import {package}; print(time.perf_counter() - start)"
    return min(float(python("-c", probe)) for _ in range(10))


def starting_up(_):
    ours, theirs = import_seconds("hlofast"), import_seconds("jaxlib._hlo")
    row = ("Import", f"{ours * 1e3:.1f}", f"{theirs * 1e3:.0f}", times(theirs / ours))
    return [[("", "`hlofast`, ms", "`jaxlib._hlo`, ms", "Ratio"), row]]


def measure(inputs):
    dumps = inputs.benchmark[:7]
    jobs = {command: [[dump] for dump in dumps] for command in ("stats", "collectives", "top", "flops")}
    # The two dumps of a model differ in the number of their hosts.
    jobs["diff"] = [
        pair for pair in itertools.combinations(dumps, 2) if pair[0].stem[:-3] == pair[1].stem[:-3]
    ]
    jobs["memory"] = jobs["lint"] = [inputs.optimised[:1]]
    runs = [PEER, *(("-m", "hlofast", command, *files) for command in jobs for files in jobs[command])]
    # They take turns, so that a busy spell spoils no more than one round of each.
    rounds = [[process_seconds(*run) for run in runs] for _ in range(5)]
    peer, *ours = map(min, zip(*rounds, strict=True))
    slowest = {}
    for (_, _, command, *_), seconds in zip(runs[1:], ours, strict=True):
        slowest[command] = max(seconds, slowest.get(command, 0))
    rows = [(f"`{command}`", f"{each * 1e3:.0f}", times(each / peer)) for command, each in slowest.items()]
    return [[("Command", "ms", "Against a process that only imports `jaxlib._hlo`"), *rows]]
