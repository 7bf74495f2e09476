"""Dense GEMMs: DeepGEMM's published shapes, and a linear layer's forms at the row counts that models have."""

from collections.abc import Iterator
from itertools import product

import bridge
import torch
from contest import BF16, FP8, Contest, column_major, copies_for, deep_gemm, marlin, quantized, randn, rotated
from torch import Tensor

# (N, K) in DeepSeek-V3, and in Llama 3 8B and a shard of the 70B
DEEPSEEK = [(2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048)]
LINEARS = [(6144, 4096), (4096, 14336), (8192, 2048), (14336, 8192)]
HEADLINE = [(size, size, size) for size in (1024, 2048, 4096, 8192)]
HEADLINE += [(m, n, k) for m in (16, 4096) for n, k in ((6144, 4096), (28672, 4096), (4096, 14336))]
MID = [(m, n, k) for m in (48, 128, 320, 1024) for n, k in LINEARS]


def block_scaled(suite: str, m: int, n: int, k: int) -> Contest:
    (a, a_scale, wide_a), (b, b_scale, wide_b) = quantized(randn(m, k), 1), quantized(randn(n, k), 128)
    a_scale, x, d = column_major(a_scale), rotated(a, b), randn(m, n)
    calls = dict(
        cublaslt=lambda i: torch._scaled_mm(x[i][0], x[i][1].T, a_scale, b_scale.T, out_dtype=BF16),
        deepgemm=deep_gemm and (lambda i: deep_gemm.fp8_gemm_nt((x[i][0], a_scale), (x[i][1], b_scale), d) or d),
        ours=lambda i: bridge.gemm(*x[i], a_scale=a_scale, b_scale=b_scale, out=d),
    )
    return Contest(suite, f"{m}x{n}x{k}", calls, len(x), wide_a @ wide_b.T)


def one_scale(suite: str, m: int, n: int, k: int, fast: bool) -> Contest:
    x, d, one = rotated(randn(m, k).to(FP8), randn(n, k).to(FP8)), randn(m, n), torch.ones((), device="cuda")
    return Contest(
        suite,
        f"{m}x{n}x{k}",
        dict(
            cublaslt=lambda i: torch._scaled_mm(x[i][0], x[i][1].T, one, one, out_dtype=BF16, use_fast_accum=fast),
            ours=lambda i: bridge.gemm(*x[i], a_scale=one, b_scale=one, fast_accum=fast, out=d),
        ),
        len(x),
        x[0][0].float() @ x[0][1].float().T,
    )


def plain(suite: str, m: int, n: int, k: int) -> Contest:
    x, d = rotated(randn(m, k), randn(n, k)), randn(m, n)
    calls = dict(
        cublas=lambda i: torch.mm(x[i][0], x[i][1].T, out=d),
        deepgemm=deep_gemm and (lambda i: deep_gemm.bf16_gemm_nt(*x[i], d) or d),
        ours=lambda i: bridge.gemm(*x[i], out=d),
    )
    return Contest(suite, f"{m}x{n}x{k}", calls, len(x), x[0][0].float() @ x[0][1].float().T)


def forms(m: int, n: int, k: int) -> Iterator[Contest]:
    x, d, bias = rotated(randn(m, k), randn(n, k)), randn(m, n), randn(n)
    exact, wide, by_k = x[0][0].float() @ x[0][1].float().T, d.float(), [b.T.contiguous() for _, b in x]
    halves, half_bias = rotated(*(each.half() for each in x[0])), bias.half()
    narrow = rotated(*(each.to(FP8) for each in x[0]))
    a_scale, b_scale = torch.rand(m, 1, device="cuda") + 0.5, torch.rand(1, n, device="cuda") + 0.5
    rows = {
        "bias": (
            lambda i: torch.addmm(bias, x[i][0], x[i][1].T, out=d),
            lambda i: bridge.gemm(*x[i], bias=bias, out=d),
        ),
        "fp32 result": (
            lambda i: torch.mm(x[i][0], x[i][1].T, out_dtype=torch.float32),
            lambda i: bridge.gemm(*x[i], out=wide),
        ),
        "weights as KxN": (
            lambda i: torch.mm(x[i][0], by_k[i], out=d),
            lambda i: bridge.gemm(x[i][0], by_k[i].T, out=d),
        ),
        "fp16 bias": (
            lambda i: torch.addmm(half_bias, halves[i][0], halves[i][1].T),
            lambda i: bridge.gemm(*halves[i], bias=half_bias),
        ),
    }
    for name, (theirs, ours) in rows.items():
        expected = exact + bias if "bias" in name else exact
        yield Contest("gemm_forms", f"{name} {m}x{n}x{k}", dict(cublas=theirs, ours=ours), len(x), expected)
    yield Contest(
        "gemm_forms",
        f"fp8 per row {m}x{n}x{k}",
        dict(
            cublaslt=lambda i: torch._scaled_mm(narrow[i][0], narrow[i][1].T, a_scale, b_scale, out_dtype=BF16),
            ours=lambda i: bridge.gemm(*narrow[i], a_scale=a_scale, b_scale=b_scale, out=d),
        ),
        len(narrow),
        narrow[0][0].float() @ narrow[0][1].float().T * a_scale * b_scale,
    )


