"""Presents a StableHLO or MHLO program as a graph."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache, partial
from math import prod
from typing import Any

from hlofast._model.mlir import body_and_terminator, integers, only_block
from hlofast.stablehlo import Block, Elements, Function, Operation, Program, Type, Value
from hlofast.symbolic._inference.graph import MAX_TRACKED, Body, Node, Slot, Written, WrittenTree

_KINDS = {
    "composite": "call",
    "if": "conditional",
    "case": "conditional",
    "named_computation": "call",
    "topk": "top_k",
}


@lru_cache(maxsize=512)
def _kind_of(name: str) -> str:
    dialect, _, kind = name.partition(".")
    if dialect not in ("stablehlo", "mhlo", "func", "chlo", "sdy") and kind != "constant":
        kind = name
    elif dialect == "chlo" and kind.startswith("broadcast_"):
        kind = "numpy_broadcast"
    elif dialect == "sdy" and kind not in ("constant", "named_computation", "manual_computation"):
        kind = "copy"
    return _KINDS.get(kind, kind)


def _plain(value: Any) -> Any:
    """Short integer literals as tuples, so that MHLO's attributes read like StableHLO's."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, Elements):
        element, count = value.type.element_type, prod(size or 0 for size in value.type.shape or ())
        is_plain = element and element.kind == "integer" and count <= MAX_TRACKED and not value.is_elided
        return tuple(integers(value)) if is_plain else None
    return value


def _attributes(operation: Operation) -> dict[str, Any]:
    attributes: dict[str, Any] = _plain(operation.attributes)
    if isinstance(groups := operation.attributes.get("replica_groups"), Elements) and groups.type.shape:
        attributes["group_size"] = groups.type.shape[-1]
    return {**attributes, **attributes.get("mhlo.attributes", {})}


class StablehloGraph:
    passes_operands = False

    def __init__(self, program: Program) -> None:
        self._functions = program.functions
        self.types: dict[Type, WrittenTree] = {}
        self._attributes: dict[bytes, Mapping[str, Any]] = {}
        self.entry: Hashable = program.main

    def body(self, key: Function | tuple[str, Block]) -> Body:
        if isinstance(key, Function):
            function, line, block = key.name, key.operation.line, only_block(key.operation.regions[0])
            names = {
                at: str(found["jax.global_constant"])
                for at, found in enumerate(key.argument_attributes)
                if found.get("jax.global_constant")
            }
        else:
            (function, block), names = key, {}
            line = block.operations[0].line
        operations, terminator = body_and_terminator(block)
        nodes = [self._node(function, operation) for operation in operations]
        return Body(
            function,
            line,
            [self._slot(value) for value in block.arguments],
            names,
            nodes,
            terminator.operands,
        )

    def _node(self, function: str, operation: Operation) -> Node:
        kind, attribute_key = _kind_of(operation.name), operation._attribute_key()
        bodies: list[Hashable] = [(function, only_block(region)) for region in operation.regions]
        if kind in ("call", "custom_call"):
            attributes = operation.attributes
            callee = attributes.get("callee", attributes.get("decomposition"))
            names = attributes.get("called_computations", ()) if callee is None else [callee]
            callees = [found for name in names if (found := self._functions.get(name)) and found.body]
            bodies = [*callees] if names else bodies
        return Node(
            kind,
            operation.line,
            operation.operands,
            [self._slot(value) for value in operation.results],
            bodies,
            attribute_key,
            partial(self._shared_attributes, attribute_key, operation),
        )

    def _shared_attributes(self, key: bytes, operation: Operation) -> Mapping[str, Any]:
        if key not in self._attributes:
            self._attributes[key] = _attributes(operation)
        return self._attributes[key]

    def _slot(self, value: Value) -> Slot:
        type_ = value.type
        return Slot(value, value.name, self.types.get(type_) or self._written(type_))

    def _written(self, type_: Type) -> WrittenTree:
        if type_ not in self.types:
            if type_.kind in ("tuple", "async"):
                self.types[type_] = [self._written(member) for member in type_.members]
            elif type_.kind != "tensor":
                self.types[type_] = Written("token" if type_.kind == "token" else str(type_), (), ())
            elif type_.shape is None:
                raise ValueError(f"{type_} has no rank")
            else:
                quantization = type_.quantization
                element = f"q{quantization['storage']}" if quantization else str(type_.element_type)
                self.types[type_] = Written(element, type_.shape, type_.bounds or (None,) * len(type_.shape))
        return self.types[type_]
