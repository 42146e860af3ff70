"""`Editor`: collects changes to one module, and applies them together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from hlofast import _core, sharding as shardings
from hlofast._core import Module, Shape
from hlofast._model.spelling import WORD, string_or_dictionary
from hlofast.edit import _shardy
from hlofast.edit._checks import checked_name, checked_word, spelled
from hlofast.edit._composing import Composition
from hlofast.edit._faults import EditError, has_only_known_syntax, refuse_new_faults, reparsed
from hlofast.edit._targets import (
    AnyComputation,
    AnyInstruction,
    NewComputation,
    NewInstruction,
    Owner,
    Target,
    Targets,
)
from hlofast.sharding import Sharding

_REMOVED = None
_PREDECESSORS = "control-predecessors"


def new_module(name: str = "module") -> Editor:
    """An editor of a module whose entry, `main`, holds nothing yet."""
    editor = Editor(_core.parse(f"HloModule {checked_name(name)}\n\nENTRY %main {{\n  %_ = () tuple()\n}}\n"))
    editor._changing.clear(0)
    return editor


class Editor:
    """Changes to a module, which `apply` makes all at once. The module itself never changes.

    Instructions are given as views of the original module, by their names there, or as what `add` and
    `copy` return. Methods that add nothing return the editor. Where two set the same thing the later wins.
    """

    __module__ = "hlofast.edit"

    def __init__(self, module: Module) -> None:
        self._module = module
        self._targets = Targets(module)
        self._graph = self._targets.graph
        self._is_changed = self._has_renames = self._renames_computations = False
        self._strips_metadata = self._drops_dead_code = False

    def set_attribute(self, target: Owner, key: str, value: Any) -> Self:
        """Sets `key=` to a value of the kind that `attrs` gives, or to a `str` of HLO text."""
        if value is None:
            return self.remove_attribute(target, key)
        if key == "sharding" and not isinstance(target, Module):
            return self.set_sharding(target, value)
        if key == "frontend_attributes":
            return self._replace_frontend_attributes(target, value)
        owner, views = self._targets.owner(target), []

        def noted(view: AnyInstruction | AnyComputation) -> str:
            views.append(view)
            return "_"

        text = spelled(checked_word(key), value, noted)
        if key == _PREDECESSORS and owner is not None:
            earlier = views or re.findall(r"[^\s{},]+", text)
            parent = self._graph.parent(owner)
            indices = [self._targets.index_in(parent, each) for each in earlier]  # type: ignore[arg-type]
            if any(self._graph.parent(each) != parent for each in indices):
                raise EditError(f"{key}= can name only instructions of the same computation")
            self._changing.set_control_predecessors(owner, indices)
        elif views:
            is_list = isinstance(value, tuple | list)
            callees = [
                self._targets.computation(each, needs_name=True) for each in (value if is_list else [value])
            ]
            self._changing.set_callees(owner, key, callees, is_list)
        else:
            self._changing.set_attribute(owner, key, text)
        return self

    def remove_attribute(self, target: Owner, key: str) -> Self:
        """Removes `key=`, if it is there. A sharding takes its Shardy twin with it."""
        if key == "frontend_attributes":
            return self._replace_frontend_attributes(target, {})
        if self._targets.has_room(target):
            owner = self._targets.owner(target)
            if key == _PREDECESSORS and owner is not None:
                self._changing.set_control_predecessors(owner, [])
            else:
                self._changing.set_attribute(owner, checked_word(key), _REMOVED)
        return self.remove_frontend_attribute(target, _shardy.TWIN) if key == "sharding" else self

    def set_frontend_attribute(self, target: Owner, key: str, value: str) -> Self:
        """Sets one entry of `frontend_attributes=`, and keeps the others."""
        key, text = checked_word(key), string_or_dictionary(value)
        self._changing.set_frontend_attribute(self._targets.owner(target), key, text)
        return self

    def remove_frontend_attribute(self, target: Owner, key: str) -> Self:
        """Removes one entry of `frontend_attributes=`, if it is there."""
        if self._targets.has_room(target):
            owner = self._targets.owner(target)
            if key in self._graph.edited_frontend(owner) or key in self._written_frontend(owner):
                self._changing.set_frontend_attribute(owner, key, _REMOVED)
        return self

    def set_backend_config(self, target: Owner, value: Any) -> Self:
        """Sets `backend_config=` to `str` or `bytes` as given, or to anything else as JSON."""
        return self.set_attribute(target, "backend_config", value)

    def set_sharding(self, target: Target, sharding: Sharding | str | None) -> Self:
        """Sets `sharding=` and, under Shardy, the twin that Shardy obeys. None removes both."""
        if sharding is None:
            return self.remove_attribute(target, "sharding")
        value = sharding if isinstance(sharding, Sharding) else shardings.parse(sharding)
        index = self._targets.index(target)
        if twin := _shardy.twin_of(self._targets.at(index), value, self._meshes):
            self.set_frontend_attribute(target, _shardy.TWIN, twin)
        self._changing.set_attribute(index, "sharding", str(value))
        return self

    def rename(self, target: Owner | AnyComputation, name: str) -> Self:
        """Renames an instruction, a computation or the module, wherever the text refers to it."""
        name = checked_name(name.removeprefix("%"))
        view = target if isinstance(target, Module) else self._targets.view(target)
        if isinstance(view, AnyComputation):
            self._graph.rename_computation(self._targets.computation(view, needs_name=True), name)
            self._renames_computations = True
        else:
            owner = self._targets.owner(view) if isinstance(view, Module) else self._targets.index(view)
            if not self._graph.is_named(owner):
                raise EditError("this instruction is written without a name")
            self._graph.rename(owner, name)
        self._has_renames = True
        return self

    def add(
        self,
        opcode_or_text: str,
        /,
        *operands: Target,
        name: str | None = None,
        shape: Shape | str | None = None,
        into: AnyComputation | str | None = None,
        **attributes: Any,
    ) -> NewInstruction:
        """Adds an instruction, as in `add("y = add(x, x)")` or `add("transpose", x, dimensions=(1, 0))`.

        A shape that is left out is inferred. It goes `into` a computation: by default that of its first
        operand, or else the entry. It stands just above its first user, or last if it has none.
        """
        if into is not None:
            parent = self._targets.computation(into)
        else:
            parent = self._module.entry.id
            parent = self._graph.parent(self._targets.index_in(parent, operands[0])) if operands else parent
        parts, text = Composition(self._targets, parent), opcode_or_text
        if WORD.fullmatch(text):
            text = parts.operation(text, operands, shape, attributes)
        elif operands or attributes or shape is not None:
            raise EditError("give either an instruction's whole text, or an opcode and its parts")
        if name is not None:
            text = f"{checked_name(name.removeprefix('%'))} = {text}"
        return NewInstruction(
            self._graph, self._changing.add(parent, text, parts.instructions, parts.computations)
        )

    def add_computation(self, name_or_text: str, /) -> NewComputation:
        """Adds a computation written as `name { ... }`, or an empty one for `add(..., into=)` to fill."""
        if WORD.fullmatch(name := name_or_text.removeprefix("%")):
            return NewComputation(self._graph, self._changing.add_empty_computation(checked_name(name)))
        return NewComputation(self._graph, self._changing.add_computation(name_or_text))

    def copy(self, target: Target, name: str | None = None) -> NewInstruction:
        """Adds an instruction with the same operands and attributes. A fusion's computation is copied too."""
        name = None if name is None else checked_name(name.removeprefix("%"))
        return NewInstruction(self._graph, self._changing.copy(self._targets.index(target), name))

    def inline(self, target: Target) -> AnyInstruction:
        """Puts the instructions of a call's or a fusion's computation in its place, and gives its new result.

        The computation stays until `drop_dead_code` removes it.
        """
        return self._targets.at(self._changing.inline(self._targets.index(target), None))

    def remove(self, target: Target) -> Self:
        """Removes an instruction that nothing uses, even one with a side effect."""
        self._changing.remove(self._targets.index(target))
        return self

    def set_operand(self, target: Target, position: int, operand: Target) -> Self:
        """Makes an instruction take another operand at this position. Its own shape must still hold."""
        if not isinstance(position, int):
            raise TypeError(
                f"the position comes before the operand, and is an int, not {type(position).__name__}"
            )
        index = self._targets.index(target)
        operands = self._graph.operands(index)
        if not -len(operands) <= position < len(operands):
            raise EditError(f"{self._graph.name(index)} has {len(operands)} operands, so none at {position}")
        operands[position] = self._targets.index_in(self._graph.parent(index), operand)
        self._changing.set_operands(index, operands)
        return self

    def set_operands(self, target: Target, operands: Sequence[Target]) -> Self:
        """Sets all the operands at once, for shapes that must change together or for another count."""
        if isinstance(operands, str):
            raise TypeError("give the operands as a list, even if there is only one")
        index = self._targets.index(target)
        parent = self._graph.parent(index)
        self._changing.set_operands(index, [self._targets.index_in(parent, each) for each in operands])
        return self

    def set_root(self, target: Target) -> Self:
        """Makes an instruction the result of its computation. If anything calls that, the shape must stay."""
        self._changing.set_root(self._targets.index(target))
        return self

    def add_control_dependency(self, earlier: Target, later: Target) -> Self:
        """Makes `later` wait for `earlier`, though it does not use its result."""
        index = self._targets.index(later)
        added = self._targets.index_in(self._graph.parent(index), earlier)
        self._changing.set_control_predecessors(index, [*self._graph.control_predecessors(index), added])
        return self

    def move(self, target: Target, *, before: Target | None = None, after: Target | None = None) -> Self:
        """Puts an instruction's line next to another's. In a scheduled module, that is when it runs."""
        anchors = [each for each in (before, after) if each is not None]
        if len(anchors) != 1:
            raise TypeError("give exactly one of before= and after=")
        index = self._targets.index(target)
        anchor = self._targets.index_in(self._graph.parent(index), anchors[0])
        self._changing.move_line(index, anchor, after is not None)
        return self

    def replace_uses(self, old: Target, new: Target) -> Self:
        """Makes the users of `old`, other than `new` itself, take `new`.

        Both must be in one computation and have the same shape, layout aside. If `old` is the root, `new`
        becomes it. `old` stays until `drop_dead_code` removes it.
        """
        self._changing.replace_uses(self._targets.index(old), self._targets.index(new))
        return self

    def drop_dead_code(self) -> Self:
        """After the other edits, removes unused instructions and computations that the entry does not reach.

        Parameters stay, as does whatever has a side effect or a control dependency.
        """
        self._drops_dead_code = True
        return self

    def strip_metadata(self) -> Self:
        """After the other edits, removes every `metadata=` and the stack-frame tables."""
        self._strips_metadata = True
        return self

    def apply(self, *, verify: bool = True) -> Module:
        """A new module with every change made, and all other bytes as they were.

        Raises `EditError` if the result would not parse or, with `verify`, if the edits bring in an unknown
        attribute or a fault that `Module.verify` finds.
        """
        result, tidies = self._module, self._strips_metadata or self._drops_dead_code
        if self._is_changed or self._has_renames or not tidies:
            result = self._read(self._graph.write(), strict=verify)
        if tidies:
            # What is dead depends on the attributes that were set, so they are read first.
            text = _core._tidied(result, dead_code=self._drops_dead_code, metadata=self._strips_metadata)
            result = reparsed(text, strict=False)
        # No rule of the verifier looks at a name.
        if verify and (self._is_changed or tidies):
            refuse_new_faults(self._module, result, self._renames_computations)
        return result

    def _read(self, text: bytes, strict: bool) -> Module:
        try:
            return reparsed(text, strict)
        except EditError:
            if not strict or has_only_known_syntax(self._module):
                raise
            return reparsed(text, strict=False)

    @property
    def _changing(self) -> _core._Graph:
        """The graph, for an edit that does more than rename."""
        self._is_changed = True
        return self._graph

    def _replace_frontend_attributes(self, target: Owner, entries: Mapping[str, str]) -> Self:
        if not isinstance(entries, Mapping):
            raise TypeError(f"give frontend_attributes= as a mapping, not {type(entries).__name__}")
        new = {checked_word(key): string_or_dictionary(value) for key, value in entries.items()}
        if new or self._targets.has_room(target):
            owner = self._targets.owner(target)
            old = [*self._written_frontend(owner), *self._graph.edited_frontend(owner)]
            for key, text in {**dict.fromkeys(old, _REMOVED), **new}.items():
                self._changing.set_frontend_attribute(owner, key, text)
        return self

    def _written_frontend(self, owner: int | None) -> Mapping[str, str]:
        if owner is None:
            return dict(self._module.attrs.get("frontend_attributes", {}))
        return self._targets.at(owner).frontend_attributes

    @cached_property
    def _meshes(self) -> Mapping[str, shardings.Mesh]:
        """Those that a twin can refer to by name."""
        is_declared = _shardy.MESHES in self._written_frontend(None)
        return shardings.shardy_meshes(self._module) if is_declared else {}
