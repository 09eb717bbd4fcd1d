"""What is asked of a model: lists for some users, or for nobody, from a spot, and perhaps of a kind or for a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, column, lookup
from sidetrip.blocks.block import Block
from sidetrip.blocks.view import View
from sidetrip.config.rules import is_among
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.pairs import km_of_pairs
from sidetrip.signals.ranking import top_in_runs
from sidetrip.signals.timeliness import chances_by_slot

NOBODY = -1

Test = Callable[["Request", Array, Array], Array]
"""True for each pair of a row and a POI that stays."""


def _chances_by_slot(block: Block) -> Array:
    """Slots by POIs."""
    pois = block.pois
    of_category = block.facts.category_slots(pois.categories)[pois.category]
    return np.ascontiguousarray(chances_by_slot(pois.public_slots, pois.visitors, of_category).T, np.float32)


@dataclass(frozen=True)
class Wish:
    """What all rows of a request ask for. An empty field asks for anything."""

    kinds: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    slots: tuple[int, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()
    """Starts and ends in local minutes since 1970: a POI must be open in each."""

    @property
    def selection(self) -> "Wish":
        """The part that rules POIs out."""
        return replace(self, slots=())

    def wanted(self, block: Block) -> Array:
        """By POI: whether it may be recommended, is of the kinds and categories, and is open."""

        def work_out() -> Array:
            pois, wanted = block.pois, block.pois.allowed
            if self.kinds:
                wanted = wanted & np.isin(pois["kind"], self.kinds)
            if self.categories:
                named = [is_among(name, self.categories) for name in pois.categories]
                wanted = wanted & np.array([*named, False])[pois.category]
            for span in self.spans:
                wanted = wanted & pois.are_open(np.arange(len(pois)), np.broadcast_to(span, (len(pois), 2)))
            return wanted

        return block.cached(("wanted", self.selection), work_out)

    def timeliness(self, block: Block) -> Array:
        """By POI: the chance that a visit falls in the slots."""
        if not self.slots or "times of day" not in block.facts.has:
            return np.ones(len(block.pois), np.float32)
        by_slot = block.cached("chances by slot", lambda: _chances_by_slot(block))
        return block.cached(self.slots, lambda: by_slot[list(self.slots)].sum(axis=0))


@dataclass
class Request:
    """A `row` is an index into `users`. Those are some of the block's own, or else all `NOBODY`."""

    block: Block
    users: Array
    keys: Array
    """Whose feedback each row follows: the key of its user, even one without check-ins, or else 0."""
    spots: Array
    """Where each row's distances are measured from, as unit vectors."""
    limits_km: Array
    pool: int
    """How many permitted POIs are worth offering to each."""
    wish: Wish = Wish()
    filters: Sequence[Test] = ()
    is_at_home: bool = False
    """Whether the spots are the users' own areas."""
    is_main: bool = True
    """Whether it is for the main lists, and not for a shelf or queries."""
    spans: Array | None = None
    """Rows by start and end, in local minutes since 1970: when a POI must be open."""
    sink: float = 0
    """The share of its chance that a POI loses with each showing."""
    of_rows: dict[str, Any] = field(default_factory=dict)
    """What depends on the users and spots alone. The requests for their shelves share it."""

    @classmethod
    def at_home(cls, block: Block, users: Array, pool: int, max_km: float | None = None) -> "Request":
        """From each user's own area."""
        about = block.about(users)
        spots = unit_vectors(column(about, "latitude"), column(about, "longitude"))
        limits = np.fmin(column(about, "max_km"), max_km or np.inf)
        return cls(block, users, block.user_keys[users], spots, limits, pool, is_at_home=True)

    def __getitem__(self, rows: Array) -> "Request":
        own = {name: getattr(self, name) for name in ("users", "keys", "spots", "limits_km", "spans")}
        return replace(self, of_rows={}, **{name: values[rows] for name, values in own.items() if values is not None})

    @property
    def is_personal(self) -> bool:
        return bool(self.users[0] != NOBODY)

    @property
    def is_narrow(self) -> bool:
        """Whether most POIs may be ruled out for what they are."""
        return bool(self.filters or self.wish.kinds or self.wish.categories)

    @cached_property
    def visited(self) -> csr_array:
        """Rows by POIs: those that the user has ever been to."""
        if not self.is_personal:
            return csr_array((len(self.users), len(self.block.pois)))
        return self.block.ever_visited[self.users]

    @cached_property
    def ruled_out(self) -> csr_array:
        """Rows by POIs: the visited and the dismissed."""
        return self.visited + self.block.said.dismissed(self.keys) if self.block.said else self.visited

    @cached_property
    def sizes(self) -> Array:
        """How many POIs each user has visited or dismissed: a model that offers these too must offer that many more."""
        return np.diff(self.ruled_out.indptr)

    @cached_property
    def is_choosy(self) -> Array:
        """The rows that may rule out any share of the wanted POIs."""
        return np.isfinite(self.limits_km) | bool(self.filters) | (self.spans is not None)

    def km_from_home(self, row: Array, poi: Array) -> Array:
        return km_of_pairs(self.spots, row, self.block.pois.point, poi)

    def in_view(self, every_category: bool = False) -> tuple[Array, Array]:
        """Rows and POIs: the wanted favourites around each spot; the best of them, unless the request is narrow."""
        block, best = self.block, "leads_km" if self.is_at_home else "follows_km"
        radius = "in_view_km" if every_category or self.is_narrow else best
        view = block.cached(
            (radius, self.wish.selection), lambda: View(block.pois.point, block.pois[radius] * self.wish.wanted(block))
        )
        return view.from_spots(self.spots, self.limits_km.max())

    def permitted(self, row: Array, poi: Array) -> Array:
        """Every list passes here: safety, rules, visits, dismissals, the wish, distance, time and the filters."""
        keep = self.wish.wanted(self.block)[poi]
        if np.isfinite(self.limits_km).any():
            keep &= self.km_from_home(row, poi) <= self.limits_km[row]
        keep &= lookup(self.ruled_out, row, poi) == 0
        if self.spans is not None:
            keep[keep] = self.block.pois.are_open(poi[keep], self.spans[row[keep]])
        for keeps in self.filters:
            left = np.flatnonzero(keep)
            keep[left] = keeps(replace(self, filters=()), row[left], poi[left])
        return keep

    def best_permitted(self, row: Array, poi: Array, score: Array, count: int) -> Array:
        """Indices of each row's `count` best permitted pairs, out of pairs whose POIs may be recommended."""
        best = top_in_runs(
            row, score, poi, np.where(self.is_choosy | self.is_narrow, len(self.block.pois), count + self.sizes)
        )
        best = best[self.permitted(row[best], poi[best])]
        return best[top_in_runs(row[best], score[best], poi[best], count)]
