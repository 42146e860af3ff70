"""Drawings of a compat module, made by the native renderers."""

from __future__ import annotations

from hlofast import _core, printing
from hlofast._system import writing
from hlofast.compat._options import HloPrintOptions


def native(module: _core.HloModule) -> _core.Module:
    """The module as it is now, under XLA's names."""
    options = HloPrintOptions()
    options.syntax_sugar_async_ops = False
    try:
        return _core.parse(module.to_string(options))
    except ValueError as error:
        raise RuntimeError(str(error)) from error


def hlo_module_to_dot_graph(module: _core.HloModule, /) -> str:
    """A Graphviz graph of the module."""
    return printing.to_dot(native(module))


def render_html(module: _core.HloModule, name: str, filename: str) -> None:
    """The page holds the graph as Graphviz source, so that it needs no script from the network."""
    from html import escape

    computation = native(module).computations[name]
    page = (
        f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{escape(name)}</title>\n'
        f"{printing.to_html(computation)}\n"
        f"<details><summary>Graphviz</summary><pre>{escape(printing.to_dot(computation))}</pre></details>\n"
    )
    try:
        writing.write(f"{filename}.html", page.encode())
    except OSError as error:
        raise RuntimeError(str(error)) from error
