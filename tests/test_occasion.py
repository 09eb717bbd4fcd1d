"""What a user's query at a spot adds to the ranker: habits, what is next door, and circles."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from samples import TINY_BLOCKS, random_checkins
from sidetrip import Sidetrip
from sidetrip.arrays import table_of
from sidetrip.engine.frames import frame
from sidetrip.models.ranker.nearness import within_reach
from sidetrip.signals import hours
from sidetrip.signals.circles import circles, unit_length
from sidetrip.signals.geo import EARTH_KM, km_between, position_of, unit_vectors
from sidetrip.signals.pairs import km_of_pairs
from sidetrip.signals.timeliness import chances_by_slot
from sidetrip.tables import circles as tables
from sidetrip.tables.visitors import VISITORS

NORTH, EAST, KM = 40.7, -73.9, np.degrees(1 / EARTH_KM)


def on_the_equator(*km):
    return unit_vectors(np.zeros(len(km)), KM * np.array(km))


def test_within_reach_by_hand():
    points, others = on_the_equator(0, 1, 5), on_the_equator(0, 2, 9, 5)
    found = within_reach(np.array([0, 2, 2, 3]), points, np.array([0, 2, 3, 4]), others, np.float32([4, 10, 7, 3]), 1.0)
    assert found == pytest.approx([4 + 10 / 5, 4 / 2 + 10 / 2, 3], rel=1e-4)


def test_km_of_pairs_takes_any_indices():
    one, other = on_the_equator(0, 3), on_the_equator(1, 10, 4000)
    rows, columns = np.array([[0], [1]]), np.array([[2, -1, 0], [1, 0, 0]])
    assert km_of_pairs(one, rows, other, columns) == pytest.approx(km_between(one[rows], other[columns]))
    with pytest.raises(IndexError):
        km_of_pairs(one, rows, other, columns + 1)


def test_likeness_falls_with_the_hours_between_and_on_the_other_sort_of_day():
    late = hours.likeness([23])
    assert late[[23, 1, 21, 47, 11]] - 0.02 == pytest.approx([1, np.exp(-0.5), np.exp(-0.5), 0.3, 0], abs=1e-6)
    assert hours.likeness([]) == pytest.approx(np.full(hours.SLOTS, late.mean()))


def test_few_visitors_move_a_pois_hours_less_than_many():
    evening, morning = np.full((2, hours.SLOTS), 0.001, np.float32)
    evening[20] = morning[8] = 1 - 0.001 * (hours.SLOTS - 1)
    few, many = chances_by_slot(np.array([morning] * 2), np.array([3, 300]), np.array([evening] * 2))
    assert [few.sum(), many.sum()] == pytest.approx([1, 1])
    assert many[8] > few[8]
    assert many[20] < few[20]
    assert many[8] > many[9] > many[14]


def test_circles_join_pois_that_share_no_visitor():
    crowd_of_poi, crowd_of_user = np.arange(200) % 2, np.arange(400) % 2
    chance = np.where(crowd_of_poi[:, None] == crowd_of_user, 0.05, 0.003)
    went = np.random.default_rng(0).random(chance.shape) < chance
    pull, audience = circles(csr_array(went.astype(int)), went.sum(axis=1))
    fit, unlinked = unit_length(pull) @ audience.T, went.astype(int) @ went.T == 0
    alike = crowd_of_poi[:, None] == crowd_of_poi
    assert fit[unlinked & alike].mean() > 0 > fit[unlinked & ~alike].mean()
    assert np.linalg.norm(audience, axis=1).max() < 1


def checkins(user, poi, category, km_north, hour, days=(1,)):
    place = {"poi_id": poi, "category": category, "latitude": NORTH + KM * km_north, "longitude": EAST}
    return [{"user_id": user, **place, "timestamp": f"2025-12-{day:02}T{hour:02}:00-05:00"} for day in days]


def first_answers(sail, rows, times):
    queries = pd.DataFrame({"query_id": times, "time": times, "user_id": "asker", "latitude": NORTH, "longitude": EAST})
    answers = Sidetrip(sail, pd.DataFrame(rows)).answer(queries).answers.toPandas()
    return answers[answers["rank"] == 1].set_index("query_id").poi_id[times].tolist()


def twins(one, other):
    """Two POIs, each a name, a category and a place, with as many visitors at the same times."""
    return [row for poi in (one, other) for hour in range(24) for row in checkins(f"{poi[0]}{hour}", *poi, hour)]


def test_the_answer_is_next_to_where_the_user_is_at_that_hour(sail):
    rows = twins(("north cafe", "Café", 1), ("south cafe", "Café", -1))
    rows += checkins("asker", "office", "Office", 1.05, 12, range(1, 6))
    rows += checkins("asker", "school", "College", -1.05, 20, range(1, 6))
    assert first_answers(sail, rows, ["2025-12-08 12:00", "2025-12-08 20:00"]) == ["north cafe", "south cafe"]


def test_the_answer_is_of_the_kind_that_the_user_goes_to_at_that_hour(sail):
    rows = twins(("park", "Park", 1), ("museum", "Museum", -1))
    for number in range(4):
        rows += checkins("asker", f"garden {number}", "Garden", 500, 9)
        rows += checkins("asker", f"gallery {number}", "Art Gallery", 500, 17)
    assert first_answers(sail, rows, ["2025-12-08 09:00", "2025-12-08 17:00"]) == ["park", "museum"]


def test_of_equal_places_the_nearer_comes_first(sail):
    rows = twins(("a far cafe", "Café", 4), ("near cafe", "Café", -1)) + checkins("asker", "far off", "Park", 5000, 9)
    assert first_answers(sail, rows, ["2025-12-08 09:00"]) == ["near cafe"]


def test_answers_with_circles_in_two_regions_do_not_depend_on_the_blocks(sail):
    home = random_checkins(5, users=80, pois=120, rows=3000)
    away = home.assign(poi_id="t" + home.poi_id, latitude=home.latitude + 10)
    rows = pd.concat([home, away.assign(user_id=away.user_id.mask(away.index % 3 > 0, "t" + away.user_id))])
    queries = rows.iloc[::150][["user_id", "latitude", "longitude"]].assign(query_id=range(40), max_km=15, time="19:00")

    def answers(settings):
        found = Sidetrip(sail, rows, settings=settings).answer(queries).answers.toPandas()
        return found.sort_values(["query_id", "rank"], ignore_index=True)

    whole = answers({})
    assert whole.query_id.nunique() == 40
    pd.testing.assert_frame_equal(whole, answers(TINY_BLOCKS))


def test_each_region_is_fitted_alone_on_its_most_visited_safe_pois(sail, monkeypatch):
    def region(first, count, latitude):
        keys, draw = first + np.arange(count), np.random.default_rng(first)
        visitors = [sorted(draw.choice(100, 9 if key < first + 60 else 4, replace=False)) for key in keys]
        position = position_of(np.full(count, latitude), np.full(count, EAST), keys)
        found = {"poi": keys, "position": position, "visitors": list(map(len, visitors)), "visitor": visitors}
        return table_of(VISITORS, **found, safe=keys != first, hour=visitors)

    def fitted(*regions):
        return tables.circles(frame(sail, pa.concat_tables(regions)), 2).toPandas().set_index("poi").sort_index()

    monkeypatch.setattr(tables, "MOST_VISITS", 59 * 9)
    city, other_city, village = region(0, 80, 40), region(100, 80, 50), region(200, 20, 60)
    together = fitted(other_city, village, city)
    assert together.index.tolist() == [*range(1, 60), *range(101, 160)]
    pd.testing.assert_frame_equal(together.loc[:99], fitted(city))
