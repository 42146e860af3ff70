"""FLOPs and bytes accessed, in total or by where they come from."""

from __future__ import annotations

from collections import Counter
from typing import Literal, get_args

from hlofast import _core
from hlofast._core import Module
from hlofast._model.notes import Note, add_note
from hlofast._model.provenance import check_depth, scope_of, scopes
from hlofast.analysis import _left_out
from hlofast.analysis._totals import Total

Measure = Literal["flops", "bytes_accessed"]
Key = Literal["scope", "op_name", "source", "library", "opcode"]


class UnknownTripCountWarning(UserWarning):
    """A total counts a loop of unknown length as one trip."""

    __module__ = "hlofast.analysis"


def flops(module: Module, loops: bool = True) -> int:
    """The FLOPs of one run of the module: on one device once it is partitioned, and on all before.

    A loop counts as often as it runs; one of unknown length counts once, with an
    `UnknownTripCountWarning`. With `loops=False` every loop counts once, as in XLA's cost analysis. Also
    as there, a conditional counts its costliest branch, and exp, tanh and their kin are not FLOPs.
    """
    return _counted(module, "flops", loops, None)[0].value


def bytes_accessed(module: Module, loops: bool = True) -> int:
    """The bytes that one run reads and writes, by XLA's rules. Loops count as in `flops`."""
    return _counted(module, "bytes_accessed", loops, None)[0].value


def total_cost(module: Module, measure: Measure = "flops", loops: bool = True) -> Total:
    """`flops` or `bytes_accessed`, with how sure it is."""
    if measure not in get_args(Measure):
        raise ValueError(f"measure is 'flops' or 'bytes_accessed', not {measure!r}")
    return _counted(module, measure, loops, None)[0]


def flops_by(
    module: Module, key: Key = "scope", loops: bool = True, depth: int | None = None
) -> dict[str, int]:
    """`flops` split by "scope", "op_name", "source" line or "opcode", largest first.

    A scope is an op_name without its last part, cut to `depth` parts if given. FLOPs whose origin the
    dump does not record are under "". "library" is "source" with the library's line after " > ".
    """
    _check(key, depth)
    return _grouped(_counted(module, "flops", loops, key)[1], key, depth)


def bytes_accessed_by(
    module: Module, key: Key = "scope", loops: bool = True, depth: int | None = None
) -> dict[str, int]:
    """`bytes_accessed`, split as `flops_by` splits FLOPs."""
    _check(key, depth)
    return _grouped(_counted(module, "bytes_accessed", loops, key)[1], key, depth)


def uncounted_custom_calls(module: Module) -> dict[str, int]:
    """The custom-call targets whose work `flops` cannot see, with how many instructions call each."""
    targets = (each.attrs.get("custom_call_target") for each in _core._uncounted(module, "flops"))
    return dict(Counter(target for target in targets if target is not None).most_common())


def _check(key: Key, depth: int | None) -> None:
    if key not in get_args(Key):
        raise ValueError(f"key is 'scope', 'op_name', 'source', 'library' or 'opcode', not {key!r}")
    check_depth(depth)


def _counted(
    module: Module, measure: str, loops: bool, key: Key | None
) -> tuple[Total, tuple[tuple[str, int], ...]]:
    costs = _core._costs(module, measure, bool(loops), key)
    if assumed_loops := costs["assumed_loops"]:
        message = f"loops of unknown length are counted as one trip: {_left_out.names(assumed_loops)}"
        add_note(Note("unknown-trip-count", message), UnknownTripCountWarning)
    # An opaque custom call is common, and `uncounted_custom_calls` names those.
    unknown = {each: None for each in costs["left_out"] if "custom_call_target" not in each.attrs}
    unknown |= dict.fromkeys(_core._unknown_callers(module))
    _left_out.warn("the work of what this version does not know", list(unknown))
    return Total(costs["total"], costs["certainty"]), costs["shares"]


def _grouped(shares: tuple[tuple[str, int], ...], key: Key, depth: int | None) -> dict[str, int]:
    grouped: Counter[str] = Counter()
    for name, amount in shares:
        if key == "scope":
            name = scope_of(name, depth)
        elif key == "op_name" and depth:
            name = "/".join(scopes(name)[:depth])
        grouped[name] += amount
    return {
        name: amount for name, amount in sorted(grouped.items(), key=lambda row: (-row[1], row[0])) if amount
    }
