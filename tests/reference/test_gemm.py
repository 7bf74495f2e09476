"""Dense GEMMs and quantisation against PyTorch in float64."""

import bridge
import pytest
import torch
from gemm_support import (
    BF16,
    BLOCK,
    E5M2,
    FP8,
    FP16,
    FP32,
    SHAPES,
    VARIANT_SHAPES,
    assert_exact,
    check,
    check_rounded,
    dequantised,
    exact_operands,
    integers,
    normal_operands,
    operands,
    product,
    quantise,
)
from support import nans, randn


@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_normal_data(m, n, k):
    given = normal_operands(m, n, k)
    check(bridge.gemm(**given, out=nans(m, n)), given)


@pytest.mark.parametrize("max_sms", [0, 3])
@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_integers_bit_for_bit(m, n, k, max_sms):
    k_blocks, n_blocks = -(-k // BLOCK), -(-n // BLOCK)
    given = {
        "a": integers((m, k), -3, 3).to(FP8),
        "b": integers((n, k), -3, 3).to(FP8),
        "a_scale": integers((m, k_blocks), 1, 7),
        "b_scale": integers((n_blocks, k_blocks), 1, 7),
    }
    a, b = dequantised(**given)
    assert torch.equal(bridge.gemm(**given, out=nans(m, n), max_sms=max_sms), (a @ b.T).bfloat16())


def test_activations_with_outlier_channels_and_empty_tokens():
    a = randn(130, 1024)
    a[:, [7, 300, 301]] *= 1000
    a[5::16] = 0
    given = operands(a, 0.02 * randn(264, 1024))
    d = bridge.gemm(**given)
    check(d, given)
    assert not d[5::16].any()


def test_strided_tensors_give_the_same_bits():
    m, n, k = 130, 264, 400
    given = normal_operands(m, n, k)
    expected = bridge.gemm(**given)
    wide_a = nans(m, k + 32, dtype=torch.float32).to(FP8)[:, 16:-16].copy_(given["a"])
    fast_scale = nans(4, 132, dtype=torch.float32).T[:m].copy_(given["a_scale"])
    strided = {**given, "a": wide_a, "a_scale": fast_scale, "b_scale": given["b_scale"].T.contiguous().T}
    for room, cut in ((nans(m + 1, n + 16), lambda x: x[:m, 8:-8]), (nans(n, m + 1), lambda x: x.T[1:])):
        assert torch.equal(bridge.gemm(**strided, out=cut(room)), expected)
        assert room.isnan().sum() == room.numel() - m * n


def test_expanded_tensors():
    given = normal_operands(70, 264, 256)
    for name in ("a", "a_scale", "b_scale"):
        given[name] = given[name][:1].expand_as(given[name])
    check(bridge.gemm(**given), given)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 16, 128), (16, 0, 128), (16, 24, 0)])
