"""Attention against PyTorch in float64, and against what PyTorch loses in the same type."""

import itertools

import bridge
import pytest
import torch
from support import DEVICE, ON_GPU, assert_within, nans, randn, unit_roundoff

# B, Sq, Sk, H, Hk
SHAPE = (2, 1000, 1500, 8, 2) if ON_GPU else (1, 150, 300, 2, 1)
FP8 = torch.float8_e4m3fn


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


def plain_scores(q, k, scale, causal=False, window=(None, None), softcap=None, alibi_slopes=None, sinks=None):
    """[B, H, Sq, Sk + 1] from [B, H, S, D], in the inputs' own type. The last key is the sink."""
    queries, keys = q.shape[2], k.shape[2]
    ahead = torch.arange(keys, device=DEVICE) - torch.arange(queries, device=DEVICE)[:, None] - (keys - queries)
    scores = q @ k.mT * scale
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    if alibi_slopes is not None:
        scores = scores - (alibi_slopes[..., None, None] * ahead.abs()).to(q.dtype)
    left, right = (2**30 if side is None else side for side in window)
    scores = scores.masked_fill((ahead < -left) | (ahead > (0 if causal else right)), -torch.inf)
    sink = scores.new_full((*scores.shape[:3], 1), -torch.inf)
    if sinks is not None:
        sink[:] = sinks[:, None, None]
    return torch.cat([scores, sink], -1)


