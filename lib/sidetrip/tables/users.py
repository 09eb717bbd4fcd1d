"""The check-ins grouped by user: a row for each user, with their area, their check-ins and their POIs as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip.arrays import (
    Array,
    as_lists,
    column,
    ordering,
    place_from_end,
    positions,
    rows_as_lists,
    starts_run,
    table_of,
)
from sidetrip.engine.counters import counter, counter_of
from sidetrip.engine.frames import Named
from sidetrip.ingest.rows import CHECKED, KEY, REAL, TEXT
from sidetrip.keys import distinct_ids
from sidetrip.signals.areas import coarse, usual_spots
from sidetrip.signals.geo import position_of
from sidetrip.signals.hours import HOUR, counted
from sidetrip.tables._packed import unpack
from sidetrip.tables.visitors import Visits

KEYS, WHOLES = pa.list_(KEY), pa.list_(pa.int32())
AREA = {"latitude": REAL, "longitude": REAL, "max_km": REAL}
"""The centre of the user's coarse area, and their own distance limit."""
CHECKIN_ARRAYS = {"poi": KEYS, "time": pa.list_(pa.int64()), "slot": pa.list_(pa.int8()), "count": WHOLES}
"""The check-ins that count as signals, by time."""
POI_ARRAYS = {"visited": KEYS, "discovered": pa.list_(pa.int64()), "visits": WHOLES}
"""The POIs of those check-ins, by the time of the first."""
USERS = pa.schema(
    {"user": KEY, "user_id": TEXT, "position": REAL, **AREA, **CHECKIN_ARRAYS, **POI_ARRAYS}
    | {"target": KEYS, "target_hour": WHOLES, "target_visitors": WHOLES}  # those that a link may lead to
    | {"earlier": KEYS}  # other visited POIs, which only stay out of the lists
    | {"truth": KEYS}  # the first visits that an evaluation holds back
    | {"hours": WHOLES, "size": pa.int32(), "heavy": pa.bool_()}
    | {
        "teaches": pa.bool_(),
        "size_at_cut": WHOLES,
        "latitude_at_cut": pa.list_(REAL),
        "longitude_at_cut": pa.list_(REAL),
    }
)

ROWS = pa.schema(
    {"user": KEY, "poi": KEY, "time": pa.int64(), "slot": pa.int8(), "count": pa.int32()}
    | {"latitude": pa.float32(), "longitude": pa.float32(), "visitors": pa.int32(), "target": pa.bool_()}
)
IDS = pa.schema({"user": KEY, "user_id": TEXT})
PAIRS = pa.schema({"user": KEY, "poi": KEY})


def checkin_rows(pois: pa.Table, visits: Visits, targets: Array) -> pa.Table:
    """Each check-in, with what its user's row needs to know of the POI."""
    at_poi = {name: column(pois, name).astype(np.float32) for name in ("latitude", "longitude")}
    at_poi |= {"poi": column(pois, "poi"), "visitors": visits.visitors, "target": targets}
    own = {name: getattr(visits, name) for name in ("user", "time", "slot", "count")}
    return table_of(ROWS, **own, **{name: values[visits.poi] for name, values in at_poi.items()})


