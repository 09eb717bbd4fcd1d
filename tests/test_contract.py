"""What holds for every model, filter and reranker in the registry."""

from collections import Counter

import pandas as pd
import pytest

import naive
from samples import TINY_BLOCKS, as_lists, random_checkins, saved, visits, whole
from sidetrip import InputError, Model, Reranker, Sidetrip, session
from sidetrip.config.registry import Config

MODELS = [name for name, part in Config().parts().items() if isinstance(part, Model)]
RERANKERS = [name for name, part in Config().parts().items() if isinstance(part, Reranker)]
QUICK = {"rank_geofm.epochs": 3, "lrt.hour_iterations": 3, "stacp.hour_iterations": 3, "ranker.min_positives": 20}
QUICK |= {"relevance.alpha": 3, "ranker.links": 8, "k": 5}


@pytest.fixture(scope="module")
def rows():
    rows = random_checkins(5, users=60, pois=80, rows=800)
    rows.loc[rows.poi_id.isin(["p1", "p7"]), "category"] = "HOME (Private)"
    rows.loc[rows.poi_id.str[1:].astype(int) % 4 == 0, "longitude"] -= 8  # a second town, a trip away
    return rows


@pytest.fixture(scope="module")
def files(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    friends = pd.DataFrame([(f"u{n % 60}", f"u{n * n % 59}") for n in range(200)], columns=["user_id", "friend_id"])
    newcomer = pd.DataFrame({"user_id": ["new"], "latitude": [40.7], "longitude": [-73.9]})
    tables = {"checkins": rows, "shuffled": rows.sample(frac=1, random_state=0), "friends": friends, "users": newcomer}
    return {name: saved(table, folder / f"{name}.csv") for name, table in tables.items()}


def job(spark, files, checkins="checkins", **settings):
    return Sidetrip(spark, files[checkins], friends=files["friends"], users=files["users"], settings=QUICK | settings)


def assert_safe_and_full(lists, rows):
    pois_of = naive.visited(rows)
    assert lists.groupby("user_id")["rank"].agg(sorted).to_dict() == {
        user: [1, 2, 3, 4, 5] for user in [*pois_of, "new"]
    }
    assert_safe(lists, rows)


def assert_safe(lists, rows):
    pois_of = naive.visited(rows)
    visitors = Counter(poi for pois in pois_of.values() for poi in pois)
    assert not lists.duplicated(["user_id", "poi_id"]).any()
    for row in lists.itertuples():
        assert row.poi_id not in {*pois_of.get(row.user_id, ()), "p1", "p7"}
        assert visitors[row.poi_id] >= 3
        assert len(row.reason) > 10
        assert not set(row.reason.replace(";", " ").split()) & set(pois_of)


@pytest.mark.parametrize("model", MODELS)
def test_safe_full_and_the_same_however_it_is_cut(sail, files, rows, model):
    lists = job(sail, files).recommend(model=model).recommendations.toPandas()
    assert_safe_and_full(lists, rows)
    assert set(lists.source) <= {model, "fallback"}
    assert (lists.source == model).mean() > 0.7
    assert whole(job(sail, files, "shuffled", **TINY_BLOCKS).recommend(model=model).recommendations) == whole(lists)


@pytest.mark.parametrize(("number", "model"), list(enumerate(MODELS)))
def test_with_a_filter_and_a_reranker(sail, files, rows, number, model):
    chosen = {"model": model, "filters": ["unexpected"], "reranker": RERANKERS[number % len(RERANKERS)]}
    lists = job(sail, files, **TINY_BLOCKS).recommend(chosen).recommendations.toPandas()
    assert_safe(lists, rows)
    pois_of = naive.visited(rows)
    assert (lists.source == model).sum() > 50
    for row in lists[::10].itertuples():
        assert any((naive.npmi(row.poi_id, poi, pois_of) or 0) < 0 for poi in pois_of[row.user_id])


def test_every_pipeline_gives_the_same_metrics_on_both_engines(jvm, files):
    def measured(spark):
        pipelines = [
            f"{model}{middle}+{reranker}"
            for model in MODELS
            for middle in ("", "+unexpected")
            for reranker in RERANKERS
        ]
        found = job(spark, files).evaluate(pipelines, {"evaluate.ks": [5]}).toPandas()
        return found.set_index(["pipeline", "metric"]).value.to_dict()

    on_spark = measured(jvm)
    with session("sail") as sail:
        assert measured(sail) == pytest.approx(on_spark)


@pytest.mark.parametrize("model", MODELS)
def test_counts_without_timestamps(sail, rows, model):
    counts = rows.groupby(["user_id", "poi_id", "latitude", "longitude"]).size().rename("count").reset_index()
    counted = Sidetrip(sail, sail.createDataFrame(counts), settings=QUICK)
    if model in ("lore", "lrt", "stacp"):
        with pytest.raises(InputError, match=f"{model} needs time"):
            counted.recommend(model=model)
    else:
        assert (counted.recommend(model=model).recommendations.toPandas().source == model).mean() > 0.7


@pytest.mark.parametrize("model", MODELS)
def test_the_smallest_history(sail, model):
    rows = visits(a="x y", b="x y", c="x y", d="x")
    assert as_lists(Sidetrip(sail, sail.createDataFrame(rows)).recommend(model=model).recommendations) == {"d": ["y"]}


@pytest.mark.parametrize("model", ["ranker", "usg", "popularity"])
def test_distance_limit(sail, files, model):
    free, near = (job(sail, files).recommend(model=model, max_km=km).recommendations.toPandas() for km in (None, 6))
    assert free.distance_km.max() > 6 >= near.distance_km.max()
    assert len(near) > len(free[free.distance_km <= 6])


def test_top_up_is_nearby_then_popular_with_ties_to_the_lower_id(sail):
    rows = visits(**dict.fromkeys("abc", "far2 far10 near9 near10"), d="far2 far10", e="far2", lone="spot")
    rows.loc[rows.poi_id.str.startswith("far"), "latitude"] = 10
    lists = Sidetrip(sail, sail.createDataFrame(rows)).recommend(model="relevance").recommendations.toPandas()
    lists = lists.query("user_id == 'lone'")
    assert as_lists(lists) == {"lone": ["near10", "near9", "far2", "far10"]}
    assert set(lists.source) == {"fallback"}
    assert lists.sort_values("rank").reason.iloc[0] == "Popular within 30 km of your usual area, with 3 visitors"


def test_caps_on_bots_and_hubs_are_reported_and_cut_no_corner_on_safety(sail, files, rows):
    caps = {"limits.user_checkins": 15, "limits.poi_visitors": 20}
    for model in ("ranker", "relevance"):
        capped = job(sail, files, **caps)
        lists = capped.recommend(model=model).recommendations.toPandas()
        assert_safe_and_full(lists, rows)
        assert whole(job(sail, files, **caps | TINY_BLOCKS).recommend(model=model).recommendations) == whole(lists)
    assert all(any(key in note for note in capped.notes) for key in caps)


def test_a_baseline_refuses_past_its_limit(sail, files):
    with pytest.raises(InputError, match=r"limits\.fit_pairs is 100"):
        job(sail, files, **{"limits.fit_pairs": 100}).recommend(model="usg")


def test_missing_friendships_are_reported(sail, files):
    alone = Sidetrip(sail, files["checkins"])
    alone.recommend(model="lfbca")
    assert any("lfbca has no friendships" in note for note in alone.notes)
