"""Writes `attention_dynamic.mlir`: attention over a strided sequence, for any batch size and length."""

from pathlib import Path

import jax
import jax.numpy as jnp


def attend(tokens, weights):
    keys = tokens[:, ::2] @ weights
    scores = jax.nn.softmax(jnp.einsum("bnd,bmd->bnm", tokens, keys))
    return jnp.concatenate([tokens, scores @ keys, tokens[:, :1]], axis=1)


if __name__ == "__main__":
    # Without this, locations would hold the paths of whoever ran the script.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n, 64"), "float32")
    exported = jax.export.export(jax.jit(attend))(tokens, jax.ShapeDtypeStruct((64, 64), "float32"))
    Path(__file__).with_suffix(".mlir").write_text(exported.mlir_module())
