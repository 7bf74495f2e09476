"""PyTorch tensors into the kernels' C interface, with no copy. CPU tensors run on the simulator.

The libraries come from KITTENS_BUILD_DIR, by default the repository's build/.
"""

import ctypes
import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

_INVALID_ARGUMENT, _NO_DEVICE = 1, 2
_MAX_RANK = 5
_BLOCK = 128
_MIN_AMAX = 1e-4
_TYPES = {
    torch.float32: 1,
    torch.bfloat16: 2,
    torch.float16: 3,
    torch.float8_e4m3fn: 4,
    torch.float8_e5m2: 5,
    torch.int32: 6,
    torch.uint8: 7,
}
_ACTIVATIONS = {None: 0, "gelu": 1, "silu": 2, "swiglu": 3}
_WEIGHT_FORMATS: dict[str | None, int] = {"int4": 1, "mxfp4": 2}
_SCALE_KINDS = {None: 0, "per_group": 1, "per_column": 2, "block": 3, "fine": 4}

_ATTENTION_TABLES = (
    *("alibi_slopes", "sinks", "cu_seqlens_q", "cu_seqlens_k", "page_table", "seq_lens"),
    *("q_descale", "k_descale", "v_descale"),
)
_APPEND_TENSORS = (
    *("page_table", "seq_lens", "cu_seqlens", "q", "q_out", "cos", "sin", "positions"),
    *("q_descale", "k_descale", "v_descale"),
)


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


def _integers(*names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_int32) for name in names]


class _PackedHeader(ctypes.Structure):
    _fields_: ClassVar = [
        ("magic", ctypes.c_char * 8),
        *_integers("version", "format", "scale_type", "rank", "groups", "n", "k", "scale_span", "has_zero"),
        ("reserved", ctypes.c_int32 * 5),
    ]


class _PackedWeights(ctypes.Structure):
    _fields_: ClassVar = [("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t), ("header", _PackedHeader)]


class _PackArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields("codes", "scale", "zero"),
        ("packed", ctypes.POINTER(_PackedWeights)),
        *_integers("format", "reserved"),
    ]


class _GemmArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields("a", "b", "d", "a_scale", "b_scale", "d_scale", "bias", "residual"),
        *((name, _Tensor) for name in ("m_indices", "masked_m", "offsets", "k_offsets")),
        *_integers("expected_m", "activation", "fast_accum", "accumulate"),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        *((name, _Tensor) for name in ("a_rows", "d_rows", "row_weights")),
        ("min_amax", ctypes.c_float),
        *_integers("b_scale_kind", "gate_then_up", "batch_invariant", "constant_b", "reserved"),
        ("packed_b", ctypes.POINTER(_PackedWeights)),
    ]


class _QuantizeArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields("x", "q", "scale"),
        *_integers("block_rows", "block_cols"),
        ("min_amax", ctypes.c_float),
        *_integers("reserved"),
    ]


class _AttentionArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields(),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        *((name, _Tensor) for name in ("q", "k", "v", "o", "lse", *_ATTENTION_TABLES)),
        *_integers("causal", "has_window_left", "window_left", "has_window_right", "window_right"),
        ("scale", ctypes.c_float),
        ("softcap", ctypes.c_float),
        *_integers("reserved", "batch_invariant", "reuse_plan"),
        ("key_slots", _Tensor),
    ]


class _BackwardArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields(),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        ("forward", ctypes.POINTER(_AttentionArguments)),
        *((name, _Tensor) for name in ("dout", "dq", "dk", "dv", "dsinks")),
        ("deterministic", ctypes.c_int64),
        ("dlse", _Tensor),
    ]


class _MergeArguments(ctypes.Structure):
    _fields_: ClassVar = _fields("o_parts", "lse_parts", "o", "lse")


class _MergeBackwardArguments(ctypes.Structure):
    _fields_: ClassVar = _fields("o_parts", "lse_parts", "dout", "dout_parts", "dlse_parts", "dlse")


class _AppendArguments(ctypes.Structure):
    _fields_: ClassVar = [
        *_fields("k", "v", "k_cache", "v_cache", *_APPEND_TENSORS),
        *_integers("interleaved", "first_rotated"),
    ]


