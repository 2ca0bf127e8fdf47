"""Sums that do not depend on the order of their terms."""

import math

import numpy as np

from storage.model.columns import Floats


def exact_sum(values: Floats) -> float:
    """The same in any order. A memoryview gives up its numbers several times faster than an array does."""
    return math.fsum(np.asarray(values, np.float64).data)
