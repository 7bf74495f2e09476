"""Times GEMM and attention beside cuBLASLt and cuDNN, as PyTorch calls them, and can draw the README's chart."""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import bridge
import chart
import torch
from stopwatch import race
from support import ON_GPU, randn
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn
COLD_BYTES = 150e6  # three times L2
REPLAY_FLOPS = 2.5e12  # about 3 ms
TOKENS, HIDDEN = 16384, 2048


class Contest(NamedTuple):
    name: str
    peer: str
    flops: float
    ours: Callable[[], Tensor]
    theirs: Callable[[], Tensor]


def cold_operands(m: int, n: int, k: int, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
    """Equal pairs at different addresses, in turn, so that no call finds its inputs in L2."""
    a, b = randn(m, k, dtype=dtype), randn(n, k, dtype=dtype)
    return itertools.cycle([(a.clone(), b.clone()) for _ in range(math.ceil(COLD_BYTES / (a.nbytes + b.nbytes)))])


def block_scaled_gemm(m: int, n: int, k: int) -> Contest:
    operands = cold_operands(m, n, k, E4M3)
    a_scale, b_scale = randn(k // 128, m).sigmoid().T, randn(n // 128, k // 128).sigmoid()

    def theirs() -> Tensor:
        a, b = next(operands)
        return torch._scaled_mm(a, b.T, a_scale, b_scale.T, out_dtype=BF16)

    def ours() -> Tensor:
        return bridge.gemm(*next(operands), a_scale=a_scale, b_scale=b_scale)

    return Contest(f"Block-scaled FP8 GEMM, {m} x {n} x {k}", "cuBLASLt", 2 * m * n * k, ours, theirs)


def bf16_gemm(m: int, n: int, k: int) -> Contest:
    operands = cold_operands(m, n, k, BF16)
    ours, theirs = (lambda: bridge.gemm(*next(operands))), (lambda: torch.nn.functional.linear(*next(operands)))
    return Contest(f"BF16 GEMM, {m} x {n} x {k}", "cuBLAS", 2 * m * n * k, ours, theirs)


def cudnn_attention(inputs: list[Tensor], causal: bool) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in inputs)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(1, 2)


def attention(length: int, dim: int, causal: bool, backward: bool = False) -> Contest:
    q, k, v, dout = (randn(TOKENS // length, length, HIDDEN // dim, dim, dtype=BF16) for _ in range(4))
    shape = f"D {dim}, {'causal' if causal else 'full'}, length {length}"
    flops = 4 * TOKENS * length * HIDDEN / (2 if causal else 1)
    if not backward:
        return Contest(
            f"Attention, {shape}",
            "cuDNN",
            flops,
            lambda: bridge.attention(q, k, v, causal=causal)[0],
            lambda: cudnn_attention([q, k, v], causal),
        )
    leaves = [x.detach().requires_grad_() for x in (q, k, v)]
    saved, out = bridge.attention(q, k, v, causal=causal), cudnn_attention(leaves, causal)
    return Contest(
        f"Attention backward, {shape}",
        "cuDNN",
        2.5 * flops,
        lambda: bridge.attention_backward(dout, q, k, v, *saved, causal=causal)[0],
        lambda: torch.autograd.grad(out, leaves, dout, retain_graph=True)[0],
    )


def contests() -> Iterator[Contest]:
    for n, k in ((4096, 7168), (7168, 16384), (24576, 1536)):
        yield block_scaled_gemm(4096, n, k)
    yield bf16_gemm(4096, 4096, 4096)
    yield bf16_gemm(4096, 28672, 4096)
    for length in (1024, 4096, 16384):
        yield attention(length, 128, causal=True)
    for dim in (64, 256):
        yield attention(4096, dim, causal=False)
    yield attention(4096, 128, causal=True, backward=True)
    yield attention(4096, 64, causal=False, backward=True)


def measure(contest: Contest) -> chart.Result:
    expected = contest.theirs().float()
    difference = float((contest.ours().float() - expected).norm() / expected.norm())
    # Each side rounds to BF16, which alone costs 0.2%.
    if not difference < 0.01:
        raise SystemExit(f"{contest.name}: the two results differ by {difference:.1%}")
    times = race({"ours": contest.ours, "theirs": contest.theirs}, math.ceil(REPLAY_FLOPS / contest.flops))
    ours, theirs = (contest.flops / times[name] * 1e-6 for name in ("ours", "theirs"))
    print(f"{contest.name:48} {ours:5.0f} TFLOP/s, {ours / theirs:.2f}x {contest.peer} at {theirs:.0f}", flush=True)
    return chart.Result(contest.name, contest.peer, ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    if not ON_GPU:
        print("skipped: it needs a Hopper GPU")
        return
    torch.manual_seed(0)
    title = f"TFLOP/s on an {torch.cuda.get_device_name()}, timed in one run"
    print(title)
    with torch.cuda.stream(torch.cuda.Stream()):
        results = [measure(contest) for contest in contests()]
    if arguments.chart:
        arguments.chart.write_text(chart.svg(title, results))


if __name__ == "__main__":
    main()
