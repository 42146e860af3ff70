"""Shape inference: both kinds of module become one `graph`, which `walker` follows with the rules."""

from hlofast.symbolic._inference.summary import infer

__all__ = ["infer"]
