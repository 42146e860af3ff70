"""Joins the core's buffers for one column of several modules into one Arrow array."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as arrow
from numpy.typing import NDArray

Pieces: TypeAlias = Sequence[Mapping[str, bytes]]
Numbers: TypeAlias = NDArray[np.int64]


def array(pieces: Pieces, empty_is_null: bool = False) -> Any:
    """The column, with null for each -1. Words that repeat give a dictionary array."""
    if "values" in pieces[0]:
        return _nullable(_joined(pieces, "values"))
    if "items" in pieces[0]:
        return _lists(pieces, _nullable(_joined(pieces, "items")))
    if "codes" in pieces[0]:
        return dictionary(_strings(pieces, empty_is_null), _ids(pieces, "codes", pieces))
    return _strings(pieces, empty_is_null)


def looked_up(pieces: Pieces, names: Pieces) -> Any:
    """A column of ids, or of lists of them, as the names that they have in their own modules."""
    if "values" in pieces[0]:
        ids = _ids(pieces, "values", names).dictionary_encode()
        return dictionary(_strings(names).take(ids.dictionary), ids.indices)
    return _lists(pieces, _strings(names).take(_ids(pieces, "items", names)))


def dictionary(words: Any, places: Any) -> Any:
    """`words.take(places)` as a dictionary array, which Parquet takes as it is if no word is there twice."""
    distinct = words.dictionary_encode()
    return arrow.DictionaryArray.from_arrays(distinct.indices.take(places), distinct.dictionary, safe=False)


def _joined(pieces: Pieces, key: str) -> Numbers:
    return np.frombuffer(b"".join([piece[key] for piece in pieces]), np.int64)


def _counts(pieces: Pieces, key: str) -> Numbers:
    return np.array([len(piece[key]) // 8 for piece in pieces], np.int64)


def _offsets(pieces: Pieces) -> Numbers:
    offsets = _joined(pieces, "offsets")
    if len(pieces) == 1:
        return offsets
    # Each piece counts from 0 again, and the step back to that 0 is no row.
    lengths = np.delete(np.diff(offsets), np.cumsum(_counts(pieces, "offsets"))[:-1] - 1)
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def _ids(pieces: Pieces, key: str, strings: Pieces) -> Any:
    """Places among each piece's own strings, as places among those of all."""
    ids, sizes = _joined(pieces, key), _counts(strings, "offsets") - 1
    if len(pieces) > 1:
        ids = np.where(ids == -1, ids, ids + np.repeat(np.cumsum(sizes) - sizes, _counts(pieces, key)))
    return _nullable(ids)


def _validity(is_present: NDArray[np.bool_]) -> Any:
    return None if is_present.all() else arrow.py_buffer(np.packbits(is_present, bitorder="little"))


def _nullable(numbers: Numbers) -> Any:
    buffers = [_validity(numbers != -1), arrow.py_buffer(numbers)]
    return arrow.Array.from_buffers(arrow.int64(), len(numbers), buffers)


def _lists(pieces: Pieces, items: Any) -> Any:
    return arrow.LargeListArray.from_arrays(_nullable(_offsets(pieces)), items)


def _strings(pieces: Pieces, empty_is_null: bool = False) -> Any:
    offsets, text = _offsets(pieces), b"".join([piece["text"] for piece in pieces])
    validity = _validity(offsets[1:] != offsets[:-1]) if empty_is_null else None
    buffers = [validity, arrow.py_buffer(offsets), arrow.py_buffer(text)]
    return arrow.Array.from_buffers(arrow.large_string(), len(offsets) - 1, buffers)
