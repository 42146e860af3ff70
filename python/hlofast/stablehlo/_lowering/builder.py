"""Builds one HLO computation from one block, handing each operation to its rule."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from hlofast._core import _Lowering
from hlofast._errors import ParseError
from hlofast._model.mlir import body_and_terminator, only_block
from hlofast.stablehlo._lowering import shardings, spelling
from hlofast.stablehlo._views import (
    Block,
    Elements,
    Function,
    LoweringError,
    Operation,
    Type,
    Value,
)

# A rule gives the name of one instruction, a tuple if there are several results, or a name for each result.
Rule: TypeAlias = Callable[["Step"], "str | list[str]"]

_LAYOUT = re.compile(r"\{[^}]*\}")
_ANNOTATIONS = frozenset({"mhlo.sharding", "sdy.sharding", "mhlo.frontend_attributes"})
# What a malformed operation makes a rule raise, since operations are not verified when they are parsed.
_FAULTS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def refusal(operation: Operation, error: Exception) -> LoweringError:
    if isinstance(error, LoweringError):
        return error
    if isinstance(error, ParseError):
        cause = error.message
    elif isinstance(error, RecursionError):
        cause = "regions nest too deep for what is left of Python's stack"
    elif isinstance(error, KeyError):
        cause = f"{error} is missing or unknown"
    elif isinstance(error, ValueError):
        cause = str(error)
    else:
        cause = f"its operands, regions or attributes are malformed ({error})"
    return LoweringError(*operation._error(f"cannot lower {operation.name}: {cause}").args)


@contextmanager
def blaming(operation: Operation) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise refusal(operation, error) from None


class _Shapes(dict[str, str]):
    """The shape of each instruction, without its layout."""

    def __init__(self, graph: _Lowering) -> None:
        self._graph = graph

    def __missing__(self, name: str) -> str:
        model = self._graph.model(name)
        if model is None or model == name:
            raise KeyError(name)
        return self[model]


class Context:
    """What the computations of one module share."""

    def __init__(
        self,
        module: Operation,
        functions: Mapping[str, Function],
        rules: Mapping[str, Rule],
        looking_around: Container[str],
    ) -> None:
        self.graph = _Lowering(module)
        self.functions, self.rules, self.looking_around = functions, rules, looking_around
        #: How often a rule has run that looks at more than its own operation.
        self.looks_around = 0
        self.shardings = shardings.Shardings(module)
        self.instruction_shapes = _Shapes(self.graph)
        self.instruction_shardings: dict[str | None, list[str]] = {}
        # Wraps every rule once a quantized type has been seen.
        self.around_quantized: Callable[[Step, Rule], str | list[str]] = lambda step, rule: rule(step)
        self.has_quantized = False
        # The calls in the function being lowered.
        self.calls: dict[str, Operation] = {}
        # The quoted names of the axes that are manual here, and at the first call of each function.
        self.manual_axes: frozenset[str] = frozenset()
        self.manual_axes_of: dict[str, frozenset[str]] = {}
        # The devices that Shardy's collectives run on, for a module that does not say.
        self.partitions = 1
        self._computations: dict[str, int] = {}
        self._function_names: dict[str, str] = {}
        self._shapes: dict[Type, str] = {}

    def shape(self, type_: Type) -> str:
        shape = self._shapes.get(type_)
        if shape is None:
            shape = self._shapes[type_] = spelling.shape(type_)
            self.has_quantized |= "!quant" in str(type_)
        return shape

    def named(self, computation: int, stem: str) -> str:
        """Gives a computation its name."""
        name = f"%{stem}.{self.graph.reserve_number()}"
        self.graph.name_computation(computation, name)
        return name

    def computation_of(self, function: str) -> int:
        """A function's computation, which is empty until the function is lowered."""
        if function not in self._computations:
            self._computations[function] = self.graph.add_computation()
        return self._computations[function]

    def function_name(self, function: str) -> str:
        if function not in self._function_names:
            stem = spelling.identifier(function)
            self._function_names[function] = self.named(self.computation_of(function), stem)
        return self._function_names[function]


