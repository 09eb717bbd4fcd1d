"""The check-ins of one partition of POIs: each once, at a known POI, with its local hour."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column, ordering, positions, starts_run
from sidetrip.engine.frames import Named
from sidetrip.ingest.inputs import PARTS
from sidetrip.ingest.rows import rejected, row_texts
from sidetrip.ingest.times import Clock, from_wall, to_wall
from sidetrip.signals.hours import slots_of

DESCRIPTION = (("latitude", "longitude"), ("category",), ("name",))


def reject_unknown_pois(rows: pa.Table, listed: pa.Table) -> tuple[pa.Table, list[Named]]:
    known = np.isin(column(rows, "poi"), column(listed, "poi"))
    account: list[Named] = []
    for label, part in PARTS.items():
        bad = rows.filter(~known & (column(rows, "part") == part))
        if len(bad):
            shown = bad.select(["user_id", "poi_id"]).append_column("time", bad["time"].cast(pa.timestamp("s", "UTC")))
            reasons = ["POI not in the POI file"] * len(bad)
            account += rejected(label, bad["file"].to_pylist(), reasons, bad["user_id"], row_texts(shown))
    return rows.filter(known), account


def without_repeats(rows: pa.Table) -> pa.Table:
    """One row for each part, POI, user and time, in that order. Of rows that differ otherwise, the lowest stays."""
    counted = np.where(column(rows, "clock") == Clock.NONE, column(rows, "count"), 0)
    keys = [column(rows, "part"), column(rows, "poi"), column(rows, "user"), column(rows, "time"), counted]
    order = ordering(*keys)
    starts = starts_run(*(key[order] for key in keys))
    if (tied := np.flatnonzero(~starts | np.append(~starts[1:], False))).size:
        rest = ["count", "clock", "latitude", "longitude", "category", "name"]
        rivals = rows.select(rest).take(order[tied]).add_column(0, "run", [np.cumsum(starts)[tied]])
        order[tied] = order[tied][pc.sort_indices(rivals, [(name, "ascending") for name in rivals.column_names])]
    return rows.take(order[starts])


def commonest(rows: pa.Table, names: tuple[str, ...]) -> pa.Table:
    """Each POI's most frequent value of these columns; of equally frequent ones, the lowest."""
    stated = rows.select(["poi", *names]).drop_null()
    votes = stated.group_by(["poi", *names], use_threads=False).aggregate([([], "count_all")])
    if len(votes) > pc.count_distinct(votes["poi"]).as_py():
        votes = votes.sort_by([("poi", "ascending"), ("count_all", "descending"), *((n, "ascending") for n in names)])
        votes = votes.filter(starts_run(column(votes, "poi")))
    return votes


def _by_key(votes: pa.Table, keys: Array) -> pa.Table:
    place = positions(column(votes, "poi"), keys)
    return votes.take(pa.array(place, mask=place < 0))


def describe(keys: Array, rows: pa.Table, listed: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Coordinates, category and name of each POI: by the POI file, and where that is silent by the check-ins."""
    listed = listed.group_by(listed.column_names, use_threads=False).aggregate([])
    description: dict[str, pa.ChunkedArray] = {}
    for names in DESCRIPTION:
        choices = [_by_key(commonest(source, names), keys) for source in (listed, rows)]
        description |= {name: pc.coalesce(*(choice[name] for choice in choices)) for name in names}
    for name in ("kind", "opening_hours"):
        description[name] = _by_key(commonest(listed, (name,)), keys)[name]
    return description


@dataclass
class Zones:
    """The time zone of each of some rows."""

    names: Array
    index: Array

    @classmethod
    def at(cls, latitude: Array, longitude: Array, poi: Array) -> "Zones":
        from tzfpy import get_tz

        index, names = pd.factorize(np.array(list(map(get_tz, longitude.tolist(), latitude.tolist())), object))
        return cls(names, index[poi])

    def _groups(self, chosen: Array) -> Iterator[tuple[str, Array]]:
        rows = np.flatnonzero(chosen)
        rows = rows[np.argsort(self.index[rows].astype(np.int16), kind="stable")]
        for group in np.split(rows, np.flatnonzero(starts_run(self.index[rows])))[1:]:
            yield self.names[self.index[group[0]]] or "UTC", group

    def exact_times(self, time: Array, clock: Array) -> Array:
        exact = time.copy()
        for zone, group in self._groups(clock == Clock.WALL):
            exact[group] = from_wall(time[group], zone)
        return exact

    def slots(self, time: Array, clock: Array) -> tuple[Array, Array]:
        """The slot of each time, or -1 without a time of day; and its local time."""
        timed, wall = clock == Clock.EXACT, np.zeros(len(time), np.int64)
        for zone, group in self._groups(timed):
            wall[group] = to_wall(time[group], zone)
        return np.where(timed, slots_of(wall), -1).astype(np.int8), wall
