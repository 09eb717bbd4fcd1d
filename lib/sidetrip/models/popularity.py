"""The POIs with the most distinct visitors."""

import numpy as np

from sidetrip.arrays import Array, spans
from sidetrip.blocks.request import Request
from sidetrip.models.base import Model, Reasons, Scores, worded


def by_visitors(request: Request, row: Array, poi: Array, code: str, reason: str) -> Scores:
    """Pairs scored by the POI's visitors. `reason` has a place for their number."""
    visitors = request.block.pois.visitors[poi]
    return Scores(row, poi, visitors.astype(float), lambda pairs: Reasons(code, worded(visitors[pairs], reason.format)))


class Popularity(Model):
    name = "popularity"
    serves_nobody = True

    def score(self, request: Request) -> Scores:
        ranked = request.block.pois.by_popularity  # past the pool, a block's POIs are whatever it happens to hold
        counts = np.minimum(request.pool + request.sizes, len(ranked))
        row, poi = np.repeat(np.arange(len(counts)), counts), ranked[spans(0 * counts, counts)]
        return by_visitors(request, row, poi, "popular", "Among the most visited places, with {:,} visitors")
