"""Attention over dense tensors, forward and backward: FlashAttention-3's published shapes, and models' own."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import bridge
import torch
from contest import FP8, Contest, Contestant, fa3, randn, rotated
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


class Shape(NamedTuple):
    batch: int
    queries: int
    keys: int
    heads: int
    kv_heads: int
    dim: int
    v_dim: int
    causal: bool
    left: int | None = None

    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        k, v = (randn(self.batch, self.keys, self.kv_heads, dim) for dim in (self.dim, self.v_dim))
        return randn(self.batch, self.queries, self.heads, self.dim), k, v

    def name(self, suite: str) -> str:
        heads, mask = f"h{self.heads}/{self.kv_heads}", "causal" if self.causal else "full"
        if not suite.endswith("_models"):
            return f"b{self.batch} s{self.keys} {heads} d{self.dim} {mask}"
        window = f" window {self.left + 1}" if self.left else ""
        return f"b{self.batch} {self.queries}x{self.keys} {heads} d{self.dim}/{self.v_dim} {mask}{window}"


# One prompt, a tensor-parallel shard, images, cross-attention and windows: few tiles, or short ones.
PREFILLS = [
    Shape(1, 512, 512, 32, 8, 128, 128, True),
    Shape(1, 2048, 2048, 32, 8, 128, 128, True),
    Shape(1, 2048, 2048, 8, 1, 128, 128, True),
    Shape(1, 128, 32768, 32, 8, 128, 128, True),
    Shape(8, 1, 8192, 32, 8, 128, 128, False),
    Shape(64, 197, 197, 12, 12, 64, 64, False),
    Shape(2, 4096, 77, 10, 10, 64, 64, False),
    Shape(1, 4608, 4608, 24, 24, 128, 128, False),
    Shape(1, 4096, 4096, 16, 16, 192, 128, True),
    Shape(1, 8192, 8192, 64, 8, 64, 64, True, 127),
    Shape(1, 16384, 16384, 32, 8, 128, 128, True, 4095),
]
TRAININGS = [
    Shape(1, 4096, 4096, 32, 8, 128, 128, True),
    Shape(1, 8192, 8192, 8, 1, 128, 128, True),
    Shape(1, 4096, 4096, 28, 4, 128, 128, True),
    Shape(64, 197, 197, 12, 12, 64, 64, False),
    Shape(2, 4096, 512, 24, 24, 128, 128, False),
    Shape(2, 4096, 4096, 16, 16, 192, 128, True),
    Shape(2, 4096, 4096, 8, 8, 256, 256, True),
]


def published(*dims: int) -> Iterator[Shape]:
    """16,384 tokens at a hidden size of 2048, and one layer of Llama 3."""
    for dim in dims:
        for causal in (False, True):
            for length in (1024, 4096, 16384):
                yield Shape(16384 // length, length, length, 2048 // dim, 2048 // dim, dim, dim, causal)
    yield Shape(2, 8192, 8192, 32, 8, 128, 128, True)


def one_head(q: Tensor, k: Tensor, v: Tensor, causal: bool, left: int | None = None) -> Tensor:
    """The reference, from [S, D] tensors. The last query lines up with the last key."""
    keys = torch.arange(len(k), device="cuda")
    behind = torch.arange(len(k) - len(q), len(k), device="cuda")[:, None] - keys
    hidden = (behind < 0) & causal | (behind > (len(k) if left is None else left))
    scores = q.float() @ k.float().T * q.shape[-1] ** -0.5
    return scores.masked_fill(hidden, -torch.inf).softmax(-1) @ v.float()


def first_head(x: Tensor) -> Tensor:
    return x[0, :, 0]


def cudnn(inputs: Sequence[Tensor], causal: bool) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in inputs)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])
    return out.transpose(1, 2)


def forward(suite: str, shape: Shape) -> Contest:
    inputs = tuple(x.to(FP8) for x in shape.inputs()) if suite == "attn_fp8" else shape.inputs()
    x, causal, left = rotated(*inputs) if suite == "attn_models" else [inputs], shape.causal, shape.left
    # cuDNN has no window here, and lines a causal mask up with the first key. FA3 splits keys only at D = 128.
    has_cudnn = suite != "attn_fp8" and not left and (shape.queries == shape.keys or not causal)
    more = dict(window_size=(left or -1, -1), num_splits=int(shape.dim != 128)) if suite == "attn_models" else {}
    calls = dict(
        cudnn=(lambda i: cudnn(x[i], causal)) if has_cudnn else None,
        fa3=fa3 and (lambda i: fa3.flash_attn_func(*x[i], causal=causal, **more)),
        ours=lambda i: bridge.attention(*x[i], causal=causal, window=(left, None))[0],
    )
    q, k, v = map(first_head, inputs)
    return Contest(suite, shape.name(suite), calls, len(x), one_head(q, k, v, causal, left), first_head)


def dq_of(attend: Callable[..., Tensor], inputs: Sequence[Tensor], dout: Tensor) -> Contestant:
    """Runs the forward pass once, in the first call."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    outputs: list[Tensor] = []

    def call(_: int) -> Tensor:
        if not outputs:
            outputs.append(attend(*leaves))
        return torch.autograd.grad(outputs[0], leaves, dout, retain_graph=True)[0]

    return call


def backward(suite: str, shape: Shape) -> Contest:
    inputs, causal = shape.inputs(), shape.causal
    out, lse = bridge.attention(*inputs, causal=causal)
    dout = torch.randn_like(out)
    calls = dict(
        cudnn=dq_of(lambda *x: cudnn(x, causal), inputs, dout),
        fa3=fa3 and dq_of(lambda *x: fa3.flash_attn_func(*x, causal=causal), inputs, dout),
        ours=lambda _: bridge.attention_backward(dout, *inputs, out, lse, causal=causal)[0],
    )
    *heads, head_dout = (first_head(x).float() for x in (*inputs, dout))
    expected = dq_of(lambda q, k, v: one_head(q, k, v, causal), heads, head_dout)(0)
    return Contest(suite, shape.name(suite), calls, 1, expected, first_head)


SUITES = dict(
    attn_fwd=lambda: (forward("attn_fwd", shape) for shape in published(64, 128, 256)),
    attn_models=lambda: (forward("attn_models", shape) for shape in PREFILLS),
    attn_fp8=lambda: (forward("attn_fp8", shape) for shape in published(128, 256)),
    attn_bwd=lambda: (backward("attn_bwd", shape) for shape in published(64, 128)),
    bwd_models=lambda: (backward("bwd_models", shape) for shape in TRAININGS),
)
