"""The oldest packages that pyproject.toml allows, beside another Spark than pip's."""

import subprocess
import sys

import pytest

from platforms import NIGHTS, SUBMIT, assert_lists, conf, program, two_nights_and_a_rollback
from samples import ROOT

pytestmark = pytest.mark.slow
OTHER_SPARK = "pyspark==4.1.1"


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    """Gives the environment's Python, and the other Spark's home."""
    folder = tmp_path_factory.mktemp("oldest")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    python = folder / "venv" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
    install = [python, "-m", "uv", "pip", "install", "--quiet"]
    project = ["-r", ROOT / "pyproject.toml", *(f"--extra={name}" for name in ("spark", "report", "tune"))]
    subprocess.run([*install, "--resolution=lowest-direct", *project], check=True)
    subprocess.run([*install, "--no-deps", "--target", folder / "other", OTHER_SPARK], check=True)
    return python, folder / "other" / "pyspark"


def test_two_nights_and_a_rollback_with_another_spark(oldest, run, city, out, tmp_path):
    python, spark = oldest
    job = program(SUBMIT, *conf({"spark.ui.enabled": "false"}), PYSPARK_DRIVER_PYTHON=python, SPARK_HOME=spark)
    view = program(python, "-m", "sidetrip", PYTHONPATH=ROOT / "lib", SPARK_HOME=spark)
    options = ["--friends", city / "friends.csv", "--set", "ranker.min_positives=100"]
    two_nights_and_a_rollback(job, view, city / "checkins.csv", out, *options)
    assert '"engineInfo":"Apache-Spark/4.1.1' in min(out.glob("runs/_delta_log/*.json")).read_text()
    view("report", out)
    view("tune", city / "checkins.csv", "--output", out, "--trials", 2)
    local = run(city / "checkins.csv", "--as-of", NIGHTS[0], *options, to=tmp_path / "local").lists
    assert_lists(view, out, local, tmp_path)


def test_two_nights_and_a_rollback_with_the_oldest_spark(oldest, run, city, out, tmp_path):
    job = program(oldest[0], "-m", "sidetrip", PYTHONPATH=ROOT / "lib")
    two_nights_and_a_rollback(job, job, city / "checkins.csv", out)
    assert '"engineInfo":"Apache-Spark/4.0.1' in min(out.glob("runs/_delta_log/*.json")).read_text()
    assert_lists(job, out, run(city / "checkins.csv", "--as-of", NIGHTS[0], to=tmp_path / "local").lists, tmp_path)
