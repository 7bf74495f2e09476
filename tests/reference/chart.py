"""The README's bar chart, as SVG."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

WIDTH, LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT, TOP = 860, 330, 380, 36, 40


class Result(NamedTuple):
    name: str
    peer: str
    our_tflops: float
    peer_tflops: float


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def svg(title: str, results: Sequence[Result]) -> str:
    scale = LONGEST_BAR / max(max(each.our_tflops, each.peer_tflops) for each in results)
    height = TOP + ROW_HEIGHT * len(results)
    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>', _text(10, 22, title, 'font-weight="bold"')]
    for index, (name, peer, ours, theirs) in enumerate(results):
        top = TOP + ROW_HEIGHT * index
        parts.append(_text(LABEL_WIDTH - 10, top + 18, name, 'text-anchor="end"'))
        bars = (
            (top, ours, "#d9541e", f"{ours:.0f} Kittens, {ours / theirs:.2f}x"),
            (top + 14, theirs, "#a9b1ba", f"{theirs:.0f} {peer}"),
        )
        for y, rate, colour, label in bars:
            parts.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{rate * scale:.0f}" height="13" fill="{colour}"/>')
            parts.append(_text(LABEL_WIDTH + rate * scale + 6, y + 11, label, 'font-size="11"'))
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])
