"""Chooses a command, runs it, and turns its answer, or whatever stops it, into an exit code."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

import hlofast
from hlofast._model.notes import collecting_notes
from hlofast._system import memory_limit
from hlofast.cli import _arguments, _commands, _printing, _streams
from hlofast.cli._printing import EXIT_CODES, complain

_OK, _FAILED = EXIT_CODES[None], EXIT_CODES["unknown"]
# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line and returns its exit code. Without `argv`, it is the whole of its process."""
    words = list(sys.argv[1:] if argv is None else argv)
    _streams.prepare()
    try:
        if argv is None:
            memory_limit.exit_when_reached(_FAILED)
        with _streams.ending_cleanly():
            try:
                return _run(words)
            finally:
                sys.stdout.flush()
    except BrokenPipeError:
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        complain("ran out of memory")
    except (ValueError, OSError, ImportError) as error:
        complain(error)
    except SystemExit:
        raise
    except BaseException as error:
        # Python's own exit code for this is 1, which here is an answer. A panic in Rust is no `Exception`.
        complain(f"a fault in hlofast, or too little memory, stopped the command: {error!r}")
    finally:
        _streams.discard_unwritten()
    return _FAILED


def _run(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hlofast",
        description="Read XLA HLO dumps, and answer questions about them.",
        epilog="`hlofast COMMAND --help` shows a command's options and an example.",
    )
    parser.add_argument("--version", action="version", version=f"hlofast {hlofast.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    names = sorted(file[:-3] for file in os.listdir(_commands.__path__[0]) if not file.startswith(("_", ".")))
    is_chosen = bool(words) and words[0] in names
    for name in words[:1] if is_chosen else names:
        command = importlib.import_module(f"{_commands.__name__}.{name}")
        summary = (command.__doc__ or "").removesuffix(".")
        options = commands.add_parser(
            name,
            help=summary,
            description=command.__doc__,
            epilog="example:\n" + "\n".join(f"  {line}" for line in command.EXAMPLE.splitlines()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    if not is_chosen:
        parser.parse_args(words)
        parser.print_help(sys.stderr)
        return _FAILED
    command.configure(options)
    arguments = options.parse_args(words[1:])
    with collecting_notes() as notes:
        answer = command.run(arguments) if hasattr(command, "run") else _arguments.ask(words[0], arguments)
    if answer is None or isinstance(answer, int):
        for note in notes:
            complain(note)
        return answer or _OK
    answer.notes = tuple(dict.fromkeys([*answer.notes, *notes]))
    _printing.print_answer(answer, arguments)
    return EXIT_CODES[answer.verdict]
