"""Formats the benchmarks' results as Markdown tables."""

import math
import statistics
from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table under a heading."""
    text = f"### {title}\n\n"
    separator = ["---"] * len(header)
    for cells in [header, separator, *rows]:
        text += "| " + " | ".join(map(str, cells)) + " |\n"
    return text


def percent_change(value: float, base: float) -> str:
    return f"{value / base - 1:+.2%}"


def mean_ratio(log_values: Sequence[float], log_bases: Sequence[float]) -> str:
    """Formats the geometric mean of value / base with its 95% confidence interval. The arguments are logarithms."""
    log_ratios = [value - base for value, base in zip(log_values, log_bases, strict=True)]
    degrees_of_freedom = len(log_ratios) - 1
    # This approximation of Student's t is within 1% for four or more degrees of freedom.
    students_t = 1.96 + 2.4 / degrees_of_freedom + 3 / degrees_of_freedom**2
    mean = math.exp(statistics.mean(log_ratios))
    margin = mean * students_t * statistics.stdev(log_ratios) / len(log_ratios) ** 0.5
    return f"{mean:.3f} ± {margin:.3f}"
