"""Writes a Python file that runs a module under JAX, and says beforehand what may stop it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hlofast._core import Instruction, Module, _elided_constants
from hlofast._model.opcodes import with_trait
from hlofast._model.units import listed
from hlofast._system.text import escape_controls
from hlofast.edit._checks import check_is_module
from hlofast.edit._faults import EditError
from hlofast.edit._portable import portable

_TEMPLATE = '''"""Runs an HLO module under JAX with seeded inputs, and prints its time.

Fusions, bitcasts and layouts are written as plain operations, so the compiler chooses its own again.
"""

import sys
import time

import jax
import jax.extend
import numpy as np
from jaxlib import xla_client

HLO = \'\'\'\\
{hlo}
\'\'\'
INPUTS = {inputs}
OBSTACLES = {obstacles}
CAUTIONS = {cautions}


def seeded_inputs():
    random = np.random.default_rng(0)
    for name, shape in INPUTS:
        dtype = jax.numpy.dtype(getattr(jax.numpy, name))
        # Small and not negative, so that indices are in range and logarithms exist.
        is_float = jax.numpy.issubdtype(dtype, jax.numpy.inexact)
        values = random.uniform(0.1, 1, shape) if is_float else random.integers(0, 2, shape)
        yield jax.device_put(np.asarray(values).astype(dtype))


def compiled():
    proto = xla_client.hlo.hlo_module_from_text(HLO).as_serialized_hlo_module_proto()
    device = jax.devices()[0]
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    code = jax.extend.mlir.hlo_to_stablehlo(proto)
    return device.client.compile_and_load(code, xla_client.DeviceList((device,)), options)


def main():
    for note in CAUTIONS:
        print(note, file=sys.stderr)
    if OBSTACLES:
        sys.exit("\\n".join(OBSTACLES))
    jax.config.update("jax_enable_x64", True)
    executable, inputs, times = compiled(), list(seeded_inputs()), []
    # The first run warms up, and is not counted.
    while len(times) < 2 or (len(times) < 100 and sum(times) < 1):
        start = time.perf_counter()
        results = jax.block_until_ready(executable.execute(inputs))
        times.append(time.perf_counter() - start)
    print(f"{{min(times[1:]) * 1e3:.4f}} ms on {{jax.devices()[0].device_kind}}, best of {{len(times) - 1}}")
    return inputs, results


if __name__ == "__main__":
    main()
'''
_PREFIXES = {"bf": "bfloat", "f": "float", "s": "int", "u": "uint", "c": "complex"}


@dataclass(frozen=True, repr=False)
class Script:
    """The text of a Python file, what stops it from running, and what may."""

    __module__ = "hlofast.edit"
    text: str
    obstacles: tuple[str, ...]
    cautions: tuple[str, ...]

    def __repr__(self) -> str:
        state = "cannot run" if self.obstacles else "may not run" if self.cautions else "ready to run"
        return f"<Script of {self.text.count(chr(10))} lines, {state}>"


def script(module: Module) -> Script:
    """A Python file that runs the module under JAX, on one device with seeded inputs, and prints its time."""
    check_is_module(module)
    try:
        plain = portable(module)
        obstacles = tuple(_obstacles(plain))
    except EditError as error:
        plain, obstacles = module, (f"It cannot run, since it has no form in plain operations: {error}",)
    cautions = tuple(_cautions(plain))
    leaves = [leaf for each in plain.entry.parameters for leaf in each.shape.leaves]
    lines = (
        line.encode("unicode_escape").decode().replace("'", "\\'") for line in plain.text.strip().split("\n")
    )
    text = _TEMPLATE.format(
        hlo="\n".join(lines),
        inputs=_listed((_dtype(leaf.element_type), leaf.dimensions) for leaf in leaves),
        obstacles=_listed(map(escape_controls, obstacles)),
        cautions=_listed(map(escape_controls, cautions)),
    )
    return Script(text, obstacles, cautions)


def _listed(items: Iterable[object]) -> str:
    rows = "".join(f"    {item!a},\n" for item in items)
    return f"[\n{rows}]" if rows else "[]"


def _dtype(element_type: str) -> str:
    """JAX's name for a type: `bfloat16` for `bf16`, and `float8_e4m3fn` for `f8e4m3fn`."""
    prefix = next((each for each in _PREFIXES if element_type.startswith(each)), None)
    if prefix is None:
        return "bool_" if element_type == "pred" else element_type
    return _PREFIXES[prefix] + element_type.removeprefix(prefix).replace("e", "_e", 1)


def _some(names: Iterable[str]) -> str:
    return listed(list(dict.fromkeys(names)))


def _is_odd_input(parameter: Instruction) -> bool:
    return any(not leaf.is_array or any(leaf.dynamic_dimensions) for leaf in parameter.shape.leaves)


def _kind(instruction: Instruction) -> str:
    """Not its name, which inlining may have changed."""
    return str(instruction.shape) if instruction.opcode == "parameter" else instruction.opcode


def _obstacles(module: Module) -> Iterator[str]:
    reasons = {
        "it runs on one device, and these need other devices or the host": module.find(
            opcode=with_trait("COMMUNICATION") | with_trait("TAKES_TOKEN") & with_trait("SIDE_EFFECT")
        ),
        "JAX takes no asynchronous operation": module.find(
            opcode=with_trait("ASYNC_START", "ASYNC_DONE") - with_trait("COMMUNICATION")
        ),
        "no value can be made for a token or a dynamic size": list(
            filter(_is_odd_input, module.entry.parameters)
        ),
    }
    for reason, found in reasons.items():
        if found:
            yield f"The script cannot run, since {reason}: {_some(map(_kind, found))}."
    if faults := module.verify():
        yield f"The script cannot run, since the module has a fault: {faults[0].message}."


def _cautions(module: Module) -> Iterator[str]:
    if calls := module.find(opcode="custom-call"):
        targets = _some(each.attrs["custom_call_target"] for each in calls)
        yield f"The script runs only on a backend that has these custom calls: {targets}."
    if elided := _elided_constants(module):
        yield f"The dump left out the values of {_some(each.name for each in elided)}, so XLA makes some up."
    if mixed := [each for each in module.verify(mixed_precision=False) if each.code == "mixed-precision"]:
        yield f"JAX may refuse operations that mix float types: {_some(each.instruction for each in mixed)}."
