"""The matrix products and convolutions of a module, however its backend spells them."""

from __future__ import annotations

from dataclasses import dataclass

from hlofast import _core
from hlofast._core import Module, Shape
from hlofast._model.certainty import Certainty
from hlofast._values import Frame
from hlofast.analysis import _left_out
from hlofast.analysis._rows import growable
from hlofast.analysis._totals import joined
from hlofast.analysis._walk import Visit


@growable
@dataclass(frozen=True, slots=True, repr=False)
class Product(Visit):
    """One product: a `Visit` of the `dot`, `convolution`, custom call or `reduce` that works it out.

    `factors` are as the kernel takes them, and `given_types` their element types before a compiler widened
    them to `f32`. `flops` are those of one run; with `is_upper_bound` the kernel skips some, as under a mask.
    `kernel` is a library's target, the emitter of the fusion around it, or else its opcode.
    """

    factors: tuple[Shape, Shape]
    result: Shape
    flops: int
    kernel: str
    given_types: tuple[str, str]
    is_upper_bound: bool
    source: tuple[Frame, ...]
    op_name: str
    source_is_guess: bool

    @property
    def total_flops(self) -> int | None:
        """Over all executions, if those are known."""
        return None if self.executions is None else self.flops * self.executions

    @property
    def certainty(self) -> Certainty:
        """That of `flops` times `assumed_executions`."""
        return joined([self.runs_certainty, "at most"]) if self.is_upper_bound else self.runs_certainty

    def __repr__(self) -> str:
        left, right = self.factors
        return f"<Product {self.instruction.name}: {left} by {right} in {self.kernel}, {self.flops:,} FLOPs>"


def products(module: Module) -> list[Product]:
    """Those that run, in the order of the text. Fused attention has two, and its gradient four.

    A product whose shapes or config do not tell its size raises `LeftOutWarning`.
    """
    found, uncounted = _core._products(Product, module)
    _left_out.warn("the products whose size is not known", [*uncounted, *_core._unknown_callers(module)])
    return list(found)