def gradients(m: int, n: int, k: int) -> Iterator[Contest]:
    sets = rotated(randn(m, k), randn(n, k), randn(m, n))

    def product_of(name: str, pairs: list[tuple[Tensor, Tensor]]) -> Contest:
        return Contest(
            "gemm_forms",
            f"{name} gradient {m}x{n}x{k}",
            dict(cublas=lambda i: torch.mm(*pairs[i]), ours=lambda i: bridge.gemm(pairs[i][0], pairs[i][1].T)),
            len(pairs),
            pairs[0][0].float() @ pairs[0][1].float(),
        )

    yield product_of("input", [(dy, weight) for _, weight, dy in sets])
    yield product_of("weight", [(dy.T, x) for x, _, dy in sets])


def gemm_forms() -> Iterator[Contest]:
    for m, (n, k) in product((16, 320, 4096), LINEARS[:2]):
        yield from forms(m, n, k)
    for m, (n, k) in product((1024, 8192), ((1024, 4096), LINEARS[1])):
        yield from gradients(m, n, k)


def marlin_weights(values: Tensor, scale: Tensor) -> list[tuple[Tensor, ...]]:
    n, k = values.shape
    linear, layer = torch.nn.Linear(k, n, bias=False, device="meta"), marlin.Layer(k, n, groupsize=128)
    linear.weight = torch.nn.Parameter(values.half())
    layer.cuda().pack(linear, scale.half())
    return rotated(layer.B, layer.s, layer.workspace)


def four_bit(n: int, k: int) -> Iterator[Contest]:
    """INT4 with a scale for each 128 of K. Packing is not timed, and Marlin takes only FP16."""
    codes = torch.randint(16, (n, k), device="cuda", dtype=torch.uint8)
    scale = 2.0 ** torch.randint(-7, -4, (n, k // 128), device="cuda").to(BF16)
    values, copies = (codes.to(BF16) - 8) * scale.repeat_interleave(128, 1), range(copies_for(n * k // 2))
    dense, packed = [values.clone() for _ in copies], [bridge.pack_weights(codes, scale) for _ in copies]
    for_torch = [torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8) for _ in copies]
    torch_scale = torch.stack([scale.T, torch.zeros_like(scale.T)], -1)
    for_marlin = marlin and marlin_weights(values, scale)

    def contest(m: int) -> Contest:
        a, d = randn(m, k), randn(m, n)
        half_a, half_d = a.half(), d.half()

        def with_marlin(i: int) -> Tensor:
            weights, *rest = for_marlin[i % len(for_marlin)]
            marlin.mul(half_a, weights, half_d, *rest)
            return half_d

        calls = dict(
            cublas_bf16=lambda i: torch.mm(a, dense[i].T, out=d),
            torch_int4=None if m > 64 else lambda i: torch._weight_int4pack_mm(a, for_torch[i], 128, torch_scale),
            marlin=marlin and with_marlin,
            ours=lambda i: bridge.gemm(a, packed[i], out=d),
        )
        return Contest("four_bit", f"{m}x{n}x{k}", calls, len(copies), a.float() @ values.float().T)

    return map(contest, (1, 16, 64, 256, 2048))


SUITES = dict(
    fp8_block=lambda: (block_scaled("fp8_block", 4096, n, k) for n, k in DEEPSEEK),
    fp8_block_mid=lambda: (block_scaled("fp8_block_mid", *shape) for shape in MID),
    fp8_block_small=lambda: (block_scaled("fp8_block_small", m, n, k) for m in (1, 16, 64, 128) for n, k in DEEPSEEK),
    fp8_tensor=lambda: (one_scale("fp8_tensor", *shape, fast=False) for shape in HEADLINE),
    fp8_tensor_fast=lambda: (one_scale("fp8_tensor_fast", *shape, fast=True) for shape in HEADLINE),
    bf16=lambda: (plain("bf16", *shape) for shape in HEADLINE),
    bf16_mid=lambda: (plain("bf16_mid", *shape) for shape in MID),
    gemm_forms=gemm_forms,
    four_bit=lambda: (contest for index in (0, 1, 3) for contest in four_bit(*LINEARS[index])),
)
