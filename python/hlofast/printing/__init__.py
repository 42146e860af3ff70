"""How modules are printed: XLA's options, and renderings for people."""

from hlofast.printing._options import PrintOptions

__all__ = ["PrintOptions"]
