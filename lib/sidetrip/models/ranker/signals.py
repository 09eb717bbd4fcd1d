"""What is known of each of the ranker's candidates. Nothing here sees past the block's `now`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sidetrip.arrays import Array, lookup, refilled, row_of, row_shares, sparse
from sidetrip.blocks.block import Block
from sidetrip.config.component import Request
from sidetrip.history.users import home_rows
from sidetrip.models.ranker import nearness
from sidetrip.models.ranker.visits import ONE_FRIEND, visits_of
from sidetrip.signals import hours
from sidetrip.signals.geo import km_between
from sidetrip.signals.npmi import npmi_table

Group = Literal["people", "friends", "place", "trend", "standing", "category", "hours", "alpha", "npmi"]
Signals = dict[str, Array]

ALPHA = 5
HOUR_PRIOR, HOUR_SPILL = 3, 0.2


@dataclass
class Pairs:
    """The candidates of a request, by row and then POI."""

    request: Request
    row: Array
    poi: Array
    walk: Array
    votes: Array
    km_nearest: Array

    def __getitem__(self, kept: Array) -> "Pairs":
        columns = self.row, self.poi, self.walk, self.votes, self.km_nearest
        return Pairs(self.request, *(values[kept] for values in columns))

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
        # A POI that everyone goes to says little of where this user spends time.
        telling = np.sqrt(weights.data / self.block.pois.visitors[weights.indices])
        weights = row_shares(refilled(weights, telling)).astype(np.float32)
        mine, theirs = points[weights.indices], points[self.poi]
        visitors = self.block.pois.visitors[self.poi].astype(np.float32)
        near = np.zeros((len(nearness.NAMES), len(self.row)), np.float32)
        for visited, pairs in nearness.by_user(weights, self.row):
            near[:, pairs] = nearness.nearness(mine[visited], weights.data[visited], theirs[pairs], visitors[pairs])
        own = self.block.checkins_of(users)
        last, home = np.zeros((2, len(users)), int)
        last[own.user] = own.poi
        at_home = home_rows(own.user, own.poi, own.count)
        home[own.user[at_home]] = own.poi[at_home]
        from_last, from_home = (km_between(points[start[self.row]], theirs) for start in (last, home))
        found = dict(zip(nearness.NAMES, near, strict=True))
        return {"km_nearest": self.km_nearest, **found, "km_last": from_last, "km_home": from_home}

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
