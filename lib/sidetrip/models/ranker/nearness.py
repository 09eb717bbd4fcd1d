"""How near one user's candidates lie to the user's POIs, and to each other.

A POI at `km` counts `1 / (1 + (km / scale)²)`. Points are unit vectors, and distances are straight lines between them:
as good as arcs where it matters.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array
from sidetrip.signals.geo import EARTH_KM

NAMES = ("next_door", "pull_1km", "pull_5km", "rivals")
NEXT_DOOR_KM, PULL_KM, RIVAL_KM = 0.2, (1, 5), 1
UNSEEN_VISITORS = 10
"""Stands for the POIs that are not candidates, so that a lone candidate does not get all the pull from afar."""


def by_user(visited: csr_array, row: Array) -> Iterator[tuple[slice, slice]]:
    """For each user in the sorted `row`: their entries of `visited`, and their stretch of `row`."""
    edges, stored = np.searchsorted(row, np.arange(visited.shape[0] + 1)).tolist(), visited.indptr.tolist()
    for user in np.flatnonzero(np.diff(edges)).tolist():
        yield slice(stored[user], stored[user + 1]), slice(edges[user], edges[user + 1])


def _squared_km(cosines: Array) -> Array:
    return (1 - cosines).astype(np.float32) * (2 * EARTH_KM**2)


def kernel(squared_km: Array, scale: float) -> Array:
    return scale**2 / (scale**2 + squared_km)


def km_nearest(visited: Array, candidates: Array) -> Array:
    return np.sqrt(np.maximum(_squared_km((visited @ candidates.T).max(axis=0)), 0))


def nearness(visited: Array, weights: Array, candidates: Array, visitors: Array) -> Array:
    """`NAMES` by candidates.

    Each visited POI shares its pull among the candidates around it, so being near counts for less where much else is.
    `rivals` is the visitors of the candidates around a candidate, its own included.
    """
    squared_km = _squared_km(np.concatenate([visited, candidates]) @ candidates.T)
    from_visited, between = squared_km[: len(visited)], squared_km[len(visited) :]
    pulls = (kernel(from_visited, scale) for scale in PULL_KM)
    return np.array(
        [
            weights @ kernel(from_visited, NEXT_DOOR_KM),
            *(weights / (pull @ visitors + UNSEEN_VISITORS) @ pull for pull in pulls),
            visitors @ kernel(between, RIVAL_KM),
        ]
    )
