"""The Delta tables of one output folder, through the job's engine."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, Schema, write_deltalake
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip import columns
from sidetrip.engine.delta_log import Log
from sidetrip.engine.files import File, is_remote, located
from sidetrip.engine.frames import frame
from sidetrip.engine.session import Engine
from sidetrip.errors import SidetripError
from sidetrip.ingest.times import DAY
from sidetrip.store import reader

PROPERTIES = {
    # Statistics would copy user ids into the log, which vacuuming does not reach.
    "delta.dataSkippingNumIndexedCols": "0",
    "delta.deletedFileRetentionDuration": "interval 30 days",
    # A session may turn these on by default, and they shut out other readers.
    "delta.enableDeletionVectors": "false",
    "delta.columnMapping.mode": "none",
}
FENCED = 1 << 62
"""A transaction number past any that a job will use."""
DATA_FILE = re.compile(r"\.?part-.*\.parquet(\.crc|#\d+)?")


def stored_schema(name: str) -> pa.Schema:
    return pa.schema([*columns.TABLES[name], *columns.STAMP])


def conformed(rows: DataFrame, schema: pa.Schema) -> DataFrame:
    """The schema's columns, in its order and types. Those that the rows lack are null."""
    given = rows.columns
    # A type is given by name: as an object, a Spark Connect server would store its collation, which only Spark reads.
    types = {field.name: field.dataType.simpleString() for field in from_arrow_schema(schema)}
    return rows.select(
        *((F.col(name) if name in given else F.lit(None)).cast(type_).alias(name) for name, type_ in types.items())
    )


def _files_in(log: Log, version: int, action: str) -> set[str]:
    """The names of the data files that a commit adds or removes."""
    return {entry["path"] for entry in log.actions(version, action)}


class Overtaken(SidetripError):
    def __init__(self, folder: str) -> None:
        super().__init__(
            f"this job stalled until its lease on {folder} expired, and another job took over: it writes nothing more"
        )


