"""Rules for custom calls, some of which stand for an HLO opcode that StableHLO lacks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hlofast._model.spelling import quoted, word
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.rules.communication import channel_and_groups
from hlofast.stablehlo._lowering.rules.elementwise import constant
from hlofast.stablehlo._lowering.rules.movement import slice_ranges
from hlofast.stablehlo._lowering.rules.table import RULES, rule
from hlofast.stablehlo._lowering.spelling import braces, laid_out, one_line, shape, static_sizes, tuple_shape

_API_VERSIONS = {2: "STATUS_RETURNING", 3: "STATUS_RETURNING_UNIFIED", 4: "TYPED_FFI"}


def backend_config(step: Step) -> str:
    for key in ("mhlo.backend_config", "backend_config"):
        config = step.attributes.get(key)
        if isinstance(config, Mapping):
            config = one_line(step.operation.attribute_text(key) or "")
        if config:
            return f", backend_config={quoted(config)}"
    return ""


def operand_aliases(step: Step) -> str:
    entries = [
        f"{braces(alias.get('output_tuple_indices'))}: "
        f"({alias['operand_index']:d}, {braces(alias.get('operand_tuple_indices'))})"
        for alias in step.attributes.get("output_operand_aliases", ())
    ]
    return f", output_to_operand_aliasing={{{', '.join(entries)}}}" if entries else ""


def _exact_top_k(step: Step, config: Mapping[str, Any]) -> list[str]:
    """`ApproxTopK` off the TPU: a sort, and the head of each result."""
    count, dimension = len(step.results), config["reduction_dim"]
    inputs = step.args[:count]
    rest = (
        f", dimensions={{{dimension:d}}}, to_apply={step.callee(step.attributes['called_computations'][0])}"
    )
    ordered = step.helper(
        step.builder.tuple_shape(inputs) if count > 1 else step.builder.shapes[inputs[0]],
        "sort",
        inputs,
        rest,
    )
    names = []
    for index, result in enumerate(step.results):
        whole = (
            step.builder.element(ordered, index, step.builder.shapes[inputs[index]]) if count > 1 else ordered
        )
        sizes = static_sizes(result.type)
        names.append(
            step.helper(
                shape(result.type), "slice", [whole], slice_ranges([0] * len(sizes), sizes, [1] * len(sizes))
            )
        )
    return names


def _result_shape(step: Step) -> str:
    layouts = step.attributes.get("result_layouts")
    if not layouts:
        return step.shape
    tilings = step.attributes.get("result_tilings") or [()] * len(layouts)
    if len(step.results) == 1 and step.type.kind == "tuple":
        return laid_out(step.type, layouts, tilings)
    shapes = [
        laid_out(value.type, *rest) for value, *rest in zip(step.results, layouts, tilings, strict=True)
    ]
    return shapes[0] if len(shapes) == 1 else tuple_shape(shapes)


@rule("custom_call")
def custom_call(step: Step) -> str | list[str]:
    attributes, target = step.attributes, step.attributes["call_target_name"]
    if "mhlo.attributes" in attributes and target in RULES and not target.endswith("custom_call"):
        step.attributes = attributes["mhlo.attributes"]
        return RULES[target](step)
    config = attributes.get("mhlo.backend_config") or attributes.get("backend_config") or {}
    if target == "ApproxTopK" and config.get("is_fallback"):
        return _exact_top_k(step, config)
    if target == "ragged_all_to_all":
        return step.emit("ragged-all-to-all", channel_and_groups(step, config))
    rest = f", custom_call_target={quoted(target)}"
    if "operand_layouts" in attributes:
        pairs = zip(step.operands, attributes["operand_layouts"], strict=True)
        shapes = (laid_out(value.type, layout) for value, layout in pairs)
        rest += f", operand_layout_constraints={{{', '.join(shapes)}}}"
    if attributes.get("has_side_effect"):
        rest += ", custom_call_has_side_effect=true"
    if callees := attributes.get("called_computations"):
        rest += f", called_computations={{{', '.join(map(step.callee, callees))}}}"
    if (schedule := attributes.get("custom_call_schedule", "NONE")) != "NONE":
        rest += f", schedule=SCHEDULE_{word(schedule)}"
    if (literal := attributes.get("mhlo.literal")) is not None and not (
        literal.is_splat and literal.type.shape
    ):
        rest += f", literal={shape(literal.type)} {literal._hlo_literal()}"
    is_typed = isinstance(attributes.get("mhlo.backend_config"), Mapping)
    if version := _API_VERSIONS.get(4 if is_typed else attributes.get("api_version", 1)):
        rest += f", api_version=API_VERSION_{version}"
    return step.emit(
        "custom-call", rest + operand_aliases(step) + backend_config(step), shape=_result_shape(step)
    )


@rule(
    "check.expect_eq",
    "check.expect_almost_eq",
    "check.expect_close",
    "check.expect_eq_const",
    "check.expect_almost_eq_const",
)
def check(step: Step) -> str:
    """An assertion of StableHLO's tests becomes the custom call that those tests use for it elsewhere."""
    if literal := step.attributes.get("value"):
        step.shape, step.results = shape(literal.type), step.operands
        step.args.append(constant(step))
        step.results = ()
    target = quoted(step.operation.name.removesuffix("_const"))
    return step.emit(
        "custom-call", f", custom_call_target={target}, custom_call_has_side_effect=true", shape="()"
    )
