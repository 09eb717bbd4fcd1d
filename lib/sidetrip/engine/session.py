"""What differs between the engines, behind one class."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
from deltalake import DeltaTable
from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip.engine import parcel, temporary
from sidetrip.engine.delta_log import Log
from sidetrip.engine.files import File, Files, LocalFiles, ParcelFiles, is_remote
from sidetrip.engine.installation import is_local, minor_of, refuse_old
from sidetrip.engine.launch import start_sail, start_spark
from sidetrip.errors import InputError, SidetripError

EngineName = Literal["spark", "sail"]

WIDER = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20)}
PIECES_PER_TASK = 5
VOLUMES = "/Volumes/"
"""On Databricks, Spark and Python reach these paths by one name."""
STAGE_OPTIONS = {
    "spark": {
        "compression": "uncompressed",
        "parquet.enable.dictionary": "false",
        "parquet.column.statistics.enabled": "false",
        "parquet.block.size": str(16 << 20),
        "parquet.page.size.row.check.min": "1",
    },
    "sail": {
        "compression": "uncompressed",
        "dictionary_enabled": "false",
        "statistics_enabled": "none",
        "max_row_group_size": "16384",
    },
}


class Engine:
    """A session, started at its first use so that bad input can be refused before Spark starts."""

    def __init__(self, name: EngineName = "spark", paths: Sequence[str] = (), spark: SparkSession | None = None):
        self._paths, self._given = paths, spark
        self._running = ExitStack()
        self.name: EngineName = name if spark is None else _name_of(spark)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._running.close()

    @cached_property
    def spark(self) -> SparkSession:
        if self._given is not None:
            return self._given
        temporary.sweep()
        if self.name == "sail":
            return self._running.enter_context(start_sail())
        session = self._running.enter_context(start_spark(self._paths))
        self.name = _name_of(session)  # a session that was running already may be of either engine
        return session

    @cached_property
    def cores(self) -> int:
        if hasattr(self.spark, "_jsc"):
            return self.spark.sparkContext.defaultParallelism
        return os.cpu_count() or 1

    @property
    def _is_local(self) -> bool:
        """Whether Spark runs in one process, where there is no executor to lose."""
        return hasattr(self.spark, "_jsc") and is_local(str(self.spark.sparkContext.master))

    @property
    def _sends_files(self) -> bool:
        """Whether executors may lack the driver's own files."""
        return self.name == "spark" and not self._is_local

    def files(self, path: str) -> Files:
        if not is_remote(path):
            return LocalFiles()
        if self.name == "sail" or not hasattr(self.spark, "_jsc"):
            raise InputError(f"{path}: a URL needs --engine spark and a session with a JVM; use a mounted path")
        from sidetrip.engine.hadoop import HadoopFiles

        return HadoopFiles(self.spark)

    def input_files(self, path: str) -> Files:
        came_with_job = parcel.has_arrived() and not is_remote(path) and ParcelFiles().under(path)
        return ParcelFiles() if came_with_job else self.files(path)

    def refuse_unshared(self, file: str) -> None:
        """A Connect server, or a cluster's file system, may have another folder at the path of a local file."""
        if is_remote(file) or not self._sends_files:
            return
        try:
            self.spark.read.format("binaryFile").load(self.literal(file)).select("content").collect()
        except Exception as error:
            if not (isinstance(error, AnalysisException) or "FILE_NOT_EXIST" in str(error)):
                raise
            raise InputError(
                f"Spark does not find {file}, which this process has just written: the output must be a folder that "
                "both have mounted at one path, or a URL"
            ) from None

    def address(self, path: str) -> str:
        """A path as the session reads it: a cluster's default file system may not be the local one."""
        return path if self.name == "sail" or is_remote(path) or path.startswith(VOLUMES) else f"file:{path}"

    def literal(self, path: str) -> str:
        """The address of a file whose name must not be read as a glob."""
        if self.name == "sail":
            return Path(path).as_uri()
        return "".join(f"\\{letter}" if letter in "\\*?[]{}" else letter for letter in self.address(path))

    def whole_files(self, found: Sequence[File]) -> DataFrame:
        """The `path` and `content` of each file. The driver sends small local ones, which executors may not reach."""
        paths = [file.path for file in found]
        is_small = sum(file.size for file in found) <= parcel.MAX_BYTES
        if self._sends_files and is_small and not any(map(is_remote, paths)):
            contents = [self.input_files(file.path).read(file.path, file.size) for file in found]
            return self.spark.createDataFrame(pa.table({"path": paths, "content": contents}))
        files = self.spark.read.format("binaryFile").load(list(map(self.literal, paths))).select("path", "content")
        # Sail cuts large files into ranges, and then gives the whole file once for each range.
        return files.dropDuplicates(["path"]) if self.name == "sail" else files

    def numbers(self, count: int) -> DataFrame:
        """The `id` of each of some pieces of work. Sail runs all partitions at once, so it gets one for each core."""
        waves = 1 if self.name == "sail" else -(-count // (PIECES_PER_TASK * self.cores))
        return self.spark.range(0, count, 1, min(count, waves * self.cores))

    def lines(self, paths: Sequence[str]) -> DataFrame:
        """Each line's `value`, whether it is `in_first_split` of its file, and the file's path. Not on Sail."""
        lines = self.spark.read.text(list(map(self.literal, paths)))
        return lines.selectExpr("value", "_metadata.file_block_start = 0 AS in_first_split", "_metadata.file_path")

    def parquet(self, paths: Sequence[str], columns: pa.Schema) -> DataFrame:
        """Some columns, with nanoseconds as integers, and last the file's path. Not on Sail."""

        def readable(type_: pa.DataType) -> pa.DataType:
            return pa.int64() if pa.types.is_timestamp(type_) and type_.unit == "ns" else WIDER.get(type_, type_)

        stated = pa.schema({field.name: readable(field.type) for field in columns})
        reader = self.spark.read.schema(from_arrow_schema(stated, prefer_timestamp_ntz=True))
        return reader.parquet(*map(self.literal, paths)).select("*", "_metadata.file_path")

    def delta(self, path: str, version: int | None = None) -> DataFrame:
        if self.name == "sail" and version is not None:  # Sail cannot go back past a checkpoint
            with Log(LocalFiles(), path).opened(version) as table:
                files = [self.literal(f"{path}/{uri.rpartition('/')[2]}") for uri in table.file_uris()]
            return self.spark.read.parquet(*files) if files else self.delta(path).limit(0)
        options = {} if version is None else {"versionAsOf": str(version)}
        return self.spark.read.format("delta").options(**options).load(self.address(path))

    @cached_property
    def _temporary(self) -> str:
        folder = temporary.private_folder()
        self._running.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def until_closed(self, rows: DataFrame) -> DataFrame:
        """Rows that fail once their staged data are gone. Sail would read the missing folder as an empty one."""
        if self.name != "sail":
            return rows
        folder = self._temporary

        def check(_: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if not os.path.isdir(folder):
                raise SidetripError("this result was read after `close`")
            yield from ()

        return rows.unionByName(self.spark.range(1).mapInArrow(check, rows.schema))

    def stage(self, rows: DataFrame, folder: str | None) -> DataFrame:
        """Compute rows once, for several readers: into a folder, where they outlive an executor, or on its own disk."""
        if self.name == "spark" and (folder is None or self._is_local):
            staged = rows.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)
            self._running.callback(_release, staged)
            return staged
        folder = folder or f"{self._temporary}/{uuid.uuid4().hex}"
        rows.write.options(**STAGE_OPTIONS[self.name]).mode("overwrite").parquet(self.address(folder))
        return self.spark.read.schema(rows.schema).parquet(self.literal(folder))

    def vacuum(self, path: str, hours: float) -> None:
        """Delete the files of a Delta table that no version of the last `hours` needs."""
        if self.name == "sail":
            DeltaTable(path).vacuum(round(hours), dry_run=False, enforce_retention_duration=False, full=True)
            return
        # The first refuses a period under 7 days; with the second, Delta takes the table's own period in its place.
        guards = [
            f"spark.databricks.delta.{name}.enabled"
            for name in ("retentionDurationCheck", "vacuum.retentionWindowIgnore")
        ]
        before = {guard: self.spark.conf.get(guard, "true") or "true" for guard in guards}
        try:
            for guard in guards:
                self.spark.conf.set(guard, "false")
            self.spark.sql(f"VACUUM {sql_name(self.address(path))} RETAIN {round(hours)} HOURS").collect()
        finally:
            for guard, value in before.items():
                self.spark.conf.set(guard, value)


def sql_name(address: str) -> str:
    """A Delta table's address as a name in SQL."""
    return f"delta.`{address.replace('`', '``')}`"


def _release(checkpoint: DataFrame) -> None:
    """Drop the blocks of a local checkpoint, which `unpersist` does not reach."""
    plan: Any = checkpoint
    with suppress(Exception):  # the session may have stopped, and then they are gone
        if hasattr(plan, "_jdf"):
            plan._jdf.queryExecution().analyzed().rdd().unpersist(True)
        else:
            plan._plan.__del__()


def _name_of(spark: SparkSession) -> EngineName:
    refuse_old(spark.version, "this session")
    if hasattr(spark, "_jsc"):
        return "spark"
    # Sail answers `spark.version` as Spark would, and the SQL function with its own version. Vendors add suffixes.
    own_version = spark.sql("SELECT version()").collect()[0][0]
    return "spark" if minor_of(own_version) == minor_of(spark.version) else "sail"