@functools.cache
def _library(on_gpu: bool) -> ctypes.CDLL:
    folder = Path(os.environ.get("KITTENS_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
    library = ctypes.CDLL(str(folder.resolve() / ("libkittens.so" if on_gpu else "libkittens_sim.so")))
    library.kittens_last_error.restype = ctypes.c_char_p
    return library


def _describe(name: str, tensor: Tensor) -> _Tensor:
    if tensor.dtype not in _TYPES:
        raise ValueError(f"{name}: the type is {tensor.dtype}; it must be one of {', '.join(map(str, _TYPES))}")
    shape, strides = tuple(tensor.shape[:_MAX_RANK]), tensor.stride()[:_MAX_RANK]
    return _Tensor(tensor.data_ptr(), _TYPES[tensor.dtype], tensor.dim(), shape, strides)


def _positive(name: str, value: float | None) -> float:
    """In C, 0 asks for the default, so a 0 that was given is refused here."""
    if value is not None and ctypes.c_float(value).value == 0:
        raise ValueError(f"{name}: it is {value}; it must be positive, from 1e-30 to 1e30")
    return value or 0


def _code_of(name: str, word: str | None, codes: dict[str | None, int]) -> int:
    if word not in codes:
        raise ValueError(f"{name}: it is {word!r}; it must be one of {', '.join(map(repr, codes))}")
    return codes[word]


def _call(
    function: str,
    arguments: ctypes.Structure,
    tensors: dict[str, Tensor | None],
    *results: Any,
    workspace: Tensor | None = None,
    prepare: bool = False,
) -> None:
    """Runs on the GPU if any tensor is there, so that one left on the CPU is refused by name."""
    on_gpu = any(tensor is not None and tensor.is_cuda for tensor in tensors.values())
    arguments.size = ctypes.sizeof(arguments)
    arguments.stream = torch.cuda.current_stream().cuda_stream if on_gpu else None
    for name, tensor in tensors.items():
        if tensor is not None:
            owner = arguments if hasattr(arguments, name) else arguments.forward.contents
            setattr(owner, name, _describe(name, tensor))
    library = _library(on_gpu)

    def check(code: int) -> None:
        if code:
            error = ValueError if code in (_INVALID_ARGUMENT, _NO_DEVICE) else RuntimeError
            raise error(library.kittens_last_error().decode())

    if prepare:
        check(getattr(library, f"{function}_prepare")(ctypes.byref(arguments)))
    if hasattr(arguments, "workspace"):
        size = ctypes.c_size_t()
        check(getattr(library, f"{function}_workspace")(ctypes.byref(arguments), ctypes.byref(size)))
        if workspace is None:
            workspace = torch.empty(size.value, dtype=torch.uint8, device="cuda" if on_gpu else "cpu")
        elif workspace.numel() == 0:
            workspace.resize_(-(-size.value // workspace.element_size()))
        if not workspace.is_contiguous():
            raise ValueError(f"workspace: the strides are {workspace.stride()}; it must be contiguous")
        arguments.workspace, arguments.workspace_bytes = workspace.data_ptr(), workspace.nbytes
    check(getattr(library, function)(ctypes.byref(arguments), *map(ctypes.byref, results)))
    if not on_gpu:  # work on CPU tensors has ended on return, so no later launch may be taken to overlap it
        check(library.kittens_synchronize(None))


@dataclasses.dataclass(frozen=True)
class PackedWeights:
    """What `pack_weights` gives. Store `data`; `header` is a copy of its start, so that calls need not read that."""

    data: Tensor
    header: bytes

    @classmethod
    def of(cls, data: Tensor) -> "PackedWeights":
        """From a stored `data`. This waits for the device."""
        size = ctypes.sizeof(_PackedHeader)
        if data.dtype != torch.uint8 or data.dim() != 1 or not data.is_contiguous() or data.numel() < size:
            raise ValueError(f"data: it is {data.dtype} {list(data.shape)}; it must be {size} or more adjacent bytes")
        return cls(data, bytes(data[:size].tolist()))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the codes."""
        header = _PackedHeader.from_buffer_copy(self.header)
        return (header.groups, header.n, header.k)[-header.rank :]

    def _for_c(self) -> Any:
        header = _PackedHeader.from_buffer_copy(self.header)
        return ctypes.pointer(_PackedWeights(self.data.data_ptr(), self.data.numel(), header))


def pack_weights(
    codes: Tensor, scale: Tensor, zero: Tensor | None = None, *, format: str = "int4", max_sms: int = 0
) -> PackedWeights:
    """4-bit weights as the `b` of `gemm` and `grouped_gemm`. `format` is "int4" or "mxfp4"."""
    arguments = _PackArguments(max_sms=max_sms, format=_code_of("format", format, _WEIGHT_FORMATS))
    tensors, size = {"codes": codes, "scale": scale, "zero": zero}, ctypes.c_size_t()
    _call("kittens_packed_weights_bytes", arguments, tensors, size)
    data = codes.new_empty(size.value)
    packed = _PackedWeights(data.data_ptr(), size.value)
    arguments.packed = ctypes.pointer(packed)
    _call("kittens_pack_weights", arguments, tensors)
    return PackedWeights(data, bytes(packed.header))


def _multiply(
    a: Tensor,
    b: Tensor | PackedWeights,
    groups: dict[str, Tensor | None],
    expected_m: int,
    *,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    fast_accum: bool = False,
    accumulate: bool = False,
    bias: Tensor | None = None,
    activation: str | None = None,
    residual: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    out_scale: Tensor | None = None,
    max_sms: int = 0,
    min_amax: float = _MIN_AMAX,
    b_scale_kind: str | None = None,
    gate_then_up: bool = False,
    a_rows: Tensor | None = None,
    d_rows: Tensor | None = None,
    row_weights: Tensor | None = None,
    batch_invariant: bool = False,
    constant_b: bool = False,
) -> Tensor:
    if out is None:
        if accumulate:
            raise ValueError("accumulate: it is True; it needs an `out` to add to")
        k_offsets = groups.get("k_offsets")
        leading = () if k_offsets is None else (max(k_offsets.numel() - 1, 0),)
        cols = [n // 2 if activation == "swiglu" else n for n in b.shape[-2:-1]]
        usual = torch.bfloat16 if a.element_size() == 1 else a.dtype
        rows = a.shape[:-1] if a_rows is None else a_rows.shape
        out = a.new_empty((*leading, *rows, *cols), dtype=out_dtype or usual)
    elif out_dtype not in (None, out.dtype):
        raise ValueError(f"out_dtype: it is {out_dtype}; it must be out's, {out.dtype}")
    arguments = _GemmArguments(
        max_sms=max_sms,
        expected_m=expected_m,
        activation=_code_of("activation", activation, _ACTIVATIONS),
        fast_accum=fast_accum,
        accumulate=accumulate,
        min_amax=_positive("min_amax", min_amax),
        b_scale_kind=_code_of("b_scale_kind", b_scale_kind, _SCALE_KINDS),
        gate_then_up=gate_then_up,
        batch_invariant=batch_invariant,
        constant_b=constant_b,
    )
    if isinstance(b, PackedWeights):
        if b.data.device != a.device:
            raise ValueError(f"b: it is on {b.data.device}; it must be where a is, on {a.device}")
        arguments.packed_b = b._for_c()
    plain_b = b if isinstance(b, Tensor) else None
    tensors = {"a": a, "b": plain_b, "d": out, "a_scale": a_scale, "b_scale": b_scale, "d_scale": out_scale}
    routing = {"a_rows": a_rows, "d_rows": d_rows, "row_weights": row_weights}
    _call("kittens_gemm", arguments, {**tensors, "bias": bias, "residual": residual, **routing, **groups})
    return out


def gemm(a: Tensor, b: Tensor | PackedWeights, **options: Any) -> Tensor:
    """a @ b.mT, with the keywords of `_multiply`. An FP8 result also needs `out_scale`, as from `empty_scale`."""
    return _multiply(a, b, {}, 0, **options)


def grouped_gemm(
    a: Tensor,
    b: Tensor | PackedWeights,
    *,
    m_indices: Tensor | None = None,
    masked_m: Tensor | None = None,
    expected_m: int | None = None,
    offsets: Tensor | None = None,
    k_offsets: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """`gemm` in the groups that one of the four tables gives."""
    groups = {"m_indices": m_indices, "masked_m": masked_m, "offsets": offsets, "k_offsets": k_offsets}
    if all(table is None for table in groups.values()):
        raise ValueError(f"groups: none is given; give one of {', '.join(groups)}")
    return _multiply(a, b, groups, expected_m or 0, **options)


def empty_scale(q: Tensor, block: tuple[int, int] = (1, _BLOCK)) -> Tensor:
    """Room for the scales of q's blocks, where 0 is a whole axis. Those of 1 x 128 have the GEMM's fast layout."""
    if q.dim() < 2:
        raise ValueError(f"x: the rank is {q.dim()}; it must be 2 or 3")
    rows, cols = (-(-extent // size) if size > 0 else 1 for extent, size in zip(q.shape[-2:], block, strict=True))
    if block != (1, _BLOCK):
        return q.new_empty((*q.shape[:-2], rows, cols), dtype=torch.float32)
    return q.new_empty((*q.shape[:-2], cols, rows + -rows % 4), dtype=torch.float32).mT[..., :rows, :]


def quantize(
    x: Tensor,
    block: tuple[int, int] = (1, _BLOCK),
    *,
    dtype: torch.dtype = torch.float8_e4m3fn,
    out: Tensor | None = None,
    out_scale: Tensor | None = None,
    min_amax: float = _MIN_AMAX,
    max_sms: int = 0,
) -> tuple[Tensor, Tensor]:
    """FP8 values and the scales that undo them. A column-major `out` transposes."""
    q = x.new_empty(x.shape, dtype=dtype) if out is None else out
    scale = empty_scale(x, block) if out_scale is None else out_scale
    arguments = _QuantizeArguments(
        max_sms=max_sms, block_rows=block[0], block_cols=block[1], min_amax=_positive("min_amax", min_amax)
    )
    _call("kittens_quantize", arguments, {"x": x, "q": q, "scale": scale})
    return q, scale


def _attention_arguments(
    *,
    causal: bool = False,
    scale: float | None = None,
    window: tuple[int | None, int | None] = (None, None),
    softcap: float | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    max_sms: int = 0,
    batch_invariant: bool = False,
    reuse_plan: bool = False,
    **tables: Tensor | None,
) -> tuple[dict[str, Any], dict[str, Tensor | None]]:
    """Splits attention's keywords into C fields and tensors, which are `_ATTENTION_TABLES` and `key_slots`."""
    del max_seqlen_q, max_seqlen_k  # the kernels read the lengths on the device
    if unknown := sorted(set(tables) - {*_ATTENTION_TABLES, "key_slots"}):
        raise TypeError(f"{unknown[0]}: attention has no such keyword")
    fields: dict[str, Any] = {"max_sms": max_sms, "causal": causal}
    fields |= {"batch_invariant": batch_invariant, "reuse_plan": reuse_plan}
    fields |= {"scale": _positive("scale", scale), "softcap": _positive("softcap", softcap)}
    for side, keys in zip(("left", "right"), window, strict=True):
        fields[f"has_window_{side}"] = keys is not None
        fields[f"window_{side}"] = max(-(2**31), min(keys or 0, 2**31 - 1))
    return fields, tables


def _empty_lse(out: Tensor) -> Tensor:
    return out.new_empty((*out.shape[:-3], *out.shape[-2:-1], *out.shape[-3:-2]), dtype=torch.float32)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    out: Tensor | None = None,
    workspace: Tensor | None = None,
    prepare: bool = False,
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """The output and the LSE, with the keywords of `_attention_arguments`.

    An empty `workspace` grows to the size needed, and keeps the plan for `reuse_plan`. `prepare` first compiles the
    best configuration for the shape.
    """
    fields, tables = _attention_arguments(**options)
    if out is None:
        out = q.new_empty((*q.shape[:-1], *v.shape[-1:]), dtype=torch.bfloat16 if q.element_size() == 1 else q.dtype)
    lse = _empty_lse(q)
    tensors = {"q": q, "k": k, "v": v, "o": out, "lse": lse, **tables}
    _call("kittens_attention", _AttentionArguments(**fields), tensors, workspace=workspace, prepare=prepare)
    return out, lse


def attention_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    *,
    dlse: Tensor | None = None,
    deterministic: bool = False,
    dq: Tensor | None = None,
    dk: Tensor | None = None,
    dv: Tensor | None = None,
    dsinks: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    """dq, dk and dv, given `attention`'s results and keywords. The sinks' gradient goes to `dsinks`, if it is given."""
    fields, tables = _attention_arguments(**options)
    dq, dk, dv = (x.new_empty(x.shape) if given is None else given for x, given in ((q, dq), (k, dk), (v, dv)))
    forward = _AttentionArguments(size=ctypes.sizeof(_AttentionArguments), **fields)
    arguments = _BackwardArguments(
        max_sms=forward.max_sms, forward=ctypes.pointer(forward), deterministic=deterministic
    )
    gradients = {"dout": dout, "dq": dq, "dk": dk, "dv": dv, "dsinks": dsinks, "dlse": dlse}
    _call(
        "kittens_attention_backward", arguments, {"q": q, "k": k, "v": v, "o": out, "lse": lse, **tables, **gradients}
    )
    return dq, dk, dv


def paged_attention(q: Tensor, k_cache: Tensor, v_cache: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
    """`attention` with `page_table` and `seq_lens` or, over a latent cache, with `key_slots`."""
    if options.get("page_table") is None and options.get("key_slots") is None:
        raise TypeError("page_table: it is not given; paged_attention needs it or key_slots")
    return attention(q, k_cache, v_cache, **options)


def merge_attention(
    out_parts: Tensor, lse_parts: Tensor, *, out: Tensor | None = None, max_sms: int = 0
) -> tuple[Tensor, Tensor]:
    """Attention over all the keys, from stacked results over some of them."""
    if out is None:
        out = out_parts.new_empty(out_parts.shape[1:])
    lse = _empty_lse(out)
    tensors: dict[str, Tensor | None] = {"o_parts": out_parts, "lse_parts": lse_parts, "o": out, "lse": lse}
    _call("kittens_merge_attention", _MergeArguments(max_sms=max_sms), tensors)
    return out, lse


def merge_attention_backward(
    dout: Tensor, out_parts: Tensor, lse_parts: Tensor, *, dlse: Tensor | None = None, max_sms: int = 0
) -> tuple[Tensor, Tensor]:
    """The gradients of `merge_attention`'s two inputs, which are each part's `dout` and `dlse`."""
    dout_parts, dlse_parts = (x.new_empty(x.shape) for x in (out_parts, lse_parts))
    given = {"o_parts": out_parts, "lse_parts": lse_parts, "dout": dout, "dlse": dlse}
    results = {"dout_parts": dout_parts, "dlse_parts": dlse_parts}
    _call("kittens_merge_attention_backward", _MergeBackwardArguments(max_sms=max_sms), {**given, **results})
    return dout_parts, dlse_parts


def append_to_cache(
    k: Tensor,
    v: Tensor | None,
    k_cache: Tensor,
    v_cache: Tensor | None,
    *,
    interleaved: bool = False,
    first_rotated: int = 0,
    max_sms: int = 0,
    **tensors: Tensor | None,
) -> None:
    """Rotates q and k, and writes k and v to their pages. The other keywords are those of `_APPEND_TENSORS`."""
    if unknown := sorted(set(tensors) - set(_APPEND_TENSORS)):
        raise TypeError(f"{unknown[0]}: append_to_cache has no such keyword")
    arguments = _AppendArguments(max_sms=max_sms, interleaved=interleaved, first_rotated=first_rotated)
    _call("kittens_append_to_cache", arguments, {"k": k, "v": v, "k_cache": k_cache, "v_cache": v_cache, **tensors})
