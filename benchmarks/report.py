"""Turns results into the manual's page of tables and the README's chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

import chart
from results import Results, Row, compare

TITLES = dict(
    fp8_block="Block-scaled FP8 GEMM, M = 4096",
    fp8_block_mid="Block-scaled FP8 GEMM, M = 48 to 1024",
    fp8_block_small="Block-scaled FP8 GEMM, M = 1 to 128",
    fp8_tensor="FP8 GEMM with one scale",
    fp8_tensor_fast="FP8 GEMM with fast_accum",
    bf16="BF16 GEMM",
    bf16_mid="BF16 GEMM, M = 48 to 1024",
    gemm_forms="GEMM with a bias, other types and layouts",
    grouped_contiguous="Grouped FP8 GEMM, contiguous",
    grouped_masked="Grouped FP8 GEMM, masked",
    experts="Grouped GEMM, many small experts",
    four_bit="GEMM with INT4 weights",
    attn_fwd="Attention",
    attn_models="Attention, models' shapes",
    attn_fp8="FP8 attention",
    decode="Paged decoding, even lengths",
    serve_decode="Paged decoding, uneven lengths",
    serve_mixed="Paged prefill and mixed steps",
    serve_fp8="Paged attention over an FP8 cache",
    mla_decode="Latent attention (MLA) decoding",
    attn_bwd="Attention backward",
    bwd_models="Attention backward, models' shapes",
    options="Options",
)
PEERS = dict(
    cublas="cuBLAS",
    cublas_bf16="BF16 cuBLAS",
    cublaslt="cuBLASLt",
    cudnn="cuDNN",
    deepgemm="DeepGEMM",
    fa2="FA2",
    fa3="FA3",
    fa3_planned="FA3",
    flashmla="FlashMLA",
    marlin="Marlin",
    torch="PyTorch",
    torch_int4="PyTorch",
)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _peer(row: Row) -> str:
    return PEERS[row.peer] + ("†" if row.is_recorded else "")


def _peers(rows: Sequence[Row]) -> str:
    return ", ".join(sorted(set(map(_peer, rows))))


def _bar(suite: str, rows: Sequence[Row]) -> chart.Bar:
    return chart.Bar(TITLES[suite], geometric_mean(row.ratio for row in rows), min(row.ratio for row in rows))


def summary(suites: dict[str, list[Row]]) -> str:
    bars = {suite: _bar(suite, suites[suite]) for suite in TITLES if suite in suites and suite != "options"}
    return _table(
        ("Suite", "Calls", "Fastest peers", "Mean ratio", "Worst row"),
        (
            (f"`{suite}`", bar.name, _peers(suites[suite]), f"{bar.mean:.3f}", f"{bar.worst:.3f}")
            for suite, bar in bars.items()
        ),
    )


def page(results: Results) -> str:
    rested, sustained = compare(results, sustained=False), compare(results, sustained=True)
    parts = [
        "# Benchmarks",
        f"`benchmarks/run.py` wrote this page, from a run on an {results['card']} with PyTorch {results['torch']}.\n"
        "[performance.md](performance.md) has the method. A ratio is the fastest peer's time over ours, so one below\n"
        "1 is a loss. † marks a peer whose time was recorded in another run, on the same model of card.",
        "## Rested",
        summary(rested),
    ]
    if sustained:
        parts += ["## Sustained", "Under steady load, beside the peers that were installed.", summary(sustained)]
    if "options" in rested:
        costs = ((row.shape, f"{row.us:.1f}", f"{1 / row.ratio:.2f}") for row in rested.pop("options"))
        parts += ["## Options", _table(("Call", "µs", "Time over the other's"), costs)]
    for suite in filter(rested.__contains__, TITLES):
        cells = ((r.shape, f"{r.us:.1f}", f"{r.peer_us:.1f} {_peer(r)}", f"{r.ratio:.2f}") for r in rested[suite])
        parts += [f"## {TITLES[suite]}", _table(("Shape", "Kittens, µs", "Fastest peer, µs", "Ratio"), cells)]
    return "\n\n".join(parts) + "\n"


def write(results: Results, folder: Path) -> None:
    rested = compare(results, sustained=False)
    bars = [_bar(suite, rested[suite]) for suite in TITLES if suite in rested and suite != "options"]
    title = f"The fastest peer's time over Kittens', on an {results['card']}"
    (folder / "benchmarks.md").write_text(page(results), encoding="utf-8")
    (folder / "speed.svg").write_text(chart.svg(title, bars), encoding="utf-8")
