"""Rules for Shardy's operations, in the encoding that XLA itself uses to carry them through HLO."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from hlofast._model.mlir import STRING, only_block
from hlofast.stablehlo._lowering.builder import Builder, Step
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import frontend_attributes, identifier, tuple_shape


def _marker(target: str, frontend: Mapping[str, Any]) -> str:
    call = f', custom_call_target="xla.sdy.{target}", custom_call_has_side_effect=true'
    return call + frontend_attributes(frontend)


def _per_value(sharding: str) -> str:
    return f"#sdy.sharding_per_value<[{sharding.removeprefix('#sdy.sharding')}]>"


def mark_result(builder: Builder, name: str, attributes: Mapping[str, Any]) -> str:
    """A function's result, through the marker that holds its Shardy sharding if it has one."""
    if "sdy.sharding" not in attributes:
        return name
    rest = _marker("FuncResultSharding", {"xla.sdy.sharding": _per_value(attributes["sdy.sharding"])})
    return builder.add(builder.shapes[name], "custom-call", [name], rest)


@rule("sdy.sharding_constraint", "sdy.reshard")
def sharding_constraint(step: Step) -> str:
    step.leaves = step.builder.context.shardings.leaves(step.attributes["sharding"])
    step.frontend["xla.sdy.sharding"] = _per_value(step.attributes["sharding"])
    return step.emit("custom-call", ', custom_call_target="Sharding"')


@rule("sdy.sharding_group")
def sharding_group(step: Step) -> str:
    rest = _marker("ShardingGroup", {"xla.sdy.sharding_group_id": f"{step.attributes['group_id']:d} : i64"})
    return step.helper("()", "custom-call", step.args, rest)


@rule("sdy.propagation_barrier")
def propagation_barrier(step: Step) -> str:
    rest = _marker(
        "PropagationBarrier", {"xla.sdy.allowed_direction": f"{step.attributes['allowed_direction']:d} : i32"}
    )
    return step.helper(step.shape, "custom-call", step.args, rest)


@rule("sdy.data_flow_edge", "sdy.func_data_flow_edge")
def data_flow_edge(step: Step) -> str:
    return sharding_constraint(step) if "sharding" in step.attributes else step.args[0]


@rule("sdy.named_computation", looks_around=True)
def named_computation(step: Step) -> str:
    arguments = only_block(step.operation.regions[0]).arguments
    step.builder.context.shardings.declare(arguments, step.attributes.get("in_shardings"))
    if shardings := step.attributes.get("out_shardings"):
        step.leaves, step.frontend["xla.sdy.sharding"] = (
            step.builder.context.shardings.leaves(shardings),
            shardings,
        )
    return step.emit("call", f", to_apply={step.computation(stem=identifier(step.attributes['name']))}")


@rule("sdy.manual_computation", looks_around=True)
def manual_computation(step: Step) -> str | list[str]:
    context, block = step.builder.context, only_block(step.operation.regions[0])
    context.shardings.declare(block.arguments, step.attributes.get("in_shardings"))
    outside = context.manual_axes
    context.manual_axes |= set(re.findall(STRING, step.attributes["manual_axes"]))
    body = step.computation(stem="xla.sdy.manual_computation_body")
    context.manual_axes = outside
    inputs, outputs = (
        [context.shape(value.type) for value in values]
        for values in (block.arguments, block.operations[-1].operands)
    )
    return call_on_pieces(step, body, step.attributes, step.args, (inputs, outputs), step.shape) or []


def call_on_pieces(
    step: Step,
    body: str,
    attributes: Mapping[str, Any],
    args: list[str],
    signature: tuple[list[str], list[str]],
    shape: str,
) -> str:
    """A call of the body on each device's piece, between markers that change the shapes.

    `attributes` are those of a manual computation. Without results, there is no name to give.
    """
    axes, (inputs, outputs) = {"xla.sdy.manual_axes": attributes["manual_axes"]}, signature

    def pack(shapes: list[str]) -> str:
        return shapes[0] if len(shapes) == 1 else tuple_shape(shapes)

    def unpack(name: str, shapes: list[str]) -> list[str]:
        if len(shapes) == 1:
            return [name]
        return [step.builder.element(name, *pair, located=step.operation) for pair in enumerate(shapes)]

    pieces = []
    if inputs:
        rest = _marker("GlobalToLocalShape", {"xla.sdy.in_shardings": attributes["in_shardings"], **axes})
        pieces = unpack(step.helper(pack(inputs), "custom-call", args, rest), inputs)
    rest = f", to_apply={body}{frontend_attributes({**step.frontend, 'inlineable': 'xla_late'})}"
    pieces = unpack(step.helper(pack(outputs), "call", pieces, rest), outputs)
    if not outputs:
        return ""
    rest = _marker("LocalToGlobalShape", {**axes, "xla.sdy.out_shardings": attributes["out_shardings"]})
    return step.helper(shape, "custom-call", pieces, rest)