class Builder:
    """One computation of the graph. `builder[value]` is the name of the instruction that holds a value.

    A value from an enclosing block is captured: `carried` collects it as one more element of the tuple that
    is the parameter. Without `carried`, only constants can come from outside.
    """

    def __init__(
        self,
        context: Context,
        origin: Operation,
        carried: dict[Value, int] | None = None,
        computation: int | None = None,
    ) -> None:
        self.context, self.origin, self.carried = context, origin, carried
        self.graph, self.shapes = context.graph, context.instruction_shapes
        self.id = self.graph.add_computation() if computation is None else computation
        self.tuple_parameter = ""
        self.first_captured = 0

    def add(
        self,
        shape: str,
        opcode: str,
        operands: Iterable[str],
        rest: str = "",
        located: Operation | Value | None = None,
        stem: str = "",
    ) -> str:
        """The location of `located` becomes its metadata. A parameter gets the next number."""
        name = self.graph.add(
            self.id, self.origin, (stem or opcode, shape, opcode, rest), [*operands], located
        )
        self.shapes[name] = _LAYOUT.sub("", shape) if "{" in shape else shape
        return name

    def tuple(self, operands: Sequence[str], rest: str = "") -> str:
        return self.add(self.tuple_shape(operands), "tuple", operands, rest)

    def tuple_shape(self, operands: Sequence[str]) -> str:
        return spelling.tuple_shape([self.shapes[name] for name in operands])

    def element(
        self, operand: str, index: int, shape: str, rest: str = "", located: Operation | None = None
    ) -> str:
        return self.add(shape, "get-tuple-element", [operand], f", index={index}{rest}", located)

    def parameter(self, number: int, value: Value, rest: str = "", leaves: list[str] | None = None) -> None:
        location, shape = value.location, self.context.shape(value.type)
        stem = spelling.identifier(location.name) if location and location.name else f"Arg_{number}"
        rest += shardings.attribute(leaves or [], shape)
        name = self[value] = self.add(shape, "parameter", [], rest, value, stem)
        self.context.instruction_shardings[name] = leaves or []

    def sharding_of(self, name: str) -> list[str]:
        return self.context.instruction_shardings.get(self.graph.model(name), [])

    def unpack_parameter(self, arguments: Sequence[Value]) -> None:
        """Takes the arguments from one tuple, whose shape `finish` gets once all captures are known."""
        self.tuple_parameter = self.add("()", "parameter", [], stem="arg_tuple")
        self.first_captured = len(arguments)
        for index, value in enumerate(arguments):
            self[value] = self.element(self.tuple_parameter, index, self.context.shape(value.type))

    def __getitem__(self, value: Value) -> str:
        return self.graph.holder(self.id, value) or self._capture(value)

    def __setitem__(self, value: Value, name: str) -> None:
        self.graph.hold(self.id, value, name)

    def _capture(self, value: Value) -> str:
        owner = value.owner
        literal = owner.attributes.get("value") if owner and owner.name.endswith(".constant") else None
        if owner and isinstance(literal, Elements) and (literal.is_splat or self.carried is None):
            origin = self.origin
            self.lower((owner,))
            self.origin = origin
        elif self.carried is None:
            raise ValueError(f"HLO does not let this region use {value.name}, which is computed outside it")
        else:
            index = self.carried.setdefault(value, self.first_captured + len(self.carried))
            self[value] = self.element(self.tuple_parameter, index, self.context.shape(value.type))
        return self[value]

    def lower(self, operations: builtins.tuple[Operation, ...]) -> None:
        """An operation goes to its rule only if the graph cannot repeat what was made of an earlier one."""
        position = 0
        while (position := self.graph.repeat(self.id, operations, position)) < len(operations):
            operation = self.origin = operations[position]
            try:
                self._apply_rule(operation)
            except _FAULTS as error:
                raise refusal(operation, error) from None
            position += 1

    def _apply_rule(self, operation: Operation) -> None:
        context = self.context
        rule = context.rules.get(operation.name)
        if rule is None:
            raise ValueError("HLO has no such operation")
        step = Step(self, operation)
        first_number, looks_before = self.graph.next_number, context.looks_around
        context.looks_around += operation.name in context.looking_around
        names = context.around_quantized(step, rule) if context.has_quantized else rule(step)
        if isinstance(names, str):
            names = [names] if len(step.results) == 1 else step.unpack(names)
        for value, name in zip(step.results, names, strict=True):
            self[value] = name
        if context.looks_around == looks_before:
            self.graph.remember(self.id, operation, first_number)

    def lower_block(self, block: Block) -> list[str]:
        """Lowers the operations, and gives what the block returns."""
        body, terminator = body_and_terminator(block)
        self.lower(body)
        self.origin = terminator
        return [self[value] for value in terminator.operands]

    def root(self, results: Sequence[str]) -> str:
        return results[0] if len(results) == 1 else self.tuple(results)

    def finish(self, root: str, stem: str = "region", parameter_shape: str = "") -> str:
        """Ends the computation of a region, and gives its name."""
        if self.tuple_parameter:
            self.graph.reshape_parameter(self.tuple_parameter, parameter_shape)
        self.graph.finish(self.id, root, "")
        return self.context.named(self.id, stem)


