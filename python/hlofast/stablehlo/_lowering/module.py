"""Lowers the functions that the entry reaches, and puts them under an HLO module's header."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model.mlir import only_block
from hlofast._model.spelling import quoted
from hlofast.stablehlo._lowering import shardings, spelling
from hlofast.stablehlo._lowering.builder import Builder, Context, blaming, refusal
from hlofast.stablehlo._lowering.rules import LOOKING_AROUND, RULES, quantized, shardy
from hlofast.stablehlo._views import Function, Operation, Type

_DEFINED = re.compile(rb"  (?:ROOT )?(%\S+) = ")


def lower(
    module: Operation, functions: Mapping[str, Function], main: Function, path: str | None
) -> _core.Module:
    with blaming(module):
        context = Context(module, functions, RULES, LOOKING_AROUND)
        context.around_quantized = quantized.around
        _all_functions(context, main)
        text = context.graph.write(context.computation_of(main.name), _header(context, module, main))
    try:
        return _core.parse(text, True, path=path)
    except ParseError as error:
        defined = _DEFINED.match(text.split(b"\n")[max(error.line, 1) - 1])
        raise refusal((defined and context.graph.origin(defined[1].decode())) or module, error) from None


def _all_functions(context: Context, main: Function) -> None:
    """A search with a stack of its own, since a chain of calls can be longer than Python's."""

    def visit(function: Function) -> tuple[str, Iterator[tuple[str, Operation]]]:
        context.calls = {}
        context.graph.forget_calls()
        context.manual_axes = context.manual_axes_of.get(function.name, frozenset())
        is_finished[function.name] = False
        with blaming(function.operation):
            _function(context, function)
        return function.name, iter(context.calls.items())

    is_finished: dict[str, bool] = {}
    stack = [visit(main)]
    while stack:
        name, calls = stack[-1]
        for callee, call in calls:
            if callee not in is_finished:
                stack.append(visit(context.functions[callee]))
                break
            if not is_finished[callee]:
                raise refusal(call, ValueError(f"HLO has no recursion, and @{callee} calls itself"))
        else:
            stack.pop()
            is_finished[name] = True


def _function(context: Context, function: Function) -> None:
    if function.body is None:
        raise ValueError(f"@{function.name} is declared without a body")
    block = only_block(function.operation.regions[0])
    builder = Builder(context, function.operation, computation=context.computation_of(function.name))
    for number, (value, attributes) in enumerate(
        zip(block.arguments, function.argument_attributes, strict=True)
    ):
        builder.parameter(number, value, _parameter_attributes(attributes), context.shardings.of(attributes))
        context.shardings.declare([value], attributes.get("sdy.sharding"))
    results = builder.lower_block(block)
    if [builder.shapes[name] for name in results] != [
        context.shape(type_) for type_ in function.result_types
    ]:
        raise ValueError(f"what @{function.name} returns does not have the types of its signature")
    attributes_of_results = function.result_attributes
    leaves = [context.shardings.of(attributes) for attributes in attributes_of_results]
    results = [
        shardy.mark_result(builder, *pair) for pair in zip(results, attributes_of_results, strict=True)
    ]
    if not any(leaves):
        root = builder.root(results)
    elif len(results) == 1:
        shape = builder.shapes[results[0]]
        # The value may have a sharding of its own, so the result's goes on another instruction.
        root = builder.element(builder.tuple(results), 0, shape, shardings.attribute(leaves[0], shape))
    else:
        counts = [shardings.leaf_count(builder.shapes[name]) for name in results]
        flat = [
            leaf
            for own, count in zip(leaves, counts, strict=True)
            for leaf in (own or [shardings.REPLICATED]) * (count if len(own) < 2 else 1)
        ]
        root = builder.tuple(results, shardings.attribute(flat, builder.tuple_shape(results)))
    thread = function.operation.attributes.get("execution_thread", "main")
    tail = "" if thread == "main" else f", execution_thread={quoted(thread)}"
    context.function_name(function.name)
    context.graph.finish(builder.id, root, tail)


def _parameter_attributes(attributes: Mapping[str, Any]) -> str:
    if not attributes:
        return ""
    frontend = dict(attributes.get("mhlo.frontend_attributes", {}))
    if "sdy.sharding" in attributes:
        frontend["xla.sdy.sharding"] = attributes["sdy.sharding"]
    text = spelling.frontend_attributes(frontend)
    same = [True] if attributes.get("mhlo.is_same_data_across_replicas") else []
    if replication := attributes.get("mhlo.parameter_replication", same):
        text += f", parameter_replication={{{','.join('true' if flag else 'false' for flag in replication)}}}"
    return text


def _header(context: Context, module: Operation, main: Function) -> str:
    attributes = module.attributes
    header = f"HloModule {spelling.identifier(str(attributes.get('sym_name') or 'main'))}"
    header += _aliasing(main) + _entry_layout(attributes, main)
    counts = {
        "replica_count": attributes.get("mhlo.num_replicas", 1),
        "num_partitions": attributes.get("mhlo.num_partitions", context.partitions),
    }
    header += "".join(f", {key}={count:d}" for key, count in counts.items() if count != 1)
    frontend = {**attributes.get("mhlo.frontend_attributes", {}), **context.shardings.module_attributes()}
    return header + spelling.frontend_attributes(frontend)


def _aliasing(main: Function) -> str:
    aliases, donors = [], []
    is_tuple = len(main.result_types) != 1
    for number, attributes in enumerate(main.argument_attributes):
        if "tf.aliasing_output" in attributes:
            output = [attributes["tf.aliasing_output"]] * is_tuple
            aliases.append(f"{spelling.braces(output)}: ({number}, {{}}, may-alias)")
        elif attributes.get("jax.buffer_donor"):
            donors.append(f"({number}, {{}})")
    tables = {"input_output_alias": aliases, "buffer_donor": donors}
    return "".join(f", {key}={{ {', '.join(entries)} }}" for key, entries in tables.items() if entries)


def _entry_layout(attributes: Mapping[str, Any], main: Function) -> str:
    def laid_out(types: tuple[Type, ...], layouts_key: str, tiles_key: str) -> list[str]:
        layouts, tiles = (
            attributes.get(f"mhlo.xla_entry_computation_{key}", ()) for key in (layouts_key, tiles_key)
        )
        if len(types) > 1:
            # Several results may be described as one tuple.
            layouts, tiles = (given[0] if len(given) == 1 else given for given in (layouts, tiles))
        return [
            spelling.laid_out(type_, *(given[index] if given else () for given in (layouts, tiles)))
            for index, type_ in enumerate(types)
        ]

    if not any(key.startswith("mhlo.xla_entry_computation") for key in attributes):
        return ""
    parameters = laid_out(main.type.members, "parameter_layouts", "parameter_tiles")
    results = laid_out(main.result_types, "result_layout", "result_tiles")
    result = results[0] if len(results) == 1 else spelling.tuple_shape(results)
    return f", entry_computation_layout={{{spelling.tuple_shape(parameters)}->{result}}}"
