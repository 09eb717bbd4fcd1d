"""The favourites that are in view from a spot."""

import numpy as np
from scipy.spatial import KDTree

from sidetrip.arrays import Array, ordering, spans
from sidetrip.signals.geo import RADII_KM, chord_of
from sidetrip.signals.ranking import pointers


def _tree(points: Array) -> KDTree:
    return KDTree(points, balanced_tree=False)  # quicker to build, and it is asked only once or twice


class View:
    """Each POI is in view within its own radius; one of radius 0 never is."""

    def __init__(self, points: Array, radius_km: Array) -> None:
        self._levels = []
        for km in np.unique(radius_km[radius_km > 0]):
            pois = np.flatnonzero(radius_km == km)
            self._levels.append((chord_of(km), pois, _tree(points[pois])))

    def from_spots(self, spots: Array, most_km: float) -> tuple[Array, Array]:
        """The row of the spot and the POI, in that order. None lies farther than `most_km`."""
        distinct, spot_of_row = np.unique(spots, axis=0, return_inverse=True)  # users share the centres of areas
        tree, found = KDTree(distinct), [np.zeros((2, 0), np.int64)]
        for chord, pois, of_pois in self._levels:
            pairs = tree.sparse_distance_matrix(of_pois, min(chord, chord_of(most_km)), output_type="ndarray")
            found.append(np.array([pairs["i"], pois[pairs["j"]]]))
        spot, poi = np.hstack(found)
        order = ordering(spot, poi)
        starts = pointers(spot[order], len(distinct))
        lengths = np.diff(starts)[spot_of_row]
        return np.repeat(np.arange(len(spots)), lengths), poi[order][spans(starts[spot_of_row], lengths)]


class Patches:
    """The favourites of a POI's own group around it, in the smallest radius that has enough of them."""

    def __init__(self, points: Array, radius_km: Array, groups: Array) -> None:
        self._points = np.column_stack([points, groups])  # groups then lie farther apart than any radius
        in_view = {km: np.flatnonzero(radius_km >= km) for km in RADII_KM}
        self._levels = [(chord_of(km), pois, _tree(self._points[pois])) for km, pois in in_view.items()]

    def around(self, sources: Array, enough: int) -> tuple[Array, Array]:
        """Indices into `sources`, and POIs. A pair may come more than once."""
        waiting, counts, found = np.arange(len(sources)), np.zeros(len(sources), np.int64), []
        for chord, pois, tree in self._levels:
            pairs = _tree(self._points[sources[waiting]]).sparse_distance_matrix(tree, chord, output_type="ndarray")
            found.append([waiting[pairs["i"]], pois[pairs["j"]]])
            counts[waiting] = np.bincount(pairs["i"], minlength=len(waiting))
            waiting = waiting[counts[waiting] < enough]
        row, poi = np.hstack(found)
        return row, poi
