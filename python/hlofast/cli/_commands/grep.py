"""The instructions at which a pattern matches, in files and in every stage of folders."""

import argparse
from collections.abc import Iterator

from hlofast._system.text import escape_controls
from hlofast.answers import asking, grep
from hlofast.answers.form import as_text
from hlofast.answers.form.answer import Answer
from hlofast.cli import _arguments, _printing

EXAMPLE = """\
hlofast grep 'dot(..., all-gather, ...)' examples/train_step.hlo
hlofast grep -c 'f32[_,4096] copy, scope=mlp' /tmp/xla_dump --stage after_optimizations\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    about = "HLO with holes: _ is anything, ... any number of things, and | either of two"
    parser.add_argument("pattern", metavar="PATTERN", help=about)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="dumps or folders, or - for standard input")
    _arguments.add_choice(parser, default_stage="all")
    about = "see through no fusion, call, bitcast, tuple or async pair, and take dot for the opcode"
    parser.add_argument("--exact", action="store_true", help=about)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-l", "--files-with-matches", action="store_true", help="print only the files' names")
    form.add_argument("-c", "--count", action="store_true", help="print how many match in each file")
    form.add_argument("-q", "--quiet", action="store_true", help="print nothing, and only set the exit code")
    _arguments.add_json(form)
    _arguments.add_workers(parser)
    _arguments.add_color(parser)
    _arguments.add_allow_incomplete(parser)


def run(arguments: argparse.Namespace) -> Answer | int:
    subjects = grep.subjects_of(arguments.paths, arguments.module, arguments.stage, arguments.recursive)
    searched = grep.search(subjects, arguments.pattern, arguments.exact, workers=arguments.workers)

    def printed() -> Answer:
        """Each file's lines go out as soon as it is searched, so that none are kept."""
        has_match = False
        for file in searched:
            has_match |= bool(file.matches)
            print("".join(_lines(file, arguments)), end="")
        return Answer({}, [], "pass" if has_match else "fail")

    answered = (lambda: grep.answer_of(searched)) if arguments.json else printed
    answer = asking.with_notes(answered, arguments.allow_incomplete, is_search=True)
    if arguments.json:
        return answer
    for note in answer.notes:
        _printing.complain(note)
    return _printing.EXIT_CODES[answer.verdict]


def _lines(file: grep.Searched, arguments: argparse.Namespace) -> Iterator[str]:
    """In the colours of GNU grep."""
    is_coloured = _printing.is_coloured(arguments)

    def painted(text: object, colour: int) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if is_coloured else str(text)

    path = painted(escape_controls(file.path), 35)
    if arguments.count:
        yield f"{path}:{len(file.matches)}\n"
    elif arguments.files_with_matches:
        yield f"{path}\n" if file.matches else ""
    elif not arguments.quiet:
        for match in file.matches:
            yield f"{path}:{painted(match.line, 32)}:{as_text.for_reading(match.text, is_coloured)}\n"
