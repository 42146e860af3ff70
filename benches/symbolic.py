"""Times compiled evaluation against walking the tree, and against jaxlib: `python benches/symbolic.py`."""

import timeit
from pathlib import Path

from jax._src.interpreters import mlir
from jaxlib import _jax
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo as dialect

from hlofast import stablehlo, symbolic

TEXT = (Path(__file__).parents[1] / "examples/attention_dynamic.mlir").read_text()
SHAPES = [(8, 1024, 64), (64, 64)]


def microseconds(run):
    timer = timeit.Timer(run)
    number, _ = timer.autorange()
    return min(timer.repeat(5, number)) / number * 1e6


def main():
    inference = symbolic.infer(stablehlo.parse(TEXT))

    def walk():
        """The same work as the compiled function: the constraints, then the outputs."""

        def value(term):
            return symbolic.evaluate(term, SHAPES, inference.symbols)

        assert all(value(one.left) >= value(one.right) for one in inference.constraints)
        return [tuple(map(value, shape)) for shape in inference.outputs]

    dialect.register_stablehlo_passes()
    with mlir.make_ir_context():
        parsed = ir.Module.parse(TEXT)
        types = ",".join(f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in SHAPES)
        passes = passmanager.PassManager.parse(
            f"builtin.module(stablehlo-refine-arguments{{types='{types}'}})"
        )
        passes.run(parsed.operation)
        # jaxlib is spared reading the text and setting the arguments' types.
        bytecode = mlir.module_to_bytecode(parsed)
        refined = ir.Module.parse(_jax.mlir.refine_polymorphic_shapes(bytecode))
        expected = [tuple(result.shape) for result in ir.SymbolTable(refined.operation)["main"].type.results]
    assert inference.evaluate(SHAPES) == walk() == expected

    compiled = microseconds(lambda: inference.evaluate(SHAPES))
    print(
        f"{'parse and infer, once':22} {microseconds(lambda: symbolic.infer(stablehlo.parse(TEXT))):9.1f} us"
    )
    print(f"{'compiled':22} {compiled:9.2f} us")
    for name, run in (
        ("walking the tree", walk),
        ("refining with jaxlib", lambda: _jax.mlir.refine_polymorphic_shapes(bytecode)),
    ):
        taken = microseconds(run)
        print(f"{name:22} {taken:9.1f} us  {taken / compiled:7.0f}x")


if __name__ == "__main__":
    main()
