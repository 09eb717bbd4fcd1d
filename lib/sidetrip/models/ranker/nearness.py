"""How near each user's candidates lie to the user's POIs, and to each other.

A POI at `km` counts `1 / (1 + (km / scale)²)`. Points are unit vectors, and distances are straight lines between them:
as good as arcs where it matters. Inner loops run over independent sums, which the compiler turns into vector code.
"""

import numpy as np

from sidetrip.arrays import Array
from sidetrip.signals.compiled import compiled
from sidetrip.signals.geo import EARTH_KM

NAMES = ("next_door", "pull_1km", "pull_5km", "rivals")
NEXT_DOOR, PULL_NEAR, PULL_FAR, RIVAL = (np.float32(km**2) for km in (0.2, 1, 5, 1))
UNSEEN_VISITORS = 10
"""Stands for the POIs that are not candidates, so that a lone candidate does not get all the pull from afar."""


def kernel(squared_km: Array, scale: float) -> Array:
    return scale**2 / (scale**2 + squared_km)


@compiled
def _in_km(points: Array, origin: Array) -> Array:
    """Axes by points, measured from a point close by, so that 32 bits are precise."""
    axes = np.empty((3, len(points)), np.float32)
    for point in range(len(points)):
        for axis in range(3):
            axes[axis, point] = EARTH_KM * (points[point, axis] - origin[axis])
    return axes


@compiled
def _squared_km(one: Array, point: int, others: Array, found: Array) -> None:
    x, y, z = one[0, point], one[1, point], one[2, point]
    for other in range(len(found)):
        found[other] = (others[0, other] - x) ** 2 + (others[1, other] - y) ** 2 + (others[2, other] - z) ** 2


@compiled
def _add_kernel(sums: Array, weight: np.float32, squared_km: Array, squared_scale: np.float32) -> None:
    for place in range(len(sums)):
        sums[place] += weight * squared_scale / (squared_scale + squared_km[place])


@compiled
def km_nearest(own_start: Array, own: Array, start: Array, points: Array) -> Array:
    """From each candidate to the nearest of its user's points. Each user has the stretch from `start[row]` on."""
    nearest, gaps = np.full(len(points), np.inf, np.float32), np.empty(len(points), np.float32)
    for row in range(len(start) - 1):
        origin, least = own[own_start[row]], nearest[start[row] : start[row + 1]]
        mine = _in_km(own[own_start[row] : own_start[row + 1]], origin)
        theirs, squared = _in_km(points[start[row] : start[row + 1]], origin), gaps[: len(least)]
        for point in range(mine.shape[1]):
            _squared_km(mine, point, theirs, squared)
            for place in range(len(least)):
                least[place] = least[place] if least[place] < squared[place] else squared[place]
    return np.sqrt(nearest)


@compiled
def nearness(own_start: Array, own: Array, weights: Array, start: Array, points: Array, visitors: Array) -> Array:
    """`NAMES` by candidates.

    Each of the user's points shares its pull among the candidates around it, so being near counts for less where much
    else is. `rivals` is the visitors of the candidates around a candidate, its own included.
    """
    found = np.zeros((4, len(points)), np.float32)
    for row in range(len(start) - 1):
        first, last, origin = start[row], start[row + 1], own[own_start[row]]
        mine, theirs = _in_km(own[own_start[row] : own_start[row + 1]], origin), _in_km(points[first:last], origin)
        to_mine, to_theirs = np.empty(mine.shape[1], np.float32), np.empty(last - first, np.float32)
        near, far = np.full((2, mine.shape[1]), UNSEEN_VISITORS, np.float32)
        next_door, pull_near = found[0][first:last], found[1][first:last]
        pull_far, rivals = found[2][first:last], found[3][first:last]
        for candidate in range(last - first):
            _squared_km(theirs, candidate, mine, to_mine)
            _add_kernel(near, visitors[first + candidate], to_mine, PULL_NEAR)
            _add_kernel(far, visitors[first + candidate], to_mine, PULL_FAR)
            _squared_km(theirs, candidate, theirs, to_theirs)
            _add_kernel(rivals, visitors[first + candidate], to_theirs, RIVAL)
        for point in range(mine.shape[1]):
            weight = weights[own_start[row] + point]
            _squared_km(mine, point, theirs, to_theirs)
            _add_kernel(next_door, weight, to_theirs, NEXT_DOOR)
            _add_kernel(pull_near, weight / near[point], to_theirs, PULL_NEAR)
            _add_kernel(pull_far, weight / far[point], to_theirs, PULL_FAR)
    return found


@compiled
def within_reach(start: Array, points: Array, other_start: Array, others: Array, weights: Array, km: float) -> Array:
    """For each point, the weights of its row's `others`, each counted by its nearness at the scale of `km`."""
    sums, gaps = np.zeros(len(points), np.float32), np.empty(len(points), np.float32)
    for row in range(len(start) - 1):
        first, last = start[row], start[row + 1]
        if first == last:
            continue
        here = _in_km(points[first:last], points[first])
        there, squared = _in_km(others[other_start[row] : other_start[row + 1]], points[first]), gaps[first:last]
        for other in range(there.shape[1]):
            _squared_km(there, other, here, squared)
            _add_kernel(sums[first:last], weights[other_start[row] + other], squared, np.float32(km**2))
    return sums
