"""Who has been to each POI. This is the one place where visitors are counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array, as_lists, column, ordering, starts_run, table_of
from sidetrip.config.rules import Safety
from sidetrip.keys import fraction
from sidetrip.signals.geo import position_of
from sidetrip.signals.hours import HOUR, counted

VISITORS = pa.schema(
    {"poi": pa.int64(), "position": pa.float64(), "visitors": pa.int32(), "safe": pa.bool_()}
    | {"visitor": pa.list_(pa.int64()), "hour": pa.list_(pa.int32())}
)
"""A row for each POI with two visitors or more. `visitor` is in the order of a fixed draw, so that its start is a
sample, and ends at about `limits.poi_visitors`. `hour` is that of their first visit, counted from 1970."""


@dataclass(frozen=True)
class Visits:
    """The check-ins of some POIs, in the order of POI, user and time. `poi` runs from 0 to `pois`."""

    pois: int
    poi: Array
    user: Array
    time: Array
    slot: Array
    count: Array

    def before(self, moment: int) -> "Visits":
        kept = self.time < moment
        return Visits(self.pois, *(values[kept] for values in (self.poi, self.user, self.time, self.slot, self.count)))

    @cached_property
    def first(self) -> Array:
        """True for a user's first check-in at a POI."""
        return starts_run(self.poi, self.user)

    @cached_property
    def visitor(self) -> Array:
        """Numbers the pairs of POI and user."""
        return np.cumsum(self.first) - 1

    @cached_property
    def visitors(self) -> Array:
        return np.bincount(self.poi[self.first], minlength=self.pois).astype(np.int32)

    def by_slot(self) -> Array:
        """POIs by slots, where each visitor's check-ins add up to 1: so that it is nobody's routine."""
        share_of_visitor = self.count / np.bincount(self.visitor, self.count)[self.visitor]
        return counted(self.poi, self.slot, share_of_visitor, self.pois)

    def safe(self, private: Array, safety: Safety) -> Array:
        """The safety rule for POIs: enough distinct visitors, and not private."""
        return (self.visitors >= safety.min_visitors) & ~private


def visitor_rows(pois: pa.Table, visits: Visits, safe: Array, most: int) -> pa.Table:
    poi, user, time = (values[visits.first] for values in (visits.poi, visits.user, visits.time))
    sampled = np.flatnonzero(fraction(user) * visits.visitors[poi] < most)
    sampled = sampled[ordering(poi[sampled], user[sampled].view(np.uint64))]
    rows = table_of(
        VISITORS,
        pois,
        position=position_of(column(pois, "latitude"), column(pois, "longitude"), column(pois, "poi")),
        visitors=visits.visitors,
        safe=safe,
        visitor=as_lists(poi[sampled], user[sampled], len(pois)),
        hour=as_lists(poi[sampled], (time[sampled] // HOUR).astype(np.int32), len(pois)),
    )
    return rows.filter(visits.visitors > 1)
