"""The normal form: a sorted sum of products of variables, inputs, quotients, minima and maxima."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeAlias, overload

from hlofast.symbolic._terms import BinOp, Input, IntImm, Op, Shape, Term, as_term, post_order

Monomial: TypeAlias = tuple[Term, ...]
Polynomial: TypeAlias = dict[Monomial, int]
# An int, or an infinity.
Bound: TypeAlias = float

# A larger sum or product stays as it was written, so that simplifying takes linear time.
_MAX_MONOMIALS = 128
_MAX_DEGREE = 32
# How many minima, maxima and quotients one bound looks into.
_CASE_DEPTH = 3
_HUGE = 1 << 512


@overload
def simplify(item: Shape) -> Shape: ...
@overload
def simplify(item: Term) -> Term: ...
def simplify(item: Term | Shape) -> Term | Shape:
    """The normal form, in which equal polynomials are equal terms.

    It has the same value wherever the term has one; `n * m // m` becomes `n`, which has one at `m = 0` too.
    """
    normal = Simplifier().normal
    return Shape(map(normal, item)) if isinstance(item, Shape) else normal(item)


def combine(*parts: tuple[int, Polynomial]) -> Polynomial:
    """The sum of the polynomials, each times its factor."""
    total: Polynomial = {}
    for factor, polynomial in parts:
        for monomial, coefficient in polynomial.items():
            total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _sorted(factors: Iterable[Term]) -> Monomial:
    return tuple(sorted(factors, key=lambda factor: factor._order))


def _finite(low: Bound, high: Bound) -> tuple[Bound, Bound]:
    """Keeps bounds small enough to be added to an infinity, which is a float."""
    return -math.inf if low < -_HUGE else min(low, _HUGE), math.inf if high > _HUGE else max(high, -_HUGE)


def _product(left: tuple[Bound, Bound], right: tuple[Bound, Bound]) -> tuple[Bound, Bound]:
    corners = [a and b and a * b for a in left for b in right]
    return _finite(min(corners), max(corners))


class Simplifier:
    """Brings terms to normal form, using what has been assumed about their ranges."""

    def __init__(self) -> None:
        self._normal: dict[Term, Term] = {}
        self._polynomials: dict[Term, Polynomial] = {}
        self._ranges: dict[Term, tuple[Bound, Bound]] = {}
        self._facts: list[Polynomial] = []

    def normal(self, term: Term | int) -> Term:
        term, known = as_term(term), self._normal
        if term not in known:
            for node in post_order(term, known):
                known[node] = (
                    self._apply(node.op, known[node.left], known[node.right])
                    if isinstance(node, BinOp)
                    else node
                )
        return known[term]

    def polynomial(self, normal: Term) -> Polynomial:
        if isinstance(normal, IntImm):
            return {(): normal.value} if normal.value else {}
        return self._polynomials.get(normal) or {(normal,): 1}

    def term(self, polynomial: Polynomial) -> Term:
        """Added monomials come before subtracted ones, higher degrees first."""

        def place(monomial: Monomial) -> tuple[object, ...]:
            is_late = polynomial[monomial] < 0 or (not monomial and has_added_variable)
            return is_late, -len(monomial), [factor._order for factor in monomial]

        has_added_variable = any(monomial and coefficient > 0 for monomial, coefficient in polynomial.items())
        total: Term | None = None
        for monomial in sorted(polynomial, key=place):
            coefficient = polynomial[monomial]
            shown = coefficient if total is None else abs(coefficient)
            product, *factors = monomial if monomial and shown == 1 else (IntImm(shown), *monomial)
            for factor in factors:
                product *= factor
            total = product if total is None else BinOp("add" if coefficient > 0 else "sub", total, product)
        total = IntImm(0) if total is None else total
        self._polynomials[total] = polynomial
        return total

    def assume(self, term: Term) -> None:
        """Takes it as given that `term >= 0`."""
        polynomial = self.polynomial(self.normal(term))
        variable = [(monomial, coefficient) for monomial, coefficient in polynomial.items() if monomial]
        if len(variable) == 1 and len(variable[0][0]) == 1:
            ((factor,), coefficient), constant = variable[0], polynomial.get((), 0)
            low, high = self._range(factor)
            limit = constant // abs(coefficient)
            self._ranges[factor] = (
                _finite(max(low, -limit), high) if coefficient > 0 else _finite(low, min(high, limit))
            )
        elif variable and len(self._facts) < 16:
            self._facts.append(polynomial)

    def is_nonnegative(self, term: Term) -> bool:
        """Whether `term >= 0` can be shown."""
        return self._shows_nonnegative(self.polynomial(self.normal(term)))

    def _shows_nonnegative(self, polynomial: Polynomial) -> bool:
        return self._lowest(polynomial, _CASE_DEPTH) >= 0 or any(
            self._lowest(combine((1, polynomial), (-1, fact)), 1) >= 0 for fact in self._facts
        )

    def _apply(self, op: Op, left: Term, right: Term) -> Term:
        first, second = self.polynomial(left), self.polynomial(right)
        if op in ("add", "sub"):
            total = combine((1, first), (1 if op == "add" else -1, second))
            if len(total) <= _MAX_MONOMIALS:
                return self.term(total)
        elif op == "mul":
            degree = max(map(len, first), default=0) + max(map(len, second), default=0)
            if len(first) * len(second) <= _MAX_MONOMIALS and degree <= _MAX_DEGREE:
                rows = (
                    (factor, {_sorted(a + b): c for b, c in second.items()}) for a, factor in first.items()
                )
                return self.term(combine(*rows))
        elif op == "div":
            return self._divide(first, second)
        else:
            return self._extreme(op, left, right)
        return self._factor(op, left, right)

    def _factor(self, op: Op, left: Term, right: Term) -> Term:
        """A term that the normal form does not look into. Finding its range now avoids recursion."""
        term = BinOp(op, left, right)
        (a, b), (c, d) = self._interval(self.polynomial(left)), self._interval(self.polynomial(right))
        low, high = -math.inf, math.inf
        if op in ("min", "max"):
            low, high = (min(a, c), min(b, d)) if op == "min" else (max(a, c), max(b, d))
            if op == "max" and not combine((1, self.polynomial(left)), (1, self.polynomial(right))):
                low = max(low, 0)  # An absolute value.
        elif op == "div" and isinstance(right, IntImm) and right.value > 0:
            low, high = (end if math.isinf(end) else end // right.value for end in (a, b))
        elif op == "div" and a >= 0 and c >= 0:
            low, high = 0, b
        known = self._range(term)
        self._ranges[term] = max(low, known[0]), min(high, known[1])
        return term

    def _divide(self, dividend: Polynomial, divisor: Polynomial) -> Term:
        if not divisor:
            return self._factor("div", self.term(dividend), IntImm(0))
        lead = max(divisor, key=lambda monomial: (len(monomial), [factor._order for factor in monomial]))
        common = math.gcd(*dividend.values(), *divisor.values()) * (1 if divisor[lead] > 0 else -1)
        dividend, divisor = (
            {monomial: c // common for monomial, c in part.items()} for part in (dividend, divisor)
        )
        if lead:
            exact = self._exact_quotient(dividend, divisor, lead)
            return (
                self._factor("div", self.term(dividend), self.term(divisor))
                if exact is None
                else self.term(exact)
            )
        by = divisor[()]
        whole = {monomial: c // by for monomial, c in dividend.items() if c // by}
        rest = combine((1, dividend), (-by, whole))
        if (common := math.gcd(by, *(c for monomial, c in rest.items() if monomial))) > 1:
            by, rest = by // common, {monomial: c // common for monomial, c in rest.items() if c // common}
        if not any(rest):
            return self.term(whole)
        match [(monomial, c) for monomial, c in rest.items() if monomial]:
            case [((BinOp("div", inner, IntImm(first)),), 1)] if first > 0:
                # (x // a + c) // b is (x + a * c) // (a * b).
                rest, by = combine((1, self.polynomial(inner)), (first, {(): rest.get((), 0)})), first * by
        quotient = self._factor("div", self.term(rest), IntImm(by))
        low, high = self._range(quotient)
        return self.term(combine((1, whole), (int(low), {(): 1}) if low == high else (1, {(quotient,): 1})))

    def _exact_quotient(self, dividend: Polynomial, divisor: Polynomial, lead: Monomial) -> Polynomial | None:
        """Long division, or None if it leaves a remainder."""
        quotient: Polynomial = {}
        while dividend and len(quotient) < _MAX_MONOMIALS:
            top = max(dividend, key=lambda monomial: (len(monomial), [factor._order for factor in monomial]))
            if (
                any(top.count(factor) < lead.count(factor) for factor in lead)
                or dividend[top] % divisor[lead]
            ):
                return None
            factors = list(top)
            for factor in lead:
                factors.remove(factor)
            if tuple(factors) in quotient:
                return None
            times = quotient[tuple(factors)] = dividend[top] // divisor[lead]
            dividend = combine(
                (1, dividend), (-times, {_sorted((*m, *factors)): c for m, c in divisor.items()})
            )
        return None if dividend else quotient

    def _extreme(self, op: Op, left: Term, right: Term) -> Term:
        """Nested minima are flattened and sorted, without those that cannot be the least; maxima likewise."""
        candidates: list[Term] = []
        stack, sign = [left, right], 1 if op == "min" else -1
        while stack:
            term = stack.pop()
            if isinstance(term, BinOp) and term.op == op and len(candidates) + len(stack) < 8:
                stack += [term.left, term.right]
            else:
                candidates.append(term)
        kept = list(
            dict.fromkeys(sorted(candidates, key=lambda term: (isinstance(term, IntImm), term._order)))
        )

        def never_beats(loser: Term, winner: Term) -> bool:
            return self._shows_nonnegative(
                combine((sign, self.polynomial(loser)), (-sign, self.polynomial(winner)))
            )

        for term in tuple(kept):
            if any(other is not term and never_beats(term, other) for other in kept):
                kept.remove(term)
        result = kept[0]
        for term in kept[1:]:
            result = self._factor(op, result, term)
        return result

    def _range(self, factor: Term) -> tuple[Bound, Bound]:
        return self._ranges.get(factor) or (0 if isinstance(factor, Input) else -math.inf, math.inf)

    def _interval(self, polynomial: Polynomial) -> tuple[Bound, Bound]:
        total: tuple[Bound, Bound] = (0, 0)
        for monomial, coefficient in polynomial.items():
            part = _finite(coefficient, coefficient)
            for factor in monomial:
                part = _product(part, self._range(factor))
            total = _finite(total[0] + part[0], total[1] + part[1])
        return total

    def _lowest(self, polynomial: Polynomial, depth: int) -> Bound:
        """A lower bound, which looks into one factor at a time to see what it shares with the rest."""
        best = self._interval(polynomial)[0]
        if best >= 0 or not depth:
            return best
        inner = [
            monomial[0] for monomial in polynomial if len(monomial) == 1 and isinstance(monomial[0], BinOp)
        ]
        if not inner:
            return best
        factor = max(inner, key=lambda term: term._order)
        assert isinstance(factor, BinOp)
        times = polynomial[factor,]
        rest = {monomial: c for monomial, c in polynomial.items() if monomial != (factor,)}
        if factor.op in ("min", "max"):
            cases = [
                self._lowest(combine((1, rest), (times, self.polynomial(side))), depth - 1)
                for side in (factor.left, factor.right)
            ]
            return max(best, min(cases) if (factor.op == "min") == (times > 0) else max(cases))
        if factor.op == "div" and isinstance(factor.right, IntImm) and (by := factor.right.value) > 0:
            # by * (x // by) lies between x - (by - 1) and x.
            slack: Polynomial = {(): 1 - by if times > 0 else 0}
            scaled = self._lowest(
                combine((by, rest), (times, self.polynomial(factor.left)), (times, slack)), depth - 1
            )
            return best if math.isinf(scaled) else max(best, -(-scaled // by))
        return best
