"""How sure a figure is."""

from typing import Literal

Certainty = Literal["exact", "estimate", "at most", "at least"]
