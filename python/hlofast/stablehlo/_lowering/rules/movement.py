"""Rules for operations that move, repeat, pick or drop elements."""

from __future__ import annotations

from collections.abc import Sequence

from hlofast._model import spelling
from hlofast._model.mlir import integers
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.rules.table import constant_integers, rule
from hlofast.stablehlo._lowering.spelling import (
    array_shape,
    braces,
    element_type,
    flags,
    lists,
    static_sizes,
)


def broadcast_to(step: Step, index: int, dimensions: Sequence[int], shape: str, is_result: bool) -> str:
    """HLO's broadcast neither stretches a dimension of size 1 nor reorders, so both are done before it."""
    arg, source = step.args[index], step.builder.shapes[step.args[index]]
    if dimensions:
        element, _, rest = source.partition("[")
        sizes, wanted = rest[:-1].split(","), shape[shape.index("[") + 1 : -1].split(",")
        kept = [
            pair for pair in zip(dimensions, sizes, strict=True) if pair[1] != "1" or wanted[pair[0]] == "1"
        ]
        if len(kept) != len(sizes):
            arg = step.helper(array_shape(element, [size for _, size in kept]), "reshape", [arg])
        if kept != (ordered := sorted(kept)):
            order = braces([kept.index(pair) for pair in ordered])
            arg = step.helper(
                array_shape(element, [size for _, size in ordered]),
                "transpose",
                [arg],
                f", dimensions={order}",
            )
        dimensions = [dimension for dimension, _ in ordered]
    rest = f", dimensions={{{','.join(map(str, dimensions))}}}"
    return step.emit("broadcast", rest, [arg]) if is_result else step.helper(shape, "broadcast", [arg], rest)


def _require_static(step: Step) -> None:
    if "?" in step.shape:
        static_sizes(step.type)


@rule("broadcast_in_dim", "dynamic_broadcast_in_dim")
def broadcast_in_dim(step: Step) -> str:
    _require_static(step)
    return broadcast_to(step, 0, integers(step.attributes["broadcast_dimensions"]), step.shape, True)


@rule("broadcast")
def broadcast(step: Step) -> str:
    added = len(integers(step.attributes["broadcast_sizes"]))
    return step.emit("broadcast", f", dimensions={braces(range(added, len(step.type.shape or ())))}")


@rule("iota", "dynamic_iota")
def iota(step: Step) -> str:
    _require_static(step)
    return step.emit("iota", f", iota_dimension={step.attributes['iota_dimension']:d}", [])


@rule("reshape")
def reshape(step: Step) -> str:
    return step.emit("reshape")


def _scalars(step: Step, index: int) -> list[str]:
    """The elements of an operand that lists sizes or indices, each as an `s32[]`."""
    vector = step.converted(step.args[index], "s32")
    (count,) = static_sizes(step.operands[index].type)
    if count != len(step.type.shape or ()):
        raise ValueError("an operand does not have one entry for each dimension")
    cuts = [step.helper("s32[1]", "slice", [vector], slice_ranges([at], [at + 1])) for at in range(count)]
    return [step.helper("s32[]", "reshape", [cut]) for cut in cuts]


@rule("dynamic_reshape")
def dynamic_reshape(step: Step) -> str:
    _require_static(step)
    if "<=" not in step.shape:
        return step.emit("reshape", args=step.args[:1])
    return step.emit("dynamic-reshape", args=[step.args[0], *_scalars(step, 1)])


def _with_dimensions(name: str, key: str) -> None:
    @rule(name)
    def lower(step: Step) -> str:
        value = step.attributes[key]
        return step.emit(
            name.replace("_", "-"), f", dimensions={braces([value] if key == 'dimension' else value)}"
        )


_with_dimensions("concatenate", "dimension")
_with_dimensions("get_dimension_size", "dimension")
_with_dimensions("set_dimension_size", "dimension")
_with_dimensions("reverse", "dimensions")


@rule("transpose")
def transpose(step: Step) -> str:
    """The result has the layout that leaves the bytes in place, as in XLA's own conversion."""
    order = list(integers(step.attributes["permutation"]))
    moved = [axis for axis, size in zip(order, step.type.shape or (), strict=True) if size != 1]
    layout = (
        "" if moved == sorted(moved) else braces([order.index(axis) for axis in reversed(range(len(order)))])
    )
    return step.emit("transpose", f", dimensions={braces(order)}", shape=step.shape + layout)


