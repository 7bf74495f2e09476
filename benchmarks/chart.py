"""The README's chart: each suite's mean and worst ratio to the fastest peer, as SVG."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, ROW_HEIGHT, TOP = 860, 300, 740, 22, 56
AHEAD, BEHIND = "#d9541e", "#5b6b7c"


class Bar(NamedTuple):
    name: str
    mean: float
    worst: float


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def svg(title: str, bars: Sequence[Bar]) -> str:
    low, high = min(0.9, *(bar.worst for bar in bars)) - 0.02, max(1.1, *(bar.mean for bar in bars))

    def x_of(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (ratio - low) / (high - low)

    height = TOP + ROW_HEIGHT * len(bars) + 8
    parts = [
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        _text(10, 22, title, 'font-weight="bold"'),
        _text(x_of(1), TOP - 10, "1.00: level with the fastest peer", 'text-anchor="middle"'),
        _text(RIGHT + 12, TOP - 10, "mean (worst ●)"),
    ]
    for index, (name, mean, worst) in enumerate(bars):
        top, (left, right) = TOP + ROW_HEIGHT * index, sorted((x_of(1), x_of(mean)))
        colour = AHEAD if mean >= 1 else BEHIND
        parts += [
            _text(LEFT - 10, top + 12, name, 'text-anchor="end"'),
            f'<rect x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="15" fill="{colour}"/>',
            f'<circle cx="{x_of(worst):.0f}" cy="{top + 7.5}" r="4"/>',
            _text(RIGHT + 12, top + 12, f"{mean:.2f} ({worst:.2f})"),
        ]
    parts.append(f'<path d="M{x_of(1):.0f} {TOP - 5}V{height - 8}" stroke="black"/>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])
