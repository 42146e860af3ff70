"""Draws instructions and the edges between them, as Graphviz DOT and SVG."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from textwrap import wrap

from hlofast._core import Computation, Instruction, Module, Shape, _origin
from hlofast._model.opcodes import row_of
from hlofast._model.provenance import source_line
from hlofast._system.text import escape_controls, shortened

_LABEL_WIDTH = 56
_STYLE = (
    'graph [fontname="Helvetica", fontsize=12, labelloc=t, color="#9aa0a6", style=rounded, compound=true];',
    'node [fontname="Helvetica", fontsize=10, shape=box, style="rounded,filled", color="#80868b"];',
    'edge [fontname="Helvetica", fontsize=9, color="#5f6368", arrowsize=0.7];',
)


def to_dot(view: Module | Computation | Instruction, depth: int = 2, limit: int = 60) -> str:
    """A Graphviz graph of a whole module, a whole computation, or the neighbourhood of an instruction.

    The neighbourhood is what lies within `depth` steps above or below the instruction, nearest first,
    up to `limit` instructions.
    """
    if isinstance(view, Module):
        title, body = view.name, list(_module(view))
    elif isinstance(view, Computation):
        title, body = view.name, list(_instructions(view.instructions[:]))
    elif isinstance(view, Instruction):
        if depth < 0 or limit < 1:
            raise ValueError(f"depth must be at least 0 and limit at least 1, not {depth} and {limit}")
        near = _neighbourhood(view, depth, limit)
        title, body = view.computation.name, [*_instructions(near, view), *_loose_ends(near)]
    else:
        raise TypeError(f"expected a module, a computation or an instruction, not {type(view).__name__}")
    lines = (*_STYLE, f"label={_label(title)};", *body)
    return "digraph hlo {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def to_svg(
    view: Module | Computation | Instruction, depth: int = 2, limit: int = 60, *, timeout: float | None = 60
) -> str:
    """`to_dot` laid out by Graphviz's `dot`, which must be installed and gets `timeout` seconds."""
    import subprocess

    graph = to_dot(view, depth, limit).encode()
    try:
        done = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, timeout=timeout)
    except FileNotFoundError:
        raise FileNotFoundError(2, "not found; install Graphviz to draw SVG", "dot") from None
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"Graphviz took over {timeout} s; draw one instruction's neighbourhood") from None
    if done.returncode:
        raise OSError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()


def _neighbourhood(centre: Instruction, depth: int, limit: int) -> dict[Instruction, None]:
    found = {centre: None}
    queue = deque([(centre, True, depth), (centre, False, depth)])
    while queue:
        instruction, is_upward, steps = queue.popleft()
        above = instruction.operands + instruction.control_predecessors if is_upward else ()
        fresh = [
            each for each in dict.fromkeys(above if is_upward else instruction.users) if each not in found
        ]
        # Half the room at most, so that a thousand operands do not crowd out the users.
        for neighbour in fresh[: min(limit - len(found), limit // 2) if steps else 0]:
            found[neighbour] = None
            queue.append((neighbour, is_upward, steps - 1))
    return found


def _label(*lines: str) -> str:
    """A quoted string in which Graphviz finds no escape or entity of the dump's making."""
    plain = (escape_controls(shortened(line, _LABEL_WIDTH)) for line in lines if line)
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in plain)
    return '"' + "\\n".join(escaped) + '"'


def _brief(shape: Shape) -> str:
    count = len(shape.tuple_shapes)
    return f"({count} elements)" if count > 2 else str(shape)


def _fill(opcode: str) -> str:
    row = row_of(opcode)
    if opcode == "parameter":
        return "#ffe8c2"
    if "BOOKKEEPING" in row.traits:
        return "#f1f3f4"
    if "COMMUNICATION" in row.traits:
        return "#fad2cf"
    if row.cost in ("Dot", "RaggedDot", "Convolution", "CustomCall"):
        return "#d2e3fc"
    if row.cost == "Fusion":
        return "#ceead6"
    if "CONTROL_FLOW" in row.traits or opcode.startswith("async-"):
        return "#e9d2fd"
    return "#ffffff"


def _node(instruction: Instruction, is_centre: bool) -> str:
    opcode, number = (instruction.async_wrapped or instruction).opcode, instruction.parameter_number
    operation = instruction.opcode if number is None else f"parameter {number}"
    if opcode != instruction.opcode:
        operation += f" of {opcode}"
    source, op_name, is_guess = _origin(instruction)
    label = _label(
        ("ROOT " if instruction.is_root else "") + instruction.name,
        f"{operation}  {_brief(instruction.shape)}",
        *wrap(
            instruction._attribute_text()[: 4 * _LABEL_WIDTH], _LABEL_WIDTH, max_lines=3, placeholder=" ..."
        ),
        op_name,
        source_line(source, is_guess),
    )
    emphasis = ', penwidth=3, color="#202124"' if is_centre else ""
    return f'i{instruction.id} [label={label}, fillcolor="{_fill(opcode)}"{emphasis}];'


def _instructions(shown: Collection[Instruction], centre: Instruction | None = None) -> Iterator[str]:
    present = set(shown)
    for instruction in shown:
        yield _node(instruction, instruction == centre)
        operands = instruction.operands
        for position, operand in enumerate(operands):
            if operand in present:
                number = f' [label=" {position}"]' if len(operands) > 1 else ""
                yield f"i{operand.id} -> i{instruction.id}{number};"
        for predecessor in instruction.control_predecessors:
            if predecessor in present:
                yield f"i{predecessor.id} -> i{instruction.id} [style=dotted];"


def _loose_ends(shown: Collection[Instruction]) -> Iterator[str]:
    """Counts of the operands and users left out, so that the edge of the picture is not taken for an end."""
    for instruction in shown:
        node = f"i{instruction.id}"
        for noun, neighbours in (("operand", instruction.operands), ("user", instruction.users)):
            if count := len({each for each in neighbours if each not in shown}):
                stub, label = f"{node}_{noun}s", f"+{count:,} {noun}{'s' * (count > 1)}"
                yield f'{stub} [label="{label}", shape=plain, style="", fontcolor="#80868b"];'
                ends = f"{stub} -> {node}" if noun == "operand" else f"{node} -> {stub}"
                yield f'{ends} [color="#bdc1c6"];'


def _module(module: Module) -> Iterator[str]:
    for computation in module.computations:
        yield f"subgraph cluster_{computation.root.id} {{"
        yield f"  label={_label('ENTRY ' * computation.is_entry + computation.name)};"
        yield from (f"  {line}" for line in _instructions(computation.instructions[:]))
        yield "}"
    for computation in module.computations:
        root = computation.root.id
        for caller in computation.callers:
            yield f"i{root} -> i{caller.id} [style=dashed, ltail=cluster_{root}];"
