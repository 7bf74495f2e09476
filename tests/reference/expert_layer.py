"""The experts of one mixture-of-experts layer in FP8, on rows that are already sorted by expert."""

import itertools

import bridge
import torch
from support import DEVICE
from torch import Tensor
from torch.nn.functional import silu

BLOCK = 128


def split_gate_and_up(both: Tensor) -> tuple[Tensor, Tensor]:
    """Columns alternate between 128 of gate and 128 of up. Each result is [rows, blocks, 128]."""
    pairs = both.unflatten(1, (-1, 2, BLOCK))
    return pairs[:, :, 0], pairs[:, :, 1]


def _random_fp8(shape: tuple[int, ...], deviation: float, block_rows: int) -> tuple[Tensor, Tensor]:
    values = torch.empty(shape, dtype=torch.bfloat16, device=DEVICE).normal_(std=deviation)
    return bridge.quantize(values, (block_rows, BLOCK))


class ExpertLayer:
    """Random inputs and weights, and room for every result. The default is DeepSeek-V3's, on one GPU of eight."""

    def __init__(self, experts: int = 32, rows: int = 200, hidden: int = 7168, intermediate: int = 2048) -> None:
        sizes = torch.randint(rows * 7 // 10, rows * 13 // 10 + 1, (experts,)).tolist()
        self.starts = [0, *itertools.accumulate(sizes)]
        self.offsets = torch.tensor(self.starts, dtype=torch.int32, device=DEVICE)
        total = self.starts[-1]
        self.x, self.x_scale = _random_fp8((total, hidden), 1, 1)
        self.gate_up, self.gate_up_scale = _random_fp8((experts, 2 * intermediate, hidden), hidden**-0.5, BLOCK)
        self.down, self.down_scale = _random_fp8((experts, hidden, intermediate), intermediate**-0.5, BLOCK)
        self.both = self.x.new_empty((total, 2 * intermediate), dtype=torch.bfloat16)
        self.h = self.x.new_empty((total, intermediate))
        self.h_scale = bridge.empty_scale(self.h)
        self.y = self.x.new_empty((total, hidden), dtype=torch.bfloat16)

    def flops(self) -> int:
        return int(6 * self.x.numel() * self.h.shape[1])

    def project_up(self) -> None:
        bridge.grouped_gemm(
            self.x, self.gate_up, a_scale=self.x_scale, b_scale=self.gate_up_scale, offsets=self.offsets, out=self.both
        )

    def project_up_fused(self) -> None:
        bridge.grouped_gemm(
            self.x,
            self.gate_up,
            a_scale=self.x_scale,
            b_scale=self.gate_up_scale,
            offsets=self.offsets,
            activation="swiglu",
            out=self.h,
            out_scale=self.h_scale,
        )

    def project_down(self) -> None:
        bridge.grouped_gemm(
            self.h, self.down, a_scale=self.h_scale, b_scale=self.down_scale, offsets=self.offsets, out=self.y
        )

    def fused(self) -> Tensor:
        self.project_up_fused()
        self.project_down()
        return self.y

    def unfused(self) -> Tensor:
        self.project_up()
        gate, up = split_gate_and_up(self.both)
        bridge.quantize((silu(gate) * up).flatten(1), out=self.h, out_scale=self.h_scale)
        self.project_down()
        return self.y
