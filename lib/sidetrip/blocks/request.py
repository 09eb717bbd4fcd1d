"""What is asked of a model: lists for some users, or for nobody, from a spot, and perhaps of a kind or for a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, column, lookup
from sidetrip.blocks.block import Block
from sidetrip.blocks.view import View
from sidetrip.config.rules import is_among
from sidetrip.signals.geo import km_between, unit_vectors
from sidetrip.signals.ranking import top_in_runs

NOBODY = -1

Test = Callable[["Request", Array, Array], Array]
"""True for each pair of a row and a POI that stays."""


@dataclass(frozen=True)
class Wish:
    """What all rows of a request ask for. An empty field asks for anything."""

    kinds: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    slots: tuple[int, ...] = ()

    def wanted(self, block: Block) -> Array:
        """By POI: whether it may be recommended, and is of the kinds and categories."""

        def work_out() -> Array:
            pois, wanted = block.pois, block.pois.allowed
            if self.kinds:
                wanted = wanted & np.isin(pois["kind"], self.kinds)
            if self.categories:
                named = [is_among(name, self.categories) for name in pois.categories]
                wanted = wanted & np.array([*named, False])[pois.category]
            return wanted

        return block.cached(("wanted", self.kinds, self.categories), work_out)

    def timeliness(self, block: Block) -> Array:
        """By POI: the share of its visitors that come in the slots."""
        if not self.slots or "times of day" not in block.facts.has:
            return np.ones(len(block.pois), np.float32)
        return block.cached(self.slots, lambda: block.pois.public_slots[:, self.slots].sum(axis=1, dtype=np.float32))


@dataclass
class Request:
    """A `row` is an index into `users`. Those are some of the block's own, or else all `NOBODY`."""

    block: Block
    users: Array
    spots: Array
    """Where each row's distances are measured from, as unit vectors."""
    limits_km: Array
    pool: int
    """How many permitted POIs are worth offering to each."""
    wish: Wish = Wish()
    filters: Sequence[Test] = ()
    is_at_home: bool = False
    """Whether the spots are the users' own areas."""
    by_category: bool = False
    """Whether the favourites of every category are in view, as they are for a narrow request."""

    @classmethod
    def at_home(cls, block: Block, users: Array, pool: int, max_km: float | None = None) -> "Request":
        """From each user's own area."""
        about = block.about(users)
        spots = unit_vectors(column(about, "latitude"), column(about, "longitude"))
        return cls(block, users, spots, np.fmin(column(about, "max_km"), max_km or np.inf), pool, is_at_home=True)

    def __getitem__(self, rows: Array) -> "Request":
        return replace(self, users=self.users[rows], spots=self.spots[rows], limits_km=self.limits_km[rows])

    @property
    def is_personal(self) -> bool:
        return bool(self.users[0] != NOBODY)

    @property
    def is_narrow(self) -> bool:
        """Whether most POIs may be ruled out for what they are."""
        return bool(self.filters or self.wish.kinds or self.wish.categories)

    @cached_property
    def ever_visited(self) -> csr_array:
        """Rows by POIs."""
        if not self.is_personal:
            return csr_array((len(self.users), len(self.block.pois)))
        return self.block.ever_visited[self.users]

    @cached_property
    def sizes(self) -> Array:
        """How many POIs each user has visited: a model that offers these too must offer that many more."""
        return np.diff(self.ever_visited.indptr)

    @cached_property
    def is_choosy(self) -> Array:
        """The rows for which any share of a model's best may be ruled out."""
        return np.isfinite(self.limits_km) | self.is_narrow

    def km_from_home(self, row: Array, poi: Array) -> Array:
        return km_between(self.spots[row], self.block.pois.point[poi])

    def in_view(self) -> tuple[Array, Array]:
        """Rows and POIs: the wanted favourites around each spot. See `Reach.favourites`."""
        block, wish, radius = self.block, self.wish, "in_view_km" if self.by_category or self.is_narrow else "leads_km"
        view = block.cached(
            (radius, wish.kinds, wish.categories),
            lambda: View(block.pois.point, block.pois[radius] * wish.wanted(block)),
        )
        return view.from_spots(self.spots)

    def permitted(self, row: Array, poi: Array) -> Array:
        """Every list passes here: safety, rules, visited POIs, the wish, the distance limit and the filters."""
        keep = self.wish.wanted(self.block)[poi] & (lookup(self.ever_visited, row, poi) == 0)
        if np.isfinite(self.limits_km).any():
            keep &= self.km_from_home(row, poi) <= self.limits_km[row]
        for keeps in self.filters:
            left = np.flatnonzero(keep)
            keep[left] = keeps(replace(self, filters=()), row[left], poi[left])
        return keep

    def best_permitted(self, row: Array, poi: Array, score: Array, count: int) -> Array:
        """Indices of each row's `count` best permitted pairs, out of pairs whose POIs may be recommended."""
        best = top_in_runs(row, score, poi, np.where(self.is_choosy, len(self.block.pois), count + self.sizes))
        best = best[self.permitted(row[best], poi[best])]
        return best[top_in_runs(row[best], score[best], poi[best], count)]
