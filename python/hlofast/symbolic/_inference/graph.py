"""The common form of HLO and StableHLO that inference walks. Operations go by StableHLO's names."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, Protocol, TypeAlias

from hlofast._model.opcodes import Row, row_of
from hlofast.symbolic._terms import Term

# Sizes travel in integer tensors no larger than this.
MAX_TRACKED = 128
# The kinds whose opcode is not their own name with dashes. StableHLO's `broadcast` and `dynamic_reshape`
# take other arguments than HLO's.
_OPCODES = {
    "broadcast_in_dim": "broadcast",
    "dot_general": "dot",
    "optimization_barrier": "opt-barrier",
    "sized_reshape": "dynamic-reshape",
    "top_k": "topk",
}
_KINDS = {opcode: kind for kind, opcode in _OPCODES.items()}


@lru_cache(maxsize=512)
def kind_of(opcode: str) -> str:
    return _KINDS.get(opcode) or opcode.replace("-", "_")


@lru_cache(maxsize=512)
def row_for(kind: str) -> Row:
    """What the opcode table says of a kind. One that HLO lacks has the row of an unknown opcode."""
    return row_of(_OPCODES.get(kind) or kind.replace("_", "-"))


class Written(NamedTuple):
    """A tensor's type as written. `sizes` has None for each dynamic dimension, which may have a bound."""

    element: str
    sizes: tuple[int | None, ...]
    bounds: tuple[int | None, ...]

    @property
    def can_hold_sizes(self) -> bool:
        return _can_hold_sizes(self.element, self.sizes)


@lru_cache(maxsize=512)
def _can_hold_sizes(element: str, sizes: tuple[int | None, ...]) -> bool:
    is_integer = element in ("pred", "i1", "index") or element[0] in "isu"
    return is_integer and None not in sizes and prod(size or 0 for size in sizes) <= MAX_TRACKED


# A list stands for a tuple, or for several results.
WrittenTree: TypeAlias = "Written | list[WrittenTree]"


class Slot(NamedTuple):
    """A parameter or result. `key` is its `Instruction` or `Value`."""

    key: Hashable
    name: str
    written: WrittenTree


class Node(NamedTuple):
    kind: str
    line: int
    operands: Sequence[Hashable]
    results: Sequence[Slot]
    # Functions, regions or computations. A loop has its condition first.
    bodies: Sequence[Hashable]
    # Operations of one kind with equal keys have equal attributes, as far as sizes go.
    attribute_key: bytes
    read_attributes: Callable[[], Mapping[str, Any]]


class Body(NamedTuple):
    function: str
    line: int
    parameters: Sequence[Slot]
    # The name that JAX recorded for each parameter that carries a size, by position.
    size_names: Mapping[int, str]
    nodes: Sequence[Node]
    returned: Sequence[Hashable]


class Graph(Protocol):
    entry: Hashable
    # Whether conditionals pass one operand to each branch, as in HLO, instead of letting it capture.
    passes_operands: bool
    # The type of every parameter and result in the bodies read so far.
    types: dict[Any, WrittenTree]

    def body(self, key: Any) -> Body: ...


@dataclass(slots=True, eq=False)
class Tensor:
    """What is known of one tensor. Its `contents` are worked out only if they become a size."""

    written: Written
    sizes: tuple[Term, ...]
    name: str
    line: int
    # How many loops and branches enclose it.
    depth: int
    node: Node | None = None
    operands: list[Tree] | None = None
    contents: tuple[Term, ...] | None = field(default=None)


Tree: TypeAlias = "Tensor | list[Tree]"


def flatten(tree: Any, path: tuple[int, ...] = ()) -> list[tuple[tuple[int, ...], Any]]:
    """The leaves of nested lists, each with its path."""
    if not isinstance(tree, list):
        return [(path, tree)]
    return [leaf for index, member in enumerate(tree) for leaf in flatten(member, (*path, index))]


def leaves_of(tree: Any) -> list[Any]:
    if not isinstance(tree, list):
        return [tree]
    leaves = []
    for member in tree:
        if isinstance(member, list):
            leaves += leaves_of(member)
        else:
            leaves.append(member)
    return leaves


def rebuild(like: Any, leaves: Sequence[Any]) -> Any:
    """The leaves, nested as `like` is."""
    remaining = iter(leaves)

    def build(tree: Any) -> Any:
        return [build(member) for member in tree] if isinstance(tree, list) else next(remaining)

    return build(like)
