"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def change(value: float, base: float) -> str:
    return f"{value / base - 1:+.2%}"


def ratio(values: Sequence[float], bases: Sequence[float]) -> str:
    """The median of the rounds' ratios, and its 95% confidence interval. One that includes 1 is no difference."""
    ratios = sorted(value / base for value, base in zip(values, bases, strict=True))
    outside = max(round(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5) - 1, 0)  # by the sign test
    low, high = ratios[outside], ratios[-1 - outside]
    return f"{statistics.median(ratios):.2f} ({low:.2f} to {high:.2f}){', no difference' if low <= 1 <= high else ''}"
