"""The core's buffers as NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def literal_array(data: bytearray, dtype: str, sizes: Sequence[int], is_narrow_integer: bool) -> Any:
    """`dtype` is a name in NumPy or ml_dtypes. An integer of under 8 bits is held sign-extended in a byte."""
    kind = getattr(np, "bool_" if dtype == "bool" else dtype, None)
    if kind is None:
        import ml_dtypes

        kind = getattr(ml_dtypes, dtype)
    flat = np.frombuffer(data, np.int8).astype(kind) if is_narrow_integer else np.frombuffer(data, kind)
    return flat.reshape(sizes)
