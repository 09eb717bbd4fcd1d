"""The only module that knows which engine runs."""

import atexit
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip.engine import jars
from sidetrip.engine.files import Files, HadoopFiles, LocalFiles, is_remote
from sidetrip.engine.parcels import ENVELOPE
from sidetrip.errors import InputError, SidetripError

EngineName = Literal["spark", "sail"]

CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
LOG_SETTINGS = Path(__file__).with_name("log4j2.properties")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
SPARK_SETTINGS = {
    **jars.DELTA_SETTINGS,
    "spark.ui.showConsoleProgress": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "8",
}
LOCAL_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": f"{1536 + 512 * (os.cpu_count() or 1)}m",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.adaptive.enabled": "false",  # every shuffle states its own partition count
    "spark.shuffle.compress": "false",  # parcels are compressed already
}
WIDER = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20)}
STAGE_OPTIONS = {
    "compression": "uncompressed",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled": "false",
    "parquet.block.size": str(16 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "8",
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
        return self._running.enter_context(_sail() if self.name == "sail" else _spark(self._paths))

    @cached_property
    def cores(self) -> int:
        if hasattr(self.spark, "_jsc"):
            return self.spark.sparkContext.defaultParallelism
        return os.cpu_count() or 1

    def files(self, path: str) -> Files:
        if not is_remote(path):
            return LocalFiles()
        if self.name == "sail" or not hasattr(self.spark, "_jsc"):
            raise InputError(f"{path}: a URL needs --engine spark and a session with a JVM; use a mounted path")
        return HadoopFiles(self.spark)

    def address(self, path: str) -> str:
        """A path as the session reads it: a cluster's default file system may not be the local one."""
        local = self.name == "spark" and hasattr(self.spark, "_jsc") and not is_remote(path)
        return f"file:{path}" if local else path

    def literal(self, path: str) -> str:
        """The address of a file whose name must not be read as a glob."""
        if self.name == "sail":
            return Path(path).as_uri()
        return "".join(f"\\{letter}" if letter in "\\*?[]{}" else letter for letter in self.address(path))

    def whole_files(self, paths: Sequence[str]) -> DataFrame:
        """The `path` and `content` of each file."""
        files = self.spark.read.format("binaryFile").load(list(map(self.literal, paths))).select("path", "content")
        # Sail cuts large files into ranges, and then gives the whole file once for each range.
        return files.dropDuplicates(["path"]) if self.name == "sail" else files

    def parquet(self, path: str, columns: pa.Schema) -> DataFrame:
        """Some columns of one file. Neither engine takes nanoseconds by itself: Spark gives them as integers."""

        def readable(type_: pa.DataType) -> pa.DataType:
            if pa.types.is_timestamp(type_) and type_.unit == "ns" and self.name == "spark":
                return pa.int64()
            return WIDER.get(type_, type_)

        stated = pa.schema({field.name: readable(field.type) for field in columns})
        return self.spark.read.schema(from_arrow_schema(stated, prefer_timestamp_ntz=True)).parquet(self.literal(path))

    def delta(self, path: str, version: int | None = None) -> DataFrame:
        if self.name == "sail" and version is not None:  # Sail cannot go back past a checkpoint
            from deltalake import DeltaTable

            table = DeltaTable(path, version)
            files = [self.literal(f"{path}/{uri.rpartition('/')[2]}") for uri in table.file_uris()]
            return self.spark.read.parquet(*files) if files else self.delta(path).limit(0)
        options = {} if version is None else {"versionAsOf": str(version)}
        return self.spark.read.format("delta").options(**options).load(self.address(path))

    @cached_property
    def _temporary(self) -> str:
        """Not a `TemporaryDirectory`: DataFrames that read it may outlive this object."""
        folder = tempfile.mkdtemp(prefix="sidetrip-")
        for register in (self._running.callback, atexit.register):
            register(shutil.rmtree, folder, ignore_errors=True)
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

    def stage(self, parcels: DataFrame, folder: str | None) -> DataFrame:
        """Compute parcels once, for several readers: into a folder, or without one on the executors' own disks."""
        if folder is None and self.name == "spark":
            return parcels.localCheckpoint()
        folder = folder or f"{self._temporary}/{uuid.uuid4().hex}"
        if self.name == "sail":
            options = {"compression": "uncompressed", "dictionary_enabled": "false", "statistics_enabled": "none"}
        else:
            options = STAGE_OPTIONS
        parcels.write.options(**options).partitionBy("kind").mode("overwrite").parquet(self.address(folder))
        return self.spark.read.schema(from_arrow_schema(ENVELOPE)).parquet(self.literal(folder))

    def vacuum(self, path: str, hours: float) -> None:
        """Delete the files of a Delta table that no version of the last `hours` needs."""
        if self.name == "sail":
            from deltalake import DeltaTable

            DeltaTable(path).vacuum(round(hours), dry_run=False, enforce_retention_duration=False, full=True)
            return
        from delta.tables import DeltaTable as SparkTable

        check = "spark.databricks.delta.retentionDurationCheck.enabled"
        before = self.spark.conf.get(check, "true") or "true"
        self.spark.conf.set(check, "false")
        try:
            SparkTable.forPath(self.spark, self.address(path)).vacuum(round(hours))
        finally:
            self.spark.conf.set(check, before)


def _name_of(spark: SparkSession) -> EngineName:
    if hasattr(spark, "_jsc"):
        return "spark"
    # Sail answers `spark.version` as Spark would, and the SQL function with its own version.
    return "spark" if spark.sql("SELECT version()").collect()[0][0].startswith(spark.version) else "sail"


@contextmanager
def _sail() -> Iterator[SparkSession]:
    os.environ.setdefault("RUST_LOG", "off")
    os.environ.setdefault("SAIL_SPARK__SESSION_TIMEOUT_SECS", "86400")  # a run may wait long for another
    try:
        from pysail.spark import SparkConnectServer
    except ImportError:
        raise InputError("--engine sail needs the `sail` extra: pip install '.[sail]'") from None
    from pyspark.sql.connect.session import SparkSession as Remote
    from threadpoolctl import threadpool_limits

    server = SparkConnectServer()
    server.start()
    host, port = server.listening_address or ("", 0)
    spark: Any = Remote.builder.remote(f"sc://{host}:{port}").create()
    mode = {CONNECT_MODE: os.environ[CONNECT_MODE]} if CONNECT_MODE in os.environ else {}
    os.environ[CONNECT_MODE] = "1"  # tells `pyspark.sql.functions` that there is no JVM
    try:
        with threadpool_limits(1):
            yield spark
    finally:
        spark.stop()
        os.environ.pop(CONNECT_MODE, None)
        os.environ.update(mode)
        server.stop()


@contextmanager
def _spark(paths: Sequence[str]) -> Iterator[SparkSession]:
    if active := SparkSession.getActiveSession():
        yield active
        return
    builder = SparkSession.builder.appName("sidetrip")
    if "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ:  # the launcher has set everything
        spark = builder.getOrCreate()
    else:
        if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise InputError("Spark needs Java 17 or later. Install it, or use --engine sail")
        os.environ.update(ONE_THREAD, PYSPARK_PYTHON=sys.executable)
        settings: dict[str, Any] = SPARK_SETTINGS | LOCAL_SETTINGS
        settings["spark.driver.extraClassPath"] = os.pathsep.join(jars.jars_of(jars.packages_for(paths)))
        settings["spark.driver.extraJavaOptions"] = f"-Dlog4j2.configurationFile={LOG_SETTINGS.as_uri()}"
        with _own_stderr():
            spark = builder.config(map=settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def _own_stderr() -> Iterator[None]:
    """A JVM started within writes to a nameless file, which is shown only if it fails to start."""
    with tempfile.TemporaryFile() as log:
        terminal = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            raise SidetripError(
                f"Spark did not start: {error}\n{log.read()[-2000:].decode(errors='replace')}"
            ) from None
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
