"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def change(value: float, base: float) -> str:
    return f"{value / base - 1:+.2%}"


def ratio(values: Sequence[float], bases: Sequence[float]) -> str:
    """The median of the rounds' ratios, and their range. A range that includes 1 is no difference."""
    ratios = [value / base for value, base in zip(values, bases, strict=True)]
    verdict = ", no difference" if min(ratios) <= 1 <= max(ratios) else ""
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}){verdict}"
