"""Dense literals as NumPy arrays."""

from __future__ import annotations

import re
from typing import Any

from hlofast.stablehlo._views import Elements

_NUMPY_NAMES = {
    "i1": "bool",
    "index": "int64",
    "bf16": "bfloat16",
    "tf32": "float32",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_PREFIXES = {"f": "float", "i": "int", "si": "int", "ui": "uint"}


def to_numpy(elements: Elements, dtype: Any, copy: bool | None) -> Any:
    """A splat becomes a read-only broadcast, which takes no memory, unless a copy is asked for."""
    import ml_dtypes
    import numpy as np

    quantization = elements.type.quantization
    element = str(quantization["storage"] if quantization else elements.type.element_type)
    name = _NUMPY_NAMES.get(element) or re.sub("^(f|[su]?i)", lambda found: _PREFIXES[found[0]], element)
    name = name.replace("E", "_e").lower()
    try:
        own = np.dtype(getattr(ml_dtypes, name, name))
    except TypeError:
        raise ValueError(f"NumPy has no type for {element}") from None
    array = np.array(elements.values, own).astype(own if dtype is None else dtype, copy=False)
    shape: Any = elements.type.shape
    if not elements.is_splat:
        return array.reshape(shape)
    spread = np.broadcast_to(array.reshape(()), shape)
    return spread.copy() if copy else spread