@dataclass(frozen=True)
class ByUser:
    """The grouped UDF of one partition of users."""

    most_checkins: int
    cuts: tuple[int, ...]

    def __call__(self, batches: pa.Table) -> Iterator[Named]:
        listed = unpack(batches, "users", CHECKED["users"])
        ids = distinct_ids(pa.concat_tables([unpack(batches, "ids", IDS), table_of(IDS, listed)]), "user")
        keys, size, rows = column(ids, "user"), len(ids), unpack(batches, "checkins", ROWS)
        user = positions(keys, column(rows, "user"))
        order = ordering(user, column(rows, "time"), column(rows, "poi"), column(rows, "count"))
        rows, user = rows.take(order), user[order]

        heavy = np.bincount(user, minlength=size) > self.most_checkins
        earlier = unpack(batches, "earlier", PAIRS)
        if heavy.any():
            old = place_from_end(user) >= self.most_checkins
            earlier = pa.concat_tables([earlier, table_of(PAIRS, rows.filter(old))])
            rows, user = rows.filter(~old), user[~old]

        found = {name: as_lists(user, column(rows, name), size) for name in CHECKIN_ARRAYS}
        found |= _poi_arrays(rows, user, size) | self._areas(keys, rows, user, listed)
        found |= {"earlier": _by_user(keys, earlier), "truth": _by_user(keys, unpack(batches, "truth", PAIRS))}
        hours = counted(user, column(rows, "slot"), column(rows, "count"), size).astype(np.int32)
        sizes, targets = (np.diff(found[name].offsets) for name in ("visited", "target"))
        at_cuts = self._sizes_at_cuts(found["discovered"])
        teaches = ((at_cuts > 0) & (at_cuts < sizes[:, None])).any(axis=1) & ~heavy
        found["size_at_cut"] = rows_as_lists(at_cuts)
        users = table_of(USERS, ids, hours=rows_as_lists(hours), size=sizes, heavy=heavy, teaches=teaches, **found)
        yield "users", users

        yield counter("users", {"all": size, "with check-ins": np.count_nonzero(sizes), "teaching": teaches.sum()})
        yield counter("visits", {"all": sizes.sum(), "targets": targets.sum(), "pairs": sizes @ targets.astype(float)})
        yield counter_of("heavy users", keys[heavy])
        yield counter_of("most POIs", (sizes + np.diff(found["earlier"].offsets)).max(initial=0, keepdims=True))

    def _sizes_at_cuts(self, discovered: pa.Array) -> Array:
        """Users by cuts: the POIs visited before each."""
        user, sizes = (
            discovered.value_parent_indices().to_numpy(),
            np.zeros((len(discovered), len(self.cuts)), np.int32),
        )
        for number, cut in enumerate(self.cuts):
            sizes[:, number] = np.bincount(user, discovered.values.to_numpy() < cut, len(discovered))
        return sizes

    def _areas(self, keys: Array, rows: pa.Table, user: Array, listed: pa.Table) -> dict[str, pa.Array | Array]:
        """Where each user has been lately, at each cut and now; or their stated location, the lowest of several."""
        listed = listed.sort_by([(name, "ascending") for name in listed.column_names])
        listed = listed.filter(starts_run(column(listed, "user")))
        stated, time = positions(keys, column(listed, "user")), column(rows, "time")
        degrees = np.column_stack([column(rows, "latitude"), column(rows, "longitude")])
        spots = np.zeros((len(self.cuts) + 1, len(keys), 2))
        for at, moment in zip(spots, (*self.cuts, np.inf), strict=True):
            before = np.flatnonzero(time < moment)
            usual = before[usual_spots(user[before], time[before], column(rows, "count")[before], degrees[before])]
            at[user[usual]] = degrees[usual]
            at[stated] = np.column_stack([column(listed, "latitude"), column(listed, "longitude")])
        latitude, longitude = coarse(spots[..., 0], spots[..., 1])
        max_km = np.full(len(keys), np.nan)
        max_km[stated] = column(listed, "max_km")
        return {
            "position": position_of(spots[-1, :, 0], spots[-1, :, 1], keys),
            "latitude": latitude[-1],
            "longitude": longitude[-1],
            "max_km": max_km,
            "latitude_at_cut": rows_as_lists(latitude[:-1].T),
            "longitude_at_cut": rows_as_lists(longitude[:-1].T),
        }


def _poi_arrays(rows: pa.Table, user: Array, size: int) -> dict[str, pa.Array]:
    """From check-ins in the order of user and time."""
    poi, time = column(rows, "poi"), column(rows, "time")
    by_poi = ordering(user, poi)
    starts = np.flatnonzero(starts_run(user[by_poi], poi[by_poi]))
    visits = np.zeros(len(rows), np.int64)
    visits[np.minimum.reduceat(by_poi, starts)] = np.add.reduceat(column(rows, "count")[by_poi], starts, dtype=np.int64)
    first = visits > 0
    target = first & column(rows, "target")
    own = {"visited": poi, "discovered": time, "visits": np.minimum(visits, 2**31 - 1).astype(np.int32)}
    targets = {
        "target": poi,
        "target_hour": (time // HOUR).astype(np.int32),
        "target_visitors": column(rows, "visitors"),
    }
    return {
        name: as_lists(user[kept], values[kept], size)
        for kept, arrays in ((first, own), (target, targets))
        for name, values in arrays.items()
    }


def _by_user(keys: Array, pairs: pa.Table) -> pa.Array:
    user, poi = positions(keys, column(pairs, "user")), column(pairs, "poi")
    order = ordering(user, poi)
    order = order[(user[order] >= 0) & starts_run(user[order], poi[order])]
    return as_lists(user[order], poi[order], len(keys))
