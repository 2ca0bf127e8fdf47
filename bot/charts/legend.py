"""How a chart names and colours its runs. Views use this too, so it does not import matplotlib."""

import re
from string import ascii_uppercase

from bot.analysis.comparison import Comparison

# Okabe and Ito's palette, which stays distinct with every common kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9")
_LONGEST = 18
# The Latin, Greek and Cyrillic letters that matplotlib's own font has.
_DRAWABLE = re.compile("[ -~\u00a1-\u024f\u0391-\u03a1\u03a3-\u03ce\u0400-\u045f]+")


def names(comparison: Comparison) -> tuple[str, ...]:
    """The runs' labels, or A to E if one is too long or in a script that the font lacks."""
    labels = comparison.labels
    if all(len(label) <= _LONGEST and _DRAWABLE.fullmatch(label) for label in labels):
        return labels
    return tuple(ascii_uppercase[: len(labels)])
