"""The checks that all inputs share: ids, times, coordinates, and the account of every row."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, table_of
from sidetrip.engine.counters import counter_of
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError
from sidetrip.ingest.fields import flags, numbers, texts
from sidetrip.ingest.layouts import match_columns
from sidetrip.ingest.rows import CHECKED, TEXT, Reading, rejected, row_texts
from sidetrip.ingest.times import Clock, from_wall, read_times
from sidetrip.keys import keys_of

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
MAX_ID = 512
SWAP_SAMPLES = 20


class Rows:
    """The checks of one chunk. A row is rejected for the first fault found in it."""

    def __init__(self, rows: pa.Table, file: str, reading: Reading) -> None:
        self.rows, self.file, self.reading = rows, file, reading
        self.places = match_columns(rows.column_names, reading.role, reading.settings)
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
        if len(found) == 2:
            return pc.binary_join_element_wise(*(texts(values, name).fill_null("") for values in found), " ")
        return found[0] if found else pa.nulls(len(self.rows), TEXT)

    def text(self, name: str) -> pa.Array:
        return texts(self.given(name), name)

    def stated(self, name: str) -> Array:
        return flags(self.text(name).is_valid())

    def checked(self) -> Iterator[Named]:
        reading = self.reading
        for name in reading.role.required + reading.role.optional:
            if name.endswith("_id"):
                self._check_ids(name)
        self.real = real = ~self._is_filler()
        yield from self.check_own()
        yield reading.count("read", real.sum())
        for name in ("user", "friend"):
            if name in self.values and len(reading.excluded_users):
                excluded = self.leave_out(real & np.isin(self.values[name], reading.excluded_users))
                yield reading.count("left_out", excluded.sum())
                real = real & ~excluded
        fault = np.select(list(self.faults.values()), range(len(self.faults)), -1)
        if len(bad := np.flatnonzero(real & (fault >= 0))):
            reasons = np.array(list(self.faults))[fault[bad]].tolist()
            users = self.values.get("user_id", pa.nulls(len(real), TEXT)).take(bad)
            yield from rejected(reading.label, self.file, reasons, users, row_texts(self.rows.take(bad)))
        yield reading.role.name, self.kept(real & (fault < 0))

    def _check_ids(self, name: str) -> None:
        self.values[name] = ids = self.text(name)
        self.values[name.removesuffix("_id")] = keys_of(ids.fill_null(""))
        if name in self.reading.role.required:
            self.faults[f"missing {name}"] = flags(ids.is_null())
        if (pc.max(pc.binary_length(ids)).as_py() or 0) > MAX_ID:
            raise InputError(f"a {name} is longer than the limit of {MAX_ID} bytes")

    def _is_filler(self) -> Array:
        """Rows of empty fields, and a header repeated where files were joined."""
        first = self.reading.role.required[0]
        ids, header = pa.array(self.values[first]), self.rows.column_names[self.places[first][0]]
        filler = flags(pc.or_kleene(ids.is_null(), pc.ends_with(ids, header)))
        for name, values in zip(self.rows.column_names, self.rows.columns, strict=True):
            if filler.any() and not values.type.num_fields:
                fields = values.filter(filler).to_pylist()
                filler[filler] = [field is None or str(field).strip("\ufeff \t") in ("", name) for field in fields]
        return filler

    def check_times(self) -> Iterator[Named]:
        settings = self.reading.settings
        times = read_times(self.given("timestamp"), settings.date_order)
        yield self.reading.count("dates", times.evidence)
        self.faults["unreadable time"] = np.isnan(times.seconds)
        self.faults["time before 1990"] = times.seconds < EARLIEST
        self.faults["time after tomorrow"] = times.seconds >= self.reading.latest
        seconds = np.clip(np.nan_to_num(times.seconds), EARLIEST, self.reading.latest).astype(np.int64)
        yield from self.count_times(seconds, times.clock)
        if settings.timezone != "local":  # `local` must wait until the POI's zone is known
            wall = times.clock == Clock.WALL
            seconds[wall], times.clock[wall] = from_wall(seconds[wall], settings.timezone), Clock.EXACT
        self.values |= {"time": seconds, "clock": times.clock}

    def count_times(self, seconds: Array, clock: Array) -> Iterator[Named]:
        """Counters of the times as they are written, before a zone is applied."""
        yield from ()

    def check_coordinates(self) -> Iterator[Named]:
        latitude, longitude = (numbers(self.given(name), name) for name in ("latitude", "longitude"))
        self.values |= {"latitude": latitude, "longitude": longitude}
        self.faults["unreadable coordinates"] = np.isnan(latitude) | np.isnan(longitude)
        self.faults["coordinates out of range"] = (abs(latitude) > 90) | (abs(longitude) > 180)
        self.faults["coordinates at 0,0"] = (latitude == 0) & (longitude == 0)
        curable = (abs(latitude) > 90) & (abs(latitude) <= 180) & (abs(longitude) <= 90)
        wide = (abs(latitude) <= 90) & (abs(longitude) > 90) & (abs(longitude) <= 180)
        yield self.reading.count("swap", {"curable": curable.sum(), "wide": wide.sum()})
        yield counter_of(f"swap latitudes/{self.reading.label}", np.unique(latitude[curable])[:SWAP_SAMPLES])

    def check_max_km(self) -> None:
        self.values["max_km"] = limits = numbers(self.given("max_km"), "max_km")
        self.faults["unreadable max_km"] = ~(limits > 0) & self.stated("max_km")

    def kept(self, good: Array) -> pa.Table:
        schema = CHECKED[self.reading.role.name]
        rows = table_of(schema, **self.values)
        return rows if good.all() else rows.filter(good)
