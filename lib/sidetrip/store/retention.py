"""Remove personal data that has outlived the folder's retention period."""

import json
from datetime import UTC, datetime, timedelta

from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.store.earlier import Earlier
from sidetrip.store.journal import Journal, run_id_at
from sidetrip.store.recovery import Record

REPLACED = (*columns.PUBLISHED, "exclusions")
"""Tables whose old versions hold the data."""
APPENDED = ("rejected", "evaluated_lists")
"""Tables whose old rows hold it."""


def _stated_days(run: Record) -> float | None:
    # Format 1 does not tell a stated period from the default, so its nightly runs speak for the folder.
    if run.get("format_version") == 1 and run["kind"] == "run":
        return json.loads(run["config"])["store"]["retention_days"]
    return run.get("retention_days")


def retention_days(journal: Journal) -> float:
    """The period that a job stated last."""
    runs = [*sorted(journal.tables.rows("runs"), key=lambda run: run["started"]), journal.record]
    stated = [days for days in map(_stated_days, runs) if days is not None]
    return stated[-1] if stated else journal.config.store.retention_days


def days_ago(days: float) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)


def expire(journal: Journal) -> None:
    """During the job's turn. A vacuum takes seconds, so it runs only where it has something to remove."""
    tables, days = journal.tables, retention_days(journal)
    limit = days_ago(days)
    for name in APPENDED:
        run_ids = [row["run_id"] for row in tables.rows(name, "run_id", distinct=True)]
        expired = [run_id for run_id in run_ids if run_id < run_id_at(limit) + "~" and run_id != journal.id]
        if expired:
            journal.write(name, tables.read(name).where(~F.col("run_id").isin(expired)), "overwrite", stamp=False)
        if expired or tables.holds_replaced_files(name, float("inf")):
            journal.vacuum(name, 0)
    for name in REPLACED:
        if tables.holds_replaced_files(name, limit.timestamp()):
            journal.vacuum(name, 24 * days)
    Earlier(tables).keep_only(limit)
