"""A block's visits, weighted by how recent they are."""

import numpy as np
import pandas as pd

from sidetrip.arrays import entries_where, refilled, sparse
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import MOST_FRIENDS
from sidetrip.ingest.times import DAY

HALF_LIFE_DAYS = 45
FRESH = 1 << 12  # the weight of a visit now; whole numbers add up to the same in any order
ONE_FRIEND = MOST_FRIENDS + 1  # above any sum of recencies, so that one product gives that sum and the count


class Visits:
    """The forms of a block's visits that all its users' signals share."""

    def __init__(self, block: Block) -> None:
        checkins, size = block.checkins, len(block.pois)
        weights = np.ceil(FRESH * np.exp2((checkins.time - block.now) / (DAY * HALF_LIFE_DAYS))).astype(np.int64)
        # The length of a user's vector counts their POIs that the block does not hold, too.
        poi, absent = checkins.poi.copy(), checkins.poi < 0
        poi[absent] = size + pd.factorize(checkins.poi_key[absent])[0]
        sums = sparse(checkins.user, poi, (block.shape[0], max(size, poi.max(initial=0) + 1)), weights)
        self.lengths = np.sqrt(refilled(sums, np.minimum(sums.data, FRESH) ** 2).sum(axis=1))
        self.weights = sums[:, :size]
        self.recent = refilled(self.weights, np.minimum(self.weights.data, FRESH))
        self.recent_visitors = self.recent.T.tocsr()
        self.offered = entries_where(self.recent, block.pois.allowed[self.recent.indices]).astype(np.float32) / FRESH
        self.plain = refilled(self.offered, np.ones(self.offered.nnz, np.float32))
        self.paired = refilled(self.offered, 1 + 1j * self.offered.data.astype(float))
        self.counted = refilled(self.offered, self.offered.data.astype(float) + ONE_FRIEND)


def visits_of(block: Block) -> Visits:
    return block.cached("ranker visits", lambda: Visits(block))
