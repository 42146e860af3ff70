"""`parse`, and the `Program` that it gives."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from hlofast import _core
from hlofast._errors import UnknownSyntaxWarning
from hlofast.stablehlo._views import Function, LoweringError, Operation, functions_of, walk


def parse(text: str | bytes, strict: bool = False, *, path: str | None = None) -> Program:
    """Reads MLIR text in generic or custom syntax. `path` is only for error messages.

    An unknown operation of a known dialect is kept, with one warning; `strict` refuses it.
    """
    file = _core.parse_mlir(text, path)
    if unknown := file.unknown:
        if strict:
            raise unknown[0]
        found = ", ".join(f"{error.message} (line {error.line})" for error in unknown)
        warnings.warn(f"{path + ': ' if path else ''}kept {found}", UnknownSyntaxWarning, stacklevel=2)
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
    def main(self) -> Function:
        """`@main`, or else the only public function, or else the only function."""
        functions = self.functions
        if "main" in functions:
            return functions["main"]
        candidates = [function for function in functions.values() if function.is_public]
        if len(candidates := candidates or list(functions.values())) != 1:
            message = f"there is no @main, and {len(candidates)} functions could be the entry"
            if not functions and (count := sum(op.name == "builtin.module" for op in self.walk())):
                message = f"the text holds {count} modules; give one at a time"
            raise LoweringError(*self.module._error(message).args)
        return candidates[0]

    def walk(self) -> Iterator[Operation]:
        """Every operation in the module, nested ones too, in the order of the text."""
        return walk(self.module)

    def to_string(self, *, custom_reduce: bool = False) -> str:
        """The generic form; with `custom_reduce`, each `reduce` is in custom syntax, compact if it can be."""
        return self.module.to_string(custom_reduce=custom_reduce) + "\n"

    def to_hlo(self) -> _core.Module:
        """Lowers the entry function and all it calls. Raises `LoweringError` for what HLO cannot express."""
        from hlofast.stablehlo._lowering import lower

        return lower(self.module, self.functions, self.main, self._path)

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"<Program {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.text, self._path)


def _unpickle(text: str, path: str | None) -> Program:
    return Program(_core.parse_mlir(text, path), path)
