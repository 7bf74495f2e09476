"""What the comparisons with PyTorch share."""

import torch
from torch import Tensor

ON_GPU = torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
DEVICE = "cuda" if ON_GPU else "cpu"


def randn(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, device=DEVICE).to(dtype)


def nans(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.full(shape, torch.nan, device=DEVICE, dtype=dtype)


def unit_roundoff(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps) / 2


def assert_within(actual: Tensor, expected: Tensor, bound: Tensor) -> None:
    """Checks each element against its own bound. A NaN fails, and equal infinities pass."""
    assert actual.shape == expected.shape
    wrong = ~(((actual.double() - expected).abs() <= bound) | (actual == expected))
    if wrong.any():
        at = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(wrong.sum())} of {wrong.numel()} elements are wrong; "
            f"{at} is {actual[at].item()}, not {expected[at].item()} +- {bound[at].item():.3g}"
        )
