"""A file's rows under its own names to checked rows, rejected rows and counters."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip import columns
from sidetrip.arrays import Array, table_of
from sidetrip.config.input import Input
from sidetrip.engine.counters import counter, counter_of
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError
from sidetrip.ingest.layouts import Role, match_columns
from sidetrip.ingest.text import Chunk
from sidetrip.ingest.times import DAY, Clock, from_wall, read_times
from sidetrip.keys import keys_of

KEY, TEXT, REAL = pa.int64(), pa.string(), pa.float64()
_USER, _POI = {"user": KEY, "user_id": TEXT}, {"poi": KEY, "poi_id": TEXT}
_LOCATION = {"latitude": REAL, "longitude": REAL}
_DESCRIPTION = _LOCATION | {"category": TEXT, "name": TEXT}
_VISIT = {"time": pa.int64(), "clock": pa.int8(), "count": pa.int32(), "part": pa.int8()}

CHECKIN_ROWS = pa.schema(_USER | _POI | _VISIT | _DESCRIPTION | {"file": pa.dictionary(pa.int32(), TEXT)})
POI_ROWS = pa.schema(_POI | _DESCRIPTION | {"kind": TEXT, "opening_hours": TEXT, "closed": pa.bool_()})
CHECKED = {
    "checkins": CHECKIN_ROWS,
    "pois": POI_ROWS,
    "friends": pa.schema({"user": KEY, "friend": KEY}),
    "users": pa.schema(_USER | _LOCATION | {"max_km": REAL}),
    "candidates": pa.schema({"user": KEY, "poi": KEY, "score": REAL}),
    "excluded_users": pa.schema({"user": KEY}),
    "closed_pois": pa.schema({"poi": KEY}),
}
"""The checked rows of each role."""

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
MAX_COUNT = 1_000_000
MAX_ID = 512
MAX_ROW_TEXT = 1_000
SWAP_SAMPLES = 20
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?$"


def _end_of_tomorrow() -> float:
    return (datetime.now(UTC).timestamp() // DAY + 2) * DAY


@dataclass(frozen=True)
class Reading:
    """How one input is read."""

    label: str
    role: Role
    settings: Input
    part: int = 0
    excluded_users: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    latest: float = field(default_factory=_end_of_tomorrow)

    def count(self, what: str, counts: Mapping[str, float] | float) -> Named:
        return counter(f"{what}/{self.label}", counts)


def texts(values: pa.Array, name: str) -> pa.Array:
    """Trimmed text, null where empty. Ids that a data frame has turned into floats are whole numbers again."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        exact = 2.0 ** (53 if values.type == REAL else 24)
        if name.endswith("_id") and (pc.max(pc.abs(values)).as_py() or 0) >= exact:
            raise InputError(f"{name} is stored as floats too large to be exact: export it as text or integers")
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    try:
        text = pc.utf8_trim_whitespace(values.cast(TEXT))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"{name} has the type {values.type}; expected text or a number") from None
    return pc.if_else(pc.equal(text, ""), None, text)


