"""Rules for the CHLO operations that take several HLO instructions; those that take one are elementwise."""

from __future__ import annotations

from collections.abc import Callable

from hlofast._model.mlir import integers
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.functions import bessel, complex_plane, error, gamma, neighbour
from hlofast.stablehlo._lowering.functions.terms import Term, write
from hlofast.stablehlo._lowering.rules.movement import broadcast_to
from hlofast.stablehlo._lowering.rules.table import RULES, rule
from hlofast.stablehlo._lowering.spelling import array_shape, element_type, static_sizes

_BROADCASTING = """
    add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power remainder
    select shift_left shift_right_arithmetic shift_right_logical subtract xor zeta
"""
_SPECIAL_FUNCTIONS: dict[str, Callable[..., Term]] = {
    "chlo.bessel_i1e": bessel.bessel_i1e,
    "chlo.digamma": gamma.digamma,
    "chlo.erf_inv": error.erf_inv,
    "chlo.erfc": error.erfc,
    "chlo.lgamma": gamma.lgamma,
    "chlo.polygamma": gamma.polygamma,
    "chlo.zeta": gamma.zeta,
}
_COMPLEX_FUNCTIONS = {
    "chlo._asin_acos_kernel": complex_plane.asin_acos_kernel,
    "chlo.acos": complex_plane.acos,
    "chlo.acosh": complex_plane.acosh,
    "chlo.asin": complex_plane.asin,
    "chlo.asinh": complex_plane.asinh,
    "chlo.atan": complex_plane.atan,
    "chlo.atanh": complex_plane.atanh,
    "chlo.cosh": complex_plane.cosh,
    "chlo.sinh": complex_plane.sinh,
}


@rule(*(f"chlo.broadcast_{name}" for name in _BROADCASTING.split()))
def broadcasting(step: Step) -> str | list[str]:
    sizes = static_sizes(step.type)
    for index, value in enumerate(step.operands):
        own = static_sizes(value.type)
        if own != sizes:
            given = integers(step.attributes.get("broadcast_dimensions")) if len(own) < len(sizes) else ()
            dimensions = given or range(len(sizes) - len(own), len(sizes))
            step.args[index] = broadcast_to(
                step, index, dimensions, array_shape(element_type(value.type), sizes), False
            )
    name = step.operation.name.removeprefix("chlo.broadcast_")
    return (RULES.get(f"stablehlo.{name}") or RULES[f"chlo.{name}"])(step)


def _inputs(step: Step, count: int) -> list[Term]:
    if [step.builder.shapes[arg] for arg in step.args] != [step.shape] * count:
        raise ValueError(f"it takes {'one operand' if count == 1 else 'two operands'} of its result's type")
    return [Term(element_type(step.type), "input", text=arg) for arg in step.args]


@rule(*_SPECIAL_FUNCTIONS)
def special_function(step: Step) -> str:
    """Types narrower than f32 are computed in f32."""
    function, element = (
        _SPECIAL_FUNCTIONS[step.operation.name.replace("broadcast_", "")],
        element_type(step.type),
    )
    if not element.startswith(("f", "bf")):
        raise ValueError(f"it takes real floats, not {element}")
    inputs = _inputs(step, function.__code__.co_argcount)
    wide = "f64" if element == "f64" else "f32"
    return write(step, function(*(term.converted(wide) for term in inputs)).converted(element))


@rule("chlo.next_after")
def next_after(step: Step) -> str:
    return write(step, neighbour.next_after(*_inputs(step, 2)))


@rule(*_COMPLEX_FUNCTIONS)
def real_or_complex_function(step: Step) -> str | list[str]:
    name = step.operation.name
    if step.shape.startswith("c"):
        return write(step, _COMPLEX_FUNCTIONS[name](*_inputs(step, 1)))
    if name == "chlo._asin_acos_kernel":
        raise ValueError("it takes complex numbers")
    if name == "chlo.atan":
        return step.emit("atan2", args=[*step.args, step.filled(step.shape, 1)])
    return RULES[name.replace("chlo.", "mhlo.")](step)


@rule("chlo.square")
def square(step: Step) -> str:
    return step.emit("multiply", args=step.args * 2)


@rule("chlo.conj")
def conjugate(step: Step) -> str:
    if not step.shape.startswith("c"):
        return step.args[0]
    part = step.shape.replace("c64", "f32").replace("c128", "f64")
    real, imaginary = (step.helper(part, opcode, step.args) for opcode in ("real", "imag"))
    return step.emit("complex", args=[real, step.helper(part, "negate", [imaginary])])


@rule("chlo.is_inf", "chlo.is_pos_inf", "chlo.is_neg_inf")
def is_infinite(step: Step) -> str:
    name, source = step.operation.name, step.builder.shapes[step.args[0]]
    tested = step.helper(source, "abs", step.args) if name == "chlo.is_inf" else step.args[0]
    return step.emit(
        "compare", ", direction=EQ", [tested, step.filled(source, "-inf" if "neg" in name else "inf")]
    )


@rule("chlo.constant_like")
def constant_like(step: Step) -> str:
    static_sizes(step.type)
    value = step.attributes["value"]
    if not isinstance(value, int | float):
        raise ValueError("the value must be a real number")
    return step.filled(step.shape, str(value).lower())
