"""Follows one instruction through the stages of a compilation."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from hlofast._core import Instruction, Module
from hlofast.analysis._matching import pair_by
from hlofast.analysis._origins import Origins
from hlofast.analysis._traits import differences, traits_of

# A stage of a `DumpFolder`.
Stage = Any

_WRAPPERS = ("reshape", "transpose", "bitcast", "convert", "copy", "get-tuple-element")


@dataclass(frozen=True, slots=True)
class Event:
    """What one pass did to an instruction. "present" is the state at the first stage.

    `name` and `text` are the instruction's at that stage; for "vanished", at the stage before.
    """

    stage: Stage
    pass_name: str
    kind: Literal["present", "appeared", "changed", "vanished"]
    name: str
    text: str
    changes: tuple[str, ...] = ()


def history(
    stages: Iterable[Stage], instruction: Instruction | str, stage: Stage | None = None
) -> list[Event]:
    """The passes at which an instruction appeared, changed or vanished, in order.

    `stages` is a `DumpFolder`, or some of its stages. `instruction` comes from one of them, or is a name,
    or else part of an op_name. Passes reuse names, so a name is looked for in `stage` if given, and
    otherwise in the last stage, then in the first, then in the rest.
    """
    ordered, start, found = _find(list(stages), instruction, stage)
    states = {start: _state(found)}
    for indices in (range(start - 1, -1, -1), range(start + 1, len(ordered))):
        current: Instruction | None = found
        for i in indices:
            current = current and _counterpart(current, ordered[i].load())
            if current is None:
                break
            states[i] = _state(current)

    events = []
    for i in sorted(states):
        state, cause = states[i], _pass_before(ordered, i)
        if i - 1 not in states:
            events.append(Event(ordered[i], cause, "appeared" if i else "present", state.name, state.text))
        elif changes := _changes(states[i - 1], state):
            events.append(Event(ordered[i], cause, "changed", state.name, state.text, changes))
    if i + 1 < len(ordered):
        events.append(Event(ordered[i + 1], _pass_before(ordered, i + 1), "vanished", state.name, state.text))
    return events


def _find(
    stages: list[Stage], wanted: Instruction | str, stage: Stage | None
) -> tuple[list[Stage], int, Instruction]:
    """The stages of the module that has the instruction, the one that it is in, and the instruction."""
    modules: dict[Hashable, list[Stage]] = {}
    for each in stages:
        modules.setdefault(each.module, []).append(each)
    if isinstance(wanted, Instruction):
        for ordered in modules.values():
            for i, each in enumerate(ordered):
                if str(each.path) == wanted.module.path:
                    return ordered, i, wanted
        raise ValueError(f"{wanted.name} is not from a module that one of these stages loaded")

    if stage is not None:
        modules = {key: ordered for key, ordered in modules.items() if stage in ordered}
    searches: list[Callable[[Module], Instruction | None]] = [
        lambda module: module.instructions.get(wanted.removeprefix("%")),
        lambda module: _by_op_name(module, wanted),
    ]
    for search in searches:
        hits = []
        for ordered in modules.values():
            last = len(ordered) - 1
            for i in [ordered.index(stage)] if stage else dict.fromkeys([last, 0, *range(last, 0, -1)]):
                if found := search(ordered[i].load()):
                    hits.append((ordered, i, found))
                    break
        if len(hits) > 1:
            names = ", ".join(ordered[0].module for ordered, _, _ in hits[:5]) + ", ..." * (len(hits) > 5)
            raise ValueError(f"several modules have {wanted!r}; choose one of {names}")
        if hits:
            return hits[0]
    raise ValueError(f"no instruction has the name or op_name {wanted!r}")


def _by_op_name(module: Module, part: str) -> Instruction | None:
    """The best bearer of an op_name: of that very name, computing a value, and the largest."""
    op_name = Origins().op_name
    bearers = [each for each in module.instructions if part and part in op_name(each)]
    return max(
        bearers,
        key=lambda each: (
            op_name(each) == part,
            each.opcode not in ("parameter", "constant", "get-tuple-element", "tuple", "fusion", "bitcast"),
            len(each.operands) > 1,
            each.shape.element_count or 0,
        ),
        default=None,
    )


def _pass_before(stages: Sequence[Stage], i: int) -> str:
    """The pass whose work stage i is the first to show."""
    stage = stages[i]
    if stage.pass_name != "pipeline-start":
        return str(stage.pass_name or stage.name)
    # A pass that runs a pipeline of its own is dumped only after that pipeline.
    if i and (holder := stages[i - 1].next_pass):
        outer = next((later for later in stages[i:] if later.pipeline == stages[i - 1].pipeline), None)
        if outer and outer.pass_name == holder:
            return str(holder)
    return f"before {stage.pipeline}"


class _Clues(NamedTuple):
    instruction: Instruction
    opcode: str
    op_name: str
    sizes: tuple[str, tuple[int | None, ...]]
    source: Hashable
    attributes: str
    operands: tuple[str, ...]
    neighbours: Hashable


def _bearer(instruction: Instruction) -> Instruction:
    """A rewrite hands the metadata to its last instruction, often a reshape of the one that does the work."""
    bearer = instruction
    for _ in range(3):
        if bearer.metadata.op_name or len(users := bearer.users) != 1 or users[0].opcode not in _WRAPPERS:
            break
        bearer = users[0]
    return bearer if bearer.metadata.op_name else instruction


def _clues(instruction: Instruction, origins: Origins) -> _Clues:
    shape, operands, bearer = instruction.shape, instruction.operands, _bearer(instruction)
    return _Clues(
        instruction,
        instruction.opcode,
        origins.op_name(bearer),
        (shape.element_type, shape.dimensions),
        origins.source(bearer)[:1],
        instruction._attribute_text() or str(instruction.parameter_number),
        tuple(operand.opcode for operand in operands),
        (
            tuple((origins.op_name(operand), operand.shape.dimensions) for operand in operands),
            frozenset(map(origins.op_name, instruction.users)),
        ),
    )


def _volumes(instruction: Instruction) -> Hashable:
    return tuple(each.shape.element_count for each in (instruction, *instruction.operands))


# From the surest to the weakest. One pass keeps most names, though a few passes hand all out anew.
_EVIDENCE: list[Callable[[_Clues], Hashable | None]] = [
    lambda c: (c.instruction.name, *c[1:]),
    lambda c: c[1:],
    lambda c: (c.instruction.name, c.opcode, c.op_name, c.sizes, c.source),
    lambda c: (c.opcode, c.op_name, c.sizes, c.source, c.attributes, c.operands),
    lambda c: (c.instruction.name, c.opcode, c.op_name, c.source),
    lambda c: (c.opcode, c.op_name, c.sizes, c.source) if c.op_name else None,
    lambda c: (c.instruction.name, c.opcode, c.sizes),
    lambda c: (c.opcode, c.op_name, c.source, c.attributes) if c.op_name else None,
    lambda c: (c.opcode, c.op_name, c.source) if c.op_name else None,
    # Inlining a function with several callers gives each copy its caller's op_name in front, and source.
    lambda c: (c.opcode, c.op_name.rpartition("/")[2], c.sizes, c.attributes) if c.op_name else None,
    # Some passes drop the metadata.
    lambda c: (c.opcode, _volumes(c.instruction)) if len(c.operands) > 1 and c.instruction.attrs else None,
    # A rewrite into another opcode inherits the metadata.
    lambda c: (c.op_name, c.sizes, c.source) if c.op_name and c.operands else None,
]


def _counterpart(instruction: Instruction, other: Module) -> Instruction | None:
    """The same instruction one stage on or back.

    Its look-alikes are matched along with it, so that one which vanishes does not take a sibling's place.
    """
    namesake = other.instructions.get(instruction.name)
    if namesake and _clues(namesake, Origins())[1:] == _clues(instruction, Origins())[1:]:
        return namesake
    opcode, op_name = instruction.opcode, _bearer(instruction).metadata.op_name

    def look_alikes(module: Module) -> list[_Clues]:
        kin = [
            each
            for each in module.instructions
            if each.opcode == opcode or (op_name and each.metadata.op_name == op_name)
        ]
        origins = Origins()
        return [_clues(each, origins) for each in kin]

    ours, theirs = look_alikes(instruction.module), look_alikes(other)
    for evidence in _EVIDENCE:
        pairs = {x.instruction: y.instruction for x, y in pair_by(evidence, ours, theirs)}
        if instruction in pairs:
            return pairs[instruction]
        taken = set(pairs.values())
        ours = [clues for clues in ours if clues.instruction not in pairs]
        theirs = [clues for clues in theirs if clues.instruction not in taken]
    return None


class _State(NamedTuple):
    """An instruction at one stage, as plain values, so that the stage's module can be freed."""

    name: str
    text: str
    shape: str
    traits: Any
    operands: str
    fusion: str | None


def _state(instruction: Instruction) -> _State:
    fusions = [caller.name for caller in instruction.computation.callers if caller.opcode == "fusion"]
    return _State(
        instruction.name,
        instruction.text or instruction.to_string(),
        str(instruction.shape),
        traits_of(instruction)._replace(shape=None),  # type: ignore[arg-type]
        ", ".join(
            str(operand.shape).partition("{")[0] if operand.shape.is_array else "tuple"
            for operand in instruction.operands
        ),
        fusions[0] if fusions else None,
    )


def _changes(before: _State, after: _State) -> tuple[str, ...]:
    changes = [
        f"{what.removesuffix('=')}: {old} -> {new}"
        for what, old, new in differences(before.traits, after.traits)
    ]
    if before.shape != after.shape:
        changes.insert(0, f"shape: {before.shape} -> {after.shape}")
    if before.operands != after.operands:
        changes.append(f"operands: ({before.operands}) -> ({after.operands})")
    if bool(before.fusion) != bool(after.fusion):
        changes.append(f"fused into {after.fusion}" if after.fusion else f"taken out of {before.fusion}")
    return tuple(changes)
