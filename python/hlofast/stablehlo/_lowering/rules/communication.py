"""Rules for collectives, and for transfers between devices and the host."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hlofast._model.mlir import rows
from hlofast._model.spelling import quoted
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.rules.reductions import promoted, reducer
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import (
    array_shape,
    braces,
    element_type,
    flags,
    laid_out,
    static_sizes,
    tuple_shape,
)
from hlofast.stablehlo._views import Elements


def _nested(groups: Iterable[Sequence[int]]) -> str:
    """Groups of unequal size are padded with -1."""
    return "{" + ",".join(braces([device for device in group if device >= 0]) for group in groups) + "}"


def _channel(attributes: Mapping[str, Any]) -> str:
    handle = attributes.get("channel_handle", attributes.get("channel_id", 0))
    number = handle["handle"] if isinstance(handle, Mapping) else handle
    return f", channel_id={number:d}" if number > 0 else ""


def channel_and_groups(step: Step, attributes: Mapping[str, Any]) -> str:
    groups = attributes.get("replica_groups")
    is_listed = groups is None or isinstance(groups, Elements)
    text = (
        _nested(rows(groups))
        if is_listed
        else step.builder.context.shardings.mesh_groups(attributes["replica_groups"])
    )
    return f"{_channel(attributes)}, replica_groups={text}{flags(attributes, 'use_global_device_ids')}"


def _collective(step: Step) -> str:
    return channel_and_groups(step, step.attributes)


@rule("all_gather")
def all_gather(step: Step) -> str:
    return step.emit(
        "all-gather", f"{_collective(step)}, dimensions={{{step.attributes['all_gather_dim']:d}}}"
    )


@rule("all_reduce")
def all_reduce(step: Step) -> str:
    return step.emit(
        "all-reduce", f"{_collective(step)}, to_apply={step.computation()}", promoted(step, step.args)
    )


@rule("cross-replica-sum")
def cross_replica_sum(step: Step) -> str:
    adder = reducer(step, "add", element_type(step.type))
    return step.emit("all-reduce", f"{_collective(step)}, to_apply={adder}")


@rule("reduce_scatter")
def reduce_scatter(step: Step) -> str:
    rest = f"{_collective(step)}, dimensions={{{step.attributes['scatter_dimension']:d}}}"
    rest += f", to_apply={step.computation()}"
    return step.emit("reduce-scatter", rest, promoted(step, step.args))


@rule("collective_broadcast")
def collective_broadcast(step: Step) -> str:
    return step.emit("collective-broadcast", _collective(step) + flags(step.attributes, "has_dynamic_root"))


@rule("collective_reduce")
def collective_reduce(step: Step) -> str:
    rest = f"{_collective(step)}{flags(step.attributes, 'has_dynamic_root')}, to_apply={step.computation()}"
    return step.emit("collective-reduce", rest)


@rule("collective_permute")
def collective_permute(step: Step) -> str:
    pairs = _nested(rows(step.attributes["source_target_pairs"]))
    return step.emit("collective-permute", f"{_channel(step.attributes)}, source_target_pairs={pairs}")


def concatenate_pieces(
    step: Step, name: str, sizes: list[int], move: tuple[int, int, int], shape: str
) -> str:
    """For a `move` of (split, concat, count), lines up the pieces of one dimension along the other."""
    split, concat, count = move
    element = shape.partition("[")[0]
    sizes = [*sizes[:split], count, sizes[split] // count, *sizes[split + 1 :]]
    order = [axis for axis in range(len(sizes)) if axis != split]
    order.insert(concat, split)
    name = step.helper(array_shape(element, sizes), "reshape", [name])
    moved = array_shape(element, [sizes[axis] for axis in order])
    name = step.helper(moved, "transpose", [name], f", dimensions={braces(order)}")
    return step.helper(shape, "reshape", [name])


@rule("all_to_all")
def all_to_all(step: Step) -> str | list[str]:
    """HLO exchanges pieces in place along one dimension; they are moved to the other one afterwards."""
    if "split_dimension" not in step.attributes:
        return step.unpack(
            step.emit("all-to-all", _collective(step), shape=step.builder.tuple_shape(step.args))
        )
    split, concat, count = (
        step.attributes[key] for key in ("split_dimension", "concat_dimension", "split_count")
    )
    names = []
    for arg, operand, result in zip(step.args, step.operands, step.results, strict=True):
        name = step.emit(
            "all-to-all", f"{_collective(step)}, dimensions={{{split:d}}}", [arg], step.builder.shapes[arg]
        )
        if split != concat:
            shape = step.builder.context.shape(result.type)
            name = concatenate_pieces(step, name, static_sizes(operand.type), (split, concat, count), shape)
        names.append(name)
    return names


def _transfer(step: Step) -> str:
    if pairs := rows(step.attributes.get("source_target_pairs")):
        step.frontend["_xla_send_recv_source_target_pairs"] = _nested(pairs)
    return _channel(step.attributes) + flags(step.attributes, "is_host_transfer")


@rule("send")
def send(step: Step) -> str:
    rest, data = _transfer(step), step.builder.root(step.args[:-1])
    start = step.emit("send", rest, [data, step.args[-1]], f"({step.builder.shapes[data]}, u32[], token[])")
    return step.emit("send-done", rest, [start])


def _received(step: Step, pair: str, shape: str, is_tuple: bool) -> list[str]:
    """The results, from an instruction that gives (data, token)."""
    builder = step.builder
    data = builder.element(pair, 0, shape, located=step.operation)
    shapes = [builder.context.shape(value.type) for value in step.results[:-1]]
    names = (
        [builder.element(data, index, own, located=step.operation) for index, own in enumerate(shapes)]
        if is_tuple
        else [data]
    )
    return [*names, builder.element(pair, 1, "token[]", located=step.operation)]


@rule("recv")
def recv(step: Step) -> list[str]:
    shapes = [step.builder.context.shape(value.type) for value in step.results[:-1]]
    rest, shape, leaves = _transfer(step), shapes[0] if len(shapes) == 1 else tuple_shape(shapes), step.leaves
    step.leaves = [*leaves[:-1], *leaves[-2:]] if len(leaves) > 1 else leaves
    start = step.emit("recv", rest, shape=f"({shape}, u32[], token[])")
    step.leaves = leaves
    return _received(
        step, step.emit("recv-done", rest, [start], f"({shape}, token[])"), shape, len(shapes) != 1
    )


def _configuration(step: Step, key: str) -> str:
    return f", {key}={quoted(step.attributes[key])}" if step.attributes.get(key) else ""


@rule("infeed")
def infeed(step: Step) -> list[str]:
    types = [value.type for value in step.results[:-1]]
    layouts = step.attributes.get("layout") or [()] * len(types)
    shape = tuple_shape(
        laid_out(*pair) if pair[0].shape and pair[1] else step.builder.context.shape(pair[0])
        for pair in zip(types, layouts, strict=False)
    )
    return _received(
        step,
        step.emit("infeed", _configuration(step, "infeed_config"), shape=f"({shape}, token[])"),
        shape,
        True,
    )


@rule("outfeed")
def outfeed(step: Step) -> str:
    data = step.builder.tuple(step.args[:-1])
    rest = f", outfeed_shape={step.builder.shapes[data]}{_configuration(step, 'outfeed_config')}"
    if len(step.leaves) > 1:
        # This sharding describes the data and the token, though the result is the token alone.
        rest, step.leaves = f"{rest}, sharding={{{', '.join(step.leaves)}}}", []
    return step.emit("outfeed", rest, [data, step.args[-1]])
