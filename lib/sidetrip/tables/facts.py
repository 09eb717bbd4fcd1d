"""What is known of a history as a whole. It is small enough for the driver and for every task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sidetrip.arrays import Array, shares
from sidetrip.config.rules import Rules, Safety
from sidetrip.signals.hours import HOUR, folded, shrunk

CUT_SHARES, ONE_CUT_SHARE, ONE_CUT_CHECKINS = (0.8, 0.9), 0.85, 1_000_000
CATEGORY_PRIOR, POI_PRIOR = 20, 5
"""Visitors' worth of the wider profile in the published hours of a category, and of a POI."""


@dataclass(frozen=True)
class Histogram:
    """Counts of whole numbers, in rising order of the number."""

    keys: Array
    counts: Array

    @classmethod
    def of(cls, counted: Mapping[str, float]) -> "Histogram":
        pairs = sorted((int(key), round(count)) for key, count in counted.items())
        keys, counts = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(keys, counts)

    def key_at(self, place: float) -> int:
        """The key of the item at this place in rising order, counted from 0."""
        index = int(np.searchsorted(np.cumsum(self.counts), place, "right"))
        return int(self.keys[min(index, len(self.keys) - 1)])

    def total(self, low: float = -np.inf, high: float = np.inf) -> int:
        return int(self.counts[(self.keys >= low) & (self.keys < high)].sum())


def training_cuts(hours: Histogram) -> tuple[int, ...]:
    """Whole hours that leave most of the check-ins before them. A large history has users enough for one."""
    cut_shares = CUT_SHARES if hours.total() < ONE_CUT_CHECKINS else (ONE_CUT_SHARE,)
    cuts = {hours.key_at(share * hours.total()) for share in cut_shares}
    return tuple(sorted(cut * HOUR for cut in cuts if cut > hours.keys[0]))


@dataclass(frozen=True)
class Facts:
    users: int
    """Users with check-ins."""
    listed_users: int
    """Users who are due a list."""
    teachers: int
    """Users who go somewhere new after a training cut."""
    heavy_users: Array
    pois: int
    safe_pois: int
    offered_pois: int
    """Those that may be recommended, unless they are idle."""
    checkins: int
    visits: int
    """Pairs of a user and a POI."""
    most_pois: int
    """Of any one user."""
    targets_per_visitor: float
    """How many POIs the visitor of a POI can link it to, on average."""
    pois_by_visitors: Histogram
    earliest: int
    """The hour of the first check-in, in Unix seconds."""
    latest: int
    """The latest check-in, in Unix seconds; 0 without timestamps."""
    cuts: tuple[int, ...]
    slot_profile: Array
    """The share of all check-ins in each slot."""
    has: frozenset[str]
    """Which of `timestamps`, `times of day`, `categories`, `names` and `friendships` the input holds."""
    safety: Safety
    rules: Rules
    kind_visitors: Mapping[str, float]
    """The visitors of the POIs that may be recommended."""
    categories: int = 0
    allowed_categories: int = 0
    category_visitors: Mapping[str, Array] = field(default_factory=dict)
    """The visitors in each slot, for the largest categories."""
    category_pois: Mapping[str, int] = field(default_factory=dict)
    """Their POIs that may be recommended."""

    @property
    def now(self) -> int:
        return self.latest + 1

    @property
    def hour_profile(self) -> Array:
        return folded(self.slot_profile)

    def visitors_per_visit(self, most: int) -> float:
        """How many visitors a user's POI has on average, counting `most` at most."""
        visitors, pois = self.pois_by_visitors.keys.astype(float), self.pois_by_visitors.counts
        return float(shares(visitors * pois) @ np.minimum(visitors, most))

    def public_slots(self, visitor_slots: Array, category: Array, categories: Sequence[str]) -> Array:
        """The histograms that may be published: a thin one leans on its category's, and that on the one of all POIs.

        `category` is an index into `categories`, or -1.
        """
        return shrunk(visitor_slots, self.category_slots(categories)[category], POI_PRIOR)

    def category_slots(self, categories: Sequence[str]) -> Array:
        """The histogram of each category, and last that of a POI without one."""
        nobody = np.zeros(len(self.slot_profile))
        counts = np.array([*(self.category_visitors.get(name, nobody) for name in categories), nobody])
        return shrunk(counts, self.slot_profile, CATEGORY_PRIOR).astype(np.float32)
