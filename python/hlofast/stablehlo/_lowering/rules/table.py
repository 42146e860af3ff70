"""The table of rules, and the decorator that fills it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from hlofast._model.mlir import integers
from hlofast.stablehlo._lowering.builder import Rule
from hlofast.stablehlo._views import Value

RULES: dict[str, Rule] = {}
#: The operations whose rules read more than the operation itself, and so must run for each one.
LOOKING_AROUND: set[str] = set()
_R = TypeVar("_R", bound=Rule)


def rule(*names: str, looks_around: bool = False) -> Callable[[_R], _R]:
    """Registers a rule. A name without a dialect is for both StableHLO and MHLO.

    What a rule makes of an operation is repeated for others with the same attributes, types and regions.
    One that also reads where an operand comes from, or reads or changes the context, `looks_around`.
    """
    full_names = [
        full for name in names for full in ([name] if "." in name else [f"stablehlo.{name}", f"mhlo.{name}"])
    ]

    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(full_names, function))
        if looks_around:
            LOOKING_AROUND.update(full_names)
        return function

    return register


def constant_integers(value: Value) -> Sequence[int]:
    """The integers in an operand that HLO needs as an attribute."""
    owner = value.owner
    while owner and owner.name.endswith((".convert", ".reshape")):
        owner = owner.operands[0].owner
    if not owner or not owner.name.endswith(".constant"):
        raise ValueError(f"HLO needs {value.name} to be a constant; `hlofast shapes` explains dynamic shapes")
    return integers(owner.attributes["value"])
