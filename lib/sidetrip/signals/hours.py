"""Histograms over the local hours of the day, and how they overlap and differ."""

from collections.abc import Sequence

import numpy as np

from sidetrip.arrays import Array, crosstab, shares

DAY, HOUR = 86_400, 3_600
HOURS = 24
SLOTS = 2 * HOURS
"""The hours of a weekday, then those of a weekend day."""
PEAK_HOURS = 3
LIKE_HOURS, LIKE_OTHER_DAY, LIKE_ANY_TIME = 2, 0.3, 0.02


def slots_of(wall: Array) -> Array:
    """From local times, as seconds since 1970."""
    weekend = (wall // DAY + 3) % 7 >= 5  # day 0 was a Thursday
    return wall % DAY // HOUR + HOURS * weekend


def counted(row: Array, slot: Array, count: Array, rows: int) -> Array:
    """Rows by slots: the sum of the counts, without those that have no slot."""
    return crosstab(row, slot, (rows, SLOTS), count)


def folded(histogram: Array, slots: int = HOURS) -> Array:
    """48 slots as they are, or as 24."""
    return histogram if slots == SLOTS else histogram[..., :HOURS] + histogram[..., HOURS:]


def overlap(one: Array, other: Array) -> Array:
    """The area under both histograms."""
    return np.minimum(one, other).sum(axis=-1)


def distance(one: Array, other: Array) -> Array:
    gap = one - other
    return np.sqrt(np.einsum("...i,...i->...", gap, gap))


def shrunk(counts: Array, profile: Array, prior: float) -> Array:
    """Shares, as if `prior` more check-ins had followed the profile of all POIs."""
    return shares(counts + prior * profile)


def smoothed(counts: Array, spill: float) -> Array:
    """Each hour gives `spill` of its count to each side, around the clock."""
    return (1 - 2 * spill) * counts + spill * (np.roll(counts, 1, axis=-1) + np.roll(counts, -1, axis=-1))


def likeness(wanted: Sequence[int]) -> Array:
    """By slot, from about 0 to 1: how much it is like the wanted slots, on average. None wanted means all."""
    day, hour = np.divmod(np.arange(SLOTS), HOURS)
    apart = np.abs((hour[:, None] - hour + HOURS // 2) % HOURS - HOURS // 2)
    alike = np.exp(-((apart / LIKE_HOURS) ** 2) / 2) * np.where(day[:, None] == day, 1, LIKE_OTHER_DAY) + LIKE_ANY_TIME
    return alike[list(wanted) or slice(None)].mean(axis=0)


def best_hours(counts: Array) -> Array:
    """The three hours in a row with the most check-ins, as in `18:00-21:00`; None without any."""
    windows = sum(np.roll(counts, -offset, axis=-1) for offset in range(PEAK_HOURS))
    start = np.argmax(windows + 1e-9 * np.roll(counts, -1, axis=-1), axis=-1)  # of equals, centred on the peak
    names = np.array([f"{hour:02}:00-{(hour + PEAK_HOURS) % HOURS:02}:00" for hour in range(HOURS)], object)
    return np.where(counts.any(axis=-1), names[start], np.array(None))
