"""Times as people write them, to Unix seconds. The machine's own zone plays no part."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array
from sidetrip.signals.hours import DAY, HOUR


class Clock(IntEnum):
    """How much a row says about its time."""

    EXACT = 0
    WALL = 1
    """A time of day without a zone."""
    DATE = 2
    NONE = 3


MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE = r"(?:\s*(?:(?P<utc>z|utc|gmt)|(?:utc|gmt)?(?P<sign>[+-])(?P<zh>\d\d?)(?::?(?P<zm>\d\d))?(?: utc)?))?"
_TIME = r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,]\d+)?)?(?:\s*(?P<half>[ap])\.?m\.?)?" + _ZONE
_AT_TIME = rf"(?:(?:t|[\s,]+(?:at )?){_TIME})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_MONTH = r"(?P<month>[a-z]{3})[a-z]*\.?"
SPELLINGS = (
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)" + _AT_TIME,
    rf"{_WEEKDAY}{_MONTH}\s+(?P<d>\d\d?) {_TIME} (?P<y>\d{{4}})",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<y>\d{4}|\d\d)" + _AT_TIME,
    rf"{_WEEKDAY}(?P<d>\d\d?)\.?[- ]{_MONTH}[- ](?P<y>\d{{4}}|\d\d){_AT_TIME}",
    rf"{_WEEKDAY}{_MONTH} (?P<d>\d\d?),? (?P<y>\d{{4}}){_AT_TIME}",
    r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:[t ]?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)" + _ZONE + ")?",
)
_UNIX = r"^(\d{9,}([.,]\d*)?|0|-\d+|\d\.\d{9,}e\+?\d+)$"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass
class Times:
    seconds: Array
    """Floats; NaN where unreadable."""
    clock: Array
    evidence: dict[str, int] = field(default_factory=dict)
    """How many dates prove `day-first`, prove `month-first`, or change with the order (`either`)."""


def read_times(values: pa.Array, order: str | None) -> Times:
    def all_of(seconds: Array, clock: Clock) -> Times:
        return Times(seconds.astype(float), np.full(len(values), clock, np.int8))

    if pa.types.is_date(values.type):
        return all_of(_seconds(values.cast(pa.timestamp("s"))), Clock.DATE)
    if pa.types.is_timestamp(values.type):
        return all_of(_seconds(values), Clock.EXACT if values.type.tz else Clock.WALL)
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    if pa.types.is_floating(values.type):
        return all_of(_unix(values.to_numpy(zero_copy_only=False)), Clock.EXACT)
    with suppress(pa.ArrowInvalid):  # the usual spelling, several times faster than a pattern
        text[:1].cast(pa.timestamp("us", "UTC"))
        return all_of(_seconds(text.cast(pa.timestamp("us", "UTC"))), Clock.EXACT)
    times = all_of(np.full(len(values), np.nan), Clock.EXACT)
    text, left = pc.utf8_lower(text.fill_null("")), np.arange(len(values))
    for spelling in SPELLINGS:
        parts = pc.extract_regex(text, f"^{spelling}$")
        if parts.null_count < len(parts):
            found = parts.is_valid().to_numpy(zero_copy_only=False)
            times.seconds[left[found]], times.clock[left[found]] = _assemble(parts.drop_null(), order, times.evidence)
            text, left = text.filter(~found), left[~found]
    numeric = pc.match_substring_regex(text, _UNIX).to_numpy(zero_copy_only=False)
    numbers = pc.replace_substring(text.filter(numeric), ",", ".").cast(pa.float64())
    times.seconds[left[numeric]] = _unix(numbers.to_numpy())
    return times


def _seconds(stamps: pa.Array) -> Array:
    ticks = stamps.cast(pa.int64()).fill_null(0).to_numpy() // _PER_SECOND[stamps.type.unit]
    return np.where(stamps.is_valid().to_numpy(zero_copy_only=False), ticks, np.nan)


def _unix(numbers: Array) -> Array:
    """Seconds, or thousandths, millionths or billionths: no two units overlap between 1990 and 5000."""
    return np.floor(numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], numbers))


def _assemble(parts: pa.StructArray, order: str | None, evidence: dict[str, int]) -> tuple[Array, Array]:
    texts = dict(zip(parts.type.names, parts.flatten(), strict=True))

    def given(name: str, value: str | None = None) -> Array:
        test = pc.not_equal(texts[name], "") if value is None else pc.equal(texts[name], value)
        return test.to_numpy(zero_copy_only=False)

    def number(name: str) -> Array:
        return pc.utf8_lpad(texts[name], 1, "0").cast(pa.int64()).to_numpy()

    if "first" in texts:
        first, second = number("first"), number("second")
        evidence["day-first"] = int(np.sum((first > 12) & (first <= 31) & (second <= 12)))
        evidence["month-first"] = int(np.sum((second > 12) & (second <= 31) & (first <= 12)))
        evidence["either"] = int(np.sum((first <= 12) & (second <= 12) & (first != second)))
        day, month = (second, first) if order == "month-first" else (first, second)
    elif "month" in texts:
        day, month = number("d"), pc.index_in(texts["month"], pa.array(MONTHS)).fill_null(-1).to_numpy() + 1
    else:
        day, month = number("d"), number("m")
    year, hour, minute, second = number("y"), number("H"), number("M"), number("S")
    year = np.where(year < 70, year + 2000, np.where(year < 100, year + 1900, year))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (hour < 24) & (minute < 60) & (second <= 60)
    if "half" in texts:
        valid &= ~given("half") | (hour <= 12)
        hour = np.where(given("half"), hour % 12 + 12 * given("half", "p"), hour)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = months.astype("datetime64[D]") + (day - 1)
    valid &= (date.astype("datetime64[M]") == months) & (number("zh") <= 18) & (number("zm") < 60)
    offset = (number("zh") * HOUR + number("zm") * 60) * np.where(given("sign", "-"), -1, 1)
    seconds = date.astype(np.int64) * DAY + hour * HOUR + minute * 60 + second - offset
    clock = np.where(given("utc") | given("sign"), Clock.EXACT, np.where(given("H"), Clock.WALL, Clock.DATE))
    return np.where(valid, seconds, np.nan), clock


def from_wall(seconds: Array, zone: str) -> Array:
    """Wall-clock times in a zone to Unix times. The repeated autumn hour is the first; the skipped hour moves on."""
    wall = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    exact = wall.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")
    return exact.tz_convert(None).as_unit("s").to_numpy().astype(np.int64)


def to_wall(seconds: Array, zone: str) -> Array:
    exact = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC")
    return exact.tz_convert(zone).tz_localize(None).as_unit("s").to_numpy().astype(np.int64)
