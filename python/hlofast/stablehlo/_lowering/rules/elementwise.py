"""Rules for constants, and for operations that treat each element alike."""

from __future__ import annotations

from hlofast._model.spelling import word
from hlofast.stablehlo._lowering.builder import Step
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import element_type
from hlofast.stablehlo._views import Elements

_SAME_NAME = """
    abs add after_all and atan2 bitcast_convert cbrt ceil complex cosine count_leading_zeros divide
    exponential exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum
    multiply negate not or partition_id popcnt power real remainder replica_id round_nearest_afz
    round_nearest_even rsqrt shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract
    tan tanh tuple xor exp2 log2 mhlo.acos mhlo.acosh mhlo.add_dependency mhlo.asin mhlo.asinh mhlo.atanh
    mhlo.bitcast mhlo.copy mhlo.cosh mhlo.erf mhlo.mulhi mhlo.sinh mhlo.stochastic_convert chlo.erf
    chlo.mulhi chlo.tan
"""


def _direct(name: str, opcode: str) -> None:
    @rule(name)
    def lower(step: Step) -> str:
        return step.emit(opcode, _accuracy(step) if step.attributes else "")


for _name in _SAME_NAME.split():
    _direct(_name, _name.rpartition(".")[2].replace("_", "-"))
_direct("create_token", "after-all")


def _accuracy(step: Step) -> str:
    accuracy = step.attributes.get("result_accuracy")
    if not accuracy or accuracy["mode"] == "DEFAULT":
        return ""
    if accuracy["mode"] != "TOLERANCE":
        return f", result_accuracy={{mode={word(accuracy['mode']).lower()}}}"
    absolute, relative = (float(accuracy.get(key, 0)) for key in ("atol", "rtol"))
    tolerance = f"atol={absolute},rtol={relative},ulps={accuracy.get('ulps', 0):d}"
    return f", result_accuracy={{tolerance={{{tolerance}}}}}"


@rule("constant", "arith.constant", "chlo.constant", "sdy.constant")
def constant(step: Step) -> str:
    literal = step.attributes["value"]
    if not isinstance(literal, Elements):
        raise ValueError("HLO has no literal like this one")
    if step.shape.endswith("[]") or not literal.is_splat:
        return step.emit("constant", args=[literal._hlo_literal()])
    scalar = step.helper(f"{element_type(step.type)}[]", "constant", [literal._hlo_literal()])
    return step.emit("broadcast", ", dimensions={}", [scalar])


@rule("compare")
def compare(step: Step) -> str:
    order = ", order=TOTAL" if step.attributes.get("compare_type") == "TOTALORDER" else ""
    return step.emit("compare", f", direction={word(step.attributes['comparison_direction'])}{order}")


@rule("convert")
def convert(step: Step) -> str:
    source = step.builder.shapes[step.args[0]]
    if source.startswith("c") and not step.shape.startswith("c"):
        real = source.replace("c64", "f32").replace("c128", "f64")
        return step.emit("convert", args=[step.helper(real, "real", step.args)])
    return step.emit("convert")


@rule("select")
def select(step: Step) -> str:
    return step.emit("select", args=[step.spread(arg, step.shape) for arg in step.args])


@rule("clamp")
def clamp(step: Step) -> str:
    return step.emit("clamp", args=[step.spread(arg, step.shape) for arg in step.args])


@rule("fma")
def fused_multiply_add(step: Step) -> str:
    return step.emit("fma")


@rule("reduce_precision")
def reduce_precision(step: Step) -> str:
    exponent, mantissa = step.attributes["exponent_bits"], step.attributes["mantissa_bits"]
    return step.emit("reduce-precision", f", exponent_bits={exponent:d}, mantissa_bits={mantissa:d}")


@rule("rng")
def rng(step: Step) -> str:
    return step.emit(
        "rng", f", distribution=rng_{word(step.attributes['rng_distribution']).lower()}", step.args[:2]
    )


@rule("rng_bit_generator")
def rng_bit_generator(step: Step) -> str:
    return step.emit("rng-bit-generator", f", algorithm=rng_{word(step.attributes['rng_algorithm']).lower()}")


@rule("mhlo.xla.rng_get_and_update_state")
def rng_state(step: Step) -> str:
    return step.emit("rng-get-and-update-state", f", delta={step.attributes['delta']:d}")
