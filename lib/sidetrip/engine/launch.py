"""Start and stop a session of each engine."""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from sidetrip.engine import installation, jars
from sidetrip.engine.temporary import private_folder
from sidetrip.errors import InputError, SidetripError

CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
LOG_SETTINGS = Path(__file__).absolute().with_name("log4j2.properties")
LOG_OPTION = f"-Dlog4j2.configurationFile={LOG_SETTINGS.as_uri()}"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
SPARK_SETTINGS = {
    **jars.DELTA_SETTINGS,
    "spark.ui.showConsoleProgress": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "8",
}
LOCAL_JVM_OPTIONS = (
    *("-XX:+UseParallelGC", "-Xms1g", "-XX:MetaspaceSize=512m"),  # growing to these would take ten full collections
    *("-Darrow.enable_unsafe_memory_access=true", "-Darrow.enable_null_check_for_get=false"),
    # The optimising compiler shares the cores with the tasks, so it is kept for the code that is hottest.
    *("-XX:Tier4InvocationThreshold=100000", "-XX:Tier4MinInvocationThreshold=12000"),
    *("-XX:Tier4CompileThreshold=300000", "-XX:Tier4BackEdgeThreshold=800000"),
)
LOCAL_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": f"{1536 + 512 * (os.cpu_count() or 1)}m",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.adaptive.enabled": "false",  # the large shuffles state their own partition counts
    "spark.sql.autoBroadcastJoinThreshold": "-1",  # and the joins their own ways
    "spark.sql.codegen.wholeStage": "false",  # a job is many short stages, and compiling each does not pay
    "spark.shuffle.compress": "false",  # on one machine it costs more than it saves
}


@contextmanager
def start_sail() -> Iterator[SparkSession]:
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


def _context() -> Any:
    """This process's Spark context, if it has one. A pyspark that is only a Connect client has no such class."""
    return pyspark.SparkContext._active_spark_context if hasattr(pyspark, "SparkContext") else None


def running_session() -> SparkSession | None:
    """That of this thread, or else of any other."""
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    return SparkSession.builder.getOrCreate() if _context() else None


def _s3_settings() -> dict[str, str]:
    """Hadoop takes credentials from the variables of the AWS tools, but not the server that they are for."""
    if not (endpoint := os.environ.get("AWS_ENDPOINT_URL")):
        return {}
    region = os.environ.get("AWS_REGION", "us-east-1")
    settings = {"endpoint": endpoint, "endpoint.region": region, "path.style.access": "true"}
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}


def _local_settings(paths: Sequence[str]) -> dict[str, Any]:
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or later. Install it, or use --engine sail")
    version = installation.spark_version()
    if installation.minor_of(version) != installation.minor_of(pyspark.__version__):
        raise InputError(
            f"SPARK_HOME is Spark {version}, but this program has imported pyspark {pyspark.__version__}: "
            "unset SPARK_HOME, or start the program with its spark-submit"
        )
    defaults = installation.settings_in([installation.defaults_file()])
    class_path = [*jars.jars_of(jars.packages_for(paths)), defaults.get("spark.driver.extraClassPath")]
    master = installation.master_or_default(defaults.get("spark.master"))
    return {
        **SPARK_SETTINGS,
        **LOCAL_SETTINGS,
        **{key: value for key, value in _s3_settings().items() if key not in defaults},
        # The defaults on a cluster's gateway name the cluster, but hold the settings of its storage too.
        "spark.master": master if installation.is_local(master) else "local[*]",
        "spark.submit.deployMode": "client",
        "spark.driver.extraClassPath": os.pathsep.join(filter(None, class_path)),
        "spark.driver.extraJavaOptions": " ".join([*LOCAL_JVM_OPTIONS, LOG_OPTION]),
        "spark.local.dir": private_folder(),  # shuffled and staged check-ins go here
    }


@contextmanager
def start_spark(paths: Sequence[str]) -> Iterator[SparkSession]:
    if running := running_session():
        yield running
        return
    builder = SparkSession.builder.appName("sidetrip")
    on_interrupt = signal.getsignal(signal.SIGINT)
    if not ends_with_process():  # the launcher has set everything
        spark = builder.getOrCreate()
    else:
        settings = _local_settings(paths)
        os.environ.update(ONE_THREAD, PYSPARK_PYTHON=sys.executable)
        with _own_stderr():
            spark = builder.config(map=settings).getOrCreate()
    if on_interrupt not in (signal.default_int_handler, signal.getsignal(signal.SIGINT), None):
        signal.signal(signal.SIGINT, on_interrupt)  # Spark has replaced the program's own handler
    try:
        yield spark
    finally:
        spark.stop()


def ends_with_process() -> bool:
    """Whether the engine is this process's own, and not a launcher's or a server's."""
    return not ("PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ)


def jvm_process_id() -> int | None:
    """Of the JVM that this process has started, if any."""
    process = getattr(pyspark.SparkContext._gateway, "proc", None)
    return process.pid if process else None


def cancel_tasks() -> None:
    """Those of a session that Sidetrip has started. Another session may have other people's work."""
    context = _context()
    if context and context.appName == "sidetrip":
        context.cancelAllJobs()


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
