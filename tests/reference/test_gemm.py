"""The GEMM family and quantisation against PyTorch in float64."""

import itertools

import bridge
import pytest
import torch
from expert_layer import ExpertLayer, split_gate_and_up
from support import DEVICE, ON_GPU, assert_within, nans, randn, unit_roundoff
from torch.nn.functional import gelu, pad, silu

FP8, E5M2, BLOCK = torch.float8_e4m3fn, torch.float8_e5m2, 128
BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32
SHAPES = [(1, 136, 256), (70, 63, 144), (250, 504, 400)]
if ON_GPU:
    SHAPES += [(16, 7168, 2048), (128, 2112, 7168), (4096, 7168, 2048), (4001, 4104, 1552)]
# For the variants. The first shape has ragged tiles, and the second more tiles than the GPU has SMs.
VARIANT_SHAPES = [(70, 256, 272), (2100, 2304, 784)] if ON_GPU else [(70, 256, 272)]
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="skipped: it needs a Hopper GPU")


def per_element(scale, block_rows, shape, block_cols=BLOCK):
    return scale.repeat_interleave(block_rows, -2).repeat_interleave(block_cols, -1)[..., : shape[-2], : shape[-1]]


def quantise(x, block_rows, block_cols=BLOCK, dtype=FP8):
    rows, cols = x.shape[-2:]
    padded = pad(x, (0, -cols % block_cols, 0, -rows % block_rows))
    amax = padded.unflatten(-1, (-1, block_cols)).unflatten(-3, (-1, block_rows)).abs().amax((-3, -1))
    # On a GPU, PyTorch would multiply by a Python number's reciprocal.
    scale = amax.clamp(min=1e-4) / torch.full_like(amax, torch.finfo(dtype).max)
    return (x / per_element(scale, block_rows, x.shape, block_cols)).to(dtype), scale


def operands(a, b):
    (a, a_scale), (b, b_scale) = quantise(a, 1), quantise(b, BLOCK)
    return {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}


def normal_operands(m, n, k):
    return operands(randn(m, k), randn(n, k))


def unscaled(x, scale):
    """Along each axis, the scale has one entry, one for each element, or one for each 128."""
    if scale is None:
        return x.double()
    for axis in (-2, -1):
        if scale.dim() > 1 and scale.shape[axis] not in (1, x.shape[axis]):
            scale = scale.repeat_interleave(BLOCK, axis).narrow(axis, 0, x.shape[axis])
    return x.double() * scale


def dequantised(a, b, a_scale=None, b_scale=None):
    return unscaled(a, a_scale), unscaled(b, b_scale)


def fp8_product(a, b):
    """Within a block of K, the tensor cores lose under 2^-13 of the largest addend for each of 128 products and 8
    running sums. No addend is larger than the block's positive products together, or its negative ones."""
    blocks = zip(a.split(BLOCK, 1), b.split(BLOCK, 1), strict=True)
    peaks = (a.abs() @ b.abs().T + sum((left @ right.T).abs() for left, right in blocks)) / 2
    return a @ b.T, peaks * ((BLOCK + 8) * 2**-13 + (a.shape[1] / BLOCK + 3) * 2**-24)


def check_rounded(d, expected, bound):
    least_step = torch.finfo(d.dtype).tiny * torch.finfo(d.dtype).eps
    assert_within(d.float(), expected, bound + unit_roundoff(d.dtype) * (expected.abs() + bound) + least_step / 2)


def check(d, given):
    expected, summing = fp8_product(*dequantised(**given))
    check_rounded(d, expected, summing)
    # That is the worst case. As a whole, the result should be little worse than the rounded truth.
    assert (d.double() - expected).norm() <= 2 * (expected.to(d.dtype).double() - expected).norm()


def integers(shape, low, high):
    return torch.randint(low, high + 1, shape, device=DEVICE).float()


