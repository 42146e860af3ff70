"""Walking terms: the visitor, the table of variables, substitution and plain evaluation."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, overload

from hlofast.symbolic._terms import (
    OPERATIONS,
    BinOp,
    Input,
    IntImm,
    Shape,
    ShapeError,
    Term,
    Var,
    as_term,
    post_order,
)

_R = TypeVar("_R")


class SymbolTable(Mapping[int, Term]):
    """An immutable map from the id of a variable to the term that defines it."""

    __module__ = "hlofast.symbolic"

    def __init__(
        self, definitions: Mapping[Any, Term | int] | Iterable[tuple[Var | int, Term | int]] = ()
    ) -> None:
        pairs = dict(definitions).items()
        self._terms = {key.id if isinstance(key, Var) else key: as_term(term) for key, term in pairs}

    def __getitem__(self, id: int) -> Term:
        return self._terms[id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def __repr__(self) -> str:
        return f"SymbolTable({self._terms})"

    def _definition(self, variable: Var) -> Term | None:
        return self._terms.get(variable.id)

    @overload
    def resolve(self, item: Shape) -> Shape: ...
    @overload
    def resolve(self, item: Term) -> Term: ...
    def resolve(self, item: Term | Shape) -> Term | Shape:
        """Replaces each defined variable by its definition, until none is left."""
        return _apply(_Substitution({}, self), item)


class Visitor(Generic[_R]):
    """Folds a term from its leaves up, visiting each distinct node once. Override the four methods.

    With a table, a defined variable takes the result of its definition.
    """

    __module__ = "hlofast.symbolic"

    def __init__(self, symbols: SymbolTable | None = None) -> None:
        self.symbols = symbols

    def visit(self, term: Term) -> _R:
        return self._fold(term, {})

    def _fold(self, root: Term, results: dict[Term, _R]) -> _R:
        symbols = getattr(self, "symbols", None)
        for term in post_order(root, results, symbols._definition if symbols else None):
            if isinstance(term, BinOp):
                results[term] = self.visit_binop(term, results[term.left], results[term.right])
            elif isinstance(term, IntImm):
                results[term] = self.visit_int(term)
            elif isinstance(term, Input):
                results[term] = self.visit_input(term)
            elif isinstance(term, Var):
                results[term] = (
                    results[symbols[term.id]] if symbols and term.id in symbols else self.visit_var(term)
                )
        return results[root]

    def visit_int(self, term: IntImm) -> _R:
        raise NotImplementedError

    def visit_var(self, term: Var) -> _R:
        raise NotImplementedError

    def visit_input(self, term: Input) -> _R:
        raise NotImplementedError

    def visit_binop(self, term: BinOp, left: _R, right: _R) -> _R:
        raise NotImplementedError


class _Substitution(Visitor[Term]):
    def __init__(self, replacements: Mapping[Any, Term | int], symbols: SymbolTable | None = None) -> None:
        super().__init__(symbols)
        self._results = {old: as_term(new) for old, new in replacements.items()}

    def visit(self, term: Term) -> Term:
        return self._fold(term, self._results)

    def visit_int(self, term: Term) -> Term:
        return term

    visit_var = visit_input = visit_int

    def visit_binop(self, term: BinOp, left: Term, right: Term) -> Term:
        return BinOp(term.op, left, right)


def _apply(visitor: Visitor[Term], item: Term | Shape) -> Term | Shape:
    return Shape(map(visitor.visit, item)) if isinstance(item, Shape) else visitor.visit(item)


@overload
def substitute(item: Shape, replacements: Mapping[Any, Term | int]) -> Shape: ...
@overload
def substitute(item: Term, replacements: Mapping[Any, Term | int]) -> Term: ...
def substitute(item: Term | Shape, replacements: Mapping[Any, Term | int]) -> Term | Shape:
    """Replaces terms, such as variables and inputs, all at once."""
    return _apply(_Substitution(replacements), item)


class _Evaluation(Visitor[int]):
    def __init__(self, input_shapes: Sequence[Sequence[int]], symbols: SymbolTable | None) -> None:
        super().__init__(symbols)
        self._shapes = input_shapes

    def visit_int(self, term: IntImm) -> int:
        return term.value

    def visit_var(self, term: Var) -> int:
        raise ShapeError(f"{term} has no value")

    def visit_input(self, term: Input) -> int:
        try:
            size = operator.index(self._shapes[term.i][term.j])
        except IndexError:
            raise ShapeError(f"{term} is not among the given shapes") from None
        if size < 0:
            raise ShapeError(f"{term} is {size}, but a size cannot be negative")
        return size

    def visit_binop(self, term: BinOp, left: int, right: int) -> int:
        if term.op == "div" and right == 0:
            raise ShapeError(f"division by zero in {term}: {term.right} is 0")
        return OPERATIONS[term.op](left, right)


def evaluate(
    term: Term, input_shapes: Sequence[Sequence[int]] = (), symbols: SymbolTable | None = None
) -> int:
    """The value of a term, by walking it. `compile_terms` is faster when it is needed many times."""
    return _Evaluation(input_shapes, symbols).visit(term)


def leaves(terms: Iterable[Term], symbols: SymbolTable | None = None) -> list[Var | Input]:
    """The variables and inputs that the terms use, in order, with those in the variables' definitions."""
    seen: dict[Term, None] = {}
    for term in terms:
        for node in post_order(term, seen, symbols._definition if symbols else None):
            seen[node] = None
    return [node for node in seen if isinstance(node, Var | Input)]
