"""Output folders with tables of known content, as this release and the first one write them."""

import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

import sidetrip
from sidetrip import columns
from sidetrip.commands.job import close
from sidetrip.config.registry import Config
from sidetrip.progress import Progress
from sidetrip.store.journal import Journal

USERS, POIS = ("ada-1815", "bob-1901", "cy-2002"), ("quay", "reef", "spa")
ADDED_IN_FORMAT_2 = {
    "reason_code",
    "because_poi_id",
    "variant",
    "other_versions",
    "retention_days",
    "profile",
    "overridden",
    "realised",
}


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
        "hidden_lists": [row | {"variant": "control"} for row in lists],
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


def format_1(out, nights=2, message=None):
    """A folder as the first release leaves it. Each night's lists have its number as their score."""
    properties = {"delta.dataSkippingNumIndexedCols": "0", "delta.deletedFileRetentionDuration": "interval 30 days"}
    run_ids = []
    with sidetrip.session("sail") as spark:
        for night in range(nights):
            started = datetime.now(UTC) - timedelta(hours=nights - night)
            run_ids.append(f"{started:%Y%m%dT%H%M%SZ}-0000000{night}")
            run = {"kind": "run", "status": "published", "started": started, "message": message}
            run |= {"config": '{"store": {"retention_days": 30}}'}
            run |= {"lists_run_id": run_ids[-1], "lists_version": night, "pois_version": night}
            made = rows_of_every_table(float(night)) | {"runs": [run]}
            for name in ("pois", "recommendations", "runs"):
                added = ADDED_IN_FORMAT_2 | ({"kind"} if name != "runs" else set())
                schema = pa.schema([field for field in columns.TABLES[name] if field.name not in added])
                rows = spark.createDataFrame(pa.Table.from_pylist(made[name], schema))
                rows = rows.withColumns({"run_id": F.lit(run_ids[-1]), "format_version": F.lit(1)})
                writer = rows.write.format("delta").options(**({} if night else properties))
                writer.mode("append" if name == "runs" else "overwrite").save(str(out / name))
    return run_ids


def aged(out, days, to):
    """A copy of a folder in which every commit and file is older by some days."""

    def earlier(match):
        return f"{match[1]}{int(match[2]) - days * 86_400_000}"

    shutil.copytree(out, to, ignore=shutil.ignore_patterns("*.crc"))
    for path in filter(Path.is_file, to.rglob("*")):
        modified = path.stat().st_mtime - days * 86_400
        if path.parent.name == "_delta_log":
            path.write_text(re.sub(r'((?:imestamp|Time)": ?)(\d{13})', earlier, path.read_text()))
        os.utime(path, (modified, modified))
    return to


def files_naming(folder, text):
    """The files whose name or bytes hold a text, Parquet files being decompressed too."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            content += repr(pq.ParquetFile(path).read().to_pylist()).encode()
        if text.encode() in content + bytes(path.relative_to(folder)):
            found.append(str(path.relative_to(folder)))
    return found
