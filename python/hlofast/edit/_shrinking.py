"""The ways to make a module smaller. Each lists changes, of which the search then makes as many as it can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from hlofast._core import Computation, Instruction, Module, Shape, _cut_to, _tidied, parse
from hlofast._model.opcodes import row_of, with_trait
from hlofast.edit._chains import previous_step
from hlofast.edit._editor import Editor
from hlofast.edit._faults import EditError
from hlofast.edit._targets import AnyInstruction, NewComputation
from hlofast.printing import PrintOptions

_Item = TypeVar("_Item")
_WITHOUT_LAYOUT = PrintOptions(include_layout_in_shapes=False)
_ANNOTATIONS = ("metadata", "sharding", "frontend_attributes", "backend_config", "control-predecessors")
# What stands in for a value that was cut away weighs less than any real operation.
_WEIGHTS = {"parameter": 0, "constant": 0, "broadcast": 1}


class Choices(NamedTuple):
    """Changes to one module, by number. `make` gives the text with some of them made."""

    count: int  # type: ignore[assignment]
    make: Callable[[list[int]], bytes]


def weight(module: Module) -> tuple[int, int, int]:
    """First the operations there would be with every call inlined, so that inlining is a gain too."""
    totals: list[int] = []
    for computation in module.computations:
        own = sum(_WEIGHTS.get(each.opcode, 2) for each in computation.instructions)
        callees = (callee.id for each in computation.instructions for callee in each.called_computations)
        totals.append(own + sum(totals[callee] for callee in callees if callee < len(totals)))
    outputs = 2 * (module.entry.root.opcode == "tuple")
    return totals[module.entry.id] - outputs, len(module.instructions), module.text_bytes


def _among(items: Sequence[_Item], make: Callable[[list[_Item]], bytes]) -> Choices:
    return Choices(len(items), lambda chosen: make([items[each] for each in chosen]))


def _edits(module: Module, items: Sequence[_Item], change: Callable[[Editor, _Item], object]) -> Choices:
    def make(chosen: list[_Item]) -> bytes:
        editor = module.edit()
        for item in chosen:
            change(editor, item)
        return _tidied(editor.apply(verify=False), dead_code=True)

    return _among(items, make)


def _operations(computation: Computation) -> list[Instruction]:
    return [each for each in computation.instructions if each.opcode != "parameter"]


def _kind(shape: Shape) -> str:
    return shape.to_string(_WITHOUT_LAYOUT)


def _cuts(computation: Computation, finish: Callable[[bytes], bytes] = bytes) -> Choices:
    """A removed instruction becomes a parameter if it is still used. An async chain goes as one."""
    chains: dict[int, list[int]] = {}
    for each in _operations(computation):
        earlier = previous_step(each)
        chain = chains[each.id] = chains[earlier.id] if earlier else []
        chain.append(each.id)
    units = [chain for index, chain in chains.items() if chain[0] == index]

    def make(removed: list[int]) -> bytes:
        gone = set(removed)
        kept = [each for number, unit in enumerate(units) if number not in gone for each in unit]
        return finish(_cut_to(computation.module, computation.id, kept))

    return Choices(len(units), make)


def _tidy(module: Module) -> list[Choices]:
    return [_among(["dead_code", "metadata"], lambda chosen: _tidied(module, **dict.fromkeys(chosen, True)))]


def _cut_entry(module: Module) -> list[Choices]:
    return [_cuts(module.entry)]


def _as_entry(computation: Computation) -> Choices:
    """The whole computation as the entry, with only the parameters that it uses."""
    return Choices(1, lambda _: _cuts(computation).make([]))


def _drop_parameters(module: Module) -> list[Choices]:
    return [_as_entry(module.entry)]


def _enter_callees(module: Module) -> list[Choices]:
    callees = dict.fromkeys(
        callee for each in module.entry.instructions for callee in each.called_computations
    )
    return [_as_entry(each) for each in callees]


def _inline(module: Module) -> list[Choices]:
    """A loop becomes one run of its body, and a conditional one of its branches."""

    def change(branch: int, editor: Editor, caller: Instruction) -> None:
        editor._changing.inline(caller.id, branch)

    callers = module.find(opcode=with_trait("RUNS_CALLEES") - with_trait("ASYNC_START"))
    later_branches = [
        _edits(module, [each], partial(change, branch))
        for each in module.find(opcode="conditional")
        for branch in range(1, len(each.called_computations))
    ]
    return [_edits(module, callers, partial(change, 0)), *later_branches]


def _cut_wrapped(module: Module) -> list[Choices]:
    """Cuts inside a call or a fusion that must stay, whose operands and result then change with it."""
    root = module.entry.root
    if root.opcode not in ("call", "fusion"):
        return []

    def wrapped(text: bytes) -> bytes:
        inner, editor = parse(text).entry, module.edit()
        editor.rename(root.called_computations[0], "hlofast.before")
        callee = editor.add_computation(inner.text.removeprefix("ENTRY"))
        operands = [editor.add("parameter", shape=each.shape) for each in inner.parameters]
        attributes = (
            {"to_apply": callee} if root.opcode == "call" else {"calls": callee, "kind": root.attrs["kind"]}
        )
        return _alone(editor, _like(editor, root, operands, attributes))

    return [_cuts(root.called_computations[0], wrapped)]


def _like(
    editor: Editor, model: Instruction, operands: Sequence[AnyInstruction], attributes: Mapping[str, Any]
) -> AnyInstruction:
    """An instruction of the same opcode and configuration, whose shape follows from other operands."""
    kept = {"backend_config": model.backend_config, "frontend_attributes": model.frontend_attributes or None}
    try:
        return editor.add(model.opcode, *operands, **{**attributes, **kept, "sharding": None, "origin": None})
    except TypeError as error:
        # A few attributes can be given only as text.
        raise EditError(str(error)) from None


def _alone(editor: Editor, root: AnyInstruction) -> bytes:
    """The module with only this instruction in its entry."""
    module = editor.set_root(root).apply(verify=False)
    return _cut_to(module, module.entry.id, [module.entry.root.id])


def _bypass(module: Module) -> list[Choices]:
    """Replaces an instruction by a parameter, an operand or a tuple's element that has its shape."""
    to_parameters, to_operands = [], []
    for computation in module.computations:
        first: dict[str, Instruction] = {}
        for each in computation.parameters:
            first.setdefault(_kind(each.shape), each)
        if (parameter := first.get(_kind(computation.root.shape))) and parameter != computation.root:
            to_parameters.append((computation.root, parameter))
        for each in _operations(computation):
            sources = each.operands
            if each.opcode == "get-tuple-element" and sources[0].opcode == "tuple":
                sources = sources[0].operands[each.attrs["index"] :][:1]
            kind = _kind(each.shape)
            to_operands += [(each, source) for source in sources if _kind(source.shape) == kind][:1]

    def change(editor: Editor, pair: tuple[Instruction, Instruction]) -> None:
        editor.replace_uses(*pair)
        # With a side effect it would stay behind, where no step that starts from the root finds it.
        if pair[0].opcode != "parameter":
            editor.remove(pair[0])

    # Users go first, since what stands in for one may be bypassed itself.
    return [_edits(module, pairs[::-1], change) for pairs in (to_parameters, to_operands)]


