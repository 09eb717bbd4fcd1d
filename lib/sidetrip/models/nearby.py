"""The POIs with the most distinct visitors, among those near the user's area."""

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from sidetrip.arrays import Array, place_in_run
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.models.base import Model, Scores
from sidetrip.models.popularity import by_visitors
from sidetrip.signals.geo import chord_of

FIRST_SCAN, WIDEST_SCAN = 512, 32_768


def first_within(request: Request, ranked: Array, km: float, counts: Array) -> tuple[Array, Array]:
    """Rows and POIs: the first `counts` of the ranked POIs within `km`, and the distance limit, of each spot."""
    chords = np.array([chord_of(limit) for limit in np.minimum(request.limits_km, km)])
    rows, pois, lacking = [np.zeros(0, int)], [np.zeros(0, int)], counts.copy()
    start, width = 0, FIRST_SCAN
    while start < len(ranked) and (waiting := np.flatnonzero(lacking > 0)).size:
        batch = ranked[start : start + width]
        row, place = np.nonzero(cdist(request.spots[waiting], request.block.pois.point[batch]) <= chords[waiting, None])
        row = waiting[row]
        wanted = place_in_run(row) < lacking[row]
        rows.append(row[wanted])
        pois.append(batch[place[wanted]])
        lacking -= np.bincount(rows[-1], minlength=len(lacking))
        start, width = start + width, min(4 * width, WIDEST_SCAN)
    order = np.argsort(np.concatenate(rows), kind="stable")
    return np.concatenate(rows)[order], np.concatenate(pois)[order]


class Nearby(Model):
    name = "nearby"
    serves_nobody = True

    km: float = Field(30, gt=0)
    """How far from a user's area a POI counts as near. The top-up uses it too."""

    def reach(self) -> Reach:
        return Reach(nearby_km=self.km)

    def score(self, request: Request) -> Scores:
        ranked = request.block.pois.by_popularity
        ranked = ranked[request.wish.wanted(request.block)[ranked]]
        return self.scored(request, *first_within(request, ranked, self.km, request.pool + request.sizes))

    def scored(self, request: Request, row: Array, poi: Array) -> Scores:
        where = " of your usual area" * request.is_at_home
        reason = f"Popular within {self.km:g} km{where}, with {{:,}} visitors"
        return by_visitors(request, row, poi, "popular_nearby", reason)
