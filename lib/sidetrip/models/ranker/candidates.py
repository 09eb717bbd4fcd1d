"""Which POIs the ranker scores: those that the user's own link to, and the favourites around."""

from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, row_of, share_of_run, starts_run
from sidetrip.blocks.request import Request
from sidetrip.models.ranker import nearness
from sidetrip.models.ranker.links import Bounds, Links, follow
from sidetrip.models.ranker.profiles import Profiles
from sidetrip.signals.geo import EARTH_KM
from sidetrip.signals.ranking import pointers, top_in_runs

SCREENED = 2
"""Linked POIs looked at for each candidate."""
NEAR_KM, NEAR_LIFT, TREND_FLOOR = 0.5, 2, 0.3
LOCAL_KM, LOCAL_WEIGHT = 1.0, 0.7


@dataclass
class Pairs:
    """The candidates of a request, by row."""

    row: Array
    poi: Array
    sums: Array
    """Pairs by `links.SUMS`."""
    km_nearest: Array

    def take(self, indices: Array) -> "Pairs":
        return Pairs(*(values.take(indices, axis=0) for values in vars(self).values()))


def lift(km_nearest: Array, new_days: Array) -> Array:
    """Links undersell a POI that is round the corner, or that draws new visitors now."""
    return (1 + NEAR_LIFT * nearness.kernel(km_nearest**2, NEAR_KM)) * np.sqrt(np.sqrt(new_days + TREND_FLOOR))


def _reached(request: Request, links: Links, count: int) -> Pairs:
    profiles, pois, rows = Profiles.of(request), request.block.pois, len(request.users)
    seen_row, seen = request.in_view()
    own = profiles.own
    linked = np.bincount(row_of(profiles.recent), (links.stop - links.start)[own.poi], rows).astype(np.int64)
    counts = np.minimum(linked, np.where(request.is_choosy, len(pois), count))
    fit = request.wish.wanted(request.block) * request.wish.timeliness(request.block)
    bounds = Bounds(request.spots, request.limits_km / EARTH_KM, pois.point)  # a chord is shorter than its arc
    row, poi, sums = follow(own, links, fit, bounds, pointers(seen_row, rows), seen.astype(np.int32), counts)
    if request.is_choosy.any() or request.ruled_out.nnz > profiles.recent.nnz:
        kept = np.flatnonzero(request.permitted(row, poi))
        row, poi, sums = (values.take(kept, axis=0) for values in (row, poi, sums))
    own_start, own_points, _ = profiles.haunts
    km_nearest = nearness.km_nearest(own_start, own_points, pointers(row, rows), pois.points_of(poi))
    return Pairs(row, poi, sums, km_nearest)


def candidates(request: Request, links: Links, count: int) -> Pairs:
    """Take more than `count`, and keep those with the best share of the links, or of what is near and trending."""
    pairs = _reached(request, links, SCREENED * count)
    starts = np.flatnonzero(starts_run(pairs.row))

    def shares(values: Array) -> Array:
        return share_of_run(values, starts)

    new_days = request.block.pois["new_days"][pairs.poi]
    linked = (shares(pairs.sums[:, 0]) + shares(pairs.sums[:, 1])) * lift(pairs.km_nearest, new_days)
    local = (new_days + TREND_FLOOR) * nearness.kernel(pairs.km_nearest**2, LOCAL_KM)
    promise = (shares(linked) + LOCAL_WEIGHT * shares(local)) * request.wish.timeliness(request.block)[pairs.poi]
    return pairs.take(top_in_runs(pairs.row, promise, pairs.poi, count))
