"""The check-ins grouped by POI: a row for each POI, with its description and its check-ins as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip import columns
from sidetrip.arrays import Array, as_lists, column, numbered, positions, rows_as_lists, starts_run, table_of
from sidetrip.config.rules import Rules, Safety
from sidetrip.config.settings import Limits
from sidetrip.engine.counters import COUNTERS, counter, counter_of
from sidetrip.engine.frames import Named
from sidetrip.ingest import plausible
from sidetrip.ingest.inputs import HISTORY
from sidetrip.ingest.rows import CHECKIN_ROWS, KEY, POI_ROWS, REAL, TEXT
from sidetrip.ingest.times import Clock
from sidetrip.keys import distinct_ids, scrambled
from sidetrip.signals.hours import DAY, HOUR, counted, folded
from sidetrip.tables import profile, users
from sidetrip.tables._packed import pack_by, unpack
from sidetrip.tables.categories import category_rows
from sidetrip.tables.clean import Zones, describe, reject_unknown_pois, without_repeats
from sidetrip.tables.safety import called_private, has_kind, is_destination, kinds_of, like_a_home
from sidetrip.tables.visitors import Visits, visitor_rows

DESCRIPTION = pa.schema(
    {"poi": KEY, "poi_id": TEXT, "name": TEXT, "category": TEXT, "kind": TEXT, "opening_hours": TEXT}
    | {"latitude": REAL, "longitude": REAL, "private": pa.bool_(), "offered": pa.bool_()}
)
"""`offered` is false for a POI that is closed, or whose kind or category the rules leave out."""
ARRAYS = {"user": KEY, "time": pa.int64(), "slot": pa.int8(), "count": pa.int32()}
"""In the order of user and time. `slot` is the local hour, plus 24 at weekends, or -1."""
CHECKINS = pa.schema(
    [*DESCRIPTION, *((name, pa.list_(type_)) for name, type_ in ARRAYS.items()), ("later_hours", pa.list_(pa.int32()))]
)
"""`later_hours` counts the check-ins that an evaluation holds back."""

LATER_VISITS = pa.schema(
    {"user": KEY, "poi": KEY, "time": pa.int64(), "clock": pa.int8(), "latitude": REAL, "longitude": REAL}
)
UNSPLIT = CHECKIN_ROWS.append(pa.field("poi_checkins", pa.int64()))
PRIVATE = pa.schema({"poi": KEY})
FOREVER = 2**62


@dataclass(frozen=True)
class ByPoi:
    """The grouped UDF of one partition of POIs."""

    partitions: int
    safety: Safety
    rules: Rules
    limits: Limits
    closed: Array
    has_poi_file: bool
    start: int = 0
    end: int = FOREVER
    held_back: int | None = None
    """The part whose rows become the truth of an evaluation."""

    def _clean(self, batches: pa.Table) -> tuple[pa.Table, pa.Table, Array, list[Named]]:
        """The check-ins in use, the rows of the POI file, the private POIs, and the account of the other rows."""
        rows, listed = unpack(batches, "checkins", CHECKIN_ROWS), unpack(batches, "pois", POI_ROWS)
        known = column(unpack(batches, "private", PRIVATE), "poi")
        private = np.union1d(called_private(rows, listed, self.safety), known)
        account = [
            (name, unpack(batches, name, schema))
            for name, schema in (("rejected", columns.REJECTED), ("counters", COUNTERS))
        ]
        if self.has_poi_file:
            rows, unknown = reject_unknown_pois(rows, listed)
            account += unknown
        rows = _with_exact_times(rows, listed)
        distinct = without_repeats(rows)
        late = column(distinct, "time") >= self.end
        account += [counter("repeated", len(rows) - len(distinct)), counter("left_out/checkins", late.sum())]
        if late.any():
            distinct = distinct.filter(~late)
        early = column(distinct, "time") < self.start
        account += [counter_of("clocks", column(distinct, "clock")), counter("left_out/checkins", early.sum())]
        account.append(plausible.names(distinct))
        return distinct, listed, private, account

    def unsplit(self, batches: pa.Table) -> Iterator[Named]:
        """Clean rows for an evaluation to split by user. What is known of the POIs waits for their return."""
        rows, listed, private, account = self._clean(batches)
        yield from account
        rows = rows.filter(column(rows, "time") >= self.start)
        _, poi = numbered(column(rows, "poi"))
        sizes = np.bincount(poi, column(rows, "count")).astype(np.int64)[poi]
        yield "batches", pack_by("user", "unsplit", table_of(UNSPLIT, rows, poi_checkins=sizes), self.partitions)
        yield "batches", pack_by("poi", "pois", listed, self.partitions)
        yield "batches", pack_by("poi", "private", table_of(PRIVATE, poi=private), self.partitions)
        yield counter_of("hours", column(rows, "time")[column(rows, "part") == HISTORY] // HOUR)
        yield counter("checksum", (scrambled(column(rows, "user") ^ column(rows, "poi"), 0) % 65_536).sum())

    def __call__(self, batches: pa.Table) -> Iterator[Named]:
        rows, listed, private, account = self._clean(batches)
        yield from account
        part, early = column(rows, "part"), column(rows, "time") < self.start
        later = rows.filter(part == self.held_back) if self.held_back else rows[:0]
        if early.any():
            yield self._to_users("earlier", _pairs(rows.filter(early)))
        if early.any() or part.any():
            rows = rows.filter(~early & (part == HISTORY))

        pois = _described(rows, listed)
        keys, poi = column(pois, "poi"), np.cumsum(starts_run(column(rows, "poi"))) - 1
        zones = _zones(pois, poi)
        slot, wall = zones.slots(column(rows, "time"), column(rows, "clock"))
        yield from plausible.local_hours(zones.names, zones.index[slot >= 0], wall[slot >= 0])
        yield plausible.places(zones.names, zones.index[starts_run(poi)], pois)
        visits = Visits(len(pois), poi, column(rows, "user"), column(rows, "time"), slot, column(rows, "count"))
        kinds = kinds_of(pois)
        homes = like_a_home(visits) & has_kind(kinds, ["other"]) & ("residence" in self.safety.private_kinds)
        closed = np.union1d(self.closed, listed["poi"].filter(listed["closed"]).to_numpy())
        flags = {"private": np.isin(keys, private) | homes}
        flags["offered"] = is_destination(pois, self.rules) & ~np.isin(keys, closed)
        safe = visits.safe(flags["private"], self.safety)
        targets = safe & flags["offered"]

        arrays = {name: as_lists(poi, getattr(visits, name), len(pois)) for name in ARRAYS}
        yield "checkins", table_of(CHECKINS, pois, kind=kinds, later_hours=_later_hours(later, pois), **flags, **arrays)
        yield "categories", category_rows(pois, kinds, visits, targets)
        yield "visitors", visitor_rows(pois, visits, safe, self.limits.poi_visitors)
        yield self._to_users("checkins", users.checkin_rows(pois, visits, targets))
        yield self._to_users("ids", rows.group_by(["user", "user_id"], use_threads=False).aggregate([]))
        if len(later):
            visits_later = self._later_visits(later, rows, listed, pois)
            yield "later_visits", visits_later
            yield self._to_users("truth", visits_later.select(["user", "poi"]))

        sizes = {"pois": len(pois), "checkins": len(rows), "safe": safe.sum()}
        sizes["closed by id"] = np.isin(keys, self.closed).sum()
        sizes["offered"] = targets.sum()
        sizes |= {f"with {name}": len(pois) - pois[name].null_count for name in ("category", "name")}
        yield counter("sizes", sizes | {"like a home": np.count_nonzero(homes & ~np.isin(keys, private))})
        yield counter("rows past local midnight", np.count_nonzero(wall % DAY))
        yield counter_of("kinds", kinds.to_numpy())
        yield counter_of("visitors by kind", kinds.to_numpy(), visits.visitors * targets)
        yield counter_of("hours", visits.time // HOUR)
        yield counter_of("latest", np.array([visits.time.max(initial=0)]))
        yield counter_of("slots", slot, visits.count)
        yield counter_of("pois by visitors", visits.visitors)
        yield from profile.counters(pois, visits, rows["user_id"], safe)

    def _to_users(self, table: str, rows: pa.Table) -> Named:
        return "batches", pack_by("user", table, rows, self.partitions)

    def _later_visits(self, later: pa.Table, history: pa.Table, listed: pa.Table, pois: pa.Table) -> pa.Table:
        """The held-back first visits to POIs whose kind and category the rules admit."""
        new_pois = _described(later.filter(pc.invert(pc.is_in(later["poi"], pois["poi"]))), listed)
        every = pa.concat_tables([pois, new_pois])
        wanted = every.filter(is_destination(every, self.rules)).select(["poi", "latitude", "longitude"])
        firsts = later.filter(starts_run(column(later, "poi"), column(later, "user"))).select(
            ["user", "poi", "time", "clock"]
        )
        firsts = firsts.join(_pairs(history), ["user", "poi"], join_type="left anti", use_threads=False)
        return firsts.join(wanted, "poi", join_type="inner", use_threads=False).combine_chunks()


def _described(rows: pa.Table, listed: pa.Table) -> pa.Table:
    """A row for each POI of the check-ins, in key order."""
    ids = distinct_ids(rows, "poi")
    return pa.table({"poi": ids["poi"], "poi_id": ids["poi_id"]} | describe(column(ids, "poi"), rows, listed))


def _zones(pois: pa.Table, poi: Array) -> Zones:
    return Zones.at(column(pois, "latitude"), column(pois, "longitude"), poi)


def _with_exact_times(rows: pa.Table, listed: pa.Table) -> pa.Table:
    """Times that are local at the POI, as Unix times."""
    clock = column(rows, "clock")
    if not (clock == Clock.WALL).any():
        return rows
    zones = _zones(_described(without_repeats(rows), listed), numbered(column(rows, "poi"))[1])
    exact = np.where(clock == Clock.WALL, Clock.EXACT, clock).astype(np.int8)
    return table_of(CHECKIN_ROWS, rows, time=zones.exact_times(column(rows, "time"), clock), clock=exact)


def _later_hours(later: pa.Table, pois: pa.Table) -> pa.Array:
    poi = positions(column(pois, "poi"), column(later, "poi"))
    later, poi = later.filter(poi >= 0), poi[poi >= 0]
    if not len(later):
        return pa.nulls(len(pois), CHECKINS.field("later_hours").type)
    slot, _ = _zones(pois, poi).slots(column(later, "time"), column(later, "clock"))
    counts = folded(counted(poi, slot, column(later, "count"), len(pois))).astype(np.int32)
    return rows_as_lists(counts, counts.sum(axis=1) > 0)


def _pairs(rows: pa.Table) -> pa.Table:
    return rows.group_by(["user", "poi"], use_threads=False).aggregate([])
