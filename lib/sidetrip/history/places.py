"""The step of each POI shard: from checked rows to POIs and their check-ins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column, numbered, positions, starts_run
from sidetrip.config.settings import Safety
from sidetrip.engine.parcels import Kind, Mail, Parcel, tally, tally_of
from sidetrip.history import kinds
from sidetrip.history.clean import Zones, describe, reject_unknown_pois, without_repeats
from sidetrip.ingest.inputs import HISTORY
from sidetrip.ingest.rows import CHECKIN_ROWS, POI_ROWS
from sidetrip.ingest.times import HOUR, Clock
from sidetrip.keys import distinct_ids, keys_of, scrambled

CLEAN_ROWS = Kind("clean_rows", CHECKIN_ROWS.schema.append(pa.field("poi_checkins", pa.int64())))
PRIVATE = Kind("private", pa.schema({"poi": pa.int64()}))
FOREVER = 2**62


def is_allowed(places: pa.Table, visitors: Array, min_visitors: int) -> Array:
    """The safety rule for POIs: enough distinct visitors, and neither a residence nor closed."""
    return (visitors >= min_visitors) & ~column(places, "barred")


@dataclass(frozen=True)
class PlaceStep:
    shards: int
    safety: Safety
    closed: Array
    has_poi_file: bool
    start: int = 0
    end: int = FOREVER
    held_back: int | None = None
    """The part whose rows become the truth of an evaluation."""

    def _clean(self, mail: Mail) -> tuple[pa.Table, Array, list[Parcel]]:
        """The rows in use, the POIs that any row calls private, and the account of the other rows."""
        rows, listed = mail[CHECKIN_ROWS], mail[POI_ROWS]
        private = [self._private(rows), self._private(listed), column(mail[PRIVATE], "poi")]
        parcels: list[Parcel] = []
        if self.has_poi_file:
            rows, parcels = reject_unknown_pois(rows, listed)
        clock = column(rows, "clock")
        if (clock == Clock.WALL).any():
            keys, poi = numbered(column(rows, "poi"))
            place = describe(keys, without_repeats(rows), listed)
            zones = Zones.at(place["latitude"].to_numpy(), place["longitude"].to_numpy(), poi)
            time = zones.exact_times(column(rows, "time"), clock)
            rows = CHECKIN_ROWS.table(rows, time=time, clock=np.where(clock == Clock.WALL, 0, clock).astype(np.int8))
        distinct = without_repeats(rows)
        late = column(distinct, "time") >= self.end
        parcels += [tally("repeated", len(rows) - len(distinct)), tally("left_out/checkins", late.sum())]
        if late.any():
            distinct = distinct.filter(~late)
        parcels.append(tally_of("clocks", column(distinct, "clock")))
        return distinct, np.unique(np.concatenate(private)), parcels

    def _private(self, rows: pa.Table) -> Array:
        homes = [name for name in pc.unique(rows["category"]).drop_null().to_pylist() if self.safety.is_private(name)]
        return rows["poi"].filter(pc.is_in(rows["category"], pa.array(homes, pa.string()))).to_numpy()

    def for_splitting(self, mail: Mail) -> Iterator[Parcel]:
        """Clean rows to their users' shards, where an evaluation splits them."""
        rows, private, parcels = self._clean(mail)
        yield from parcels
        early = column(rows, "time") < self.start
        yield tally("left_out/checkins", early.sum())
        rows = rows.filter(~early)
        _, poi = numbered(column(rows, "poi"))
        sizes = np.bincount(poi, column(rows, "count")).astype(np.int64)[poi]
        yield from CLEAN_ROWS.shard("user", self.shards, CLEAN_ROWS.table(rows, poi_checkins=sizes))
        yield POI_ROWS.to(mail.address, mail[POI_ROWS])
        yield PRIVATE.to(mail.address, PRIVATE.table(poi=private))
        yield tally_of("hours", column(rows, "time")[column(rows, "part") == HISTORY] // HOUR)
        yield tally("checksum", (scrambled(column(rows, "user") ^ column(rows, "poi"), 0) % 65_536).sum())

    def __call__(self, mail: Mail) -> Iterator[Parcel]:
        rows, private, parcels = self._clean(mail)
        yield from parcels
        part, early = column(rows, "part"), column(rows, "time") < self.start
        held_back = rows.filter(part == self.held_back) if self.held_back else rows[:0]
        if early.any():
            yield tally("left_out/checkins", early.sum())
            yield from kinds.EARLIER.shard("user", self.shards, _pairs(rows.filter(early)))
        if early.any() or part.any():
            rows = rows.filter(~early & (part == HISTORY))

        ids = distinct_ids(rows, "poi")
        keys = column(ids, "poi")
        barred = np.isin(keys, private) | np.isin(keys, self.closed)
        places = kinds.PLACES.table(ids, barred=barred, **describe(keys, rows, mail[POI_ROWS]))
        yield kinds.PLACES.to(mail.address, places)
        yield from self._checkins(mail.address, rows, places)
        yield from self._truth(mail.address, held_back, rows, places)

    def _checkins(self, address: int, rows: pa.Table, places: pa.Table) -> Iterator[Parcel]:
        poi = np.cumsum(starts_run(column(rows, "poi"))) - 1
        latitude, longitude = column(places, "latitude"), column(places, "longitude")
        slot, past_midnight = Zones.at(latitude, longitude, poi).slots(column(rows, "time"), column(rows, "clock"))
        first = starts_run(poi, column(rows, "user"))
        visitors = np.bincount(poi[first], minlength=len(places))
        allowed = is_allowed(places, visitors, self.safety.min_visitors)
        yield kinds.POI_CHECKINS.to(address, kinds.POI_CHECKINS.table(rows, slot=slot, first=first))
        at_poi = {"latitude": latitude.astype(np.float32)[poi], "longitude": longitude.astype(np.float32)[poi]}
        at_poi |= {"visitors": visitors.astype(np.int32)[poi], "allowed": allowed[poi]}
        checkins = kinds.USER_CHECKINS.table(rows, slot=slot, first=first, **at_poi)
        yield from kinds.USER_CHECKINS.shard("user", self.shards, checkins)
        names = rows.group_by(["user", "user_id"], use_threads=False).aggregate([])
        yield from kinds.USER_IDS.shard("user", self.shards, names)

        yield past_midnight
        yield tally("sizes", {"pois": len(places), "checkins": len(rows)})
        yield tally("sizes", {"with category": len(places) - places["category"].null_count})
        yield tally_of("hours", column(rows, "time") // HOUR)
        yield tally_of("latest", np.array([column(rows, "time").max(initial=0)]))
        categories = keys_of(places["category"].unique().drop_null())
        yield from kinds.DISTINCT.shard(
            "key", self.shards, kinds.DISTINCT.table(key=categories, group=["categories"] * len(categories))
        )
        yield tally_of("slots", slot, column(rows, "count"))
        yield tally_of("allowed by visitors", visitors[allowed])
        yield tally_of("pois by visitors", visitors)

    def _truth(self, address: int, later: pa.Table, history: pa.Table, places: pa.Table) -> Iterator[Parcel]:
        if not len(later):
            return
        new = _pairs(later).join(_pairs(history), ["user", "poi"], join_type="left anti", use_threads=False)
        yield from kinds.TRUTH.shard("user", self.shards, new)
        poi = positions(column(places, "poi"), column(later, "poi"))
        later, poi = later.filter(poi >= 0), poi[poi >= 0]
        zones = Zones.at(column(places, "latitude"), column(places, "longitude"), poi)
        slot, _ = zones.slots(column(later, "time"), column(later, "clock"))
        yield kinds.LATER_HOURS.to(address, kinds.LATER_HOURS.table(later, slot=slot))


def _pairs(rows: pa.Table) -> pa.Table:
    return rows.group_by(["user", "poi"], use_threads=False).aggregate([])