def _zeros(editor: Editor, shape: Shape, into: Computation) -> AnyInstruction:
    if shape.is_tuple:
        return editor.add("tuple", *(_zeros(editor, each, into) for each in shape.tuple_shapes), into=into)
    if shape.element_type == "token":
        return editor.add("after-all", into=into)
    literal = "false" if shape.element_type == "pred" else "(0, 0)" if shape.element_type[0] == "c" else "0"
    zero = editor.add(f"{shape.element_type}[] constant({literal})", into=into)
    return editor.add("broadcast", zero, shape=shape, dimensions=()) if shape.dimensions else zero


def _make_constants(module: Module) -> list[Choices]:
    """A callee cannot take more parameters, so there zeros stand for what is cut away."""

    def change(editor: Editor, each: Instruction) -> None:
        editor.replace_uses(each, _zeros(editor, each.shape, each.computation)).remove(each)

    inner = [each for callee in module.computations if not callee.is_entry for each in _operations(callee)]
    inner = [each for each in inner if each.opcode not in _WEIGHTS]
    return [
        _edits(module, [each for each in inner if each.is_root == is_root], change)
        for is_root in (True, False)
    ]


def _drop_operands(module: Module) -> list[Choices]:
    """Drops outputs and, where the root takes any number, its operands."""
    root = module.entry.root
    keeps_shape = row_of(root.opcode).shape_rule.name == "Written"

    def make(dropped: list[int]) -> bytes:
        editor, gone = module.edit(), set(dropped)
        kept = [each for position, each in enumerate(root.operands) if position not in gone]
        if keeps_shape:
            editor.set_operands(root, kept)
        else:
            editor.set_root(_like(editor, root, kept, root.attrs))
        edited = editor.drop_dead_code().apply(verify=False)
        return _cuts(edited.entry).make([])

    return (
        []
        if root.called_computations and root.opcode not in with_trait("COLLECTIVE")
        else [Choices(len(root.operands), make)]
    )


