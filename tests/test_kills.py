"""Whenever a run is killed, and however two runs race, a reader sees one whole run."""

import json
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
from pyarrow.parquet import read_metadata

from processes import SIDETRIP, started, wait_for
from samples import table

pytestmark = pytest.mark.slow
COMMITS = ("metrics", "rejected", "pois", "recommendations", "runs")


@pytest.fixture
def checkins(city, tmp_path):
    path = tmp_path / "checkins.csv"
    path.write_text((city / "checkins.csv").read_text() + "a,ragged,row\n")
    return path


def whole_run(out):
    lists = table(out, "recommendations")
    (run_id,) = set(lists.run_id)
    served = table(out, "metrics").query("run_id == @run_id and metric == 'served'")
    assert len(lists) == len(lists.drop_duplicates(["user_id", "rank"])) == 200 * served.k.item()
    return run_id


@contextmanager
def reading(out):
    """An app that reads all the while. Gives the runs that it saw."""
    seen, faults, stop = set(), [], threading.Event()

    def read():
        while not stop.wait(0.2):
            try:
                seen.add(whole_run(out))
            except Exception as fault:
                faults.append(fault)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield seen
    finally:
        stop.set()
        reader.join()
    assert not faults


def moments(out, seconds):
    """Tests for when to kill: ten by the clock, and for each table its first new data file and its commit."""

    def after(delay):
        deadline = time.monotonic() + delay
        return lambda: time.monotonic() > deadline

    def new(pattern):
        before, dead = None, set(out.glob("_scratch/*/lease"))

        def appeared():
            nonlocal before
            if before is None and set(out.glob("_scratch/*/lease")) - dead:
                before = set(out.glob(pattern))  # from now on, so that the recovery of the last run does not count
            return before is not None and set(out.glob(pattern)) - before

        return appeared

    for step in range(10):
        yield after(seconds * (step + 0.5) / 10)
    for name in COMMITS:
        yield new(f"{name}/part-*")
        yield new(f"{name}/_delta_log/0*.json")


@pytest.mark.parametrize("name", ["sail", "spark"])
def test_sigkill_at_twenty_moments(cli, checkins, out, name):
    command = [*SIDETRIP, "run", checkins, "--output", out, "--engine", name]
    begun = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    seconds, killed = time.monotonic() - begun, 0
    with reading(out) as seen:
        seen.add(whole_run(out))
        for number, due in enumerate(moments(out, seconds)):
            with started([*command, "-k", 9 + number % 2], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
                wait_for(lambda job=job, due=due: due() or job.poll() is not None, pause=0.001)
            assert job.returncode in (0, -9)
            killed += job.returncode == -9
            seen.add(whole_run(out))
        subprocess.run(command, check=True, capture_output=True)
    assert killed >= 17
    runs = json.loads(cli("runs", out, "--json").out)
    assert len({run["run_id"] for run in runs}) == len(runs)
    assert {run["run_id"] for run in runs if run["status"] == "published"} == seen | {whole_run(out)}
    assert {run["status"] for run in runs} == {"published", "interrupted"}
    assert set(table(out, "pois").run_id) == {whole_run(out)}
    assert not (out / "_scratch").exists()
    for folder in COMMITS:
        log = "".join(path.read_text() for path in (out / folder).glob("_delta_log/0*.json"))
        # Spark writes a file for an empty first partition, and Delta leaves it out of the commit.
        assert not any(read_metadata(path).num_rows for path in (out / folder).glob("part-*") if path.name not in log)


@pytest.mark.parametrize("engines", [("sail", "sail", "sail"), ("spark", "spark")])
def test_runs_that_race_follow_each_other(run, checkins, out, engines):
    run(checkins)
    with reading(out), ExitStack() as stack:
        command = [*SIDETRIP, "run", checkins, "--output", out]
        jobs = [
            stack.enter_context(started([*command, "--engine", name, "-k", 9 + n])) for n, name in enumerate(engines)
        ]
        assert [job.wait(300) for job in jobs] == [0] * len(engines)
    assert table(out, "runs").status.tolist() == ["published"] * (1 + len(engines))
    assert set(table(out, "pois").run_id) == {whole_run(out)}
