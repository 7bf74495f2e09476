"""Every grouping of the GEMM, with its epilogues, against PyTorch in float64."""

import itertools

import bridge
import pytest
import torch
from expert_layer import ExpertLayer, split_gate_and_up
from gemm_support import (
    BF16,
    BLOCK,
    FP8,
    FP16,
    FP32,
    VARIANT_SHAPES,
    assert_exact,
    check,
    check_rounded,
    dequantised,
    exact_operands,
    fp8_product,
    integers,
    normal_operands,
    product,
    quantise,
    unscaled,
)
from support import DEVICE, ON_GPU, assert_within, nans, randn
from torch.nn.functional import gelu, pad, silu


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


@pytest.mark.needs_gpu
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
