"""Random integer arithmetic on sizes, negative values included, against jaxlib's refinement."""

import random

import pytest

from hlofast import stablehlo, symbolic
from support import mlir

INT, BOOL = "tensor<i32>", "tensor<i1>"


def program(numbers):
    """Gives a vector whose length is a random function of the argument's two sizes."""
    lines, values = [], []

    def emit(operation, types=INT):
        lines.append(f"%{len(lines)} = stablehlo.{operation} : {types}")
        return f"%{len(lines) - 1}"

    def constant(value):
        return emit(f"constant dense<{value}>")

    def compare():
        direction = numbers.choice(["LT", "LE", "GT", "GE", "EQ", "NE"])
        return emit(f"compare {direction}, {pick()}, {pick()}", f"({INT}, {INT}) -> {BOOL}")

    def pick():
        return numbers.choice(values[-4:]) if numbers.random() < 0.8 else constant(numbers.randint(-9, 9))

    values += [emit(f"get_dimension_size %x, dim = {axis}", f"(tensor<?x?xf32>) -> {INT}") for axis in (0, 1)]
    for _ in range(6):
        kind = numbers.choice(
            [
                "add",
                "subtract",
                "subtract",
                "multiply",
                "divide",
                "remainder",
                "minimum",
                "maximum",
                "sign",
                "select",
            ]
        )
        if kind == "sign":
            value = emit(f"sign {pick()}")
        elif kind == "select":
            truth = compare() if numbers.random() < 0.6 else emit(f"and {compare()}, {compare()}", BOOL)
            value = emit(f"select {truth}, {pick()}, {pick()}", f"{BOOL}, {INT}")
        elif kind in ("divide", "remainder"):
            value = emit(f"{kind} {pick()}, {numbers.choice([values[1], constant(-3), constant(2)])}")
        else:
            value = emit(f"{kind} {pick()}, {pick()}")
        values.append(value)
    shifted = emit(f"add {values[-1]}, {constant(1000)}")
    size = emit(f"reshape {emit(f'maximum {shifted}, {constant(0)}')}", f"({INT}) -> tensor<1xi32>")
    result = emit(f"dynamic_iota {size}, dim = 0", "(tensor<1xi32>) -> tensor<?xf32>")
    body = "\n".join([*lines, f"return {result} : tensor<?xf32>"])
    return f"func.func @main(%x: tensor<?x?xf32>) -> tensor<?xf32> {{\n{body}\n}}"


@pytest.mark.parametrize("seed", range(150))
def test_sizes_equal_refinement(seed):
    numbers = random.Random(seed)
    text = program(numbers)
    inference = symbolic.infer(stablehlo.parse(text))
    for _ in range(4):
        rows, columns = numbers.randint(0, 9), numbers.randint(1, 9)
        expected = mlir.refined_shapes(text, [f"tensor<{rows}x{columns}xf32>"])
        # An expression that outgrows the limit is a marked unknown.
        assert inference.evaluate([(rows, columns)]) == (
            [(None,)] if inference.data_dependent else expected
        ), text
