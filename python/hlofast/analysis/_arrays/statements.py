"""What the stages of a program state: its mesh, and the shardings of its arguments and results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from hlofast import _core, sharding
from hlofast._core import Instruction, Module
from hlofast.analysis._shardings import stated_sharding
from hlofast.sharding import Mesh, Named, Sharding, TupleSharding, Unknown


class Signature(NamedTuple):
    """A sharding for each leaf, or None where it is left to the compiler or is not recorded."""

    arguments: list[Sharding | None]
    results: list[Sharding | None]


def stated_leaves(instruction: Instruction) -> list[Sharding]:
    """A lowered program has the shardings of a `shard_map`'s results in an attribute of their own."""
    stated = stated_sharding(instruction)
    if stated is None and (text := instruction.frontend_attributes.get("xla.sdy.out_shardings")):
        with suppress(ValueError):
            stated = sharding.parse_shardy(text, sharding.shardy_meshes(instruction.module))
    return _leaves_of(stated)


def _leaves_of(stated: Sharding | None) -> list[Sharding]:
    if stated is None:
        return []
    return list(stated) if isinstance(stated, TupleSharding) else [stated]


def _final(stated: Sharding | None, count: int) -> list[Sharding | None]:
    """For a value of so many leaves."""
    leaves = _leaves_of(stated)
    if len(leaves) not in (1, count):
        return [None] * count

    def is_final(leaf: Sharding) -> bool:
        is_open = isinstance(leaf, Named) and any(dimension.is_open for dimension in leaf.dimensions)
        return not is_open and not isinstance(leaf, Unknown)

    finals = {key: leaf for key, leaf in {id(leaf): leaf for leaf in leaves}.items() if is_final(leaf)}
    return [finals.get(id(leaf)) for leaf in leaves] * (count if len(leaves) == 1 else 1)


def _signature_of(module: Module) -> Signature:
    """JAX and a proto keep it beside a partitioned module, whose text may have lost it."""
    parameters, root = module.entry.parameters, module.entry.root
    likes = _core._like_parameters(module)
    # A training step has hundreds of parameters, and only a few distinct shardings.
    firsts = {first: _final(stated_sharding(parameters[first]), count) for first, count in set(likes)}
    of_parameters, of_root = [firsts[first] for first, _ in likes], stated_sharding(root)
    with suppress(ValueError):
        texts, result, _ = _core._signature(module)
        if len(texts) == len(parameters):
            keys = [(text, count) for text, (_, count) in zip(texts, likes, strict=True)]
            parsed = {(text, count): _final(sharding.parse(text), count) for text, count in set(keys)}
            of_parameters = [parsed[key] for key in keys]
        of_root = of_root if result is None else sharding.parse(result)
    return Signature(list(chain.from_iterable(of_parameters)), _final(of_root, len(root.shape.leaves)))


def signature(stages: Sequence[Module]) -> Signature:
    """For each leaf of the first stage, what the first one to say anything says."""
    found = _signature_of(stages[0])
    for stage in stages[1:]:
        if None not in found.arguments and None not in found.results:
            break
        for known, others in zip(found, _signature_of(stage), strict=True):
            if len(known) == len(others):
                known[:] = [own or other for own, other in zip(known, others, strict=True)]
    return found


def device_count(stages: Sequence[Module], stated: Iterable[Sharding]) -> int:
    """A proto has no count of partitions, and on several slices it is that of one. The shardings have all."""
    counts = [stage.attrs.get("num_partitions", 1) for stage in stages]
    return int(max(1, *counts, *(getattr(each, "num_devices", 1) for each in stated)))


def users_mesh(stages: Sequence[Module], stated: Iterable[Sharding], count: int) -> Mesh | None:
    """The mesh that most of the shardings name, or else one that a stage declares."""
    meshes = Counter(each.mesh for each in stated if isinstance(each, Named))
    candidates = [mesh for mesh, _ in meshes.most_common()]
    for stage in stages:
        with suppress(ValueError):
            kept = _core._signature(stage)[2]
            candidates += [sharding.parse_mesh(kept)] if kept else sharding.shardy_meshes(stage).values()
    fitting = (mesh for mesh in candidates if mesh.axis_names and count in (1, mesh.num_devices))
    return next(fitting, None)
