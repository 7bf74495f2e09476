"""Attention against PyTorch in float64, and against what PyTorch loses in the same type."""

import bridge
import pytest
import torch
from support import DEVICE, ON_GPU, assert_within, nans, randn, unit_roundoff

# B, Sq, Sk, H, Hk
SHAPE = (2, 1000, 1500, 8, 2) if ON_GPU else (1, 150, 300, 2, 1)
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="skipped: it needs a Hopper GPU")


def normal(dim, shape=SHAPE):
    batch, queries, keys, heads, kv_heads = shape
    return randn(batch, queries, heads, dim), randn(batch, keys, kv_heads, dim), randn(batch, keys, kv_heads, dim)


def outlier_channels(dim):
    """A few channels of Q and K are large for every token, and one value in a thousand is 30 times the rest."""
    q, k, v = normal(dim)
    q[..., [3, 40]] = 2 * q[..., [3, 40]] + 6
    k[..., [3, 40]] = 4 * k[..., [3, 40]] - 30
    return q, k, torch.where(torch.rand_like(v) < 1e-3, 30 * v, v)


def attention_sink(dim):
    """The first key draws most of every row's weight, and has almost no value."""
    q, k, v = normal(dim)
    q[..., 0] = 4 + q[..., 0] / 4
    k[:, 0, :, 0] = 3 * dim**0.5
    v[:, 0] /= 100
    return q, k, v


def peaked_rows(dim):
    """Scores spread over tens of units, so that a handful of keys anywhere take all the weight."""
    q, k, v = normal(dim)
    return 4 * q, 3 * k, v + 1


def as_type(tensors, dtype=torch.bfloat16):
    return [tensor.to(dtype) for tensor in tensors]


