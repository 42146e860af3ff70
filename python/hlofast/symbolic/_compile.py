"""Compiles terms to a Python function. Only integers and names made here enter its source."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hlofast.symbolic._terms import INFIX, BinOp, Input, IntImm, Term, Var
from hlofast.symbolic._visitors import SymbolTable, Visitor, evaluate

# What a compiled function may raise on bad input; its caller then walks the tree to say why.
FAILURES = (ArithmeticError, LookupError, TypeError, ValueError)


class Emitter(Visitor[str]):
    """Writes one assignment for each distinct node. A term with an unknown variable is `None`."""

    def __init__(self, symbols: SymbolTable | None, given: Sequence[Var] = ()) -> None:
        super().__init__(symbols)
        self.lines: list[str] = []
        self._names: dict[Term, str] = {}
        for position, variable in enumerate(given):
            self._names[variable] = self._assign(f"index(given[{position}])")

    def visit(self, term: Term) -> str:
        return self._fold(term, self._names)

    def _assign(self, expression: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): raise ValueError")

    def take_input(self, term: Input, expression: str) -> str:
        name = self._names[term] = self._assign(f"index({expression})")
        self.require(f"{name} >= 0")
        return name

    def visit_int(self, term: IntImm) -> str:
        return f"({term.value:#x})"

    def visit_var(self, term: Var) -> str:
        return "None"

    def visit_input(self, term: Input) -> str:
        return self.take_input(term, f"shapes[{term.i:d}][{term.j:d}]")

    def visit_binop(self, term: BinOp, left: str, right: str) -> str:
        if "None" in (left, right):
            return "None"
        if term.op in INFIX:
            return self._assign(left + INFIX[term.op] + right)
        return self._assign(f"{left} if {left} {'<' if term.op == 'min' else '>'} {right} else {right}")

    def tuple_of(self, terms: Iterable[Term]) -> str:
        return f"({''.join(self.visit(term) + ', ' for term in terms)})"

    def known_terms(self) -> list[Term]:
        """Every node that the function computes, in order."""
        return [term for term, name in self._names.items() if name != "None"]

    def function(self, result: str) -> Callable[..., Any]:
        body = "".join(f"    {line}\n" for line in [*self.lines, f"return {result}"])
        scope: dict[str, Any] = {"__builtins__": {}, "index": operator.index, "ValueError": ValueError}
        exec(compile(f"def compiled(shapes, given=()):\n{body}", "<hlofast.symbolic>", "exec"), scope)
        function: Callable[..., Any] = scope["compiled"]
        return function


def compile_terms(
    terms: Iterable[Term], symbols: SymbolTable | None = None
) -> Callable[[Sequence[Sequence[int]]], tuple[int | None, ...]]:
    """A function from input shapes to the value of each term, which computes shared parts once.

    A term with a variable that `symbols` does not define gives None.
    """
    terms, emitter = tuple(terms), Emitter(symbols)
    compiled = emitter.function(emitter.tuple_of(terms))
    known = emitter.known_terms()

    def run(input_shapes: Sequence[Sequence[int]]) -> tuple[int | None, ...]:
        try:
            values: tuple[int | None, ...] = compiled(input_shapes)
        except FAILURES:
            explain(known, input_shapes, symbols)
            raise
        return values

    return run


def explain(
    terms: Iterable[Term], input_shapes: Sequence[Sequence[int]], symbols: SymbolTable | None
) -> None:
    """Raises the error of the first term that has no value."""
    for term in terms:
        if isinstance(term, Input) or (isinstance(term, BinOp) and term.op == "div"):
            evaluate(term, input_shapes, symbols)
