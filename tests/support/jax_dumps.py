"""Fresh dumps from JAX: varied programs, before and after optimisation, as text and as protos."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from support import needs


def _array(*shape, dtype="float32", sharding=None):
    import jax

    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def _mesh():
    import jax
    import numpy as np

    return jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))


def _on(*spec):
    import jax

    return jax.sharding.NamedSharding(_mesh(), jax.sharding.PartitionSpec(*spec))


def _transformer():
    """A sharded training step with a loop over three layers."""
    import jax
    import jax.numpy as jnp

    def layer(x, weights):
        with jax.named_scope("attention"):
            normal = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
            q, k, v = jnp.einsum("bsd,tdhe->tbshe", normal, weights["qkv"])
            scores = jnp.einsum("bshe,bthe->bhst", q, k)
            scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -1e9)
            mixed = jnp.einsum("bhst,bthe->bshe", jax.nn.softmax(scores), v)
            x = x + mixed.reshape(x.shape)
        with jax.named_scope("mlp"):
            return x + jax.nn.gelu(x @ weights["up"]) @ weights["down"], None

    def loss(weights, tokens):
        x, _ = jax.lax.scan(layer, weights["embed"][tokens], weights["layers"])
        logits = jax.nn.log_softmax(x @ weights["embed"].T)
        return -jnp.take_along_axis(logits, tokens[..., None], -1).mean()

    def transformer(weights, tokens):
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights, tokens))

    layers = {
        "qkv": _array(3, 3, 32, 4, 8, sharding=_on(None, None, None, "model")),
        "up": _array(3, 32, 64, sharding=_on(None, "data", "model")),
        "down": _array(3, 64, 32, sharding=_on(None, "model")),
    }
    weights = {"embed": _array(96, 32, sharding=_on()), "layers": layers}
    return transformer, (weights, _array(8, 16, dtype="int32", sharding=_on("data")))


def _conv_net():
    """Strided, dilated and grouped convolutions with pooling, and their gradients."""
    import jax
    from jax import lax

    def conv(x, kernel, strides, padding, **options):
        numbers = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=numbers, **options)

    def loss(kernels, images):
        x = jax.nn.relu(conv(images, kernels[0], (2, 2), "SAME"))
        x = lax.reduce_window(x, -float("inf"), lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = jax.nn.relu(conv(x, kernels[1], (1, 1), "SAME", rhs_dilation=(2, 2), feature_group_count=8))
        x = conv(x, kernels[2], (1, 1), [(2, 1), (0, 3)], lhs_dilation=(2, 3))
        return (x.astype("bfloat16") ** 2).astype("float32").mean()

    def conv_net(kernels, images):
        return jax.value_and_grad(loss, (0, 1))(kernels, images)

    return conv_net, ([_array(5, 5, 3, 8), _array(3, 3, 1, 8), _array(3, 2, 8, 4)], _array(4, 29, 32, 3))


def _mixed():
    """Linear algebra, FFT, sort, scatter, random numbers, literals and control flow."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax import lax

    def mixed(a, b, indices, key):
        factor = jnp.linalg.cholesky(a @ a.T + jnp.eye(24))
        solved = jax.scipy.linalg.solve_triangular(factor, b, lower=True)
        spectrum = jnp.abs(jnp.fft.rfft2(solved)).sum() + jnp.fft.ifft(b.astype("complex64")).real
        ordered = jnp.sort(spectrum, axis=0) + jnp.argsort(b, axis=1) + jnp.cumsum(b, axis=1)
        scattered = ordered.at[indices].add(b[:5] * np.linspace(-1.0, 1.0, 16, dtype="float32"))
        looped = lax.fori_loop(2, 9, lambda i, x: jnp.sin(x) * i + a @ x, scattered)
        settled = lax.while_loop(lambda x: x.max() > 1.0, lambda x: x / 2, looped)
        chosen = lax.switch(indices[0], [jnp.exp, lambda x: a @ x, lambda x: x * x + 1], settled)
        noisy = chosen + jax.random.normal(jax.random.wrap_key_data(key), b.shape)
        return lax.cond(noisy.sum() > 0, lambda x: -x, jnp.square, noisy), lax.top_k(b, 3), b.argmax(0)

    return mixed, (_array(24, 24), _array(24, 16), _array(5, dtype="int32"), _array(2, dtype="uint32"))


def _collectives():
    """Each kind of collective, written by hand inside a shard_map."""
    import jax
    from jax import lax
    from jax.sharding import PartitionSpec

    spec = PartitionSpec("data", "model")

    @functools.partial(jax.shard_map, mesh=_mesh(), in_specs=spec, out_specs=spec, check_vma=False)
    def collectives(x):
        x = lax.psum_scatter(lax.all_gather(x, "model", tiled=True) ** 2, "model", tiled=True)
        x = lax.all_to_all(x, "model", 0, 1, tiled=True).reshape(x.shape)
        x = lax.ppermute(x, "model", [(i, (i + 1) % 4) for i in range(4)])
        return lax.psum(x, "data")

    return collectives, (_array(16, 64, sharding=_on("data", "model")),)


PROGRAMS = {"transformer": _transformer, "conv_net": _conv_net, "mixed": _mixed, "collectives": _collectives}


@functools.cache
def lowered(name):
    """One of PROGRAMS, lowered. Needs the eight CPU devices that conftest.py asks for."""
    needs.jaxlib()
    import jax

    function, arguments = PROGRAMS[name]()
    return jax.jit(function).lower(*arguments)


@functools.cache
def compiled(name):
    return lowered(name).compile()


def before_optimisation(name):
    """HLO text with its shardings and source locations."""
    return lowered(name).as_text(dialect="hlo", debug_info=True)


def after_optimisation(name):
    """HLO text that is partitioned, fused and scheduled."""
    return compiled(name).as_text()


def fresh_dump_folder(folder, programs=tuple(PROGRAMS), *, passes=None, protos=True):
    """Compiles programs into a dump folder. Passes whose names match the regex `passes` are dumped too."""
    options = {"xla_dump_to": str(folder), "xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": protos}
    if passes:
        options["xla_dump_hlo_pass_re"] = passes
    for name in programs:
        lowered(name).compile(options)
    return Path(folder)


@functools.cache
def pass_dumps():
    """A dump folder of the transformer and the collectives after every pass, shared by all tests."""
    folder = tempfile.mkdtemp(prefix="hlofast-dumps-")
    atexit.register(shutil.rmtree, folder)
    return fresh_dump_folder(folder, ("transformer", "collectives"), passes=".*")
