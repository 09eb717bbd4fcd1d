"""The self-join of users on the POIs that they share, as a sparse product over one block."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, best_in_runs, entries_where, refilled, row_of
from sidetrip.keys import fraction

WALK_VISITORS = 500
WALK_SCALE = 1 << 40  # whole-number weights add up to the same in any order


def in_sample(user_keys: Array, visitors: Array, cap: int) -> Array:
    """Whether a visit links its user to others. All do, up to `cap` visitors; past that, about `cap` of them."""
    return fraction(user_keys) * visitors < cap


@dataclass
class Links:
    visited: csr_array
    """Users by POIs, 0 or 1. Users are in key order."""
    user_keys: Array
    visitors: Array
    """Each POI's visitors in the whole history."""
    heavy_users: Array
    most_visitors: int
    _visitors_of: dict[int, csr_array] = field(default_factory=dict)

    def visitors_of(self, cap: int) -> csr_array:
        """POIs by the users whom they link."""
        if cap not in self._visitors_of:
            user = row_of(self.visited)
            links = in_sample(self.user_keys[user], self.visitors[self.visited.indices], cap)
            links &= ~np.isin(self.user_keys, self.heavy_users)[user]
            self._visitors_of[cap] = entries_where(self.visited, links).T.tocsr()
        return self._visitors_of[cap]

    def sharing(self, users: Array, alpha: int) -> csr_array:
        """Masud's neighbours: `|V(u) ∩ V(v)|` for each other user v with whom it is at least alpha."""
        shared = self.visited[users] @ self.visitors_of(self.most_visitors)
        return entries_where(shared, (shared.data >= alpha) & (shared.indices != users[row_of(shared)]))

    def strongest(self, users: Array, count: int) -> csr_array:
        """The `count` others whom a walk user -> POI -> user most often reaches: the sum of 1 / visitors."""
        own = self.visited[users]
        own = refilled(own, WALK_SCALE // self.visitors[own.indices].astype(np.int64))
        walk = own @ self.visitors_of(min(WALK_VISITORS, self.most_visitors))
        walk = entries_where(walk, walk.indices != users[row_of(walk)])
        keep = np.zeros(walk.nnz, bool)
        keep[best_in_runs(row_of(walk), walk.data, walk.indices, count)] = True
        return entries_where(walk, keep).sorted_indices() / WALK_SCALE
