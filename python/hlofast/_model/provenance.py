"""Source lines and scopes, as answers spell and group them."""

from __future__ import annotations

from hlofast._values import Frame, UsersStack


def source_line(source: tuple[Frame, ...], is_guess: bool = False) -> str:
    """The innermost frame as "file:line", or nothing. A guess starts with "~"."""
    return f"{'~' if is_guess else ''}{source[0].file}:{source[0].line}" if source else ""


def library_frames(source: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """Those that an answer's `source` leaves out, innermost first."""
    return source.library if isinstance(source, UsersStack) else ()


def scopes(op_name: str) -> list[str]:
    """The parts of an op_name. A slash inside brackets, as in `jvp(a/b)`, does not part them."""
    parts: list[list[str]] = []
    depth = 0
    for piece in op_name.split("/"):
        if depth <= 0:
            parts.append([])
            depth = 0
        parts[-1].append(piece)
        depth += piece.count("(") + piece.count("[") - piece.count(")") - piece.count("]")
    return ["/".join(part) for part in parts]


def scope_of(op_name: str, depth: int | None = None) -> str:
    """An op_name without its last part, cut to `depth` parts if given.

    XLA joins the names of instructions that it merges, as in `jit(f)/mul;jit(f)/add`, and of collectives that
    it combines, as in `jit(f)/(a/mul:b/add)`. Of the first kind the first name counts, and of the second what
    they have in common, or else the first.
    """
    if op_name.startswith("(") and op_name.endswith(")") and ":" in op_name:
        op_name = op_name[1:].partition(":")[0]
    top, slash, _ = op_name.partition("/")
    parts = scopes(op_name.partition(f";{top}/")[0] if slash else op_name)
    return "/".join((parts[:-1] or parts)[:depth])


def primitive(op_name: str) -> str:
    """The last part of an op_name, without the parameters that old versions of JAX add."""
    return scopes(op_name)[-1].partition("[")[0]


def is_backward(op_name: str) -> bool:
    return "transpose(" in op_name


def is_forward(op_name: str) -> bool:
    """Whether it is in the forward pass of a function that is differentiated."""
    return "jvp(" in op_name and not is_backward(op_name)


def check_depth(depth: int | None) -> None:
    if depth is not None and depth < 1:
        raise ValueError(f"depth must be at least 1, not {depth}")
