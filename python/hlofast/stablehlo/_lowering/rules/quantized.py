"""Quantized tensors, which HLO holds as their stored integers and computes on as the floats they express."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hlofast.stablehlo._lowering.builder import Rule, Step
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import shape
from hlofast.stablehlo._views import Type

# These give their operands' integers the same meaning that they had.
_ON_STORAGE = frozenset(
    [
        "all_gather",
        "all_to_all",
        "bitcast_convert",
        "broadcast",
        "broadcast_in_dim",
        "call",
        "collective_broadcast",
        "collective_permute",
        "composite",
        "constant",
        "custom_call",
        "dynamic_broadcast_in_dim",
        "dynamic_gather",
        "dynamic_reshape",
        "dynamic_slice",
        "gather",
        "get_dimension_size",
        "get_tuple_element",
        "infeed",
        "optimization_barrier",
        "outfeed",
        "real_dynamic_slice",
        "recv",
        "reshape",
        "reverse",
        "send",
        "slice",
        "transpose",
        "tuple",
    ]
)


def _expressed(type_: Type) -> str:
    quantization = type_.quantization
    return shape(type_, str(quantization["expressed"]).lower() if quantization else None)


def _parameter(step: Step, type_: Type, quantization: dict[str, Any], key: str) -> str:
    """The scales or zero points, spread over the tensor."""
    whole, axis = _expressed(type_), quantization["axis"]
    values: Sequence[float] = quantization[key]
    if axis is None:
        return step.filled(whole, values[0])
    vector = step.helper(
        f"{whole.partition('[')[0]}[{len(values)}]", "constant", [f"{{{', '.join(map(str, values))}}}"]
    )
    return step.helper(whole, "broadcast", [vector], f", dimensions={{{axis}}}")


def _dequantize(step: Step, arg: str, type_: Type) -> str:
    if not (quantization := type_.quantization):
        return arg
    whole = _expressed(type_)
    stored = step.helper(whole, "convert", [arg])
    centred = step.helper(whole, "subtract", [stored, _parameter(step, type_, quantization, "zero_points")])
    return step.helper(whole, "multiply", [centred, _parameter(step, type_, quantization, "scales")])


def _quantize(step: Step, arg: str, type_: Type) -> str:
    if not (quantization := type_.quantization):
        return arg
    whole = _expressed(type_)
    scaled = step.helper(whole, "divide", [arg, _parameter(step, type_, quantization, "scales")])
    shifted = step.helper(whole, "add", [scaled, _parameter(step, type_, quantization, "zero_points")])
    low, high = (step.filled(whole, limit) for limit in quantization["range"])
    rounded = step.helper(whole, "round-nearest-even", [step.helper(whole, "clamp", [low, shifted, high])])
    return step.helper(shape(type_), "convert", [rounded])


@rule("uniform_quantize", "uniform_dequantize")
def change_quantization(step: Step) -> str:
    """`around` does all the work."""
    return step.converted(step.args[0], step.shape.partition("[")[0])


def around(step: Step, inner: Rule) -> str | list[str]:
    """Applies a rule to dequantized operands, and quantizes what it gives."""
    name = step.operation.name
    is_quantized = any(value.type.quantization for value in (*step.operands, *step.results))
    if (
        not is_quantized
        or step.operation.regions
        or name.partition(".")[2] in _ON_STORAGE
        or name.startswith(("sdy.", "check."))
    ):
        return inner(step)
    if len(step.results) != 1:
        raise ValueError("quantized types are not supported here")
    step.args = [
        _dequantize(step, arg, value.type) for arg, value in zip(step.args, step.operands, strict=True)
    ]
    step.shape = _expressed(step.type)
    result = inner(step)
    return _quantize(step, result if isinstance(result, str) else result[0], step.type)
