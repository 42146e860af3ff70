"""The assertion on the types that matrix products and convolutions run in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Unpack

from hlofast import _core, analysis
from hlofast._core import Instruction, Module
from hlofast._model.labels import plain
from hlofast._model.units import listed, plural
from hlofast.analysis import Product
from hlofast.answers.form.blocks import Column
from hlofast.answers.form.columns import FLOPS, INSTRUCTION, origin_columns
from hlofast.opening.compilations import FoundCompilation
from hlofast.testing._checking import Check, Options, leave_out, verify
from hlofast.testing._regions import Region, Where, require_region

__tracebackhide__ = __unittest = True

_PREFIXES = {"bfloat": "bf", "float": "f", "fp": "f", "uint": "u", "int": "s", "complex": "c"}
_FAMILIES = {"f8": "f8e*", "f6": "f6e*", "f4": "f4e*", "bool": "pred"}
# A GPU's kernels take narrow types as they are.
_NEVER_WIDEN = ("__cublas", "__cudnn", "__triton")
_PRODUCT = [
    Column(None, "instruction", INSTRUCTION, "instruction"),
    Column(None, "types", get=lambda row: " x ".join(row.given_types)),
    Column(None, "factors", get=lambda row: " x ".join(map(plain, row.factors))),
    Column(None, "FLOPs", FLOPS, "flops"),
    Column(None, "kernel", get="kernel"),
    *origin_columns(),
]


class _Seen(NamedTuple):
    products: list[Product]
    region: Region


def assert_products(
    program: object,
    types: Any = None,
    *,
    kernel: str | None = None,
    count: int | None = None,
    scope: str | None = None,
    source: str | os.PathLike[str] | None = None,
    loop: bool | None = None,
    min_flops: float = 0,
    **options: Unpack[Options],
) -> None:
    """The filters select a product, and both factors of each have one of the `types`.

    A type is HLO's name, such as "bf16", a dtype or its name, or "fp8" for any float of eight bits. A factor
    that a CPU's compiler widened to `f32` keeps the type that it had. Each must also run in a `kernel` whose
    name fits, with `*` for any text, and there must be `count` of them.
    """
    allowed = None if types is None else _type_patterns(types)
    if allowed == []:
        raise ValueError("types is empty, so no product could have one")
    where = Where(scope, source, loop)

    def seen_in(compilation: FoundCompilation) -> _Seen:
        module = compilation.load().module
        region, every = Region(module, where), typed_products(module)
        rows = [row for row in every if region.runs(row.instruction) and row.flops >= min_flops]
        region.note_unplaced(row.instruction for row in rows if count is not None or is_wrong(row))
        if allowed is not None:
            _note_opaque_kernels(module, region, allowed)
        return _Seen([row for row in rows if region.has_origin_of(row.instruction)], region)

    def is_wrong(row: Product) -> bool:
        has_types = allowed is None or all(_is_among(each, allowed) for each in row.given_types)
        return not has_types or (kernel is not None and not fnmatchcase(row.kernel, kernel))

    def examine(check: Check) -> None:
        programs = check.each(seen_in)
        if not require_region(check, where, (each.region for each in programs.values())):
            return
        rows = [(row, label) for label, each in programs.items() for row in each.products]
        rows.sort(key=lambda each: -each[0].flops)
        which = f" of {min_flops:,} FLOPs or more{where}" if min_flops else str(where)
        if count is not None and len(rows) != count:
            check.fail(f"Expected {plural(count, 'product')}{which}, and found {len(rows):,}.")
            check.show(_PRODUCT, rows)
        elif not rows and count is None:
            check.fail(f"The filter selects nothing: the program has no product{which}.")
        elif wrong := [each for each in rows if is_wrong(each[0])]:
            wanted = " and ".join(filter(None, [" or ".join(allowed or ()), kernel]))
            check.fail(f"Expected products{which} to run in {wanted}. Of {len(rows):,}, these do not:")
            check.show(_PRODUCT, wrong)

    verify(program, options, examine)


def typed_products(module: Module) -> list[Product]:
    """A widened factor keeps its given type only where the compiler may have had no choice.

    Only metadata tells its widening from the user's cast, and a cast that was moved may have lost its own.
    """
    rows = analysis.products(module)
    has_metadata = any(row.op_name for row in rows)
    return [row if has_metadata and not row.kernel.startswith(_NEVER_WIDEN) else _as_run(row) for row in rows]


def _as_run(product: Product) -> Product:
    """An algorithm that asks for `f32` widens the factors inside the kernel."""
    factors = zip(product.factors, product.given_types, strict=True)
    left, right = (given if given == "f32" else shape.element_type for shape, given in factors)
    return replace(product, given_types=(left, right))


def _type_patterns(types: Any) -> list[str]:
    is_several = isinstance(types, Iterable) and not isinstance(types, str)
    return sorted(map(_type_pattern, types if is_several else [types]))


def _type_pattern(given: Any) -> str:
    """`jnp.float8_e4m3fn` is "f8e4m3fn"."""
    if not isinstance(given, str):
        import numpy as np

        given = np.dtype(given).name
    name = re.sub(r"^[a-z]+(?=\d)", lambda prefix: _PREFIXES.get(prefix[0], prefix[0]), given.lower())
    return _FAMILIES.get(name, name.replace("_", ""))


def _is_among(element_type: str, allowed: Sequence[str]) -> bool:
    return any(fnmatchcase(element_type, each) for each in allowed)


def _note_opaque_kernels(module: Module, region: Region, allowed: Sequence[str]) -> None:
    """The products inside a kernel such as Pallas's are not seen, so its operands must vouch for them."""

    def may_be_wrong(kernel: Instruction) -> bool:
        shapes = [leaf for operand in kernel.operands for leaf in operand.shape.leaves if leaf.is_array]
        matrices = [each for each in shapes if len(each.dimensions) > 1]
        return len(matrices) > 1 and sum(_is_among(each.element_type, allowed) for each in matrices) < 2

    with_own_cost = module.match('custom-call, backend_config="*cost_estimate*"', exact=True)
    opaque = filter(region.runs, dict.fromkeys([*_core._uncounted(module, "flops"), *with_own_cost]))
    if names := [each.name for each in opaque if region.has_origin_of(each) and may_be_wrong(each)]:
        message = (
            f"these kernels take matrices of other types, and their products are not seen: {listed(names)}"
        )
        leave_out("unknown-kernel", message)
