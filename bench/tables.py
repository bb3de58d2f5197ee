"""Results as Markdown."""

import math
import statistics
from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def change(value: float, base: float) -> str:
    return f"{value / base - 1:+.2%}"


def ratio(logarithms: Sequence[float], of_base: Sequence[float]) -> str:
    """The geometric mean of the ratios, and half its 95% confidence interval."""
    gaps = [value - base for value, base in zip(logarithms, of_base, strict=True)]
    freedom = len(gaps) - 1
    students_t = 1.96 + 2.4 / freedom + 3 / freedom**2  # within 1% from four degrees of freedom on
    mean = math.exp(statistics.mean(gaps))
    return f"{mean:.3f} ± {mean * students_t * statistics.stdev(gaps) / len(gaps) ** 0.5:.3f}"
