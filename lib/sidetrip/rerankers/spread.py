"""The default reranker: spread a list over the hours of the day, where that costs little precision."""

import numpy as np
from pydantic import Field

from sidetrip.arrays import Array, ratio
from sidetrip.blocks.block import Block
from sidetrip.blocks.request import Request
from sidetrip.rerankers.base import Reranker, Shortlist
from sidetrip.signals import hours
from sidetrip.signals.compiled import compiled

RECENT_PRIOR = 5


@compiled
def _add_distances(sums: Array, histograms: Array, chosen: int) -> None:
    """`histograms` is hours by candidates."""
    squares = np.zeros(len(sums), np.float32)
    for hour in range(len(histograms)):
        share = histograms[hour, chosen]
        for other in range(len(sums)):
            squares[other] += (histograms[hour, other] - share) ** 2
    for other in range(len(sums)):
        sums[other] += np.sqrt(squares[other])


@compiled
def spread(worth: Array, poi: Array, views: Array, diversity: float, k: int) -> Array:
    """Keep the best candidate; then add the one with the highest `worth + diversity * mean distance to those chosen`.

    `worth` and `poi` are users by candidates. `views` is views by POIs by hours; a distance is the mean over them.
    """
    chosen = np.full((len(worth), k), -1)
    for row in range(len(worth)):
        size = int((poi[row] >= 0).sum())
        own = np.empty((len(views), views.shape[2], size), np.float32)
        for view in range(len(views)):
            for candidate in range(size):
                for hour, share in enumerate(views[view, poi[row, candidate]]):
                    own[view, hour, candidate] = share
        distances, open_, best = np.zeros(size), np.ones(size, np.bool_), 0
        for place in range(min(k, size)):
            chosen[row, place], open_[best] = best, False
            for view in range(len(views)):
                _add_distances(distances, own[view], best)
            weight, highest = diversity / len(views) / (place + 1), -np.inf
            for candidate in range(size):
                gain = worth[row, candidate] + weight * distances[candidate]
                if open_[candidate] and gain > highest:
                    best, highest = candidate, gain
    return chosen


class Spread(Reranker):
    name = "spread"

    diversity: float = Field(3.4, ge=0, le=1000)
    """Trades precision for diversity: 0 keeps the model's order, and more spreads the list further."""
    candidates: int | None = Field(None, ge=1, le=1000)
    """Candidates to choose from. Unset: 7k."""
    prior: float = Field(2, ge=0)
    """Check-ins' worth of the all-POI hour profile that is added to each POI's own."""

    def depth(self, k: int) -> int:
        return max(k, self.candidates or 7 * k)

    def _views(self, block: Block) -> Array:
        pois, profile = block.pois, block.facts.hour_profile.astype(np.float32)
        views = np.zeros((2, len(pois), hours.HOURS), np.float32)
        views[0, pois.allowed] = ever = hours.shrunk(pois.hours[pois.allowed].astype(np.float32), profile, self.prior)
        # The second view doubts the hours of a POI that has had few check-ins lately: by chance, they look distinct.
        views[1, pois.allowed] = hours.shrunk(ever * pois["recent_checkins"][pois.allowed, None], profile, RECENT_PRIOR)
        return views

    def choose(self, request: Request, shortlist: Shortlist, k: int) -> Array:
        block, real = request.block, shortlist.poi >= 0
        if "times of day" not in block.facts.has:
            return super().choose(request, shortlist, k)
        # Any model's scores serve as chances, once none is negative.
        chance = (shortlist.score - np.minimum(shortlist.score.min(axis=1, keepdims=True), 0)) * real
        worth = ratio(chance, ratio(chance[:, :k].sum(axis=1), real[:, :k].sum(axis=1))[:, None])
        views = block.cached(("hour views", self.prior), lambda: self._views(block))
        return spread(worth, np.ascontiguousarray(shortlist.poi), views, float(self.diversity), k)
