"""Short names for shapes and arguments, as people say them."""

import re

from hlofast._core import Shape


def family(name: str) -> str:
    """The function's own argument, of which this is one leaf: `params` for `params['layers'][0]`."""
    return re.split(r"[\[.]", name, maxsplit=1)[0] or name


def plain(shape: Shape) -> str:
    return str(shape).partition("{")[0]
