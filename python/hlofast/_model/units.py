"""Numbers and lists as people read and write them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hlofast._system.text import shortened


def _scaled(amount: int, base: int, units: list[str]) -> str:
    power = 0
    while power + 1 < len(units) and amount >= base ** (power + 1):
        power += 1
    if power == 0:
        return f"{amount} {units[0]}"
    # In integers, since nested loops can multiply past the range of a float.
    tenths = (amount * 10 + base**power // 2) // base**power
    return f"{tenths // 10:,}.{tenths % 10} {units[power]}"


def byte_size(amount: int | None) -> str:
    return "?" if amount is None else _scaled(amount, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])


def flop_count(amount: int | None) -> str:
    return (
        "? FLOP"
        if amount is None
        else _scaled(amount, 1000, [f"{prefix}FLOP" for prefix in ("", *"kMGTPEZ")])
    )


def _three_figures(amount: float, units: list[str]) -> str:
    """`amount` is in the first unit, and each is 1,000 of the one before."""
    power = 0
    while power + 1 < len(units) and amount >= 999.5:
        amount, power = amount / 1000, power + 1
    decimals = 0 if amount >= 99.95 or not amount else 1 if amount >= 9.995 else 2
    return f"{amount:,.{decimals}f} {units[power]}".rstrip()


def duration(seconds: float) -> str:
    return _three_figures(seconds * 1e9, ["ns", "us", "ms", "s"])


def rate(per_second: float) -> str:
    return _three_figures(per_second, ["", *"kMGTPE"])


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shortened(name, 120) for name in names[:most]) + rest


def space_name(memory_space: int) -> str:
    """What the `S(n)` of a layout means."""
    return {0: "device", 5: "host"}.get(memory_space, f"on-chip S({memory_space})")


def parse_bytes(size: str | int) -> int:
    """A size such as `16GiB`, `1.5 GB` or `4096`. GiB are powers of 1,024, and GB powers of 1,000."""
    found = re.fullmatch(r"(\d{1,20})(?:\.(\d{1,20}))?\s*(?:([kmgt])(i?)b|b)?", str(size).strip().lower())
    if not found:
        raise ValueError(f"{size!r} is not a size such as 16GiB, 80GB or 4096")
    whole, decimals, prefix, binary = found.groups("")
    unit = (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    return int(int(whole + decimals) * unit // 10 ** len(decimals))


def _decimal_amount(text: str, unit: str) -> float | None:
    number = r"\d{1,20}(?:\.\d{1,20})?(?:e\+?\d\d?)?"
    found = re.fullmatch(rf"({number})\s*([kmgtp])?(?:{unit})?", text.strip().lower())
    return float(found[1]) * 1000.0 ** (" kmgtp".index(found[2] or " ")) if found else None


def parse_flops(text: str) -> float:
    """A count such as `2.1T`, `40 GFLOPs` or `1e12`."""
    amount = _decimal_amount(text, "flops?")
    if amount is None:
        raise ValueError(f"{text!r} is not a number of FLOPs, such as 2.1T, 40G or 1e12")
    return amount


def parse_rate(text: str) -> float:
    """FLOP/s or bytes/s, such as `989T`, `3.35 TB/s` or `1e12`."""
    amount = _decimal_amount(text, "(?:b|flops?)(?:/s)?") or 0.0
    # Someone who writes 989 means teraflops, and would be told of shares in the trillions.
    if amount < 1e6:
        raise ValueError(f"{text!r} is not a device's rate, such as 989T, 800G or 1e12")
    return amount
