"""The expression tree. Equal trees are one object, so comparing and hashing take constant time."""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, Literal, NoReturn, Self, SupportsIndex, TypeAlias, final

Op: TypeAlias = Literal["add", "sub", "mul", "div", "min", "max"]

OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "min": min,
    "max": max,
}
INFIX = {"add": " + ", "sub": " - ", "mul": " * ", "div": " // "}
_PRECEDENCE = {"add": 1, "sub": 1, "mul": 2, "div": 2}
# Shared subtrees can make a small term's text endless.
_MAX_PIECES = 4000

_made: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()
_making = threading.Lock()


class ShapeError(ValueError):
    """Sizes that break a constraint or divide by zero, or a module whose shapes cannot be followed."""

    __module__ = "hlofast.symbolic"


class Term:
    """An immutable integer expression. `+`, `-`, `*`, `//` and `%` build larger ones, without simplifying."""

    __module__ = "hlofast.symbolic"
    __slots__ = ("__weakref__", "_order", "_size")
    __match_args__: tuple[str, ...] = ()

    # The number of nodes when written out, and a sort key that is the same in every process.
    _size: int
    _order: tuple[Any, ...]

    @classmethod
    def _make(cls, size: int, order: tuple[Any, ...], *fields: Any) -> Self:
        key = (cls, *fields)
        with _making:
            term: Self | None = _made.get(key)
            if term is None:
                term = _made[key] = object.__new__(cls)
                for name, value in zip(
                    ("_size", "_order", *cls.__match_args__), (size, order, *fields), strict=True
                ):
                    object.__setattr__(term, name, value)
        return term

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a term cannot be changed")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __add__(self, other: Term | int) -> BinOp:
        return BinOp("add", self, other)

    def __radd__(self, other: int) -> BinOp:
        return BinOp("add", other, self)

    def __sub__(self, other: Term | int) -> BinOp:
        return BinOp("sub", self, other)

    def __rsub__(self, other: int) -> BinOp:
        return BinOp("sub", other, self)

    def __mul__(self, other: Term | int) -> BinOp:
        return BinOp("mul", self, other)

    def __rmul__(self, other: int) -> BinOp:
        return BinOp("mul", other, self)

    def __floordiv__(self, other: Term | int) -> BinOp:
        return BinOp("div", self, other)

    def __rfloordiv__(self, other: int) -> BinOp:
        return BinOp("div", other, self)

    def __mod__(self, other: Term | int) -> BinOp:
        return self - other * (self // other)

    def __rmod__(self, other: int) -> BinOp:
        return IntImm(other) % self

    def __neg__(self) -> BinOp:
        return BinOp("mul", -1, self)

    def __str__(self) -> str:
        pieces: list[str] = []
        stack: list[Term | str] = [self]
        while stack and len(pieces) < _MAX_PIECES:
            item = stack.pop()
            if isinstance(item, BinOp):
                stack += reversed(_layout(item))
            else:
                pieces.append(str(item))
        return "".join(pieces) + "..." * bool(stack)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


@final
class IntImm(Term):
    """An integer."""

    __module__ = "hlofast.symbolic"
    __slots__ = __match_args__ = ("value",)
    value: int

    def __new__(cls, value: SupportsIndex) -> Self:
        value = int(operator.index(value))
        return cls._make(1, (0, value), value)

    def __str__(self) -> str:
        return str(self.value)


@final
class Var(Term):
    """A variable. A `SymbolTable` may give its id a definition."""

    __module__ = "hlofast.symbolic"
    __slots__ = __match_args__ = ("id", "name")
    id: int
    name: str

    def __new__(cls, id: int, name: str = "") -> Self:
        id = int(operator.index(id))
        return cls._make(1, (1, id, name), id, name or f"v{id}")

    def __str__(self) -> str:
        return self.name


@final
class Input(Term):
    """`input_i.shape[j]`, which is never negative."""

    __module__ = "hlofast.symbolic"
    __slots__ = __match_args__ = ("i", "j")
    i: int
    j: int

    def __new__(cls, i: int, j: int) -> Self:
        i, j = int(operator.index(i)), int(operator.index(j))
        if i < 0 or j < 0:
            raise ValueError("inputs and their dimensions are counted from 0")
        return cls._make(1, (2, i, j), i, j)

    def __str__(self) -> str:
        return f"input_{self.i}.shape[{self.j}]"


@final
class BinOp(Term):
    """`op` is add, sub, mul, div (which rounds down), min or max."""

    __module__ = "hlofast.symbolic"
    __slots__ = __match_args__ = ("op", "left", "right")
    op: Op
    left: Term
    right: Term

    def __new__(cls, op: Op, left: Term | int, right: Term | int) -> Self:
        if op not in OPERATIONS:
            raise ValueError(f"the operation must be one of {', '.join(OPERATIONS)}, not {op!r}")
        left, right = as_term(left), as_term(right)
        size = min(left._size + right._size + 1, 1 << 60)
        digest = hash((op[1] < "e", ord(op[0]), ord(op[2]), _numbers(left), _numbers(right)))
        return cls._make(size, (3, size, digest), op, left, right)


def _numbers(term: Term) -> tuple[int, ...]:
    """The sort key without any string, whose hash would differ between processes."""
    if isinstance(term, IntImm):
        return (0, abs(term.value), term.value < 0)  # -1 and -2 have one hash.
    return term._order[:2] if isinstance(term, Var) else term._order


def _layout(term: BinOp) -> list[Term | str]:
    op, left, right = term.op, term.left, term.right
    if op not in INFIX:
        return [f"{op}(", left, ", ", right, ")"]

    def bracketed(child: Term, is_right: bool) -> list[Term | str]:
        own, inner = _PRECEDENCE[op], _PRECEDENCE.get(child.op, 3) if isinstance(child, BinOp) else 3
        # `a // b * c` means what it says, but few readers are sure of it.
        is_unclear = isinstance(child, BinOp) and child.op == "div" and own == 2
        return ["(", child, ")"] if inner < own + is_right or is_unclear else [child]

    if op == "mul" and left is IntImm(-1):
        return ["-", *bracketed(right, True)]
    return [*bracketed(left, False), INFIX[op], *bracketed(right, True)]


def as_term(value: Term | SupportsIndex) -> Term:
    return value if isinstance(value, Term) else IntImm(value)


def minimum(left: Term | int, right: Term | int) -> BinOp:
    """The smaller of two terms."""
    return BinOp("min", left, right)


def maximum(left: Term | int, right: Term | int) -> BinOp:
    """The larger of two terms."""
    return BinOp("max", left, right)


@final
class Shape(tuple[Term, ...]):
    """The sizes of a tensor: a tuple of terms."""

    __module__ = "hlofast.symbolic"
    __slots__ = ()

    def __new__(cls, sizes: Iterable[Term | int] = ()) -> Self:
        return super().__new__(cls, map(as_term, sizes))

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self))}]"

    def __repr__(self) -> str:
        return f"<Shape {self}>"


def post_order(
    root: Term, skip: Container[Term] = (), definition: Callable[[Var], Term | None] | None = None
) -> Iterator[Term]:
    """Each node once, after its children, without recursion. A variable's child is its definition."""
    is_done: dict[Term, bool] = {}
    stack = [(root, False)]
    while stack:
        term, is_expanded = stack.pop()
        if is_expanded:
            is_done[term] = True
            yield term
        elif term in is_done:
            if not is_done[term]:
                raise ShapeError(f"the definition of {term} refers to itself")
        elif term not in skip:
            is_done[term] = False
            stack.append((term, True))
            if isinstance(term, BinOp):
                stack += [(term.right, False), (term.left, False)]
            elif definition and isinstance(term, Var) and (defined := definition(term)) is not None:
                stack.append((defined, False))
