"""Operands, exact products and error bounds for the GEMM tests."""

from collections.abc import Sequence

import torch
from support import DEVICE, ON_GPU, assert_within, randn, unit_roundoff
from torch import Tensor
from torch.nn.functional import pad

FP8, E5M2, BLOCK = torch.float8_e4m3fn, torch.float8_e5m2, 128
BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32
SHAPES = [(1, 136, 256), (70, 63, 144), (250, 504, 400)]
if ON_GPU:
    SHAPES += [(16, 7168, 2048), (128, 2112, 7168), (4096, 7168, 2048), (4001, 4104, 1552)]
# For the variants. The first shape has ragged tiles, and the second more tiles than the GPU has SMs.
VARIANT_SHAPES = [(70, 256, 272), (2100, 2304, 784)] if ON_GPU else [(70, 256, 272)]


def per_element(scale: Tensor, block_rows: int, shape: Sequence[int], block_cols: int = BLOCK) -> Tensor:
    return scale.repeat_interleave(block_rows, -2).repeat_interleave(block_cols, -1)[..., : shape[-2], : shape[-1]]


def quantise(x: Tensor, block_rows: int, block_cols: int = BLOCK, dtype: torch.dtype = FP8) -> tuple[Tensor, Tensor]:
    rows, cols = x.shape[-2:]
    padded = pad(x, (0, -cols % block_cols, 0, -rows % block_rows))
    amax = padded.unflatten(-1, (-1, block_cols)).unflatten(-3, (-1, block_rows)).abs().amax((-3, -1))
    # On a GPU, PyTorch would multiply by a Python number's reciprocal.
    scale = amax.clamp(min=1e-4) / torch.full_like(amax, torch.finfo(dtype).max)
    return (x / per_element(scale, block_rows, x.shape, block_cols)).to(dtype), scale


def operands(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    (a, a_scale), (b, b_scale) = quantise(a, 1), quantise(b, BLOCK)
    return {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}


def normal_operands(m: int, n: int, k: int) -> dict[str, Tensor]:
    return operands(randn(m, k), randn(n, k))


def unscaled(x: Tensor, scale: Tensor | None) -> Tensor:
    """Along each axis, the scale has one entry, one for each element, or one for each 128."""
    if scale is None:
        return x.double()
    for axis in (-2, -1):
        if scale.dim() > 1 and scale.shape[axis] not in (1, x.shape[axis]):
            scale = scale.repeat_interleave(BLOCK, axis).narrow(axis, 0, x.shape[axis])
    return x.double() * scale


def dequantised(
    a: Tensor, b: Tensor, a_scale: Tensor | None = None, b_scale: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return unscaled(a, a_scale), unscaled(b, b_scale)


def fp8_product(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Within a block of K, the tensor cores lose under 2^-13 of the largest addend for each of 128 products and 8
    running sums. No addend is larger than the block's positive products together, or its negative ones."""
    blocks = zip(a.split(BLOCK, 1), b.split(BLOCK, 1), strict=True)
    peaks = (a.abs() @ b.abs().T + sum((left @ right.T).abs() for left, right in blocks)) / 2
    return a @ b.T, peaks * ((BLOCK + 8) * 2**-13 + (a.shape[1] / BLOCK + 3) * 2**-24)


def check_rounded(d: Tensor, expected: Tensor, bound: Tensor) -> None:
    least_step = torch.finfo(d.dtype).tiny * torch.finfo(d.dtype).eps
    assert_within(d.float(), expected, bound + unit_roundoff(d.dtype) * (expected.abs() + bound) + least_step / 2)


def check(d: Tensor, given: dict[str, Tensor]) -> None:
    expected, summing = fp8_product(*dequantised(**given))
    check_rounded(d, expected, summing)
    # That is the worst case. As a whole, the result should be little worse than the rounded truth.
    assert (d.double() - expected).norm() <= 2 * (expected.to(d.dtype).double() - expected).norm()


def integers(shape: Sequence[int], low: int, high: int) -> Tensor:
    return torch.randint(low, high + 1, shape, device=DEVICE).float()


def exact_operands(
    a_shape: Sequence[int],
    b_shape: Sequence[int],
    scales: str | None = "block",
    a_type: torch.dtype = FP8,
    b_type: torch.dtype | None = None,
) -> dict[str, Tensor]:
    """Small integers times powers of two, whose sums fit the tensor cores' 13 bits even with fast_accum."""
    given = {"a": (integers(a_shape, -3, 3) / 16).to(a_type), "b": integers(b_shape, -3, 3).to(b_type or a_type)}
    if scales is None or a_type.itemsize == 2:
        return given
    steps = -(-a_shape[-1] // BLOCK)
    shapes = {
        "tensor": ((1,), ()),
        "rows": ((*a_shape[:-1], 1), (*b_shape[:-1], 1)),
        "block": ((*a_shape[:-1], steps), (*b_shape[:-2], -(-b_shape[-2] // BLOCK), steps)),
        "fine": ((*a_shape[:-1], steps), (*b_shape[:-1], steps)),
    }[scales]
    return {**given, "a_scale": integers(shapes[0], 1, 7) / 8, "b_scale": integers(shapes[1], 1, 7) / 8}


def product(given: dict[str, Tensor]) -> Tensor:
    a, b = dequantised(**given)
    return a @ b.mT


def assert_exact(d: Tensor, expected: Tensor) -> None:
    rounded = expected.float().to(d.dtype).double()
    assert_within(d, rounded, torch.zeros_like(rounded))
