"""What is known of a history as a whole. It is small enough for the driver and for every task."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array, column
from sidetrip.ingest.times import HOUR

CUT_SHARES = (0.8, 0.9)
MOMENTS = len(CUT_SHARES) + 1
"""The times as of which a history is seen: each training cut, and last the present."""


@dataclass(frozen=True)
class Histogram:
    """Counts of whole numbers, in rising order of the number."""

    keys: Array
    counts: Array

    @classmethod
    def of(cls, tally: Mapping[str, float]) -> "Histogram":
        pairs = sorted((int(key), round(count)) for key, count in tally.items())
        keys, counts = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(keys, counts)

    def key_at(self, place: float) -> int:
        """The key of the item at this place in rising order, counted from 0."""
        index = int(np.searchsorted(np.cumsum(self.counts), place, "right"))
        return int(self.keys[min(index, len(self.keys) - 1)])

    def total(self, low: float = -np.inf, high: float = np.inf) -> int:
        return int(self.counts[(self.keys >= low) & (self.keys < high)].sum())


def training_cuts(hours: Histogram) -> tuple[int, ...]:
    """Whole hours that leave most of the check-ins before them and some after."""
    cuts = {hours.key_at(share * hours.total()) for share in CUT_SHARES}
    return tuple(sorted(cut * HOUR for cut in cuts if cut > hours.keys[0]))


@dataclass(frozen=True)
class Facts:
    users: int
    """Users with check-ins."""
    pois: int
    checkins: int
    latest: int
    """The latest check-in, in Unix seconds; 0 without timestamps."""
    cuts: tuple[int, ...]
    hour_profile: Array
    """The share of all check-ins in each local hour."""
    allowed_by_visitors: Histogram
    heavy_users: Array
    has: frozenset[str]
    """Which of `timestamps`, `times of day`, `categories` and `friendships` the input holds."""

    @property
    def now(self) -> int:
        return self.latest + 1

    def moment(self, cut: int | None) -> int:
        return self.cuts.index(cut) if cut in self.cuts else MOMENTS - 1

    def is_local(self, rows: pa.Table, cut: int | None) -> Array:
        return (column(rows, "local") >> self.moment(cut) & 1).astype(bool)
