"""Cuts an instruction or a computation out of a module, as a module of its own."""

from __future__ import annotations

import re
from collections import deque

from hlofast._core import Computation, Instruction, Module, _extracted, parse
from hlofast._model import spelling
from hlofast._model.names import find_named
from hlofast.edit import _shardy
from hlofast.edit._chains import last_step, previous_step
from hlofast.printing import PrintOptions

# Text that reads back as the same module, with every instruction on a line of its own.
PIECES: PrintOptions = PrintOptions(
    preserve_literals=True, print_large_constants=True, syntax_sugar_async_ops=False
)
_NEGATIVE_ZERO = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|backend_config=.*|(?<=[({ ])(-0)(?=[,)} ])')
_INHERITED = ("is_scheduled", "replica_count", "num_partitions")


def extract(module: Module, name: str | Instruction | Computation, depth: int | None) -> Module:
    view = find_named(module, name) if isinstance(name, str) else name
    if not isinstance(view, Instruction | Computation):
        raise TypeError(f"expected a name, an instruction or a computation, not {type(view).__name__}")
    if view.module is not module:
        raise ValueError(f"{view.name} belongs to another module")
    if depth is not None and depth < 0:
        raise ValueError(f"depth must be at least 0, not {depth}")
    if isinstance(view, Computation):
        root, kept, inputs = view.root, list(view.instructions), list[Instruction]()
    else:
        root = last_step(view)
        kept, inputs = _cone(root, depth)
    parameters = [(each.id, _parameter_attributes(each)) for each in inputs]
    text = _extracted(_header(module), root, [each.id for each in kept], parameters)
    if text is None:
        return extract(*_without_sugar(view), depth)
    # Printing gives XLA's spelling, numbers the stack frames as XLA does, and adds the entry's layout.
    return read_back(parse(text).to_string(PIECES))


def _without_sugar(view: Instruction | Computation) -> tuple[Module, Instruction | Computation]:
    module = read_back(view.module.to_string(PIECES))
    return module, (module.instructions if isinstance(view, Instruction) else module.computations)[
        view.xla_name
    ]


def read_back(printed: str) -> Module:
    """XLA prints a negative zero as `-0`, but reads that as an integer and loses the sign."""
    if "-0" in printed:
        printed = _NEGATIVE_ZERO.sub(lambda match: "-0.0" if match[1] else match[0], printed)
    return parse(printed)


def _cone(root: Instruction, depth: int | None) -> tuple[list[Instruction], list[Instruction]]:
    """What lies within `depth` steps above the root, in source order, and what that takes from outside."""
    distances, queue = {root: 0}, deque([root])
    kept: set[Instruction] = set()
    while queue:
        each = queue.popleft()
        if each.opcode == "parameter" or (depth is not None and distances[each] > depth):
            continue
        kept.add(each)
        for operand in each.operands:
            # An async chain is one operation, and is never cut.
            if operand == previous_step(each):
                distances[operand] = distances[each]
                queue.appendleft(operand)
            elif operand not in distances:
                distances[operand] = distances[each] + 1
                queue.append(operand)
    inputs = [each for each in distances if each not in kept]
    if depth is None:
        inputs.sort(key=lambda parameter: parameter.parameter_number or 0)
    return sorted(kept, key=lambda each: each.id), inputs


def _parameter_attributes(source: Instruction) -> str:
    text = "" if source.sharding is None else f", sharding={source.sharding}"
    if twin := source.frontend_attributes.get(_shardy.TWIN):
        entries = {_shardy.TWIN: _shardy.for_parameter(twin, source.shape)}
        text += f", frontend_attributes={spelling.frontend_attributes(entries)}"
    return text


def _header(module: Module) -> str:
    """The header, without what describes the old entry."""
    attrs, parts = module.attrs, [f"HloModule {module.name}"]
    parts += (f"{key}={str(attrs[key]).lower()}" for key in _INHERITED if key in attrs)
    entries = {
        key: value
        for key, value in attrs.get("frontend_attributes", {}).items()
        if key == _shardy.MESHES or not key.startswith("xla.sdy.")
    }
    return ", ".join((*parts, f"frontend_attributes={spelling.frontend_attributes(entries)}"))
