"""Attention over a paged cache: decoding, steps that mix it with prefill, FP8 caches and latent attention."""

import random
from typing import Any, NamedTuple

import bridge
import torch
from attention_suites import first_head, one_head
from contest import BF16, FP8, Contest, fa3, flash_mla, ints, offsets_of, randn, rotated
from torch import Tensor


class Step(NamedTuple):
    heads: int
    kv_heads: int
    dim: int
    page: int
    groups: list[tuple[int, int, int]]  # (sequences, queries in each, mean context)


DECODES = [
    Step(32, 8, 128, 16, [(1, 1, 1024)]),
    Step(32, 8, 128, 16, [(16, 1, 2048)]),
    Step(32, 8, 128, 16, [(256, 1, 1024)]),
    Step(8, 1, 128, 16, [(64, 1, 4096)]),
    Step(28, 4, 128, 1, [(48, 1, 3000)]),
    Step(64, 8, 64, 16, [(64, 1, 4096)]),
    Step(32, 8, 128, 16, [(32, 4, 4096)]),
]
MIXED = [
    Step(32, 8, 128, 16, [(1, 2048, 8192)]),
    Step(32, 8, 128, 16, [(8, 512, 2048)]),
    Step(32, 8, 128, 256, [(4, 2048, 2048)]),
    Step(32, 8, 128, 16, [(1, 1024, 4096), (63, 1, 2048)]),
    Step(8, 1, 128, 16, [(2, 700, 6000), (100, 1, 3000)]),
    Step(64, 8, 64, 16, [(2, 2048, 4096), (30, 1, 4096)]),
]
EVEN = [(1, 32768, 64), (8, 4096, 64), (64, 1024, 64), (64, 8192, 64), (64, 8192, 16)]  # (batch, context, page)
# (batch, queries, heads, mean context)
LATENTS = [(128, 1, 16, 4096), (8, 1, 16, 16384), (64, 2, 16, 4096), (128, 1, 128, 4096), (32, 2, 128, 8192)]


def shuffled_pages(sequences: int, width: int) -> Tensor:
    return torch.randperm(sequences * width, device="cuda", dtype=torch.int32).view(sequences, width)


def uneven_batch(groups: list[tuple[int, int, int]], page: int) -> tuple[list[int], list[int], Tensor]:
    """Each sequence's queries, its context of half to one and a half times the mean, and its pages."""
    rng = random.Random(0)
    each = [
        (queries, max(queries, int(mean * (rng.uniform(0.5, 1.5) if count > 1 else 1))))
        for count, queries, mean in groups
        for _ in range(count)
    ]
    contexts = [context for _, context in each]
    return [queries for queries, _ in each], contexts, shuffled_pages(len(each), -(-max(contexts) // page))


def first_sequence(cache: Tensor, table: Tensor, length: int) -> Tensor:
    return cache[:, :, 0].float()[table[0]].flatten(0, 1)[:length]


def even_decode(batch: int, length: int, page: int) -> Contest:
    q, table, lengths = randn(batch, 1, 32, 128), shuffled_pages(batch, length // page), ints([length] * batch)
    caches = rotated(*(randn(table.numel(), page, 8, 128) for _ in "kv"))
    calls = dict(
        fa3=fa3 and (lambda i: fa3.flash_attn_with_kvcache(q, *caches[i], cache_seqlens=lengths, page_table=table)),
        ours=lambda i: bridge.paged_attention(q, *caches[i], page_table=table, seq_lens=lengths)[0],
    )
    k, v = (first_sequence(cache, table, length) for cache in caches[0])
    shape = f"b{batch} s{length} page{page} h32/8 d128"
    return Contest("decode", shape, calls, len(caches), one_head(first_head(q), k, v, False), first_head)


def paged(suite: str, step: Step, cache_type: torch.dtype = BF16, wide_prefill: bool = False) -> Contest:
    """FA3 also runs with its schedule made beforehand, as engines make it once for all layers.

    Over an FP8 cache FA3 always takes FP8 queries, and Kittens only where the step has a prefill that is not wide.
    """
    heads, kv_heads, dim, page, groups = step
    queries, contexts, table = uneven_batch(groups, page)
    q, starts, lengths = randn(sum(queries), heads, dim).to(cache_type), offsets_of(queries), ints(contexts)
    caches = rotated(*(randn(table.numel(), page, kv_heads, dim).to(cache_type) for _ in "kv"))
    our_q = q if max(queries) > 4 and not wide_prefill else q.to(BF16)
    common: dict[str, Any] = dict(page_table=table, cu_seqlens_q=starts, max_seqlen_q=max(queries), causal=True)
    sizes = len(queries), max(queries), table.shape[1] * page, heads, kv_heads, dim
    plan = fa3 and fa3.get_scheduler_metadata(
        *sizes, lengths, cache_type, cu_seqlens_q=starts, page_size=page, causal=True
    )

    def theirs(i: int, **more: Any) -> Any:
        return fa3.flash_attn_with_kvcache(q, *caches[i], cache_seqlens=lengths, **common, **more)

    calls = dict(
        fa3=fa3 and theirs,
        fa3_planned=fa3 and (lambda i: theirs(i, scheduler_metadata=plan)),
        ours=lambda i: bridge.paged_attention(our_q, *caches[i], seq_lens=lengths, **common)[0],
    )
    batch = " + ".join(f"{count}x{tokens} on {mean}" for count, tokens, mean in groups)
    k, v = (first_sequence(cache, table, contexts[0]) for cache in caches[0])
    expected = one_head(q[: queries[0], 0], k, v, True)
    shape = f"h{heads}/{kv_heads} d{dim} page{page} {batch}"
    return Contest(suite, shape, calls, len(caches), expected, lambda result: result[: queries[0], 0])


def latent(batch: int, queries: int, heads: int, mean: int) -> Contest:
    _, contexts, table = uneven_batch([(batch, queries, mean)], 64)
    q, lengths = randn(batch, queries, heads, 576), ints(contexts)
    caches = [cache for (cache,) in rotated(randn(table.numel(), 64, 1, 576))]
    plan = flash_mla and flash_mla.get_mla_metadata()[0]

    def theirs(i: int) -> Any:
        return flash_mla.flash_mla_with_kvcache(q, caches[i], table, lengths, 512, plan, causal=True)[0]

    def ours(i: int) -> Tensor:
        values = caches[i][..., :512]
        return bridge.paged_attention(q, caches[i], values, page_table=table, seq_lens=lengths, causal=True)[0]

    keys, shape = first_sequence(caches[0], table, contexts[0]), f"b{batch} q{queries} h{heads} on {mean}"
    expected = one_head(first_head(q), keys, keys[:, :512], True)
    return Contest(
        "mla_decode", shape, dict(flashmla=flash_mla and theirs, ours=ours), len(caches), expected, first_head
    )


SUITES = dict(
    decode=lambda: (even_decode(*shape) for shape in EVEN),
    serve_decode=lambda: (paged("serve_decode", step) for step in DECODES),
    serve_mixed=lambda: (paged("serve_mixed", step) for step in MIXED),
    serve_fp8=lambda: (paged("serve_fp8", step, FP8) for step in DECODES[1:4] + MIXED[:2] + MIXED[3:5]),
    mla_decode=lambda: (latent(*shape) for shape in LATENTS),
)
