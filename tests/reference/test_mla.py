"""Latent attention (MLA) over a cache that `append_to_cache` fills, against PyTorch on the unpaged tokens."""

import bridge
import pytest
import torch
from support import DEVICE, nans, randn


def attended(q, keys, seen):
    """The output and the LSE of queries [S, H, 576] on keys [N, 576], of which `seen` [S, N] hides some."""
    scores = (q.double() @ keys.double().T / 24).masked_fill(~seen[:, None], -torch.inf)
    return scores.softmax(-1).nan_to_num() @ keys[:, :512].double(), scores.logsumexp(-1).T


@pytest.mark.parametrize("cache_type", [torch.bfloat16, torch.float8_e4m3fn])
def test_decoding_after_appending_with_rotation(cache_type):
    tokens = 70
    q, k = randn(1, tokens, 5, 576, dtype=torch.bfloat16).split([4, 1], dim=2)
    angles = torch.arange(tokens, device=DEVICE)[:, None] * torch.logspace(0, -3, 32, device=DEVICE)
    turned_q, turned_k = q[0].double(), k[0].double()
    for x in (turned_q, turned_k):
        torch.view_as_complex(x[..., 512:].unflatten(-1, (32, 2))).mul_(torch.exp(1j * angles)[:, None])

    cache = nans(3, 48, 1, 576).to(cache_type)
    is_fp8 = cache_type.itemsize == 1
    tables = {
        "page_table": torch.tensor([[2, 0]], dtype=torch.int32, device=DEVICE),
        "seq_lens": torch.tensor([tokens], dtype=torch.int32, device=DEVICE),
        "k_descale": torch.full((1, 1), 0.25, device=DEVICE) if is_fp8 else None,
    }
    rotary = {"cos": angles.cos(), "sin": angles.sin(), "interleaved": True, "first_rotated": 512}
    bridge.append_to_cache(k, None, cache, None, q=q, **tables, **rotary)
    out, lse = bridge.paged_attention(q[:, -3:], cache, cache[..., :512], causal=True, **tables)

    keys = (turned_k * 4).to(cache_type).double() / 4
    seen = torch.ones(tokens, tokens, dtype=torch.bool, device=DEVICE).tril()[-3:]
    expected, expected_lse = attended(turned_q[-3:], keys[:, 0], seen)
    torch.testing.assert_close(out[0].double(), expected, atol=0.01, rtol=0)
    torch.testing.assert_close(lse[0].double(), expected_lse, atol=0.01, rtol=0)


def test_lists_with_gaps_repeats_and_no_key():
    q, cache = randn(1, 3, 4, 576, dtype=torch.bfloat16), randn(3, 16, 1, 576, dtype=torch.bfloat16)
    slots = torch.tensor([[[47, -1, 0, 20], [5, 5, 33, -1], [-1] * 4]], dtype=torch.int32, device=DEVICE)
    out, lse = bridge.paged_attention(q, cache, cache[..., :512], key_slots=slots)
    own_list = torch.arange(3, device=DEVICE)[:, None] == torch.arange(12, device=DEVICE) // 4
    expected, expected_lse = attended(q[0], cache.view(-1, 576)[slots.flatten()], own_list & (slots.flatten() >= 0))
    torch.testing.assert_close(out[0].double(), expected, atol=0.03, rtol=0)
    torch.testing.assert_close(lse[0].double(), expected_lse, atol=1e-4, rtol=0)
