"""The command that spark-submit.sh builds, the Spark that it chooses, and what a scheduler can ask afterwards."""

import os
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import sidetrip
from platforms import SUBMIT, program
from processes import SIDETRIP, started
from samples import ROOT, random_checkins, saved, table
from sidetrip.cli.submit import command_for
from sidetrip.engine import parcel, shipping, temporary
from sidetrip.engine.session import Engine

RUN = ["run", "rows.csv", "--output", "out"]
OWN_PYTHON = ["--conf", "spark.pyspark.python=/opt/python"]


@pytest.fixture(autouse=True)
def no_python_named(monkeypatch):
    """A local session of an earlier test has named this one."""
    monkeypatch.delenv("PYSPARK_PYTHON", raising=False)


def settings_of(*words):
    command = command_for(ROOT / "jobs", list(map(str, words)))
    return dict(value.split("=", 1) for option, value in pairwise(command) if option == "--conf")


def spark_of(version, folder):
    (folder / "jars").mkdir()
    (folder / "jars" / f"spark-core_2.13-{version}.jar").touch()
    return str(folder)


def test_submit_adds_to_the_users_options(tmp_path):
    (tmp_path / "spark.conf").write_text("spark.sql.extensions my.Extension\nspark.pyspark.python=/opt/python\n")
    own = ["--master", "yarn", "--packages=my:jar:1", "--py-files", "own.zip", "--name", "run", "--verbose"]
    own += ["--properties-file", str(tmp_path / "spark.conf"), "--conf", "spark.databricks.delta.snapshotPartitions=9"]
    command = command_for(tmp_path, [*own, "evaluate", "s3a://bucket/rows", "--output", "out"])
    text = " ".join(command)
    assert command[-4:] == [str(tmp_path / "evaluate.py"), "s3a://bucket/rows", "--output", "out"]
    assert "--master yarn --name run --verbose" in text
    assert "spark.jars.packages=my:jar:1,io.delta:delta-spark" in text
    assert ",org.apache.hadoop:hadoop-aws:" in text
    assert "spark.submit.pyFiles=own.zip," in text
    assert "spark.sql.extensions=my.Extension,io.delta" in text
    assert text.count("snapshotPartitions") == 1
    assert "archives" not in text


@pytest.mark.parametrize(
    ("variable", "options", "is_local"),
    [
        ("", [], True),
        ("yarn", [], False),
        ("yarn", ["--master", "local[2]"], True),
        ("local", ["--master", "local-cluster[2,1,2048]"], False),
    ],
)
def test_one_master_decides_what_is_shipped_and_tuned(monkeypatch, variable, options, is_local):
    monkeypatch.setenv("MASTER", variable)
    settings = settings_of(*options, *OWN_PYTHON, *RUN)
    assert ("spark.sql.adaptive.enabled" in settings) == ("spark.submit.pyFiles" not in settings) == is_local


def test_a_view_stays_on_this_machine():
    settings = settings_of("--master", "yarn", "--deploy-mode", "cluster", "status", "s3a://bucket/out")
    assert (settings["spark.master"], settings["spark.submit.deployMode"]) == ("local[1]", "client")
    assert "hadoop-aws" in settings["spark.jars.packages"]


def test_delta_is_that_of_the_spark_that_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_HOME", spark_of("4.0.2-amzn-0", tmp_path))
    assert settings_of(*RUN)["spark.jars.packages"].startswith("io.delta:delta-spark_4.0_2.13:")


@pytest.mark.parametrize("start", [[SUBMIT], SIDETRIP], ids=["spark-submit.sh", "sidetrip"])
def test_spark_3_is_refused(start, city, out, tmp_path):
    job = program(*start, SPARK_HOME=spark_of("3.5.6", tmp_path))
    assert "is Spark 3.5.6, and Sidetrip needs Spark 4" in job("run", city / "checkins.csv", "-o", out, status=2).stderr


def test_a_mistake_is_refused_before_the_job_is_submitted():
    job = program(SUBMIT, "--master", "yarn", "--deploy-mode", "cluster")
    assert "unknown setting kk" in job(*RUN, "--set", "kk=1", status=2).stderr
    assert "--outptu" in job(*RUN, "--outptu", "x", status=2).stderr


