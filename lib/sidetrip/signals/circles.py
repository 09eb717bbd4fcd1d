"""Circles of people who go to the same places: the leading singular vectors of who has been where.

A link joins two POIs that share visitors. A circle also joins those that share none, but draw the same sort of people.
"""

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, ratio, refilled, row_of

CIRCLES, ROUNDS = 20, 8
POI_DAMPING, USER_DAMPING, AUDIENCE_PRIOR = 5, 10, 3


def unit_length(vectors: Array) -> Array:
    return ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))


def _leading_vectors(matrix: csr_array, count: int) -> Array:
    """Rows by left singular vectors, each times its value. A fixed start and number of rounds fix the result."""
    across, basis = matrix.T.tocsr(), np.random.default_rng(0).standard_normal((matrix.shape[0], count))
    for _ in range(ROUNDS):
        basis = np.linalg.qr(matrix @ (across @ basis)).Q
    _, values, turn = np.linalg.svd(across @ basis, full_matrices=False)
    return basis @ turn.T * values


def circles(visited: csr_array, visitors: Array) -> tuple[Array, Array]:
    """From POIs by a sample of their visitors, more than `CIRCLES` of each: two tables of POIs by circles.

    A user's circles are the sum of their POIs' `pull`, at unit length. A POI's `audience` is the mean of its visitors'.
    """
    of_poi, of_user = (visitors + POI_DAMPING) ** -0.5, (visited.sum(axis=0) + USER_DAMPING) ** -0.5
    balanced = refilled(visited, of_poi[row_of(visited)] * of_user[visited.indices])
    pull = _leading_vectors(balanced, CIRCLES + 1)[:, 1:] * of_poi[:, None]  # the first says only what is popular
    audience = visited @ unit_length(visited.T @ pull) / (visited.sum(axis=1) + AUDIENCE_PRIOR)[:, None]
    return pull, audience
