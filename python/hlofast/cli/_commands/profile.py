"""`hlofast profile`: where the time goes, or what got slower."""

from __future__ import annotations

import argparse
import os

from hlofast import profile
from hlofast._system import files
from hlofast.cli import _input, _output, _profile_json, _profile_text
from hlofast.cli._units import parse_rate, plural

EXAMPLE = """\
hlofast profile examples/train_step.xplane.pb --by source
hlofast profile /tmp/trace_before /tmp/trace_after"""

_OF_OPS = ("instruction", "kind", "scope", "source", "module")
_OTHERS = ("step", "device", "kernel")


def configure(parser: argparse.ArgumentParser) -> None:
    about = "an .xplane.pb file, or the folder given to jax.profiler.trace; a path, an fsspec URL, or -"
    parser.add_argument("file", metavar="PROFILE", help=about)
    parser.add_argument("after", metavar="AFTER", nargs="?", help="a second profile: show what got slower")
    about = "what a row is (default: instruction); kernel lists the time that has no instruction"
    parser.add_argument("--by", choices=_OF_OPS + _OTHERS, help=about)
    parser.add_argument("--depth", type=int, metavar="N", help="keep only the first N parts of a scope")
    parser.add_argument("-m", "--module", help="only the rows of this program id, name or part of a name")
    about = "a dump file or folder with the modules that the profile lacks; may be repeated"
    parser.add_argument("--dump", action="append", metavar="PATH", help=about)
    about = "one device's peak FLOP/s, such as 989T (default: what the profile states)"
    parser.add_argument("--peak-flops", type=parse_rate, metavar="RATE", help=about)
    about = "one device's peak bytes/s, such as 3.35T (default: what the profile states)"
    parser.add_argument("--peak-bandwidth", type=parse_rate, metavar="RATE", help=about)
    about = "write a row for each instruction to this Parquet file, and show no table"
    parser.add_argument("-o", "--output", metavar="FILE", help=about)
    _input.add_limit(parser, 15)
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    peaks = {"peak_flops": arguments.peak_flops, "peak_bandwidth": arguments.peak_bandwidth}
    found = profile.load_profile(arguments.file, arguments.dump, **peaks)
    if arguments.after:
        _compare(found, profile.load_profile(arguments.after, arguments.dump), arguments)
    elif arguments.output:
        _write(found, arguments)
    else:
        _show(found, arguments)
    return _output.OK


def _check(arguments: argparse.Namespace) -> None:
    """A flag that would have no effect is refused, so that the answer is never to another question."""
    if arguments.depth is not None and arguments.by != "scope":
        raise ValueError("--depth goes with --by scope")
    if arguments.module and (arguments.by in _OTHERS or arguments.after):
        raise ValueError(f"-m takes one profile, and --by {', '.join(_OF_OPS)}")
    if arguments.after and arguments.by in _OTHERS:
        raise ValueError(f"two profiles are compared --by {', '.join(_OF_OPS)}")
    if arguments.output and (arguments.after or arguments.by or arguments.module):
        raise ValueError("-o writes every instruction of one profile, and takes no --by or -m")
    if arguments.output and not arguments.output.endswith((".parquet", ".pq")):
        raise ValueError(
            f"the rows are written as Parquet, which the name {arguments.output} does not suggest"
        )


def _show(found: profile.Profile, arguments: argparse.Namespace) -> None:
    key = arguments.by or ("kernel" if found.unattributed and not found.ops else "instruction")
    groups = found.by(key, arguments.depth, arguments.module) if key in _OF_OPS else []  # type: ignore[arg-type]
    if arguments.json:
        _output.print_json(_profile_json.of_profile(found, key, groups))
        return
    _profile_text.print_summary(found)
    if key == "step":
        _profile_text.print_steps(found, arguments.limit)
    elif key == "device":
        _profile_text.print_devices(found, arguments.limit)
    elif key == "kernel":
        _profile_text.print_kernels(found, arguments.limit)
    else:
        _profile_text.print_groups(found, key, groups, arguments.limit)


def _compare(before: profile.Profile, after: profile.Profile, arguments: argparse.Namespace) -> None:
    comparison = profile.compare(before, after)
    if not comparison.shifts:
        raise ValueError("neither profile has time with an instruction to compare; --dump can supply modules")
    for each in (before, after):
        for note in each.notes:
            _output.complain(_output.escape_controls(f"{os.path.basename(each.paths[0])}: {note}"))
    key = arguments.by or "instruction"
    totals = None if key == "instruction" else comparison.by(key, arguments.depth)  # type: ignore[arg-type]
    if arguments.json:
        _output.print_json(_profile_json.of_comparison(comparison, key, totals))
    else:
        _profile_text.print_comparison(comparison, key, totals, arguments.limit)


def _write(found: profile.Profile, arguments: argparse.Namespace) -> None:
    table = found.to_arrow()
    with files.replacing(arguments.output) as stream:
        files.optional_import("pyarrow.parquet", "arrow").write_table(table, stream)
    if arguments.json:
        _output.print_json({"output": arguments.output, "rows": len(table)})
    else:
        _profile_text.print_summary(found)
        _output.say(f"Wrote {plural(len(table), 'row')} to {arguments.output}.")
