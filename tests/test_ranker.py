import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

import naive
import sidetrip
from samples import TINY_BLOCKS, as_lists, random_checkins, saved, visits, whole
from sidetrip import Sidetrip
from sidetrip.models.base import Scores
from sidetrip.models.ranker import Ranker
from sidetrip.models.ranker.candidates import candidates, lift
from sidetrip.models.ranker.learning import Learnt
from sidetrip.models.ranker.nearness import km_nearest, nearness
from sidetrip.models.ranker.trees import Tree
from sidetrip.signals.geo import EARTH_KM, unit_vectors

ALL_SIGNALS = ["people", "friends", "place", "trend", "standing", "category", "hours", "alpha", "npmi"]


@pytest.fixture
def job(sail, city):
    return Sidetrip(sail, city / "checkins.csv", friends=city / "friends.csv")


@pytest.fixture
def rows(city):
    return pd.read_csv(city / "checkins.csv", parse_dates=["timestamp"])


def test_trees_as_tables_score_as_lightgbm_does():
    raw = np.random.default_rng(0).normal(size=(4, 3000)).round(1).astype(np.float32)
    settings = {"num_leaves": 15, "verbose": -1, "boost_from_average": False}
    booster = lightgbm.train(settings, lightgbm.Dataset(raw.T, raw[0] * raw[1] + raw[2]), 10)
    trees = [Tree.of(tree, 4) for tree in booster.dump_model()["tree_info"]]
    assert sum(tree.values[tree.leaves(raw)] for tree in trees) == pytest.approx(booster.predict(raw.T))
    moved = abs(sum(tree.paths[tree.leaves(raw)] for tree in trees)).mean(axis=0)
    assert moved[2] > 10 * moved[3]


def test_nearness_by_hand():
    def on_the_equator(*km):
        return unit_vectors(np.zeros(len(km)), np.degrees(np.array(km) / EARTH_KM))

    found = nearness(on_the_equator(0), np.ones(1), on_the_equator(0, 1), np.array([4, 12]))
    next_door, pull_1km, pull_5km, rivals = found
    assert km_nearest(on_the_equator(0, 5), on_the_equator(0, 1, 7)) == pytest.approx([0, 1, 2], abs=1e-3)
    assert next_door == pytest.approx([1, 1 / 26])
    assert pull_1km == pytest.approx(np.array([1, 1 / 2]) / (4 + 12 / 2 + 10))
    assert pull_5km == pytest.approx(np.array([1, 25 / 26]) / (4 + 12 * 25 / 26 + 10))
    assert rivals == pytest.approx([4 + 12 / 2, 12 + 4 / 2])


def test_lift_by_hand():
    found = lift(np.array([0, 0.5, 1e4, 1e4]), np.array([0.7, 0.7, 0.7, 15.7]))
    assert found == pytest.approx([3, 2, 1, 2])


@pytest.mark.parametrize(("nearby", "kept"), [("p19", True), ("p20", False)])
def test_a_nearby_poi_is_a_candidate_if_it_is_among_twice_as_many(sail, monkeypatch, nearby, kept):
    """The neighbours went to all 25 POIs alike, so ties go to the lowest ids. Only one lies near the user's own."""
    names = " ".join(f"p{number:02}" for number in range(25))
    rows = visits(me="x y", **dict.fromkeys("abc", f"x y {names}")).assign(
        timestamp=pd.Timestamp("2024-03-01", tz="UTC")
    )
    rows.loc[~rows.poi_id.isin(["x", "y", nearby]), "latitude"] += 0.1
    found = []

    def score(self, request):
        pairs = candidates(request, neighbours=3, count=10)
        found.extend(pairs.block.pois["poi_id"][pairs.poi])
        return Scores(pairs.row, pairs.poi, pairs.walk)

    monkeypatch.setattr(Ranker, "score", score)
    Sidetrip(sail, sail.createDataFrame(rows)).recommend(reranker="none")
    assert found == [*names.split()[:9], nearby if kept else "p09"]


def test_it_beats_plain_cf_and_spread_adds_diversity(job):
    plain = {"name": "plain", "pipeline": "ranker", "set": {"ranker.min_positives": 10**9}}
    found = job.evaluate([plain, "ranker", "ranker+spread"], {"ranker.min_positives": 100}).toPandas().query("k == 10")
    found = found.pivot(index="pipeline", columns="metric", values="value")
    assert found.precision["ranker"] > found.precision["plain"]
    assert found.ild["ranker+spread"] > 1.05 * found.ild["ranker"]


def test_the_same_on_both_engines_with_every_signal(jvm, city):
    def lists(spark, limits):
        settings = {"ranker": {"signals": ALL_SIGNALS, "training_users": 150, "min_positives": 100}} | limits
        job = Sidetrip(spark, city / "checkins.csv", friends=city / "friends.csv", settings=settings)
        found = whole(job.recommend().recommendations)
        assert not job.notes
        return found

    on_spark = lists(jvm, {})
    with sidetrip.session("sail") as sail:
        assert lists(sail, TINY_BLOCKS | {"limits.block_work": 200_000, "limits.shard_bytes": 400_000}) == on_spark


