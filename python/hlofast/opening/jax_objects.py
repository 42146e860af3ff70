"""Reads the module of one of JAX's objects, known by its class's name so as not to import JAX."""

from __future__ import annotations

from typing import Any

from hlofast import _core, stablehlo


def from_jax(program: Any, /) -> _core.Module:
    """The module of a `jax.stages.Lowered`, a `jax.stages.Compiled` or a `jax.export.Exported`.

    A compiled program gives the optimised HLO, and the others give their StableHLO lowered to HLO.
    Instructions keep their source lines, and parameters have the arguments' names as their `op_name`.
    """
    classes = {each.__name__ for each in type(program).__mro__ if each.__module__.partition(".")[0] == "jax"}
    if "Lowered" in classes:
        return stablehlo.parse(program.as_text(debug_info=True)).to_hlo()
    if "Exported" in classes:
        return stablehlo.parse(program.mlir_module()).to_hlo()
    if "Compiled" in classes:
        if not (text := program.as_text()):
            raise ValueError("this backend gives no HLO for a compiled program; pass the lowered one")
        return _core.parse(text)
    raise TypeError(
        f"from_jax takes a lowered, compiled or exported program, not {_described(program, classes)}"
    )


def _described(value: object, classes: set[str]) -> str:
    """What the value is and, where that is plain, what to do about it."""
    if isinstance(value, str | bytes):
        return "text; read that with hlofast.parse or hlofast.stablehlo.parse"
    if "Traced" in classes:
        return "a traced one; call its .lower() first"
    if callable(value) and hasattr(value, "lower"):
        return "a jitted function; call its .lower(*arguments) first"
    if callable(value):
        return "a function; pass jax.jit(function).lower(*arguments)"
    return f"an object of type {type(value).__name__}"
