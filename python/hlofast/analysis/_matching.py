"""Pairs up the instructions of two computations by structure, never by name."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import TypeVar

from hlofast._core import Computation, Instruction, Module
from hlofast.analysis._traits import Traits, is_reordering, traits_of
from hlofast.analysis._walk import calls_by_computation

_T = TypeVar("_T")
# How many of an instruction's operands are searched for the one that it was inserted in front of.
_LOOK_THROUGH = 4


class Node:
    """An instruction with two numbers for all that it is computed from.

    Equal `exact` means the same computation. Equal `outline` means the same opcodes in the same places,
    whatever the shapes and attributes.
    """

    __slots__ = (
        "callees",
        "controls",
        "exact",
        "instruction",
        "kind",
        "operands",
        "outline",
        "partner",
        "traits",
    )
    instruction: Instruction
    traits: Traits
    kind: int
    operands: list[Node]
    controls: tuple[Node, ...]
    callees: tuple[Graph, ...]
    exact: int
    outline: int
    partner: Node | None


class Graph:
    """A computation's nodes, operands before users, and the same two numbers for the whole of it."""

    __slots__ = ("exact", "is_scheduled", "nodes", "outline", "root")
    nodes: list[Node]
    root: Node
    is_scheduled: bool
    exact: int
    outline: int


def graphs_of(module: Module, numbers: dict[Hashable, int], scheduled: bool) -> dict[Computation, Graph]:
    """Modules that share `numbers` can be compared. With `scheduled`, the order of instructions counts."""
    number = numbers.setdefault
    graphs: dict[Computation, Graph] = {}
    for computation in reversed(calls_by_computation(module)):
        nodes: dict[Instruction, Node] = {}
        # The computation that async sugar stands for lists its parameters last.
        others = [each for each in computation.instructions if each.opcode != "parameter"]
        for instruction in (*computation.parameters, *others):
            node = nodes[instruction] = Node()
            node.instruction, node.partner = instruction, None
            traits = node.traits = traits_of(instruction)
            node.kind = number(traits, len(numbers))
            node.operands = [nodes[operand] for operand in instruction.operands]
            node.controls = node.callees = ()
            exact, outline = [node.kind], [traits.opcode, _slot(traits)]
            for part in node.operands:
                exact.append(part.exact)
                outline.append(part.outline)
            if callees := instruction.called_computations:
                node.callees = tuple(graphs[callee] for callee in callees)
                exact += [callee.exact for callee in node.callees]
                outline += [callee.outline for callee in node.callees]
            if controls := instruction.control_predecessors:
                node.controls = tuple(nodes[each] for each in controls)
                exact += sorted(~each.exact for each in node.controls)
            node.exact = number(tuple(exact), len(numbers))
            node.outline = number(tuple(outline), len(numbers))
        graph = graphs[computation] = Graph()
        graph.nodes, graph.root = list(nodes.values()), nodes[computation.root]
        # Only what runs one instruction at a time has a schedule.
        graph.is_scheduled = scheduled and all(
            caller.opcode in ("call", "while", "conditional") for caller in computation.callers
        )
        members = [node.exact for node in graph.nodes]
        graph.exact = number(
            (None, graph.root.exact, *(members if graph.is_scheduled else sorted(members))), len(numbers)
        )
        graph.outline = number((None, graph.root.outline), len(numbers))
    return graphs


def _slot(traits: Traits) -> object:
    """What tells apart instructions that only pick one of several values."""
    if traits.opcode == "parameter":
        return traits.value
    return traits.attributes if traits.opcode == "get-tuple-element" else None


def pair_by(
    key: Callable[[_T], Hashable | None], ours: Iterable[_T], theirs: Iterable[_T]
) -> list[tuple[_T, _T]]:
    """Pairs items of equal key, in order. A key of None pairs with nothing."""
    waiting: dict[Hashable, deque[_T]] = defaultdict(deque)
    for item in theirs:
        waiting[key(item)].append(item)
    waiting.pop(None, None)
    return [(item, queue.popleft()) for item in ours if (queue := waiting.get(key(item)))]


