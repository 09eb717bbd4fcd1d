"""The default reranker: spread a list over the hours of the day, where that costs little precision."""

import numpy as np
from pydantic import Field

from sidetrip.arrays import Array, ratio
from sidetrip.config.component import Request
from sidetrip.rerankers.base import Reranker, Shortlist, take_best
from sidetrip.signals import hours

RECENT_PRIOR = 5


def spread(worth: Array, views: list[Array], real: Array, diversity: float, k: int) -> Array:
    """Keep the best candidate; then add the one with the highest `worth + diversity * mean distance to those chosen`.

    Each view is users by candidates by hours, and a distance is the mean over the views.
    """
    open_, rows = real.copy(), np.arange(len(worth))
    chosen, distances = [take_best(worth * 0, open_)], np.zeros(worth.shape)
    while len(chosen) < k:
        for view in views:
            distances += hours.distance(view, view[rows, chosen[-1]][:, None]) / len(views)
        chosen.append(take_best(worth + diversity * distances / len(chosen), open_))
    return np.column_stack(chosen)


class Spread(Reranker):
    name = "spread"

    diversity: float = Field(5, ge=0, le=1000)
    """Trades precision for diversity: 0 keeps the model's order, and more spreads the list further."""
    candidates: int | None = Field(None, ge=1, le=1000)
    """Candidates to choose from. Unset: 6k."""
    prior: float = Field(2, ge=0)
    """Check-ins' worth of the all-POI hour profile that is added to each POI's own."""

    def depth(self, k: int) -> int:
        return max(k, self.candidates or 6 * k)

    def choose(self, request: Request, shortlist: Shortlist, k: int) -> Array:
        pois, profile, real = request.block.pois, request.block.facts.hour_profile, shortlist.poi >= 0
        if "times of day" not in request.block.facts.has:
            return super().choose(request, shortlist, k)
        # Any model's scores serve as chances, once none is negative.
        chance = (shortlist.score - np.minimum(shortlist.score.min(axis=1, keepdims=True), 0)) * real
        worth = ratio(chance, ratio(chance[:, :k].sum(axis=1), real[:, :k].sum(axis=1))[:, None])
        distinct, index = np.unique(shortlist.poi, return_inverse=True)
        ever = hours.shrunk(pois.hours[distinct], profile, self.prior)
        # The second view doubts the hours of a POI that has had few check-ins lately: by chance, they look distinct.
        lasting = hours.shrunk(ever * pois["recent_checkins"][distinct, None], profile, RECENT_PRIOR)
        return spread(worth, [view.astype(np.float32)[index] for view in (ever, lasting)], real, self.diversity, k)
