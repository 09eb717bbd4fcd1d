"""Candidates that another recommender has scored."""

import numpy as np

from sidetrip.arrays import column, positions, spans, starts_run
from sidetrip.blocks.block import Block
from sidetrip.blocks.request import Request
from sidetrip.models.base import Model, Scores


def _offers(block: Block) -> Scores:
    """By user of the block. A pair that is offered twice keeps its higher score."""
    rows = block.tables["candidates"].sort_by([("user", "ascending"), ("poi", "ascending"), ("score", "descending")])
    user, poi = positions(block.user_keys, column(rows, "user")), block.pois.numbers(column(rows, "poi"))
    keep = (poi >= 0) & starts_run(user, poi)
    return Scores(user[keep], poi[keep], column(rows, "score")[keep])


class Offered(Model):
    name = "candidates"
    reason = "Suggested for you"

    def score(self, request: Request) -> Scores:
        offers = request.block.cached("offers", lambda: _offers(request.block))
        starts, ends = (np.searchsorted(offers.row, request.users, side) for side in ("left", "right"))
        pairs = spans(starts, ends - starts)
        return Scores(np.repeat(np.arange(len(starts)), ends - starts), offers.poi[pairs], offers.value[pairs])
