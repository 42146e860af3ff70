"""Dumps and profiles the step of `record_jax.py` under PyTorch/XLA: `record_torch.py FOLDER`."""

import os
import sys
import time

FOLDER = sys.argv[1]
os.environ.update(
    PJRT_DEVICE="CPU", XLA_FLAGS=f"--xla_dump_to={FOLDER}/dump", XLA_IR_DEBUG="1", XLA_HLO_DEBUG="1"
)

import torch  # noqa: E402
import torch_xla  # noqa: E402
import torch_xla.debug.profiler as xp  # noqa: E402


def train_step(weights, batch, noise):
    for _ in range(4):
        batch = torch.tanh(batch @ weights)
    slow = torch.sort(noise * 2, dim=1).values  # planted
    return batch.sum(0), slow


arguments = [torch.rand(shape).to(torch_xla.device()) for shape in [(64, 64), (16, 64), (1, 200_000)]]
results = train_step(*arguments)
torch_xla.sync()
results[1].cpu()
xp.start_trace(f"{FOLDER}/trace")
for number in range(3):
    # The step's graph runs as this block ends.
    with xp.StepTrace("train", step_num=number):
        with xp.Trace("load_batch"):
            time.sleep(0.03)
        results = train_step(*arguments)
    results[1].cpu()
xp.stop_trace()
