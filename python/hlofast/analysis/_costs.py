"""The FLOPs of one instruction, by the rules of XLA's cost analysis."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import gcd, prod

from hlofast._core import Computation, Instruction, Shape
from hlofast._values import WindowDimension

# XLA counts exp, tanh, sqrt and their kin apart, as transcendentals, and not as FLOPs.
_ONE_PER_ELEMENT = """
    abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros divide floor imag
    is-finite maximum minimum mulhi multiply negate not or popcnt real reduce-precision remainder
    round-nearest-afz round-nearest-even select shift-left shift-right-arithmetic shift-right-logical sign
    stochastic-convert subtract xor all-reduce all-reduce-start
"""
_MAX_WINDOW_STEPS = 1 << 22


def own_flops(instruction: Instruction, callee_flops: Mapping[Computation, int]) -> int:
    """The FLOPs of one execution, with those of the computations that it applies to elements."""
    opcode = instruction.opcode
    try:
        if opcode in _APPLICATIONS:
            pairs = zip(_APPLICATIONS[opcode](instruction), instruction.called_computations, strict=False)
            return sum(max(times, 0) * callee_flops[callee] for times, callee in pairs)
        return _RULES[opcode](instruction)
    except (LookupError, ZeroDivisionError, TypeError):
        cause = "its operands and attributes do not fit together"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"line {instruction.line}: cannot count the FLOPs of {instruction.name}: {cause}")


def _elements(shape: Shape) -> int:
    if (count := shape.element_count) is None:
        raise ValueError(f"{shape} has no bound on its size")
    return count


def _sizes(shape: Shape) -> list[int]:
    _elements(shape)
    return [size or 0 for size in shape.dimensions]


def _result(instruction: Instruction) -> Shape:
    """The result, or the first of several."""
    shape = instruction.shape
    return shape.tuple_shapes[0] if shape.is_tuple else shape


def _operand(instruction: Instruction, i: int = 0) -> Shape:
    return instruction.operands[i].shape


def _dot(instruction: Instruction) -> int:
    sizes, attrs = _sizes(_operand(instruction)), instruction.attrs
    # A ragged dot's groups share the work of one product.
    outputs = _sizes(instruction.shape)[len(attrs.get("rhs_group_dims", ())) :]
    return 2 * prod(outputs) * prod(sizes[i] for i in attrs.get("lhs_contracting_dims", ()))


def _convolution(instruction: Instruction, image: Shape, kernel: Shape, output: Shape) -> int:
    attrs = instruction.attrs
    labels = attrs["dim_labels"]
    inputs, taps, outputs = _sizes(image), _sizes(kernel), _sizes(output)
    spatial = zip(
        attrs.get("window", ()),
        labels.input_spatial,
        labels.kernel_spatial,
        labels.output_spatial,
        strict=False,
    )
    return int(
        2
        * (inputs[labels.input_feature] // attrs.get("feature_group_count", 1))
        * (inputs[labels.input_batch] // attrs.get("batch_group_count", 1))
        * outputs[labels.output_feature]
        * prod(_real_taps(window, inputs[i], taps[k], outputs[o]) for window, i, k, o in spatial)
    )


def _real_taps(window: WindowDimension, inputs: int, taps: int, outputs: int) -> int:
    """Along one dimension, the (output, tap) pairs that land on an input and not on padding or a hole."""
    (few, few_step), (many, step) = sorted([(taps, window.rhs_dilate), (outputs, window.stride)])
    if few > _MAX_WINDOW_STEPS:
        raise ValueError(f"its window and its output are both longer than {_MAX_WINDOW_STEPS:,}")
    spacing = window.lhs_dilate
    common = gcd(step, spacing)
    period = spacing // common
    inverse = pow(step // common, -1, period)
    total = 0
    for i in range(few):
        start = i * few_step - window.padding_low
        if start % common == 0:
            # Count the j in low..high for which start + j * step is a multiple of the spacing.
            low, high = max(0, -(start // step)), min(many - 1, ((inputs - 1) * spacing - start) // step)
            first = low + (-start // common * inverse - low) % period
            total += max(0, (high - first) // period + 1)
    return total


def library_flops(instruction: Instruction) -> int | None:
    """The FLOPs of a custom call to a cuBLAS product or a cuDNN convolution; None for other targets."""
    target = instruction.attrs.get("custom_call_target", "")
    if target.startswith(("__cublas$gemm", "__cublas$lt$matmul")):
        config = instruction.backend_config
        if not isinstance(config, dict):
            return None
        numbers = config.get("gemm_backend_config", config).get("dot_dimension_numbers")
        if not isinstance(numbers, dict):
            return None
        sizes = _sizes(_operand(instruction))
        width = prod(sizes[int(i)] for i in numbers.get("lhs_contracting_dimensions", ()))
        return 2 * _elements(_result(instruction)) * width
    if target.startswith("__cudnn$conv") and "dim_labels" in instruction.attrs:
        first, second, result = _operand(instruction), _operand(instruction, 1), _result(instruction)
        if target.endswith("BackwardInput"):
            return _convolution(instruction, result, second, first)
        if target.endswith("BackwardFilter"):
            return _convolution(instruction, first, result, second)
        return _convolution(instruction, first, second, result)
    return None


def _fft(instruction: Instruction) -> int:
    stages = prod(max(length.bit_length() - 1, 0) for length in instruction.attrs["fft_length"])
    return 8 * stages * _elements(_operand(instruction))


def _sort(instruction: Instruction) -> int:
    count = _elements(_operand(instruction))
    return count * (count - 1).bit_length()


def _window_size(instruction: Instruction) -> int:
    return int(prod(dimension.size for dimension in instruction.attrs.get("window", ())))


def _reduce_window(instruction: Instruction) -> tuple[int]:
    window, outputs = instruction.attrs.get("window", ()), _sizes(_result(instruction))
    long = [i for i, each in enumerate(window) if each.size != 1]
    padded = [i for i, each in enumerate(window) if each.padding_low or each.padding_high]
    if len(long) == 1 and long == padded and instruction.shape.is_array:
        # A window that always covers its whole dimension is one reduction, broadcast.
        each, size = window[long[0]], outputs[long[0]]
        if each.padding_low == each.padding_high == size - 1 and each.size == 2 * size - 1:
            return (prod(outputs) // size + size - 1,)
    return ((_window_size(instruction) - 1) * prod(outputs),)


def _select_and_scatter(instruction: Instruction) -> tuple[int, int]:
    sources = _elements(_operand(instruction, 1))
    return sources * (_window_size(instruction) - 1), sources


_RULES: dict[str, Callable[[Instruction], int]] = {
    **dict.fromkeys(_ONE_PER_ELEMENT.split(), lambda i: _elements(i.shape)),
    **dict.fromkeys(("dot", "dot-general", "ragged-dot", "scaled-dot"), _dot),
    "convolution": lambda i: _convolution(i, _operand(i), _operand(i, 1), i.shape),
    "custom-call": lambda i: library_flops(i) or 0,
    "fft": _fft,
    "fma": lambda i: 2 * _elements(i.shape),
    "sort": _sort,
    "cholesky": lambda i: _sizes(_operand(i))[-1] * _elements(_operand(i)) // 3,
    "triangular-solve": lambda i: 2 * _sizes(_operand(i))[-1] * _elements(_operand(i, 1)),
}

# How many times an instruction applies each computation that it calls.
_APPLICATIONS: dict[str, Callable[[Instruction], tuple[int, ...]]] = {
    "map": lambda i: (_elements(i.shape),),
    "reduce": lambda i: (_elements(_operand(i)) - _elements(_result(i)),),
    "reduce-window": _reduce_window,
    "select-and-scatter": _select_and_scatter,
    "scatter": lambda i: (_elements(_operand(i, len(i.operands) // 2 + 1)),),
    "scan": lambda i: (_elements(_operand(i, min(1, len(i.operands) - 1))),),
}

COSTED_OPCODES = frozenset(_RULES) | frozenset(_APPLICATIONS)
