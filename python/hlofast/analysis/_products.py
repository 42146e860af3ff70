"""The precision in which a product is worked out, however the backend spells it."""

from __future__ import annotations

from hlofast._core import Instruction
from hlofast._model import opcodes
from hlofast._model.provenance import scopes

_MAX_STEPS = 24
_REPACKS = opcodes.with_trait("REPACKS") - {"get-tuple-element"}


def input_types(product: Instruction) -> list[str]:
    """The element types of its two factors, as the program gave them."""
    return [_type_before_widening(operand) for operand in product.operands[:2]]


def is_cast(op_name: str) -> bool:
    """Whether the user's program has this conversion."""
    return scopes(op_name)[-1].startswith("convert_element_type")


def _type_before_widening(factor: Instruction) -> str:
    """A CPU has no `bf16` product, so its compiler converts each factor to `f32` just before."""
    written = factor.shape.element_type
    step: Instruction | None = factor
    for _ in range(_MAX_STEPS):
        if step is None or written != "f32":
            break
        if step.opcode == "convert":
            return written if is_cast(step.metadata.op_name) else step.operands[0].shape.element_type
        step = _previous(step)
    return written


def _previous(step: Instruction) -> Instruction | None:
    """Back through fusions and changes of layout."""
    if step.opcode == "fusion":
        return step.called_computations[0].root
    if step.opcode == "parameter":
        callers = step.computation.callers
        is_fused = len(callers) == 1 and callers[0].opcode == "fusion"
        return next(iter(callers[0].operands[step.parameter_number or 0 :]), None) if is_fused else None
    return step.operands[0] if step.opcode in _REPACKS else None
