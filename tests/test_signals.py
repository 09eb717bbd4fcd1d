"""SIGINT and SIGTERM stop a job whatever its tasks are doing, and leave the folder in order."""

import os
import signal
import subprocess

import psutil
import pytest

from folders import publish
from processes import SIDETRIP, started, wait_for
from samples import random_checkins, saved, table
from sidetrip.store.tables import Tables

ENDLESS = """
import os
from pathlib import Path

import numpy as np

import sidetrip


def work_for_ever(*_):
    Path(__file__).with_name("busy").write_text(str(os.getpid()))
    np.broadcast_to(1.0, 1 << 50).sum()


class Endless(sidetrip.Model):
    name = "endless"

    def score(self, request):
        work_for_ever()
"""
STUCK_IN_PUBLISHING = """
from endless import work_for_ever
from sidetrip.cli.main import main
from sidetrip.store.tables import Tables

write = Tables.write


def stuck(tables, name, rows, *rest):
    if name == "recommendations":
        rows = rows.mapInArrow(work_for_ever, rows.schema)
    return write(tables, name, rows, *rest)


Tables.write = stuck
main()
"""
IN_A_MODEL = ["--model", "endless", "--set", "custom.endless.class=endless:Endless"]
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "number", "publishing"),
    [
        ("sail", signal.SIGINT, False),
        ("sail", signal.SIGTERM, True),
        pytest.param("spark", signal.SIGINT, False, marks=slow),
        pytest.param("spark", signal.SIGTERM, True, marks=slow),
    ],
)
def test_a_signal_stops_a_task_that_never_ends(out, tmp_path, name, number, publishing):
    first = publish(out, names=("recommendations", "pois", "similar"))
    (tmp_path / "endless.py").write_text(ENDLESS)
    program = [SIDETRIP[0], "-c", STUCK_IN_PUBLISHING] if publishing else SIDETRIP
    command = [*program, "run", saved(random_checkins(), tmp_path / "rows.csv"), "--output", out, "--engine", name]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    with started(command + ([] if publishing else IN_A_MODEL), env=environment, stderr=subprocess.PIPE) as job:
        wait_for(lambda: (tmp_path / "busy").exists() or job.poll() is not None)
        children = psutil.Process(job.pid).children(recursive=True)
        job.send_signal(number)
        assert "it is recorded as interrupted" in job.communicate(timeout=120)[1]
        wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert job.returncode == 1
    last = table(out, "runs").sort_values("started").iloc[-1]
    assert (last.status, last.message) == ("interrupted", f"stopped by {number.name}")
    assert {run_id for each in ("recommendations", "pois", "similar") for run_id in table(out, each).run_id} == {first}
    assert not (out / "_scratch").exists()


def test_an_interrupted_call_is_recorded(cli, out, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Tables, "published", interrupt)
    cli("run", saved(random_checkins(), tmp_path / "rows.csv"), "--output", out, "--engine", "sail", status=130)
    assert table(out, "runs").status.tolist() == ["interrupted"]
    assert not (out / "_scratch").exists()