def slice_ranges(*bounds: Sequence[int]) -> str:
    return f", slice={spelling.slice_ranges(zip(*bounds, strict=True))}"


@rule("slice")
def slice_(step: Step) -> str:
    bounds = [integers(step.attributes[key]) for key in ("start_indices", "limit_indices", "strides")]
    return step.emit("slice", slice_ranges(*bounds))


@rule("real_dynamic_slice", looks_around=True)
def real_dynamic_slice(step: Step) -> str:
    strides, sizes = constant_integers(step.operands[3]), static_sizes(step.type)
    spans = [max((size - 1) * stride + 1, 0) for size, stride in zip(sizes, strides, strict=True)]
    args, rest = [step.args[0], *_scalars(step, 1)], f", dynamic_slice_sizes={braces(spans)}"
    if spans == sizes:
        return step.emit("dynamic-slice", rest, args)
    whole = step.helper(array_shape(element_type(step.type), spans), "dynamic-slice", args, rest)
    return step.emit("slice", slice_ranges([0] * len(spans), spans, strides), [whole])


@rule("dynamic_slice")
def dynamic_slice(step: Step) -> str:
    if len(step.args) == 1:
        return step.emit("reshape")
    return step.emit("dynamic-slice", f", dynamic_slice_sizes={braces(step.attributes['slice_sizes'])}")


@rule("dynamic_update_slice")
def dynamic_update_slice(step: Step) -> str:
    return (
        step.emit("dynamic-update-slice") if len(step.args) > 2 else step.emit("reshape", args=step.args[1:])
    )


@rule("pad")
@rule("dynamic_pad", looks_around=True)
def pad(step: Step) -> str:
    if len(step.args) > 2:
        amounts = [constant_integers(value) for value in step.operands[2:]]
    else:
        amounts = [
            integers(step.attributes[key])
            for key in ("edge_padding_low", "edge_padding_high", "interior_padding")
        ]
    padding = spelling.padding(zip(*amounts, strict=True))
    return (
        step.emit("pad", f", padding={padding}", step.args[:2])
        if padding
        else step.emit("reshape", args=step.args[:1])
    )


@rule("gather")
@rule("dynamic_gather", looks_around=True)
def gather(step: Step) -> str:
    numbers = step.attributes["dimension_numbers"]
    sizes = constant_integers(step.operands[2]) if len(step.args) > 2 else step.attributes["slice_sizes"]
    rest = "".join(
        f", {key}={braces(numbers.get(key))}"
        for key in ("offset_dims", "collapsed_slice_dims", "start_index_map")
    )
    rest += lists(
        numbers,
        operand_batching_dims="operand_batching_dims",
        start_indices_batching_dims="start_indices_batching_dims",
    )
    rest += f", index_vector_dim={numbers.get('index_vector_dim', 0):d}, slice_sizes={braces(sizes)}"
    return step.emit("gather", rest + flags(step.attributes, "indices_are_sorted"), step.args[:2])


@rule("torch_index_select")
def torch_index_select(step: Step) -> str:
    sizes, index_rank = static_sizes(step.operands[0].type), len(static_sizes(step.operands[1].type))
    dimension = range(len(sizes))[step.attributes["dim"]]
    batches = step.attributes["batch_dims"] % (index_rank + 1)
    rank = len(static_sizes(step.type))
    offsets = [*range(batches, dimension), *range(dimension + index_rank - batches, rank)]
    sizes = [min(size, 1) if axis < batches or axis == dimension else size for axis, size in enumerate(sizes)]
    rest = f", offset_dims={braces(offsets)}, collapsed_slice_dims={{{dimension}}}"
    rest += f", start_index_map={{{dimension}}}"
    rest += lists(
        {"batch": range(batches)}, operand_batching_dims="batch", start_indices_batching_dims="batch"
    )
    return step.emit("gather", f"{rest}, index_vector_dim={index_rank}, slice_sizes={braces(sizes)}")


@rule("get_tuple_element")
def get_tuple_element(step: Step) -> str:
    return step.emit("get-tuple-element", f", index={step.attributes['index']:d}")


@rule("optimization_barrier")
def optimization_barrier(step: Step) -> str:
    return step.emit("opt-barrier", args=[step.builder.root(step.args)])
