"""`XlaComputation`, which is a serialized module, and `ProgramShape`, its signature."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

from hlofast._core import HloModule, HloShape as Shape
from hlofast.compat._graphs import hlo_module_to_dot_graph
from hlofast.compat._options import HloPrintOptions


class ProgramShape:
    """The shapes of a computation's parameters and of its result."""

    __module__ = "hlofast.compat"

    def __init__(self, parameters: Sequence[Shape], result: Shape, /) -> None:
        self._parameters, self._result = list(map(copy.copy, parameters)), copy.copy(result)
        self._names: list[str] = []

    def parameter_shapes(self) -> list[Shape]:
        return list(map(copy.copy, self._parameters))

    def result_shape(self) -> Shape:
        return copy.copy(self._result)

    def __repr__(self) -> str:
        names = iter(self._names)
        listed = (f"{next(names, '') or '(unknown)'}: {each._without_layout()}" for each in self._parameters)
        return f"({', '.join(listed)}) -> {self._result._without_layout()}"


class XlaComputation:
    """A serialized `HloModuleProto`. As in jaxlib, a damaged one raises only when it is used."""

    __module__ = "hlofast.compat"

    def __init__(self, serialized_hlo_module_proto: bytes, /) -> None:
        if not isinstance(serialized_hlo_module_proto, bytes):
            raise TypeError(f"expected bytes, not {type(serialized_hlo_module_proto).__name__}")
        self._data = serialized_hlo_module_proto

    @cached_property
    def _module(self) -> HloModule:
        return self.get_hlo_module()

    def get_hlo_module(self) -> HloModule:
        """A new module on each call."""
        return HloModule.from_serialized_hlo_module_proto(self._data)

    as_hlo_module = get_hlo_module

    def as_serialized_hlo_module_proto(self) -> bytes:
        return self._data

    def name(self) -> str:
        return self._module.name

    def program_shape(self) -> ProgramShape:
        shapes, names = self._module._signature()
        signature = ProgramShape(shapes[:-1], shapes[-1])
        signature._names = names
        return signature

    def as_hlo_text(self, print_large_constants: bool = False) -> str:
        options = HloPrintOptions.short_parsable()
        options.print_large_constants = print_large_constants
        return self._module.to_string(options)

    def as_hlo_dot_graph(self) -> str:
        return hlo_module_to_dot_graph(self._module)

    def hash(self) -> int:
        """64 bits that are blind to names and metadata, and the same in every process."""
        return int(self._module._fingerprint()[:16], 16)
