"""Resolves a name that a person typed, refusing to guess between instructions that share it."""

from __future__ import annotations

import re

from hlofast._core import Computation, Instruction, Module

_LISTED = 5


def find_named(module: Module, name: str) -> Instruction | Computation:
    """The instruction `name` or `computation/name`, or else the computation `name` or `name/`."""
    scope, slash, last = name.rpartition("/")
    if slash:
        computation = module.computations[scope]
        return computation.instructions[last] if last else computation
    found = module.find(name=name)
    if len(found) > 1:
        choices = ", ".join(f"{each.computation.name}/{each.name}" for each in found[:_LISTED])
        more = ", ..." if len(found) > _LISTED else ""
        raise ValueError(f"{len(found)} instructions are named {name}; choose one: {choices}{more}")
    # The last look-up fails, with the nearest name as a suggestion.
    return found[0] if found else module.computations.get(name) or module.instructions[name]


def named(module: Module, name: str) -> Instruction | Computation:
    """As `find_named`, where a name that is absent is a mistake in the question."""
    try:
        return find_named(module, name)
    except KeyError as error:
        raise ValueError(error.args[0]) from None


def function_name(module_name: str) -> str:
    """A module's name without the numbers that TensorFlow and PyTorch/XLA give each compile of one function.

    The 7 of TensorFlow's `cluster_7` tells clusters apart, and stays.
    """
    return re.sub(r"^(a_inference_\w+?)_\d+(?=__)|\.\d+$", r"\1", module_name)
