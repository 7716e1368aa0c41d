"""Figures as Markdown."""

import math
from collections.abc import Iterable, Sequence
from statistics import median


def number(value: float) -> str:
    """Return three significant digits, or all the digits before the point."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{min(decimals, 3)}f}"


def spread(values: Sequence[float]) -> str:
    """Return the median, and the range if there is one."""
    middle = number(median(values))
    return f"{middle} ({number(min(values))} to {number(max(values))})" if values[1:] else middle


def paired(above: Sequence[float], below: Sequence[float]) -> str:
    """Return the median and the range of each pair's ratio. Mark one that shows no difference."""
    if above is below:
        return ""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return spread(ratios) + (", no clear difference" if min(ratios) <= 1 <= max(ratios) else "")


def table(head: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: str | float | None) -> str:
    if isinstance(value, float):
        return number(value)
    return f"{value:,}" if isinstance(value, int) else value or ""
