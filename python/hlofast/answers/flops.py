"""Where the FLOPs go, or the bytes that are accessed."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from hlofast import _core, analysis
from hlofast._core import Module
from hlofast._model.notes import Note, add_note
from hlofast._model.units import byte_size, flop_count, listed
from hlofast.answers import loops, picking
from hlofast.answers.form.answer import Answer
from hlofast.answers.form.blocks import Figure
from hlofast.answers.form.columns import BYTES, FLOPS, shares_table
from hlofast.opening.runs import FoundRun

_Measure = Literal["flops", "bytes_accessed"]


def flops(
    run: FoundRun,
    *,
    by: Literal["scope", "op_name", "source", "library", "opcode"] | None = None,
    bytes: bool = False,
    depth: int | None = None,
    no_loops: bool = False,
    limit: int | None = 15,
) -> Answer:
    """For the program that has the most. It is split by scope, or by opcode if the dump has no op_names."""
    measure: _Measure = "bytes_accessed" if bytes else "flops"
    split = analysis.bytes_accessed_by if bytes else analysis.flops_by
    chosen = picking.pick(
        run,
        "the most bytes accessed" if bytes else "the most FLOPs",
        lambda module: analysis.total_cost(module, measure, not no_loops).value,
        byte_size if bytes else flop_count,
    )
    loaded, key = chosen.load(), by or "scope"
    module = loaded.module
    shares = split(module, key, not no_loops, depth)
    if not by and not any(shares):
        key = "opcode"
        shares = split(module, key, not no_loops)
    if loaded.as_written not in (None, module) and not bytes:
        _note_lost_origins(shares)
    work, accessed = _total(module, "flops", not no_loops), _total(module, "bytes_accessed", not no_loops)
    left_out = list(dict.fromkeys([*_core._uncounted(module, measure), *_core._unknown_callers(module)]))
    if targets := Counter(filter(None, (each.attrs.get("custom_call_target") for each in left_out))):
        kernels = listed([f"{count:,} x {target}" for target, count in targets.most_common()], 8)
        message = f"left out these kernels, whose cost is not known (--kernel gives one): {kernels}"
        add_note(Note("unknown-kernel", message, is_left_out=True))
    once = ", with each loop counted once" if no_loops else ""
    headline = (
        f"{flop_count(None) if work.value is None else work} and {accessed} of memory accessed per run{once}."
    )
    blocks = [
        headline[0].upper() + headline[1:],
        *([] if no_loops else loops.summary(module)),
        "",
        shares_table(shares, "bytes" if bytes else "flops", BYTES if bytes else FLOPS, key, limit),
    ]
    fields = {
        "flops": work,
        "bytes_accessed": accessed,
        "loops_counted": not no_loops,
        "loops": loops.rows(module),
        "uncounted_custom_calls": analysis.uncounted_custom_calls(module),
        "left_out": left_out,
        "measure": measure,
        "by": key,
        "shares": shares,
    }
    return Answer(picking.about(chosen) | fields, blocks)  # type: ignore[arg-type]


def _note_lost_origins(shares: dict[str, int]) -> None:
    """The CPU compiler, for one, writes the gradient of a convolution's kernel anew, without metadata."""
    lost, total = shares.get("", 0), sum(shares.values())
    if lost * 20 > total:
        message = (
            f"the compiler kept no origin for {lost * 100 // total}% of the FLOPs; "
            "--stage before_optimizations splits the program as it was written"
        )
        add_note(Note("lost-origins", message))


def _total(module: Module, measure: _Measure, with_loops: bool) -> Figure:
    """An array of unbounded size can leave one total unknown, and not the one that was asked for."""
    kind = FLOPS if measure == "flops" else BYTES
    try:
        value, certainty = analysis.total_cost(module, measure, with_loops)
    except ValueError as error:
        add_note(Note("not-counted", str(error), is_left_out=True))
        return Figure(None, kind)
    return Figure(value, kind, certainty)
