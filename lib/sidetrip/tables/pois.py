"""A row for each POI, with its statistics as of a moment, and whether it may be recommended then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip.arrays import Array, column, flat, ordering, owners, ratio, rows_as_lists, starts_run, table_of
from sidetrip.config.rules import Rules, Safety
from sidetrip.engine.frames import map_chunks
from sidetrip.signals.geo import position_of
from sidetrip.signals.hours import DAY, counted, folded
from sidetrip.tables.checkins import ARRAYS, DESCRIPTION
from sidetrip.tables.visitors import Visits

NUMBERS = ("checkins", "recent_checkins", "new_month", "new_season", "new_days", "steadiness")
"""`new_month` counts the last month's first-time visitors, and `new_season` all of them, each fading with age.
`new_days` counts the days that brought one, fading likewise, and `steadiness` is their number for each visitor."""
POIS = pa.schema(
    [*(field for field in DESCRIPTION if field.name != "offered"), ("position", pa.float64()), ("as_of", pa.int64())]
    + [("allowed", pa.bool_()), ("visitors", pa.int32()), *((name, pa.float32()) for name in NUMBERS)]
    + [(name, pa.list_(pa.int32())) for name in ("hours", "slots", "later_hours")]
    + [("visitor_slots", pa.list_(pa.float32()))]
)
"""`hours` and `slots` count the check-ins. In `visitor_slots` each visitor's add up to 1, so that it is nobody's
routine. The last three are empty unless the POI is `allowed`: safe, open, and within the rules."""

SEASON_HALF_LIFE, NEW_DAYS_HALF_LIFE, RECENT_HALF_LIFE = 90, 45, 30
MONTH_DAYS = 30
EVENT_VISITORS, EVENT_SHARE, EVENT_DAYS = 5, 0.8, 10


def _trend(visits: Visits, now: int) -> dict[str, Array]:
    poi, first, days = visits.poi, visits.first, (now - visits.time) / DAY

    def faded(pois: Array, age: Array, half_life: float) -> Array:
        return np.bincount(pois, np.exp2(-age / half_life), visits.pois)

    new_poi, new_day = poi[first], days[first].astype(np.int64)
    by_day = ordering(new_poi, new_day)
    by_day = by_day[starts_run(new_poi[by_day], new_day[by_day])]
    return {
        "checkins": np.bincount(poi, visits.count, visits.pois),
        "recent_checkins": faded(poi, days, RECENT_HALF_LIFE),
        "new_month": np.bincount(new_poi, days[first] <= MONTH_DAYS, visits.pois),
        "new_season": faded(new_poi, days[first], SEASON_HALF_LIFE),
        "new_days": faded(new_poi[by_day], new_day[by_day], NEW_DAYS_HALF_LIFE),
        "steadiness": ratio(np.bincount(new_poi[by_day], minlength=visits.pois), visits.visitors),
    }


def is_idle(visits: Visits, now: int, days: float) -> Array:
    return np.bincount(visits.poi, visits.time >= now - days * DAY, visits.pois) == 0


def is_past_event(visits: Visits, now: int) -> Array:
    """Nearly all visitors first came within a few days, and the POI has been all but quiet for as long."""
    poi, time = visits.poi[visits.first], visits.time[visits.first]
    order = ordering(poi, time)
    poi, time = poi[order], time[order]
    crowd = np.ceil(EVENT_SHARE * visits.visitors).astype(np.int64)[poi]
    last = np.minimum(np.arange(len(poi)) + crowd - 1, len(poi) - 1)
    burst = (poi[last] == poi) & (last - np.arange(len(poi)) + 1 == crowd) & (time[last] - time <= EVENT_DAYS * DAY)
    ended = np.full(visits.pois, now)
    np.minimum.at(ended, poi[burst], time[last[burst]])
    # Regulars who all found a place in its first week keep it going.
    since = np.bincount(visits.poi, visits.time > ended[visits.poi] + EVENT_DAYS * DAY, visits.pois)
    quiet = since <= (1 - EVENT_SHARE) * np.bincount(visits.poi, minlength=visits.pois)
    return (visits.visitors >= EVENT_VISITORS) & (ended < now - EVENT_DAYS * DAY) & quiet


@dataclass(frozen=True)
class Statistics:
    safety: Safety
    rules: Rules
    timed: bool
    """Whether the check-ins have times of day."""

    def as_of(self, now: int, rows: pa.Table, visits: Visits) -> pa.Table:
        allowed = visits.safe(column(rows, "private"), self.safety) & column(rows, "offered")
        if self.rules.enabled:
            allowed &= ~is_idle(visits, now, self.rules.max_idle_days) & ~is_past_event(visits, now)
        slot = visits.slot if self.timed else np.full_like(visits.slot, -1)
        slots = counted(visits.poi, slot, visits.count, len(rows)).astype(np.int32)
        share_of_visitor = visits.count / np.bincount(visits.visitor, visits.count)[visits.visitor]
        visitor_slots = counted(visits.poi, slot, share_of_visitor, len(rows)).astype(np.float32)
        pois = table_of(
            POIS,
            rows,
            position=position_of(column(rows, "latitude"), column(rows, "longitude"), column(rows, "poi")),
            as_of=np.full(len(rows), now),
            allowed=allowed,
            visitors=visits.visitors,
            hours=rows_as_lists(folded(slots)),
            slots=rows_as_lists(slots, allowed),
            visitor_slots=rows_as_lists(visitor_slots, allowed),
            **{name: values.astype(np.float32) for name, values in _trend(visits, now).items()},
        )
        return pois if visits.visitors.all() else pois.filter(visits.visitors > 0)


def pois(checkins: DataFrame, moments: Sequence[int], statistics: Statistics) -> DataFrame:
    """A row for each moment and each POI that had been visited before it."""

    def step(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for rows in chunks:
            visits = Visits(len(rows), owners(rows, "user"), *(flat(rows, name) for name in ARRAYS))
            yield from (statistics.as_of(moment, rows, visits.before(moment)) for moment in moments)

    return map_chunks(checkins, step, POIS)