def numbers(values: pa.Array, name: str) -> Array:
    """Floats, NaN where unreadable. A decimal comma is a point."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.cast(REAL, safe=False).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(texts(values, name), "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER), pc.replace_substring(text, ",", "."), None)
    return text.cast(REAL).to_numpy(zero_copy_only=False)


def _flags(values: pa.Array) -> Array:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def row_texts(rows: pa.Table) -> list[str]:
    printable = [values for values in rows.columns if not (values.type.num_fields or "binary" in str(values.type))]
    fields = [values.cast(TEXT).fill_null("") for values in printable]
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*fields, ","), 0, MAX_ROW_TEXT).to_pylist()


def rejected(label: str, file: object, reasons: list[str], users: object, lines: list[str]) -> Iterator[Named]:
    if reasons:
        files = [file] * len(reasons) if isinstance(file, str) else file
        fields = {"input": [label] * len(reasons), "file": files, "reason": reasons, "user_id": users, "row": lines}
        yield "rejected", table_of(columns.REJECTED, **fields)
        yield counter_of(f"rejected/{label}", np.array(reasons))


def check(chunk: Chunk, file: str, reading: Reading) -> Iterator[Named]:
    ragged = [line[:MAX_ROW_TEXT] for line in chunk.ragged]
    if len(reading.excluded_users):  # nothing tells whose row a ragged one is
        ragged = [""] * len(ragged)
    yield reading.count("read", len(ragged))
    yield from rejected(reading.label, file, ["ragged row"] * len(ragged), [None] * len(ragged), ragged)
    if len(chunk.rows):
        yield from _Rows(chunk.rows, file, reading).checked()


class _Rows:
    """The checks of one chunk. A row is rejected for the first fault found in it."""

    def __init__(self, rows: pa.Table, file: str, reading: Reading) -> None:
        self.rows, self.file, self.reading = rows, file, reading
        self.places = match_columns(rows.column_names, reading.role, reading.settings)
        self.faults: dict[str, Array] = {}
        self.values: dict[str, pa.Array | Array] = {}

    def given(self, name: str) -> pa.Array:
        found = [self.rows.column(place).combine_chunks() for place in self.places.get(name, ())]
        found = [values.dictionary_decode() if pa.types.is_dictionary(values.type) else values for values in found]
        if len(found) == 2:
            return pc.binary_join_element_wise(*(texts(values, name).fill_null("") for values in found), " ")
        return found[0] if found else pa.nulls(len(self.rows), TEXT)

    def checked(self) -> Iterator[Named]:
        reading, wanted = self.reading, self.reading.role.required + self.reading.role.optional
        for name in wanted:
            if name.endswith("_id") or name in ("category", "name"):
                self.values[name] = texts(self.given(name), name)
        real = ~self._is_filler()
        for name in (name for name in wanted if name.endswith("_id")):
            ids = pa.array(self.values[name])
            self.faults[f"missing {name}"] = _flags(ids.is_null())
            self.values[name.removesuffix("_id")] = keys_of(ids.fill_null(""))
            if (pc.max(pc.binary_length(ids)).as_py() or 0) > MAX_ID:
                raise InputError(f"a {name} is longer than the limit of {MAX_ID} bytes")
        if "timestamp" in wanted:
            yield from self._check_visits()
        if "latitude" in wanted:
            yield from self._check_coordinates()
        self._check_numbers(wanted)
        yield reading.count("read", real.sum())
        for name in ("user", "friend"):
            if name in self.values and len(reading.excluded_users):
                excluded = real & np.isin(self.values[name], reading.excluded_users)
                yield reading.count("left_out", excluded.sum())
                real &= ~excluded
        fault = np.select(list(self.faults.values()), range(len(self.faults)), -1)
        if len(bad := np.flatnonzero(real & (fault >= 0))):
            reasons = np.array(list(self.faults))[fault[bad]].tolist()
            users = self.values.get("user_id", pa.nulls(len(real), TEXT)).take(bad)
            yield from rejected(reading.label, self.file, reasons, users, row_texts(self.rows.take(bad)))
        yield reading.role.name, self._kept(real & (fault < 0))

    def _is_filler(self) -> Array:
        """Rows of empty fields, and a header repeated where files were joined."""
        first = self.reading.role.required[0]
        ids, header = pa.array(self.values[first]), self.rows.column_names[self.places[first][0]]
        filler = _flags(pc.or_kleene(ids.is_null(), pc.ends_with(ids, header)))
        for name, values in zip(self.rows.column_names, self.rows.columns, strict=True):
            if filler.any() and not values.type.num_fields:
                fields = values.filter(filler).to_pylist()
                filler[filler] = [field is None or str(field).strip("\ufeff \t") in ("", name) for field in fields]
        return filler

    def _check_visits(self) -> Iterator[Named]:
        settings, size = self.reading.settings, len(self.rows)
        if "timestamp" not in self.places:
            self.values |= {"time": np.zeros(size, np.int64), "clock": np.full(size, Clock.NONE, np.int8)}
            return
        times = read_times(self.given("timestamp"), settings.date_order)
        yield self.reading.count("dates", times.evidence)
        self.faults["unreadable time"] = np.isnan(times.seconds)
        self.faults["time before 1990"] = times.seconds < EARLIEST
        self.faults["time after tomorrow"] = times.seconds >= self.reading.latest
        seconds = np.clip(np.nan_to_num(times.seconds), EARLIEST, self.reading.latest).astype(np.int64)
        wall = times.clock == Clock.WALL
        yield counter("timed rows", np.sum((times.clock != Clock.DATE) & (seconds % DAY > 0)))
        if settings.timezone != "local":  # `local` must wait until the POI's zone is known
            seconds[wall], times.clock[wall] = from_wall(seconds[wall], settings.timezone), Clock.EXACT
        self.values |= {"time": seconds, "clock": times.clock}

    def _check_coordinates(self) -> Iterator[Named]:
        latitude, longitude = (numbers(self.given(name), name) for name in ("latitude", "longitude"))
        self.values |= {"latitude": latitude, "longitude": longitude}
        self.faults["unreadable coordinates"] = np.isnan(latitude) | np.isnan(longitude)
        self.faults["coordinates out of range"] = (abs(latitude) > 90) | (abs(longitude) > 180)
        self.faults["coordinates at 0,0"] = (latitude == 0) & (longitude == 0)
        curable = (abs(latitude) > 90) & (abs(latitude) <= 180) & (abs(longitude) <= 90)
        wide = (abs(latitude) <= 90) & (abs(longitude) > 90) & (abs(longitude) <= 180)
        yield self.reading.count("swap", {"curable": curable.sum(), "wide": wide.sum()})
        yield counter_of(f"swap latitudes/{self.reading.label}", np.unique(latitude[curable])[:SWAP_SAMPLES])

    def _check_numbers(self, wanted: tuple[str, ...]) -> None:
        if "count" in wanted:
            counts = numbers(self.given("count"), "count") if "count" in self.places else np.ones(len(self.rows))
            self.faults["unreadable count"] = ~((counts >= 1) & (counts <= MAX_COUNT) & (counts == np.floor(counts)))
            self.values["count"] = np.where(self.faults["unreadable count"], 0, counts).astype(np.int32)
        if "score" in wanted:
            self.values["score"] = scores = numbers(self.given("score"), "score")
            self.faults["unreadable score"] = ~np.isfinite(scores)
        if "max_km" in wanted:
            self.values["max_km"] = limits = numbers(self.given("max_km"), "max_km")
            self.faults["unreadable max_km"] = ~(limits > 0) & _flags(texts(self.given("max_km"), "max_km").is_valid())

    def _kept(self, good: Array) -> pa.Table:
        schema, size = CHECKED[self.reading.role.name], len(self.rows)
        values = {field.name: pa.nulls(size, field.type) for field in schema} | self.values
        values["part"] = np.full(size, self.reading.part, np.int8)
        values["file"] = pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [self.file])
        rows = table_of(schema, **values)
        return rows if good.all() else rows.filter(good)
