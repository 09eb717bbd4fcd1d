"""A run's tables are published, put back and rolled back together, also in a folder of the first format."""

import pytest
from deltalake import DeltaTable

from folders import USERS, format_1, publish, rows_of_every_table
from samples import random_checkins, saved, table
from sidetrip import columns
from sidetrip.store import reader
from sidetrip.store.tables import Tables

ALWAYS = ("recommendations", "pois")


def run_ids(out):
    return {name: set(table(out, name).run_id) for name in columns.PUBLISHED if (out / name).exists()}


def test_every_table_follows_a_rollback_without_the_excluded(cli, engine, out, tmp_path):
    first = publish(out, engine)
    for name, rows in rows_of_every_table().items():
        stored = reader.dataset(str(out), name).to_table()
        assert stored.schema.names == [*columns.TABLES[name].names, *columns.STAMP.names]
        assert stored.schema.types[:-2] == columns.TABLES[name].types
        assert len(stored) == len(rows)
    second = publish(out, engine, ALWAYS)
    assert run_ids(out) == {name: {second} if name in ALWAYS else set() for name in columns.PUBLISHED}

    (tmp_path / "users.txt").write_text(USERS[0])
    (tmp_path / "pois.txt").write_text("quay")
    excluded = ["--exclude-users", tmp_path / "users.txt", "--exclude-pois", tmp_path / "pois.txt"]
    cli("rollback", out, "--engine", engine, *excluded)
    assert run_ids(out) == {name: {first} for name in columns.PUBLISHED}
    back = {name: table(out, name) for name in columns.PUBLISHED}
    assert not [name for name, rows in back.items() if "quay" in rows.to_csv() or USERS[0] in rows.to_csv()]
    for name, lists in {"recommendations": 2, "shelves": 4, "answers": 3}.items():
        ranked = sorted(zip(back[name]["rank"], back[name].poi_id, strict=True))
        assert ranked == [(1, "reef")] * lists + [(2, "spa")] * lists
    assert back["similar"]["rank"].tolist() == [1, 1]
    assert [len(back[name]) for name in ("pois", "affinity", "neighbours", "user_hours")] == [2, 2, 2, 2]


def test_a_run_commits_nothing_to_tables_that_are_absent_or_empty(out):
    publish(out, names=ALWAYS)
    assert set(run_ids(out)) == set(ALWAYS)
    publish(out, names=(*ALWAYS, "similar"))
    for _ in range(2):
        publish(out, names=ALWAYS)
        assert DeltaTable(out / "similar").version() == 1


@pytest.mark.parametrize("stays_full", [False, True])
def test_a_failed_publication_is_put_back_by_itself_or_by_the_next_job(cli, out, monkeypatch, stays_full):
    first, write, full = publish(out, names=(*ALWAYS, "shelves", "similar")), Tables.write, []

    def filling(tables, name, *rest):
        if name == "recommendations" or (full and stays_full):
            full.append(name)
            raise OSError(28, "No space left on device")
        return write(tables, name, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Tables, "write", filling)
        with pytest.raises(OSError, match="No space"):
            publish(out, names=(*ALWAYS, "shelves", "answers"))
    if stays_full:
        assert run_ids(out)["shelves"] != {first}
        checkins = saved(random_checkins(), out.parent / "rows.csv")
        cli("run", checkins, "--output", out, "--engine", "sail", "--as-of", "2025-01-01", status=3)
    assert run_ids(out) == {name: {first} for name in (*ALWAYS, "shelves", "similar")} | {"answers": set()}


def test_a_folder_of_format_1_takes_new_runs_and_goes_back_to_its_own(cli, engine, out):
    old = format_1(out)
    assert "reef" in cli("show", out, "--user", USERS[0]).out
    new = publish(out, engine, (*ALWAYS, "shelves"), score=9.0)
    assert set(table(out, "recommendations").because_poi_id) == {"quay"}
    cli("rollback", out, old[0], "--engine", engine)
    assert run_ids(out) == {"recommendations": {old[0]}, "pois": {old[0]}, "shelves": set()}
    lists = table(out, "recommendations")
    assert lists.score.tolist() == [0] * 9
    assert lists.because_poi_id.isna().all()
    cli("rollback", out, new, "--engine", engine)
    assert run_ids(out) == {name: {new} for name in (*ALWAYS, "shelves")}
    assert set(table(out, "recommendations").because_poi_id) == {"quay"}
    assert table(out, "runs").sort_values("started").format_version.tolist() == [1, 1, 2, 2, 2]
    assert DeltaTable(out / "recommendations").metadata().configuration["delta.dataSkippingNumIndexedCols"] == "0"


def test_a_session_s_defaults_do_not_shut_out_other_readers(jvm, out):
    defaults = {"enableDeletionVectors": "true", "columnMapping.mode": "name"}
    for name, value in defaults.items():
        jvm.conf.set(f"spark.databricks.delta.properties.defaults.{name}", value)
    try:
        publish(out, "spark", ALWAYS)
    finally:
        for name in defaults:
            jvm.conf.unset(f"spark.databricks.delta.properties.defaults.{name}")
    assert {DeltaTable(out / name).protocol().min_reader_version for name in (*ALWAYS, "runs")} == {1}
