"""Chooses a command, runs it, and turns its answer, or whatever stops it, into an exit code."""

from __future__ import annotations

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from types import ModuleType

import hlofast
from hlofast._model.notes import collecting_notes
from hlofast._system import memory_limit
from hlofast._system.text import terminal_width
from hlofast.cli import _arguments, _commands, _printing, _streams
from hlofast.cli._printing import EXIT_CODES, complain

_OK, _FAILED = EXIT_CODES[None], EXIT_CODES["unknown"]
# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
# Imports and a usual answer make fewer, and so spend no time on a search for cycles.
_OBJECTS_PER_COLLECTION = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line and returns its exit code. Without `argv`, it is the whole of its process."""
    words = list(sys.argv[1:] if argv is None else argv)
    _streams.prepare()
    try:
        if argv is None:
            memory_limit.exit_when_reached(_FAILED)
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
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
        if argv is None:
            # Python would search everything for cycles as it exits.
            gc.freeze()
    return _FAILED


def _parser(program: str, description: str | None, epilog: str) -> argparse.ArgumentParser:
    layout = partial(argparse.RawDescriptionHelpFormatter, width=terminal_width() - 2)
    return argparse.ArgumentParser(program, description=description, epilog=epilog, formatter_class=layout)


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{_commands.__name__}.{name}")


def _list_commands(words: list[str], names: list[str]) -> int:
    description = "Read XLA HLO dumps, and answer questions about them."
    parser = _parser(
        "hlofast", description, "`hlofast COMMAND --help` shows a command's options and an example."
    )
    parser.add_argument("--version", action="version", version=f"hlofast {hlofast.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in names:
        commands.add_parser(name, help=(_command(name).__doc__ or "").removesuffix("."))
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    return _FAILED


def _run(words: list[str]) -> int:
    names = sorted(file[:-3] for file in os.listdir(_commands.__path__[0]) if not file.startswith(("_", ".")))
    if not words or words[0] not in names:
        return _list_commands(words, names)
    command = _command(words[0])
    example = "".join(f"\n  {line}" for line in command.EXAMPLE.splitlines())
    options = _parser(f"hlofast {words[0]}", command.__doc__, f"example:{example}")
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