def exact_operands(a_shape, b_shape, scales="block", a_type=FP8, b_type=None):
    """Small integers times powers of two, whose sums fit the tensor cores' 13 bits even with fast_accum."""
    given = {"a": (integers(a_shape, -3, 3) / 16).to(a_type), "b": integers(b_shape, -3, 3).to(b_type or a_type)}
    if scales is None or a_type.itemsize == 2:
        return given
    steps = -(-a_shape[-1] // BLOCK)
    shapes = {
        "tensor": ((1,), ()),
        "rows": ((*a_shape[:-1], 1), (*b_shape[:-1], 1)),
        "block": ((*a_shape[:-1], steps), (*b_shape[:-2], -(-b_shape[-2] // BLOCK), steps)),
        "fine": ((*a_shape[:-1], steps), (*b_shape[:-1], steps)),
    }[scales]
    return {**given, "a_scale": integers(shapes[0], 1, 7) / 8, "b_scale": integers(shapes[1], 1, 7) / 8}


def product(given):
    a, b = dequantised(**given)
    return a @ b.mT


def assert_exact(d, expected):
    rounded = expected.float().to(d.dtype).double()
    assert_within(d, rounded, torch.zeros_like(rounded))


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


def as_table(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def grouped_problem(grouping, dtype, m, n, k):
    """The operands, the table, and for each group its part of the result with its exact product."""
    sizes = [m, 0, 5, m // 2]
    if grouping == "dense":
        given = exact_operands((m, k), (n, k), "block", dtype)
        return given, {}, [(0, slice(None), product(given))]
    if grouping == "masked_m":
        given = exact_operands((4, m, k), (4, n, k), "block", dtype)
        parts = [(g, (g, slice(size)), product(given)[g, :size]) for g, size in enumerate(sizes)]
        return given, {"masked_m": as_table(sizes), "expected_m": m // 2}, parts
    if grouping == "k_offsets":
        given, starts = exact_operands((m, k), (n, k), "block", dtype), [0, BLOCK, BLOCK, 2 * BLOCK, k]
        a, b = dequantised(**given)
        parts = [(g, g, a[:, i:j] @ b[:, i:j].T) for g, (i, j) in enumerate(itertools.pairwise(starts))]
        return given, {"k_offsets": as_table(starts)}, parts

    starts = [0, *itertools.accumulate(size + -size % BLOCK if grouping == "m_indices" else size for size in sizes)]
    given, indices, parts = exact_operands((starts[-1], k), (4, n, k), "block", dtype), [-1] * starts[-1], []
    a, b = dequantised(**given)
    for g, size in enumerate(sizes):
        rows = slice(starts[g], starts[g] + size)
        indices[rows] = [g] * size
        parts.append((g, rows, a[rows] @ b[g].T))
    return given, {grouping: as_table(indices if grouping == "m_indices" else starts)}, parts


def result_shape(given, table, cols):
    return (*([4] if "k_offsets" in table else []), *given["a"].shape[:-1], cols)


def multiply(given, table, **options):
    return (bridge.grouped_gemm if table else bridge.gemm)(**given, **table, **options)


def swiglu(both):
    gate, up = split_gate_and_up(both)
    return (silu(gate) * up).flatten(1)


def check_requantised(q, scale, expected, bound):
    """The scale, its reciprocal and the product with that each lose under 2^-22."""
    peak, doubt = (x.abs().unflatten(1, (x.shape[1] // BLOCK, BLOCK)).amax(2) for x in (expected, bound))
    peak = peak.clamp(min=1e-4)
    assert_within(scale, peak / 448, (doubt + 2**-22 * peak) / 448)
    each = scale.double().repeat_interleave(BLOCK, 1)
    check_rounded(q, expected / each, (bound + 2**-21 * expected.abs()) / each)


GROUPINGS = ["dense", "m_indices", "masked_m", "offsets", "k_offsets"]
# An activation's exponent, of up to 128, rounds a few times in FP32. In float64, 1 + tanh cancels near 2^-50.
ACTIVATION_ERROR, ACTIVATION_FLOOR = 2**-15, 2**-40


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize("dtype", [FP8, BF16])
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_groups(grouping, dtype, m, n, k):
    given, table, parts = grouped_problem(grouping, dtype, m, n, k)
    d = multiply(given, table, out=nans(*result_shape(given, table, n)))
    for _, place, expected in parts:
        assert_exact(d[place], expected)


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize(("dtype", "activation"), [(FP8, "gelu"), (BF16, "silu")])
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_bias_activation_and_residual(grouping, dtype, activation, m, n, k):
    given, table, parts = grouped_problem(grouping, dtype, m, n, k)
    shape = result_shape(given, table, n)
    bias, residual = (integers((len(parts), n), -8, 8) / 4).to(BF16), randn(*shape, dtype=BF16)
    d = multiply(given, table, bias=bias, activation=activation, residual=residual, out=nans(*shape))
    for group, place, sums in parts:
        x = gelu(sums + bias[group], approximate="tanh") if activation == "gelu" else silu(sums + bias[group])
        expected = x + residual[place]
        check_rounded(d[place], expected, ACTIVATION_ERROR * x.abs() + 2**-24 * expected.abs() + ACTIVATION_FLOOR)


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize(
    ("dtype", "activation", "out_dtype"),
    [(FP8, "swiglu", BF16), (BF16, "swiglu", BF16), (FP8, "swiglu", FP8), (FP8, None, FP8)],
)
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_swiglu_and_requantisation(grouping, dtype, activation, out_dtype, m, n, k):
    given, table, parts = grouped_problem(grouping, dtype, m, n, k)
    d = nans(*result_shape(given, table, n // 2 if activation else n)).to(out_dtype)
    scale = bridge.empty_scale(d).fill_(torch.nan) if out_dtype == FP8 else None
    multiply(given, table, activation=activation, out=d, out_scale=scale)
    for _, place, sums in parts:
        expected = swiglu(sums) if activation else sums
        bound = ACTIVATION_ERROR * expected.abs() + ACTIVATION_FLOOR if activation else torch.zeros_like(sums)
        if scale is None:
            check_rounded(d[place], expected, bound)
        else:
            check_requantised(d[place], scale[place], expected, bound)


def test_one_scale_for_each_expert():
    given, scales = exact_operands((8, 128), (2, 256, 128), None), integers((2,), 1, 7)
    d = bridge.grouped_gemm(**given, a_scale=torch.ones_like(scales[0]), b_scale=scales, offsets=as_table([0, 4, 8]))
    assert_exact(d, (product(given) * scales[:, None, None])[[0] * 4 + [1] * 4, range(8)])


def test_a_stated_kind_of_scale():
    given, scales = exact_operands((2, 3, 128), (2, 2, 128), None), as_table([1, 2]).float()
    assert_exact(bridge.gemm(**given, b_scale=scales), product(given) * scales)
    assert_exact(bridge.gemm(**given, b_scale=scales, b_scale_kind="per_group"), product(given) * scales[:, None, None])


def test_weight_gradients_of_unaligned_experts():
    given, starts = exact_operands((72, 512), (136, 512), None, BF16), [0, 200, 333, 333, 509]
    a, b = (given[name].T.contiguous().T for name in "ab")
    d = bridge.grouped_gemm(a, b, k_offsets=as_table(starts), out_dtype=FP32)
    assert_exact(d, torch.stack([a[:, i:j].double() @ b[:, i:j].double().T for i, j in itertools.pairwise(starts)]))


@pytest.mark.parametrize(("m", "n", "k"), VARIANT_SHAPES)
@pytest.mark.parametrize("dtype", [FP8, BF16])
def test_routing_with_no_copies(dtype, m, n, k):
    given, experts = exact_operands((m, k), (4, n, k), "block", dtype), torch.randint(4, (2 * m,), device=DEVICE)
    pairs, weights = experts.argsort(), integers((2 * m,), -2, 2)
    offsets = pad(experts.bincount(minlength=4).cumsum(0), (1, 0)).int()
    tables = {"a_rows": (pairs // 2).int(), "d_rows": pairs.int(), "row_weights": weights[pairs]}
    d = bridge.grouped_gemm(**given, **tables, offsets=offsets)
    assert_exact(d, product(given)[experts, torch.arange(2 * m, device=DEVICE) // 2] * weights[:, None])


def test_swiglu_as_checkpoints_store_it():
    given, bias = exact_operands((20, 144), (384, 144), "rows"), integers((384,), -8, 8) / 4
    d = bridge.gemm(**given, bias=bias, activation="swiglu", gate_then_up=True, out_dtype=FP16)
    gate, up = (product(given) + bias).chunk(2, 1)
    check_rounded(d, silu(gate) * up, ACTIVATION_ERROR * (silu(gate) * up).abs() + ACTIVATION_FLOOR)


def test_requantisation_is_quantize_of_the_fp32_result():
    a, b = 1e-10 * randn(70, 256, dtype=BF16), randn(256, 256, dtype=BF16)
    wanted, wanted_scale = bridge.quantize(bridge.gemm(a, b, out_dtype=FP32, batch_invariant=True), min_amax=1e-30)
    scale = torch.empty_like(wanted_scale)
    q = bridge.gemm(a, b, out_dtype=FP8, out_scale=scale, min_amax=1e-30, batch_invariant=True)
    assert torch.equal(scale, wanted_scale)
    assert torch.equal(q.float(), wanted.float())


@pytest.mark.parametrize("dtype", [FP8, BF16])
def test_batch_invariant_rows_in_dense_and_grouped_calls(dtype):
    m, n, k = (1000, 2048, 7168) if ON_GPU else (70, 64, 1024)
    given = normal_operands(m, n, k) if dtype == FP8 else {"a": randn(m, k, dtype=BF16), "b": randn(n, k, dtype=BF16)}
    options = {"batch_invariant": True, "constant_b": True, "out_dtype": FP32}
    whole = bridge.gemm(**given, **options)
    for rows, max_sms in ((slice(5, 6), 0), (slice(3, 51), 0), (slice(m // 3, m), 3)):
        part = {name: value[rows] if name.startswith("a") else value for name, value in given.items()}
        assert torch.equal(bridge.gemm(**part, **options, max_sms=max_sms), whole[rows])
    experts = {**given, "b": given["b"].expand(3, n, k)}
    assert torch.equal(bridge.grouped_gemm(**experts, **options, offsets=as_table([0, 1, 40, m])), whole)


@needs_gpu
def test_graph_replays_with_new_counts():
    given, table, _ = grouped_problem("masked_m", FP8, 70, 256, 272)
    d, graph = nans(4, 70, 256), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        multiply(given, table, out=d)
    for counts in ([0, 70, 24, 1], [65, 0, 0, 70]):
        table["masked_m"].copy_(as_table(counts))
        d.fill_(torch.nan)
        graph.replay()
        for group, count in enumerate(counts):
            assert_exact(d[group, :count], product(given)[group, :count])


def test_expert_layer():
    layer = ExpertLayer() if ON_GPU else ExpertLayer(experts=3, rows=50, hidden=384, intermediate=256)
    unfused = layer.unfused().clone()
    for result in (layer.y, layer.h_scale):
        result.fill_(torch.nan)
    layer.h.view(torch.uint8).fill_(255)
    y = layer.fused()
    for expert, (first, end) in enumerate(itertools.pairwise(layer.starts)):
        rows = slice(first, end)
        x, weights = dequantised(layer.x[rows], layer.gate_up[expert], layer.x_scale[rows], layer.gate_up_scale[expert])
        sums, doubt = fp8_product(x, weights)
        (gate, up), (gate_doubt, up_doubt) = split_gate_and_up(sums), split_gate_and_up(doubt)
        h = swiglu(sums)
        # SiLU's slope is under 1.1.
        bound = (1.1 * gate_doubt * (up.abs() + up_doubt) + silu(gate).abs() * up_doubt).flatten(1)
        check_requantised(layer.h[rows], layer.h_scale[rows], h, bound + ACTIVATION_ERROR * h.abs())
        # That is the worst case. Each row should be little worse than the truth once quantised.
        ours, best = unscaled(layer.h[rows], layer.h_scale[rows]), unscaled(*quantise(h.float(), 1))
        assert ((ours - h).norm(dim=1) <= 1.25 * (best - h).norm(dim=1)).all()

        down = {"b": layer.down[expert], "b_scale": layer.down_scale[expert]}
        check(y[rows], {"a": layer.h[rows], "a_scale": layer.h_scale[rows], **down})
        truth = h @ unscaled(down["b"], down["b_scale"]).T
        for result in (y, unfused):
            assert (result[rows] - truth).norm() < 0.03 * truth.norm()  # what e4m3 costs h
