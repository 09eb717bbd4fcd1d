"""What a reader of the published files can learn, under the default settings."""

import os
import stat
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from scipy.optimize import least_squares

import naive
import sidetrip
from samples import as_lists, random_checkins, saved, table, visits
from sidetrip import Sidetrip

ROWS = random_checkins(7, users=50, pois=60, rows=700)
KEEP = ["--keep", "affinity"]


def also(rows, user, poi, **more):
    """`rows` and one check-in more, in their middle."""
    row = rows.iloc[0].to_dict() | {"user_id": user, "poi_id": poi, "latitude": 40.7, "longitude": -73.9} | more
    return pd.concat([rows, pd.DataFrame([row])], ignore_index=True)


@pytest.mark.parametrize(("category", "guests"), [(None, 1), ("Home (private)", 3)])
def test_a_visit_to_someones_home_tells_nothing_of_where_they_go(run, tmp_path, category, guests):
    """The guests' lists are the same whoever lives there."""

    def lists_with(host):
        rows = also(ROWS, host, "flat", category=category)
        for guest in range(guests):
            rows = also(rows, f"guest{guest}", "flat", category=category)
        options = ["--set", "ranker.training_users=1", "--set", "ranker.seed=1"]
        found = as_lists(run(saved(rows, tmp_path / "rows.csv"), *options, to=tmp_path / host).lists)
        return set(found["guest0"])

    assert len(lists_with("u1") & lists_with("u2")) >= 9
    assert len(naive.visited(ROWS)["u1"] ^ naive.visited(ROWS)["u2"]) > 10


def test_no_link_rests_on_one_person(run, out, tmp_path):
    rows = visits(host="x y", a="x", b="x", c="y z", d="y z", e="z")
    run(saved(rows, tmp_path / "rows.csv"), *KEEP)
    assert set(table(out, "affinity")[["poi_id", "other_id"]].sum(axis=1)) == {"yz", "zy"}


def test_distances_do_not_locate_a_home(run, out, tmp_path):
    rows = sidetrip.generate(users=80, days=40).to_pandas()
    homes = rows[rows.category == "Home (private)"].groupby("user_id")[["latitude", "longitude"]].first()
    homes = homes[:40]
    path, stated = saved(rows, tmp_path / "rows.csv"), saved(homes[:20].reset_index(), tmp_path / "users.csv")
    nights = [
        run(path, "--as-of", day, "--users", stated, "-k", "30").lists.merge(table(out, "pois"), on="poi_id")
        for day in ("2025-12-30", "2025-12-31")
    ]
    errors = []
    for user, own in pd.concat(nights).groupby("user_id"):
        if user in homes.index:
            points, km = own[["latitude", "longitude"]].to_numpy(), own.distance_km.to_numpy()
            fit = least_squares(lambda at, p=points, km=km: [naive.km(at, one) for one in p] - km, points.mean(axis=0))
            errors.append((user in homes.index[:20], naive.km(fit.x, homes.loc[user])))
    assert (pd.DataFrame(errors).groupby(0)[1].median() > 0.3).all()


def test_moving_a_home_within_its_area_changes_nothing_that_is_published(run, tmp_path):
    def published(north):
        rows = ROWS
        for day in range(12):
            when = ROWS.timestamp.max() - pd.Timedelta(days=day)
            rows = also(rows, "u1", "flat", category="Home", latitude=40.7 + north, timestamp=when)
        lists = run(saved(rows, tmp_path / "rows.csv"), "--max-km", "6", to=tmp_path / str(north)).lists
        return lists.drop(columns="run_id").sort_values(["user_id", "rank"]).to_dict("records")

    assert published(0) == published(0.002)


def test_published_hours_are_nobodys_routine(run, out, tmp_path):
    nightly = pd.date_range("2024-02-21 09:10", periods=15, freq="D", tz="UTC")  # 04:10 in New York
    regular = ROWS[ROWS.poi_id == "p30"][:1].merge(pd.DataFrame({"when": nightly}), how="cross")
    rows = pd.concat([ROWS, regular.assign(timestamp=regular.when, category="Bar").drop(columns="when")])
    rows.loc[rows.poi_id == "p30", "category"] = "Bar"
    assert (rows.poi_id == "p30").sum() < 30
    run(saved(rows, tmp_path / "rows.csv"))
    hours = table(out, "pois").set_index("poi_id").hours["p30"]
    assert hours.sum() == pytest.approx(1, abs=1e-5)
    assert hours[4] < 0.15


SENSITIVE = ["Hospital", "Church", "Homeless Shelter", "Strip Club", "Home / Work / Other:Home", "building=house"]
SENSITIVE += ["['Home']", "Zuhause (privat)", "自宅", "College & Education:Dorm"]


