"""The GEMM with 4-bit weights against PyTorch, stored weights of version 1, and the manual's checkpoint recipes."""

import io
import re
from pathlib import Path

import bridge
import pytest
import torch
from support import DEVICE, ON_GPU, assert_within, randn, unit_roundoff

HERE = Path(__file__).resolve().parent
FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], device=DEVICE).double()


def random_bytes(limit, *shape):
    return torch.randint(limit, shape, device=DEVICE, dtype=torch.uint8)


def values_of(codes, scale, zero=None, format="int4"):
    """INT4's weights are rounded to the scales' type."""

    def spread(each_span):
        return each_span.double().repeat_interleave(codes.shape[-1] // scale.shape[-1], -1)

    if format == "mxfp4":
        return FP4[codes.long()] * torch.exp2(spread(scale) - 127)
    return ((codes.double() - (8 if zero is None else spread(zero))) * spread(scale)).to(scale.dtype).double()


def assert_product(actual, a, values):
    expected, sizes = a.double() @ values.mT, a.double().abs() @ values.abs().mT
    assert_within(actual, expected, 2**-20 * sizes + unit_roundoff(actual.dtype) * expected.abs() + 2**-25)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("span", [32, 128, None])
def test_int4_from_strided_inputs(dtype, span):
    m, n, k = (300, 2880, 4096) if ON_GPU else (5, 72, 256)
    spans = k // span if span else 1
    weights = random_bytes(16, k, n).T, randn(spans, n, dtype=dtype).T / 16, random_bytes(17, n, 2 * spans)[:, ::2]
    a = randn(m, k, dtype=dtype)
    assert_product(bridge.gemm(a, bridge.pack_weights(*weights)), a, values_of(*weights))


def test_mxfp4_experts_with_gathered_tokens():
    n, k = (2880, 2880) if ON_GPU else (72, 160)
    codes, scale = random_bytes(16, 3, n, k), 120 + random_bytes(8, 3, n, k // 32)
    packed, values = bridge.pack_weights(codes, scale, format="mxfp4"), values_of(codes, scale, format="mxfp4")
    assert packed.shape == codes.shape
    tokens = randn(4, k, dtype=torch.bfloat16)
    rows, offsets = (torch.tensor(x, dtype=torch.int32, device=DEVICE) for x in ([3, 0, 1, 3, 2], [0, 2, 2, 5]))
    out = bridge.grouped_gemm(tokens, packed, offsets=offsets, a_rows=rows, batch_invariant=True)
    assert_product(out[:2], tokens[rows[:2].long()], values[0])
    assert_product(out[2:], tokens[rows[2:].long()], values[2])


def patterned(limit, *shape):
    """The same in every release of PyTorch."""
    index = torch.arange(torch.Size(shape).numel(), device=DEVICE)
    return (index * 2654435761 // 8191 % limit).to(torch.uint8).view(shape)


def stored_cases():
    """What version_1.bin holds, one after another. Never change these, or that file."""
    yield patterned(16, 72, 160), ((patterned(9, 72, 5) - 4.0) / 8).bfloat16(), patterned(17, 72, 5), "int4"
    yield patterned(16, 8, 128), ((patterned(9, 8, 2) - 4.0) / 8).half(), None, "int4"
    yield patterned(16, 8, 136), ((patterned(9, 8, 1) - 4.0) / 8).half(), patterned(17, 8, 1), "int4"
    yield patterned(16, 2, 16, 96), 120 + patterned(11, 2, 16, 3), None, "mxfp4"


def test_version_1_is_still_read_and_written():
    file = io.BytesIO((HERE / "packed_weights/version_1.bin").read_bytes())
    for codes, scale, zero, format in stored_cases():
        fresh = bridge.pack_weights(codes, scale, zero, format=format)
        stored = torch.tensor(list(file.read(fresh.data.numel())), dtype=torch.uint8, device=DEVICE)
        assert torch.equal(fresh.data, stored)
        identity = torch.eye(codes.shape[-1], device=DEVICE).expand(*codes.shape[:-2], -1, -1)
        a = identity.to(torch.float16 if format == "mxfp4" else scale.dtype).contiguous()
        out = bridge.gemm(a, bridge.PackedWeights.of(stored), out_dtype=torch.float32)
        assert torch.equal(out.mT.double(), values_of(codes, scale, zero, format))
    assert not file.read()


def test_refusals():
    codes, scale, a = random_bytes(16, 8, 128), randn(8, 1, dtype=torch.bfloat16), randn(1, 128, dtype=torch.bfloat16)
    data = bridge.pack_weights(codes, scale).data
    with pytest.raises(ValueError, match="format: it is 'nf4'"):
        bridge.pack_weights(codes, scale, format="nf4")
    with pytest.raises(ValueError, match="codes: the type is int32"):
        bridge.pack_weights(codes.int(), scale)
    with pytest.raises(ValueError, match="a: the type is fp16; it must be bf16"):
        bridge.gemm(a.half(), bridge.PackedWeights.of(data))
    with pytest.raises(ValueError, match="packed_b: bytes is"):
        bridge.gemm(a, bridge.PackedWeights.of(data[:-16]))
    with pytest.raises(ValueError, match="data: it is"):
        bridge.PackedWeights.of(data[:10])
    data[8] = 2
    with pytest.raises(ValueError, match="packed_b: the layout's version is 2"):
        bridge.gemm(a, bridge.PackedWeights.of(data))


def in_words(nibbles, order=range(8)):
    """Each eight along the last axis as an int32, whose nibble `i` is element `order[i]`."""
    eights = nibbles.long().unflatten(-1, (-1, 8))[..., list(order)]
    return (eights << torch.arange(0, 32, 4, device=DEVICE)).sum(-1).int()


def test_the_manuals_recipes_for_checkpoints():
    recipes = {"torch": torch, "pack_weights": bridge.pack_weights}
    for code in re.findall(r"```python\n(def .*?)```", (HERE / "../../docs/four-bit.md").read_text(), re.DOTALL):
        exec(code, recipes)
    codes, scale, zero = random_bytes(16, 16, 256), randn(16, 2, dtype=torch.float16), 1 + random_bytes(15, 16, 2)
    a, values = randn(3, 256, dtype=torch.float16), values_of(codes, scale, zero)

    awq_order = (0, 2, 4, 6, 1, 3, 5, 7)
    awq = recipes["from_awq"](in_words(codes.T, awq_order), in_words(zero.T, awq_order), scale.T)
    assert_product(bridge.gemm(a, awq), a, values)

    shuffle = torch.randperm(256, device=DEVICE)
    gptq, order = recipes["from_gptq"](in_words(codes[:, shuffle]).T, in_words(zero.T - 1), scale.T, shuffle // 128)
    assert_product(bridge.gemm(a[:, order], gptq), a, values[:, shuffle])

    exponents = 120 + random_bytes(8, 16, 8)
    blocks = (codes[:, ::2] | codes[:, 1::2] << 4).view(16, 8, 16)
    mxfp4 = recipes["from_mxfp4"](blocks, exponents)
    assert_product(bridge.gemm(a, mxfp4), a, values_of(codes, exponents, format="mxfp4"))
