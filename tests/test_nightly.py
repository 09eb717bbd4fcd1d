"""Publishing night after night: gates, rollback, retention, exclusions and the state of the folder."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import naive
import sidetrip
from folders import publish
from processes import wait_for
from samples import SPARK_IS_SLOW, as_lists, random_checkins, saved, table
from sidetrip.engine.files import LocalFiles
from sidetrip.engine.session import Engine
from sidetrip.store import journal, lease, reader, recovery
from sidetrip.store.tables import Tables

ROWS = random_checkins(users=40, pois=60, rows=1200)
LAST = ROWS.timestamp.max().date()


@pytest.fixture
def rows(tmp_path):
    return saved(ROWS, tmp_path / "rows.csv")


def runs(cli, out):
    return json.loads(cli("runs", out, "--json").out)


def test_ten_nights_with_a_cut_off_export_and_a_rollback(run, cli, out, tmp_path):
    everything = sidetrip.generate(users=150, checkins_per_user=50, days=40).to_pandas()
    published, before = [], None
    for night, day in enumerate(pd.date_range("2025-12-22", periods=10, tz="UTC")):
        export = everything[everything.timestamp < day + pd.Timedelta(hours=2 if night == 6 else 24)]
        done = run(saved(export, tmp_path / "export.csv"), "--as-of", day.date(), status=3 if night == 6 else 0)
        if night == 6:
            assert "looks cut off" in done.err
            assert as_lists(table(out, "recommendations")) == as_lists(published[-1])
            continue
        if published:
            seen, now, lists = naive.visited(before), naive.visited(export), as_lists(published[-1])
            hits = [len(set(lists[user]) & now[user]) / 10 for user in lists if now[user] - seen[user]]
            real = table(out, "metrics").query(f"metric == 'realised_precision' and run_id == '{done.lists.run_id[0]}'")
            assert real.value.item() == pytest.approx(sum(hits) / len(hits))
            assert real.baseline.item() == published[-1].run_id[0]
        published.append(done.lists)
        before = export
    assert [run["status"] for run in runs(cli, out)] == ["published"] * 6 + ["held"] + ["published"] * 3
    for target, expected in (([], published[-2]), ([], published[-3]), ([published[-1].run_id[0]], published[-1])):
        cli("rollback", out, *target, "--engine", "sail")
        assert as_lists(table(out, "recommendations")) == as_lists(expected)
        assert set(table(out, "pois").run_id) == set(expected.run_id)
        assert [run["run_id"] for run in runs(cli, out) if run["current"]] == [expected.run_id[0]]
    assert sorted(entry.name for entry in out.iterdir()) == [
        "metrics",
        "pois",
        "recommendations",
        "rejected",
        "runs",
        "similar",
    ]


def test_as_of(run, rows, tmp_path):
    day = LAST - pd.Timedelta(days=5)
    trimmed = run(saved(ROWS[ROWS.timestamp.dt.date <= day], tmp_path / "trimmed.csv"), to=tmp_path / "other")
    first, again = run(rows, "--as-of", day), run(rows, "--as-of", day)
    assert as_lists(first.lists) == as_lists(again.lists) == as_lists(trimmed.lists)
    older = ["--as-of", day - pd.Timedelta(days=1)]
    assert "older than the published lists" in run(rows, *older, status=3).err
    assert "--force overrode" in run(rows, *older, "--force").out
    assert "no check-in on" in run(rows, "--as-of", LAST + pd.Timedelta(days=1), status=3).err


@pytest.mark.parametrize("as_of", [[], ["--as-of", LAST]])
def test_a_window_forgets_old_visits_but_never_recommends_them(run, out, rows, as_of):
    done = run(rows, "--set", "window.days=10", *as_of)
    recent = ROWS[ROWS.timestamp.dt.date > LAST - pd.Timedelta(days=10)]
    assert f"{len(recent)} used + 0 repeated + 0 rejected + {len(ROWS) - len(recent)} left out" in done.out
    assert (
        table(out, "pois").set_index("poi_id").visitors.to_dict().items()
        <= recent.groupby("poi_id").user_id.nunique().to_dict().items()
    )
    assert done.lists.merge(ROWS, on=["user_id", "poi_id"]).empty


@SPARK_IS_SLOW
def test_exclusions_hold_in_a_run_and_in_a_rollback(run, cli, engine, out, rows, tmp_path):
    first = run(rows, engine=engine).lists
    closed = first.poi_id.mode()[0]
    (tmp_path / "users.txt").write_text("u1\nu2\n")
    (tmp_path / "pois.csv").write_text(f"venueId,why\n{closed},fire\n")
    second = run(
        rows, "--exclude-users", tmp_path / "users.txt", "--exclude-pois", tmp_path / "pois.csv", engine=engine
    ).lists
    assert not {"u1", "u2", closed} & {*second.user_id, *second.poi_id, *table(out, "pois").poi_id}
    visitors = ROWS.query("user_id not in ['u1', 'u2']").groupby("poi_id").user_id.nunique()
    assert table(out, "pois").set_index("poi_id").visitors.to_dict().items() <= visitors.to_dict().items()
    cli("rollback", out, "--engine", engine)
    back = table(out, "recommendations")
    assert as_lists(back) == as_lists(first.query("user_id not in ['u1', 'u2'] and poi_id != @closed"))
    assert (back.groupby("user_id")["rank"].max() == back.groupby("user_id").size()).all()
    assert closed not in set(table(out, "pois").poi_id)


def test_retention(run, cli, engine, out, rows):
    def stored(name):
        return {path.name for path in (out / name).glob("*.parquet")}

    rows.write_text(rows.read_text() + "someone,somewhere\n")
    run(rows, engine=engine)
    old = stored("recommendations") | stored("rejected") | stored("pois")
    run(rows, engine=engine)
    assert old <= stored("recommendations") | stored("rejected") | stored("pois")
    last = run(rows, "--set", "store.retention_days=0", engine=engine)
    assert not old & (stored("recommendations") | stored("rejected") | stored("pois"))
    assert table(out, "rejected").run_id.tolist() == [last.lists.run_id[0]]
    assert "after the retention period" in cli("rollback", out, "--engine", engine, status=2).err
    assert not any("u1" in path.read_text() for path in out.glob("recommendations/_delta_log/*.json"))
    assert DeltaTable(out / "recommendations").protocol().min_reader_version == 1


def test_a_foreign_or_newer_table_is_left_alone(run, cli, out, rows, tmp_path):
    write_deltalake(tmp_path / "a" / "metrics", pd.DataFrame({"sales": [1]}))
    saved(ROWS, tmp_path / "b" / "pois" / "mine.csv")
    for folder in "ab":
        before = sorted((tmp_path / folder).rglob("*"))
        assert "is not a Sidetrip" in run(rows, to=tmp_path / folder, status=2).err
        assert sorted((tmp_path / folder).rglob("*")) == before
    run(rows)
    newer = reader.dataset(str(out), "recommendations").to_table()
    newer = newer.drop_columns("format_version").append_column("format_version", pa.array([3] * len(newer), pa.int32()))
    write_deltalake(out / "recommendations", newer, mode="overwrite")
    assert "format version 3" in run(rows, status=2).err
    assert "upgrade Sidetrip" in cli("show", out, "--user", "u1", status=2).err


@pytest.mark.parametrize("name", ["metrics", "pois", "recommendations", "runs"])
@pytest.mark.parametrize("committed", [False, True])
def test_a_disk_that_fills_at_any_commit(run, cli, out, rows, monkeypatch, name, committed):
    first, write, full = run(rows).lists.run_id[0], Tables.write, []

    def filling(tables, table_name, *rest):
        if table_name == name and not full:
            full.append(write(tables, table_name, *rest) if committed else (out / name / "part-half.parquet").touch())
        if full:
            raise OSError(28, "No space left on device")
        return write(tables, table_name, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Tables, "write", filling)
        assert "No space left" in run(rows, "-k", "9", status=1).err
    replaced = name == "runs" or (name == "recommendations" and committed)
    assert len(table(out, "recommendations")) == 40 * (9 if replaced else 10)
    run(rows, "--as-of", "2024-03-01", status=3)
    assert [run["status"] for run in runs(cli, out)] == ["published", "published" if replaced else "failed", "held"]
    assert (set(table(out, "pois").run_id) == {first}) != replaced
    assert not [*out.glob("_scratch"), *out.rglob("part-half*")]


def test_a_run_that_cannot_get_its_turn_says_so(run, out, rows):
    other = lease.FileLock(str(out / "_scratch" / "lease"))
    assert other.acquire()
    assert "another run is writing" in run(rows, "--set", "store.wait_minutes=0", status=3).err
    other.release()
    run(rows)


def test_a_heartbeat_lease_excludes_others_until_it_expires(tmp_path):
    one, other = (lease.HeartbeatLease(LocalFiles(), str(tmp_path)) for _ in range(2))
    assert one.acquire()
    assert not other.acquire()
    stale = time.time() - lease.EXPIRY_SECONDS - 1
    os.utime(next(tmp_path.iterdir()), (stale, stale))
    assert other.acquire()
    assert other.renew()
    assert not one.renew()
    one.release()
    other.release()
    assert not tmp_path.exists()


def test_a_job_whose_lease_was_taken_commits_nothing_more(run, cli, out, rows, monkeypatch):
    first, write = run(rows).lists.run_id[0], Tables.write
    monkeypatch.setattr(journal, "lease", lease.HeartbeatLease)
    monkeypatch.setattr(recovery, "lease", lease.HeartbeatLease)

    def stalling(tables, name, *rest):
        version = write(tables, name, *rest)
        if name == "pois":
            monkeypatch.setattr(Tables, "write", write)
            stale = time.time() - lease.EXPIRY_SECONDS - 1
            for claim in out.glob("_scratch/**/lease/*"):
                os.utime(claim, (stale, stale))
            publish(out, names=("recommendations", "pois"))
        return version

    monkeypatch.setattr(Tables, "write", stalling)
    assert "its lease" in run(rows, status=1).err
    _, stalled, successor = runs(cli, out)
    assert (stalled["status"], successor["status"]) == ("interrupted", "published")
    assert (
        set(table(out, "recommendations").run_id) == set(table(out, "pois").run_id) == {successor["run_id"]} != {first}
    )


@pytest.mark.slow
@pytest.mark.parametrize(("has_begun", "keeps_its_file"), [(True, True), (True, False), (False, False)])
def test_a_fence_stops_a_write_whether_or_not_it_had_begun(jvm, out, monkeypatch, has_begun, keeps_its_file):
    first, begun, fenced = publish(out, names=("recommendations", "pois")), out.parent / "begun", out.parent / "fenced"

    def frozen(batches):
        begun.touch()
        while not fenced.exists():
            time.sleep(0.05)
        yield from batches

    stored = Tables(Engine(spark=jvm), str(out), "late")
    rows = stored.read("recommendations").coalesce(1)
    write = partial(stored.write, "recommendations", rows.mapInArrow(frozen, rows.schema), "late", "overwrite")
    files = [file.name for file in out.glob("recommendations/*")]
    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        patch.setattr("sidetrip.store.tables.is_remote", lambda _: True)
        if keeps_its_file:
            patch.setattr(stored.files, "remove", lambda _: None)
        try:
            if has_begun:
                writing = pool.submit(write)
                wait_for(lambda: begun.exists() or writing.done())
            assert stored.abandon_write("recommendations", "late", 0, files) == 1
        finally:
            fenced.touch()
        assert "another job took over" in str((writing if has_begun else pool.submit(write)).exception())
    assert set(table(out, "recommendations").run_id) == {first}


def test_nothing_to_roll_back_to(run, cli, out, rows):
    assert "no earlier published run" in cli("rollback", out, status=2).err
    run(rows)
    assert "no earlier published run" in cli("rollback", out, status=2).err
    assert "not a published run" in cli("rollback", out, "nonsense", status=2).err