def match(a: Graph, b: Graph) -> None:
    """Sets `partner` on the nodes that correspond, from the surest evidence to the weakest."""
    for number in map(attrgetter, ("exact", "outline")):
        if number(a.root) == number(b.root):
            _link(a.root, b.root)
        _link_unique(a, b, number)
    if _alike(a.root, b.root):
        _link(a.root, b.root)
    _link_users(a, b, lambda node, operands: (node.kind, operands))
    _link_users(a, b, lambda node, operands: (node.traits.opcode, _slot(node.traits), operands))
    for key in (lambda node: node.exact, lambda node: node.outline if node.operands else None):
        _link_leftovers(a, b, key)
    _link_users(a, b, lambda node, operands: (node.traits.shape, operands))
    _link_leftovers(a, b, lambda node: node.kind)
    _link_leftovers(a, b, lambda node: node.outline if node.traits.opcode == "parameter" else None)
    _link_leftovers(a, b, _opcode_and_size)


def _opcode_and_size(node: Node) -> Hashable | None:
    """Too weak a likeness to pair scalars by."""
    shape = node.traits.shape
    return None if shape.element_count == 1 else (node.traits.opcode, shape.element_type, shape.element_count)


def _free(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.partner is None]


def _alike(x: Node, y: Node) -> bool:
    return x.partner is None and y.partner is None and x.traits.opcode == y.traits.opcode


def _link(x: Node, y: Node) -> None:
    """Pairs two nodes, and from there their operands for as long as the opcodes agree."""
    pending = [(x, y)]
    while pending:
        x, y = pending.pop()
        if x.partner or y.partner:
            continue
        x.partner, y.partner = y, x
        if x.traits.opcode == "tuple" and is_reordering(x.traits.shape, y.traits.shape):
            pending += [
                pair for pair in pair_by(attrgetter("traits.shape"), x.operands, y.operands) if _alike(*pair)
            ]
            continue
        if len(x.operands) != len(y.operands):
            free = [[node for node in side.operands if node.partner is None] for side in (x, y)]
            pending += pair_by(lambda node: node.kind, *free) + pair_by(lambda node: node.outline, *free)
            continue
        for ours, theirs in zip(x.operands, y.operands, strict=True):
            if _alike(ours, theirs):
                pending.append((ours, theirs))
            elif ours.partner is None and theirs.partner is None:
                # One side may have an extra instruction here.
                behind = [(ours, node) for node in theirs.operands[:_LOOK_THROUGH]]
                behind += [(node, theirs) for node in ours.operands[:_LOOK_THROUGH]]
                pending += [pair for pair in behind if pair[0].kind == pair[1].kind][:1]


def _link_unique(a: Graph, b: Graph, number: Callable[[Node], int]) -> None:
    sides: list[dict[int, Node | None]] = [{}, {}]
    for side, graph in zip(sides, (a, b), strict=True):
        for node in _free(graph):
            # A constant is told by its users, not by its value.
            if node.operands:
                side[number(node)] = None if number(node) in side else node
    for key, ours in reversed(sides[0].items()):
        if ours and ours.partner is None and (theirs := sides[1].get(key)):
            _link(ours, theirs)


def _link_users(a: Graph, b: Graph, key: Callable[[Node, tuple[Node | None, ...]], Hashable]) -> None:
    """Pairs nodes whose operands are all paired with each other."""
    waiting: dict[Hashable, deque[Node]] = defaultdict(deque)
    for node in _free(b):
        if node.operands:
            waiting[key(node, tuple(node.operands))].append(node)
    for node in _free(a):
        if queue := waiting.get(key(node, tuple(operand.partner for operand in node.operands))):
            _link(node, queue.popleft())


def _link_leftovers(a: Graph, b: Graph, key: Callable[[Node], Hashable | None]) -> None:
    for x, y in pair_by(key, reversed(_free(a)), reversed(_free(b))):
        _link(x, y)
