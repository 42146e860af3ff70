"""Products however they are spelled, the kernels of libraries, and costs that the user gives."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest

import hlofast
from hlofast import analysis
from support import corpus, needs


def call(target, result, *operands, config=None, more=""):
    parameters = "\n".join(
        f"p{number} = {shape} parameter({number})" for number, shape in enumerate(operands)
    )
    names = ", ".join(f"p{number}" for number in range(len(operands)))
    more += f", backend_config={json.dumps(config)}" if config else ""
    line = f'call = {result} custom-call({names}), custom_call_target="{target}"{more}'
    return hlofast.parse(f"ENTRY e {{ {parameters}\n{line} }}")


@pytest.mark.parametrize(
    ("name", "elements"),
    [("fused-attention", 4 * 2 * 1024 * 8 * 64), ("library-products", 4096 * 1536 + 8 * 512 * 1024 + 16)],
)
def test_a_library_kernel_has_its_flops_and_the_bytes_at_its_edges(name, elements):
    module = hlofast.load(corpus.meaning(name))
    assert analysis.total_cost(module) == (4_294_967_296, "exact")
    assert sum(each.flops for each in analysis.products(module)) == 4_294_967_296
    assert analysis.bytes_accessed_by(module, "opcode")["custom-call"] == 2 * elements


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_and_its_gradient_count_the_products_of_plain_attention(is_causal, monkeypatch):
    """JAX's own lowering for cuDNN, with grouped queries and more keys than queries."""
    needs.jaxlib()
    import jax
    from jax._src.cudnn import fused_attention_stablehlo as fused

    monkeypatch.setattr(fused, "check_cudnn_version", lambda: 92900)
    monkeypatch.setattr(fused, "check_compute_capability", lambda _: True)
    monkeypatch.setattr(fused, "is_cuda_compute_capability_equal", lambda wanted: wanted == "9.0")
    # These wrappers are there for the partitioner, and hide the kernels until it has run.
    for name in ("_dot_product_attention_fwd", "_dot_product_attention_bwd"):
        unwrapped = SimpleNamespace(bind=getattr(fused, f"{name}_impl_wrapper"))
        monkeypatch.setattr(fused, f"{name}_p_wrapper", unwrapped)

    def lowered(implementation):
        def loss(*qkv):
            out = jax.nn.dot_product_attention(*qkv, is_causal=is_causal, implementation=implementation)
            return (out**2).sum()

        shapes = [(2, 128, 8, 64), (2, 256, 2, 64), (2, 256, 2, 64)]
        traced = jax.jit(jax.grad(loss, (0, 1, 2))).trace(
            *(jax.ShapeDtypeStruct(each, "bfloat16") for each in shapes)
        )
        return analysis.products(hlofast.from_jax(traced.lower(lowering_platforms=("cuda",))))

    in_cudnn, plain = lowered("cudnn"), lowered("xla")
    assert [each.kernel for each in in_cudnn] == ["__cudnn$fmhaSoftmax"] * 2 + [
        "__cudnn$fmhaSoftmaxBackward"
    ] * 4
    assert [each.flops for each in in_cudnn] == [each.flops for each in plain]
    assert {each.certainty for each in in_cudnn} == {"at most" if is_causal else "exact"}


@pytest.mark.parametrize(
    ("target", "operands", "config"),
    [
        (
            "__op$block_scaled_dot",
            ["f8e4m3fn[3,64]", "f8e4m3fn[5,64]", "f8e8m0fnu[3,2]", "f8e8m0fnu[5,2]"],
            None,
        ),
        (
            "__cudnn$blockScaledDot",
            ["f8e4m3fn[3,64]", "f8e4m3fn[5,64]", "f8e8m0fnu[3,2]", "f8e8m0fnu[5,2]"],
            None,
        ),
        (
            "__cublas$lt$matmul$mx",
            ["f8e4m3fn[64,3]", "f8e4m3fn[5,64]"],
            {"gemm_backend_config": {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["0"]}}},
        ),
        ("__onednn$matmul", ["f32[3,64]", "f32[64,5]"], {"onednn_matmul_config": {}}),
        ("__onednn$matmul", ["f32[64,3]", "f32[64,5]"], {"onednn_matmul_config": {"transpose_a": True}}),
    ],
)
def test_a_product_in_a_library(target, operands, config):
    module = call(target, "(f32[3,5], u8[999])", *operands, config=config)
    [product] = analysis.products(module)
    assert (product.flops, product.kernel, product.result.dimensions) == (2 * 3 * 5 * 64, target, (3, 5))
    assert product.factors == tuple(map(hlofast.parse_shape, operands[:2]))
    assert analysis.bytes_accessed(module) == 60 + sum(
        hlofast.parse_shape(each).byte_size for each in operands
    )


def test_a_convolution_in_onednn_counts_its_padding_too():
    config = {"onednn_conv_config": {"output": {"data": {"feature_dim": "3"}}}}
    module = call("__onednn$convolution", "f32[2,8,8,5]", "f32[2,8,8,4]", "f32[3,3,4,5]", config=config)
    assert analysis.total_cost(module) == (2 * (2 * 8 * 8 * 5) * (3 * 3 * 4), "at most")


def test_a_product_whose_config_is_gone_is_left_out_aloud():
    module = call("__cublas$gemm", "f32[3,3]", "f32[3,3]", "f32[3,3]")
    with pytest.warns(analysis.LeftOutWarning, match="call"):
        assert analysis.products(module) == []
    assert analysis.total_cost(module) == (0, "at least")


