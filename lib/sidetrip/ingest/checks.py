"""The checks that all inputs share: ids, times, coordinates, and the account of every row."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, table_of
from sidetrip.engine.counters import counter, counter_of
from sidetrip.engine.frames import Named
from sidetrip.ingest.fields import flags, ids, labels, numbers, points, texts
from sidetrip.ingest.headers import COORDINATES
from sidetrip.ingest.rows import CHECKED, TEXT, Reading, rejected, row_texts
from sidetrip.ingest.times import Clock, from_wall, read_times

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_WHOLE_TIME = r"^(\d{9}|\d{1,4}[-/]\d|\d+\.\d+\.\d{4}|[A-Za-z])"
SWAP_SAMPLES = 20


class Rows:
    """The checks of one chunk. A row is rejected for the first fault found in it."""

    def __init__(self, rows: pa.Table, file: str, reading: Reading) -> None:
        self.file, self.reading, self.matcher = file, reading, reading.matcher(file)
        self.places, self.own_columns = self.matcher.match(rows.column_names), rows.num_columns
        for name in self.matcher.from_folders(rows.column_names):
            rows = rows.append_column(name, pa.repeat(pa.scalar(self.matcher.folders[name], TEXT), len(rows)))
        self.rows = rows
        self.sampled: dict[str, str] = {}
        """The column whose value explains a fault."""
        self.faults: dict[str, Array] = {}
        self.values: dict[str, pa.Array | Array] = {}

    def check_own(self) -> Iterator[Named]:
        """What a role has beside its ids. It fills `values` and `faults`, and gives counters."""
        yield from ()

    def leave_out(self, excluded: Array) -> Array:
        """Which of these rows of excluded users are dropped."""
        return excluded

    def given(self, name: str) -> pa.Array:
        found = [self.rows.column(place).combine_chunks() for place in self.places.get(name, ())]
        found = [values.dictionary_decode() if pa.types.is_dictionary(values.type) else values for values in found]
        if len(found) == 2 and not pa.types.is_timestamp(found[1].type):
            date, time = (texts(values, name).fill_null("") for values in found)
            joined = pc.binary_join_element_wise(date, time, " ")
            return pc.if_else(pc.match_substring_regex(time, _WHOLE_TIME), time, joined)
        return found[-1] if found else pa.nulls(len(self.rows), TEXT)

    def headers(self, name: str) -> list[str]:
        return [self.rows.column_names[place] for place in self.places.get(name, ())]

    def label(self, name: str) -> pa.Array:
        return labels(self.given(name), name)

    def text(self, name: str) -> pa.Array:
        return texts(self.given(name), name)

    def stated(self, name: str) -> Array:
        values = self.given(name)
        return flags((values if name == "point" and values.type != TEXT else texts(values, name)).is_valid())

    def fault(self, reason: str, column: str, rows: Array) -> None:
        self.faults[reason], self.sampled[reason] = rows, column

    def checked(self) -> Iterator[Named]:
        reading = self.reading
        yield reading.count("columns", {json.dumps([name, " + ".join(self.headers(name))]): 1 for name in self.places})
        present = self.matcher.mapped_among([*self.rows.column_names, *self.matcher.folders])
        yield counter("mapped columns", {name: 1 for name, _ in present})
        for name in reading.role.columns:
            if name.endswith("_id"):
                self._check_ids(name)
        self.real = real = ~self._is_filler()
        yield from self.check_own()
        yield reading.count("read", real.sum())
        for name in ("user", "friend"):
            if name in self.values and len(reading.excluded_users):
                theirs = real & np.isin(self.values[name], reading.excluded_users)
                yield counter_of("excluded users", self.values[name][theirs])
                excluded = self.leave_out(theirs)
                yield reading.count("left_out", excluded.sum())
                real = real & ~excluded
        fault = np.select(list(self.faults.values()), range(len(self.faults)), -1)
        if len(bad := np.flatnonzero(real & (fault >= 0))):
            reasons = np.array(list(self.faults))[fault[bad]].tolist()
            users = self.values.get("user_id", pa.nulls(len(real), TEXT)).take(bad)
            yield from rejected(reading.label, self.file, reasons, users, row_texts(self.rows.take(bad)))
            yield reading.count("samples", dict.fromkeys(self._samples(dict(zip(reasons, bad, strict=True))), 1))
        yield reading.role.name, self.kept(real & (fault < 0))

    def _check_ids(self, name: str) -> None:
        found = ids(self.given(name), name, self.reading.settings.verbatim_ids)
        self.values |= {name: found.text, name.removesuffix("_id"): found.keys}
        if name in self.reading.role.required:
            self.faults[f"missing {name}"] = flags(found.text.is_null())
        self.fault(f"{name} rounded as a float", name, found.rounded)

    def _is_filler(self) -> Array:
        """Rows of empty fields, and a header repeated where files were joined."""
        own = [name for name in self.reading.role.required if min(self.places.get(name, [0])) < self.own_columns]
        filler = np.full(len(self.rows), bool(own))
        if own and own[0].endswith("_id"):  # a quick test that spares nearly all rows the slow one
            first = pa.array(self.values[own[0]])
            filler = flags(pc.or_kleene(first.is_null(), pc.ends_with(first, self.headers(own[0])[0])))
        for name, values in zip(self.rows.column_names[: self.own_columns], self.rows.columns, strict=False):
            if filler.any() and not values.type.num_fields:
                fields = values.filter(filler).to_pylist()
                filler[filler] = [field is None or str(field).strip("\ufeff \t") in ("", name) for field in fields]
        return filler

    def _samples(self, rows: dict[str, int]) -> Iterator[str]:
        for reason in rows.keys() & self.sampled.keys():
            name = self.sampled[reason]
            value = self.given(name)[rows[reason]]
            yield json.dumps([reason, name, self.headers(name), str(value)[:60] if value.is_valid else ""])

    def check_times(self) -> Iterator[Named]:
        settings = self.reading.settings
        times = read_times(self.given("timestamp"), settings.date_order)
        yield self.reading.count("dates", times.evidence)
        self.fault("unreadable time", "timestamp", np.isnan(times.seconds))
        self.fault("time before 1990", "timestamp", times.seconds < EARLIEST)
        self.fault("time after tomorrow", "timestamp", times.seconds >= self.reading.latest)
        seconds = np.clip(np.nan_to_num(times.seconds), EARLIEST, self.reading.latest).astype(np.int64)
        yield from self.count_times(seconds, np.where(np.isnan(times.seconds), Clock.NONE, times.clock))
        if settings.timezone != "local":  # `local` must wait until the POI's zone is known
            wall = times.clock == Clock.WALL
            seconds[wall], times.clock[wall] = from_wall(seconds[wall], settings.timezone or "UTC"), Clock.EXACT
        self.values |= {"time": seconds, "clock": times.clock}

    def count_times(self, seconds: Array, clock: Array) -> Iterator[Named]:
        """Counters of the times as they are written, before a zone is applied."""
        yield from ()

    def check_coordinates(self) -> Iterator[Named]:
        if "point" in self.places:
            latitude, longitude = points(self.given("point"))
        else:
            latitude, longitude = (numbers(self.given(name), name) for name in COORDINATES)
        culprit = "point" if "point" in self.places else "latitude" if np.isnan(latitude).any() else "longitude"
        self.values |= {"latitude": latitude, "longitude": longitude}
        self.fault("unreadable coordinates", culprit, np.isnan(latitude) | np.isnan(longitude))
        self.faults["coordinates out of range"] = (abs(latitude) > 90) | (abs(longitude) > 180)
        self.faults["coordinates at 0,0"] = (latitude == 0) & (longitude == 0)
        curable = (abs(latitude) > 90) & (abs(latitude) <= 180) & (abs(longitude) <= 90)
        wide = (abs(latitude) <= 90) & (abs(longitude) > 90) & (abs(longitude) <= 180)
        yield self.reading.count("swap", {"curable": curable.sum(), "wide": wide.sum()})
        yield counter_of(f"swap latitudes/{self.reading.label}", np.unique(latitude[curable])[:SWAP_SAMPLES])

    def check_max_km(self) -> None:
        self.values["max_km"] = limits = numbers(self.given("max_km"), "max_km")
        self.fault("unreadable max_km", "max_km", ~(limits > 0) & self.stated("max_km"))

    def kept(self, good: Array) -> pa.Table:
        schema = CHECKED[self.reading.role.name]
        rows = table_of(schema, **self.values)
        return rows if good.all() else rows.filter(good)
