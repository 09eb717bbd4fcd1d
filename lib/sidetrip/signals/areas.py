"""A user's area: where they have been lately, blurred to a grid so that no distance from it can locate their home."""

import numpy as np

from sidetrip.arrays import Array, place_from_end, starts_run
from sidetrip.signals.compiled import compiled
from sidetrip.signals.geo import EARTH_KM, unit_vectors
from sidetrip.signals.hours import DAY

CELL_KM = 1.2
HALF_LIFE_DAYS = 10
MOST_DAYS = 32
DISTRICT_KM, CITY_KM, CITY_WEIGHT = 1.0, 30.0, 4


def coarse(latitude: Array, longitude: Array) -> tuple[Array, Array]:
    """The centre of each point's cell, in a fixed grid whose cells are `CELL_KM` wide at every latitude."""
    step = np.degrees(CELL_KM / EARTH_KM)
    north = np.clip((np.floor(latitude / step) + 0.5) * step, -90, 90)
    width = 360 / np.maximum(np.floor(360 * np.cos(np.radians(north)) / step), 1)
    return north, (np.floor((longitude + 180) % 360 / width) + 0.5) * width - 180


@compiled
def _most_central(starts: Array, points: Array, weights: Array) -> Array:
    best = starts[:-1].copy()
    for user in range(len(best)):
        first, last = starts[user], starts[user + 1]
        x, y, z, pull = points[0][first:last], points[1][first:last], points[2][first:last], np.zeros(last - first)
        for voter in range(len(pull)):
            for one in range(len(pull)):
                squared = (x[one] - x[voter]) ** 2 + (y[one] - y[voter]) ** 2 + (z[one] - z[voter]) ** 2
                near = DISTRICT_KM**2 / (DISTRICT_KM**2 + squared) + CITY_WEIGHT * CITY_KM**2 / (CITY_KM**2 + squared)
                pull[one] += weights[first + voter] * near
        best[user] += pull.argmax()
    return best


def usual_spots(user: Array, time: Array, count: Array, degrees: Array) -> Array:
    """Of check-ins by user and time: for each user, the one with the most of their recent days around it.

    A day votes once, with its last check-in, so a busy weekend away does not move anyone. Votes fade with their age.
    Without timestamps, every check-in votes with its count.
    """
    last_of_day = starts_run(user[::-1], time[::-1] // DAY)[::-1]
    votes = np.flatnonzero(last_of_day | (time == 0))
    votes = votes[place_from_end(user[votes]) < MOST_DAYS]
    starts = np.append(np.flatnonzero(starts_run(user[votes])), len(votes))
    age = np.repeat(time[votes[starts[1:] - 1]], np.diff(starts)) - time[votes]
    weights = np.where(time[votes] == 0, count[votes], np.exp2(-age / DAY / HALF_LIFE_DAYS))
    return votes[_most_central(starts, EARTH_KM * unit_vectors(*degrees[votes].T).T.copy(), weights)]
