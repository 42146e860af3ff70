"""`HloPrintOptions`: the native print options, but mutable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hlofast.printing import PrintOptions


class HloPrintOptions:
    """What `to_string` writes. It has every option of `hlofast.PrintOptions`, and so all of jaxlib's."""

    __module__ = "hlofast.compat"
    __slots__ = tuple(vars(PrintOptions()))

    def __init__(self) -> None:
        self._become(PrintOptions())

    def _become(self, preset: PrintOptions) -> HloPrintOptions:
        for name, value in vars(preset).items():
            setattr(self, name, value)
        return self

    @staticmethod
    def short_parsable() -> HloPrintOptions:
        return HloPrintOptions()._become(PrintOptions.short_parsable())

    @staticmethod
    def canonical() -> HloPrintOptions:
        return HloPrintOptions()._become(PrintOptions.canonical())

    @staticmethod
    def fingerprint() -> HloPrintOptions:
        return HloPrintOptions()._become(PrintOptions.fingerprint())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: bool | int) -> None: ...