def plain_attention(q, k, v, causal, scale):
    """Every step in the inputs' own type. Returns the output, the scores, the weights and V, all [B, H, ...]."""
    q, k, v = (x.transpose(1, 2).repeat_interleave(q.shape[2] // x.shape[2], 1) for x in (q, k, v))
    scores = q @ k.mT * scale
    if causal:
        queries, keys = scores.shape[-2:]
        hidden = torch.ones(queries, keys, dtype=torch.bool, device=DEVICE).triu(keys - queries + 1)
        scores = scores.masked_fill(hidden, -torch.inf)
    weights = scores.softmax(-1).nan_to_num(0)
    return weights @ v, scores, weights, v


def check(out, lse, q, k, v, causal=False, scale=None):
    dim, keys, u = q.shape[3], k.shape[1], unit_roundoff(q.dtype)
    scale = scale or dim**-0.5
    out = out.transpose(1, 2)
    expected, scores, weights, values = plain_attention(q.double(), k.double(), v.double(), causal, scale)

    # The bounds are those derived in attention.cuh, with |q| |k| for the largest score.
    largest = scale * q.double().norm(dim=-1).transpose(1, 2) * k.double().norm(dim=-1).max()
    drift, summing = dim * 2**-23 * largest + 2**-22 * (largest + 1), (keys + 8) * 2**-23
    subnormal = 2**-25 if q.dtype == torch.float16 else 0
    bound = (weights * (2 * drift + u + 2 * summing).expm1()[..., None] + subnormal) @ values.abs()
    assert_within(out, expected, bound + u * (expected.abs() + bound) + subnormal)
    expected_lse = scores.logsumexp(-1)
    assert_within(lse, expected_lse, drift + summing + 2**-21 * (expected_lse.nan_to_num(neginf=0).abs() + largest + 1))

    ours, plain = ((x.double() - expected).abs() for x in (out, plain_attention(q, k, v, causal, scale)[0]))
    assert ours.max() <= 2 * plain.max()
    assert ours.mean() <= 2 * plain.mean()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
@pytest.mark.parametrize("dim", [64, 128, 256])
@pytest.mark.parametrize("make", [normal, outlier_channels, attention_sink, peaked_rows])
def test_error_is_bounded_and_at_most_twice_pytorchs(make, dim, dtype, causal):
    q, k, v = as_type(make(dim), dtype)
    check(*bridge.attention(q, k, v, causal=causal, out=nans(*q.shape, dtype=dtype)), q, k, v, causal)


@pytest.mark.parametrize(("queries", "keys"), [(1, 777), (9, 2), (300, 70)])
def test_causal_masks_align_with_the_last_key(queries, keys):
    q, k, v = as_type(normal(128, (2, queries, keys, 2, 2)))
    check(*bridge.attention(q, k, v, causal=True, scale=0.05), q, k, v, causal=True, scale=0.05)


def test_strided_tensors_give_the_same_bits():
    q, k, v = randn(2, 150, 8, 64, dtype=torch.bfloat16).split([4, 2, 2], dim=2)
    k = k.transpose(1, 2).contiguous().transpose(1, 2)
    room = nans(151, 2, 4, 72)
    out, lse = bridge.attention(q, k, v, causal=True, out=room[:150, ..., :64].transpose(0, 1))
    check(out, lse, q, k, v, causal=True)
    packed_out, packed_lse = bridge.attention(q.contiguous(), k.contiguous(), v.contiguous(), causal=True)
    assert torch.equal(out, packed_out) and torch.equal(lse, packed_lse)
    assert room.isnan().sum() == room.numel() - out.numel()


def test_keys_and_values_expanded_over_batch_and_heads():
    q, k, v = as_type(normal(128, (3, 70, 140, 2, 2)))
    k, v = k[:1].expand_as(k), v[:, :, :1].expand_as(v)
    check(*bridge.attention(q, k, v), q, k, v)


@pytest.mark.parametrize("shape", [(0, 5, 5, 2, 2), (2, 0, 5, 2, 2), (2, 5, 0, 2, 2)])
def test_empty_work(shape):
    q, k, v = as_type(normal(64, shape))
    out, lse = bridge.attention(q, k, v, out=nans(*q.shape))
    assert torch.equal(out, torch.zeros_like(q))
    assert torch.equal(lse, torch.full((shape[0], shape[3], shape[1]), -torch.inf, device=DEVICE))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("q", lambda x: x.float(), "the type is fp32; it must be bf16, fp16 or e4m3"),
        ("q", lambda x: x[0], "the rank is 3"),
        ("q", lambda x: x[..., :36], "the head dimension is 36"),
        ("k", lambda x: x.half(), "the type is fp16; it must be bf16"),
        ("k", lambda x: nans(x.numel() + 1)[1:].view_as(x), "the address is"),
        ("v", lambda x: nans(1, 20, 1, 511)[..., :64], "row stride is 1022 bytes; TMA needs a multiple of 16"),
        ("v", lambda x: x[:, 1:], "the length is 19; it must be 20"),
        ("scale", lambda x: 0.0, "it is 0"),
        ("scale", lambda x: -1.0, "it is -1"),
        pytest.param("v", lambda x: x.cpu(), ".* is a host pointer", marks=needs_gpu),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(name, spoil, message):
    given, out = dict(zip("qkv", as_type(normal(64, (1, 9, 20, 2, 1))), strict=True)), nans(1, 9, 2, 64)
    given[name] = spoil(given.get(name))
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        bridge.attention(**given, out=out)
    assert out.isnan().all()


@needs_gpu
def test_graph_replays_with_new_data():
    inputs, graph = as_type(normal(128)), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out, lse = bridge.attention(*inputs, causal=True)
    for make in (attention_sink, peaked_rows):
        for tensor, fresh in zip(inputs, make(128), strict=True):
            tensor.copy_(fresh)
        graph.replay()
        check(out, lse, *inputs, causal=True)


@needs_gpu
def test_each_layer_reads_the_output_of_the_one_before():
    q, k, v = as_type(peaked_rows(128))

    def layers(between):
        outputs = [nans(*q.shape) for _ in range(4)]
        for source, target in zip([q, *outputs], outputs, strict=False):
            bridge.attention(source, k, v, out=target)
            between()
        return outputs[-1]

    assert torch.equal(layers(lambda: None), layers(torch.cuda.synchronize))
