"""Candidates that another recommender has scored."""

import numpy as np

from sidetrip.arrays import column, positions, starts_run
from sidetrip.blocks.block import Block
from sidetrip.config.component import Request
from sidetrip.ingest.rows import OFFERS
from sidetrip.models.base import Model, Scores


def _offers(block: Block) -> Scores:
    """By user of the block. A pair that is offered twice keeps its higher score."""
    rows = block.mail[OFFERS].sort_by([("user", "ascending"), ("poi", "ascending"), ("score", "descending")])
    user, poi = positions(block.user_keys, column(rows, "user")), positions(block.pois.key, column(rows, "poi"))
    keep = (poi >= 0) & starts_run(user, poi)
    return Scores(user[keep], poi[keep], column(rows, "score")[keep])


class Offered(Model):
    name = "candidates"
    reason = "Suggested for you"

    def score(self, request: Request) -> Scores:
        offers = request.block.cached("offers", lambda: _offers(request.block))
        row = positions(request.users, offers.row)
        pairs = np.flatnonzero(row >= 0)
        return Scores(row[pairs], offers.poi[pairs], offers.value[pairs])
