"""Times each kind of quantisation of a 512 MiB BF16 matrix, against an element-wise pass over it."""

import functools
from collections.abc import Callable

import bridge
import torch
from stopwatch import race
from support import ON_GPU, randn

ROWS, COLS = 32768, 8192
# The block, whether the result is transposed, and how often x must be read.
KINDS = {
    "1 x 128": ((1, 128), False, 1),
    "128 x 128": ((128, 128), False, 1),
    "128 x 1, transposed": ((128, 1), True, 1),
    "per row": ((1, 0), False, 1),
    "per tensor": ((0, 0), False, 2),
}


def main() -> None:
    if not ON_GPU:
        print("skipped: it needs a Hopper GPU")
        return
    torch.manual_seed(0)
    x = randn(ROWS, COLS, dtype=torch.bfloat16)
    copied, q = torch.empty_like(x), torch.empty_like(x, dtype=torch.float8_e4m3fn)
    calls: dict[str, Callable[[], object]] = {"copy": lambda: torch.neg(x, out=copied)}
    moved = {"copy": 2 * x.nbytes}
    for name, (block, transposed, reads) in KINDS.items():
        out, scale = q.view(COLS, ROWS).mT if transposed else q, bridge.empty_scale(x, block)
        calls[name] = functools.partial(bridge.quantize, x, block, out=out, out_scale=scale)
        moved[name] = reads * x.nbytes + q.nbytes + scale.nbytes
    times = race(calls, calls=8)

    print(f"{torch.cuda.get_device_name()}: {ROWS} x {COLS}")
    rates = {name: moved[name] / taken * 1e-6 for name, taken in times.items()}
    for name, rate in rates.items():
        print(f"{name:20} {times[name]:6.1f} us {rate:5.2f} TB/s {rate / rates['copy']:5.0%} of the copy's rate")


if __name__ == "__main__":
    main()
