"""One instruction with its operands, users and source lines, or one computation."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from hlofast import analysis
from hlofast._core import Computation, Instruction, Shape
from hlofast._model.names import named
from hlofast._model.opcodes import row_of
from hlofast._model.provenance import library_frames
from hlofast._model.units import byte_size, plural, space_name
from hlofast._system.text import shortened
from hlofast._values import Frame
from hlofast.answers import picking
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Code, Table
from hlofast.answers.form.columns import shape_cell
from hlofast.opening.runs import FoundRun
from hlofast.printing import PrintOptions

_WIDTH, _LONGEST_SOURCE_FILE = 140, 1 << 24
_BARE = PrintOptions(print_result_shape=False, print_metadata=False, print_backend_config=False)


def show(run: FoundRun, name: str, *, limit: int | None = 20) -> Answer:
    """For the program that has the name. Where several instructions have it, give COMPUTATION/INSTRUCTION."""
    chosen, limit = picking.holding(run, name), limit or None
    view = named(chosen.load().module, name)
    fields: dict[str, object] = {"name": view, "line": view.line, "text": view.text}
    blocks: list[Block]
    if view.is_missing:
        blocks = [f"{view.name} is named at line {view.line}, and is not defined in this fragment."]
    elif isinstance(view, Computation):
        fields["callers"] = view.callers
        blocks = [f"line {view.line}, {plural(len(view.instructions), 'instruction')}", Code(view.text)]
        blocks += _section("callers", view.callers, limit)
    else:
        where = analysis.origin(view)
        fields |= {"operands": view.operands, "users": view.users}
        fields |= {"source": where.source, "library": where.library}
        blocks = [*_instruction(view, limit), *_stack(view, limit)]
    return Answer(picking.about(chosen) | fields, blocks)


def _instruction(instruction: Instruction, limit: int | None) -> Iterator[Block]:
    yield f"line {instruction.line}, in {instruction.computation.name}, {_occupied(instruction.shape)}"
    yield Code(instruction.text or instruction.to_string())
    yield from _section("operands", instruction.operands, limit)
    yield from _section("control predecessors", instruction.control_predecessors, limit)
    yield from _section("users", instruction.users, limit)
    callees, traits = instruction.called_computations, row_of(instruction.opcode).traits
    if any(each.is_missing for each in callees):
        yield from (
            "",
            f"calls {', '.join(each.name + (' (absent)' if each.is_missing else '') for each in callees)}",
        )
    elif callees and "RUNS_CALLEES" in traits and "CONTROL_FLOW" not in traits:
        work = [each for each in callees[0].instructions if each.opcode != "parameter"]
        # The end of a long body says more than its start, which is mostly constants.
        yield from _section(f"body ({callees[0].name})", work[-(limit or 0) :], None)
        yield from _rest(work, limit, "before these")
    elif callees:
        yield from ("", "calls")
        yield from (
            f"{each.line:>7}  {each.name}, {plural(len(each.instructions), 'instruction')}"
            for each in callees[:limit]
        )
        yield from _rest(callees, limit, "computations")


def _occupied(shape: Shape) -> str:
    """What a shape takes, with its padding and where it is, if those are not the plain case."""
    text = byte_size(shape.padded_byte_size)
    if shape.padded_byte_size != shape.byte_size:
        text += f" ({byte_size(shape.byte_size)} without padding)"
    return f"{text} in {space_name(shape.memory_space)} memory" if shape.memory_space else text


def _stack(instruction: Instruction, limit: int | None) -> Iterator[str]:
    source, op_name, is_guess = analysis.origin(instruction)
    if op_name and op_name != instruction.metadata.op_name:
        yield from ("", f"op_name {op_name}")
    # Each transformation and inlined call records the same outer frames again.
    library = dict.fromkeys(library_frames(source))
    if not (frames := list(dict.fromkeys([*library, *source]))):
        return
    yield from (
        "",
        "source, innermost first"
        + (" (a guess: it has none, and this is a neighbour's)" if is_guess else ""),
    )
    for frame in frames[:limit]:
        function = f" in {frame.function}" if frame.function else ""
        yield f"  {frame.file}:{frame.line}{function}{' (library)' if frame in library else ''}"
        if code := _source_line(frame, os.path.dirname(instruction.module.path or "")):
            yield f"    {shortened(code, _WIDTH)}"
    yield from _rest(frames, limit, "frames")


def _section(title: str, instructions: Sequence[Instruction], limit: int | None) -> Iterator[Block]:
    if instructions:
        yield from ("", title)
    for each in instructions[:limit]:
        line = f"{'ROOT ' if each.is_root else ''}%{each.name} = {shape_cell(each.shape)} {_operation(each)}"
        yield Code(shortened(line, _WIDTH), f"{each.line:>7}  ")
    yield from _rest(instructions, limit, title)


def _rest(rows: Sequence[object], limit: int | None, noun: str) -> Iterator[str]:
    return filter(None, [Table((), rows, limit, noun).remainder()])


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