def errors(out, lse, q, k, v, scale=None, q_descale=None, k_descale=None, v_descale=None, **options):
    """Checks each element of a dense batch, and returns its error and PyTorch's."""
    heads, dim, keys, fp8 = q.shape[2], q.shape[3], k.shape[1], q.dtype == FP8
    u, plain_type, scale = unit_roundoff(q.dtype), torch.bfloat16 if fp8 else q.dtype, scale or dim**-0.5

    def by_head(x, descale):
        x = x.double().transpose(1, 2).repeat_interleave(heads // x.shape[2], 1)
        return x if descale is None else x * descale.repeat_interleave(heads // descale.shape[1], 1)[..., None, None]

    out, q, k, v = out.transpose(1, 2), by_head(q, q_descale), by_head(k, k_descale), by_head(v, v_descale)
    scores = plain_scores(q, k, scale, **options)
    weights = scores.softmax(-1).nan_to_num(0)[..., :-1]
    expected, expected_lse = weights @ v, scores.logsumexp(-1)

    # The bounds are those derived in attention.cuh, with |q| |k| for the largest score.
    largest = scale * q.norm(dim=-1) * (k.norm(dim=-1).max() if keys else 0)
    reach = expected_lse.nan_to_num(neginf=0).abs() + scores.nan_to_num(neginf=0).abs().amax(-1) + largest + 1
    drift = dim * 2 ** (-13 if fp8 else -23) * largest + 2**-22 * reach
    if options.get("softcap"):
        drift += 2**-11 * largest
    summing, subnormal = (keys + 8) * 2**-23, 2**-17 if fp8 else 2**-25 if plain_type == torch.float16 else 0
    relative = (2 * drift + u + 2 * summing).expm1() + (0.05 if fp8 else 0)
    bound = (weights * relative[..., None] + subnormal) @ v.abs()
    assert_within(out, expected, bound + unit_roundoff(out.dtype) * (expected.abs() + bound) + subnormal)
    assert_within(lse, expected_lse, drift + summing + 2**-21 * reach)

    plain = plain_scores(q.to(plain_type), k.to(plain_type), scale, **options).softmax(-1).nan_to_num(0)[..., :-1]
    if fp8:
        plain = (plain * 256).to(FP8).to(plain_type) / 256
    return torch.stack([(x.double() - expected).abs().flatten() for x in (out, plain @ v.to(plain_type))])


def assert_at_most_twice_pytorchs(both):
    ours, plain = both
    assert ours.max() <= 2 * plain.max()
    assert ours.mean() <= 2 * plain.mean()


def check(out, lse, q, k, v, **options):
    assert_at_most_twice_pytorchs(errors(out, lse, q, k, v, **options))


def check_sequences(out, lse, q, keys, values, query_lengths, **options):
    """`out`, `lse` and `q` are packed, and `keys` and `values` are lists. A table of rank 2 has a row a sequence."""
    found = []
    parts = zip(
        out.split(query_lengths), lse.split(query_lengths, 1), q.split(query_lengths), keys, values, strict=True
    )
    for index, tensors in enumerate(parts):
        own = {name: x[index, None] if getattr(x, "ndim", 0) == 2 else x for name, x in options.items()}
        found.append(errors(*(x[None] for x in tensors), **own))
    assert_at_most_twice_pytorchs(torch.cat(found, 1))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
@pytest.mark.parametrize("dim", [64, 128, 256])
@pytest.mark.parametrize("make", [normal, outlier_channels, attention_sink, peaked_rows])
def test_error_is_bounded_and_at_most_twice_pytorchs(make, dim, dtype, causal):
    q, k, v = as_type(make(dim), dtype)
    check(*bridge.attention(q, k, v, causal=causal, out=nans(*q.shape, dtype=dtype)), q, k, v, causal=causal)


@pytest.mark.parametrize(("queries", "keys"), [(1, 777), (9, 2), (300, 70)])
def test_causal_masks_align_with_the_last_key(queries, keys):
    q, k, v = as_type(normal(128, (2, queries, keys, 2, 2)))
    check(*bridge.attention(q, k, v, causal=True, scale=0.05), q, k, v, causal=True, scale=0.05)


@pytest.mark.parametrize(("dim", "value_dim"), [(8, 8), (72, 72), (96, 96), (192, 192), (192, 128)])
def test_other_head_dimensions(dim, value_dim):
    q, k, v = as_type(normal(dim))
    v = v[..., :value_dim]
    check(*bridge.attention(q, k, v, causal=True), q, k, v, causal=True)


def every_option(batch, heads):
    slopes = torch.rand(batch, heads, device=DEVICE) / 16
    return {"window": (200, 5), "softcap": 3.0, "alibi_slopes": slopes, "sinks": randn(heads) + 3}


@pytest.mark.parametrize(
    "names", [["window"], ["softcap"], ["alibi_slopes"], ["sinks"], ["softcap", "alibi_slopes"]], ids="-".join
)
@pytest.mark.parametrize("causal", [False, True])
def test_options(names, causal):
    q, k, v = as_type(normal(128))
    options = {name: every_option(q.shape[0], q.shape[2])[name] for name in names}
    check(*bridge.attention(q, k, v, causal=causal, **options), q, k, v, causal=causal, **options)


def quantized(**tensors):
    """Each in e4m3, and the keywords for their descales."""
    results, descales, kv_heads = [], {}, tensors["k"].shape[2]
    for name, x in tensors.items():
        groups = x.unflatten(2, (kv_heads, -1))
        descale = groups.abs().amax((1, 3, 4)) / 448 * (1 + torch.rand(len(x), kv_heads, device=DEVICE))
        results.append((groups / descale[:, None, :, None, None]).flatten(2, 3).to(FP8))
        descales[f"{name}_descale"] = descale
    return *results, descales


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dim", [64, 128, 256])
@pytest.mark.parametrize("make", [normal, attention_sink])
def test_fp8(make, dim, causal):
    q, k, v, descales = quantized(**dict(zip("qkv", make(dim), strict=True)))
    check(*bridge.attention(q, k, v, causal=causal, **descales), q, k, v, causal=causal, **descales)


@pytest.mark.parametrize("dim", [64, 128, 256] if ON_GPU else [64])
def test_fp8_is_within_five_percent_over_a_long_context(dim):
    q, k, v = normal(dim, (1, 8, 131_072 if ON_GPU else 5000, 1, 1))
    q, k, v, descales = quantized(q=q, k=k, v=v + 1)
    out, _ = bridge.attention(q, k, v, **descales)
    q, k, v = (x.double()[0, :, 0] * descale for x, descale in zip((q, k, v), descales.values(), strict=True))
    expected = (q @ k.T * dim**-0.5).softmax(-1) @ v
    assert_within(out[0, :, 0], expected, 0.05 * expected)


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def starts(lengths):
    return integers([0, *itertools.accumulate(lengths)])


@pytest.mark.parametrize("dtype", [torch.bfloat16, FP8], ids=["bf16", "e4m3"])
@pytest.mark.parametrize("mask", ["full", "causal", "every option"])
def test_packed_sequences(mask, dtype):
    scale, heads = (10, 8) if ON_GPU else (1, 2)
    queries, keys = [130 * scale, 0, 9, 5, 1, 70 * scale], [130 * scale, 7, 2, 0, 200 * scale, 150 * scale]
    q, k, v = (randn(sum(n), h, 128, dtype=dtype) for n, h in ((queries, heads), (keys, 2), (keys, 2)))
    options = every_option(len(keys), heads) if mask == "every option" else {"causal": mask == "causal"}
    packing = {"cu_seqlens_q": starts(queries), "cu_seqlens_k": starts(keys), "max_seqlen_q": 1, "max_seqlen_k": 1}
    out, lse = bridge.attention(q, k, v, out=nans(*q.shape), **packing, **options)
    check_sequences(out, lse, q, k.split(keys), v.split(keys), queries, **options)


def paged(lengths, page_size, dtype, kv_heads=2, dim=128):
    """Each sequence's keys and values; and the caches, with NaN in unused slots, and the tables that hold them."""
    most = -(-max(lengths) // page_size)
    table = torch.randperm(len(lengths) * most, device=DEVICE).view(-1, most)
    used = torch.arange(most * page_size, device=DEVICE) < integers(lengths)[:, None]
    sequences, caches = [], []
    for _ in "kv":
        in_order = torch.where(used[..., None, None], randn(*used.shape, kv_heads, dim), torch.nan)
        caches.append(in_order.view(-1, page_size, kv_heads, dim)[table.flatten().argsort()].to(dtype))
        sequences.append([x[:length].to(dtype) for x, length in zip(in_order, lengths, strict=True)])
    table = torch.where(used[:, ::page_size], table, -1).int()
    return sequences, {"k_cache": caches[0], "v_cache": caches[1], "page_table": table, "seq_lens": integers(lengths)}


CONTEXTS = [20_000, 1, 0, 777, 4096] if ON_GPU else [1200, 1, 0, 130]


def check_dense_queries(out, lse, q, sequences, **options):
    lengths = [q.shape[1]] * len(q)
    check_sequences(out.flatten(0, 1), lse.transpose(0, 1).flatten(1), q.flatten(0, 1), *sequences, lengths, **options)


@pytest.mark.parametrize("cache_type", [torch.bfloat16, FP8], ids=["bf16", "e4m3"])
@pytest.mark.parametrize(("page_size", "tokens", "heads"), [(1, 1, 16), (48, 1, 2), (64, 4, 14), (256, 2, 8)])
def test_decoding_from_pages(page_size, tokens, heads, cache_type):
    sequences, cache = paged(CONTEXTS, page_size, cache_type)
    q, options = randn(len(CONTEXTS), tokens, heads, 128, dtype=torch.bfloat16), {"causal": True}
    if cache_type == FP8:
        options |= {f"{name}_descale": 0.5 + torch.rand(len(CONTEXTS), 2, device=DEVICE) for name in "kv"}
    check_dense_queries(*bridge.paged_attention(q, **cache, out=nans(*q.shape), **options), q, sequences, **options)


@pytest.mark.parametrize("with_options", [False, True])
def test_chunked_prefill_from_pages(with_options):
    queries, keys = ([512, 1, 0, 300], [3000, 900, 5, 300]) if ON_GPU else ([70, 1, 0, 40], [300, 90, 5, 40])
    sequences, cache = paged(keys, 16, torch.bfloat16)
    q = randn(sum(queries), 6, 128, dtype=torch.bfloat16)
    options = {"causal": True, **(every_option(len(keys), 6) if with_options else {})}
    out, lse = bridge.paged_attention(q, **cache, cu_seqlens_q=starts(queries), out=nans(*q.shape), **options)
    check_sequences(out, lse, q, *sequences, queries, **options)


def test_fp8_queries_over_fp8_pages():
    sequences, cache = paged(CONTEXTS, 32, FP8)
    q = randn(len(CONTEXTS), 2, 8, 128, dtype=FP8)
    options = {f"{name}_descale": 0.5 + torch.rand(len(CONTEXTS), 2, device=DEVICE) for name in "qkv"}
    check_dense_queries(*bridge.paged_attention(q, **cache, **options), q, sequences, **options)


def test_a_decoded_token_has_the_bits_of_its_prefill_if_asked():
    (keys, values), cache = paged(CONTEXTS, 16, torch.bfloat16)
    q, options = randn(len(CONTEXTS), 40, 4, 128, dtype=torch.bfloat16), {"causal": True, "batch_invariant": True}
    decoded, decoded_lse = bridge.paged_attention(q[:, -1:], **cache, **options)
    prefilled, prefilled_lse = bridge.attention(q[:1], keys[0][None], values[0][None], **options)
    assert torch.equal(decoded[0, 0], prefilled[0, -1]) and torch.equal(decoded_lse[0, :, 0], prefilled_lse[0, :, -1])


def test_later_layers_reuse_the_plan():
    queries, keys = [200, 1, 0, 1], [200, 300, 5, 40]
    sequences, cache = paged(keys, 16, torch.bfloat16, dim=64)
    step = {**cache, "cu_seqlens_q": starts(queries), "workspace": torch.empty(0, dtype=torch.uint8, device=DEVICE)}
    for layer in range(2):
        q = randn(sum(queries), 4, 64, dtype=torch.bfloat16)
        out, lse = bridge.paged_attention(q, **step, causal=True, reuse_plan=layer > 0)
        check_sequences(out, lse, q, *sequences, queries, causal=True)


def test_a_prepared_shape_is_right():
    q, k, v = as_type(normal(96, (4, 1, 3000 if ON_GPU else 300, 4, 1)))
    check(*bridge.attention(q, k, v, prepare=True), q, k, v)


def test_merged_parts_are_attention_over_all_the_keys():
    q, k, v = as_type(normal(128))
    cuts = [100, 0, k.shape[1] - 170, 70]
    parts = [bridge.attention(q, *part) for part in zip(k.split(cuts, 1), v.split(cuts, 1), strict=True)]
    outs, lses = (torch.stack(each) for each in zip(*parts, strict=True))
    check(*bridge.merge_attention(outs, lses, out=nans(*q.shape)), q, k, v)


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
        ("softcap", lambda x: 0.0, "it is 0"),
        ("sinks", lambda x: randn(3), "axis 0 has 3 elements; it must have 2"),
        ("seq_lens", lambda x: integers([20]), "it is given alone"),
        ("seq_lens", lambda x: integers([20]).long(), "the type is torch.int64"),
        pytest.param("v", lambda x: x.cpu(), ".* is a host pointer", marks=pytest.mark.needs_gpu),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(name, spoil, message):
    given, out = dict(zip("qkv", as_type(normal(64, (1, 9, 20, 2, 1))), strict=True)), nans(1, 9, 2, 64)
    given[name] = spoil(given.get(name))
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        bridge.attention(**given, out=out)
    assert out.isnan().all()


@pytest.mark.needs_gpu
def test_graph_replays_with_new_data():
    inputs, graph = as_type(normal(128)), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out, lse = bridge.attention(*inputs, causal=True)
    for make in (attention_sink, peaked_rows):
        for tensor, fresh in zip(inputs, make(128), strict=True):
            tensor.copy_(fresh)
        graph.replay()
        check(out, lse, *inputs, causal=True)


@pytest.mark.needs_gpu
def test_graph_replays_with_new_lengths_and_pages():
    q, graph = randn(3, 1, 8, 128, dtype=torch.bfloat16), torch.cuda.CUDAGraph()
    _, cache = paged([8000, 8000, 8000], 16, torch.bfloat16)
    with torch.cuda.graph(graph):
        out, lse = bridge.paged_attention(q, **cache)
    for lengths in ([8000, 0, 3], [1, 5000, 8000]):
        sequences, fresh = paged(lengths, 16, torch.bfloat16)
        for name, tensor in cache.items():
            tensor.copy_(fresh[name])
        graph.replay()
        check_dense_queries(out, lse, q, sequences)


@pytest.mark.needs_gpu
def test_each_layer_reads_the_output_of_the_one_before():
    q, k, v = as_type(peaked_rows(128))

    def layers(between):
        outputs = [nans(*q.shape) for _ in range(4)]
        for source, target in zip([q, *outputs], outputs, strict=False):
            bridge.attention(source, k, v, out=target)
            between()
        return outputs[-1]

    assert torch.equal(layers(lambda: None), layers(torch.cuda.synchronize))
