"""The walk from a POI to one of its visitors, and on to another of their POIs."""

from typing import NamedTuple

import numpy as np

from sidetrip.arrays import Array
from sidetrip.signals.compiled import compiled
from sidetrip.signals.ranking import keep_best, put_in_order

LEAST_SHARED = 2
"""A link on the word of one visitor would pass on where that person goes."""
HALF_LIFE_HOURS = 45 * 24


class Visited(NamedTuple):
    """First visits, by POI or by user: row `i` has the entries from `start[i]` to `start[i + 1]`."""

    start: Array
    other: Array
    hour: Array

    @classmethod
    def of(cls, lengths: Array, other: Array, hour: Array) -> "Visited":
        return cls(np.cumsum(np.append(0, lengths)), other.astype(np.int32), hour.astype(np.int32))


class Moment(NamedTuple):
    """The visitors as of an hour."""

    hour: float
    ends: Array
    """By visitor: where their entries before that hour end."""
    steps: Array
    """By visitor: `P(other | visitor)`."""
    fresh: Array
    """By entry: 2 for a visit now, fading to 1."""

    @classmethod
    def of(cls, went: Visited, sizes: Array, hour: float) -> "Moment":
        before = np.cumsum(np.append(0, went.hour < hour))
        fresh = 1 + np.exp2(np.minimum(went.hour - np.float32(hour), 0) / HALF_LIFE_HOURS, dtype=np.float32)
        return cls(hour, went.start[:-1] + np.diff(before[went.start]), 1 / np.maximum(sizes, 1), fresh)


@compiled
def _walk(came: Visited, went: Visited, now: Moment, source: int, least: int, sums: Array, found: Array) -> int:
    """Add the source's visitors to `sums` of together and walk. Gives how many POIs it has put in `found`."""
    reached, visitors = 0, 0
    for entry in range(came.start[source], came.start[source + 1]):
        visitors += came.hour[entry] < now.hour
    for entry in range(came.start[source], came.start[source + 1]):
        user = came.other[entry]
        if user >= 0 and came.hour[entry] < now.hour and visitors >= least:
            step = np.float32(now.steps[user] / visitors)
            for visit in range(went.start[user], now.ends[user]):
                other = went.other[visit]
                found[reached] = other
                reached += sums[other, 0] == 0
                sums[other, 0] += 1
                sums[other, 1] += step * now.fresh[visit]
    return reached


@compiled
def strongest_links(
    came: Visited, went: Visited, now: Moment, sources: Array, itself: Array, pois: int, least: int, most: int
) -> tuple[Array, Array]:
    """Sources by their `most` strongest links, strongest first: the other POI or -1, and together and walk.

    `came` has each source's visitors, of whom it needs `least`, and `went` each visitor's POIs by time. `itself` is a
    source's number among those `pois`.
    """
    others, values = np.full((len(sources), most), -1, np.int32), np.zeros((len(sources), most, 2), np.float32)
    sums, strength, numbers = np.zeros((pois, 2), np.float32), np.zeros(pois), np.arange(pois).astype(np.int32)
    found, linked = np.zeros(pois + 1, np.int32), np.zeros(pois, np.int32)
    for row, source in enumerate(sources):
        reached, count = _walk(came, went, now, source, least, sums, found), 0
        for other in found[:reached]:
            if sums[other, 0] >= LEAST_SHARED and other != itself[source]:
                linked[count], strength[other] = other, sums[other, 1]
                count += 1
        best = linked[: keep_best(linked[:count], strength, numbers, most)]
        put_in_order(best, strength, numbers)
        for place, other in enumerate(best):
            others[row, place], values[row, place, 0], values[row, place, 1] = other, sums[other, 0], sums[other, 1]
        for other in found[:reached]:
            sums[other, 0] = sums[other, 1] = 0
    return others, values
