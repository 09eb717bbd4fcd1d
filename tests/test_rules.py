"""The editorial rules, for every model and the top-up; and where a user's area is."""

import pandas as pd
import pytest

import naive
import sidetrip
from samples import as_lists, random_checkins, visits
from sidetrip import Filter, Sidetrip

ROWS = random_checkins(8, users=50, pois=90, rows=1200)
NOW = ROWS.timestamp.max()


def at(poi, times, users, **more):
    rows = pd.DataFrame({"user_id": users, "timestamp": times})
    return rows.assign(**{"poi_id": poi, "latitude": 40.7, "longitude": -73.9, "category": "Zoo"} | more)


def days_ago(*days):
    return [NOW - pd.Timedelta(days=day) for day in days]


@pytest.mark.parametrize("model", ["ranker", "usg", "popularity", "relevance"])
def test_lists_keep_to_the_rules(sail, model):
    number = ROWS.poi_id.str[1:].astype(int)
    names = ("Joe's #" + number.astype(str)).where(number % 3 == 0, ("Place " + ROWS.poi_id))
    rows = ROWS.assign(category=ROWS.category.mask(number < 2, "Airport"), name=names.mask(number == 4, "JOES - Soho"))
    job = Sidetrip(
        sail, rows, settings={"model": model, "relevance.alpha": 9, "rules.exclude_categories": ["mus*"], "k": 7}
    )
    lists = job.recommend().recommendations.toPandas()
    assert set(lists.groupby("user_id").size()) == {7}
    assert set(lists.category) == {"Café", "Bar", "Park"}
    assert lists.groupby(["user_id", "category"]).size().max() == 3
    assert lists[lists.name.str.lower().str.startswith("joe")].groupby("user_id").size().max() == 1
    free = job.recommend({"rules.enabled": False}).recommendations.toPandas()
    assert {"Airport", "Museum"} <= set(free.category)


def test_idle_and_closed_places_and_past_events_are_left_out(sail):
    crowd = [f"u{number}" for number in range(8)]
    places = {
        "idle": days_ago(*range(100, 260, 20)),
        "storm": days_ago(30, 30, 29, 29, 28, 27, 27, 4),
        "parade": days_ago(*[1] * 8),
        "shut": days_ago(*range(0, 40, 5)),
        "steady": days_ago(*range(0, 40, 5)),
        "opening": days_ago(*range(8)),
    }
    regulars = at("club", days_ago(*[35] * 8, *range(8)), crowd * 2)
    rows = pd.concat([ROWS, regulars, *(at(poi, times, crowd) for poi, times in places.items())])
    pois = rows.groupby("poi_id", as_index=False)[["latitude", "longitude"]].first()
    job = Sidetrip(sail, rows, pois=pois.assign(closed=pois.poi_id == "shut"), settings={"model": "popularity"})

    def offered(**rules):
        return set(job.recommend(rules=rules).pois.toPandas().poi_id) & {*places, "club"}

    assert offered(enabled=True) == {"steady", "opening", "club"}
    assert "idle" in offered(max_idle_days=110)
    assert offered(enabled=False) == {*places, "club"} - {"shut"}


def test_errands_are_evidence_and_never_a_reason(sail):
    rows = visits(me="stop", **dict.fromkeys("abc", "stop pier"), **dict.fromkeys("defg", "mall"))
    rows["category"] = rows.poi_id.map({"stop": "Train Station", "pier": "Beach", "mall": "Mall"})
    lists = Sidetrip(sail, rows).recommend(reranker="none").recommendations.toPandas().query("user_id == 'me'")
    assert as_lists(lists) == {"me": ["pier", "mall"]}
    assert lists.because_poi_id.isna().all()


def test_hits_are_visits_to_destinations_for_every_pipeline(sail):
    history, later = visits(a="x y stop", b="x y stop", c="x y stop", d="x"), visits(d="y stop new")
    kinds = {"stop": "Bus Stop", "new": "Bank", "x": "Bar", "y": "Park"}
    history, later = (rows.assign(category=rows.poi_id.map(kinds)) for rows in (history, later))
    for enabled, recall in ((True, 1), (False, 2 / 3)):
        found = Sidetrip(sail, history).evaluate(["usg", "ranker"], {"rules.enabled": enabled}, later).toPandas()
        assert found.query("metric == 'recall' and k == 10").value.tolist() == pytest.approx([recall, recall])


class Bakeries(Filter):
    name = "bakeries"

    def keeps(self, request, row, poi):
        return request.block.pois["category"][poi] == "Bakery"


@pytest.mark.parametrize("model", ["ranker", "relevance"])
def test_a_filter_holds_for_the_top_up_and_its_lists_are_full(sail, model):
    rows = sidetrip.generate(users=400).to_pandas()
    job = Sidetrip(sail, rows, parts=[Bakeries()], settings={"relevance.alpha": 8, "ranker.candidates": 20})
    lists = job.recommend(model=model, filters=["bakeries"]).recommendations.toPandas()
    assert set(lists.category) == {"Bakery"}
    assert len(lists) == 4000


def test_the_area_follows_a_move_and_not_a_weekend_away(sail):
    away = ROWS.assign(user_id="t" + ROWS.user_id, poi_id="t" + ROWS.poi_id, latitude=ROWS.latitude + 3)
    old_home = [at("old", days_ago(*range(first, 300)), user) for user, first in (("mover", 25), ("tripper", 2))]
    trip = at("tp1", [NOW - pd.Timedelta(hours=hour) for hour in range(30)], "tripper", latitude=43.7)
    moved = at([f"tp{number}" for number in range(8)], days_ago(*range(0, 24, 3)), "mover", latitude=43.7)
    job = Sidetrip(sail, pd.concat([ROWS, away, *old_home, trip, moved]))
    lists = as_lists(job.recommend(max_km=30).recommendations)
    assert [poi[0] for poi in lists["mover"]] == ["t"] * 10
    assert [poi[0] for poi in lists["tripper"]] == ["p"] * 10


def test_new_users_get_what_is_near_them_or_nothing(sail):
    spots = {"north": (40.77, -73.9), "south": (40.63, -73.9), "london": (51.5, -0.1)}
    users = pd.DataFrame([(user, *spot) for user, spot in spots.items()], columns=["user_id", "latitude", "longitude"])
    lists = as_lists(Sidetrip(sail, ROWS, users=users).recommend().recommendations)
    places = ROWS.groupby("poi_id")[["latitude", "longitude"]].first()
    assert "london" not in lists
    for user, other in (("north", "south"), ("south", "north")):
        own, others = (sum(naive.km(spots[one], places.loc[poi]) for poi in lists[user]) for one in (user, other))
        assert own < 0.7 * others


def test_tune_searches_discovery(sail):
    best = Sidetrip(sail, ROWS).tune(tune={"metric": "discovery", "trials": 2, "search.ranker.discovery": [0, 1]})
    assert best["ranker.discovery"] in (0, 1)