def test_a_small_data_set_gets_plain_user_cf(sail):
    rows = random_checkins()
    job = Sidetrip(sail, sail.createDataFrame(rows))
    lists, pois_of = job.recommend(reranker="none").recommendations.toPandas(), naive.visited(rows)
    assert any("plain user CF" in note for note in job.notes)
    for row in lists.itertuples():
        own = pois_of[row.user_id]
        votes = sum(len(own & pois) / np.sqrt(len(own) * len(pois)) for pois in pois_of.values() if row.poi_id in pois)
        assert row.score == pytest.approx(votes)


def test_nothing_after_a_cut_reaches_its_signals(sail, rows, monkeypatch):
    """Later check-ins are all given to one user. Only labels may change, and with them the sample."""
    seen = []
    monkeypatch.setattr(Learnt, "fit", lambda run, chosen, raw, *_: seen.append(raw) or None)
    monkeypatch.setattr("sidetrip.models.ranker.model.NEGATIVE_SHARE", 1)
    late = rows.timestamp > rows.timestamp.quantile(0.91)
    for history in (rows, rows.assign(user_id=rows.user_id.mask(late, rows.user_id.iloc[0]))):
        Sidetrip(sail, sail.createDataFrame(history), settings={"ranker.min_positives": 1}).recommend()
    before, after = ({tuple(example) for example in raw.T} for raw in seen)
    assert len(after) > 5_000
    assert len(after - before) <= 2 * 150  # the one user who now has every late check-in may be new to the sample


@pytest.mark.parametrize(
    ("signals", "words"),
    [
        (ALL_SIGNALS, "of a place you visit"),
        (["standing"], "well known"),
        (["trend"], "new visitors lately"),
        (["friends"], "your friends"),
        (["category"], "kind of place"),
    ],
)
def test_reasons_are_true(job, rows, city, signals, words):
    lists = job.recommend({"ranker": {"min_positives": 100, "signals": signals}}).recommendations.toPandas()
    assert lists.reason.str.lower().str.contains(words).any()
    pois, pois_of = rows.groupby("poi_id").first(), naive.visited(rows)
    places = dict(zip(pois.index, zip(pois.latitude, pois.longitude, strict=True), strict=True))
    friends = pd.read_csv(city / "friends.csv").to_numpy()
    firsts = rows.groupby(["poi_id", "user_id"]).timestamp.min()
    lately = (firsts >= rows.timestamp.max() - pd.Timedelta(days=30)).groupby("poi_id").sum()
    for row in lists.itertuples():
        own, reason = pois_of[row.user_id], row.reason.lower()
        if match := re.search(r"within (\d+) (k?m) of a place", reason):
            said_km = int(match[1]) / (1 if match[2] == "km" else 1000)
            assert min(naive.km(places[row.poi_id], places[poi]) for poi in own) <= said_km
        if match := re.search(r"with (\d+) visitors", reason):
            assert int(match[1]) == sum(row.poi_id in visited for visited in pois_of.values())
        if "new visitors lately" in reason:
            assert lately[row.poi_id] >= 2
        if "friends" in reason:
            circle = set(friends[(friends == row.user_id).any(axis=1)].ravel()) - {row.user_id}
            assert sum(row.poi_id in pois_of[friend] for friend in circle) >= 3
        if "kind of place" in reason:
            assert row.category in set(pois.category[list(own)])


def test_reasons_follow_the_signals_in_use(job):
    reasons = (
        job.recommend({"ranker.signals": ["place"], "ranker.min_positives": 100}).recommendations.toPandas().reason
    )
    assert reasons.str.contains("of a place you visit").mean() > 0.8


def test_cold_start(sail, tmp_path):
    rows = sidetrip.generate(users=1100, checkins_per_user=12).to_pandas()
    newcomers = pd.DataFrame({"user_id": ["a", "b"], "lat": [35.68, 59.43], "lng": [139.7, 24.75], "max_km": [None, 3]})
    job = Sidetrip(sail, sail.createDataFrame(rows), users=saved(newcomers, tmp_path / "users.csv"))
    lists = job.recommend().recommendations.toPandas().groupby("user_id")
    assert lists.size()[["a", "b"]].tolist() == [10, 10]
    assert lists.distance_km.max()["a"] < 30
    assert lists.distance_km.max()["b"] <= 3


@pytest.mark.parametrize(("visitors", "listed"), [(2, False), (3, True)])
def test_a_new_poi_can_be_listed_once_it_is_safe(sail, rows, visitors, listed):
    busiest = rows[rows.poi_id == rows.poi_id.mode()[0]].drop_duplicates("user_id")[:visitors]
    opening = busiest.assign(poi_id="new", timestamp=rows.timestamp.max())
    job = Sidetrip(
        sail, sail.createDataFrame(pd.concat([rows, opening])), settings={"ranker.min_positives": 100, "k": 100}
    )
    assert any("new" in pois for pois in as_lists(job.recommend().recommendations).values()) == listed
