"""How modules are printed: XLA's options, and renderings for people."""

from hlofast.printing._graph import to_dot, to_svg
from hlofast.printing._html import to_html
from hlofast.printing._options import PrintOptions
from hlofast.printing._terminal import highlight

__all__ = ["PrintOptions", "highlight", "to_dot", "to_html", "to_svg"]
