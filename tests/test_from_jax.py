"""`from_jax` reads lowered, compiled and exported programs, and says what to do with anything else."""

import pickle

import numpy as np
import pytest

import hlofast
from hlofast import analysis
from support import mlir, needs

jax = pytest.importorskip("jax")

ARGUMENTS = ({"layers": {"q": np.full((4, 4), 0.05, "float32")}}, np.eye(4, dtype="float32"))


def model(params, x):
    return jax.lax.erf_inv(x @ params["layers"]["q"])


STAGES = {
    "lowered": lambda: jax.jit(model).lower(*ARGUMENTS),
    "compiled": lambda: jax.jit(model).lower(*ARGUMENTS).compile(),
    "exported": lambda: jax.export.export(jax.jit(model))(*ARGUMENTS),
}


@pytest.mark.parametrize("stage", STAGES)
def test_names_and_source_lines_survive(stage):
    needs.jaxlib()
    module = hlofast.from_jax(STAGES[stage]())
    assert module.name == "jit_model"
    assert [each.metadata.op_name for each in module.entry.parameters] == ["params['layers']['q']", "x"]
    (dot,) = module.find(opcode="dot")
    assert (dot.source[0].file, dot.source[0].line) == (__file__, model.__code__.co_firstlineno + 1)
    assert bool(module.find(opcode="fusion")) == (stage == "compiled")


def test_source_lines_survive_where_as_text_has_no_option_for_them(monkeypatch):
    """As in JAX 0.4."""
    needs.jaxlib()
    lowered, as_text = STAGES["lowered"](), jax.stages.Lowered.as_text
    monkeypatch.setattr(jax.stages.Lowered, "as_text", lambda self, dialect=None: as_text(self, dialect))
    (dot,) = hlofast.from_jax(lowered).find(opcode="dot")
    assert dot.source[0].line == model.__code__.co_firstlineno + 1


@pytest.mark.parametrize("stage", ["lowered", "exported"])
def test_the_module_gives_jaxs_values(stage):
    needs.jaxlib()
    ((found,),) = mlir.run_hlo(hlofast.from_jax(STAGES[stage]()).text, jax.tree.leaves(ARGUMENTS))
    np.testing.assert_allclose(found, model(*ARGUMENTS), rtol=1e-6)


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: jax.jit(model), r"not a jitted function; call its \.lower\(\*arguments\) first"),
        (lambda: jax.jit(model).trace(*ARGUMENTS), r"not a traced one; call its \.lower\(\) first"),
        (lambda: model, r"not a function; pass jax\.jit"),
        (lambda: "HloModule m", r"not text; read that with hlofast\.parse"),
        (type("Lowered", (), {}), "not an object of type Lowered"),
    ],
)
def test_anything_else_is_refused_with_advice(make, advice):
    with pytest.raises(TypeError, match=advice):
        hlofast.from_jax(make())


def test_a_compiled_program_keeps_what_xla_allocates():
    needs.jaxlib()

    def step(x):
        return jax.lax.scan(lambda y, _: (jax.numpy.sin(y @ y), y), x, length=3)[1].sum(0)

    program = jax.jit(step).lower(np.ones((64, 64), "float32")).compile()
    module = pickle.loads(pickle.dumps(hlofast.from_jax(program)))
    found, usage = analysis.memory(module), program.memory_analysis()
    assert found.allocated_bytes == usage.total_allocation_bytes >= found.peak_bytes
    assert found.exact and analysis.memory(module, estimate=True).allocated_bytes is None


def test_a_pickle_keeps_the_shardings_that_only_jax_knows():
    needs.jaxlib()
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (4, 2)), ("data", "model"))
    specs = [jax.P("data", None), jax.P(None, "model")]
    given = [
        jax.ShapeDtypeStruct((8, 8), "float32", sharding=jax.NamedSharding(mesh, spec)) for spec in specs
    ]
    module = pickle.loads(pickle.dumps(hlofast.from_jax(jax.jit(jax.numpy.dot).lower(*given).compile())))
    rows = hlofast.open(module).arrays().to_dict()["arrays"]
    found = {row["name"]: row["spec"] for row in rows if row["kind"] != "intermediate"}
    assert found == {"a": "P('data', None)", "b": "P(None, 'model')", "result": "P('data', 'model')"}


@pytest.mark.parametrize(("algorithm", "expected"), [("F32_F32_F32", "f32"), ("BF16_BF16_F32", "bf16")])
def test_a_product_has_the_types_that_its_algorithm_asks_for(algorithm, expected):
    needs.jaxlib()
    factor = jax.ShapeDtypeStruct((8, 8), "bfloat16")
    product = jax.jit(lambda a, b: jax.numpy.dot(a, b, precision=algorithm)).lower(factor, factor).compile()
    (row,) = analysis.products(hlofast.from_jax(product))
    assert row.given_types == (expected, expected)


@pytest.mark.parametrize("stage", ["lowered", "compiled"])
@pytest.mark.parametrize("size", [64, 4096], ids=["a constant", "a hidden argument"])
@pytest.mark.parametrize("kind", ["numpy", "jax", "keys"])
def test_programs_that_close_over_other_arrays_differ(stage, size, kind):
    needs.jaxlib()

    def module(seed):
        if kind == "keys":
            keys = jax.random.split(jax.random.key(seed), size)
            lowered = jax.jit(lambda x: x * jax.vmap(jax.random.uniform)(keys)).lower(1.0)
        else:
            table = (np if kind == "numpy" else jax.numpy).arange(seed, seed + size, dtype="float32")
            lowered = jax.jit(lambda x: x * table).lower(1.0)
        return hlofast.from_jax(lowered.compile() if stage == "compiled" else lowered)

    one, same, other = module(1), module(1), module(2)
    assert one.fingerprint() == same.fingerprint() != other.fingerprint()
    assert analysis.diff(one, other) and not analysis.diff(one, same)
