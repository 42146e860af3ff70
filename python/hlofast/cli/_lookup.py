"""Finds the instruction or computation that a command line names."""

from __future__ import annotations

import argparse

from hlofast._core import Computation, Instruction, Module
from hlofast._model.names import find_named


def add_name(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    about = "an instruction or a computation; COMPUTATION/INSTRUCTION where several have the name"
    if default is None:
        parser.add_argument("name", metavar="NAME", help=about)
    else:
        parser.add_argument("name", metavar="NAME", nargs="?", help=f"{about} (default: {default})")


def named(module: Module, name: str) -> Instruction | Computation:
    try:
        return find_named(module, name)
    except KeyError as error:
        raise ValueError(error.args[0]) from None
