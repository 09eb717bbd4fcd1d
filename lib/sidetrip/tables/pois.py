"""A row for each POI, with its statistics as of a moment, and whether it may be recommended then."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip.arrays import Array, coded, column, flat, ordering, owners, ratio, rows_as_lists, starts_run, table_of
from sidetrip.engine.frames import map_chunks
from sidetrip.signals.geo import position_of
from sidetrip.signals.hours import DAY, best_hours, counted, folded
from sidetrip.tables.checkins import ARRAYS, DESCRIPTION
from sidetrip.tables.facts import Facts
from sidetrip.tables.visitors import Visits

NUMBERS = ("checkins", "recent_checkins", "new_month", "new_season", "new_days", "steadiness")
"""`new_month` counts the last month's first-time visitors, and `new_season` all of them, each fading with age.
`new_days` counts the days that brought one, fading likewise, and `steadiness` is their number for each visitor."""
POIS = pa.schema(
    [*(field for field in DESCRIPTION if field.name != "offered"), ("position", pa.float64()), ("as_of", pa.int64())]
    + [("allowed", pa.bool_()), ("visitors", pa.int32()), *((name, pa.float32()) for name in NUMBERS)]
    + [(name, pa.list_(pa.int32())) for name in ("hours", "slots", "later_hours")]
    + [("public_slots", pa.list_(pa.float32())), ("best_hours", pa.string())]
)
"""`hours` and `slots` count the check-ins. `public_slots` is the histogram that may be published. The slots are empty
unless the row is of the present and the POI is `allowed`: safe, open, and within the rules. At a cut, so are the
hours of the others."""

SEASON_HALF_LIFE, NEW_DAYS_HALF_LIFE, RECENT_HALF_LIFE = 90, 45, 30
MONTH_DAYS = 30
EVENT_VISITORS, EVENT_SHARE, EVENT_DAYS, CROWD_DAYS = 5, 0.8, 10, 2
LEAST_HISTORY_DAYS = 14
"""In a shorter history, every POI looks like an event."""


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


def _is_past_event(visits: Visits, now: int) -> Array:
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
    return (ended < now - EVENT_DAYS * DAY) & quiet


def is_one_off(visits: Visits, now: int) -> Array:
    """An event that is over; or a crowd within two days, until a later check-in shows the POI to be more than that."""
    starts = np.flatnonzero(starts_run(visits.poi))
    lasted = np.zeros(visits.pois)
    lasted[visits.poi[starts]] = np.maximum.reduceat(visits.time, starts) - np.minimum.reduceat(visits.time, starts)
    return (visits.visitors >= EVENT_VISITORS) & (_is_past_event(visits, now) | (lasted < CROWD_DAYS * DAY))


def _hours(facts: Facts, rows: pa.Table, visits: Visits, allowed: Array, is_now: bool) -> dict[str, pa.Array]:
    timed, in_full = "times of day" in facts.has, allowed & is_now
    slots = counted(visits.poi, visits.slot, visits.count, len(rows)).astype(np.int32) * timed
    public = np.zeros(slots.shape, np.float32)
    if timed and in_full.any():
        public[in_full] = facts.public_slots(visits.by_slot()[in_full], *coded(rows["category"].filter(in_full)))
    peaks = np.full(len(rows), None)
    peaks[in_full] = best_hours(folded(public[in_full]))
    found = {"hours": rows_as_lists(folded(slots), allowed | is_now), "best_hours": pa.array(peaks, pa.string())}
    return found | {"slots": rows_as_lists(slots, in_full), "public_slots": rows_as_lists(public, in_full & timed)}


def _as_of(facts: Facts, now: int, rows: pa.Table, visits: Visits) -> pa.Table:
    allowed = visits.safe(column(rows, "private"), facts.safety) & column(rows, "offered")
    if facts.rules.enabled:
        allowed &= ~is_idle(visits, now, facts.rules.max_idle_days)
        if now - facts.earliest > LEAST_HISTORY_DAYS * DAY:
            allowed &= ~is_one_off(visits, now)
    pois = table_of(
        POIS,
        rows,
        as_of=np.full(len(rows), now),
        allowed=allowed,
        visitors=visits.visitors,
        **_hours(facts, rows, visits, allowed, now == facts.now),
        **{name: values.astype(np.float32) for name, values in _trend(visits, now).items()},
    )
    return pois if visits.visitors.all() else pois.filter(visits.visitors > 0)


def pois(checkins: DataFrame, facts: Facts) -> DataFrame:
    """A row for each POI now, and one for each training cut before which it had been visited."""

    def step(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for rows in chunks:
            position = position_of(column(rows, "latitude"), column(rows, "longitude"), column(rows, "poi"))
            rows = rows.append_column("position", [position])
            visits = Visits(len(rows), owners(rows, "user"), *(flat(rows, name) for name in ARRAYS))
            yield _as_of(facts, facts.now, rows, visits)
            yield from (_as_of(facts, cut, rows, visits.before(cut)) for cut in facts.cuts)

    return map_chunks(checkins, step, POIS)
