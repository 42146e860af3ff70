"""Products in `f32` among ones in `bf16` or another narrow float."""

from __future__ import annotations

from collections.abc import Iterator

from hlofast.analysis._lint.findings import Subject, Violation
from hlofast.analysis._products import products

CODE = "upcast"
ADVICE = "Cast both factors to the narrow type; preferred_element_type keeps the sum in f32."

_NARROW = ("bf16", "f16", "f8")


def find(subject: Subject) -> Iterator[Violation]:
    found = products(subject.module)
    if not any(
        "f32" not in each.given_types and any(name.startswith(_NARROW) for name in each.given_types)
        for each in found
    ):
        return
    for product in found:
        factors = zip(product.factors, product.given_types, strict=True)
        if size := sum(shape.byte_size or 0 for shape, given in factors if given == "f32"):
            message = "a product has f32 factors, while others are narrower"
            yield Violation(product.instruction, size, message, visit=product)
