"""The step of each user shard: each user's check-ins in order, their home, and the work that their list will take."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip.arrays import (
    Array,
    best_in_runs,
    column,
    numbered,
    ordering,
    place_in_run,
    positions,
    row_of,
    sparse,
    starts_run,
)
from sidetrip.engine.parcels import Mail, Parcel, tally, tally_of
from sidetrip.history import kinds
from sidetrip.history.facts import MOMENTS
from sidetrip.ingest.rows import LISTED_USERS
from sidetrip.keys import distinct_ids
from sidetrip.signals.geo import cell_of, km_between, unit_vectors

WORK_PER_USER = 2_500
WORK_PER_CHECKIN = 10
WORK_PER_POI = 500
NEXT_DOOR_KM = 0.3
REGION_KM = 300


@dataclass(frozen=True)
class UserStep:
    shards: int
    most_checkins: int
    cuts: tuple[int, ...]

    def __call__(self, mail: Mail) -> Iterator[Parcel]:
        listed = mail[LISTED_USERS]
        ids = distinct_ids(pa.concat_tables([mail[kinds.USER_IDS], kinds.USER_IDS.table(listed)]), "user")
        keys, size, rows = column(ids, "user"), len(ids), mail[kinds.USER_CHECKINS]
        user = positions(keys, column(rows, "user"))
        order = ordering(user, column(rows, "time"), column(rows, "poi"), ~column(rows, "first"))
        rows, user = rows.take(order), user[order]
        time, first, count = (column(rows, name) for name in ("time", "first", "count"))
        by_poi = ordering(user, column(rows, "poi"))
        yield from self._visits(mail.address, rows, user, by_poi)
        location = _locations(keys, rows, user, home_rows(user, column(rows, "poi"), count, by_poi), listed)
        checkins = np.bincount(user, minlength=size)
        covisits = np.bincount(user[first], np.minimum(column(rows, "visitors")[first], WORK_PER_POI), size)
        work = WORK_PER_USER + WORK_PER_CHECKIN * checkins + covisits.astype(np.int64)
        earlier = positions(keys, column(mail[kinds.EARLIER], "user"))
        visited = np.bincount(np.append(user[first], earlier[earlier >= 0]), minlength=size)
        first_time, last_discovery = np.full(size, np.iinfo(np.int64).max), np.zeros(size, np.int64)
        np.minimum.at(first_time, user, time)
        np.maximum.at(last_discovery, user[first], time[first])
        cell = _anchor_cells(cell_of(location["latitude"], location["longitude"]), rows, user)
        users = kinds.USERS.table(
            ids, work=work, size=visited, cell=cell, first_time=first_time, last_discovery=last_discovery, **location
        )
        yield kinds.USERS.to(mail.address, users)

        yield tally("users", {"all": size, "with check-ins": np.count_nonzero(checkins)})
        yield tally_of("heavy users", keys[checkins > self.most_checkins])
        yield tally_of("work by cell", cell, work)
        if self.cuts:
            yield tally_of("teachers by cell", cell[np.any([teaches(users, cut) for cut in self.cuts], axis=0)])

    def _visits(self, address: int, rows: pa.Table, user: Array, by_poi: Array) -> Iterator[Parcel]:
        """Keep the check-ins, and tell each POI how far its visitors came and how much they go out, at each moment."""
        time, first, count, poi = (column(rows, name) for name in ("time", "first", "count", "poi"))
        latitude, longitude = column(rows, "latitude"), column(rows, "longitude")
        visits = np.flatnonzero(first & (column(rows, "allowed") | (column(rows, "visitors") > 1)))
        points, size = unit_vectors(latitude[visits], longitude[visits]), user.max(initial=0) + 1
        traits, local = np.zeros((len(visits), MOMENTS, 2), np.int16), np.zeros(len(rows), np.uint8)
        for moment, cut in [*enumerate(self.cuts), (MOMENTS - 1, np.inf)]:
            before, homes = time < cut, np.zeros((size, 3))
            home = home_rows(user, poi, count, by_poi[before[by_poi]])
            homes[user[home]] = unit_vectors(latitude[home], longitude[home])
            km = km_between(homes[user[visits]], points) + NEXT_DOOR_KM
            sizes = np.maximum(np.bincount(user[first & before], minlength=size), 1)[user[visits]]
            traits[:, moment] = np.rint(kinds.TRAIT_SCALE * np.log([km, sizes]) * before[visits]).T
            local[visits[km < REGION_KM]] |= 1 << moment
        profiles = kinds.PROFILES.table(rows, place=place_in_run(user), local=local)
        yield kinds.PROFILES.to(address, profiles)
        values = pa.FixedSizeListArray.from_arrays(traits.ravel(), 2 * MOMENTS)
        firsts = profiles.select(["poi", "user", "time", "local"]).take(visits)
        yield from kinds.FIRST_VISITS.shard("poi", self.shards, kinds.FIRST_VISITS.table(firsts, traits=values))


def _locations(keys: Array, rows: pa.Table, user: Array, home: Array, listed: pa.Table) -> dict[str, Array]:
    """Each user's stated location, or else their home. Of several stated ones, the lowest."""
    listed = listed.sort_by([(name, "ascending") for name in listed.column_names])
    listed = listed.filter(starts_run(column(listed, "user")))
    location = {name: np.full(len(keys), np.nan) for name in ("latitude", "longitude", "max_km")}
    for name, values in location.items():
        if name in rows.column_names:
            values[user[home]] = column(rows, name)[home]
        values[positions(keys, column(listed, "user"))] = column(listed, name)
    return location


def _anchor_cells(home_cells: Array, rows: pa.Table, user: Array) -> Array:
    """The grid cell in which each user meets the most others. It tells where their neighbours are better than home."""
    visitors = column(rows, "visitors")
    met = np.flatnonzero(column(rows, "first") & (visitors > 1) & (visitors <= WORK_PER_POI))
    cells, cell = numbered(cell_of(column(rows, "latitude")[met], column(rows, "longitude")[met]))
    meetings = sparse(user[met], cell, (len(home_cells), len(cells)), visitors[met] - 1)
    best = best_in_runs(row_of(meetings), meetings.data, meetings.indices, 1)
    anchors = home_cells.copy()
    anchors[row_of(meetings)[best]] = cells[meetings.indices[best]]
    return anchors


def teaches(users: pa.Table, cut: int) -> Array:
    """Whether a user has a history before the cut and goes somewhere new after it."""
    return (column(users, "first_time") < cut) & (column(users, "last_discovery") >= cut)


def home_rows(user: Array, poi: Array, count: Array, by_poi: Array | None = None) -> Array:
    """Of check-ins by user and time: for each user, one at their most visited POI; of equals, the one visited last.

    `by_poi` is the rows that count, in the order of user and POI.
    """
    order = ordering(user, poi) if by_poi is None else by_poi
    starts = np.flatnonzero(starts_run(user[order], poi[order]))
    visits, last_row = np.add.reduceat(count[order].astype(np.int64), starts), np.maximum.reduceat(order, starts)
    return np.maximum.reduceat(visits * len(user) + last_row, np.flatnonzero(starts_run(user[last_row]))) % len(user)