def test_sensitive_places_are_in_no_file(run, out, tmp_path):
    names = {f"p{number}": category for number, category in enumerate(SENSITIVE)}
    rows = ROWS.assign(category=ROWS.poi_id.map(names | {"p10": "Condom Shop"}).fillna(ROWS.category))
    rows = rows.assign(poi_id=rows.poi_id.mask(rows.poi_id.isin(names), "secret-" + rows.poi_id))
    options = ["--set", "rules.enabled=false", "--set", "shelves.late.hours='20:00-02:00'"]
    done = run(saved(rows.assign(name=rows.poi_id), tmp_path / "rows.csv"), *KEEP, *options)
    for name in ("recommendations", "shelves", "similar", "pois", "affinity", "runs"):
        assert "secret-" not in table(out, name).to_csv()
    assert "p10" in set(table(out, "pois").poi_id)
    assert "6 residence" in done.out


def test_private_categories_add_and_only_private_kinds_lift(sail):
    rows = ROWS.assign(category=ROWS.poi_id.map({"p0": "Home", "p1": "Church", "p2": "Zoo"}).fillna("Bar"))
    job = Sidetrip(sail, rows, settings={"model": "popularity", "rules.enabled": False})

    def published(**safety):
        return set(job.recommend(safety=safety).pois.toPandas().poi_id) & {"p0", "p1", "p2"}

    assert published(private_categories=[]) == {"p2"}
    assert published(private_categories=["z*"]) == set()
    assert published(private_kinds=["residence"]) == {"p1", "p2"}


def test_a_stated_kind_overrides_the_category_and_unknown_categories_are_named(sail):
    pois = ROWS.groupby("poi_id", as_index=False)[["latitude", "longitude"]].first()
    pois["category"] = pois.poi_id.map({"p0": "Church"}).fillna("Qwzx")
    pois["kind"] = pois.poi_id.map({"p0": "culture", "p1": "health"})
    job = Sidetrip(sail, ROWS.drop(columns="category"), pois=pois)
    kinds = job.recommend(model="popularity").pois.toPandas().set_index("poi_id").kind
    assert (kinds["p0"], kinds["p2"], "p1" in kinds) == ("culture", "other", False)
    assert any(f"Qwzx ({len(pois) - 2})" in note for note in job.notes)


@pytest.mark.parametrize(("hour", "category", "barred"), [(4, None, True), (17, None, False), (4, "Bar", False)])
def test_what_is_used_like_a_home_is_private_without_a_known_category(sail, hour, category, barred):
    rows = ROWS
    for user, days in {"u1": 12, "u2": 1, "u3": 1}.items():
        for day in range(days):
            when = pd.Timestamp("2024-03-10", tz="UTC") + pd.Timedelta(days=day, hours=hour)
            rows = also(rows, user, "flat", category=category, timestamp=when)
    published = Sidetrip(sail, rows).recommend(model="popularity").pois.toPandas()
    assert ("flat" not in set(published.poi_id)) == barred


def test_ids_that_match_nobody_are_counted(run, tmp_path):
    (tmp_path / "users.txt").write_text("u1\nU2\n")
    (tmp_path / "pois.txt").write_text("p1\nP2\nP3\n")
    files = ["--exclude-users", tmp_path / "users.txt", "--exclude-pois", tmp_path / "pois.txt"]
    shown = run(saved(ROWS, tmp_path / "rows.csv"), *files).out
    assert "match nobody in the input: 1 of 2" in shown
    assert "match no POI of the check-ins: 2 of 3" in shown


def test_an_evaluation_leaves_out_those_who_opted_out_earlier(run, cli, out, tmp_path):
    (tmp_path / "users.txt").write_text("u1\n")
    run(saved(ROWS, tmp_path / "rows.csv"), "--exclude-users", tmp_path / "users.txt", "--model", "popularity")
    shown = cli("evaluate", tmp_path / "rows.csv", "--output", out, "--engine", "sail", "-p", "popularity").out
    assert f"{(ROWS.user_id == 'u1').sum()} left out" in shown


def test_close_releases_the_staged_checkins_without_a_scratch_folder(spark, engine):
    def staged():
        if engine == "spark":
            return set(spark.sparkContext._jsc.getPersistentRDDs())
        return set(Path(tempfile.gettempdir()).glob("sidetrip-*/*/*.parquet"))

    before = staged()
    with Sidetrip(spark, ROWS) as job:
        job.recommend(model="popularity")
        assert staged() - before
    assert not staged() - before


def test_staged_checkins_are_the_owners_alone(jvm, sail, tmp_path):
    with Sidetrip(sail, ROWS, scratch=str(tmp_path)):
        folders = [*tmp_path.iterdir(), jvm.sparkContext.getConf().get("spark.local.dir")]
        assert [stat.S_IMODE(os.stat(folder).st_mode) for folder in folders] == [0o700, 0o700]
