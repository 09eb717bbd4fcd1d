"""Distances on the globe, through unit vectors: no special case at the poles or at longitude 180."""

import numpy as np
from scipy.spatial.distance import cdist

from sidetrip.arrays import Array
from sidetrip.keys import fraction

EARTH_KM = 6371.0
RADII_KM = (0.5, 2.0, 8.0, 32.0, 128.0)
"""The scales at which a POI can be a favourite, from its streets to its region."""
CURVE_BITS = 18


def unit_vectors(latitude: Array, longitude: Array) -> Array:
    north, east = np.radians(latitude, dtype=float), np.radians(longitude, dtype=float)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def arc_km(chord: Array) -> Array:
    return 2 * EARTH_KM * np.arcsin(np.minimum(chord / 2, 1))


def chord_of(km: float) -> float:
    return float(2 * np.sin(min(km / (2 * EARTH_KM), np.pi / 2)))


def km_between(one: Array, other: Array) -> Array:
    """Great-circle km between unit vectors, pair by pair."""
    gap = one - other
    return arc_km(np.sqrt(np.einsum("...i,...i->...", gap, gap)))


def km_table(one: Array, other: Array) -> Array:
    """Great-circle km from each of `one` to each of `other`."""
    return arc_km(cdist(one, other))


def position_of(latitude: Array, longitude: Array, keys: Array) -> Array:
    """A place on a Z curve over the globe, so that a range is a compact region. Keys set equal places apart."""
    row, col = (((degrees + 180) / 361 * 2**CURVE_BITS).astype(np.int64) for degrees in (latitude, longitude))
    cell = np.zeros(len(row), np.int64)
    for bit in range(CURVE_BITS):
        cell |= (row >> bit & 1) << (2 * bit) | (col >> bit & 1) << (2 * bit + 1)
    return cell + fraction(keys)
