"""Symbolic shapes: what every `?` of a dynamic module is, in terms of its inputs."""

from hlofast.symbolic._compile import compile_terms
from hlofast.symbolic._inference import infer
from hlofast.symbolic._results import Constraint as Constraint, Inference as Inference
from hlofast.symbolic._simplify import simplify
from hlofast.symbolic._terms import BinOp, Input, IntImm, Shape, ShapeError, Term, Var, maximum, minimum
from hlofast.symbolic._visitors import SymbolTable, Visitor, evaluate, substitute

__all__ = [
    "BinOp",
    "Input",
    "IntImm",
    "Shape",
    "ShapeError",
    "SymbolTable",
    "Term",
    "Var",
    "Visitor",
    "compile_terms",
    "evaluate",
    "infer",
    "maximum",
    "minimum",
    "simplify",
    "substitute",
]
