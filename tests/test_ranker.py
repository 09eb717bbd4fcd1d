import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

import naive
import sidetrip
from samples import NO_RULES, TINY_BLOCKS, as_lists, random_checkins, saved, visits, whole
from sidetrip import Sidetrip
from sidetrip.arrays import highest_in_run
from sidetrip.kinds import DESTINATIONS, kind_of
from sidetrip.models.ranker import Ranker
from sidetrip.models.ranker.candidates import lift
from sidetrip.models.ranker.features import features_of
from sidetrip.models.ranker.learning import Examples, Learnt, built_in_weights, linear_weights
from sidetrip.models.ranker.nearness import km_nearest, nearness
from sidetrip.models.ranker.trees import LEAVES, Trees, tree_scores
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
    settings = {"num_leaves": LEAVES, "verbose": -1, "boost_from_average": False}
    booster = lightgbm.train(settings, lightgbm.Dataset(raw.T, raw[0] * raw[1] + raw[2]), 10)
    trees = Trees.of(booster.dump_model()["tree_info"])
    assert tree_scores(trees, raw) == pytest.approx(booster.predict(raw.T), abs=1e-5)


def test_nearness_by_hand():
    def on_the_equator(*km):
        return unit_vectors(np.zeros(len(km)), np.degrees(np.array(km) / EARTH_KM))

    def one_user(points):
        return np.array([0, len(points)]), points

    found = nearness(
        *one_user(on_the_equator(0)), np.ones(1, np.float32), *one_user(on_the_equator(0, 1)), np.float32([4, 12])
    )
    next_door, pull_1km, pull_5km, rivals = found
    nearest = km_nearest(*one_user(on_the_equator(0, 5)), *one_user(on_the_equator(0, 1, 7)))
    assert nearest == pytest.approx([0, 1, 2], abs=1e-3)
    assert next_door == pytest.approx([1, 1 / 26])
    assert pull_1km == pytest.approx(np.array([1, 1 / 2]) / (4 + 12 / 2 + 10))
    assert pull_5km == pytest.approx(np.array([1, 25 / 26]) / (4 + 12 * 25 / 26 + 10))
    assert rivals == pytest.approx([4 + 12 / 2, 12 + 4 / 2])


def test_lift_by_hand():
    found = lift(np.array([0, 0.5, 1e4, 1e4]), np.array([0.7, 0.7, 0.7, 15.7]))
    assert found == pytest.approx([3, 2, 1, 2])


def test_a_poi_that_no_link_leads_to_is_found_by_nearness_and_trend(sail):
    rows = visits(me="own", **dict.fromkeys("abc", "near far"), **dict.fromkeys("def", "abroad"))
    rows.latitude += rows.poi_id.map({"far": 0.2, "abroad": 20}).fillna(0)
    lists = Sidetrip(sail, sail.createDataFrame(rows), settings={"top_up.enabled": False}).recommend().recommendations
    assert as_lists(lists)["me"] == ["near", "far"]


def test_it_beats_nearby_and_spread_adds_diversity(job):
    found = job.evaluate(["nearby", "ranker", "ranker+spread"], {"ranker.min_positives": 100}).toPandas()
    found = found.query("k == 10").pivot(index="pipeline", columns="metric", values="value")
    assert found.precision["ranker"] > found.precision["nearby"]
    assert found.ild["ranker+spread"] > 1.05 * found.ild["ranker"]


def test_more_discovery_lists_less_visited_pois(job):
    def mean_visitors(discovery):
        pois = job.recommend({"ranker.discovery": discovery}).pois.toPandas()
        return np.average(pois.visitors, weights=pois.lists)

    assert mean_visitors(0) > mean_visitors(0.5) > mean_visitors(1.5)


def test_the_same_on_both_engines_with_every_signal(jvm, city):
    def lists(spark, limits):
        settings = {"ranker": {"signals": ALL_SIGNALS, "training_users": 150, "min_positives": 100}} | limits
        job = Sidetrip(spark, city / "checkins.csv", friends=city / "friends.csv", settings=settings)
        found = whole(job.recommend().recommendations)
        assert not any("no trees" in note for note in job.notes)
        return found

    on_spark = lists(jvm, {})
    with sidetrip.session("sail") as sail:
        assert lists(sail, TINY_BLOCKS | {"limits.block_work": 200_000, "limits.shard_bytes": 400_000}) == on_spark


def test_a_small_data_set_gets_the_ranker_without_trees(sail):
    job = Sidetrip(sail, sail.createDataFrame(random_checkins()))
    assert (job.recommend().recommendations.toPandas().source == "ranker").mean() > 0.95
    assert any("has no trees" in note for note in job.notes)


