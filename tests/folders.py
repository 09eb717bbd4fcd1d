"""Output folders with tables of known content, as this release and the first one write them."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
from deltalake import write_deltalake

from sidetrip import columns
from sidetrip.commands.job import close
from sidetrip.config.registry import Config
from sidetrip.progress import Progress
from sidetrip.store.journal import Journal

USERS, POIS = ("ada-1815", "bob-1901", "cy-2002"), ("quay", "reef", "spa")
ADDED_IN_FORMAT_2 = {"reason_code", "because_poi_id", "variant", "other_versions"}


def rows_of_every_table(score=1.0):
    ranked = list(enumerate(POIS, 1))
    lists = [
        {"user_id": user, "poi_id": poi, "rank": rank, "score": score, "reason": "Near quay", "because_poi_id": "quay"}
        for user in USERS
        for rank, poi in ranked
    ]
    anonymous = [{"query_id": "nobody", "poi_id": poi, "rank": rank} for rank, poi in ranked]
    return {
        "recommendations": lists,
        "pois": [{"poi_id": poi, "visitors": 3, "hours": [score] * 24} for poi in POIS],
        "shelves": [row | {"shelf": shelf} for shelf in ("lunch", "late") for row in lists],
        "answers": [row | {"query_id": str(USERS.index(row["user_id"]))} for row in lists] + anonymous,
        "similar": [
            {"poi_id": poi, "rank": rank, "similar_id": other, "score": score}
            for poi in POIS
            for rank, other in enumerate((other for other in POIS if other != poi), 1)
        ],
        "affinity": [{"poi_id": a, "other_id": b, "together": 2, "npmi": score} for a in POIS for b in POIS if a != b],
        "neighbours": [{"user_id": a, "neighbour_id": b, "shared": 2} for a in USERS for b in USERS if a != b],
        "user_hours": [{"user_id": user, "hours": [score] * 24} for user in USERS],
    }


def publish(out, engine="sail", names=tuple(columns.PUBLISHED), score=1.0, settings=None):
    """Publish `rows_of_every_table`, or some of them, as a run would. Gives the run's id."""
    config = Config().changed({"engine": engine} | (settings or {}))
    with config.engine_for() as started, Journal(started, str(out), "run", "", config, Progress()) as journal:
        made = {name: rows for name, rows in rows_of_every_table(score).items() if name in names}
        frames = {name: started.spark.createDataFrame(pa.Table.from_pylist(rows)) for name, rows in made.items()}
        with journal.turn():
            journal.publish(frames, journal.id)
            close(journal)
    return journal.id


def format_1(out, nights=2):
    """A folder as the first release leaves it. Each night's lists have its number as their score."""
    run_ids = []
    for night in range(nights):
        started = datetime.now(UTC) - timedelta(hours=nights - night)
        run_id = f"{started:%Y%m%dT%H%M%SZ}-0000000{night}"
        run = {"kind": "run", "status": "published", "started": started, "config": '{"store": {"retention_days": 30}}'}
        run |= {"lists_run_id": run_id, "lists_version": night, "pois_version": night}
        made = rows_of_every_table(float(night)) | {"runs": [run], "rejected": [], "metrics": []}
        for name in ("metrics", "rejected", "pois", "recommendations", "runs"):
            added = ADDED_IN_FORMAT_2 | ({"kind"} if name != "runs" else set())
            schema = pa.schema([field for field in (*columns.TABLES[name], *columns.STAMP) if field.name not in added])
            rows = pa.Table.from_pylist([row | {"run_id": run_id, "format_version": 1} for row in made[name]], schema)
            properties = {
                "delta.dataSkippingNumIndexedCols": "0",
                "delta.deletedFileRetentionDuration": "interval 30 days",
            }
            mode = "overwrite" if name in columns.PUBLISHED else "append"
            write_deltalake(out / name, rows, mode=mode, configuration=properties)
        run_ids.append(run_id)
    return run_ids
