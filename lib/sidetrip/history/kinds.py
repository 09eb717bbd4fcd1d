"""The tables that make up a history. Rows are sharded by their first column."""

import pyarrow as pa

from sidetrip.engine.parcels import Kind
from sidetrip.history.facts import MOMENTS
from sidetrip.ingest.rows import KEY, REAL, TEXT

_VISIT = {"time": pa.int64(), "slot": pa.int8(), "count": pa.int32(), "first": pa.bool_()}
"""`slot` is the local hour, plus 24 at weekends, or -1. `first` marks a user's first check-in at the POI."""

PLACES = Kind(
    "places",
    pa.schema(
        {"poi": KEY, "poi_id": TEXT, "name": TEXT, "category": TEXT, "latitude": REAL, "longitude": REAL}
        | {"barred": pa.bool_()}
    ),
)
POI_CHECKINS = Kind("poi_checkins", pa.schema({"poi": KEY, "user": KEY} | _VISIT))
USER_CHECKINS = Kind(
    "user_checkins",
    pa.schema(
        {"user": KEY, "poi": KEY}
        | _VISIT
        | {"latitude": pa.float32(), "longitude": pa.float32(), "visitors": pa.int32(), "allowed": pa.bool_()}
    ),
)
PROFILES = Kind(
    "profiles",
    pa.schema({"user": KEY, "poi": KEY} | _VISIT | {"allowed": pa.bool_(), "place": pa.int32(), "local": pa.uint8()}),
)
"""`place` numbers a user's check-ins from 0, by time and then POI. On a first visit, `local` has a bit for each
moment: whether the POI is in the region of what was then the user's home."""
USER_IDS = Kind("user_ids", pa.schema({"user": KEY, "user_id": TEXT}))
USERS = Kind(
    "users",
    pa.schema(
        {"user": KEY, "user_id": TEXT, "latitude": REAL, "longitude": REAL, "max_km": REAL}
        | {"cell": KEY, "work": KEY, "size": KEY, "first_time": KEY, "last_discovery": KEY}
    ),
)

TRAIT_SCALE = 1_000
FIRST_VISITS = Kind(
    "first_visits",
    pa.schema({"poi": KEY, "user": KEY, "time": KEY, "local": pa.uint8(), "traits": pa.list_(pa.int16(), 2 * MOMENTS)}),
)
"""`traits` holds, for each moment, the logs of the km from the visitor's home and of the POIs they had visited."""
DISTINCT = Kind("distinct", pa.schema({"key": KEY, "group": TEXT}))
"""Keys whose distinct values are counted by group."""
EARLIER = Kind("earlier", pa.schema({"user": KEY, "poi": KEY}))
"""Visits before the history window: they only keep POIs out of lists."""
TRUTH = Kind("truth", pa.schema({"user": KEY, "poi": KEY}))
"""Held-back first visits."""
LATER_HOURS = Kind("later_hours", pa.schema({"poi": KEY, "slot": pa.int8(), "count": KEY}))
"""Held-back check-ins by local hour."""
USER_HOURS = Kind("user_hours", pa.schema({"user": KEY, "slot": pa.int8(), "share": REAL}))
POI_HOURS = Kind("poi_hours", pa.schema({"poi": KEY, "slot": pa.int8(), "share": REAL}))
