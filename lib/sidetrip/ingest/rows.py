"""What reading an input gives: its checked rows, and its rejected rows with their reasons."""

from collections.abc import Iterator, Mapping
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
from sidetrip.ingest.headers import Matcher, Role
from sidetrip.ingest.times import DAY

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
    "queries": pa.schema(
        {"query_id": TEXT, **_USER, **_LOCATION, "max_km": REAL, "time": pa.int64(), "clock": pa.int8()}
        | {"kind": TEXT, "category": TEXT, "file": TEXT}
    ),
    "feedback": pa.schema(
        {"user": KEY, "poi": KEY, "time": pa.int64(), "dismissed": pa.bool_()}
        | {"dismissed_user_id": TEXT, "dismissed_poi_id": TEXT}
    ),
    "excluded_users": pa.schema({"user": KEY}),
    "closed_pois": pa.schema({"poi": KEY}),
}
"""The checked rows of each role. What a query leaves blank is null, and then its `clock` is `Clock.NONE`."""

MAX_ROW_TEXT = 1_000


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
    strays: range = range(0)
    """Times too late to be true. They become dates, a day before this range."""

    def matcher(self, path: str) -> Matcher:
        return Matcher.of(self.role, self.settings, path)

    def count(self, what: str, counts: Mapping[str, float] | float) -> Named:
        return counter(f"{what}/{self.label}", counts)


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
