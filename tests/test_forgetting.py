"""What a folder forgets: opt-outs, erasure and retention, judged from its files."""

import json
import stat

import pandas as pd
import pyarrow as pa
import pytest

from folders import USERS, aged, files_naming, format_1, publish
from samples import as_lists, random_checkins, saved, table
from sidetrip.commands import run as run_command
from sidetrip.engine.files import LocalFiles
from sidetrip.engine.session import Engine
from sidetrip.keys import keys_of
from sidetrip.store.mentions import mentions, redacted
from sidetrip.store.tables import Tables

ADA, BOB, CY = USERS
ROWS = random_checkins(users=40, pois=60, rows=1200).replace({"u1": ADA, "u2": BOB})
ALWAYS = ("recommendations", "pois")


@pytest.fixture
def rows(tmp_path):
    return saved(ROWS, tmp_path / "rows.csv")


def test_an_opt_out_stays_until_it_is_lifted(run, cli, out, rows, tmp_path):
    listed = tmp_path / "users.txt"
    listed.write_text(f"{ADA}\n")
    without = run(rows, "--exclude-users", listed).lists
    assert ADA not in set(without.user_id)
    listed.write_text("")
    for options in ([], ["--exclude-users", listed]):
        done = run(rows, *options)
        assert as_lists(done.lists) == as_lists(without)
        assert "Users left out since earlier jobs: 1." in done.out
    listed.write_text(f"{BOB}\n")
    assert not {ADA, BOB} & set(run(rows, "--exclude-users", listed).lists.user_id)
    assert "readmitted: 1 of the 2" in cli("readmit", out, "--user", ADA, "--user", "who", "--engine", "sail").out
    assert {ADA, BOB} & set(run(rows).lists.user_id) == {ADA}


def test_an_erased_id_is_in_no_file_and_never_comes_back(run, cli, out, tmp_path):
    rows = saved(ROWS, tmp_path / f"export for {ADA}" / "rows.csv")
    faulty = [f"{ADA},p1,never,40,-73,Bar", f"{ADA},ragged", f"p1,{ADA},never,40,-73,Bar", f"{BOB},p1,soon,40,-73,Bar"]
    rows.write_text(rows.read_text() + "\n".join(faulty) + "\n")
    friends = saved(pd.DataFrame({"user_id": [BOB] * 30 + [""], "friend_id": [ADA] * 31}), tmp_path / "friends.csv")
    nights = [run(rows, "--friends", friends, "-k", k).lists for k in (10, 9)]
    options = [rows, "--output", out, "--engine", "sail", "--model", "popularity"]
    cli("evaluate", *options, "--set", "evaluate.save_lists=true")
    cli("tune", *options, "--trials", "2")
    cli("report", out, "--user", ADA)
    (out / "mine.txt").write_text("a note")
    dead = out / "_scratch" / "20250101T000000Z-00000000" / "stages"
    saved(ROWS, dead / "rows.csv")
    holders = {path.split("/")[0] for path in files_naming(out, ADA)}
    assert holders == {"recommendations", "rejected", "evaluated_lists", "runs", "report.html", "_scratch"}

    done = cli("erase", out, "--user", ADA, "--user", "nobody", "--engine", "sail")
    assert "Users erased: 2, of whom 1 had a published list." in done.out
    assert "mine.txt" in done.out
    assert not files_naming(out, ADA)
    assert f"{BOB},p1,soon,40,-73,Bar" in set(table(out, "rejected").row)
    assert as_lists(table(out, "recommendations")) == as_lists(nights[1].query("user_id != @ADA"))
    cli("rollback", out, "--engine", "sail")
    assert as_lists(table(out, "recommendations")) == as_lists(nights[0].query("user_id != @ADA"))

    never_there = run(saved(ROWS.query("user_id != @ADA"), tmp_path / "clean.csv"), to=tmp_path / "other").lists
    assert as_lists(run(rows).lists) == as_lists(never_there)
    cli("evaluate", *options, "--set", "evaluate.save_lists=true")
    assert not files_naming(out, ADA)


def test_erasures_reach_every_table_of_a_format_1_folder_and_keep_its_rollbacks(cli, engine, out, tmp_path):
    old = format_1(out, message=f"ArrowInvalid: failed to parse '{ADA}'")
    new = publish(out)
    (tmp_path / "users.csv").write_text(f"user_id\n{ADA}\n")
    cli("erase", out, "--users", tmp_path / "users.csv", "--engine", engine)
    assert not files_naming(out, ADA)
    assert [len(table(out, name)) for name in ("shelves", "answers", "neighbours", "user_hours")] == [12, 9, 2, 2]
    cli("rollback", out, old[0], "--engine", "sail")
    assert table(out, "recommendations").score.tolist() == [0] * 6

    cli("erase", out, "--user", BOB, "--engine", "sail")
    assert not files_naming(out, BOB)
    cli("rollback", out, new, "--engine", "sail")
    assert set(table(out, "shelves").user_id) == {CY}
    assert not len(table(out, "neighbours"))
    publish(out, names=ALWAYS, settings={"store.retention_days": 0})
    assert not (out / "_earlier").exists()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", range(9))
