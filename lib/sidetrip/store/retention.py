"""Remove personal data that has outlived the retention period."""

from datetime import UTC, datetime, timedelta

from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.store.journal import Journal, run_id_at

REPLACED = (*columns.PUBLISHED, "exclusions")
"""Tables whose old versions hold the data."""
APPENDED = ("rejected", "evaluated_lists")
"""Tables whose old rows hold it."""


def expire(journal: Journal) -> None:
    """During the job's turn. A vacuum takes seconds, so it runs only where it has something to remove."""
    tables, days = journal.tables, journal.config.store.retention_days
    limit = datetime.now(UTC) - timedelta(days=days)
    for name in APPENDED:
        run_ids = [row["run_id"] for row in tables.rows(name, "run_id", distinct=True)]
        expired = [run_id for run_id in run_ids if run_id < run_id_at(limit) + "~" and run_id != journal.id]
        if expired:
            journal.write(name, tables.read(name).where(~F.col("run_id").isin(expired)), "overwrite", stamp=False)
        if expired or tables.holds_replaced_files(name, float("inf")):
            tables.engine.vacuum(tables.path(name), 0)
    for name in REPLACED:
        if tables.holds_replaced_files(name, limit.timestamp()):
            tables.engine.vacuum(tables.path(name), 24 * days)