def _share_parameters(module: Module) -> list[Choices]:
    first: dict[str, Instruction] = {}
    pairs = [(each, first.setdefault(str(each.shape), each)) for each in module.entry.parameters]
    edits = _edits(
        module,
        [pair for pair in pairs if pair[0] != pair[1]],
        lambda editor, pair: editor.replace_uses(*pair),
    )
    return [Choices(edits.count, lambda chosen: _cuts(parse(edits.make(chosen)).entry).make([]))]


def _simplest_form(module: Module) -> list[Choices]:
    """The root on one array, with callees that do nothing."""
    root = module.entry.root

    def stub(
        editor: Editor, shapes: Iterable[str], result: str | None = None, name: str = "callee"
    ) -> NewComputation:
        callee = editor.add_computation(f"{root.opcode}_{name}.{root.id}")
        for shape in shapes:
            editor.add("parameter", shape=shape, into=callee)
        if result:
            editor.add(result, into=callee)
        return callee

    def make(_: list[int]) -> bytes:
        editor, attributes = module.edit(), dict(root.attrs)
        operands: tuple[AnyInstruction, ...] = root.operands
        scalar = f"{operands[0].shape.element_type}[]"
        if root.opcode == "while":
            attributes = {key: stub(editor, ["pred[]"], name=key) for key in ("condition", "body")}
            operands = (editor.add("parameter", shape="pred[]"),)
        elif root.opcode == "conditional":
            callee = stub(editor, [scalar])
            keys = ("true_computation", "false_computation")
            attributes = (
                dict.fromkeys(keys, callee) if scalar == "pred[]" else {"branch_computations": [callee]}
            )
            operands = operands[:1] * (1 + len(attributes))
        elif root.opcode == "select-and-scatter":
            select = stub(editor, [scalar] * 2, "pred[] constant(false)", "select")
            attributes = {"select": select, "scatter": stub(editor, [scalar] * 2)}
            operands = operands[-1:] * 3
        elif root.opcode == "sort":
            attributes["to_apply"] = stub(editor, [scalar] * 2, "pred[] constant(false)")
            operands = operands[:1]
        else:
            # Reductions take inputs and then as many initial values; a scatter has its indices between.
            attributes["to_apply"] = stub(editor, [scalar] * 2)
            half = len(operands) // 2
            operands = (operands[0], *operands[half : half + 1 + len(operands) % 2])
        return _alone(editor, _like(editor, root, operands, attributes))

    return [Choices(1, make)] if root.called_computations and root.operands else []


def _remove_attributes(module: Module) -> list[Choices]:
    """First each key from all that have it, and then from single instructions."""
    owners: dict[str, list[Instruction | Module]] = {}
    for key in module.attrs:
        owners.setdefault(key, []).append(module)
    for each in module.instructions:
        written = (key for key in _ANNOTATIONS if f"{key}=" in each.text)
        for key in dict.fromkeys([*each.attrs, *written]):
            owners.setdefault(key, []).append(each)

    def remove(key: str, editor: Editor, owner: Instruction | Module) -> None:
        editor.remove_attribute(owner, key)

    def remove_all(editor: Editor, key: str) -> None:
        for owner in owners[key]:
            editor.remove_attribute(owner, key)

    singly = [_edits(module, found, partial(remove, key)) for key, found in owners.items() if len(found) > 1]
    return [_edits(module, list(owners), remove_all), *singly]


COARSE_STEPS: dict[str, Callable[[Module], list[Choices]]] = {
    "remove metadata and dead code": _tidy,
    "drop outputs, and turn instructions into parameters": _cut_entry,
    "drop unused parameters": _drop_parameters,
    "keep only a called computation": _enter_callees,
    "inline calls, loops and branches": _inline,
    "cut inside a call or a fusion": _cut_wrapped,
}
FINE_STEPS: dict[str, Callable[[Module], list[Choices]]] = {
    "bypass instructions": _bypass,
    "turn instructions into constants": _make_constants,
    "drop operands": _drop_operands,
    "simplify the callees": _simplest_form,
    "share parameters": _share_parameters,
    "remove attributes": _remove_attributes,
}