def test_empty_work(m, n, k):
    a_scale, b_scale = randn(m, k // BLOCK), randn(-(-n // BLOCK), k // BLOCK)
    d = bridge.gemm(randn(m, k, dtype=FP8), randn(n, k, dtype=FP8), a_scale=a_scale, b_scale=b_scale, out=nans(m, n))
    assert torch.equal(d, torch.zeros_like(d))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("a", lambda x: x.double(), "the type is torch.float64"),
        ("a", lambda x: randn(8, 255, dtype=FP8).as_strided((8, 256), (250, 1)), "row stride is 250 bytes"),
        ("b", lambda x: x[:, :128], "K is 128; it must be 256"),
        ("b", lambda x: x.T.contiguous().T, "the last axis has stride 16"),
        ("a_scale", lambda x: x[:7], "the number of rows is 7"),
        ("b_scale", lambda x: x.bfloat16(), "the type is bf16; it must be fp32"),
        ("fast_accum", lambda x: True, "it is true"),
        pytest.param("b", lambda x: x.cpu(), ".* is a host pointer", marks=pytest.mark.needs_gpu),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(name, spoil, message):
    given, out = normal_operands(8, 16, 256), nans(8, 16)
    given[name] = spoil(given.get(name))
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        bridge.gemm(**given, out=out)
    assert out.isnan().all()


@pytest.mark.needs_gpu
def test_graph_replays_with_new_data():
    given, graph = normal_operands(250, 504, 400), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        d = bridge.gemm(**given)
    for _ in range(2):
        for name, fresh in normal_operands(250, 504, 400).items():
            given[name].copy_(fresh)
        graph.replay()
        check(d, given)


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
@pytest.mark.parametrize(("dtype", "out_dtype"), [(BF16, BF16), (FP16, FP16), (BF16, FP32)])
def test_sixteen_bit_layouts(dtype, out_dtype, transposed, m, n, k):
    m += -m % 8  # a transposed row is a multiple of 16 bytes
    a, b = randn(m, k, dtype=dtype), randn(n, k, dtype=dtype)
    a, b = (x.T.contiguous().T if name in transposed else x for name, x in (("a", a), ("b", b)))
    d = bridge.gemm(a, b, out=nans(m, n, dtype=out_dtype))
    # Each addition may cut, rather than round, to FP32.
    check_rounded(d, a.double() @ b.double().T, (a.double().abs() @ b.double().abs().T) * k * 2**-23)


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize(
    ("scales", "fast_accum", "a_type", "b_type", "out_dtype"),
    [
        *((scales, fast, FP8, FP8, BF16) for scales in (None, "tensor", "rows") for fast in (False, True)),
        *(
            (scales, False, *types)
            for scales in ("tensor", "block")
            for types in ((E5M2, FP8, BF16), (FP8, E5M2, BF16), (E5M2, E5M2, BF16), (FP8, FP8, FP16), (FP8, FP8, FP32))
        ),
        *(("fine", False, *types) for types in ((FP8, FP8, BF16), (FP8, FP8, FP32), (E5M2, FP8, FP32))),
    ],
)
def test_fp8_types_and_scales(scales, fast_accum, a_type, b_type, out_dtype, m, n, k):
    given = exact_operands((m, k), (n, k), scales, a_type, b_type)
    assert_exact(bridge.gemm(**given, fast_accum=fast_accum, out=nans(m, n, dtype=out_dtype)), product(given))


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize("blocks", [((0, 0), (0, 0)), ((1, 0), (1, 0)), ((1, 128), (128, 128)), ((1, 128), (1, 128))])
def test_from_bf16_with_this_library_alone(blocks, m, n, k):
    x, w = randn(m, k, dtype=BF16), randn(n, k, dtype=BF16)
    (a, a_scale), (b, b_scale) = bridge.quantize(x, blocks[0]), bridge.quantize(w, blocks[1])
    given = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    d, truth = bridge.gemm(**given), x.double() @ w.double().T
    check(d, given)
    assert (d - truth).norm() < 0.05 * truth.norm()  # e4m3 costs each operand under 3%


@pytest.mark.parametrize("dtype", [FP8, E5M2])
@pytest.mark.parametrize("block", [(1, 128), (128, 128), (128, 1), (1, 0), (0, 0)])
def test_quantize_bit_for_bit(block, dtype):
    x = randn(2, 130, 272, dtype=BF16)
    wanted, wanted_scale = quantise(x.float(), block[0] or 130, block[1] or 272, dtype)
    for out in (None, x.new_empty((2, 272, 130), dtype=dtype).mT):
        q, scale = bridge.quantize(x, block, dtype=dtype, out=out)
        assert torch.equal(scale, wanted_scale)
        assert torch.equal(q.float(), wanted.float())


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize("out_dtype", [BF16, FP32])
@pytest.mark.parametrize("dtype", [FP8, BF16])
def test_batches_that_accumulate(dtype, out_dtype, m, n, k):
    given, before = exact_operands((2, m, k), (2, n, k), "block", dtype), integers((2, m, n), -8, 8)
    d = bridge.gemm(**given, accumulate=True, out=before.to(out_dtype, copy=True))
    assert_exact(d, before + product(given).float().to(out_dtype).double())
