"""Attention's gradients against PyTorch in float64, and a training run against PyTorch's own attention."""

import copy
import itertools

import bridge
import pytest
import torch
from support import DEVICE, ON_GPU, nans, randn
from torch import nn
from torch.nn import functional

# B, Sq, Sk, H, Hk
SHAPE = (2, 1000, 1200, 8, 2) if ON_GPU else (1, 130, 150, 2, 1)


def inputs(dim, dtype=torch.bfloat16, shape=SHAPE):
    """dout, q, k and v."""
    batch, queries, keys, heads, kv_heads = shape
    return [randn(batch, *size, dim, dtype=dtype) for size in [(queries, heads)] * 2 + [(keys, kv_heads)] * 2]


def plain_attention(q, k, v, sinks=None, *, causal=False, window=(None, None), softcap=None, alibi_slopes=None):
    """Every step in the inputs' own type."""
    q, k, v = (x.transpose(1, 2).repeat_interleave(q.shape[2] // x.shape[2], 1) for x in (q, k, v))
    scores = q @ k.mT * q.shape[-1] ** -0.5
    queries, keys = scores.shape[-2:]
    ahead = torch.arange(keys, device=DEVICE) - torch.arange(keys - queries, keys, device=DEVICE)[:, None]
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    if alibi_slopes is not None:
        scores = scores - (alibi_slopes[:, None, None] * ahead.abs()).to(q.dtype)
    left, right = (queries + keys if side is None else side for side in window)
    scores = scores.masked_fill((ahead < -left) | (ahead > (0 if causal else right)), -torch.inf)
    # With no sink, one that takes weight only from rows that see no key keeps those rows finite.
    sink = q.new_full((q.shape[1],), -6e4) if sinks is None else sinks
    scores = torch.cat([scores, sink[:, None, None].expand(*scores.shape[:-1], 1)], -1)
    return (scores.softmax(-1)[..., :-1] @ v).transpose(1, 2)


def pytorch_gradients(dtype, dout, *leaves, **options):
    leaves = [x.detach().to(dtype).requires_grad_() for x in leaves]
    return torch.autograd.grad(plain_attention(*leaves, **options), leaves, dout.to(dtype))


def our_gradients(dout, q, k, v, *, deterministic=False, dsinks=None, **options):
    saved = bridge.attention(q, k, v, **options)
    room = {name: nans(*x.shape, dtype=x.dtype) for name, x in (("dq", q), ("dk", k), ("dv", v))}
    return bridge.attention_backward(
        dout, q, k, v, *saved, deterministic=deterministic, dsinks=dsinks, **room, **options
    )


def assert_at_most_twice_pytorchs_error(ours, dout, *leaves, **options):
    exact, plain = (pytorch_gradients(dtype, dout, *leaves, **options) for dtype in (torch.float64, dout.dtype))
    for name, mine, theirs, true in zip(("dq", "dk", "dv", "dsinks"), ours, plain, exact, strict=False):
        my_error, their_error = ((x.double() - true).abs() for x in (mine, theirs))
        assert my_error.max() <= 2 * their_error.max(), name
        assert my_error.mean() <= 2 * their_error.mean(), name


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
@pytest.mark.parametrize("dim", [64, 96, 128, 192, 256])
def test_largest_error_is_at_most_twice_pytorchs(dim, dtype, causal):
    given = inputs(dim, dtype)
    assert_at_most_twice_pytorchs_error(our_gradients(*given, causal=causal), *given, causal=causal)


@pytest.mark.parametrize("deterministic", [False, True])
def test_peaked_rows_in_a_window(deterministic):
    dout, q, k, v = inputs(128)
    given, window = (dout, 3 * q, 2 * k, v), (100, 20)
    ours = our_gradients(*given, window=window, deterministic=deterministic)
    assert_at_most_twice_pytorchs_error(ours, *given, window=window)


def test_soft_cap_alibi_and_sinks():
    given, heads = inputs(64, shape=(*SHAPE[:3], 8, 2)), 8
    sinks, dsinks = randn(heads, dtype=torch.bfloat16).float() + 2, nans(heads, dtype=torch.float32)
    options = {"causal": True, "softcap": 3.0, "alibi_slopes": 0.5 ** torch.arange(1, heads + 1, device=DEVICE)}
    ours = our_gradients(*given, sinks=sinks, dsinks=dsinks, **options)
    assert_at_most_twice_pytorchs_error((*ours, dsinks), *given, sinks, **options)


def test_gradients_through_a_merge_and_its_lse():
    """The keys are attended to in two parts, and the loss also has a z-loss on the merged LSE."""
    dout, q, k, v = inputs(64)
    parts = list(zip(k.tensor_split([50], 1), v.tensor_split([50], 1), strict=True))
    outs, lses = (torch.stack(x) for x in zip(*(bridge.attention(q, *kv) for kv in parts), strict=True))
    dlse = 2 * bridge.merge_attention(outs, lses)[1]
    douts, dlses = bridge.merge_attention_backward(dout, outs, lses, dlse=dlse)
    dq, dk, dv = zip(
        *(bridge.attention_backward(douts[i], q, *kv, outs[i], lses[i], dlse=dlses[i]) for i, kv in enumerate(parts)),
        strict=True,
    )
    leaves = [x.double().requires_grad_() for x in (q, k, v)]
    scores = torch.einsum("bqhd,bkhd->bhqk", leaves[0], leaves[1].repeat_interleave(q.shape[2] // k.shape[2], 2)) / 8
    loss = (plain_attention(*leaves) * dout).sum() + scores.logsumexp(-1).square().sum()
    ours = (dq[0].double() + dq[1].double(), torch.cat(dk, 1), torch.cat(dv, 1))
    for mine, true in zip(ours, torch.autograd.grad(loss, leaves), strict=True):
        assert ((mine - true).norm(dim=-1) / true.norm(dim=-1)).max() < 0.01


def test_packed_sequences_give_the_bits_of_separate_calls():
    queries, keys = [0, 140, 9, 30], [20, 200, 2, 0]
    dout, q, k, v = (x[0] for x in inputs(64, shape=(1, sum(queries), sum(keys), 2, 1)))
    starts = {
        name: torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=DEVICE)
        for name, lengths in (("cu_seqlens_q", queries), ("cu_seqlens_k", keys))
    }
    out, lse = bridge.attention(q, k, v, causal=True, **starts)
    packed = bridge.attention_backward(dout, q, k, v, out, lse, causal=True, deterministic=True, **starts)
    pieces = (dout.split(queries), q.split(queries), k.split(keys), v.split(keys), out.split(queries))
    separate = [
        bridge.attention_backward(*(x[None] for x in each), causal=True, deterministic=True)
        for each in zip(*pieces, lse.split(queries, 1), strict=True)
    ]
    for together, apart in zip(packed, zip(*separate, strict=True), strict=True):
        assert torch.equal(together, torch.cat(apart, 1)[0])


@pytest.mark.needs_gpu
@pytest.mark.parametrize("dim", [64, 128, 256])
def test_deterministic_mode_gives_the_same_bits(dim):
    given = inputs(dim, shape=(2, 4096, 4096, 8, 2))
    saved = bridge.attention(*given[1:], causal=True)
    first = bridge.attention_backward(*given, *saved, causal=True, deterministic=True)
    for run in range(20):
        again = bridge.attention_backward(*given, *saved, causal=True, deterministic=True, max_sms=run % 3 * 50)
        assert all(map(torch.equal, first, again))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("dout", lambda x: x.float(), "the type is fp32; it must be bf16"),
        ("lse", lambda x: x[..., 1:], "the length is 8; it must be 9"),
    ],
)
def test_refusals_name_the_argument_and_write_nothing(name, spoil, message):
    given = dict(zip(("dout", "q", "k", "v"), inputs(64, shape=(1, 9, 20, 2, 1)), strict=True))
    given["out"], given["lse"] = bridge.attention(given["q"], given["k"], given["v"])
    given[name], dq = spoil(given[name]), nans(1, 9, 2, 64)
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        bridge.attention_backward(**given, dq=dq)
    assert dq.isnan().all()


class CausalAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v):
        out, lse = bridge.attention(q, k, v, causal=True)
        ctx.save_for_backward(q, k, v, out, lse)
        return out

    @staticmethod
    def backward(ctx, dout):
        return bridge.attention_backward(dout, *ctx.saved_tensors, causal=True, deterministic=True)