def test_the_next_job_finishes_an_erasure_that_stopped_at_any_step(cli, out, monkeypatch, step):
    first, _ = (publish(out, names=(*ALWAYS, "user_hours"), score=score) for score in (1.0, 2.0))
    steps = iter(range(step))

    def until_killed(work, counts=lambda *_: True):
        def counted(*arguments):
            if counts(*arguments) and next(steps, None) is None:
                raise Killed
            return work(*arguments)

        return counted

    with monkeypatch.context() as patch:
        patch.setattr(Tables, "write", until_killed(Tables.write))
        patch.setattr(Engine, "vacuum", until_killed(Engine.vacuum))
        patch.setattr(LocalFiles, "write", until_killed(LocalFiles.write, lambda _, path, __: "_earlier" in path))
        with pytest.raises(Killed):
            cli("erase", out, "--user", ADA, "--engine", "sail")
    assert "Finished an erasure" in cli("rollback", out, "--engine", "sail").out
    assert not files_naming(out, ADA)
    assert set(table(out, "user_hours").run_id) == {first}
    assert table(out, "recommendations").score.tolist() == [1] * 6


def test_a_run_in_flight_stores_nothing_of_a_user_who_is_erased_meanwhile(run, cli, out, rows, monkeypatch):
    rows.write_text(rows.read_text() + f"{ADA},ragged\n{ADA},p1,never,40,-73,Bar\n")
    run(rows)
    hold = run_command._hold
    calls = []

    def erasing(*arguments):
        calls.append(arguments)
        if len(calls) == 2:  # the input has been read
            assert stat.S_IMODE((out / "_scratch").stat().st_mode) == 0o700
            assert "is still running" in cli("erase", out, "--user", ADA, "--engine", "sail").out
        hold(*arguments)

    monkeypatch.setattr(run_command, "_hold", erasing)
    assert run(rows).lists.user_id.nunique() == 39
    assert len(calls) > 2
    assert not files_naming(out, ADA)


def test_erase_refuses_what_it_cannot_mean(cli, out, tmp_path):
    assert "no runs table" in cli("erase", out, "--user", ADA, "--engine", "sail", status=2).err
    assert not out.exists()
    publish(out, names=ALWAYS)
    (tmp_path / "empty.txt").touch()
    assert "names no user" in cli("erase", out, "--users", tmp_path / "empty.txt", "--engine", "sail", status=2).err
    for options in ([], ["--user", " "]):
        assert "--user ID" in cli("erase", out, *options, "--engine", "sail", status=2).err


@pytest.mark.parametrize("user", ["ada-1815", "ada.l+x@example.org", "Ada Løvelace", "18151210", "a_b"])
def test_an_id_is_found_in_text_by_its_key(user):
    keys = keys_of(pa.array([user]))
    texts = [f"p1, {user} ,x", f'{{"user": "{user}"}}', f"p1\t{user}", f"p1,{user}0,x", None]
    assert mentions(pa.array(texts), keys).tolist() == [True, True, True, False, False]
    run = {"message": f"cannot parse '{user}' here", "notes": json.dumps([f"Saw '{user}'."])}
    assert redacted(run, keys) == {"message": "cannot parse '...' here", "notes": json.dumps(["Saw '...'."])}


def test_a_count_that_is_also_an_id_is_left_in_the_log():
    run = {"message": "rows fell from 12 to 7", "config": '{"k": 7, "window": {"as_of": "2025-12-07"}}'}
    assert redacted(run, keys_of(pa.array(["7", "12"]))) == run


def test_old_lists_last_for_the_retention_period_and_no_longer(engine, out, tmp_path):
    for score in (1.0, 2.0):
        publish(out, names=ALWAYS, score=score)
    first = {path.name for path in out.glob("recommendations/*.parquet")}
    for days, gone in ((6, 0), (8, 1)):
        folder = aged(out, days, tmp_path / f"after {days} days")
        publish(folder, engine, ALWAYS)
        assert len(first - {path.name for path in folder.glob("recommendations/*.parquet")}) == gone


@pytest.mark.parametrize("written_by", ["format 1", "this release"])
def test_retention_belongs_to_the_folder(cli, out, rows, tmp_path, written_by):
    if written_by == "format 1":
        first = format_1(out)[0]
    else:
        first = publish(out, names=ALWAYS, settings={"store.retention_days": 30})
        publish(out, names=ALWAYS)
    folder = aged(out, 10, tmp_path / "later")
    old = set(folder.glob("recommendations/*.parquet"))
    cli("evaluate", rows, "--output", folder, "--engine", "sail", "-p", "popularity")
    cli("rollback", folder, first, "--engine", "sail")
    assert all(path.exists() for path in old)
    publish(folder, names=ALWAYS, settings={"store.retention_days": 7})
    assert not all(path.exists() for path in old)
