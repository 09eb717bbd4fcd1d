"""Which POIs the ranker scores: those that the user's own link to, and the favourites around."""

from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, row_of, share_of_run, starts_run
from sidetrip.models.ranker import nearness
from sidetrip.models.ranker.links import Links, follow
from sidetrip.models.ranker.profiles import Profiles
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

    def __getitem__(self, kept: Array) -> "Pairs":
        return Pairs(*(values[kept] for values in vars(self).values()))


def lift(km_nearest: Array, new_days: Array) -> Array:
    """Links undersell a POI that is round the corner, or that draws new visitors now."""
    return (1 + NEAR_LIFT * nearness.kernel(km_nearest**2, NEAR_KM)) * np.sqrt(np.sqrt(new_days + TREND_FLOOR))


def _reached(profiles: Profiles, links: Links, count: int) -> Pairs:
    request, pois, rows = profiles.request, profiles.block.pois, len(profiles.sizes)
    seen_row, seen = request.in_view()
    own = profiles.own
    linked = np.bincount(row_of(profiles.recent), (links.stop - links.start)[own.poi], rows).astype(np.int64)
    counts = np.minimum(linked, np.where(request.is_choosy, len(pois), count))
    fit = request.wish.wanted(request.block) * request.wish.timeliness(request.block)
    row, poi, sums = follow(own, links, fit, pointers(seen_row, rows), seen.astype(np.int32), counts)
    if request.is_choosy.any() or request.ruled_out.nnz > profiles.recent.nnz:
        kept = request.permitted(row, poi)
        row, poi, sums = row[kept], poi[kept], sums[kept]
    own_start, own_points, _ = profiles.haunts
    return Pairs(row, poi, sums, nearness.km_nearest(own_start, own_points, pointers(row, rows), pois.point[poi]))


def candidates(profiles: Profiles, links: Links, count: int) -> Pairs:
    """Take more than `count`, and keep those with the best share of the links, or of what is near and trending."""
    request, pairs = profiles.request, _reached(profiles, links, SCREENED * count)
    starts = np.flatnonzero(starts_run(pairs.row))

    def shares(values: Array) -> Array:
        return share_of_run(values, starts)

    new_days = profiles.block.pois["new_days"][pairs.poi]
    linked = (shares(pairs.sums[:, 0]) + shares(pairs.sums[:, 1])) * lift(pairs.km_nearest, new_days)
    local = (new_days + TREND_FLOOR) * nearness.kernel(pairs.km_nearest**2, LOCAL_KM)
    promise = (shares(linked) + LOCAL_WEIGHT * shares(local)) * request.wish.timeliness(request.block)[pairs.poi]
    return pairs[top_in_runs(pairs.row, promise, pairs.poi, count)]
