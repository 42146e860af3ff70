"""The text of a new instruction, put together from an opcode, operands and attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from hlofast._core import Shape, parse_shape
from hlofast._errors import ParseError
from hlofast._model import spelling
from hlofast.edit._checks import checked_word, spelled
from hlofast.edit._faults import EditError
from hlofast.edit._targets import AnyComputation, AnyInstruction, Target, Targets


class Composition:
    """One instruction's text, and the id that each name in it stands for, since a name may have changed."""

    def __init__(self, targets: Targets, parent: int) -> None:
        self._targets, self._parent = targets, parent
        self.instructions: dict[str, int] = {}
        self.computations: dict[str, int] = {}

    def operation(
        self,
        opcode: str,
        operands: Sequence[Target],
        shape: Shape | str | None,
        attributes: Mapping[str, Any],
    ) -> str:
        if opcode == "constant":
            raise EditError("give a constant as text, such as 'f32[2] constant({1, 2})'")
        arguments = ", ".join(f"%{self._instruction(each)}" for each in operands)
        if opcode == "parameter" and not operands:
            arguments = str(self._targets.graph.parameter_count(self._parent))
        # A keyword cannot hold a dash.
        keys = {"control_predecessors": "control-predecessors"}
        written = "".join(
            self._attribute(checked_word(keys.get(key, key)), value)
            for key, value in attributes.items()
            if value is not None
        )
        return f"{_shape(shape)}{opcode}({arguments}){written}"

    def _attribute(self, key: str, value: Any) -> str:
        if key == "frontend_attributes":
            return f", {key}={spelling.frontend_attributes(value)}"
        return f", {key}={spelled(key, value, self._name_of)}"

    def _instruction(self, target: Target) -> str:
        index, graph = self._targets.index_in(self._parent, target), self._targets.graph
        if graph.parent(index) != self._parent:
            own, wanted = map(graph.computation_name, (graph.parent(index), self._parent))
            raise EditError(
                f"{graph.name(index)} is not in computation {wanted}, but in {own}; "
                "into= says where an instruction is added"
            )
        return _bound(self.instructions, graph.name(index), index)

    def _name_of(self, view: AnyInstruction | AnyComputation) -> str:
        if isinstance(view, AnyInstruction):
            return self._instruction(view)
        index = self._targets.computation(view, needs_name=True)
        return _bound(self.computations, self._targets.graph.computation_name(index), index)


def _bound(names: dict[str, int], name: str, index: int) -> str:
    name = name.replace("#", "_")
    while names.setdefault(name, index) != index:
        name += "_"
    return name


def _shape(shape: Shape | str | None) -> str:
    if shape is None:
        return ""
    if not isinstance(shape, Shape | str):
        raise TypeError(f"give shape= as a Shape or as text, such as 'f32[4,8]', not {type(shape).__name__}")
    try:
        return f"{shape if isinstance(shape, Shape) else parse_shape(shape)} "
    except ParseError as error:
        raise EditError(f"{shape!r} is not a shape, such as 'f32[4,8]': {error.message}") from None
