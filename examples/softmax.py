"""Writes `softmax.mlir`: what `as_text()` gives for one small layer."""

from pathlib import Path

import jax


def classify(x, weights):
    return jax.nn.softmax(x @ weights)


if __name__ == "__main__":
    # Without this, locations would hold the paths of whoever ran the script.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    shapes = (jax.ShapeDtypeStruct(shape, "float32") for shape in [(8, 16), (16, 4)])
    Path(__file__).with_suffix(".mlir").write_text(jax.jit(classify).lower(*shapes).as_text(debug_info=True))
