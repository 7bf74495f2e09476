"""The block-scaled FP8 GEMM against PyTorch in float64."""

import bridge
import pytest
import torch
from support import DEVICE, ON_GPU, assert_within, nans, randn, unit_roundoff
from torch.nn.functional import pad

FP8, BLOCK = torch.float8_e4m3fn, 128
SHAPES = [(1, 136, 256), (70, 63, 144), (250, 504, 400)]
if ON_GPU:
    SHAPES += [(16, 7168, 2048), (128, 2112, 7168), (4096, 7168, 2048), (4001, 4104, 1552)]
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="skipped: it needs a Hopper GPU")


def per_element(scale, block_rows, shape):
    return scale.repeat_interleave(block_rows, 0).repeat_interleave(BLOCK, 1)[: shape[0], : shape[1]]


def quantise(x, block_rows):
    rows, cols = x.shape
    padded = pad(x, (0, -cols % BLOCK, 0, -rows % block_rows))
    amax = padded.unflatten(1, (-1, BLOCK)).unflatten(0, (-1, block_rows)).abs().amax((1, 3))
    scale = amax.clamp(min=1e-4) / 448
    return (x / per_element(scale, block_rows, x.shape)).to(FP8), scale


def operands(a, b):
    (a, a_scale), (b, b_scale) = quantise(a, 1), quantise(b, BLOCK)
    return {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}


def normal_operands(m, n, k):
    return operands(randn(m, k), randn(n, k))


def dequantised(a, b, a_scale, b_scale):
    return a.double() * per_element(a_scale, 1, a.shape), b.double() * per_element(b_scale, BLOCK, b.shape)


def check(d, given):
    """Within a block of K, the tensor cores lose under 2^-13 of the largest addend for each of 128 products and 8
    running sums. No addend is larger than the block's positive products together, or its negative ones."""
    a, b = dequantised(**given)
    expected = a @ b.T
    blocks = zip(a.split(BLOCK, 1), b.split(BLOCK, 1), strict=True)
    peaks = (a.abs() @ b.abs().T + sum((left @ right.T).abs() for left, right in blocks)) / 2
    summing = peaks * ((BLOCK + 8) * 2**-13 + (a.shape[1] / BLOCK + 3) * 2**-24)
    assert_within(d, expected, summing + unit_roundoff(d.dtype) * (expected.abs() + summing))
    # That is the worst case. As a whole, the result should be little worse than the rounded truth.
    assert (d.double() - expected).norm() <= 2 * (expected.to(d.dtype).double() - expected).norm()


@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_normal_data(m, n, k):
    given = normal_operands(m, n, k)
    check(bridge.gemm(**given, out=nans(m, n)), given)


@pytest.mark.parametrize("max_sms", [0, 3])
@pytest.mark.parametrize(("m", "n", "k"), SHAPES)
def test_integers_bit_for_bit(m, n, k, max_sms):
    def integers(shape, low, high):
        return torch.randint(low, high + 1, shape, device=DEVICE).float()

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
        ("a_scale", lambda x: x[:7], "axis 0 is 7"),
        ("b_scale", lambda x: x.bfloat16(), "the type is bf16; it must be fp32"),
        ("fast_accum", lambda x: True, "it is True"),
        pytest.param("b", lambda x: x.cpu(), ".* is a host pointer", marks=needs_gpu),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(name, spoil, message):
    given, out = normal_operands(8, 16, 256), nans(8, 16)
    given[name] = spoil(given.get(name))
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        bridge.gemm(**given, out=out)
    assert out.isnan().all()


@needs_gpu
def test_graph_replays_with_new_data():
    given, graph = normal_operands(250, 504, 400), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        d = bridge.gemm(**given)
    for _ in range(2):
        for name, fresh in normal_operands(250, 504, 400).items():
            given[name].copy_(fresh)
        graph.replay()
        check(d, given)
