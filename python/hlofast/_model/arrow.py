"""Arrow arrays over the core's own buffers, which are not copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as arrow

from hlofast import _core


def arrays(modules: Sequence[_core._Columns]) -> list[Any]:
    """Each column, with the rows of one module after those of another. Words give a dictionary array."""
    return list(map(_array, _core._joined_columns(modules)))


def _array(column: _core._JoinedColumn) -> Any:
    buffers = {name: arrow.foreign_buffer(*extent, column) for name, extent in column.buffers().items()}

    def numbers(name: str, kind: Any, validity: Any = None) -> Any:
        count = 8 * buffers[name].size // kind.bit_width
        return arrow.Array.from_buffers(kind, count, [validity or None, buffers[name]])

    if buffers["offsets"].size:
        parts = [None, buffers["offsets"], buffers["text"]]
        items = arrow.Array.from_buffers(arrow.large_string(), buffers["offsets"].size // 8 - 1, parts)
    else:
        items = numbers("numbers", arrow.int64(), buffers["validity"])
    if buffers["codes"].size:
        codes = numbers("codes", arrow.int32(), buffers["validity"])
        return arrow.DictionaryArray.from_arrays(codes, items, safe=False)
    if buffers["lists"].size:
        return arrow.LargeListArray.from_arrays(numbers("lists", arrow.int64()), items)
    return items


def repeated(values: Sequence[object], counts: Sequence[int], is_text: bool) -> Any:
    """Each value so many times, with null for None. Text gives a dictionary array."""
    is_null = np.repeat([value is None for value in values], counts) if None in values else None
    if not is_text:
        return arrow.array(
            np.repeat(np.array([value or 0 for value in values], np.int64), counts), mask=is_null
        )
    words = {word: code for code, word in enumerate(dict.fromkeys(filter(None, values)))}
    codes = np.repeat(np.array([words.get(value, 0) for value in values], np.int32), counts)
    dictionary = arrow.array(list(words), arrow.large_string())
    return arrow.DictionaryArray.from_arrays(arrow.array(codes, mask=is_null), dictionary, safe=False)
