"""Shelves, queries and similar places."""

import pandas as pd
import pytest

import naive
import sidetrip
from samples import ROOT, TINY_BLOCKS, as_lists, random_checkins, saved, table, visits
from sidetrip import InputError, Sidetrip, session

ROWS = sidetrip.generate(users=250).to_pandas()  # in Tallinn, to Wednesday 2025-12-31
POIS = ROWS.groupby("poi_id", as_index=False)[["latitude", "longitude", "category"]].first()
POIS_OF, PLACES = naive.visited(ROWS), POIS.set_index("poi_id")[["latitude", "longitude"]]
USER, (NORTH, EAST) = "synthetic-user-3", ROWS[["latitude", "longitude"]].median()
SHELVES = {
    "morning": {"hours": "06:00-10:00"},
    "late": {"hours": "22:00-02:00", "days": "weekend", "k": 4},
    "bakeries": {"categories": ["bak*"]},
    "culture": {"kinds": ["culture"], "max_km": 4},
}
SPOT = {"latitude": NORTH, "longitude": EAST, "max_km": 6}
QUERIES = pd.DataFrame(
    [
        {"query_id": "morning", "time": "2026-01-02 08:00", **SPOT},
        {"query_id": "the same, in UTC", "time": "2026-01-02T06:00:00Z", **SPOT},
        {"query_id": "night", "time": "23:30", **SPOT},
        {"query_id": "stranger", "user_id": "unknown", "time": "2026-01-02 08:00", **SPOT},
        {"query_id": "own", "user_id": USER, "category": "museum"},
        {"query_id": "away", "user_id": USER, "kind": "Food", **SPOT},
        {"query_id": "anywhere", "kind": "nightlife"},
        {"query_id": "twice", **SPOT},
        {"query_id": "twice", "user_id": USER},
        {"query_id": "clinic", "kind": "health", **SPOT},
        {"query_id": "off the map", "latitude": 95, "longitude": 0},
    ]
)


def by(rows, key):
    return rows.sort_values("rank").groupby(key).poi_id.agg(list).to_dict()


@pytest.fixture(scope="module")
def made():
    with session("sail") as spark:
        result = Sidetrip(spark, ROWS, settings={"shelves": SHELVES}).recommend(queries=QUERIES)
        names = ("recommendations", "shelves", "answers", "similar", "pois", "rejected")
        return {name: getattr(result, name).toPandas() for name in names}


def test_shelves_fit_their_hours_kinds_and_distance(made):
    shelves, allowed = dict(list(made["shelves"].groupby("shelf"))), made["pois"]
    assert {name: len(shelves[name]) for name in ("morning", "late", "bakeries")} == {
        "morning": 2500,
        "late": 1000,
        "bakeries": 2500,
    }
    assert (shelves["morning"].kind == "nightlife").mean() < 0.02
    assert (shelves["late"].kind == "nightlife").mean() > 0.8
    assert set(shelves["bakeries"].category) == {"Bakery"}
    assert set(shelves["culture"].kind) == {"culture"}
    assert shelves["culture"].distance_km.max() <= 4
    assert set(made["shelves"].poi_id) <= set(allowed.poi_id)
    assert not any(row.poi_id in POIS_OF[row.user_id] for row in made["shelves"].itertuples())


def test_a_narrow_shelf_is_full_wherever_such_places_exist(sail):
    users = pd.DataFrame({"user_id": ["new"], "latitude": [NORTH], "longitude": [EAST]})
    shelves = {"all": {"kinds": "culture", "k": 200}, "near": {"kinds": "culture", "max_km": 3}}
    result = Sidetrip(sail, ROWS, users=users, settings={"shelves": shelves}).recommend(user_ids=["new"])
    found = dict(list(result.shelves.toPandas().groupby("shelf")))
    assert len(found["near"]) == min(10, (found["all"].distance_km < 3).sum()) > 0


def test_queries_in_any_mix(made):
    rows = made["answers"]
    answers, kinds = by(rows, "query_id"), rows.groupby("query_id").kind.agg(list)
    assert {len(pois) for pois in answers.values()} == {10}
    assert answers["morning"] == answers["the same, in UTC"] == answers["stranger"]
    assert "nightlife" not in kinds["morning"]
    assert kinds["night"].count("nightlife") >= 5
    assert set(rows.query("query_id == 'own'").category) == {"Museum"}
    assert (set(kinds["away"]), set(kinds["anywhere"])) == ({"food"}, {"nightlife"})
    assert not POIS_OF[USER] & {*answers["own"], *answers["away"]}
    for row in rows[rows.query_id.isin(["night", "away"])].itertuples():
        assert row.distance_km == pytest.approx(naive.km((NORTH, EAST), PLACES.loc[row.poi_id]), abs=0.051)
        assert row.distance_km <= 6
    assert rows.groupby("query_id").user_id.first().dropna().to_dict() == {
        "away": USER,
        "own": USER,
        "stranger": "unknown",
    }


def test_bad_queries_are_rejected_with_their_reasons(made):
    assert made["rejected"].reason.value_counts().to_dict() == {
        "query_id of several queries": 2,
        "a kind that is never recommended": 1,
        "coordinates out of range": 1,
    }
    assert made["answers"].query_id.nunique() == len(QUERIES) - 4