def pytorch_attention(*qkv):
    q, k, v = (x.transpose(1, 2) for x in qkv)
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)


class Transformer(nn.Module):
    """Two query heads of 64 share a KV head. Only attention is in BF16."""

    def __init__(self, symbols, length, layers, width=128):
        super().__init__()
        self.symbols, self.places = nn.Embedding(symbols, width), nn.Embedding(length, width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, symbols))
        self.layers = nn.ModuleList(
            nn.ModuleList(
                [
                    nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * 64)),
                    nn.Linear(2 * 64, width),
                    nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)),
                ]
            )
            for _ in range(layers)
        )

    def forward(self, tokens, attend):
        x = self.symbols(tokens) + self.places.weight
        for project, mix, feed in self.layers:
            q, k, v = project(x).bfloat16().unflatten(-1, (4, 64)).split([2, 1, 1], -2)
            x = x + mix(attend(q, k, v).flatten(-2).float())
            x = x + feed(x)
        return self.head(x)


def test_a_transformer_trains_as_on_pytorchs_attention():
    """It learns to name the symbol three places back, which only attention can see."""
    lag = 3
    symbols, batch, length, layers, steps, rate = (16, 16, 160, 2, 200, 2e-3) if ON_GPU else (8, 1, 32, 1, 70, 4e-3)
    start = Transformer(symbols, length, layers).to(DEVICE)
    batches = torch.randint(symbols, (steps, batch, length), device=DEVICE)

    def train(attend):
        model, losses = copy.deepcopy(start), []
        optimizer = torch.optim.Adam(model.parameters(), lr=rate)
        for tokens in batches:
            loss = functional.cross_entropy(model(tokens, attend)[:, lag:].flatten(0, 1), tokens[:, :-lag].flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).view(-1, 10).mean(1)

    ours, theirs = train(CausalAttention.apply), train(pytorch_attention)
    assert theirs[-1] < theirs[0] / 10
    assert (ours - theirs).abs().max() < 0.01 * theirs[0]
