"""Expressions: building, printing, simplifying and compiling."""

import pickle

import pytest
from hypothesis import given, settings, strategies as st

from hlofast.symbolic import (
    BinOp,
    Input,
    IntImm,
    Shape,
    ShapeError,
    SymbolTable,
    Var,
    Visitor,
    compile_terms,
    evaluate,
    maximum,
    minimum,
    simplify,
    substitute,
)

n, m, size = Var(0, "n"), Var(1, "m"), Input(0, 0)

terms = st.recursive(
    st.sampled_from([n, m, size, Input(0, 1)]) | st.integers(-6, 12).map(IntImm),
    lambda inner: (
        st.builds(BinOp, st.sampled_from(["add", "sub", "mul", "div", "min", "max"]), inner, inner)
        | st.builds(BinOp, st.just("div"), inner, st.integers(-4, 9))
    ),
    max_leaves=14,
)
points = st.tuples(st.integers(-9, 30), st.integers(-9, 30), st.integers(0, 30), st.integers(0, 5))


def python_value(term, point):
    """The value of the term's text as Python reads it, or None for a division by zero."""
    shapes = type("Array", (), {"shape": point[2:]})
    try:
        return eval(str(term), {"n": point[0], "m": point[1], "input_0": shapes})
    except ZeroDivisionError:
        return None


@settings(max_examples=1500)
@given(terms, st.lists(points, min_size=4, max_size=4))
def test_printing_simplifying_and_compiling_keep_the_value(term, chosen):
    simplified = simplify(term)
    for point in chosen:
        table, shapes, expected = (
            SymbolTable({n: point[0], m: point[1]}),
            [point[2:]],
            python_value(term, point),
        )
        if expected is None:
            with pytest.raises(ShapeError, match="division by zero"):
                compile_terms([term], table)(shapes)
            continue
        assert evaluate(term, shapes, table) == python_value(simplified, point) == expected
        assert compile_terms([term, simplified], table)(shapes) == (expected, expected)


@given(terms, terms, terms)
def test_the_laws_of_a_ring_give_one_form(a, b, c):
    assert simplify(a + b) == simplify(b + a)
    assert simplify(minimum(a, n) * (b + c)) == simplify(c * minimum(a, n) + minimum(a, n) * b)
    assert simplify(a - a) == IntImm(0)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (n + n, "2 * n"),
        ((n + 1) * (n - 1), "n * n - 1"),
        (4 - n, "4 - n"),
        ((6 * n + 4) // 2, "3 * n + 2"),
        ((n - 1) // 2 + 1, "(n + 1) // 2"),
        (n // 2 // 3, "n // 6"),
        ((n * m + n) // (m + 1), "n"),
        (2 * n % 2, "0"),
        (minimum(n + 1, n), "n"),
        (maximum(size, 0), "input_0.shape[0]"),
        (minimum(minimum(4, n), minimum(n, 9)), "min(n, 4)"),
        (minimum(size // 2, size), "input_0.shape[0] // 2"),
    ],
)
def test_normal_forms(term, expected):
    assert str(simplify(term)) == expected


def test_terms_are_immutable_values():
    assert n + 1 == BinOp("add", Var(0, "n"), IntImm(1)) != 1 + n
    assert pickle.loads(pickle.dumps(Shape([n + 1, size, 4]))) == Shape([n + 1, size, 4])
    with pytest.raises(AttributeError):
        n.name = "k"
    with pytest.raises(TypeError):
        n + 0.5
    with pytest.raises(ValueError, match="must be one of"):
        BinOp("pow", n, 2)


def test_substitution_is_simultaneous_and_a_table_is_followed():
    assert substitute(Shape([n - m, 3]), {n: m, m: n}) == Shape([m - n, 3])
    assert SymbolTable({n: 2 * m, m: size}).resolve(n + 1) == 2 * size + 1
    with pytest.raises(ShapeError, match="refers to itself"):
        SymbolTable({n: m + 1, m: n}).resolve(n)
    with pytest.raises(ShapeError, match="n has no value"):
        evaluate(n)


def test_a_visitor_sees_a_shared_node_once():
    class Operations(Visitor):
        seen = 0

        def visit_var(self, term):
            return 0

        def visit_binop(self, term, left, right):
            self.seen += 1
            return left + right + 1

    term, visitor = n, Operations()
    for _ in range(80):
        term = maximum(term, term)
    assert (visitor.visit(term), visitor.seen) == (2**80 - 1, 80)
    assert str(term).endswith("...")


def test_deep_terms_need_no_recursion():
    term = size
    for step in range(5000):
        term = maximum(term * 3 // 2 - step, 1) if step % 500 == 0 else term + 1
    assert compile_terms([term, simplify(term)])([(7,)]) == (evaluate(term, [(7,)]),) * 2


def test_a_name_is_never_code():
    hostile = Var(5, "1 // 0")
    assert compile_terms([hostile + 1], SymbolTable({hostile: size}))([(2,)]) == (3,)
    assert compile_terms([hostile + 1, size])([(2,)]) == (None, 2)
