"""Says which program of one run became which of another."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from hlofast._model.labels import plain
from hlofast._model.names import function_name
from hlofast._model.notes import Note, add_note
from hlofast.answers import picking
from hlofast.opening.compilations import FoundCompilation
from hlofast.opening.runs import FoundRun


class Pair(NamedTuple):
    """One side is None for a program that came or went."""

    before: FoundCompilation | None
    after: FoundCompilation | None


class _Identity(NamedTuple):
    name: str
    fingerprint: str
    arguments: tuple[str, ...]


def pairs(before: FoundRun, after: FoundRun) -> list[Pair]:
    """Module numbers shift from run to run, so programs go by their hosts, names, contents and order."""
    old, new = _narrowed(before, after), _narrowed(after, before)
    if len(old) == len(new) == 1:
        return [Pair(old[0], new[0])]
    if _is_one_program(before):
        new = sorted(new, key=lambda each: each.number != old[0].number)
    hosts = _host_places(old, new)
    identities: dict[FoundCompilation, _Identity] = {}
    for side in (old, new):
        survey = picking.Survey(side, _identity)
        survey.add_notes()
        identities |= survey.results
    # What cannot be read has a note, and must not seem to have gone or come.
    unread = {(hosts[each], each.name) for each in (*old, *new) if each not in identities}
    old, new = ([each for each in side if each in identities] for side in (old, new))
    keys: tuple[Callable[[_Identity], Hashable], ...] = (
        lambda each: (each.name, each.fingerprint),
        lambda each: (each.name, each.arguments),
        lambda each: each.name,
        lambda each: function_name(each.name),
    )
    found = []
    for key in keys:
        waiting: dict[Hashable, deque[FoundCompilation]] = defaultdict(deque)
        for each in new:
            waiting[hosts[each], key(identities[each])].append(each)
        for each in old:
            if rivals := waiting[hosts[each], key(identities[each])]:
                found.append(Pair(each, rivals.popleft()))
        paired = {each for pair in found for each in pair}
        old, new = ([each for each in side if each not in paired] for side in (old, new))
    if found and (_is_one_program(before) or _is_one_program(after)):
        return found
    found += [Pair(each, None) for each in old if (hosts[each], each.name) not in unread]
    return found + [Pair(None, each) for each in new if (hosts[each], each.name) not in unread]


def _is_one_program(run: FoundRun) -> bool:
    """A file of one module, or a program picked by its number, has no namesakes that came or went."""
    return len(run.compilations) == 1 and (not run.dump or (run.module or "").isdecimal())


def _narrowed(run: FoundRun, other: FoundRun) -> list[FoundCompilation]:
    """Someone who holds one file against a folder means that file's program."""
    if not _is_one_program(other):
        return run.compilations
    name = other.compilations[0].name
    namesakes = [each for each in run.compilations if each.name == name] or run.compilations
    if len(namesakes) < len(run.compilations):
        add_note(Note("picked", f"Of the run's {len(run.compilations):,} programs, only {name} is compared."))
    return namesakes


def _host_places(*sides: list[FoundCompilation]) -> dict[FoundCompilation, int]:
    """Hosts are told by their folders' names where both runs have those, and else by their order."""
    old, new = ({each.host for each in side} for side in sides)
    places: dict[FoundCompilation, int] = {}
    for side, own in zip(sides, (old, new), strict=True):
        hosts = [*sorted(old & new), *sorted(own - (old & new))]
        numbers = {host: place for place, host in enumerate(hosts)}
        places |= {each: numbers[each.host] for each in side}
    return places


def _identity(compilation: FoundCompilation) -> _Identity:
    module = compilation.load().module
    name = module.name if compilation.number is None else compilation.name
    fingerprint = "" if module.is_fragment else module.fingerprint()
    return _Identity(name, fingerprint, tuple(plain(each.shape) for each in module.entry.parameters))
