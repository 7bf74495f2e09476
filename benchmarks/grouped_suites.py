"""Grouped GEMMs: DeepGEMM's published shapes, and many small experts under skewed routing."""

import random
from collections.abc import Iterator

import bridge
import torch
from contest import FP8, Contest, column_major, deep_gemm, ints, offsets_of, quantized, randn, rotated
from torch import Tensor

LAYERS = [(4096, 7168), (7168, 2048)]
CONTIGUOUS = [(*groups, *layer) for groups in ((4, 8192), (8, 4096)) for layer in LAYERS] + [(64, 256, 2816, 256)]
MASKED = [(*groups, *layer) for groups in ((4, 256), (32, 20), (32, 192)) for layer in LAYERS]
# (experts, N, K, token counts): Qwen3-30B's two products, and those of a shard of DeepSeek-V3
EXPERTS = [(128, 1536, 2048, (32, 512, 4096)), (128, 2048, 768, (32, 512, 4096))]
SHARDS = [(256, 512, 7168, (64, 2048)), (256, 7168, 256, (64, 2048))]
EXPERTS_PER_TOKEN = 8


def contiguous(groups: int, rows: int, n: int, k: int) -> Contest:
    m = groups * rows
    (a, a_scale, wide_a), (b, b_scale, wide_b) = quantized(randn(m, k), 1), quantized(randn(groups, n, k), 128)
    a_scale, x, d = column_major(a_scale), rotated(a, b), randn(m, n)
    index = torch.arange(m, device="cuda", dtype=torch.int32) // rows

    def theirs(i: int) -> Tensor:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous((x[i][0], a_scale), (x[i][1], b_scale), d, index)
        return d

    calls = dict(
        deepgemm=deep_gemm and theirs,
        ours=lambda i: bridge.grouped_gemm(*x[i], a_scale=a_scale, b_scale=b_scale, m_indices=index, out=d),
    )
    expected = (wide_a.view(groups, rows, k) @ wide_b.mT).view(m, n)
    return Contest("grouped_contiguous", f"{groups}x{rows}x{n}x{k}", calls, len(x), expected)


def masked(groups: int, rows: int, n: int, k: int) -> Contest:
    rng, capacity = random.Random(0), 512
    counts = ints(int(rows * rng.uniform(0.7, 1.3)) for _ in range(groups))
    a, a_scale, wide_a = quantized(randn(groups, capacity, k), 1)
    b, b_scale, wide_b = quantized(randn(groups, n, k), 128)
    a_scale, x, d = column_major(a_scale), rotated(a, b), randn(groups, capacity, n)
    live = torch.arange(capacity, device="cuda") < counts[:, None]

    def theirs(i: int) -> Tensor:
        deep_gemm.m_grouped_fp8_gemm_nt_masked((x[i][0], a_scale), (x[i][1], b_scale), d, counts, rows)
        return d

    def ours(i: int) -> Tensor:
        return bridge.grouped_gemm(*x[i], a_scale=a_scale, b_scale=b_scale, masked_m=counts, expected_m=rows, out=d)

    calls, shape = dict(deepgemm=deep_gemm and theirs, ours=ours), f"{groups}x~{rows}x{n}x{k}"
    return Contest("grouped_masked", shape, calls, len(x), (wide_a @ wide_b.mT)[live], lambda result: result[live])


def routed(weights: Tensor, b: Tensor, b_scale: Tensor, tokens: int) -> Iterator[Contest]:
    (groups, n, k), m, rng = weights.shape, tokens * EXPERTS_PER_TOKEN, random.Random(tokens)
    chosen = rng.choices(range(groups), [rng.lognormvariate(0, 0.7) for _ in range(groups)], k=m)
    counts, first = [chosen.count(group) for group in range(groups)], min(chosen)
    shape, offsets, x, d = f"{groups}x{n}x{k} {tokens} tokens", offsets_of(counts), randn(m, k), randn(m, n)

    def first_group(rows: Tensor) -> Tensor:
        return rows[: counts[first]]

    yield Contest(
        "experts",
        f"bf16 {shape}",
        dict(
            torch=lambda _: torch._grouped_mm(x, weights.mT, offsets[1:]),
            ours=lambda _: bridge.grouped_gemm(x, weights, offsets=offsets, out=d),
        ),
        1,
        first_group(x).float() @ weights[first].float().T,
        first_group,
    )

    # DeepGEMM needs each group padded to 128 rows.
    a, a_scale, wide_a = quantized(x, 1)
    index = ints(g if row < count else -1 for g, count in enumerate(counts) for row in range(count + -count % 128))
    padded, padded_d = randn(len(index), k).to(FP8), randn(len(index), n)
    padded_scale = torch.ones(len(index), k // 128, device="cuda")
    padded.view(torch.uint8)[index >= 0], padded_scale[index >= 0] = a.view(torch.uint8), a_scale
    a_scale, padded_scale = column_major(a_scale), column_major(padded_scale)

    def theirs(_: int) -> Tensor:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous((padded, padded_scale), (b, b_scale), padded_d, index)
        return padded_d

    calls = dict(
        deepgemm=deep_gemm and theirs,
        ours=lambda _: bridge.grouped_gemm(a, b, a_scale=a_scale, b_scale=b_scale, offsets=offsets, out=d),
    )
    expected = first_group(wide_a) @ quantized(weights[first], 128)[2].T
    yield Contest("experts", f"fp8 {shape}", calls, 1, expected, first_group)


def experts() -> Iterator[Contest]:
    for groups, n, k, token_counts in (*EXPERTS, *SHARDS):
        weights = randn(groups, n, k)
        b, b_scale = map(torch.stack, zip(*(quantized(each, 128)[:2] for each in weights), strict=True))
        for tokens in token_counts:
            yield from routed(weights, b, b_scale, tokens)


SUITES = dict(
    grouped_contiguous=lambda: (contiguous(*shape) for shape in CONTIGUOUS),
    grouped_masked=lambda: (masked(*shape) for shape in MASKED),
    experts=experts,
)
