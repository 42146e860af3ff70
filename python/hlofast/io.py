"""Loads a module from a file, whatever its format and its name."""

from hlofast.opening.reading import load

__all__ = ["load"]
