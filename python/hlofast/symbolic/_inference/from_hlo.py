"""Presents an HLO module as a graph, with its attributes under StableHLO's names."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

from hlofast._model.opcodes import row_of
from hlofast.symbolic._inference.graph import Body, Node, Slot, Written, WrittenTree, kind_of

if TYPE_CHECKING:
    from hlofast._core import Computation, Instruction, Module, Shape

_DIMENSIONS = {"broadcast": "broadcast_dimensions", "transpose": "permutation"}


def _attributes(instruction: Instruction) -> dict[str, Any]:
    opcode, found = instruction.opcode, dict(instruction.attrs)
    if "dimensions" in found:
        found[_DIMENSIONS.get(opcode, "dimension")] = (
            found["dimensions"] if opcode in _DIMENSIONS else next(iter(found["dimensions"]), 0)
        )
    if "replica_groups" in found:
        found["group_size"] = found["replica_groups"].group_size
    if window := found.get("window"):
        sizes, strides, lows, highs, base, dilation, _ = zip(*window, strict=True)
        found |= {
            "window_dimensions": sizes,
            "window_strides": strides,
            "base_dilations": base,
            "window_dilations": dilation,
        }
        found["padding"] = [amount for pair in zip(lows, highs, strict=True) for amount in pair]
    match opcode:
        case "constant":
            try:
                found["value"] = [int(item) for item in instruction.literal.ravel()]
            except ValueError:
                found["value"] = None  # The dump leaves it out.
        case "compare":
            found["comparison_direction"] = found["direction"]
        case "slice":
            for position, key in enumerate(("start_indices", "limit_indices", "strides")):
                found[key] = [dimension[position] for dimension in found["slice"]]
        case "pad":
            for position, key in enumerate(("edge_padding_low", "edge_padding_high", "interior_padding")):
                found[key] = [dimension[position] for dimension in found["padding"]]
        case "dynamic-slice":
            found["slice_sizes"] = found["dynamic_slice_sizes"]
        case "gather":
            found["dimension_numbers"] = found
        case _ if row_of(opcode).shape_rule.name == "Dot":
            found["dot_dimension_numbers"] = {
                f"{side}_{kind}_dimensions": found.get(f"{side}_{short}_dims", ())
                for side in ("lhs", "rhs")
                for kind, short in (("batching", "batch"), ("contracting", "contracting"))
            }
        case "convolution":
            fields = found["dim_labels"]._asdict().items()
            found["dimension_numbers"] = {
                f"{key}_dimension{'s' * key.endswith('spatial')}": value for key, value in fields
            }
        case "custom-call":
            found["call_target_name"] = found["custom_call_target"]
            if mapped := re.search(r"broadcast_dimensions=\[([\d, ]*)\]", instruction.text):
                found["broadcast_dimensions"] = [int(number) for number in re.findall(r"\d+", mapped[1])]
    return found


def written_as(shape: Shape) -> WrittenTree:
    if shape.is_tuple:
        return [written_as(member) for member in shape.tuple_shapes]
    pairs = list(zip(shape.dimensions, shape.dynamic_dimensions, strict=True))
    sizes = tuple(None if is_dynamic else size for size, is_dynamic in pairs)
    return Written(
        shape.element_type, sizes, tuple(size if is_dynamic else None for size, is_dynamic in pairs)
    )


class HloGraph:
    passes_operands = True

    def __init__(self, module: Module) -> None:
        self.types: dict[int, WrittenTree] = {}
        self.entry: Hashable = module.entry

    def body(self, key: Computation) -> Body:
        nodes, slots = [], {}
        # XLA's parser wants operands above their uses, so the order of the text will do.
        for instruction in key.instructions:
            opcode, (shape_key, attribute_key) = instruction.opcode, instruction._keys()
            if shape_key not in self.types:
                self.types[shape_key] = written_as(instruction.shape)
            slot = Slot(instruction, instruction.name, self.types[shape_key])
            if opcode == "parameter":
                slots[instruction] = slot
                continue
            bodies = instruction.called_computations
            nodes.append(
                Node(
                    kind_of(opcode),
                    instruction.line,
                    instruction.operands,
                    (slot,),
                    bodies[::-1] if opcode == "while" else bodies,
                    attribute_key,
                    partial(_attributes, instruction),
                )
            )
        return Body(key.name, key.line, [slots[each] for each in key.parameters], {}, nodes, [key.root])
