"""`hlofast show`: one instruction with its operands, users and source lines, or one computation."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from itertools import islice

from hlofast._core import Computation, Instruction
from hlofast._model.opcodes import row_of
from hlofast._values import Frame
from hlofast.analysis import origin
from hlofast.cli import _hlo_output, _input, _lookup, _output
from hlofast.cli._units import occupied, plural
from hlofast.printing import PrintOptions, to_dot, to_svg

EXAMPLE = """hlofast show examples/train_step.hlo all-reduce.4
hlofast show examples/train_step.hlo all-reduce.4 --svg > graph.svg"""

_WIDTH, _LONGEST_SOURCE_FILE = 140, 1 << 24
_BARE = PrintOptions(print_result_shape=False, print_metadata=False, print_backend_config=False)


def configure(parser: argparse.ArgumentParser) -> None:
    _input.add_file(parser)
    _lookup.add_name(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--dot", action="store_true", help="print its neighbourhood as Graphviz DOT")
    form.add_argument("--svg", action="store_true", help="print its neighbourhood as SVG (needs Graphviz)")
    parser.add_argument("--depth", type=int, default=2, metavar="N", help="steps to draw (default: 2)")
    _input.add_limit(parser, 20)
    _hlo_output.add_color(parser)


def run(arguments: argparse.Namespace) -> int:
    view = _lookup.named(_input.read_module(arguments), arguments.name)
    if arguments.dot or arguments.svg:
        print((to_dot if arguments.dot else to_svg)(view, arguments.depth), end="")
    elif view.is_missing:
        _output.say(f"{view.name} is named at line {view.line}, and is not defined in this fragment.")
    elif isinstance(view, Computation):
        _output.say(f"line {view.line}, {plural(len(view.instructions), 'instruction')}")
        print(_hlo_output.for_reading(view.text, arguments))
        _section("callers", view.callers, arguments)
    else:
        _instruction(view, arguments)
    return _output.OK


def _instruction(instruction: Instruction, arguments: argparse.Namespace) -> None:
    _output.say(f"line {instruction.line}, in {instruction.computation.name}, {occupied(instruction.shape)}")
    print(_hlo_output.for_reading(instruction.text or instruction.to_string(), arguments))
    _section("operands", instruction.operands, arguments)
    _section("control predecessors", instruction.control_predecessors, arguments)
    _section("users", instruction.users, arguments)
    callees = instruction.called_computations
    if any(each.is_missing for each in callees):
        _output.say(f"\ncalls {', '.join(each.name + ' (absent)' * each.is_missing for each in callees)}")
    elif (
        callees
        and "CONTROL_FLOW" not in (traits := row_of(instruction.opcode).traits)
        and "RUNS_CALLEES" in traits
    ):
        work = [each for each in callees[0].instructions if each.opcode != "parameter"]
        # The end of a long body says more than its start, which is mostly constants.
        _section(f"body ({callees[0].name})", work, arguments, from_end=True)
    elif callees:
        _output.say("\ncalls")
        for callee in callees[: arguments.limit]:
            _output.say(f"{callee.line:>7}  {callee.name}, {plural(len(callee.instructions), 'instruction')}")
        _output.print_rest(len(callees), len(callees[: arguments.limit]), "computations")
    _stack(instruction, arguments)


def _stack(instruction: Instruction, arguments: argparse.Namespace) -> None:
    source, op_name, is_guess = origin(instruction)
    if op_name and op_name != instruction.metadata.op_name:
        print("\n" + _output.escape_controls(f"op_name {op_name}"))
    # Each transformation and inlined call records the same outer frames again.
    frames = list(dict.fromkeys(source))
    if not frames:
        return
    _output.say("\nsource, innermost first" + " (a guess: it has none, and this is a neighbour's)" * is_guess)
    for frame in frames[: arguments.limit]:
        function = f" in {frame.function}" if frame.function else ""
        print(_output.escape_controls(f"  {frame.file}:{frame.line}{function}"))
        if code := _source_line(frame, os.path.dirname(instruction.module.path or "")):
            print(_output.escape_controls(f"    {_output.shortened(code, _WIDTH)}"))
    _output.print_rest(len(frames), len(frames[: arguments.limit]), "frames")


def _section(
    title: str, instructions: Sequence[Instruction], arguments: argparse.Namespace, from_end: bool = False
) -> None:
    if not instructions:
        return
    _output.say(f"\n{title}")
    shown = instructions[-(arguments.limit or 0) :] if from_end else instructions[: arguments.limit]
    for each in shown:
        line = f"{'ROOT ' * each.is_root}%{each.name} = {_output.shape_cell(each.shape)} {_operation(each)}"
        print(f"{each.line:>7}  {_hlo_output.for_reading(_output.shortened(line, _WIDTH), arguments)}")
    _output.print_rest(len(instructions), len(shown), "before these" if from_end else title)


def _operation(instruction: Instruction) -> str:
    """The opcode and what is in its parentheses, with operands named as in the file."""
    if instruction.is_missing:
        return "(defined elsewhere)"
    if operands := instruction.operands:
        return f"{instruction.opcode}({', '.join(f'%{operand.name}' for operand in operands)})"
    return " ".join(instruction.to_string(_BARE).partition(" = ")[2].split())


def _source_line(frame: Frame, dump_folder: str) -> str:
    """The line of Python that a frame names, if its file is here. A dump gets no other kind of file read."""
    if not frame.file.endswith(".py") or frame.line < 1:
        return ""
    for path in (frame.file, os.path.join(dump_folder, frame.file)):
        if os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) < _LONGEST_SOURCE_FILE:
            with open(path, encoding="utf-8", errors="replace") as lines:
                return next(islice(lines, frame.line - 1, None), "").strip()
    return ""
