"""`parse`, and the `Program` that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from hlofast import _core
from hlofast._errors import ParseError
from hlofast._model.notes import note_unknown_syntax
from hlofast.stablehlo import _forms
from hlofast.stablehlo._views import Function, LoweringError, Operation, functions_of, walk

_NAMES_SHOWN = 10


def parse(text: str | bytes, strict: bool = False, *, path: str | None = None) -> Program:
    """Reads MLIR text in generic or custom syntax. `path` is only for error messages.

    An unknown operation of a known dialect is kept, with one warning; `strict` refuses it.
    """
    try:
        file = _core.parse_mlir(text, path)
    except ParseError as error:
        raise _forms.explained(error, text) from None
    if unknown := file.unknown:
        if strict:
            raise unknown[0]
        found = ", ".join(f"{error.message} (line {error.line})" for error in unknown)
        note_unknown_syntax(f"{path + ': ' if path else ''}kept {found}")
    return Program(file, path)


class Program:
    """An immutable MLIR module. `parse` makes one."""

    __module__ = "hlofast.stablehlo"
    __slots__ = ("_file", "_functions", "_path")

    def __init__(self, file: _core.MlirFile, path: str | None) -> None:
        self._file, self._path = file, path
        self._functions: Mapping[str, Function] | None = None

    @property
    def module(self) -> Operation:
        """The `builtin.module`; one is made around operations that stand outside any."""
        return self._file.module

    @property
    def name(self) -> str | None:
        name = self.attributes.get("sym_name")
        return None if name is None else str(name)

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.module.attributes

    @property
    def text(self) -> str:
        """The source, untouched."""
        return self._file.text

    @property
    def path(self) -> str | None:
        return self._path

    @property
    def functions(self) -> Mapping[str, Function]:
        """By name, in the order of the text."""
        if self._functions is None:
            self._functions = MappingProxyType(functions_of(self.module))
        return self._functions

    @property
    def entries(self) -> tuple[str, ...]:
        """The functions that could be the entry: `@main`, or else the public ones, or else all."""
        functions = self.functions
        if "main" in functions:
            return ("main",)
        return tuple(name for name in functions if functions[name].is_public) or tuple(functions)

    @property
    def main(self) -> Function:
        """The one function among `entries`."""
        entries = self.entries
        if len(entries) == 1:
            return self.functions[entries[0]]
        message = f"there is no @main, and {len(entries)} functions could be the entry"
        if entries:
            message += f": {_listed(entries)}"
        elif any(operation.name.startswith("vhlo.") for operation in self.walk()):
            message = _forms.VHLO
        elif count := sum(operation.name == "builtin.module" for operation in self.walk()):
            message = f"the text holds {count} modules; give one at a time"
        raise LoweringError(*self.module._error(message).args)

    def walk(self) -> Iterator[Operation]:
        """Every operation in the module, nested ones too, in the order of the text."""
        return walk(self.module)

    def to_string(self, *, custom_reduce: bool = False) -> str:
        """The generic form; with `custom_reduce`, each `reduce` is in custom syntax, compact if it can be."""
        return self.module.to_string(custom_reduce=custom_reduce) + "\n"

    def to_hlo(self, entry: str | None = None) -> _core.Module:
        """Lowers the function named `entry`, or else `main`, and all that it calls.

        Raises `LoweringError` for what HLO cannot express.
        """
        from hlofast.stablehlo._lowering import lower

        function = self.main if entry is None else self.functions.get(entry.removeprefix("@"))
        if function is None:
            message = f"no function is named {entry!r}; the module has {_listed(tuple(self.functions))}"
            raise LoweringError(*self.module._error(message).args)
        return lower(self.module, self.functions, function, self._path)

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"<Program {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.text, self._path)


def _listed(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return (", ".join(f"@{name}" for name in names[:_NAMES_SHOWN]) or "none") + more


def _unpickle(text: str, path: str | None) -> Program:
    return Program(_core.parse_mlir(text, path), path)
