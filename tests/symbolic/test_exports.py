"""Shapes inferred from the text of `jax.export` programs equal JAX's own, at many sizes."""

import random

import pytest

from hlofast import stablehlo, symbolic
from support import needs

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax


def attention(q, k, v):
    return jax.nn.softmax(jnp.einsum("bnd,bmd->bnm", q, k) / 4) @ v


def convolution(strides, padding, **options):
    return lambda x, w: lax.conv_general_dilated(x, w, strides, padding, **options)


def accumulate(xs):
    return lax.scan(lambda total, x: (total + x, jnp.concatenate([total, x])), jnp.zeros_like(xs[0]), xs)


def nested_loops(x):
    def outer(_, y):
        return lax.fori_loop(0, x.shape[1], lambda _, z: z + 1, y)

    return jnp.tile(lax.fori_loop(0, x.shape[0], outer, x), (2, 1))


def branches(x):
    doubled = lax.cond(x.sum() > 0, lambda: jnp.concatenate([x, x]), lambda: jnp.repeat(x, 2, axis=0))
    return lax.switch(x.shape[0] % 3, [jnp.ravel, lambda y: y.T.ravel(), lambda y: -y.ravel()], doubled)


def gradient(x, w):
    return jax.grad(lambda x, w: jnp.tanh(x[:, 1:] @ w).sum(), (0, 1))(x, w)


