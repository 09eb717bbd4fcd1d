"""The POIs with the most distinct visitors."""

import numpy as np

from sidetrip.arrays import Array, spans
from sidetrip.config.component import Request
from sidetrip.models.base import Model, Scores


def by_visitors(request: Request, row: Array, poi: Array, reason: str) -> Scores:
    """Pairs scored by the POI's visitors. `reason` has a place for their number."""
    visitors = request.block.pois.visitors[poi]
    return Scores(row, poi, visitors.astype(float), lambda pairs: [reason.format(n) for n in visitors[pairs].tolist()])


class Popularity(Model):
    name = "popularity"

    def score(self, request: Request) -> Scores:
        ranked = request.block.pois.by_popularity
        counts = np.minimum(request.pool + request.sizes, len(ranked))
        row, poi = np.repeat(np.arange(len(counts)), counts), ranked[spans(0 * counts, counts)]
        return by_visitors(request, row, poi, "Among the most visited places that are new to you, with {:,} visitors")
