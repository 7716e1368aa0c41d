"""A bar chart as SVG."""

from html import escape
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import number

# No background, and mid-tones that have contrast on white and on black alike: an
# embedded image cannot know the theme of the page around it.
_INK, _OURS, _THEIRS = "#747d88", "#2f81f7", "#98a1ab"
_WIDTH, _LEFT, _LONGEST, _ROW = 720, 210, 450, 22


class Bar(NamedTuple):
    label: str
    values: list[float]
    ours: bool


def draw(title: str, panels: dict[str, list[Bar]]) -> str:
    """Draw medians as bars and ranges as lines. Each panel has a scale of its own."""
    shapes = [
        _text(8, 20, title, 'font-size="16" font-weight="600"'),
        _text(8, 40, "Shorter is better. Bars are medians, lines are ranges; a scale per site."),
    ]
    y = 44
    for heading, bars in panels.items():
        y += _ROW + 8
        shapes.append(_text(8, y, heading, 'font-weight="600"'))
        scale = _LONGEST / max(max(bar.values) for bar in bars)
        for bar in sorted(bars, key=lambda bar: -median(bar.values)):
            y += _ROW
            shapes += _bar(bar, y, scale)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 14}" '
        f'viewBox="0 0 {_WIDTH} {y + 14}" role="img" fill="{_INK}" font-size="14" '
        f'font-family="system-ui, sans-serif">\n<title>{escape(title)}</title>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _bar(bar: Bar, y: int, scale: float) -> list[str]:
    low, middle, high = (max(1.0, pick(bar.values) * scale) for pick in (min, median, max))
    return [
        _text(_LEFT - 10, y, bar.label, 'text-anchor="end"'),
        f'<rect x="{_LEFT}" y="{y - 12}" width="{middle:.1f}" height="14" rx="2" '
        f'fill="{_OURS if bar.ours else _THEIRS}"/>',
        f'<path d="M{_LEFT + low:.1f} {y - 5}H{_LEFT + high:.1f}" '
        f'stroke="{_INK}" stroke-width="2"/>',
        _text(_LEFT + high + 6, y, number(median(bar.values))),
    ]


def _text(x: float, y: int, words: str, *attributes: str) -> str:
    return " ".join([f'<text x="{x:.0f}" y="{y}"', *attributes]) + f">{escape(words)}</text>"
