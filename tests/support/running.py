"""Compiles HLO text with jaxlib alone, and runs it on the CPU."""

import numpy as np

from support import needs


def run_hlo(text, *arguments):
    """The results of a module, as a list of arrays."""
    needs.jaxlib()
    import jax
    from jaxlib import _hlo, _jax

    device = jax.devices("cpu")[0]
    program = _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    executable = device.client.compile_and_load(program, [device], _jax.CompileOptions())
    return [np.asarray(each) for each in executable.execute([jax.device_put(x, device) for x in arguments])]
