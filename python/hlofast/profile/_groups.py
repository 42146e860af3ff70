"""Groups a profile's ops by instruction, kind of operation, scope, source line or module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, get_args

from hlofast._model.provenance import check_depth, scope_of
from hlofast._system.text import shortened
from hlofast.profile._rows import Group, Op, per_second

Key = Literal["instruction", "kind", "scope", "source", "module"]


def module_label(op: Op) -> str:
    return op.module_name if op.program_id is None else f"{op.module_name}({op.program_id})"


def namer(key: Key, depth: int | None) -> Callable[[Op], str]:
    if key not in get_args(Key):
        raise ValueError(f"key is one of {', '.join(map(repr, get_args(Key)))}, not {key!r}")
    check_depth(depth)
    scope = cache(lambda op_name: scope_of(op_name, depth))
    namers: dict[Key, Callable[[Op], str]] = {
        "instruction": lambda op: op.name,
        "kind": lambda op: op.kind,
        "scope": lambda op: scope(op.op_name),
        "source": lambda op: op.source,
        "module": module_label,
    }
    return namers[key]


def _modules_matching(ops: Sequence[Op], wanted: str | int) -> set[str]:
    """The labels of the modules with this program id or name, or else with this text in their label."""
    text, labels = str(wanted), {module_label(op): op for op in ops}
    exact = {label for label, op in labels.items() if text in (str(op.program_id), op.module_name)}
    found = exact or {label for label in labels if text in label and not text.isdecimal()}
    if not found:
        raise ValueError(f"no module {text!r} has events; they are {shortened(', '.join(labels), 300)}")
    return found


def grouped(
    ops: Sequence[Op], key: Key, depth: int | None, module: str | int | None, device_steps: int
) -> list[Group]:
    """`device_steps` is what a time is divided by to be that of one step on one device."""
    names = list(map(namer(key, depth), ops))
    # Instructions of several modules may share a name.
    labels: Sequence[object] = range(len(ops)) if key == "instruction" else names
    members: dict[object, list[int]] = {}
    wanted = None if module is None else _modules_matching(ops, module)
    for place, label in enumerate(labels):
        if wanted is None or module_label(ops[place]) in wanted:
            members.setdefault(label, []).append(place)
    inner = _inside_their_own(ops, labels)
    groups = []
    for places in members.values():
        own = tuple(ops[place] for place in places)
        in_steps = sum(op.self_seconds_in_steps for op in own)
        group = Group(
            name=names[places[0]],
            ops=own,
            count=sum(op.count for op in own),
            seconds=sum(ops[place].seconds for place in places if place not in inner),
            self_seconds=sum(op.self_seconds for op in own),
            seconds_per_step=in_steps / device_steps if device_steps else None,
            guessed_seconds=sum(op.self_seconds for op in own if op.is_guess),
            flops_per_second=_rate([(op.flops, op) for op in own]),
            bytes_per_second=_rate([(op.bytes_accessed, op) for op in own]),
        )
        groups.append(group)
    return sorted(groups, key=lambda group: -group.self_seconds)


def _inside_their_own(ops: Sequence[Op], labels: Sequence[object]) -> set[int]:
    """The ops whose time is already in that of a loop or call with the same label."""
    children: dict[int | None, list[int]] = {}
    for place, op in enumerate(ops):
        children.setdefault(op.parent, []).append(place)
    inner: set[int] = set()
    around: set[object] = set()
    pending = [(place, True) for place in children.get(None, ()) if place in children]
    while pending:
        place, is_entering = pending.pop()
        if not is_entering:
            around.remove(labels[place])
            continue
        if labels[place] in around:
            inner.add(place)
        else:
            around.add(labels[place])
            pending.append((place, False))
        pending += [(child, True) for child in children.get(place, ())]
    return inner


def _rate(amounts: list[tuple[int | None, Op]]) -> float | None:
    known = [(amount, op.self_seconds) for amount, op in amounts if amount is not None]
    return per_second(sum(amount for amount, _ in known), sum(seconds for _, seconds in known))
