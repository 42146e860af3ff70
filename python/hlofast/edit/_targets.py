"""What an edit can be aimed at, and its id in the edit graph: views, names, and what the editor has added."""

from __future__ import annotations

from dataclasses import dataclass

from hlofast._core import Computation, Instruction, Module, Shape, _Graph
from hlofast._model.names import find_named
from hlofast.edit._faults import EditError


@dataclass(frozen=True, repr=False)
class NewInstruction:
    """An instruction that an editor has added. That editor takes it wherever it takes a view."""

    __module__ = "hlofast.edit"
    _graph: _Graph
    _id: int

    @property
    def name(self) -> str:
        return self._graph.name(self._id)

    @property
    def opcode(self) -> str:
        return self._graph.opcode(self._id)

    @property
    def shape(self) -> Shape:
        return self._graph.shape(self._id)

    @property
    def frontend_attributes(self) -> dict[str, str]:
        """Those that it was added with."""
        return self._graph.written_frontend(self._id)

    def __repr__(self) -> str:
        return f"<NewInstruction {self.name} = {self.shape} {self.opcode}>"


@dataclass(frozen=True, repr=False)
class NewComputation:
    """A computation that an editor has added."""

    __module__ = "hlofast.edit"
    _graph: _Graph
    _id: int

    @property
    def name(self) -> str:
        return self._graph.computation_name(self._id)

    def __repr__(self) -> str:
        return f"<NewComputation {self.name}>"


AnyInstruction = Instruction | NewInstruction
AnyComputation = Computation | NewComputation
Target = AnyInstruction | str
#: An instruction, or the module for its header.
Owner = Target | Module


class Targets:
    """Finds targets in one module and its edit graph."""

    def __init__(self, module: Module) -> None:
        self.module, self.graph = module, _Graph(module)

    def view(self, target: AnyInstruction | AnyComputation | str) -> AnyInstruction | AnyComputation:
        if isinstance(target, str):
            return self._named(target.removeprefix("%"))
        if isinstance(target, Instruction | Computation):
            if target.module is not self.module:
                raise EditError(f"{target.name} belongs to another module than the one being edited")
        elif not isinstance(target, NewInstruction | NewComputation):
            raise TypeError(f"expected an instruction or its name, not {type(target).__name__}")
        elif target._graph is not self.graph:
            raise EditError(f"{target.name} was added by another editor")
        return target

    def _named(self, name: str) -> AnyInstruction | AnyComputation:
        scope, slash, last = name.rpartition("/")
        if slash and (parent := self.graph.find_computation(scope)) is not None:
            if not last:
                return self.computation_at(parent)
            found = [each for each in [self.graph.find(parent, last)] if each is not None]
        else:
            found = self.graph.named(name)
        if len(found) == 1:
            return self.at(found[0])
        if found and found[-1] >= len(self.module.instructions):
            choices = ", ".join(
                f"{self.graph.computation_name(self.graph.parent(each))}/{name}" for each in found[:5]
            )
            raise EditError(f"{len(found)} instructions are named {name}; choose one: {choices}")
        if not found and (computation := self.graph.find_computation(name)) is not None:
            return self.computation_at(computation)
        return find_named(self.module, name)

    def at(self, index: int) -> AnyInstruction:
        written = self.module.instructions
        return written[index] if index < len(written) else NewInstruction(self.graph, index)

    def computation_at(self, index: int) -> AnyComputation:
        written = self.module.computations
        return written[index] if index < len(written) else NewComputation(self.graph, index)

    def index(self, target: AnyInstruction | AnyComputation | str) -> int:
        view = self.view(target)
        if isinstance(view, NewInstruction):
            return view._id
        if not isinstance(view, Instruction):
            raise EditError(f"{view.name} is a computation, and this edit needs an instruction")
        if self.graph.notation(view.id) == "implied":
            raise EditError(
                f"{view.name} has no text of its own at line {view.line}; "
                "edit a module parsed from to_string(PrintOptions(syntax_sugar_async_ops=False))"
            )
        return view.id

    def index_in(self, parent: int, target: Target) -> int:
        """A bare name means the instruction of this computation, if there is one."""
        found = self.graph.find(parent, target.removeprefix("%")) if isinstance(target, str) else None
        return self.index(target if found is None else self.at(found))

    def computation(self, target: AnyComputation | str, *, needs_name: bool = False) -> int:
        if isinstance(target, str):
            found = self.graph.find_computation(target.removeprefix("%").removesuffix("/"))
            target = self.module.computations[target] if found is None else self.computation_at(found)
        view = self.view(target)
        if isinstance(view, NewComputation):
            return view._id
        if not isinstance(view, Computation):
            raise EditError(f"{view.name} is an instruction, and this edit needs a computation")
        if needs_name and not self.graph.is_named_computation(view.id):
            raise EditError(f"the computation at line {view.line} is written without a name")
        return view.id

    def owner(self, target: Owner) -> int | None:
        """Where a target's attributes are written: for the `negate` in `negate-start`, on the start."""
        if type(target) is Instruction and target.module is self.module:
            index = target.id
            if self.graph.notation(index) != "implied":
                return index
        if not isinstance(target, Module):
            view = self.view(target)
            if isinstance(view, Instruction) and view.is_root and self.graph.notation(view.id) == "implied":
                return self.index(view.computation.callers[0])
            return self.index(view)
        if target is not self.module:
            raise EditError(f"{target.name} is another module than the one being edited")
        if not self.graph.is_named(None):
            raise EditError("this module is written without a header; edit one parsed from its to_string()")
        return None

    def has_room(self, target: Owner) -> bool:
        """Whether a target can hold attributes as it is written, or has been given a line."""
        if isinstance(target, Module):
            return target is not self.module or self.graph.is_named(None)
        view = self.view(target)
        return not isinstance(view, Instruction) or view.is_root or self.graph.notation(view.id) == "line"
