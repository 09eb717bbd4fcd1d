"""Servers on loopback, and the nights that every platform must get through."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from processes import free_port, listens, started, wait_for
from samples import ROOT, whole
from sidetrip.engine import jars
from sidetrip.engine.installation import spark_home, version_of
from sidetrip.engine.launch import SPARK_SETTINGS

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SUBMIT = ROOT / "spark-submit.sh"
NIGHTS = ("2025-12-30", "2025-12-31")
ERASED = "synthetic-user-123"
MINI_CLUSTER_NEEDS = (
    "org.junit.jupiter:junit-jupiter-api:5.14.2",
    "org.mockito:mockito-core:5.14.2",
    "org.bouncycastle:bcpkix-jdk18on:1.82",
)


def environment(**more):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "SPARK_", "AWS_"))}
    own |= {"SPARK_LOCAL_IP": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true"}
    own |= {"PYSPARK_DRIVER_PYTHON": sys.executable, "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    return own | {name: str(value) for name, value in more.items()}


def bare_workers(folder):
    """The environment of a node whose Python has none of the packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    own = environment(PATH=f"{folder / 'bare' / 'bin'}:{os.environ['PATH']}")
    return {name: value for name, value in own.items() if name not in ("PYTHONPATH", "PYSPARK_DRIVER_PYTHON")}


def conf(settings):
    return [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]


def program(*start, cwd=None, **variables):
    """Gives a function that runs the program with more arguments, and checks its exit status."""

    def call(*arguments, status=0):
        command = list(map(str, [*start, *arguments]))
        done = subprocess.run(command, env=environment(**variables), cwd=cwd, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr[-6000:]
        return done

    return call


@contextmanager
def connect_server(folder, settings=None):
    """Spark Connect on a JVM. Gives its address."""
    port = free_port()
    own = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    own |= {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": 2, "spark.local.dir": folder}
    command = [spark_home() / "bin" / "spark-submit", "--master", "local[2]"]
    command += ["--driver-class-path", os.pathsep.join(jars.jars_of(jars.packages_for([])))]
    command += conf(SPARK_SETTINGS | own | (settings or {}))
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with started(command, env=environment(PYSPARK_PYTHON=sys.executable), cwd=folder, **QUIET):
        wait_for(lambda: listens(port))
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def mini_cluster(folder):
    """HDFS, and YARN with one node that has only Python and Java. Gives the HADOOP_CONF_DIR."""
    packages = [f"org.apache.hadoop:hadoop-client-minicluster:{version_of('hadoop-client-api')}", *MINI_CLUSTER_NEEDS]
    class_path = os.pathsep.join([f"{spark_home()}/jars/*", *jars.jars_of(packages)])
    java = Path(shutil.which("java")).resolve()
    command = [java, "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", class_path]
    command += [f"-Djava.io.tmpdir={folder}", ROOT / "tests" / "MiniCluster.java", folder]
    own = bare_workers(folder) | {"JAVA_HOME": str(java.parent.parent)}
    log = folder / "cluster.log"
    with log.open("w") as file, started(command, env=own, cwd=folder, stdout=file, stderr=file) as cluster:
        wait_for(lambda: (folder / "conf").exists() or cluster.poll() is not None)
        assert cluster.poll() is None, log.read_text()[-4000:]
        yield folder / "conf"


def exported(view, out, file):
    view("export", out, "--to", file)
    return pd.read_parquet(file)


def two_nights_and_a_rollback(job, view, checkins, out, *options):
    """`job` and `view` run commands. Gives the rows of `runs`."""
    for night in NIGHTS:
        job("run", checkins, "--output", out, "--as-of", night, *options)
    job("rollback", out)
    runs = json.loads(view("runs", out, "--json").stdout)
    assert [(run["kind"], run["status"], run["current"]) for run in runs] == [
        ("run", "published", True),
        ("run", "published", False),
        ("rollback", "published", False),
    ]
    assert "could not be removed" not in str([run["notes"] for run in runs])
    return runs


def assert_lists(view, out, expected, folder):
    assert whole(exported(view, out, folder / "lists.parquet")) == whole(expected)
