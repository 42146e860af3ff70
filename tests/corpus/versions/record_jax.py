"""Dumps and profiles one training step under whichever JAX is installed: `record_jax.py FOLDER`."""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(sys.argv[1])
FLAGS = ["force_host_platform_device_count=2", f"dump_to={FOLDER}/dump", "dump_hlo_module_re=train_step"]
if version("jax") == "0.4.30":
    FLAGS.append("cpu_enable_xprof_traceme=true")
os.environ["XLA_FLAGS"] = " ".join(f"--xla_{flag}" for flag in FLAGS)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec  # noqa: E402


def train_step(weights, batch, noise):
    hidden = jax.lax.fori_loop(0, 4, lambda _, x: jnp.tanh(x @ weights), batch)
    slow = jnp.sort(noise * 2, axis=1)  # planted
    return hidden.sum(0), slow


rows = NamedSharding(Mesh(np.array(jax.devices()), ("data",)), PartitionSpec("data"))
rng = np.random.default_rng(0)
weights = rng.random((64, 64), np.float32)
batch, noise = (jax.device_put(rng.random(shape, np.float32), rows) for shape in [(32, 64), (2, 200_000)])
compiled = jax.jit(train_step).lower(weights, batch, noise).compile()
jax.block_until_ready(compiled(weights, batch, noise))
options = {}
if version("jax") == "0.6.2":
    options["profiler_options"] = jax.profiler.ProfileOptions()
    options["profiler_options"].host_tracer_level = 3
with jax.profiler.trace(str(FOLDER / "trace"), **options):
    for number in range(3):
        with jax.profiler.StepTraceAnnotation("train", step_num=number):
            with jax.profiler.TraceAnnotation("load_batch"):
                time.sleep(0.03)
            jax.block_until_ready(compiled(weights, batch, noise))
with jax.profiler.trace(str(FOLDER / "unblocked"), **options):
    for number in range(3):
        with jax.profiler.StepTraceAnnotation("train", step_num=number):
            results = compiled(weights, batch, noise)
    jax.block_until_ready(results)

usage = compiled.memory_analysis()
sizes = {part: getattr(usage, f"{part}_size_in_bytes") for part in ("argument", "output", "temp")}
(FOLDER / "answers.json").write_text(json.dumps(sizes))
