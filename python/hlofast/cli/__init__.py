"""The `hlofast` command."""

from hlofast.cli._main import main

__all__ = ["main"]