# The function, the shape of each argument, and any constraints.
PROGRAMS = {
    "attention": (attention, ["b, n, 16", "b, m, 16", "b, m, 8"]),
    "heads": (lambda x: x.reshape(*x.shape[:2], 4, -1).transpose(0, 2, 1, 3), ["b, n, 4*m"]),
    "strided convolution": (convolution((2, 3), "SAME"), ["b, 3, n, m", "8, 3, 3, 3"]),
    "valid convolution": (convolution((2,), "VALID", rhs_dilation=(2,)), ["b, 3, n", "8, 3, 3"], "n >= 5"),
    "transposed convolution": (convolution((1,), [(2, 1)], lhs_dilation=(3,)), ["b, 3, n", "m, 3, 2"]),
    "pooling": (lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 3), (1, 2), "SAME"), ["b, n"]),
    "concatenate and reshape": (lambda x, y: jnp.concatenate([x, y, x]).reshape(2, -1), ["b, 6", "n, 6"]),
    "flatten": (lambda x: x.reshape(-1), ["b, n, m"]),
    "slice and pad": (lambda x: jnp.pad(x[1:, ::2], ((2, 0), (1, 3))), ["b, n"]),
    "interior padding": (lambda x: lax.pad(x, 0.0, [(1, x.shape[1], 2), (0, -1, 0)]), ["b, n"]),
    "head and tail": (lambda x: (x[:4], x[-3:], x[2:7:3], x[::-1]), ["n"]),
    "halves": (lambda x: (x[: x.shape[0] // 2], x[x.shape[0] // 2 :]), ["n"]),
    "padding to a multiple": (lambda x: jnp.pad(x, (0, -x.shape[0] % 8)), ["n"]),
    "one size divides another": (
        lambda x: jnp.zeros((x.shape[0] // x.shape[1], x.shape[0] % x.shape[1])),
        ["b, n"],
    ),
    "scan": (accumulate, ["n, b"]),
    "nested loops": (nested_loops, ["b, n"]),
    "branches": (branches, ["b, n"]),
    "top-k": (lambda x: lax.top_k(x, 3), ["b, n"], "n >= 3"),
    "top-k of a varying k": (lambda x: lax.top_k(x, x.shape[1] - 2), ["b, n"], "n >= 4"),
    "approximate top-k": (lambda x: lax.approx_max_k(x, x.shape[1] - 1), ["b, n"], "n >= 2"),
    "gather": (lambda table, ids: table[ids.astype(int)], ["n, m", "b, 5"]),
    "take along an axis": (lambda x, ids: jnp.take_along_axis(x, ids.astype(int), 1), ["b, n", "b, m"]),
    "scatter": (lambda x, ids: x.at[ids.astype(int)].add(1.0), ["n, 4", "b"]),
    "slice at a computed place": (lambda x: lax.dynamic_slice(x, (x.argmax(),), (x.shape[0] - 1,)), ["n"]),
    "sort and sum": (lambda x: (jnp.argsort(x), jnp.cumsum(x, 1), x.sum(0)), ["b, n"]),
    "iota": (lambda x: (jnp.arange(x.shape[0] * 3 + 1), jnp.eye(x.shape[0]), jnp.tril(x @ x.T)), ["b, n"]),
    "random": (lambda x: jax.random.normal(jax.random.key(0), (x.shape[0], 2 * x.shape[1])), ["b, n"]),
    "random bits": (lambda x: jax.random.bits(jax.random.key(0, impl="rbg"), x.shape), ["b, n"]),
    "factorisations": (lambda x: (jnp.linalg.qr(x)[0], jnp.linalg.cholesky(x.mT @ x)), ["b, n, 3"], "n >= 3"),
    "gradient": (gradient, ["b, n + 1", "n, 4"]),
    "odd sizes": (lambda x, y: (x[1:].reshape(2, -1), jnp.outer(x, y)), ["2*b + 1", "3*n + b"]),
    "inner calls": (
        lambda x, y: [jax.jit(lambda z: jnp.append(z, z))(z) for z in (x, y, x.T)],
        ["b, n", "m"],
    ),
}


def export(function, specifications, *constraints):
    needs.jaxlib()
    scope = jax.export.SymbolicScope(constraints)
    shapes = [jax.export.symbolic_shape(one, scope=scope) for one in specifications]
    return jax.export.export(jax.jit(function))(*(jax.ShapeDtypeStruct(shape, "float32") for shape in shapes))


def infer(exported):
    return symbolic.infer(stablehlo.parse(exported.mlir_module()))


@pytest.mark.parametrize("name", PROGRAMS)
def test_outputs_equal_jaxs(name):
    exported = export(*PROGRAMS[name])
    inference, numbers = infer(exported), random.Random(name)
    lowest = 5 if len(PROGRAMS[name]) > 2 else 1
    assert not [size for shape in inference.outputs for size in shape if "input" in str(size)]
    for _ in range(200):
        sizes = {key: numbers.randint(lowest, numbers.choice([9, 300])) for key in "bnm"}
        inputs, outputs = (
            [
                tuple(size if isinstance(size, int) else size._evaluate(sizes) for size in aval.shape)
                for aval in avals
            ]
            for avals in (exported.in_avals, exported.out_avals)
        )
        assert inference.evaluate(inputs) == outputs, sizes
        assert inference.input_shapes({one.name: sizes[one.name] for one in inference.variables}) == inputs
    assert not inference.data_dependent
    assert all(size >= 0 for shape in inference.evaluate_values(inputs) for size in shape)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("attention", "(f32[b, n, 16], f32[b, m, 16], f32[b, m, 8]) -> (f32[b, n, 8])"),
        (
            "strided convolution",
            "(f32[b, 3, n, m], f32[8, 3, 3, 3]) -> (f32[b, 8, (n + 1) // 2, (m + 2) // 3])",
        ),
        ("concatenate and reshape", "(f32[b, 6], f32[n, 6]) -> (f32[2, 6 * b + 3 * n])"),
        ("one size divides another", "(f32[b, n]) -> (f32[b // n, b - n * (b // n)])"),
        ("halves", "(f32[n]) -> (f32[n // 2], f32[(n + 1) // 2])"),
        ("odd sizes", "(f32[2 * b + 1], f32[b + 3 * n]) -> (f32[2, b], f32[2 * b + 1, b + 3 * n])"),
    ],
)
def test_results_read_as_a_person_would_write_them(name, expected):
    assert str(infer(export(*PROGRAMS[name]))) == expected


def test_names_resolve_to_inputs():
    inference = infer(export(lambda x: jnp.append(jnp.tile(x, 2), 0.0), ["b"]))
    assert str(inference.symbols.resolve(inference.outputs[0])) == "[2 * input_0.shape[0] + 1]"


@pytest.mark.parametrize(
    ("name", "shapes", "cause"),
    [
        (
            "attention",
            [(2, 3, 16), (4, 5, 16), (2, 5, 8)],
            r"input_1.shape\[0\] is 4 and input_0.shape\[0\] is 2",
        ),
        ("attention", [(2, 3, 15), (2, 5, 16), (2, 5, 8)], r"input_0.shape\[2\] must be 16, not 15"),
        ("attention", [(2, 3, 16)], "3 inputs, but 1 shapes"),
        ("flatten", [(2, 3)], "input_0 has 3 dimensions"),
        ("flatten", [(2, 3, 1.5)], "sequence of integers"),
        ("flatten", [(2, 3, -1)], "cannot be negative"),
        ("flatten", [(2, 0, 3)], "Expected value >= 1 for dimension variable 'n'"),
        ("top-k", [(2, 2)], "constraint n >= 3"),
        ("heads", [(2, 3, 10)], "remainder"),
    ],
)
def test_bad_inputs_are_refused_with_the_cause(name, shapes, cause):
    inference = infer(export(*PROGRAMS[name]))
    for _ in range(2):  # Before the function is compiled, and after.
        with pytest.raises(symbolic.ShapeError, match=cause):
            inference.evaluate(shapes)
