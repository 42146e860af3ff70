"""Dumps and profiles the step of `record_jax.py` under TensorFlow: `record_tensorflow.py FOLDER`."""

import os
import sys
import time

FOLDER = sys.argv[1]
os.environ["XLA_FLAGS"] = f"--xla_dump_to={FOLDER}/dump"

import tensorflow as tf  # noqa: E402


@tf.function(jit_compile=True)
def train_step(weights, batch, noise):
    for _ in tf.range(4):
        batch = tf.tanh(batch @ weights)
    slow = tf.sort(noise * 2, axis=1)  # planted
    return tf.reduce_sum(batch, 0), slow


arguments = [tf.random.uniform(shape, seed=0) for shape in [(64, 64), (16, 64), (1, 200_000)]]
train_step(*arguments)
tf.profiler.experimental.start(f"{FOLDER}/trace")
for number in range(3):
    with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
        with tf.profiler.experimental.Trace("load_batch"):
            time.sleep(0.03)
        train_step(*arguments)[1].numpy()
tf.profiler.experimental.stop()
