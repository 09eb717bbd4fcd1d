"""Normalised pointwise mutual information between POIs (Masud 2021, equation 4.1)."""

import numpy as np

from sidetrip.arrays import Array, ratio


def npmi(both: Array, one: Array, other: Array, users: int) -> Array:
    """`log2(p(i,j) / (p(i) p(j))) / -log2 p(i,j)`, from counts of visitors; `both` is at least 1.

    It is 1 where everyone has visited both. The quotient is taken of whole numbers, so that its sign is exact.
    """
    lift = (both.astype(np.int64) * users) / (one.astype(np.int64) * other)
    return np.where(both == users, 1, ratio(np.log2(lift), -np.log2(both / users)))