class Tables:
    """Small reads of a local folder go around Spark, which takes seconds to open a table."""

    def __init__(self, engine: Engine, folder: str, job_id: str | None = None) -> None:
        self.engine, self.folder, self._job_id = engine, located(folder), job_id
        self.files = engine.files(self.folder)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def log(self, name: str) -> Log:
        return Log(self.files, self.path(name))

    def version(self, name: str) -> int | None:
        return self.log(name).version

    def data_files(self, name: str) -> list[File]:
        found = self.files.under(self.path(name), literal=True) or []
        return [file for file in found if DATA_FILE.fullmatch(file.path.rpartition("/")[2])]

    def read(self, name: str, version: int | None = None) -> DataFrame:
        return self.engine.delta(self.path(name), version)

    def open_ahead(self) -> None:
        """Spark takes seconds to open the tables, on one core, and keeps them open. So it starts beside other work."""

        def open_all() -> None:
            with suppress(Exception):  # whatever is wrong is met again where a table is used
                for name in names:
                    self.read(name).inputFiles()

        if self.engine.name == "spark":
            names = [name for name in reversed(columns.PUBLISHED) if self.version(name) is not None]
            Thread(target=open_all, daemon=True).start()

    def rows(self, name: str, *names: str, distinct: bool = False) -> list[dict[str, Any]]:
        """A small table, or the distinct values of some columns."""
        if self.version(name) is None:
            return []
        if is_remote(self.folder):
            rows = self.read(name).select(*names or "*")
            return (rows.distinct() if distinct else rows).toArrow().to_pylist()
        found = reader.dataset(self.folder, name).to_table(list(names) or None)
        return (found.group_by(names).aggregate([]) if distinct else found).to_pylist()

    def current_run_id(self, name: str = "recommendations") -> str | None:
        """The run whose rows a published table holds; None if it has no rows."""
        if self.version(name) is None:
            return None
        if is_remote(self.folder):
            first = self.read(name).select("run_id").limit(1).toArrow()
        else:
            first = reader.dataset(self.folder, name).head(1, ["run_id"])
        return first[0][0].as_py() if len(first) else None

    def published(self) -> dict[str, Any] | None:
        """The `runs` row of the run whose lists are published."""
        current = self.current_run_id()
        return next((run for run in self.rows("runs") if run["run_id"] == current), None) if current else None

    def _stored(self, name: str) -> set[str]:
        return {file.path.rpartition("/")[2] for file in self.data_files(name)}

    def is_whole(self, name: str, version: int) -> bool:
        """Whether the files of an overwrite are all still there."""
        log = self.log(name)
        return version in log.commits and _files_in(log, version, "add") <= self._stored(name)

    def holds_replaced_files(self, name: str, before: float) -> bool:
        """Whether a vacuum has work: files that a commit removed before this time, or that outlived the log."""
        log, stored = self.log(name), self._stored(name)
        old = (version for version, commit in log.commits.items() if commit.modified < before)
        if any(_files_in(log, version, "remove") & stored for version in old):
            return True
        oldest = min((commit.modified for commit in log.commits.values()), default=0) - DAY
        return before < math.inf and any(file.modified < min(oldest, before) for file in self.data_files(name))

    def check(self) -> None:
        """Refuse a folder in which a table's place is taken by something else, or by a newer format."""
        for name in columns.TABLES:
            path = self.path(name)
            if self.version(name) is None:
                if any("/_delta_log/" not in file.path for file in self.files.under(path, literal=True) or ()):
                    reader.refuse_foreign(path, name, [])
            elif is_remote(path):
                rows = self.read(name)
                reader.refuse_foreign(path, name, rows.columns)
                reader.refuse_newer(path, rows.agg(F.max("format_version")).collect()[0][0])
            else:
                reader.dataset(self.folder, name)

    def frame(self, name: str, rows: Sequence[dict[str, Any]]) -> DataFrame:
        return frame(self.engine.spark, pa.Table.from_pylist(list(rows), stored_schema(name)))

    def write(self, name: str, rows: DataFrame | Sequence[dict[str, Any]], run_id: str | None, mode: str) -> int:
        """One commit; gives its version. Rows are stamped with `run_id` and this format, or else keep their stamp."""
        if isinstance(rows, Sequence):
            rows = self.frame(name, rows)
        if run_id:
            rows = rows.withColumns({"run_id": F.lit(run_id), "format_version": F.lit(columns.FORMAT_VERSION)})
        if not (is_remote(self.folder) and self._job_id):
            self._save(name, rows, mode, {})
            return self.version(name) or 0
        before = self.version(name)
        number = 0 if before is None else before + 1
        # Delta skips or refuses this write if another job has meanwhile fenced this one off.
        try:
            self._save(name, rows, mode, {"txnAppId": self._job_id, "txnVersion": str(number)})
        except Exception:  # the other job may also have removed a file that was being written
            if FENCED not in self._transactions(name, number):
                raise
        if (version := self._transactions(name, number).get(number)) is None:
            raise Overtaken(self.folder)
        return version

    def _transactions(self, name: str, since: int) -> dict[int, int]:
        """For each of this job's transaction numbers, the version that holds it."""
        log = self.log(name)
        return {
            transaction["version"]: version
            for version in log.commits
            if version >= since
            for transaction in log.actions(version, "txn")
            if transaction["appId"] == self._job_id
        }

    def _save(self, name: str, rows: DataFrame, mode: str, transaction: dict[str, str]) -> None:
        options = PROPERTIES if self.version(name) is None else {"mergeSchema": "true"}
        if self.engine.name == "sail" and options is not PROPERTIES:
            self._add_new_columns(name)
        writer = conformed(rows, stored_schema(name)).write.format("delta").options(**options, **transaction)
        writer.mode(mode).save(self.engine.address(self.path(name)))

    def _add_new_columns(self, name: str) -> None:
        """For a table of an earlier format. Sail drops them silently from a table of its own, despite `mergeSchema`."""
        table = DeltaTable(self.path(name))
        present = {field.name for field in table.schema().fields}
        if missing := [field for field in columns.TABLES[name] if field.name not in present]:
            table.alter.add_columns(Schema.from_arrow(pa.schema(missing)).fields)

    def restore(self, name: str, version: int | None) -> None:
        """Give a table the rows that it had at a version; at None, no rows."""
        self.write(name, [] if version is None else self.read(name, version), None, "overwrite")

    def abandon_write(self, name: str, job_id: str, version: int | None, files: Sequence[str]) -> int | None:
        """Remove what a dead job had written to a table that had this version and these files. Gives its version.

        At a URL, the job may only be frozen. So an empty commit first uses up its transaction numbers: Delta then
        refuses a write of its that has begun, and skips one that has not.
        """
        kept = set(files)
        if is_remote(self.folder):
            self._save(name, self.frame(name, []), "append", {"txnAppId": job_id, "txnVersion": str(FENCED)})
            log, fence = self.log(name), 0 if version is None else version + 1
            if log.version != fence:  # it has committed after all
                return version
            version, kept = fence, kept | _files_in(log, fence, "add")
        for file in self.data_files(name):
            if file.path.rpartition("/")[2] not in kept:
                self.files.remove(file.path)
        return version


class LocalTables(Tables):
    """The few writes that settle for an interrupted job, without an engine: there is no time to start one."""

    def __init__(self, folder: str) -> None:
        super().__init__(Engine(), folder)

    def write(self, name: str, rows: DataFrame | Sequence[dict[str, Any]], run_id: str | None, mode: str) -> int:
        assert isinstance(rows, Sequence)
        stamp = {"run_id": run_id, "format_version": columns.FORMAT_VERSION}
        stamped = pa.Table.from_pylist([row | stamp for row in rows], stored_schema(name))
        options: dict[str, Any] = (
            {"configuration": PROPERTIES} if self.version(name) is None else {"schema_mode": "merge"}
        )
        write_deltalake(self.path(name), stamped, mode="append" if mode == "append" else "overwrite", **options)
        return self.version(name) or 0

    def restore(self, name: str, version: int | None) -> None:
        if version is None:
            super().restore(name, version)
        else:
            DeltaTable(self.path(name)).restore(version)
