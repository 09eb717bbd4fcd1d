"""Choose the destination, and send it the published run's rows."""

import re
from pathlib import Path
from typing import NamedTuple

from sidetrip.errors import InputError
from sidetrip.export.files import FORMATS, ExportFile
from sidetrip.export.layouts import LAYOUTS
from sidetrip.export.postgres import PostgresTable
from sidetrip.export.sorting import sorted_partitions
from sidetrip.store.reader import PublishedRun


class Exported(NamedTuple):
    rows: int
    run_id: str | None
    destination: str


def _destination(table: str, to: str, into: str | None) -> ExportFile | PostgresTable:
    if to.startswith(("postgresql://", "postgres://")):
        return PostgresTable(to, table if into is None else into)
    # A mistyped URL or connection string may hold a password, so it is neither quoted nor taken for a file's name.
    if Path(to).suffix.lower() not in FORMATS or re.search(r":/|password\s*=", to):
        raise InputError("--to takes a local file that ends in .jsonl, .csv or .parquet, or a postgresql:// URL")
    if into is not None:
        raise InputError("--into names a table in Postgres, but --to names a file")
    return ExportFile(Path(to))


def export_table(folder: str, table: str, to: str, into: str | None = None, replace: bool = False) -> Exported:
    if table not in LAYOUTS:
        raise InputError(f"--table takes one of {', '.join(LAYOUTS)}; a table in Postgres is named with --into")
    destination = _destination(table, to, into)
    run = PublishedRun(folder)
    rows = run.table(table)
    count = rows.count_rows()
    destination.write(table, rows.schema, sorted_partitions(rows, LAYOUTS[table].key), replace)
    return Exported(count, run.id, str(destination))
