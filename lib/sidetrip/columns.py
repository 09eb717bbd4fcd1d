"""The columns of the published tables. `docs/tables.md` explains each."""

import pyarrow as pa

FORMAT_VERSION = 2
FALLBACK = "fallback"

TEXT, WHOLE, REAL = pa.string(), pa.int64(), pa.float64()
MOMENT = pa.timestamp("us", "UTC")

STAMP = pa.schema({"run_id": TEXT, "format_version": pa.int32()})
"""Follows the columns below in every table."""

RECOMMENDATIONS = pa.schema(
    {"user_id": TEXT, "poi_id": TEXT, "rank": pa.int32(), "score": REAL, "source": TEXT, "reason": TEXT}
    | {"name": TEXT, "category": TEXT, "distance_km": REAL, "best_hours": TEXT}
    | dict.fromkeys(("kind", "reason_code", "because_poi_id", "variant"), TEXT)
)
SHELVES = RECOMMENDATIONS.insert(0, pa.field("shelf", TEXT))
ANSWERS = RECOMMENDATIONS.insert(0, pa.field("query_id", TEXT))
HIDDEN_LISTS = pa.schema({"user_id": TEXT, "poi_id": TEXT, "rank": pa.int32(), "variant": TEXT})
DISMISSED = pa.schema({"user_id": TEXT, "poi_id": TEXT})
POIS = pa.schema(
    {"poi_id": TEXT, "name": TEXT, "category": TEXT, "latitude": REAL, "longitude": REAL, "visitors": WHOLE}
    | {"hours": pa.list_(REAL), "lists": WHOLE, "kind": TEXT}
)
SIMILAR = pa.schema({"poi_id": TEXT, "rank": pa.int32(), "similar_id": TEXT, "score": REAL})
AFFINITY = pa.schema({"poi_id": TEXT, "other_id": TEXT, "together": WHOLE, "npmi": REAL})
NEIGHBOURS = pa.schema({"user_id": TEXT, "neighbour_id": TEXT, "shared": WHOLE})
USER_HOURS = pa.schema({"user_id": TEXT, "hours": pa.list_(REAL)})
METRICS = pa.schema(
    {"pipeline": TEXT, "metric": TEXT, "k": pa.int32(), "value": REAL}
    | {"low": REAL, "high": REAL, "users": WHOLE, "baseline": TEXT, "p_value": REAL}
    | {"variant": TEXT, "nights": pa.int32()}
)
REJECTED = pa.schema({"input": TEXT, "file": TEXT, "reason": TEXT, "user_id": TEXT, "row": TEXT})
RUNS = pa.schema(
    {"kind": TEXT, "status": TEXT, "message": TEXT, "started": MOMENT, "seconds": REAL, "as_of": pa.date32()}
    | {"input": TEXT, "config": TEXT, "version": TEXT, "engine": TEXT, "stages": TEXT, "notes": TEXT}
    | dict.fromkeys(("rows_read", "rows_used", "rows_repeated", "rows_rejected", "rows_left_out"), WHOLE)
    | {"users": WHOLE, "users_served": WHOLE, "coverage": REAL, "latest_checkin": MOMENT}
    | {"lists_run_id": TEXT, "lists_version": WHOLE, "pois_version": WHOLE, "other_versions": TEXT}
    | {"retention_days": REAL, "profile": TEXT, "overridden": TEXT, "realised": TEXT}
)
EVALUATED_LISTS = pa.schema({"pipeline": TEXT, "user_id": TEXT, "poi_id": TEXT, "rank": pa.int32()})
EXCLUSIONS = pa.schema({"kind": TEXT, "key": WHOLE})

PUBLISHED = {
    "affinity": AFFINITY,
    "neighbours": NEIGHBOURS,
    "user_hours": USER_HOURS,
    "hidden_lists": HIDDEN_LISTS,
    "similar": SIMILAR,
    "answers": ANSWERS,
    "shelves": SHELVES,
    "pois": POIS,
    "recommendations": RECOMMENDATIONS,
}
"""The tables that hold one run, in the order of writing. The last one publishes."""
TABLES = PUBLISHED | {
    "metrics": METRICS,
    "rejected": REJECTED,
    "runs": RUNS,
    "evaluated_lists": EVALUATED_LISTS,
    "exclusions": EXCLUSIONS,
    "dismissed": DISMISSED,
}
