"""One row of statistics for each POI of a shard, from the check-ins before a given time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column, positions, ratio, starts_run
from sidetrip.engine.parcels import Kind, Mail
from sidetrip.history import kinds
from sidetrip.history.facts import Facts
from sidetrip.history.places import is_allowed
from sidetrip.ingest.times import DAY
from sidetrip.signals.hours import HOURS, counted

SEASON_HALF_LIFE, NEW_DAYS_HALF_LIFE, RECENT_HALF_LIFE = 90, 45, 30
MONTH_DAYS = 30
NUMBERS = (
    *("checkins", "recent_checkins", "new_month", "new_season"),
    *("new_days", "steadiness", "draw_km", "visitor_size"),
)
"""`new_month` counts the last month's first-time visitors, and `new_season` all of them, each fading with age.
`new_days` counts the days that brought one, fading likewise, and `steadiness` is their number for each visitor: low
for a one-off event. `draw_km` and `visitor_size` are geometric means over the visitors, of the distance from home and
of the POIs visited."""

POIS = Kind(
    "pois",
    pa.schema(
        [field for field in kinds.PLACES.schema if field.name != "barred"]
        + [("allowed", pa.bool_()), ("visitors", pa.int32()), ("hours", pa.list_(pa.int32(), HOURS))]
        + [(name, pa.float32()) for name in NUMBERS]
    ),
)


def hour_counts(pois: pa.Table) -> Array:
    return pc.list_flatten(pois["hours"]).to_numpy().reshape(-1, HOURS)


def by_hour(poi: Array, slot: Array, count: Array, size: int, facts: Facts) -> Array:
    return counted(poi, np.where("times of day" in facts.has, slot, -1), count, size)


def _faded(poi: Array, days: Array, half_life: float, size: int) -> Array:
    # Whole numbers add up to the same in any order.
    return np.bincount(poi, np.rint(np.exp2(24 - days / half_life)), size) / 2**24


def poi_statistics(mail: Mail, facts: Facts, now: int, min_visitors: int, places: pa.Table) -> pa.Table:
    """For some of the shard's `places`, without those that nobody had visited before `now`."""
    checkins = mail[kinds.POI_CHECKINS]
    size = len(places)
    poi = positions(column(places, "poi"), column(checkins, "poi"))
    before = (column(checkins, "time") < now) & (poi >= 0)
    poi = poi[before]
    time, slot, count, first = (column(checkins, name)[before] for name in ("time", "slot", "count", "first"))
    days = (now - time) / DAY
    visitors = np.bincount(poi[first], minlength=size)
    hours = by_hour(poi, slot, count, size, facts).astype(np.int32)
    numbers: dict[str, Array] = {"checkins": np.bincount(poi, count, size)}
    numbers["new_month"] = np.bincount(poi[first & (days <= MONTH_DAYS)], minlength=size)
    numbers["new_season"] = _faded(poi[first], days[first], SEASON_HALF_LIFE, size)
    numbers["recent_checkins"] = _faded(poi, days, RECENT_HALF_LIFE, size)
    new_days = np.sort(poi[first] << 16 | days[first].astype(np.int64))
    new_days = new_days[starts_run(new_days)]
    numbers["new_days"] = _faded(new_days >> 16, new_days & 0xFFFF, NEW_DAYS_HALF_LIFE, size)
    numbers["steadiness"] = ratio(np.bincount(new_days >> 16, minlength=size), visitors)
    traits, place = mail[kinds.FIRST_VISITS], 2 * facts.moment(now)
    of_poi = positions(column(places, "poi"), column(traits, "poi"))
    logs = pc.list_flatten(traits["traits"]).to_numpy().reshape(-1, traits["traits"].type.list_size)
    for name, values in (("draw_km", logs[:, place]), ("visitor_size", logs[:, place + 1])):
        numbers[name] = np.exp(ratio(np.bincount(of_poi + 1, values, size + 1)[1:], kinds.TRAIT_SCALE * visitors))
    rows = POIS.table(
        places,
        allowed=is_allowed(places, visitors, min_visitors),
        visitors=visitors.astype(np.int32),
        hours=pa.FixedSizeListArray.from_arrays(hours.ravel(), HOURS),
        **{name: values.astype(np.float32) for name, values in numbers.items()},
    )
    return rows if visitors.all() else rows.filter(visitors > 0)