@pytest.mark.parametrize("name", ["jax06", "new_jax", "offload"])
def test_the_products_of_a_step_are_those_of_arithmetic(name):
    path, answers = corpus.model(name)
    found = analysis.products(hlofast.load(path))
    assert sum(each.total_flops for each in found) == answers["arithmetic"]["matmul_flops_per_device"]


def test_a_product_names_its_kernel_and_its_types():
    found = analysis.products(hlofast.load(corpus.model("quant_b200")[0]))
    assert ("__cublas$lt$matmul$f8", "f8e4m3fn") in {
        (each.kernel, each.factors[0].element_type) for each in found
    }
    for name, kernel in (("tpu_llm", "convolution"), ("gpu_llm", "__triton_nested_gemm_fusion")):
        assert {each.kernel for each in analysis.products(hlofast.load(corpus.optimised(name)))} == {kernel}


M, N = 12, 6


@pytest.mark.parametrize(
    ("routine", "shape", "flops", "certainty"),
    [
        ("cholesky", (N, N), N**3 / 3, "exact"),
        ("lu", (M, N), M * N**2 - N**3 / 3, "exact"),
        ("qr", (M, N), 2 * (2 * M * N**2 - 2 * N**3 / 3), "exact"),
        ("hessenberg", (N, N), 10 * N**3 / 3, "exact"),
        ("tridiagonal", (N, N), 4 * N**3 / 3, "exact"),
        ("eigh", (N, N), 9 * N**3, "estimate"),
        ("eig", (N, N), 25 * N**3, "estimate"),
        ("svd", (N, M), 6 * M * N**2 + 20 * N**3, "estimate"),
    ],
)
def test_lapack_has_the_textbook_counts_for_each_matrix_of_a_batch(routine, shape, flops, certainty):
    needs.jaxlib()
    import jax

    options = {"full_matrices": False} if routine in ("qr", "svd") else {}
    function = jax.jit(lambda x: getattr(jax.lax.linalg, routine)(x, **options))
    module = hlofast.from_jax(function.lower(np.ones((5, *shape), "float32")))
    assert analysis.flops_by(module, "opcode")["custom-call"] == 5 * flops
    assert analysis.total_cost(module).certainty == certainty


def test_a_gpu_solver_does_what_arithmetic_says():
    path, answers = corpus.model("switch_solver")
    figures = answers["arithmetic"]
    expected = math.floor(figures["cholesky_flops"]) + figures["two_triangular_solves_flops"]
    assert analysis.flops_by(hlofast.load(path), "opcode")["custom-call"] == expected


# Every target of XLA's `service/gpu/cublas_cudnn.h` that is not held to a figure above, and oneDNN's others.
@pytest.mark.parametrize(
    "target",
    [
        *("__cudnn$norm", "__cudnn$convReorderFilter", "__cudnn$convReorderFilterAndBias"),
        *("__cublas$triangularSolve", "xla.gpu.ext.cub_sort_keys", "xla.gpu.ext.cub_sort_pairs"),
        *("__onednn$softmax", "__onednn$layernorm", "__op$quantize", "__op$dequantize", "__gpu$TopK"),
        *("TopK", "cu_lu_pivots_to_permutation"),
    ],
)
def test_xlas_other_targets_are_known(target):
    assert analysis.left_out(call(target, "f32[4,4]", "f32[4,4]", "f32[4,4]"))["flops"] == ()


@pytest.mark.parametrize(
    "form",
    ["Softmax{}", "Softmax{}F8", "SoftmaxDropout{}", "ScaleBiasSoftmax{}", "ScaleBiasSoftmaxDropout{}"],
)
@pytest.mark.parametrize(("direction", "count"), [("", 2), ("Backward", 4)])
def test_each_of_xlas_attention_targets_has_its_direction(form, direction, count):
    config = {
        "cudnn_fmha_backend_config": {"intermediate_tensor_shape": {"dimensions": ["1", "2", "8", "8"]}}
    }
    head = "bf16[1,2,8,4]"
    module = call(
        f"__cudnn$fmha{form.format(direction)}", f"({head}, {head}, {head})", *[head] * 6, config=config
    )
    assert analysis.flops(module) == count * 2 * (2 * 8 * 8) * 4


@pytest.mark.parametrize("key", ["tpu_custom_call", "call", "flash"])
def test_the_cost_of_any_other_kernel_can_be_given(key):
    module = call(
        "tpu_custom_call", "f32[8]", "f32[8]", more=', metadata={op_name="jit(f)/jvp(flash)/pallas_call"}'
    )
    assert analysis.total_cost(module) == (0, "at least")
    only_flops = analysis.assume(module, kernels={key: 1e3})
    assert analysis.total_cost(only_flops) == (1000, "exact")
    assert analysis.total_cost(only_flops, "bytes_accessed") == (0, "at least")
    both = analysis.assume(module, kernels={key: lambda kernel: (3 * kernel.shape.element_count, 64)})
    assert (analysis.flops(both), analysis.bytes_accessed(both), analysis.uncounted_custom_calls(both)) == (
        24,
        64,
        {},
    )
    with pytest.raises(ValueError, match="has no custom call 'fla'"):
        analysis.assume(module, kernels={"fla": 1})
