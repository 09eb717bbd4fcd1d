"""spark-submit.sh on a standalone cluster, and tables on an S3 server, all on loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from pyarrow import fs

from folders import files_naming
from platforms import ERASED, QUIET, SUBMIT, assert_lists, bare_workers, conf, environment, program
from processes import SIDETRIP, free_port, listens, started, wait_for
from samples import table, whole
from sidetrip.engine.installation import spark_home

pytestmark = pytest.mark.slow
OUT = "s3a://bucket/out"
PIPED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


@pytest.fixture
def cluster(tmp_path):
    """A master and two workers, whose Python has none of the packages. Gives the address and the workers."""
    port, launcher = free_port(), spark_home() / "bin" / "spark-class"
    own = bare_workers(tmp_path)
    own |= {"SPARK_HOME": str(spark_home()), "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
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
    if shutil.which("weed") is None:
        pytest.skip("needs SeaweedFS")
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


@pytest.fixture
def bucket(s3, city):
    """Gives Arrow's way to a bucket that holds the check-ins, and Spark's settings for it."""
    endpoint, key, secret = s3
    store = fs.S3FileSystem(
        access_key=key, secret_key=secret, endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
    )
    store.create_dir("bucket")
    fs.copy_files(str(city / "checkins.csv"), "bucket/in/checkins.csv", destination_filesystem=store)
    settings = {"endpoint": endpoint, "endpoint.region": "us-east-1", "path.style.access": "true"}
    settings |= {"access.key": key, "secret.key": secret}
    settings["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    return store, {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}


def with_defaults(settings, folder):
    (folder / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return {"SPARK_CONF_DIR": str(folder)}


def test_s3_in_and_out_without_a_credential_in_a_log_or_a_table(run, s3, bucket, city, tmp_path):
    (endpoint, key, secret), (store, settings) = s3, bucket
    submit, own = program(SUBMIT, *conf(settings)), program(*SIDETRIP, **with_defaults(settings, tmp_path))
    variables = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": key, "SECRET_ACCESS_KEY": secret, "REGION": "us-east-1"}
    as_aws_tools = program(*SIDETRIP, **{f"AWS_{name}": value for name, value in variables.items()})
    job = ["run", "s3a://bucket/in", "--output", OUT]
    done = [submit(*job), submit(*job, "-k", "9"), own("erase", OUT, "--user", ERASED)]
    assert not files_naming(downloaded(store, tmp_path / "erased"), ERASED)
    done += [submit("rollback", OUT, "--set", "store.retention_days=0"), submit("status", OUT)]
    done += [own("show", OUT, "--user", "synthetic-user-7"), own("report", OUT)]
    as_aws_tools("report", "s3://bucket/out", "--user", "synthetic-user-7")
    assert b"synthetic-user-7" in store.open_input_stream("bucket/out/report.html").read()
    store.delete_file("bucket/out/report.html")
    assert as_aws_tools("runs", OUT).stdout == as_aws_tools("runs", "s3://bucket/out").stdout
    expected = run(city / "checkins.csv").lists.query("user_id != @ERASED")
    assert_lists(own, OUT, expected, tmp_path)
    assert_lists(as_aws_tools, "s3://bucket/out", expected, tmp_path)
    printed = "".join(one.stdout + one.stderr for one in done)
    assert "could not be removed" not in printed

    copy = downloaded(store, tmp_path / "copy")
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


def test_a_driver_that_froze_until_its_lease_expired_does_not_publish(bucket, tmp_path):
    store, settings = bucket
    variables, job = with_defaults(settings, tmp_path), ["run", "s3a://bucket/in", "--output", OUT]
    own = program(*SIDETRIP, **variables)
    own(*job)

    def is_publishing():
        for file in store.get_file_info(fs.FileSelector("bucket/out/_scratch", allow_not_found=True)):
            with suppress(OSError):
                record = json.loads(store.open_input_stream(f"{file.path}/record.json").read())
                return record.get("writing", [None])[0] == "recommendations"
        return False

    with started([*SIDETRIP, *job, "-k", "3"], env=environment(**variables), **PIPED) as frozen:
        wait_for(is_publishing, pause=0.01)
        os.killpg(frozen.pid, signal.SIGSTOP)
        assert "Waited for another run" in own(*job, "-k", "7").stdout
        os.killpg(frozen.pid, signal.SIGCONT)
        printed = frozen.communicate(timeout=300)[0]
    assert frozen.returncode == 1, printed
    assert "another job took over" in printed
    copy = downloaded(store, tmp_path / "copy")
    assert table(copy, "recommendations")["rank"].max() == 7
    assert table(copy, "runs").sort_values("started").status.tolist() == ["published", "interrupted", "published"]
