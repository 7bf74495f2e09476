"""Times an expert layer with SwiGLU and requantisation fused into its first GEMM, against the unfused sequence.

The weights are far larger than L2.
"""

from collections.abc import Callable

import torch
from expert_layer import ExpertLayer
from stopwatch import race
from support import ON_GPU


def main() -> None:
    if not ON_GPU:
        print("skipped: it needs a Hopper GPU")
        return
    torch.manual_seed(0)
    layer = ExpertLayer()
    unfused = layer.unfused().float()
    layer.y.fill_(torch.nan)
    difference = float((layer.fused().float() - unfused).norm() / unfused.norm())
    # Each rounds the intermediate values to e4m3, which alone costs under 3%.
    if not difference < 0.05:
        raise SystemExit(f"the two results differ by {difference:.1%}")

    contestants: dict[str, Callable[[], object]] = {
        "fused layer": layer.fused,
        "unfused layer": layer.unfused,
        "up GEMM, fused": layer.project_up_fused,
        "up GEMM, to BF16": layer.project_up,
        "down GEMM": layer.project_down,
    }
    times = race(contestants)

    print(f"{torch.cuda.get_device_name()}: {len(layer.down)} experts, {len(layer.x)} rows")
    for name, taken in times.items():
        print(f"{name:17} {taken:7.1f} us")
    fused = times["fused layer"]
    print(f"Fused: {layer.flops() / fused * 1e-6:.0f} TFLOP/s, {times['unfused layer'] / fused:.2f} times as fast")
    print(f"The results differ by {difference:.1%}. The unfused SwiGLU is PyTorch's two eager kernels.")


if __name__ == "__main__":
    main()
