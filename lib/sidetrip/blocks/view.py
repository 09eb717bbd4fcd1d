"""The favourites that are in view from a spot."""

import numpy as np
from scipy.spatial import KDTree

from sidetrip.arrays import Array, ordering, spans
from sidetrip.signals.geo import chord_of
from sidetrip.signals.ranking import pointers


class View:
    """Each POI is in view within its own radius; one of radius 0 never is."""

    def __init__(self, points: Array, radius_km: Array) -> None:
        self._levels = []
        for km in np.unique(radius_km[radius_km > 0]):
            pois = np.flatnonzero(radius_km == km)
            self._levels.append((chord_of(km), pois, KDTree(points[pois])))

    def from_spots(self, spots: Array) -> tuple[Array, Array]:
        """The row of the spot and the POI, in that order."""
        distinct, spot_of_row = np.unique(spots, axis=0, return_inverse=True)  # users share the centres of areas
        tree, found = KDTree(distinct), [np.zeros((2, 0), np.int64)]
        for chord, pois, of_pois in self._levels:
            pairs = tree.sparse_distance_matrix(of_pois, chord, output_type="ndarray")
            found.append(np.array([pairs["i"], pois[pairs["j"]]]))
        spot, poi = np.hstack(found)
        order = ordering(spot, poi)
        starts = pointers(spot[order], len(distinct))
        lengths = np.diff(starts)[spot_of_row]
        return np.repeat(np.arange(len(spots)), lengths), poi[order][spans(starts[spot_of_row], lengths)]
