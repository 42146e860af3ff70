"""Whole folders: `grep`, `history` and Parquet on the stages between passes, and `hosts` on many copies."""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hlofast
from bulk import fill
from hlofast import tables
from page import times
from timing import best, on_cores, once, one_core, race

PATTERN, WORD, HOSTS = "convert(all-gather)", "all-gather", 256


def unpacked(folder, scratch):
    """Only the stages, so that ripgrep reads the same files."""
    scratch.mkdir()
    for stage in hlofast.DumpFolder(folder):
        if ".txt" in stage.path.suffixes:
            (scratch / f"{stage.path.name.partition('.txt')[0]}.txt").write_text(stage.load().text)
    return scratch


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def process(*words):
    def run(_):
        done = subprocess.run(list(map(str, words)), stdout=subprocess.DEVNULL)
        assert done.returncode in (0, 1), words

    return run


def passes(folder, scratch):
    from jaxlib import _hlo

    def parse_each(_):
        for path in folder.iterdir():
            _hlo.hlo_module_from_text(path.read_text())

    name = hlofast.DumpFolder(folder)[-1].load().match("dot")[0].name
    jobs = {
        "`grep`": lambda _: hlofast.open(folder).grep(PATTERN, workers=1),
        "`history`": lambda _: hlofast.open(folder).history(name),
        "`write_parquet`": lambda _: tables.write_parquet(folder, scratch / "out", workers=1, progress=False),
    }
    table = [("A folder of passes, in CPU time", "ms", "jaxlib parsing each stage, ms", "Ratio")]
    for title, job in jobs.items():
        ours, theirs = race((job, lambda: None), (parse_each, lambda: None), rounds=3)
        table.append((title, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", times(theirs / ours)))
    return table


def beside_ripgrep(folder):
    commands = {f"hlofast grep -c '{PATTERN}'": [sys.executable, "-m", "hlofast", "grep", "-cj1", PATTERN]}
    if shutil.which("rg"):
        commands[f"rg -c {WORD}"] = ["rg", "-cj1", WORD]
    seconds = {
        title: best(process(*words, folder), 5, clock=children_seconds) for title, words in commands.items()
    }
    rows = [(f"`{title}`", f"{each * 1e3:.0f}") for title, each in seconds.items()]
    return [("The same folder, as a whole process", "CPU ms"), *rows]


def second_core(dumps, scratch):
    folder = fill(scratch / "large", dumps, 1e9)
    table = [("1 GB, by the wall clock", "One core, s", "Two, s", "Gain")]
    for command, *words in (("grep", "-q", PATTERN, folder), ("table", folder, "-o", scratch / "out")):
        job = process(sys.executable, "-m", "hlofast", command, *words)

        def seconds(cores, job=job):
            with on_cores(cores):
                return once(job, clock=time.perf_counter)

        one, two = map(min, zip(*((seconds(1), seconds(2)) for _ in range(4)), strict=True))
        table.append((f"`{command}`", f"{one:.2f}", f"{two:.2f}", times(one / two)))
    return table


def hosts(dump, scratch):
    """Each host has its sources under another path, and the last has another collective."""
    text = hlofast.load(dump).text
    for number in range(HOSTS):
        own = text.replace('FileNames\n1 "', f'FileNames\n1 "/host{number}/', 1)
        if number == HOSTS - 1:
            own = own.replace("use_global_device_ids=true", "use_global_device_ids=false", 1)
        (folder := scratch / "hosts" / f"host{number}").mkdir(parents=True)
        (folder / f"module_{number:04}.jit_step.after_optimizations.txt").write_text(own)
    job = process(sys.executable, "-m", "hlofast", "hosts", *(scratch / "hosts").iterdir())
    return [("", "CPU s"), (f"`hosts` on {HOSTS} folders", f"{best(job, 3, clock=children_seconds):.2f}")]


def measure(inputs):
    with tempfile.TemporaryDirectory() as name, one_core():
        scratch = Path(name)
        folder = unpacked(inputs.passes, scratch / "passes")
        return [
            passes(folder, scratch),
            beside_ripgrep(folder),
            second_core(inputs.benchmark, scratch),
            hosts(hlofast.DumpFolder(folder)[-1], scratch),
        ]
