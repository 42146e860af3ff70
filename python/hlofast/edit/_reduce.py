"""Shrinks a module for as long as a test says that a problem still shows."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hlofast._core import Module, _tidied, parse
from hlofast._errors import ParseError
from hlofast._model.notes import collecting_notes
from hlofast.edit._checks import check_is_module
from hlofast.edit._faults import EditError
from hlofast.edit._shrinking import COARSE_STEPS, FINE_STEPS, Choices, weight


@dataclass(frozen=True, repr=False)
class Reduction:
    """The smallest module found, the one that it came from, and how often the test ran."""

    __module__ = "hlofast.edit"
    module: Module
    original: Module
    runs: int
    #: What last made the module smaller.
    step: str

    def __repr__(self) -> str:
        before, after = len(self.original.instructions), len(self.module.instructions)
        return f"<Reduction from {before:,} to {after:,} instructions in {self.runs:,} runs>"


def reduce(
    module: Module,
    shows_problem: Callable[[Module], object],
    *,
    on_progress: Callable[[Reduction], object] | None = None,
) -> Reduction:
    """Shrinks a module for as long as `shows_problem` is true of it. What it computes is not kept.

    The test sees the original first, and `ValueError` is raised if that does not show the problem. Every
    later module passes `verify`, but for faults that the original has. `on_progress` gets each best so far.
    """
    check_is_module(module)
    if module.is_fragment:
        raise ValueError("this is a fragment, and only a whole module can be reduced")
    if not shows_problem(module):
        raise ValueError("the module does not show the problem, so there is nothing to keep while it shrinks")
    search = _Search(module, shows_problem, on_progress or (lambda _: None))
    while search.go_round():
        pass
    return search.so_far()


def _size(module: Module) -> tuple[int, int]:
    return len(module.instructions), module.text_bytes


class _Search:
    def __init__(
        self, module: Module, test: Callable[[Module], object], report: Callable[[Reduction], object]
    ) -> None:
        self._original = self._best = self._current = module
        self._weight = weight(module)
        self._test, self._report = test, report
        self._faults = Counter(fault.message for fault in module.verify())
        self._tried = {hashlib.sha256(_tidied(module)).digest()}
        self._runs, self._step = 1, "check the original"
        report(self.so_far())

    def so_far(self) -> Reduction:
        return Reduction(self._best, self._original, self._runs, self._step)

    def go_round(self) -> bool:
        """Whether anything was gained. A coarse gain ends the round, since the first steps cut the most."""
        if any(self._take(name, step) for name, step in COARSE_STEPS.items()):
            return True
        has_gained = False
        for name, step in FINE_STEPS.items():
            while self._take(name, step):
                has_gained = True
        return has_gained

    def _take(self, name: str, step: Callable[[Module], list[Choices]]) -> bool:
        return any(self._make_most(name, choices) for choices in step(self._current))

    def _make_most(self, name: str, choices: Choices) -> bool:
        """Tries all the changes at once, then halves of those that are left, then quarters, and so on."""
        made: list[int] = []
        left = list(range(choices.count))
        size = len(left)
        while left:
            refused = []
            for start in range(0, len(left), size):
                part = left[start : start + size]
                if self._accepts(name, choices, made + part):
                    made += part
                else:
                    refused += part
            if size == 1:
                break
            left, size = refused, (min(size, len(refused)) + 1) // 2
        return bool(made)

    def _accepts(self, name: str, choices: Choices, chosen: list[int]) -> bool:
        try:
            # The original has already told of any unknown syntax.
            with collecting_notes():
                text = choices.make(sorted(chosen))
                candidate = parse(text)
        except (EditError, ParseError):
            return False
        digest = hashlib.sha256(text).digest()
        if digest in self._tried:
            return False
        self._tried.add(digest)
        # The weight falls with every gain, so the search ends.
        lighter = weight(candidate)
        if lighter >= self._weight or Counter(fault.message for fault in candidate.verify()) - self._faults:
            return False
        self._runs += 1
        if not self._test(candidate):
            return False
        self._current, self._weight = candidate, lighter
        # Inlining may make a module larger on the way.
        if _size(candidate) < _size(self._best):
            self._best, self._step = candidate, name
            self._report(self.so_far())
        return True
