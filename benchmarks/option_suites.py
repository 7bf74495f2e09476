"""What an option costs, and how near the memory limit a call comes. Each is timed against a `baseline` of our own."""

from collections.abc import Iterator
from typing import Any

import bridge
import torch
from contest import BF16, FP8, Contest, Contestant, ints, offsets_of, randn, rotated
from expert_layer import ExpertLayer
from serving_suites import MIXED, Step, paged, shuffled_pages
from torch import Tensor

LLAMA_LAYER = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
UNEVEN = (1800, 256, 8192, 700, 3100, 5000, 400, 1200, 6500, 2300, 320, 3000)  # 32,768 tokens


def against(shape: str, ours: Contestant | None, baseline: Contestant | None, copies: int = 1) -> Contest:
    return Contest("options", shape, dict(ours=ours, baseline=baseline), copies, None)


def pass_over(moved_bytes: int) -> Contestant:
    """An element-wise pass that reads half of that many bytes and writes the other half."""
    x, y = randn(moved_bytes // 4), randn(moved_bytes // 4)
    return lambda _: torch.neg(x, out=y)


def quantize(name: str, block: tuple[int, int], reads: int = 1) -> Contest:
    x = randn(32768, 8192)
    q, scale = torch.empty_like(x, dtype=FP8), bridge.empty_scale(x, block)
    out = q.view(8192, 32768).mT if block == (128, 1) else q
    return against(
        f"`quantize` of 32768 x 8192, {name}, against a pass over as many bytes",
        lambda _: bridge.quantize(x, block, out=out, out_scale=scale)[0],
        pass_over(reads * x.nbytes + q.nbytes + scale.nbytes),
    )


def decoding_chain(m: int) -> Contest:
    layers = [(randn(m, k), randn(n, k), randn(m, n)) for n, k in LLAMA_LAYER]

    def chain(constant_b: bool) -> Contestant:
        return lambda _: [bridge.gemm(a, b, out=d, constant_b=constant_b) for a, b, d in layers][-1]

    return against(f"Llama 3 8B's four GEMMs at M = {m} with `constant_b`, against without", chain(True), chain(False))


def invariant_gemm(m: int, n: int, k: int) -> Contest:
    x = rotated(randn(m, k), randn(n, k))
    return against(
        f"BF16 {m} x {n} x {k} with `batch_invariant`, against without",
        lambda i: bridge.gemm(*x[i], batch_invariant=True),
        lambda i: bridge.gemm(*x[i]),
        len(x),
    )


def gathered_rows() -> Contest:
    x, weights, offsets = randn(4096, 2048), randn(128, 1536, 2048), offsets_of([256] * 128)
    rows = torch.randperm(32768, device="cuda", dtype=torch.int32) // 8
    gathered = x[rows]
    return against(
        "128 BF16 experts of 256 x 1536 x 2048 with `a_rows`, against rows gathered beforehand",
        lambda _: bridge.grouped_gemm(x, weights, offsets=offsets, a_rows=rows),
        lambda _: bridge.grouped_gemm(gathered, weights, offsets=offsets),
    )


def expert_layer() -> Contest:
    layer = ExpertLayer()
    shape = "32 of DeepSeek-V3's experts, 6400 rows, with SwiGLU and requantisation fused, against PyTorch's SwiGLU"
    return against(shape, lambda _: layer.fused(), lambda _: layer.unfused())


def four_bit_formats(*groups_and_n: int, k: int) -> tuple[bridge.PackedWeights, bridge.PackedWeights]:
    codes = torch.randint(16, (*groups_and_n, k), device="cuda", dtype=torch.uint8)
    exponents = torch.randint(120, 123, (*groups_and_n, k // 32), device="cuda", dtype=torch.uint8)
    int4 = bridge.pack_weights(codes, (2 ** (exponents[..., ::2].float() - 127)).to(BF16).contiguous())
    return bridge.pack_weights(codes, exponents, format="mxfp4"), int4


def mxfp4(m: int) -> Contest:
    a, weights = randn(m, 8192), [four_bit_formats(14336, k=8192) for _ in range(3)]
    return against(
        f"MXFP4 at {m} x 14336 x 8192, against INT4 with spans of 64",
        lambda i: bridge.gemm(a, weights[i][0]),
        lambda i: bridge.gemm(a, weights[i][1]),
        len(weights),
    )


def four_bit_experts() -> Contest:
    a, weights, offsets = randn(256, 2880), four_bit_formats(128, 2880, k=2880)[0], offsets_of([2] * 128)
    return against(
        "128 MXFP4 experts of 2 x 2880 x 2880, against a pass over as many bytes",
        lambda _: bridge.grouped_gemm(a, weights, offsets=offsets),
        pass_over(128 * 2880 * 2880 * 17 // 32),
    )


def attention_options() -> Iterator[Contest]:
    q, k, v = (randn(32768, 16, 128) for _ in range(3))
    slopes, starts = 2 ** (-0.5 * torch.arange(1, 17, device="cuda")), offsets_of(UNEVEN)

    def causal(length: int, **options: Any) -> Contestant:
        inputs = [x.view(-1, length, 16, 128) for x in (q, k, v)]
        return lambda _: bridge.attention(*inputs, causal=True, **options)[0]

    def backward(deterministic: bool) -> Contestant:
        qs, ks, vs = (x.view(-1, 4096, 16, 128) for x in (q, k, v))
        out, lse = bridge.attention(qs, ks, vs, causal=True)
        dout = torch.randn_like(out)
        return lambda _: bridge.attention_backward(
            dout, qs, ks, vs, out, lse, causal=True, deterministic=deterministic
        )[0]

    def packed(_: int) -> Tensor:
        return bridge.attention(q, k, v, causal=True, cu_seqlens_q=starts, cu_seqlens_k=starts)[0]

    yield against(
        "Causal attention, packed lengths of 256 to 8192, against 8 x 4096 (0.82 of the work)", packed, causal(4096)
    )
    yield against("A window of 1024 at 2 x 16384, against causal", causal(16384, window=(1023, 0)), causal(16384))
    yield against("ALiBi at 8 x 4096, against causal", causal(4096, alibi_slopes=slopes), causal(4096))
    yield against("Deterministic backward at 8 x 4096, against the usual one", backward(True), backward(False))


def widened_cache(step: Step) -> Contest:
    narrow, wide = paged("options", step, FP8, wide_prefill=True), paged("options", step)
    shape = f"BF16 queries over an FP8 cache at {wide.shape}, against a BF16 cache"
    return against(shape, narrow.calls["ours"], wide.calls["ours"], wide.copies)


def sparse_latent(heads: int) -> Contest:
    q, cache, table = randn(128, 1, heads, 576), randn(8192, 64, 1, 576), shuffled_pages(128, 64)
    slots, lengths = shuffled_pages(128, 4096)[:, None, :2048].contiguous(), ints([2048] * 128)
    return against(
        f"MLA, 128 x {heads} heads on 2048 scattered slots, against as many in pages",
        lambda _: bridge.paged_attention(q, cache, cache[..., :512], key_slots=slots)[0],
        lambda _: bridge.paged_attention(q, cache, cache[..., :512], page_table=table, seq_lens=lengths)[0],
    )


def options() -> Iterator[Contest]:
    yield from map(decoding_chain, (1, 16))
    yield from (invariant_gemm(m, 4096, 14336) for m in (48, 320))
    yield gathered_rows()
    yield expert_layer()
    yield from map(mxfp4, (16, 2048))
    yield four_bit_experts()
    for name, block in (("1 x 128", (1, 128)), ("128 x 128", (128, 128)), ("transposed", (128, 1)), ("rows", (1, 0))):
        yield quantize(name, block)
    yield quantize("one scale", (0, 0), reads=2)
    yield from attention_options()
    yield from map(widened_cache, [*MIXED, Step(32, 8, 128, 16, [(64, 1, 8192)])])
    yield from map(sparse_latent, (16, 128))


SUITES = dict(options=options)
