"""Looks for what an experienced engineer would: each rule is one file of `rules/`."""

from __future__ import annotations

from collections.abc import Iterable

from hlofast._core import Module
from hlofast.analysis._collectives import Collective
from hlofast.analysis._lint.findings import Finding, Subject, Violation
from hlofast.analysis._lint.rules import RULES
from hlofast.analysis._totals import joined, over_all_runs

DEFAULT_MIN_BYTES = 1 << 20


def chosen_codes(select: Iterable[str] | None, ignore: Iterable[str]) -> list[str]:
    wanted, unwanted = (
        [codes] if isinstance(codes, str) else list(codes)
        for codes in (RULES if select is None else select, ignore)
    )
    for code in (*wanted, *unwanted):
        if code not in RULES:
            raise ValueError(f"no rule has the code {code!r}; they are {', '.join(RULES)}")
    return [code for code in RULES if code in wanted and code not in unwanted]


def lint(
    module: Module,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    min_bytes: int = DEFAULT_MIN_BYTES,
    *,
    earlier: Module | None = None,
) -> list[Finding]:
    """What is wasteful in a module, the costliest first, without what costs less than `min_bytes` in all.

    `select` and `ignore` take codes: "not-donated", "copy", "padding", "resharding", "exposed-collective",
    "upcast" and "large-constant". Most show only in a module that has been compiled. An `earlier` stage
    supplies the mesh, as for `collectives`.
    """
    subject = Subject(module, earlier)
    findings: list[Finding] = []
    for code in chosen_codes(select, ignore):
        alike: dict[object, list[Violation]] = {}
        for violation in RULES[code].find(subject):
            alike.setdefault((violation.message, violation.origin.source[:1]), []).append(violation)
        findings += (_finding(code, group) for group in alike.values())
    found = [finding for finding in findings if finding.cost >= max(min_bytes, 1)]
    return sorted(found, key=lambda finding: -finding.cost)


def _finding(code: str, alike: list[Violation]) -> Finding:
    first, visits = alike[0], [each.visit for each in alike if each.visit]
    sizes = [each.bytes for each in alike]
    sent = [each.wire_bytes for each in alike if each.wire_bytes is not None]
    return Finding(
        code,
        first.message,
        RULES[code].ADVICE,
        first.instruction,
        sum(over_all_runs(visits, sizes) if visits else sizes),
        len(alike),
        *first.origin,
        wire_bytes=sum(over_all_runs(visits, sent)) if len(sent) == len(alike) else None,
        certainty=joined(
            each.certainty if isinstance(each, Collective) else each.runs_certainty for each in visits
        ),
    )
