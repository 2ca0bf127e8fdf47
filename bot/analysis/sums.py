"""Sums that do not depend on the order of their terms."""

import math

import numpy as np

from storage.model.columns import Floats


def exact_sum(values: Floats) -> float:
    """Return the correctly rounded sum, which is the same in any order."""
    values = np.asarray(values, np.float64)
    # Whole numbers, such as verdicts, add up exactly as long as no partial sum can be too large.
    if np.array_equal(values, np.trunc(values)) and np.abs(values).max(initial=0) <= 2**53 // (
        len(values) + 1
    ):
        return float(values.sum()) + 0.0
    # Iterating over a memoryview is several times faster than over an array.
    return math.fsum(values.data)
