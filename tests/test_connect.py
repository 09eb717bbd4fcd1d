"""The job as a client of a Spark Connect server on a JVM."""

import sys
from types import SimpleNamespace

import pytest
from deltalake import DeltaTable

from folders import files_naming
from platforms import ERASED, NIGHTS, assert_lists, connect_server, program, two_nights_and_a_rollback
from processes import SIDETRIP
from samples import random_checkins, saved, table, whole
from sidetrip import InputError
from sidetrip.engine.session import Engine

VECTORS_BY_DEFAULT = {"spark.databricks.delta.properties.defaults.enableDeletionVectors": "true"}
AS_THE_FIRST_RELEASE_WROTE = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
rows = spark.read.format("delta").load(sys.argv[1]).coalesce(1)
rows.mapInArrow(lambda batches: batches, rows.schema).write.format("delta").save(sys.argv[2])
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with connect_server(tmp_path_factory.mktemp("server"), VECTORS_BY_DEFAULT) as address:
        yield address


def test_other_readers_open_what_the_server_writes_and_old_versions_go(server, run, out, tmp_path):
    rows, job = saved(random_checkins(), tmp_path / "rows.csv"), program(*SIDETRIP, SPARK_REMOTE=server)
    job("run", rows, "--output", out, "--model", "popularity")
    first = set(out.glob("recommendations/*.parquet"))
    job("run", rows, "--output", out, "--set", "store.retention_days=0")
    assert first
    assert not any(file.exists() for file in first)
    for folder in out.iterdir():
        assert DeltaTable(folder).to_pyarrow_dataset().to_table().column_names[-1] == "format_version"
    assert table(out, "runs").sort_values("started").engine.tolist() == ["spark", "spark"]
    assert whole(table(out, "recommendations")) == whole(run(rows, to=tmp_path / "local").lists)


@pytest.mark.slow
def test_two_nights_a_rollback_and_an_erasure(server, run, city, out, tmp_path):
    job, view = program(*SIDETRIP, SPARK_REMOTE=server), program(*SIDETRIP)
    two_nights_and_a_rollback(job, view, city / "checkins.csv", out)
    job("erase", out, "--user", ERASED)
    assert not files_naming(out, ERASED)
    local = run(city / "checkins.csv", "--as-of", NIGHTS[0], to=tmp_path / "local").lists
    assert_lists(view, out, local.query("user_id != @ERASED"), tmp_path)
    assert view("show", out, "--user", "synthetic-user-7").stdout.count("synthetic-poi-") == 10
    view("report", out)


@pytest.mark.slow
def test_a_table_that_the_server_gave_collations_and_deletion_vectors_is_mended(server, run, city, out, tmp_path):
    first = run(city / "checkins.csv").lists
    lists = out / "recommendations"
    program(sys.executable, "-c", AS_THE_FIRST_RELEASE_WROTE, SPARK_REMOTE=server)(lists.rename(tmp_path / "t"), lists)
    assert all(word in next(lists.glob("_delta_log/*.json")).read_text() for word in ("collate", "deletionVectors"))
    job = program(*SIDETRIP, SPARK_REMOTE=server)
    assert "Mended" in job("run", city / "checkins.csv", "--output", out, "-k", 9).stdout
    job("rollback", out)
    assert whole(DeltaTable(lists).to_pyarrow_dataset().to_table().to_pandas()) == whole(first)


@pytest.mark.slow
def test_a_folder_that_the_server_does_not_share_is_refused(server, city, tmp_path):
    (tmp_path / "here").mkdir()
    job = program(*SIDETRIP, cwd=tmp_path / "here", SPARK_REMOTE=server)
    each_ones_own = "/proc/self/cwd/out"
    assert "both have mounted" in job("run", city / "checkins.csv", "--output", each_ones_own, status=2).stderr


def remote_session(version, in_sql):
    return SimpleNamespace(version=version, sql=lambda _: SimpleNamespace(collect=lambda: [[in_sql]]))


def test_a_vendors_build_is_spark_and_spark_3_is_refused(sail):
    assert Engine(spark=remote_session("4.0.2-amzn-0", "4.0.2 5f1c")).name == "spark"
    assert Engine(spark=sail).name == "sail"
    with pytest.raises(InputError, match=r"Spark 3\.5\.6-amzn-1, and Sidetrip needs Spark 4"):
        Engine(spark=remote_session("3.5.6-amzn-1", "3.5.6 5f1c"))