def test_the_weights_start_from_the_built_in_ones_and_move_with_the_evidence():
    features = features_of(["trend"])
    values = np.random.default_rng(0).gamma(2, size=(len(features), 20_000)).astype(np.float32)
    run, steadiness = np.arange(20_000) // 10, values[[feature.name for feature in features].index("steadiness")]
    chosen = steadiness == highest_in_run(run, steadiness)

    def weight(size):
        examples = Examples(run[:size], chosen[:size], values[:, :size])
        return linear_weights(features, examples, {"steadiness": -1})[-1]

    assert weight(0) == -1 < weight(100) < 0 < weight(20_000)
    assert {feature.name for feature in features_of(Ranker().signals) if feature.is_linear} == set(built_in_weights())


def test_nothing_after_a_cut_reaches_its_signals(sail, rows, monkeypatch):
    """Later check-ins are all given to a new user. Only labels may change, and with them the sample."""
    seen, fit = [], Learnt.fit
    monkeypatch.setattr(Learnt, "fit", lambda *given: seen.append(given[1].values) or fit(*given))
    monkeypatch.setattr("sidetrip.models.ranker.model.NEGATIVE_SHARE", 1)
    late = rows.timestamp > rows.timestamp.quantile(0.91)
    for history in (rows, rows.assign(user_id=rows.user_id.mask(late, "newcomer"))):
        Sidetrip(sail, sail.createDataFrame(history), settings={"ranker.links": 1000}).recommend()
    before, after = ({tuple(example) for example in raw.T} for raw in seen)
    assert len(after) > 5_000
    assert after <= before


def test_reasons_are_true_and_mixed(job, rows, city):
    lists = job.recommend({"ranker.min_positives": 100}).recommendations.toPandas()
    codes = lists.reason_code.value_counts(normalize=True)
    assert codes.max() <= 0.5
    assert {"because_you_went", "nearby", "trending", "friends", "your_kind"} <= set(codes.index)
    pois, pois_of = rows.groupby("poi_id").first(), naive.visited(rows)
    friends, now = pd.read_csv(city / "friends.csv").to_numpy(), rows.timestamp.max()
    firsts = rows.groupby(["poi_id", "user_id"]).timestamp.min()
    lately = (firsts >= now - pd.Timedelta(days=30)).groupby("poi_id").sum()
    times = rows.groupby(["user_id", "poi_id"]).timestamp.agg(["max", "size"])
    for row in lists.itertuples():
        own, numbers = pois_of[row.user_id], re.findall(r"\d+", row.reason)
        assert (row.because_poi_id is not None) == (row.reason_code == "because_you_went")
        if row.reason_code == "because_you_went":
            assert row.reason == f"Because you went to {pois.name[row.because_poi_id]}"
            assert kind_of(pois.category[row.because_poi_id]) in DESTINATIONS
            assert sum({row.poi_id, row.because_poi_id} <= visited for visited in pois_of.values()) >= 2
            last, count = times.loc[row.user_id, row.because_poi_id]
            assert count >= 3 or now - last <= pd.Timedelta(days=90)
        if row.reason_code == "nearby":
            assert row.distance_km <= int(numbers[0])
        if row.reason_code == "popular":
            assert int(numbers[0]) == sum(row.poi_id in visited for visited in pois_of.values())
        if row.reason_code == "trending":
            assert lately[row.poi_id] == int(numbers[0])
        if row.reason_code == "friends":
            circle = set(friends[(friends == row.user_id).any(axis=1)].ravel()) - {row.user_id}
            assert sum(row.poi_id in pois_of[friend] for friend in circle) >= 3
        if row.reason_code == "your_kind":
            assert row.category in set(pois.category[list(own)])


@pytest.mark.parametrize(
    ("category", "words"),
    [
        ("Art Gallery", "an Art Gallery"),
        ("General Store", "a General Store"),
        ("Other Great Outdoors", "a place with many of the same visitors"),
        ("General Entertainment", "a place with many of the same visitors"),
    ],
)
def test_a_place_without_a_name_is_called_by_its_category_unless_that_is_a_catch_all(sail, category, words):
    crowd = {f"u{number}": "famous" for number in range(20)}
    rows = visits(**dict.fromkeys("abc", "own linked"), asker="own", **crowd).assign(category=category)
    lists = Sidetrip(sail, rows).recommend(user_ids=["asker"]).recommendations.toPandas()
    assert lists.set_index("poi_id").reason["linked"] == f"Because you went to {words}"


def test_reasons_follow_the_signals_in_use(job):
    codes = job.recommend({"ranker.signals": ["place"]}).recommendations.toPandas().reason_code
    assert set(codes) == {"nearby", "popular"}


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
        sail,
        sail.createDataFrame(pd.concat([rows, opening])),
        settings={"ranker.min_positives": 100, "k": 100} | NO_RULES,
    )
    assert any("new" in pois for pois in as_lists(job.recommend().recommendations).values()) == listed
