"""Rules for products, convolutions, factorisations, transforms and batch normalisation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hlofast._model.mlir import integers, rows
from hlofast._model.spelling import dim_labels, word
from hlofast._values import ConvolutionDimensions
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.rules.reductions import reducer
from hlofast.stablehlo._lowering.rules.table import constant_integers, rule
from hlofast.stablehlo._lowering.spelling import (
    array_shape,
    braces,
    element_type,
    flags,
    lists,
    static_sizes,
    window,
)


def _precision(step: Step) -> str:
    cases = step.attributes.get("precision_config", ())
    if cases.count("DEFAULT") == len(cases):
        return ""
    return f", operand_precision={{{','.join(word(case).lower() for case in cases)}}}"


def _algorithm(step: Step) -> str:
    algorithm = step.attributes.get("algorithm")
    if not algorithm:
        return ""
    left, right, total = (
        str(algorithm[f"{key}_type"]) for key in ("lhs_precision", "rhs_precision", "accumulation")
    )
    if left.startswith("f8"):
        name = f"any_f8_any_f8_{total}{'_fast_accum' * bool(algorithm['allow_imprecise_accumulation'])}"
    else:
        passes = algorithm["num_primitive_operations"]
        name = f"{left}_{right}_{total}{f'_x{passes:d}' * (passes != 1)}"
    return f", algorithm=dot_{word(name)}"


def _dot_dimensions(numbers: Mapping[str, Any]) -> str:
    text = ""
    for side in ("lhs", "rhs"):
        if batch := integers(numbers.get(f"{side}_batching_dimensions")):
            text += f", {side}_batch_dims={braces(batch)}"
        text += f", {side}_contracting_dims={braces(numbers.get(f'{side}_contracting_dimensions'))}"
    return text


@rule("dot_general")
def dot_general(step: Step) -> str:
    return step.emit(
        "dot", _dot_dimensions(step.attributes["dot_dimension_numbers"]) + _precision(step) + _algorithm(step)
    )


@rule("mhlo.scaled_dot")
def scaled_dot(step: Step) -> str:
    return step.emit(
        "scaled-dot", _dot_dimensions(step.attributes["dot_dimension_numbers"]) + _precision(step)
    )


@rule("dot")
def dot(step: Step) -> str:
    last = len(step.operands[0].type.shape or ()) - 1
    return step.emit(
        "dot", f", lhs_contracting_dims={{{last}}}, rhs_contracting_dims={{0}}{_precision(step)}"
    )


@rule("mhlo.ragged_dot", "chlo.ragged_dot")
def ragged_dot(step: Step) -> str:
    numbers = step.attributes["ragged_dot_dimension_numbers"]
    rest = _dot_dimensions(numbers.get("dot_dimension_numbers", numbers))
    rest += lists(numbers, lhs_ragged_dims="lhs_ragged_dimensions", rhs_group_dims="rhs_group_dimensions")
    return step.emit("ragged-dot", rest + _precision(step))


@rule("einsum", "unary_einsum")
def einsum(step: Step) -> str:
    inputs, arrow, output = step.attributes["einsum_config"].replace(" ", "").partition("->")
    terms, element = inputs.split(","), element_type(step.type)
    if not arrow:
        output = "".join(sorted(label for label in set(inputs) - {","} if inputs.count(label) == 1))
    if "." in inputs or any(len(set(term)) != len(term) for term in terms):
        raise ValueError("an ellipsis, or a label repeated within one operand, is not supported")
    sizes = {
        label: size
        for term, value in zip(terms, step.operands, strict=True)
        for label, size in zip(term, static_sizes(value.type), strict=True)
    }

    def shape(labels: list[str]) -> str:
        return array_shape(element, [sizes[label] for label in labels])

    result, labels = step.args[0], list(terms[0])
    if len(terms) == 2:
        shared = [label for label in terms[0] if label in terms[1]]
        batch = [label for label in shared if label in output]
        numbers = {
            f"{side}_{kind}_dimensions": [
                term.index(label) for label in shared if (label in batch) == (kind == "batching")
            ]
            for side, term in zip(("lhs", "rhs"), terms, strict=True)
            for kind in ("batching", "contracting")
        }
        labels = batch + [label for label in terms[0] + terms[1] if label not in shared]
        result = step.helper(shape(labels), "dot", step.args, _dot_dimensions(numbers))
    if summed := [index for index, label in enumerate(labels) if label not in output]:
        labels = [label for label in labels if label in output]
        zero = step.filled(f"{element}[]", "(0, 0)" if element.startswith("c") else 0)
        result = step.helper(
            shape(labels),
            "reduce",
            [result, zero],
            f", dimensions={braces(summed)}, to_apply={reducer(step, 'add', element)}",
        )
    return step.emit(
        "transpose", f", dimensions={braces([labels.index(label) for label in output])}", [result]
    )


def _dimensions(numbers: Mapping[str, Any]) -> ConvolutionDimensions:
    def positions(field: str) -> Any:
        is_spatial = field.endswith("spatial")
        axes = integers(
            numbers.get(f"{field}_dimensions") if is_spatial else [numbers.get(f"{field}_dimension", 0)]
        )
        # The labels have a character for each dimension up to the last.
        if any(not 0 <= axis < 64 for axis in axes):
            raise ValueError(f"its {field} dimension is out of range")
        return tuple(axes) if is_spatial else axes[0]

    return ConvolutionDimensions(*map(positions, ConvolutionDimensions._fields))


@rule("convolution")
@rule("dynamic_conv", looks_around=True)
def convolution(step: Step) -> str:
    attributes, numbers = step.attributes, step.attributes["dimension_numbers"]
    padding = rows(attributes.get("padding"))
    if len(step.args) > 2:
        flat = constant_integers(step.operands[2])
        padding = [flat[at : at + 2] for at in range(0, len(flat), 2)]
    kernel: Any = step.operands[1].type.shape
    rest = window(
        [kernel[axis] for axis in integers(numbers.get("kernel_spatial_dimensions"))],
        padding,
        stride=attributes.get("window_strides"),
        lhs_dilate=attributes.get("lhs_dilation"),
        rhs_dilate=attributes.get("rhs_dilation"),
        rhs_reversal=attributes.get("window_reversal"),
    )
    rest += f", dim_labels={dim_labels(_dimensions(numbers))}"
    for key in ("feature_group_count", "batch_group_count"):
        rest += f", {key}={attributes[key]:d}" if attributes.get(key, 1) != 1 else ""
    return step.emit("convolution", rest + _precision(step), step.args[:2])


@rule("cholesky")
def cholesky(step: Step) -> str:
    return step.emit("cholesky", flags(step.attributes, "lower"))


@rule("triangular_solve")
def triangular_solve(step: Step) -> str:
    rest = flags(step.attributes, "left_side", "lower", "unit_diagonal")
    return step.emit("triangular-solve", f"{rest}, transpose_a={word(step.attributes['transpose_a'])}")


@rule("fft")
def fft(step: Step) -> str:
    return step.emit(
        "fft",
        f", fft_type={word(step.attributes['fft_type'])}, fft_length={braces(step.attributes['fft_length'])}",
    )


@rule("batch_norm_grad", "batch_norm_inference", "batch_norm_training")
def batch_norm(step: Step) -> str:
    opcode = step.operation.name.partition(".")[2].replace("_", "-")
    return step.emit(
        opcode,
        f", epsilon={float(step.attributes['epsilon'])}, feature_index={step.attributes['feature_index']:d}",
    )
