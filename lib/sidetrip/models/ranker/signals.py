"""The ranker's candidates, and what is known of each. Nothing here sees past the block's `now`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sidetrip.arrays import (
    Array,
    entries_where,
    lookup,
    refilled,
    row_of,
    row_shares,
    sparse,
)
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import MOST_FRIENDS
from sidetrip.component import Request
from sidetrip.history.users import home_rows
from sidetrip.ingest.times import DAY
from sidetrip.models.ranker import nearness
from sidetrip.signals import hours
from sidetrip.signals.geo import km_between
from sidetrip.signals.npmi import npmi_table

Group = Literal["people", "friends", "place", "trend", "standing", "category", "hours", "alpha", "npmi"]
Signals = dict[str, Array]

HALF_LIFE_DAYS = 45
FRESH = 1 << 12  # the weight of a visit now; whole numbers add up to the same in any order
ALPHA = 5
ONE_FRIEND = MOST_FRIENDS + 1  # above any sum of recencies, so that one product gives that sum and the count
WHOLE_STEP, ONE_VOTE = 2.0**24, 2.0**10  # no user has that many votes
HOUR_PRIOR, HOUR_SPILL = 3, 0.2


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


def _among(matrix: csr_array, neighbours: csr_array) -> csr_array:
    """The entries at the neighbours, each of whom shares a POI and so has one."""
    return matrix.multiply(refilled(neighbours, np.ones(neighbours.nnz))).tocsr().sorted_indices()


def cosine_votes(request: Request, count: int) -> csr_array:
    """Plain user CF: the sum, over the strongest neighbours who went, of their cosine with the user."""
    block, users = request.block, request.users
    visitors = block.cached("visitors of", lambda: block.visited.T.tocsr())
    shared = _among(block.visited[users] @ visitors, block.links.strongest(users, count))
    cosines = shared.data / np.sqrt(block.sizes[users][row_of(shared)] * block.sizes[shared.indices])
    return refilled(shared, cosines) @ visits_of(block).plain


@dataclass
class Pairs:
    """The candidates of a request, by row and then POI."""

    request: Request
    row: Array
    poi: Array
    walk: Array
    votes: Array

    @classmethod
    def find(cls, request: Request, neighbours: int, count: int) -> "Pairs":
        """The best of the neighbours' POIs, by the walk user -> POI -> user -> POI and by recent user CF."""
        block, users, visits = request.block, request.users, visits_of(request.block)
        strongest = block.links.strongest(users, neighbours)
        shared = _among(visits.recent[users] @ visits.recent_visitors, strongest)
        cosines = shared.data / (visits.lengths[users][row_of(shared)] * visits.lengths[shared.indices])
        steps = row_shares(strongest).data / block.sizes[strongest.indices]
        # One product gives both sums. The real part of (a - bi)(1 + ri) is a + br: whole steps, plus a fraction.
        sums = refilled(shared, np.ceil(steps * WHOLE_STEP) - 1j * cosines / ONE_VOTE) @ visits.paired
        row, poi, walk = row_of(sums), sums.indices, np.floor(sums.data.real)
        votes = sums.data.real - walk
        promise = row_shares(refilled(sums, walk)).data + row_shares(refilled(sums, votes)).data
        best = request.best_permitted(row, poi, promise, count)
        best = best[np.argsort(row[best] * len(block.pois) + poi[best])]
        return cls(request, row[best], poi[best], walk[best] / WHOLE_STEP, votes[best] * ONE_VOTE)

    def __getitem__(self, kept: Array) -> "Pairs":
        return Pairs(self.request, self.row[kept], self.poi[kept], self.walk[kept], self.votes[kept])

    @property
    def block(self) -> Block:
        return self.request.block

    def of(self, group: Group) -> Signals:
        return getattr(self, f"_{group}")()

    def _people(self) -> Signals:
        return {"recent_cf": self.votes, "walk": self.walk}

    @cached_property
    def friends_who_went(self) -> tuple[Array, Array]:
        """Their number, and the sum of how recently."""
        sums = self.block.close_friends[self.request.users] @ visits_of(self.block).counted
        return np.divmod(lookup(sums, self.row, self.poi), ONE_FRIEND)

    def _friends(self) -> Signals:
        return {"friends": self.friends_who_went[1]}

    def _alpha(self) -> Signals:
        neighbours = self.block.links.sharing(self.request.users, ALPHA).astype(bool)
        return {"alpha_neighbours": lookup(neighbours @ visits_of(self.block).plain, self.row, self.poi)}

    def _npmi(self) -> Signals:
        block = self.block
        table = block.cached(
            "positive NPMI",
            lambda: npmi_table(block.links, block.own, block.pois.allowed, block.facts.users, negative=False),
        )
        return {"npmi": lookup(row_shares(block.visited[self.request.users]) @ table, self.row, self.poi)}

    def _place(self) -> Signals:
        users, points = self.request.users, self.block.pois.point
        weights = visits_of(self.block).weights[users]
        weights = row_shares(refilled(weights, np.sqrt(weights.data))).astype(np.float32)
        mine, theirs = points[weights.indices], points[self.poi]
        visitors = self.block.pois.visitors[self.poi].astype(np.float32)
        near = np.zeros((len(nearness.NAMES), len(self.row)), np.float32)
        edges, stored = np.searchsorted(self.row, np.arange(len(users) + 1)).tolist(), weights.indptr.tolist()
        for row in np.unique(self.row).tolist():
            pairs, visited = slice(edges[row], edges[row + 1]), slice(stored[row], stored[row + 1])
            near[:, pairs] = nearness.nearness(mine[visited], weights.data[visited], theirs[pairs], visitors[pairs])
        own = self.block.checkins_of(users)
        last, home = np.zeros((2, len(users)), int)
        last[own.user] = own.poi
        at_home = home_rows(own.user, own.poi, own.count)
        home[own.user[at_home]] = own.poi[at_home]
        from_last, from_home = (km_between(points[start[self.row]], theirs) for start in (last, home))
        return dict(zip(nearness.NAMES, near, strict=True)) | {"km_last": from_last, "km_home": from_home}

    def _trend(self) -> Signals:
        return {name: self.block.pois[name][self.poi] for name in ("new_season", "new_days", "steadiness")}

    def _standing(self) -> Signals:
        pois, visitors = self.block.pois, self.block.pois.visitors[self.poi]
        found = {name: pois[name][self.poi] for name in ("draw_km", "visitor_size")}
        size = self.block.sizes[self.request.users][self.row]
        return found | {"visitors": visitors, "visits_each": pois["checkins"][self.poi] / visitors, "user_size": size}

    def _category(self) -> Signals:
        pois, own = self.block.pois, self.block.visited[self.request.users]
        seen = sparse(row_of(own), pois.category[own.indices], (own.shape[0], len(pois.categories) + 1))
        category = np.where(pois.category < 0, len(pois.categories), pois.category)[self.poi]
        return {"category_share": lookup(seen, self.row, category) / np.diff(own.indptr)[self.row]}

    def _hours(self) -> Signals:
        def histogram(counts: Array) -> Array:
            return hours.shrunk(hours.smoothed(counts, HOUR_SPILL), self.block.facts.hour_profile, HOUR_PRIOR).astype(
                np.float32
            )

        pois, index = np.unique(self.poi, return_inverse=True)
        own = histogram(self.block.hours_of(self.request.users))
        return {"hour_overlap": hours.overlap(own[self.row], histogram(self.block.pois.hours[pois])[index])}
