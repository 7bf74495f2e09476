"""PyTorch tensors into the kernels' C interface, with no copy. CPU tensors run on the simulator.

The libraries come from KITTENS_BUILD_DIR, by default the repository's build/.
"""

import ctypes
import functools
import os
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

_INVALID_ARGUMENT, _NO_DEVICE = 1, 2
_MAX_RANK = 5
_TYPES = {torch.float32: 1, torch.bfloat16: 2, torch.float16: 3, torch.float8_e4m3fn: 4, torch.float8_e5m2: 5}


class _Tensor(ctypes.Structure):
    _fields_: ClassVar = [
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("extents", ctypes.c_int64 * _MAX_RANK),
        ("strides", ctypes.c_int64 * _MAX_RANK),
    ]


def _fields(*tensors: str) -> list[tuple[str, Any]]:
    head = [("size", ctypes.c_size_t), ("stream", ctypes.c_void_p), ("max_sms", ctypes.c_int64)]
    return [*head, *((name, _Tensor) for name in tensors)]


class _GemmArguments(ctypes.Structure):
    _fields_: ClassVar = _fields("a", "b", "d", "a_scale", "b_scale")


class _AttentionArguments(ctypes.Structure):
    _fields_: ClassVar = [*_fields("q", "k", "v", "o", "lse"), ("causal", ctypes.c_int32), ("scale", ctypes.c_float)]


@functools.cache
def _library(on_gpu: bool) -> ctypes.CDLL:
    folder = Path(os.environ.get("KITTENS_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
    library = ctypes.CDLL(str(folder.resolve() / ("libkittens.so" if on_gpu else "libkittens_sim.so")))
    library.kittens_last_error.restype = ctypes.c_char_p
    return library


def _describe(name: str, tensor: Tensor | None) -> _Tensor:
    if tensor is None:
        return _Tensor()
    if tensor.dtype not in _TYPES:
        raise ValueError(f"{name}: the type is {tensor.dtype}; it must be one of {', '.join(map(str, _TYPES))}")
    shape, strides = tuple(tensor.shape[:_MAX_RANK]), tensor.stride()[:_MAX_RANK]
    return _Tensor(tensor.data_ptr(), _TYPES[tensor.dtype], tensor.dim(), shape, strides)


def _call(function: str, arguments: ctypes.Structure, tensors: dict[str, Tensor | None]) -> None:
    """Runs on the GPU if any tensor is there, so that one left on the CPU is refused by name."""
    on_gpu = any(tensor is not None and tensor.is_cuda for tensor in tensors.values())
    arguments.size = ctypes.sizeof(arguments)
    arguments.stream = torch.cuda.current_stream().cuda_stream if on_gpu else None
    for name, tensor in tensors.items():
        setattr(arguments, name, _describe(name, tensor))
    library = _library(on_gpu)
    if code := getattr(library, function)(ctypes.byref(arguments)):
        error = ValueError if code in (_INVALID_ARGUMENT, _NO_DEVICE) else RuntimeError
        raise error(library.kittens_last_error().decode())


def gemm(
    a: Tensor,
    b: Tensor,
    *,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    fast_accum: bool = False,
    out: Tensor | None = None,
    max_sms: int = 0,
) -> Tensor:
    if fast_accum:
        raise ValueError("fast_accum: it is True; block scales need the sums in FP32 after every 128 of K")
    if out is None:
        out = a.new_empty((*a.shape[-2:-1], *b.shape[-2:-1]), dtype=torch.bfloat16)
    tensors = {"a": a, "b": b, "d": out, "a_scale": a_scale, "b_scale": b_scale}
    _call("kittens_gemm", _GemmArguments(max_sms=max_sms), tensors)
    return out


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    out: Tensor | None = None,
    max_sms: int = 0,
) -> tuple[Tensor, Tensor]:
    if scale is not None and ctypes.c_float(scale).value == 0:  # in C, 0 asks for the default
        raise ValueError(f"scale: it is {scale}; it must be positive, from 1e-30 to 1e30")
    if out is None:
        out = q.new_empty(q.shape)
    lse = q.new_empty((*q.shape[:1], *q.shape[2:3], *q.shape[1:2]), dtype=torch.float32)
    arguments = _AttentionArguments(max_sms=max_sms, causal=causal, scale=scale or 0)
    _call("kittens_attention", arguments, {"q": q, "k": k, "v": v, "o": out, "lse": lse})
    return out, lse
