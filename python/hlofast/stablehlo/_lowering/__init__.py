"""Lowers a program by writing HLO text: `builder` walks the blocks, and each operation has a rule."""

from hlofast.stablehlo._lowering.module import lower

__all__ = ["lower"]