class Step:
    """One operation on its way to HLO: what a rule reads, and where it writes."""

    __slots__ = (
        "args",
        "attributes",
        "builder",
        "frontend",
        "leaves",
        "operands",
        "operation",
        "results",
        "shape",
    )

    def __init__(self, builder: Builder, operation: Operation) -> None:
        context = builder.context
        self.builder, self.operation = builder, operation
        self.operands = operands = operation.operands
        self.results = results = operation.results
        self.attributes: Mapping[str, Any] = operation.attributes
        self.args = [builder[value] for value in operands]
        if len(results) == 1:
            self.shape = context.shape(results[0].type)
        else:
            self.shape = spelling.tuple_shape([context.shape(value.type) for value in results])
        self.leaves: list[str] = []
        self.frontend: dict[str, Any] = {}
        if self.attributes and not _ANNOTATIONS.isdisjoint(self.attributes):
            self.leaves = context.shardings.of(self.attributes)
            self.frontend.update(self.attributes.get("mhlo.frontend_attributes", {}))
            if "sdy.sharding" in self.attributes:
                self.frontend["xla.sdy.sharding"] = self.attributes["sdy.sharding"]

    @property
    def type(self) -> Type:
        """That of the first result."""
        return self.results[0].type

    def emit(self, opcode: str, rest: str = "", args: Iterable[str] | None = None, shape: str = "") -> str:
        """Adds the instruction that stands for the operation, with its sharding and frontend attributes."""
        shape = shape or self.shape
        if self.leaves or self.frontend:
            rest += shardings.attribute(self.leaves, shape) + spelling.frontend_attributes(self.frontend)
        name = self.builder.add(shape, opcode, self.args if args is None else args, rest, self.operation)
        if self.leaves:
            self.builder.context.instruction_shardings[name] = self.leaves
        return name

    def helper(self, shape: str, opcode: str, args: Iterable[str], rest: str = "") -> str:
        """Adds an instruction that only leads up to the result."""
        return self.builder.add(shape, opcode, args, rest, self.operation)

    def filled(self, shape: str, literal: object) -> str:
        """A constant with one value everywhere."""
        scalar = self.helper(shape[: shape.index("[")] + "[]", "constant", [str(literal)])
        return self.spread(scalar, shape)

    def spread(self, arg: str, shape: str) -> str:
        """A scalar broadcast to the sizes of `shape`; anything else as it is."""
        own = self.builder.shapes[arg]
        if not own.endswith("[]") or shape.endswith("[]"):
            return arg
        return self.helper(own[:-2] + shape[shape.index("[") :], "broadcast", [arg], ", dimensions={}")

    def converted(self, arg: str, element: str) -> str:
        own, _, sizes = self.builder.shapes[arg].partition("[")
        return arg if own == element else self.helper(f"{element}[{sizes}", "convert", [arg])

    def unpack(self, name: str) -> list[str]:
        """The results, from the first elements of a tuple, each with its part of the sharding."""
        names, start = [], 0
        for index, value in enumerate(self.results):
            shape = self.builder.context.shape(value.type)
            end = start + shardings.leaf_count(shape)
            leaves = self.leaves if len(self.leaves) == 1 else self.leaves[start:end]
            names.append(
                self.builder.element(name, index, shape, shardings.attribute(leaves, shape), self.operation)
            )
            start = end
        return names

    def computation(self, region: int = 0, stem: str = "region") -> str:
        """Lowers a region whose arguments become parameters, such as a reducer."""
        block = only_block(self.operation.regions[region])
        inner = Builder(self.builder.context, self.operation)
        for number, value in enumerate(block.arguments):
            inner.parameter(number, value)
        return inner.finish(inner.root(inner.lower_block(block)), stem)

    def callee(self, name: str) -> str:
        """The computation of a function, which is lowered later."""
        context = self.builder.context
        if name not in context.functions:
            raise ValueError(f"the function @{name} is not defined")
        context.calls.setdefault(name, self.operation)
        context.manual_axes_of.setdefault(name, context.manual_axes)
        return context.function_name(name)
