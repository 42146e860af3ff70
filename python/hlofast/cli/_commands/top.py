"""`hlofast top`: the largest tensors, with the Python lines that made them."""

from __future__ import annotations

import argparse

from hlofast import analysis
from hlofast.analysis import Tensor
from hlofast.cli import _input, _output
from hlofast.cli._units import byte_size

EXAMPLE = "hlofast top examples/train_step.hlo -n 5"


def configure(parser: argparse.ArgumentParser) -> None:
    _input.add_file(parser)
    _input.add_limit(parser, 15)
    _input.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    module = _input.read_module(arguments.file)
    if arguments.json:
        _output.print_json(list(map(_as_json, analysis.largest_tensors(module, arguments.limit))))
        return _output.OK
    # An unrolled model makes the same tensor in every layer, which would fill the table.
    alike: dict[object, list[Tensor]] = {}
    for tensor in analysis.largest_tensors(module, None):
        alike.setdefault((tensor.shape, tensor.instruction.opcode, tensor.source[:1]), []).append(tensor)
    shown = list(alike.values())[: arguments.limit]
    _output.print_table(
        (">bytes", ">alike", "shape", "opcode", "instruction", "source", "op_name"),
        (
            (
                byte_size(first.bytes),
                f"{1 + len(others):,}",
                _output.shape_cell(first.shape),
                first.instruction.opcode,
                _output.shortened(first.instruction.name, 40),
                _output.source_cell(first.source),
                _output.shortened(first.op_name, 60) or None,
            )
            for first, *others in shown
        ),
    )
    _output.print_rest(len(alike), len(shown), "rows")
    return _output.OK


def _as_json(tensor: Tensor) -> dict[str, object]:
    instruction = tensor.instruction
    return {
        "name": instruction.name,
        "computation": instruction.computation.name,
        "opcode": instruction.opcode,
        "shape": str(tensor.shape),
        "bytes": tensor.bytes,
        "op_name": tensor.op_name or None,
        "source": [frame._asdict() for frame in tensor.source],
    }
