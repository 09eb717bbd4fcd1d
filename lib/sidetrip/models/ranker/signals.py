"""What is known of each of the ranker's candidates. Nothing here sees past the block's `now`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import (
    Array,
    entries_where,
    lookup,
    refilled,
    row_of,
    row_shares,
    spans,
    sparse,
)
from sidetrip.blocks.block import Block
from sidetrip.blocks.request import Request
from sidetrip.models.ranker import nearness
from sidetrip.models.ranker.candidates import Pairs
from sidetrip.models.ranker.links import SUMS, Links
from sidetrip.models.ranker.profiles import Profiles
from sidetrip.models.ranker.votes import votes
from sidetrip.signals import hours
from sidetrip.signals.npmi import npmi
from sidetrip.signals.pairs import km_of_pairs, overlap_of_pairs
from sidetrip.signals.ranking import pointers

Group = Literal["people", "friends", "place", "trend", "standing", "category", "hours", "alpha", "npmi"]
Signals = dict[str, Array]

ALPHA = 5
LEAST_FRIENDS = 2
"""One friend's visits must not show in a list."""
HOUR_PRIOR, HOUR_SPILL = 3, 0.2


def _positive_npmi(block: Block, links: Links) -> csr_array:
    lengths, size = (links.stop - links.start)[:-1], len(block.pois)
    source, link = np.repeat(np.arange(size), lengths), spans(links.start[:-1], lengths)
    visitors, other = block.pois.visitors, links.other[link]
    values = npmi(
        np.minimum(links.together[link], visitors[other]), visitors[source], visitors[other], block.facts.users
    )
    return sparse(source, other, (size, size), np.maximum(values, 0))


def _smooth_hours(block: Block, counts: Array) -> Array:
    profile = block.facts.hour_profile.astype(np.float32)
    return hours.shrunk(hours.smoothed(counts.astype(np.float32), HOUR_SPILL), profile, HOUR_PRIOR)


@dataclass
class Evidence:
    request: Request
    links: Links
    pairs: Pairs

    def __post_init__(self) -> None:
        self.profiles, self.block = Profiles.of(self.request), self.request.block
        self.row, self.poi = self.pairs.row, self.pairs.poi

    def of(self, group: Group) -> Signals:
        return getattr(self, f"_{group}")()

    def _people(self) -> Signals:
        return dict(zip(SUMS, self.pairs.sums.T, strict=True))

    @cached_property
    def of_friends(self) -> Array:
        """By pair: how many friends went, and the sum of how recently."""
        if not self.request.is_personal:
            return np.zeros((2, len(self.row)))
        return votes(self.block, self.block.close_friends[self.request.users], self.row, self.poi)

    def _friends(self) -> Signals:
        went, recently = self.of_friends
        return {"friends": recently * (went >= LEAST_FRIENDS)}

    def _alpha(self) -> Signals:
        if not self.request.is_personal:
            return {"alpha_neighbours": np.zeros(len(self.row))}
        users, visited = self.request.users, self.block.visited
        # At a training cut, fewer POIs were shared than the table of neighbours says.
        shared = (visited[users] @ visited.T).multiply(self.block.neighbours(users, ALPHA).astype(bool)).tocsr()
        went, _ = votes(self.block, entries_where(shared, shared.data >= ALPHA), self.row, self.poi)
        return {"alpha_neighbours": went * (went >= LEAST_FRIENDS)}

    def _npmi(self) -> Signals:
        table = self.block.cached(("positive NPMI", id(self.links)), lambda: _positive_npmi(self.block, self.links))
        own = row_shares(refilled(self.profiles.recent, np.ones(self.profiles.recent.nnz)))
        return {"npmi": lookup(own @ table, self.row, self.poi)}

    def _place(self) -> Signals:
        profiles, pois = self.profiles, self.block.pois
        points, visitors = pois.points_of(self.poi), pois.visitors[self.poi].astype(np.float32)
        near = nearness.nearness(*profiles.haunts, pointers(self.row, len(profiles.sizes)), points, visitors)
        found = {"km_nearest": self.pairs.km_nearest} | dict(zip(nearness.NAMES, near, strict=True))
        starts = {"km_last": profiles.last, "km_area": profiles.area}
        return found | {name: km_of_pairs(start, self.row, pois.point, self.poi) for name, start in starts.items()}

    def _trend(self) -> Signals:
        return {name: self.block.pois[name][self.poi] for name in ("new_season", "new_days", "steadiness")}

    def _standing(self) -> Signals:
        visitors = self.block.pois.visitors[self.poi]
        visits_each = self.block.pois["checkins"][self.poi] / visitors
        return {"visitors": visitors, "visits_each": visits_each, "user_size": self.profiles.sizes[self.row]}

    def _category(self) -> Signals:
        pois, own = self.block.pois, self.profiles.recent
        seen = sparse(row_of(own), pois.category[own.indices], (own.shape[0], len(pois.categories) + 1))
        category = np.where(pois.category < 0, len(pois.categories), pois.category)[self.poi]
        return {"category_share": lookup(seen, self.row, category) / np.maximum(self.profiles.sizes, 1)[self.row]}

    def _hours(self) -> Signals:
        block = self.block
        of_pois = block.cached("smooth hours", lambda: _smooth_hours(block, block.pois.hours[block.pois.allowed]))
        number = block.cached("allowed numbers", lambda: np.cumsum(block.pois.allowed) - 1)
        of_users = _smooth_hours(block, self.profiles.hours)
        return {"hour_overlap": overlap_of_pairs(of_users, self.row, of_pois, number[self.poi])}
