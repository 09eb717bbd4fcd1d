"""The self-join of users on the POIs that they share, as a sparse product over one block."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, entries_where, refilled, row_of, top_in_runs
from sidetrip.keys import fraction

WALK_VISITORS = 500
COUNT_BITS = 16
WALK_SCALE = 1 << 31  # whole-number weights add up to the same in any order


def in_sample(user_keys: Array, visitors: Array, cap: int) -> Array:
    """Whether a visit links its user to others. All do, up to `cap` visitors; past that, about `cap` of them."""
    return fraction(user_keys) * visitors < cap


@dataclass
class Links:
    visited: csr_array
    """Users by POIs, 0 or 1. Users are in key order."""
    local: csr_array
    """The same, without the visits far from the user's home."""
    user_keys: Array
    visitors: Array
    """Each POI's visitors in the whole history."""
    heavy_users: Array
    most_visitors: int
    _visitors_of: dict[tuple[int, bool], csr_array] = field(default_factory=dict)

    def visitors_of(self, cap: int, local: bool = False) -> csr_array:
        """POIs by the users whom they link."""
        if (cap, local) not in self._visitors_of:
            visits = self.local if local else self.visited
            user = row_of(visits)
            links = in_sample(self.user_keys[user], self.visitors[visits.indices], cap)
            links &= ~np.isin(self.user_keys, self.heavy_users)[user]
            self._visitors_of[cap, local] = entries_where(visits, links).T.tocsr()
        return self._visitors_of[cap, local]

    def sharing(self, users: Array, alpha: int) -> csr_array:
        """Masud's neighbours: `|V(u) ∩ V(v)|` for each other user v with whom it is at least alpha."""
        shared = self.visited[users] @ self.visitors_of(self.most_visitors)
        return entries_where(shared, (shared.data >= alpha) & (shared.indices != users[row_of(shared)]))

    def strongest(self, users: Array, count: int) -> csr_array:
        """The `count` others whom a walk user -> POI -> user most often reaches: the sum of 1 / visitors.

        One POI in common is only chance where either of the two was on a trip, so it then makes no neighbour. That
        also keeps a block's neighbours in its own region.
        """
        own, cap = self.visited[users], min(WALK_VISITORS, self.most_visitors)
        # One product adds up both the walk, in the high bits, and the number of shared POIs, in the low ones.
        own = refilled(own, WALK_SCALE // self.visitors[own.indices].astype(np.int64) << COUNT_BITS | 1)
        sums = own @ self.visitors_of(cap) + (self.local[users] @ self.visitors_of(cap, local=True))
        row, walk, shared = row_of(sums), sums.data >> COUNT_BITS, sums.data & (1 << COUNT_BITS) - 1
        pairs = np.flatnonzero((shared > 1) & (sums.indices != users[row]))
        keep = np.zeros(sums.nnz, bool)
        keep[pairs[top_in_runs(row[pairs], walk[pairs], sums.indices[pairs], count)]] = True
        return entries_where(refilled(sums, walk / WALK_SCALE), keep).sorted_indices()