def test_a_driver_elsewhere_reads_the_local_inputs_by_their_own_names(tmp_path, monkeypatch):
    home, node = tmp_path / "home", tmp_path / "node"
    saved(random_checkins(), home / "days" / "rows.csv")
    (home / "gone.txt").write_text("u1")
    (home / "closed.txt").write_text("p0")
    (home / "job.toml").write_text('k = 3\nexclude.users = "~/gone.txt"')
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    job = ["run", "days/*.csv", "--output", "out", "--config=job.toml", "--exclude-pois", "closed.txt"]
    command = command_for(ROOT / "jobs", ["--master", "yarn", "--deploy-mode", "cluster", *OWN_PYTHON, *job])
    archive = urlsplit(next(word for word in command if "dist.archives" in word).partition("=")[2])
    with tarfile.open(archive.path) as packed:
        packed.extractall(node / archive.fragment, filter="data")
    for file in (home / name for name in ("days/rows.csv", "gone.txt", "closed.txt", "job.toml")):
        file.unlink()

    monkeypatch.chdir(node)
    monkeypatch.setenv("HOME", str(node))
    monkeypatch.setattr(Engine, "_sends_files", True)
    arguments = command[command.index(str(ROOT / "jobs" / "run.py")) + 1 :]
    assert sidetrip.call(["run", *arguments, "--engine", "sail"]) == 0
    lists = table(home / "out", "recommendations")
    assert (lists["rank"].max(), "u1" in set(lists.user_id), "p0" in set(lists.poi_id)) == (3, False, False)
    assert table(home / "out", "runs").input.tolist() == [f"{home}/days/*.csv"]


def test_a_large_input_is_not_sent(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parcel, "MAX_BYTES", 100)
    rows = saved(random_checkins(), tmp_path / "rows.csv")
    settings = settings_of("--master", "yarn", "--deploy-mode", "cluster", *OWN_PYTHON, "run", rows, "-o", "out")
    with tarfile.open(urlsplit(settings["spark.yarn.dist.archives"]).path) as packed:
        assert packed.getnames() == [parcel.ORIGIN]
    assert "is not sent" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("job", "extras"),
    [(RUN, []), ([*RUN, "--filter", "novel"], ["novel"]), (["tune", *RUN[1:]], ["tune"])],
)
def test_large_extras_go_only_with_a_job_that_uses_them(monkeypatch, job, extras):
    monkeypatch.setattr(shipping, "environment", lambda _, extras: Path("/", *extras, "packages.tar"))
    archives = settings_of("--master", "yarn", "--deploy-mode", "cluster", *job)["spark.yarn.dist.archives"]
    assert archives.startswith(Path("/", *extras, "packages.tar").as_uri())


def test_a_package_is_shipped_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(shipping, "EXECUTOR_PACKAGES", ("numpy",))
    with tarfile.open(shipping.environment(with_driver=False)) as packed:
        assert set(packed.getnames()) >= {str(file) for file in distribution("numpy").files if "tests" in file.parts}


def test_the_checkouts_environment_is_used_whichever_is_active(tmp_path):
    (tmp_path / "spark-submit.sh").write_bytes(SUBMIT.read_bytes())
    (tmp_path / "lib").symlink_to(ROOT / "lib")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    job = program("bash", tmp_path / "spark-submit.sh", PYSPARK_DRIVER_PYTHON="", VIRTUAL_ENV="/airflow")
    assert "--as-of" in job("run", "--help").stdout


def test_status_exits_as_the_run_did(run, cli, out, tmp_path):
    rows = saved(random_checkins(users=40, pois=60, rows=1200), tmp_path / "rows.csv")
    assert "no such run" in cli("status", out, status=1).err
    run(rows, "--as-of", "2024-03-20")
    assert "was published" in cli("status", out, "--since", "2024-01-01T00:00:00Z").out
    run(rows, "--as-of", "2024-03-19", status=3)
    assert "ended as held" in cli("status", out, status=3).err
    run(rows, "--as-of", "2024-03-21", "--set", "input.columns.name=nothing", "--force", status=2)
    cli("status", out, "--as-of", "2024-03-20")
    cli("status", out, "--as-of", "2024-03-19", status=3)
    cli("status", out, "--as-of", "2024-03-22", status=1)
    cli("status", out, "--since", "2999-01-01", status=1)


def test_a_call_from_a_thread_leaves_the_session_running(jvm, out, tmp_path):
    with ThreadPoolExecutor() as pool:
        rows = saved(random_checkins(), tmp_path / "rows.csv")
        assert pool.submit(sidetrip.call, ["run", rows, "-o", out, "--model", "popularity"]).result() == 0
    assert jvm.range(3).count() == 3


def test_only_the_temporary_folders_of_dead_jobs_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = "from sidetrip.engine.temporary import private_folder; print(private_folder(), flush=True); input()"
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    (checkout := tmp_path / "sidetrip-main").mkdir()
    with started([sys.executable, "-c", code], **options) as job:
        folder = Path(job.stdout.readline().strip())
        temporary.sweep()
        assert folder.exists()
    with sidetrip.session("sail"):
        assert list(tmp_path.iterdir()) == [checkout]
