"""spark-submit.sh on a standalone cluster, and tables on an S3 server, all on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from pyarrow import fs

from folders import files_naming
from processes import SIDETRIP, free_port, listens, started, wait_for
from samples import ROOT, table, whole
from sidetrip.engine.jars import spark_home

pytestmark = pytest.mark.slow
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PIPED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
ERASED = "synthetic-user-123"
SUBMIT = ROOT / "spark-submit.sh"


def environment(**more):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "SPARK_", "AWS_"))}
    return (
        own
        | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_DRIVER_PYTHON": sys.executable, "AWS_EC2_METADATA_DISABLED": "true"}
        | more
    )


@pytest.fixture
def cluster(tmp_path):
    """A master and two workers, whose Python has none of the packages. Gives the address and the workers."""
    port, launcher = free_port(), spark_home() / "bin" / "spark-class"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    own = environment(SPARK_HOME=str(spark_home()), SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")
    own["PATH"] = f"{tmp_path / 'bare' / 'bin'}:{own['PATH']}"
    with ExitStack() as stack:
        master = [launcher, "org.apache.spark.deploy.master.Master", "-h", "127.0.0.1", "-p", port, "--webui-port", 0]
        stack.enter_context(started(master, env=own, **QUIET))
        wait_for(lambda: listens(port))
        worker = [launcher, "org.apache.spark.deploy.worker.Worker", "-c", 1, "-m", "2g", "--webui-port", 0]
        address = f"spark://127.0.0.1:{port}"
        yield (
            address,
            [stack.enter_context(started([*worker, "-d", tmp_path / n, address], env=own, **QUIET)) for n in "ab"],
        )


def test_a_cluster_gives_the_local_lists_although_an_executor_dies(run, cluster, city, out, tmp_path):
    address, workers = cluster
    options = [city / "checkins.csv", "--friends", city / "friends.csv", "--set", "limits.small_checkins=0"]
    options += ["--set", "ranker.min_positives=100", "--set", "limits.block_work=200000"]
    local = run(*options, to=tmp_path / "local").lists
    with started([SUBMIT, "--master", address, "run", *options, "--output", out], env=environment(), **PIPED) as job:
        printed = "".join(iter(lambda: (line := job.stdout.readline()) * (" index:" not in line), ""))
        executors = [child for child in psutil.Process(workers[0].pid).children() if child.name() == "java"]
        assert executors, printed
        executors[0].kill()
        printed += job.communicate(timeout=600)[0]
    assert job.returncode == 0, printed
    assert whole(table(out, "recommendations")) == whole(local)
    assert len(list(tmp_path.glob("a/app-*/*/stderr"))) == 2  # the worker has started another


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """Gives the endpoint, the access key and the secret."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    key, secret, port = secrets.token_hex(8), secrets.token_hex(16), free_port()
    identity = {
        "name": "test",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (tmp_path / "weed").mkdir()
    command = ["weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path / 'weed'}", "-s3"]
    command += [
        f"-s3.config={tmp_path / 's3.json'}",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    command += [
        f"-{name}.port{kind}={free_port()}" for name in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    ]
    with started([*command, f"-s3.port={port}"], cwd=tmp_path, **QUIET):
        wait_for(lambda: listens(port))
        yield f"http://127.0.0.1:{port}", key, secret


def downloaded(store, copy):
    for file in store.get_file_info(fs.FileSelector("bucket/out", recursive=True)):
        if file.is_file:
            (target := copy / Path(file.path).relative_to("bucket/out")).parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(store.open_input_stream(file.path, compression=None).read())
    return copy


@pytest.mark.skipif(shutil.which("weed") is None, reason="needs SeaweedFS")
def test_s3_in_and_out_without_a_credential_in_a_log_or_a_table(run, s3, city, tmp_path):
    endpoint, key, secret = s3
    store = fs.S3FileSystem(
        access_key=key, secret_key=secret, endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
    )
    store.create_dir("bucket")
    fs.copy_files(str(city / "checkins.csv"), "bucket/in/checkins.csv", destination_filesystem=store)
    settings = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "access.key": key,
        "secret.key": secret,
    }
    settings["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    submit = [
        SUBMIT,
        *(word for name, value in settings.items() for word in ("--conf", f"spark.hadoop.fs.s3a.{name}={value}")),
    ]
    job = ["run", "s3a://bucket/in", "--output", "s3a://bucket/out"]
    printed = ""
    (tmp_path / "spark-defaults.conf").write_text(
        "".join(f"spark.hadoop.fs.s3a.{name} {value}\n" for name, value in settings.items())
    )
    commands = [
        ([*submit, *job], {}),
        ([*submit, *job, "-k", "9"], {}),
        ([*SIDETRIP, "erase", "s3a://bucket/out", "--user", ERASED], {"SPARK_CONF_DIR": str(tmp_path)}),
        ([*submit, "rollback", "s3a://bucket/out", "--set", "store.retention_days=0"], {}),
    ]
    for command, variables in commands:
        done = subprocess.run(command, env=environment(**variables), text=True, timeout=600, **PIPED)
        assert done.returncode == 0, done.stdout
        printed += done.stdout
        if "erase" in command:
            assert not files_naming(downloaded(store, tmp_path / "erased"), ERASED)
    assert "could not be removed" not in printed

    copy = downloaded(store, tmp_path / "copy")
    assert whole(table(copy, "recommendations")) == whole(run(city / "checkins.csv").lists.query("user_id != @ERASED"))
    assert sorted(folder.name for folder in copy.iterdir()) == [
        "exclusions",
        "metrics",
        "pois",
        "recommendations",
        "rejected",
        "runs",
        "similar",
    ]
    printed += "".join(table(copy, folder.name).to_csv() for folder in copy.iterdir())
    printed += "".join(path.read_text() for path in copy.rglob("*.json"))
    assert key not in printed
    assert secret not in printed
