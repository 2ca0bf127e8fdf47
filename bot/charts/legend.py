"""What a chart shows, and how it names its runs. Messages say so too, so it does not import matplotlib."""

import re
from string import ascii_uppercase

from bot.analysis.comparison import Comparison
from bot.analysis.measures import ERROR_RATE, MEASURES, Measure, Metric

# Okabe and Ito's palette, which stays distinct with every common kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9")
_LONGEST = 18
# The Latin, Greek and Cyrillic letters that matplotlib's own font has.
_DRAWABLE = re.compile("[ -~\u00a1-\u024f\u0391-\u03a1\u03a3-\u03ce\u0400-\u045f]+")


def panels(comparison: Comparison) -> list[tuple[Measure, Metric]]:
    """Errors get a panel only if there are some. The other panels leave failed calls out."""
    errors = any(run.totals.errors for run in comparison.runs)
    return [(m, m.metric) for m in MEASURES if m.metric and (errors or m.metric is not ERROR_RATE)]


def key(comparison: Comparison) -> str:
    """Which run each letter stands for, if the chart uses letters."""
    pairs = [
        f"{n} is {label}" for n, label in zip(names(comparison), comparison.labels, strict=True) if n != label
    ]
    return f"In the chart: {' · '.join(pairs)}" if pairs else ""


def names(comparison: Comparison) -> tuple[str, ...]:
    """The runs' labels, or A to E if one is too long or in a script that the font lacks."""
    labels = comparison.labels
    if all(len(label) <= _LONGEST and _DRAWABLE.fullmatch(label) for label in labels):
        return labels
    return tuple(ascii_uppercase[: len(labels)])
