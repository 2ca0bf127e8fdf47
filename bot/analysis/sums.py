"""Sums that do not depend on the order of their terms."""

import math

import numpy as np

from storage.model.columns import Floats


def exact_sum(values: Floats) -> float:
    """Return the correctly rounded sum, which is the same in any order."""
    # Iterating over a memoryview is several times faster than over an array.
    return math.fsum(np.asarray(values, np.float64).data)
