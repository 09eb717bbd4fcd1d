"""Broken exports are held back, and sound ones are not."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake

import sidetrip
from samples import SPARK_IS_SLOW, TINY_BLOCKS, saved, sets, table
from sidetrip.store import reader

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
QUICK = ("--model", "popularity", "--reranker", "none")


def city(users=200, pois=300, rows=6000):
    """100 days in New York, up to 5 days into daylight saving time. People keep their local hours."""
    random = np.random.default_rng(0)
    weights = 1 / np.arange(5, pois + 5)
    poi = random.choice(pois, rows, p=weights / weights.sum())
    hours = 24 * random.integers(100, size=rows) + random.normal(14, 2, rows).clip(6, 18.9)
    local = pd.Timestamp("2023-12-07") + pd.to_timedelta(hours, unit="h").round("s")
    return pd.DataFrame(
        {
            "user_id": 1000 + random.integers(users, size=rows),
            "poi_id": 5000 + poi,
            "timestamp": local.tz_localize("America/New_York").tz_convert("UTC"),
            "latitude": (40.7 + random.normal(0, 0.05, pois)).round(5)[poi],
            "longitude": (-73.9 + random.normal(0, 0.05, pois)).round(5)[poi],
            "category": random.choice(["Café", "Bar", "Park", "Museum"], pois)[poi],
        }
    )


ROWS = city()
LAST = ROWS.timestamp.max().date()


def until(day):
    return ROWS[ROWS.timestamp.dt.date <= day]


def hashed(ids):
    return ids.map(lambda one: hashlib.sha256(str(one).encode()).hexdigest()[:32])


def renumbered(ids):
    """The same ids, given to others."""
    return ids.map(dict(zip(ids.unique(), np.random.default_rng(1).permutation(ids.unique()), strict=True)))


DOUBLED = pd.concat([ROWS, ROWS.assign(timestamp=ROWS.timestamp + HOUR)])
BROKEN = {
    "no categories": (ROWS.drop(columns="category"), "a category fell from 100% in run", "to 0%"),
    "category codes": (ROWS.assign(category=hashed(ROWS.category)), "not a code fell from 100%", "to 0%"),
    "codes of letters": (ROWS.assign(category="q" + ROWS.category.str[0]), "known kind fell from 100%", "to 0%"),
    "old": (until(LAST - 10 * DAY), "end on 2024-03-05", "run's on 2024-03-13"),
    "no times": (ROWS.drop(columns="timestamp").assign(count=1), "have no timestamps", "up to 2024-03-13"),
    "hashed users": (ROWS.assign(user_id=hashed(ROWS.user_id)), "user ids", "32 characters", "4 characters (digits)"),
    "prefixed POIs": (ROWS.assign(poi_id="p" + ROWS.poi_id.astype(str)), "POI ids", "5 characters (digits, letters)"),
    "other users": (ROWS.assign(user_id=ROWS.user_id + 1000), "the user ids look renumbered", "should be about 9"),
    "renumbered users": (ROWS.assign(user_id=renumbered(ROWS.user_id)), "the user ids look renumbered"),
    "renumbered POIs": (ROWS.assign(poi_id=renumbered(ROWS.poi_id)), "the POI ids look renumbered"),
    "wrong sign": (ROWS.assign(longitude=-ROWS.longitude), "longitude -75 to -60 fell", "60 to 75 rose from 0"),
    "an hour late": (ROWS.assign(timestamp=ROWS.timestamp + HOUR), "1 h later"),
    "hours early": (ROWS.assign(timestamp=ROWS.timestamp - 8 * HOUR), "8 h earlier", "from 18:00 to 10:00"),
    "doubled": (DOUBLED, "rows look doubled", "to 50%"),
    "thinned": (ROWS.sample(frac=0.6, random_state=0), "input rows fell by 39%", "to 3,600"),
}


@pytest.fixture(scope="module")
def yesterday(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yesterday")
    rows = saved(until(LAST - DAY), folder / "rows.csv")
    assert sidetrip.call(["run", rows, "--output", folder / "out", "--engine", "sail", *QUICK]) == 0
    return folder / "out"


@pytest.fixture
def published(yesterday, out):
    shutil.copytree(yesterday, out)


@pytest.fixture
def night(run, tmp_path):
    return lambda rows, *options, **more: run(saved(rows, tmp_path / "rows.csv"), *QUICK, *options, **more)


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_export_is_held_before_training(published, night, out, fault):
    rows, *words = BROKEN[fault]
    message = night(rows, status=3).err
    assert all(word in message for word in words), message
    assert ";" not in message or fault == "no times", "one fault, one reason"
    first, held = reader.runs(str(out))
    assert "train" not in json.loads(held["stages"])
    assert set(table(out, "recommendations").run_id) == {first["run_id"]}


@pytest.mark.parametrize(("kept", "passed"), [(0.9, 3), (0.8, 1)])
def test_small_losses_add_up(night, kept, passed):
    exports = [ROWS.sample(frac=kept**number, random_state=0) for number in range(passed + 3)]
    nights = [night(rows, status=3 * (number > passed)) for number, rows in enumerate(exports)]
    assert "from 6,000 in run" in nights[passed + 1].err


def test_a_forced_change_lasts_and_a_rollback_takes_it_back(published, night, cli, out):
    changed = ROWS.sample(frac=0.6, random_state=0).drop(columns="category")
    assert night(changed, "--force").out.count("--force overrode") == 1
    assert json.loads(reader.runs(str(out))[-1]["overridden"]) == ["rows", "categories"]
    night(changed)
    cli("rollback", out, reader.runs(str(out))[0]["run_id"], "--engine", "sail")
    night(changed, status=3)


def test_forcing_one_gate_leaves_the_others_their_past(published, night):
    rows = ROWS.assign(user_id=hashed(ROWS.user_id))
    night(rows.sample(frac=0.8, random_state=0), "--force")
    assert "input rows fell" in night(rows.sample(frac=0.65, random_state=0), status=3).err


def test_the_correct_export_follows_a_doubled_one(night):
    night(DOUBLED)
    night(ROWS)
    night(DOUBLED, status=3)
    night(DOUBLED, "--force")
    night(ROWS)


def test_a_gate_can_be_turned_off(published, night):
    night(BROKEN["hashed users"][0], "--set", 'gates.off=["ids"]')


def test_lists_are_judged_against_like_settings(published, night, tmp_path):
    closed = saved(ROWS[["poi_id"]].drop_duplicates().query("poi_id > 5003"), tmp_path / "closed.csv")
    night(ROWS, "-k", "2")
    assert "coverage fell" in night(ROWS, "--exclude-pois", closed, status=3).err
    night(ROWS, "--model", "relevance", "--set", "relevance.alpha=9", "--set", "top_up.enabled=false")


def test_a_festival_may_narrow_the_lists(published, night, tmp_path):
    closed = saved(ROWS[["poi_id"]].drop_duplicates().query("poi_id > 5003"), tmp_path / "closed.csv")
    crowd = ROWS[:400].assign(timestamp=ROWS.timestamp.max() - HOUR)
    night(pd.concat([ROWS, crowd]), "--exclude-pois", closed)


def test_fewer_users_served(published, night):
    assert "users served fell by 50%, from 200 to 100" in (
        night(ROWS.assign(user_id=ROWS.user_id // 2 * 2), "--set", 'gates.off=["ids"]', status=3).err
    )


def test_windows_and_daylight_saving(night):
    for days_ago, window in ((6, 99), (5, 7), (3, 7), (0, 4), (0, 99)):
        night(ROWS, "--as-of", LAST - days_ago * DAY, "--set", f"window.days={window}")


def test_a_young_product_grows(night):
    for users in (15, 100, 130, 200):
        night(ROWS[ROWS.user_id < 1000 + users])
    tokyo = city().assign(latitude=35.7, longitude=139.7)
    night(pd.concat([ROWS, tokyo.assign(user_id=hashed(tokyo.user_id), poi_id=hashed(tokyo.poi_id))]))


def test_opt_outs_take_effect_however_many(published, night, tmp_path):
    leaving = saved(pd.DataFrame({"user_id": range(1000, 1120)}), tmp_path / "leaving.csv")
    assert night(ROWS, "--exclude-users", leaving).lists.user_id.nunique() == 80


def test_runs_without_a_profile(published, night, out):
    runs = reader.dataset(str(out), "runs").to_table().drop_columns(["profile", "overridden"])
    write_deltalake(out / "runs", runs, mode="overwrite", schema_mode="overwrite")
    message = night(until(LAST - 60 * DAY), status=3).err
    assert "the export is old" in message
    assert "input rows fell" in message
    night(ROWS)
    night(BROKEN["wrong sign"][0], status=3)


@SPARK_IS_SLOW
def test_a_profile_is_the_same_however_it_is_computed(yesterday, night, out, engine):
    night(until(LAST - DAY).sample(frac=1, random_state=0), *sets(TINY_BLOCKS), engine=engine)
    assert table(out, "runs").profile.item() == table(yesterday, "runs").profile.item()


def test_one_user_changes_at_most_one_bit_of_the_users(yesterday, night, out):
    night(until(LAST - DAY).query("user_id != 1007"))
    signs = [json.loads(table(folder, "runs").profile.item())["ids"]["user"]["signs"] for folder in (yesterday, out)]
    assert len(signs[0]) == 64
    assert sum(one != other for one, other in zip(*signs, strict=True)) <= 1
