"""spark-submit.sh on Hadoop's mini cluster: a real YARN and HDFS, whose node has only Python and Java."""

import json
import shutil

import pandas as pd
import pytest
from deltalake import write_deltalake

from folders import files_naming
from platforms import ERASED, NIGHTS, SUBMIT, assert_lists, conf, mini_cluster, program, two_nights_and_a_rollback
from processes import SIDETRIP
from sidetrip.engine.installation import spark_home

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory):
    with mini_cluster(tmp_path_factory.mktemp("hadoop")) as settings:
        yield {"HADOOP_CONF_DIR": settings}


@pytest.fixture
def hdfs(hadoop):
    """Hadoop's file system shell."""
    return program("java", "-cp", f"{hadoop['HADOOP_CONF_DIR']}:{spark_home()}/jars/*", "org.apache.hadoop.fs.FsShell")


def on_yarn(mode, hadoop, folder):
    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.yarn.jars": f"local:{spark_home()}/jars/*",
    }
    options = ["--master", "yarn", "--deploy-mode", mode, "--num-executors", 1, "--executor-cores", 2]
    return program(SUBMIT, *options, *conf(settings), cwd=folder, **hadoop)


def test_client_mode_from_a_delta_table_and_every_command_on_hdfs(hadoop, hdfs, run, city, tmp_path):
    write_deltalake(tmp_path / "checkins", pd.read_csv(city / "checkins.csv"))
    hdfs("-put", tmp_path / "checkins", "/checkins")
    job, view, out = on_yarn("client", hadoop, tmp_path), program(*SIDETRIP, **hadoop), "hdfs:///client"
    options = ["--friends", city / "friends.csv", "--set", "ranker.min_positives=100"]
    two_nights_and_a_rollback(job, view, "hdfs:///checkins", out, *options)

    view("erase", out, "--user", ERASED)
    hdfs("-get", out, tmp_path / "copy")
    assert not files_naming(tmp_path / "copy", ERASED)
    assert not (tmp_path / "copy" / "_scratch").exists()
    local = run(city / "checkins.csv", "--as-of", NIGHTS[0], *options).lists
    assert_lists(view, out, local.query("user_id != @ERASED"), tmp_path)
    assert view("show", out, "--user", "synthetic-user-7").stdout.count("synthetic-poi-") == 10
    view("report", out, "--user", "synthetic-user-7")
    assert "synthetic-user-7" in hdfs("-cat", f"{out}/report.html").stdout


def test_cluster_mode_with_local_files_and_a_held_run(hadoop, hdfs, run, city, tmp_path):
    hdfs("-put", city / "checkins.csv", "/checkins.csv")
    shutil.copy(city / "friends.csv", tmp_path)
    (tmp_path / "gone.txt").write_text(ERASED)
    dismissed = run(city / "checkins.csv", "--as-of", NIGHTS[0]).lists.query("rank == 1")[["user_id", "poi_id"]]
    dismissed.assign(action="dismissed", timestamp=NIGHTS[0]).to_csv(tmp_path / "feedback.csv", index=False)
    (tmp_path / "job.toml").write_text('k = 7\nranker.min_positives = 100\ninput.friends = "friends.csv"')
    job, out = on_yarn("cluster", hadoop, tmp_path), "hdfs:///cluster"
    options = ["--config", "job.toml", "--exclude-users", "gone.txt", "--feedback", "feedback.csv"]
    two_nights_and_a_rollback(job, job, "hdfs:///checkins.csv", out, *options)

    local = program(*SIDETRIP, cwd=tmp_path)
    local("run", city / "checkins.csv", "-o", "local", "--as-of", NIGHTS[0], "--engine", "sail", *options)
    local("export", "local", "--to", "local.parquet")
    expected = pd.read_parquet(tmp_path / "local.parquet")
    assert expected.merge(dismissed).empty
    assert_lists(job, out, expected, tmp_path)

    job("run", "hdfs:///checkins.csv", "--output", out, "--as-of", "2025-12-01", status=1)
    assert "ended as held" in job("status", out, "--as-of", "2025-12-01", status=3).stdout
    assert len(json.loads(job("runs", out, "--json").stdout)) == 4  # YARN has not tried again
