"""Rules for operations that apply a small region to elements: reductions, scatter, sort, map and scan."""

from __future__ import annotations

from hlofast._model.mlir import integers, rows
from hlofast.stablehlo._lowering.builder import Builder, Step
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import braces, element_type, flags, lists, window


def promoted(step: Step, args: list[str]) -> list[str]:
    """StableHLO lets a reducer compute in a wider type than its inputs; HLO wants them converted first."""
    elements = [element_type(value.type) for value in step.results]
    return [step.converted(arg, elements[index % len(elements)]) for index, arg in enumerate(args)]


def reducer(step: Step, opcode: str, element: str) -> str:
    """A computation that combines two scalars."""
    inner, shape = Builder(step.builder.context, step.operation), f"{element}[]"
    return inner.finish(inner.add(shape, opcode, [inner.add(shape, "parameter", []) for _ in range(2)]))


@rule("reduce")
def reduce(step: Step) -> str:
    rest = f", dimensions={braces(step.attributes['dimensions'])}, to_apply={step.computation()}"
    return step.emit("reduce", rest, promoted(step, step.args))


def _window(step: Step) -> str:
    attributes = step.attributes
    return window(
        integers(attributes.get("window_dimensions")),
        rows(attributes.get("padding")),
        stride=attributes.get("window_strides"),
        lhs_dilate=attributes.get("base_dilations"),
        rhs_dilate=attributes.get("window_dilations"),
    )


@rule("reduce_window")
def reduce_window(step: Step) -> str:
    return step.emit(
        "reduce-window", f"{_window(step)}, to_apply={step.computation()}", promoted(step, step.args)
    )


@rule("select_and_scatter")
def select_and_scatter(step: Step) -> str:
    return step.emit(
        "select-and-scatter", f"{_window(step)}, select={step.computation(0)}, scatter={step.computation(1)}"
    )


@rule("scatter")
def scatter(step: Step) -> str:
    numbers, count = step.attributes["scatter_dimension_numbers"], len(step.results)
    required = ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims")
    rest = "".join(f", {key}={braces(numbers.get(key))}" for key in required)
    rest += lists(
        numbers,
        input_batching_dims="input_batching_dims",
        scatter_indices_batching_dims="scatter_indices_batching_dims",
    )
    rest += f", index_vector_dim={numbers.get('index_vector_dim', 0):d}"
    rest += f"{flags(step.attributes, 'indices_are_sorted', 'unique_indices')}, to_apply={step.computation()}"
    args = [*promoted(step, step.args[:count]), step.args[count], *promoted(step, step.args[count + 1 :])]
    return step.emit("scatter", rest, args)


@rule("sort")
def sort(step: Step) -> str:
    dimension = range(len(step.type.shape or ()))[step.attributes.get("dimension", -1)]
    return step.emit(
        "sort",
        f", dimensions={{{dimension}}}{flags(step.attributes, 'is_stable')}, to_apply={step.computation()}",
    )


@rule("map")
def map_(step: Step) -> str:
    return step.emit(
        "map", f", dimensions={braces(step.attributes['dimensions'])}, to_apply={step.computation()}"
    )


@rule("mhlo.topk", "chlo.top_k")
def top_k(step: Step) -> str:
    largest, stable = (
        "true" if step.attributes.get(key, True) else "false" for key in ("largest", "is_stable")
    )
    return step.emit("topk", f", k={step.attributes['k']:d}, largest={largest}, is_stable={stable}")


@rule("mhlo.scan", "chlo.scan")
def scan(step: Step) -> str:
    attributes = step.attributes
    rest = (
        f", dimensions={{{attributes['dimension']:d}}}, num_carries={attributes['operandSegmentSizes'][1]:d}"
    )
    rest += flags(attributes, "is_reverse")
    if "is_associative" in attributes:
        rest += f", is_associative={'true' if attributes['is_associative'] else 'false'}"
    return step.emit("scan", f"{rest}, to_apply={step.computation()}")
