"""Measures between chosen rows of two tables, without a copy of both rows for each pair."""

import numpy as np

from sidetrip.arrays import Array
from sidetrip.signals.compiled import compiled
from sidetrip.signals.geo import arc_km


@compiled
def _chords(one: Array, rows: Array, other: Array, other_rows: Array) -> Array:
    chords = np.empty(len(rows))
    for pair in range(len(rows)):
        mine, theirs = one[rows[pair]], other[other_rows[pair]]
        chords[pair] = np.sqrt((mine[0] - theirs[0]) ** 2 + (mine[1] - theirs[1]) ** 2 + (mine[2] - theirs[2]) ** 2)
    return chords


def km_of_pairs(one: Array, rows: Array, other: Array, other_rows: Array) -> Array:
    """`geo.km_between(one[rows], other[other_rows])`."""
    # NumPy checks the indices, which compiled code does not.
    rows, other_rows = np.broadcast_arrays(np.arange(len(one))[rows], np.arange(len(other))[other_rows])
    return arc_km(_chords(one, rows.flatten(), other, other_rows.flatten())).reshape(rows.shape)


@compiled
def overlap_of_pairs(one: Array, rows: Array, other: Array, other_rows: Array) -> Array:
    """`hours.overlap(one[rows], other[other_rows])`."""
    areas = np.zeros(len(rows), np.float32)
    for pair in range(len(rows)):
        mine, theirs, area = one[rows[pair]], other[other_rows[pair]], np.float32(0)
        for hour in range(len(mine)):
            area += min(mine[hour], theirs[hour])
        areas[pair] = area
    return areas
