"""Writes the example dumps: a small network's training step for a 2x4 mesh, before and after XLA."""

import os
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

LAYERS, BATCH, WIDTH, HIDDEN = 4, 64, 128, 512


def block(x, weights):
    up, down = weights
    with jax.named_scope("up"):
        hidden = jnp.tanh(x @ up)
    with jax.named_scope("down"):
        return x + hidden @ down, None


def loss(weights, x, target):
    y, _ = jax.lax.scan(block, x, weights)
    with jax.named_scope("loss"):
        return jnp.mean((y - target) ** 2)


def train_step(weights, x, target):
    value, gradients = jax.value_and_grad(loss)(weights, x, target)
    with jax.named_scope("update"):
        return value, [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)]


def main():
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))

    def array(shape, *spec):
        return jax.ShapeDtypeStruct(shape, jnp.float32, sharding=NamedSharding(mesh, PartitionSpec(*spec)))

    weights = [
        array((LAYERS, WIDTH, HIDDEN), None, "data", "model"),
        array((LAYERS, HIDDEN, WIDTH), None, "model"),
    ]
    batch = array((BATCH, WIDTH), "data")
    lowered = jax.jit(train_step).lower(weights, batch, batch)
    before, after = lowered.as_text(dialect="hlo", debug_info=True), lowered.compile().as_text()
    for name, text in (("train_step_unoptimised.hlo", before), ("train_step.hlo", after)):
        Path(__file__).with_name(name).write_text(text.rstrip() + "\n")


if __name__ == "__main__":
    main()
