"""Times uneven lengths, a window, ALiBi and the deterministic backward pass, each against attention's plain call.

All are BF16 at D = 128. The inputs are far larger than L2.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import bridge
import torch
from stopwatch import race
from support import ON_GPU, randn

HEADS, DIM = 16, 128
UNEVEN = (1800, 256, 8192, 700, 3100, 5000, 400, 1200, 6500, 2300, 320, 3000)  # 32,768 tokens, as in the even batch
EVEN, LONG, WINDOW = 4096, 16384, 1024


def pairs(length: int, causal: bool) -> int:
    return length * (length + 1) // 2 if causal else length * length


def contestants() -> dict[str, tuple[Callable[[], object], int]]:
    """Each call, and the pairs of a query and a key that it sees in one head; one counts 2.5 times in backward."""
    tokens = sum(UNEVEN)
    q, k, v, out = (randn(tokens, HEADS, DIM, dtype=torch.bfloat16) for _ in range(4))
    starts = q.new_tensor([0, *itertools.accumulate(UNEVEN)], dtype=torch.int32)
    slopes = 2 ** (-8 / HEADS * torch.arange(1, HEADS + 1, device=q.device))

    def dense(length: int, **options: Any) -> Callable[[], object]:
        *inputs, result = (x.view(-1, length, HEADS, DIM) for x in (q, k, v, out))
        return functools.partial(bridge.attention, *inputs, out=result, **options)

    def backward(causal: bool, deterministic: bool) -> Callable[[], object]:
        qs, ks, vs = (x.view(-1, EVEN, HEADS, DIM) for x in (q, k, v))
        saved, dout = bridge.attention(qs, ks, vs, causal=causal), torch.randn_like(qs)
        return lambda: bridge.attention_backward(dout, qs, ks, vs, *saved, causal=causal, deterministic=deterministic)

    calls: dict[str, tuple[Callable[[], object], int]] = {}
    packed = functools.partial(bridge.attention, q, k, v, out=out, cu_seqlens_q=starts, cu_seqlens_k=starts)
    for mask, causal in (("full", False), ("causal", True)):
        calls[f"{mask}, {EVEN}"] = dense(EVEN, causal=causal), tokens // EVEN * pairs(EVEN, causal)
        calls[f"{mask}, uneven"] = functools.partial(packed, causal=causal), sum(pairs(n, causal) for n in UNEVEN)
        for name, deterministic in (("backward", False), ("deterministic", True)):
            calls[f"{mask}, {name}"] = backward(causal, deterministic), calls[f"{mask}, {EVEN}"][1] * 5 // 2
    calls[f"ALiBi, {EVEN}"] = dense(EVEN, causal=True, alibi_slopes=slopes), calls[f"causal, {EVEN}"][1]
    calls[f"causal, {LONG}"] = dense(LONG, causal=True), tokens // LONG * pairs(LONG, True)
    in_window = pairs(LONG, True) - pairs(LONG - WINDOW, True)
    calls[f"window, {LONG}"] = dense(LONG, window=(WINDOW - 1, 0)), tokens // LONG * in_window
    return calls


def main() -> None:
    if not ON_GPU:
        print("skipped: it needs a Hopper GPU")
        return
    torch.manual_seed(0)
    calls = contestants()
    times = race({name: run for name, (run, _) in calls.items()})
    rates = {name: 4 * DIM * HEADS * work / times[name] * 1e-6 for name, (_, work) in calls.items()}

    print(f"{torch.cuda.get_device_name()}: {sum(UNEVEN)} tokens, {HEADS} heads, D {DIM}")
    for name, taken in times.items():
        print(f"{name:21} {taken:7.1f} us {rates[name]:5.0f} TFLOP/s")
    for mask in ("full", "causal"):
        share = rates[f"{mask}, uneven"] / rates[f"{mask}, {EVEN}"]
        print(f"Lengths {min(UNEVEN)} to {max(UNEVEN)}, {mask}: {share:.2f} of the rate at {EVEN}")
        cost = times[f"{mask}, deterministic"] / times[f"{mask}, backward"]
        print(f"Deterministic backward, {mask}: {cost:.2f} of the usual time")
    print(f"A window of {WINDOW}: {times[f'window, {LONG}'] / times[f'causal, {LONG}']:.3f} of the causal time")
    print(f"ALiBi: {rates[f'ALiBi, {EVEN}'] / rates[f'causal, {EVEN}']:.2f} of the causal rate")


if __name__ == "__main__":
    main()