def test_similar_places(made):
    categories, similar = made["pois"].set_index("poi_id").category, made["similar"]
    assert similar.groupby("poi_id")["rank"].max().to_dict() == dict.fromkeys(categories.index, 10)
    assert set(similar.similar_id) <= set(categories.index)
    assert not (similar.poi_id == similar.similar_id).any()
    assert (similar.poi_id.map(categories) == similar.similar_id.map(categories)).mean() > 0.3


def test_shared_visitors_count_for_more_than_popularity(sail):
    crowd = {f"u{number}": "famous" for number in range(20)}
    rows = visits(**dict.fromkeys("abcd", "niche twin famous"), **crowd)
    similar = Sidetrip(sail, rows).recommend().similar.toPandas().query("poi_id == 'niche'")
    assert similar.sort_values("rank").similar_id.tolist() == ["twin", "famous"]


def test_all_are_the_same_on_spark_in_many_blocks(jvm, made):
    limits = TINY_BLOCKS | {"limits.block_work": 60_000, "limits.shard_bytes": 600_000}
    result = Sidetrip(jvm, ROWS, settings={"shelves": SHELVES} | limits).recommend(queries=QUERIES)
    for name, keys in {"shelves": ["shelf", "user_id"], "answers": ["query_id"], "similar": ["poi_id"]}.items():
        one, other = (
            rows.sort_values([*keys, "rank"], ignore_index=True)
            for rows in (made[name], getattr(result, name).toPandas())
        )
        pd.testing.assert_frame_equal(one, other)


def test_chosen_users_and_answers_alone_are_those_of_the_whole_run(sail, made):
    job = Sidetrip(sail, ROWS)
    assert as_lists(job.recommend(user_ids=[USER, "unknown"]).recommendations) == {
        USER: as_lists(made["recommendations"])[USER]
    }
    alone = job.answer(QUERIES)
    assert by(alone.answers.toPandas(), "query_id") == by(made["answers"], "query_id")
    assert alone.recommendations.count() == 0


def test_a_traveller_is_served_by_their_taste(sail):
    home = random_checkins(3, users=60, pois=100, rows=1500)
    away = home.assign(user_id="t" + home.user_id, poi_id="t" + home.poi_id, latitude=home.latitude + 10)
    fans = [home[home.category == kind].drop_duplicates("poi_id").assign(user_id=kind) for kind in ("Park", "Bar")]
    queries = pd.DataFrame(
        {"query_id": ["Park", "Bar"], "user_id": ["Park", "Bar"], "latitude": 50.7, "longitude": -73.9}
    )
    job = Sidetrip(
        sail, pd.concat([home, away, *fans]), settings={"rules.max_per_category": 10, "ranker.training_users": 1}
    )
    answers = job.answer(queries.assign(max_km=20)).answers.toPandas()
    counts = pd.crosstab(answers.query_id, answers.category)
    assert answers.poi_id.str.startswith("t").all()
    assert counts.Park["Park"] > counts.Park["Bar"]
    assert counts.Bar["Bar"] > counts.Bar["Park"]


def test_nothing_is_offered_for_a_time_when_it_is_closed(sail, made):
    morning, late = (
        by(made["answers"], "query_id")["morning"],
        made["shelves"].query("shelf == 'late'").poi_id.mode()[0],
    )
    hours = {
        morning[0]: "Mo-Su 09:00-18:00",
        morning[1]: "Fr 07:00-09:00",
        morning[2]: "ask",
        late: "Mo-Sa 20:00-04:00",
    }
    job = Sidetrip(sail, ROWS, pois=POIS.assign(opening_hours=POIS.poi_id.map(hours)), settings={"shelves": SHELVES})
    result = job.recommend(queries=QUERIES)
    assert by(result.answers.toPandas(), "query_id")["morning"][:2] == morning[1:3]
    assert late not in set(result.shelves.toPandas().query("shelf == 'late'").poi_id)
    assert any("1 POIs have opening hours that are not" in note for note in job.notes)


def test_one_run_publishes_them_and_show_reads_them(run, cli, out, tmp_path):
    queries = saved(QUERIES, tmp_path / "queries.csv")
    done = run(saved(ROWS, tmp_path / "rows.csv"), "--config", ROOT / "conf/nightly.toml", "--queries", queries)
    assert "Of 11 queries, 7 have answers" in done.out
    assert table(out, "shelves").shelf.nunique() == 4
    assert len(table(out, "rejected")) == 4
    assert {table(out, name).run_id[0] for name in ("shelves", "answers", "similar")} == {done.lists.run_id[0]}
    assert cli("show", out, "--user", USER, "--shelf", "coffee").out.count("Synthetic Coffee Shop") >= 10
    assert cli("show", out, "--poi", done.lists.poi_id[0]).out.count("synthetic-poi-") >= 11


def test_evaluate_scores_queries_beside_the_most_visited_in_reach(sail):
    found = Sidetrip(sail, ROWS).evaluate(["ranker"], {"evaluate.query_km": 3}).toPandas().query("k == 5")
    values = found.set_index("metric").value
    assert 1 > values["query_hit_rate"] > 1.1 * values["query_hit_rate_popular"] > 0
    assert values["query_mrr"] < values["query_hit_rate"]


@pytest.mark.parametrize(
    ("shelf", "cause"),
    [({"hours": "5pm"}, "17:00-22:00"), ({"days": "someday"}, "weekend"), ({"kinds": ["health"]}, "bars")],
)
def test_a_bad_shelf_is_named(sail, shelf, cause):
    with pytest.raises(InputError, match=f"shelves.x.*{cause}"):
        Sidetrip(sail, ROWS, settings={"shelves.x": shelf})
