"""One row of a table: the contestants for a shape, and the inputs that suites share."""

import dataclasses
import importlib
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn
COLD_BYTES = 150e6  # three times an H100's L2

Contestant = Callable[[int], Tensor]
absent: list[str] = []


def _peer(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        absent.append(module)
        return None


deep_gemm, fa3, flash_mla, marlin = map(_peer, ("deep_gemm", "flash_attn_interface", "flash_mla", "marlin"))


@dataclasses.dataclass
class Contest:
    suite: str
    shape: str
    calls: dict[str, Contestant | None]  # None for a peer that is absent
    copies: int
    expected: Tensor | None  # in FP32, for copy 0
    part: Callable[[Tensor], Tensor] = lambda result: result  # what `expected` covers of a result


def randn(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=BF16)


def ints(values: Iterable[int]) -> Tensor:
    return torch.tensor(list(values), device="cuda", dtype=torch.int32)


def offsets_of(counts: Iterable[int]) -> Tensor:
    return ints([0, *itertools.accumulate(counts)])


def copies_for(input_bytes: int) -> int:
    return min(64, math.ceil(COLD_BYTES / input_bytes))


def rotated(*tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Enough copies that no call finds its inputs in L2."""
    copies = copies_for(sum(tensor.nbytes for tensor in tensors))
    return [tensors] + [tuple(tensor.clone() for tensor in tensors) for _ in range(copies - 1)]


def quantized(x: Tensor, block_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """e4m3 values, a scale for each block of `block_rows` by 128, and the FP32 values that they stand for."""
    *lead, rows, cols = x.shape
    padded = pad(x.float(), (0, -cols % 128, 0, -rows % block_rows))
    blocks = padded.view(*lead, -1, block_rows, padded.shape[-1] // 128, 128)
    scale = blocks.abs().amax((-3, -1), keepdim=True).clamp(1e-4) / 448
    codes = (blocks / scale).to(FP8)
    narrow, wide = (each.view(padded.shape)[..., :rows, :cols].contiguous() for each in (codes, codes.float() * scale))
    return narrow, scale.squeeze(-1).squeeze(-2), wide


def column_major(scale: Tensor) -> Tensor:
    """The layout of activations' scales that every contestant reads without a copy."""
    rows = scale.shape[-2]
    return pad(scale.mT, (0, -rows % 4)).contiguous().mT[..., :rows, :]
