"""A fast parser, printer and toolkit for XLA HLO dumps."""

from hlofast._errors import ParseError, UnknownSyntaxWarning

__all__ = ["ParseError", "UnknownSyntaxWarning"]
