"""Appending to a cache and then attending, against PyTorch on the unpaged tokens."""

import bridge
import pytest
import torch
from support import DEVICE, nans, randn


def rotated(x, cos, sin, interleaved):
    """As a product of complex numbers."""
    pairs = x.double().unflatten(-1, (-1, 2)) if interleaved else x.double().unflatten(-1, (2, -1)).mT
    turned = torch.view_as_real(torch.view_as_complex(pairs.contiguous()) * torch.complex(cos, sin)[:, None])
    return (turned if interleaved else turned.mT).flatten(-2)


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_prefill_and_a_decoding_step(interleaved):
    tokens, dim = 21, 64
    q, k, v = randn(1, tokens, 8, dim, dtype=torch.bfloat16).split([4, 2, 2], dim=2)
    angles = torch.arange(tokens, device=DEVICE)[:, None] * torch.logspace(0, -3, dim // 2, device=DEVICE)
    rotary = {"cos": angles.cos(), "sin": angles.sin(), "interleaved": interleaved}
    turned_q, turned_k = (rotated(x, **rotary).transpose(1, 2) for x in (q, k))
    expected = torch.nn.functional.scaled_dot_product_attention(
        turned_q, turned_k, v.double().transpose(1, 2), is_causal=True, enable_gqa=True
    ).transpose(1, 2)

    caches = nans(3, 16, 2, dim), nans(3, 16, 2, dim)
    table = torch.tensor([[2, 0]], dtype=torch.int32, device=DEVICE)
    for step in (slice(0, tokens - 1), slice(tokens - 1, tokens)):
        pages = {"page_table": table, "seq_lens": torch.tensor([step.stop], dtype=torch.int32, device=DEVICE)}
        bridge.append_to_cache(k[:, step], v[:, step], *caches, q=q[:, step], **pages, **rotary)
        out, _ = bridge.paged_attention(q[:, step], *caches, causal=True, **pages)
        torch.testing.assert_close(out.double(), expected[:, step], atol=0.03, rtol=0)
