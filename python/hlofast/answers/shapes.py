"""A dynamic module's signature as expressions, and its tensors at given sizes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from hlofast import symbolic
from hlofast.answers import picking
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Block, Column, Table
from hlofast.answers.form.columns import BYTES, NUMBER, facts, text
from hlofast.opening.runs import FoundRun


class _Tensor(NamedTuple):
    name: str
    type: str
    shape: list[str]
    sizes: Sequence[int | None] = ()
    function: str = ""
    line: int = 0

    @property
    def bytes(self) -> int | None:
        """Elements narrower than a byte take a whole one, as in XLA's default layout."""
        bits = re.search(r"\d+", self.type)
        width = -(-int(bits[0]) // 8) if bits else {"pred": 1, "index": 8}.get(self.type, 0)
        parts = 2 if self.type.startswith("complex") else 1
        return None if None in self.sizes else prod(size or 0 for size in self.sizes) * width * parts

    def spelled(self, sizes: Sequence[object]) -> str:
        return f"{self.type}[{', '.join('?' if size is None else str(size) for size in sizes)}]"


_SHAPE = [*facts("type", "shape"), Column(None, "shape", get=lambda row: row.spelled(row.shape))]
_SIZES = [
    *facts("sizes"),
    Column(None, "at these sizes", get=lambda row: row.spelled(row.sizes)),
    Column("bytes", "bytes", BYTES),
]
_VALUE = [Column("name", "value"), Column("function", "in", text(40)), Column("line", "line", NUMBER)]


def shapes(run: FoundRun, *, set: Mapping[str, int] | None = None, limit: int | None = 10) -> Answer:
    """`set` has a value for each name in the inputs' shapes, and for any size that depends on data."""
    inference, sizes = _inferred(run), set
    signature = [
        _Tensor(f"{side}_{number}", element, list(map(str, shape)))
        for side, types, found in (
            ("input", inference.input_types, inference.inputs),
            ("output", inference.output_types, inference.outputs),
        )
        for number, (element, shape) in enumerate(zip(types, found, strict=True))
    ]
    values: list[_Tensor] = []
    if sizes is not None:
        inputs = inference.input_shapes(sizes)
        names = [found.variable.name for found in inference.data_dependent]
        of_data = {name: sizes[name] for name in names if name in sizes}
        evaluated = [*inputs, *inference.evaluate(inputs, of_data)]
        signature = [row._replace(sizes=found) for row, found in zip(signature, evaluated, strict=True)]
        for row, found in zip(inference.values, inference.evaluate_values(inputs, of_data), strict=True):
            name = row.name + "".join(f"#{index}" for index in row.path)
            values.append(
                _Tensor(name, row.element_type, list(map(str, row.shape)), found, row.function, row.line)
            )
        values.sort(key=lambda row: -(row.bytes or 0))
    columns = _SHAPE if sizes is None else _SHAPE + _SIZES
    variables = {variable.name: str(inference.symbols[variable.id]) for variable in inference.variables}
    of_data_rows = [
        {
            "name": variable.name,
            "bound": None if bound is None else str(bound),
            "origin": origin,
            "line": line,
        }
        for variable, bound, origin, line in inference.data_dependent
    ]
    sections = {
        "where": [f"{name} = {term}" for name, term in variables.items()],
        "depending on data": [
            f"{variable.name}{'' if bound is None else f' <= {bound}'}: {origin} (line {line})"
            for variable, bound, origin, line in inference.data_dependent
        ],
        "provided that": list(map(str, inference.constraints)),
    }
    blocks: list[Block] = [Table([Column(None, "value", get="name"), *columns], signature)]
    for title, lines in sections.items():
        blocks += ["", title, *(f"  {line}" for line in lines)] if lines else []
    fields: dict[str, object] = {
        "inputs": Table(columns, signature[: len(inference.inputs)]),
        "outputs": Table(columns, signature[len(inference.inputs) :]),
        "variables": variables,
        "data_dependent": of_data_rows,
        "constraints": sections["provided that"],
    }
    if sizes is not None:
        blocks += ["", "largest tensors", Table(_VALUE + columns, values, limit, "tensors")]
        fields |= {"tensors": len(values), "largest": Table(_VALUE + columns, values[: limit or None])}
    return Answer(fields, blocks)


def _inferred(run: FoundRun) -> symbolic.Inference:
    """StableHLO stays StableHLO, unless a function of it is picked."""
    program = run.mlir
    if program and run.module is None and len(program.entries) < 2:
        return symbolic.infer(program)
    module = picking.largest(run).load().module
    if module.is_fragment:
        raise ValueError("this is a fragment, and only for a whole module can sizes be followed")
    return symbolic.infer(module)
