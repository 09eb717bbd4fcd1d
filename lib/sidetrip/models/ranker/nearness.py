"""How near one user's candidates lie to the user's POIs, and to each other.

A POI at `km` counts `1 / (1 + (km / scale)²)`. Points are unit vectors, and distances are straight lines between them:
as good as arcs where it matters.
"""

import numpy as np

from sidetrip.arrays import Array
from sidetrip.signals.geo import EARTH_KM

NAMES = ("km_nearest", "next_door", "pull_1km", "pull_5km", "rivals")
NEXT_DOOR_KM, PULL_KM, RIVAL_KM = 0.2, (1, 5), 1
UNSEEN_VISITORS = 10
"""Stands for the POIs that are not candidates, so that a lone candidate does not get all the pull from afar."""


def _squared_km(starts: Array, ends: Array) -> Array:
    return (1 - starts @ ends.T).astype(np.float32) * (2 * EARTH_KM**2)


def _kernel(squared_km: Array, scale: float) -> Array:
    return scale**2 / (scale**2 + squared_km)


def nearness(visited: Array, weights: Array, candidates: Array, visitors: Array) -> Array:
    """`NAMES` by candidates.

    Each visited POI shares its pull among the candidates around it, so being near counts for less where much else is.
    `rivals` is the visitors of the candidates around a candidate, its own included.
    """
    squared_km = _squared_km(np.concatenate([visited, candidates]), candidates)
    from_visited, between = squared_km[: len(visited)], squared_km[len(visited) :]
    kernels = (_kernel(from_visited, scale) for scale in PULL_KM)
    return np.array(
        [
            np.sqrt(np.maximum(from_visited.min(axis=0), 0)),
            weights @ _kernel(from_visited, NEXT_DOOR_KM),
            *(weights / (kernel @ visitors + UNSEEN_VISITORS) @ kernel for kernel in kernels),
            visitors @ _kernel(between, RIVAL_KM),
        ]
    )
