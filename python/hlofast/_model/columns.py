"""A module as NumPy arrays with one row for each instruction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hlofast._core import Module, _column, _padded_column

_NUMBERS = (
    "id",
    "computation",
    "fusion",
    "line",
    "element_count",
    "bytes",
    "padded_bytes",
    "memory_space",
    "executions",
    "flops",
    "bytes_accessed",
)
_NAMES = (*_NUMBERS, "name", "opcode", "element_type")


class Ragged(NamedTuple):
    """A list for each row: that of row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.int64]
    values: NDArray[np.int64]


class Columns(Mapping[str, NDArray[Any]]):
    """Read-only arrays indexed by instruction id, as `columns["opcode"]` or `columns.opcode`.

    Each is made when it is first asked for. A number that is not known is -1.
    """

    def __init__(self, module: Module) -> None:
        self._module = module
        self._made: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in _NAMES:
            raise KeyError(f"no column is named {name!r}; they are {', '.join(_NAMES)}")
        if name not in self._made:
            array: NDArray[Any]
            if name in _NUMBERS:
                array = _numbers(_column(self._module, name)[0])
            else:
                array = _strings(self._module, name)
            array.flags.writeable = False
            self._made[name] = array
        return self._made[name]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in _NAMES:
            raise AttributeError(f"no column is named {name!r}")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in _NAMES

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)

    @property
    def operands(self) -> Ragged:
        """The ids of each instruction's operands."""
        return self._ragged("operands")

    @property
    def dimensions(self) -> Ragged:
        """The sizes of each array, with -1 for `?`. A tuple has none."""
        return self._ragged("dimensions")

    def _ragged(self, name: str) -> Ragged:
        values, offsets = _column(self._module, name)
        return Ragged(_numbers(offsets), _numbers(values))

    def __repr__(self) -> str:
        return f"<Columns of {len(self._module.instructions):,} instructions: {', '.join(_NAMES)}>"


def _numbers(buffer: bytes) -> NDArray[np.int64]:
    return np.frombuffer(buffer, np.int64)


def _strings(module: Module, name: str) -> NDArray[np.str_]:
    width, padded = _padded_column(module, name)
    return np.frombuffer(padded, f"U{width}")
