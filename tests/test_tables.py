"""The tables between the stages, against plain Python, however the work is cut up."""

from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pyspark.sql import functions as F

import naive
from samples import NO_RULES, TINY_BLOCKS, random_checkins, saved, table
from sidetrip import Sidetrip
from sidetrip.engine.ranges import Budget, Ranges
from sidetrip.signals.links import Moment, Visited, strongest_links
from sidetrip.tables.favourites import CUBE, in_patches, patches_around
from sidetrip.tables.hours import histograms

ROWS = random_checkins(1, users=40, pois=50, rows=420)
POIS_OF = naive.visited(ROWS)
VISITORS = Counter(poi for pois in POIS_OF.values() for poi in pois)


def test_affinity_neighbours_and_user_hours(spark):
    settings = NO_RULES | TINY_BLOCKS | {"relevance.alpha": 4, "model": "popularity"}
    result = Sidetrip(spark, spark.createDataFrame(ROWS), settings=settings).recommend()

    together = Counter(pair for pois in POIS_OF.values() for pair in permutations(pois, 2))
    links = [
        (one, other, count, float(naive.npmi(one, other, POIS_OF)))
        for (one, other), count in sorted(together.items())
        if count >= 2 and min(VISITORS[one], VISITORS[other]) >= 3
    ]
    expected = spark.createDataFrame(links, "poi_id string, other_id string, together long, npmi double")
    assert_approx_df_equality(result.affinity.orderBy("poi_id", "other_id"), expected, 1e-9, ignore_nullable=True)

    shared = [(one, other, len(POIS_OF[one] & POIS_OF[other])) for one, other in permutations(POIS_OF, 2)]
    pairs = [row for row in shared if row[2] >= 4]
    expected = spark.createDataFrame(pairs, "user_id string, neighbour_id string, shared long")
    assert_df_equality(result.neighbours, expected, ignore_row_order=True, ignore_nullable=True)

    hours = result.user_hours.toPandas().set_index("user_id").hours
    assert len(hours) == len(POIS_OF)
    for user, shares in naive.histograms(ROWS, "user_id").items():
        assert hours[user] == pytest.approx(np.array(shares, float))


def test_keep_publishes_them(run, out, tmp_path):
    run(saved(ROWS, tmp_path / "rows.csv"), "--keep", "affinity", "--keep", "neighbours", "--keep", "user_hours")
    run_ids = {name: set(table(out, name).run_id) for name in ("affinity", "neighbours", "user_hours")}
    assert all(found == set(table(out, "recommendations").run_id) for found in run_ids.values())


@given(arrays(bool, (8, 6)), st.integers(1, 5))
def test_links_are_the_strongest_walks(visited, most):
    def rows_of(matrix):
        return Visited.of(matrix.sum(axis=1), np.nonzero(matrix)[1], np.zeros(matrix.sum()))

    pois, went = np.arange(6), rows_of(visited)
    now = Moment.of(went, visited.sum(axis=1), 1e6)
    others, values = strongest_links(rows_of(visited.T), went, now, pois, pois, 6, 1, most)
    source, other, (together, walk) = np.nonzero(others >= 0)[0], others[others >= 0], values[others >= 0].T
    shared = visited.T.astype(int) @ visited * (1 - np.eye(6, dtype=int))
    steps = visited / np.maximum(visited.sum(axis=1, keepdims=True), 1)
    expected = (shared >= 2) * (visited.T @ steps) / np.maximum(visited.sum(axis=0), 1)[:, None]
    assert together.tolist() == shared[source, other].tolist()
    assert walk == pytest.approx(expected[source, other], rel=1e-5)
    for poi in pois:
        best = -np.sort(-expected[poi])[:most]
        assert walk[source == poi] == pytest.approx(best[best > 0], rel=1e-5)


def test_histograms(spark):
    counts = [("a", [0] * 9 + [3] + [0] * 23 + [1]), ("b", [2]), ("b", [0, 6]), ("c", [0])]
    rows = spark.createDataFrame(counts, "key string, counts array<int>")
    for slots, first in ((48, ([9, 33], [0.75, 0.25])), (24, ([9], [1.0]))):
        expected = [("a", *first), ("b", [0, 1], [0.25, 0.75])]
        assert sorted(map(tuple, histograms(rows, "key", "counts", slots).collect())) == expected


@pytest.mark.parametrize("centre", [(40.7, -73.9), (0, 180), (89.99, 0)])
def test_the_patches_around_a_spot_hold_all_within_their_radius(sail, centre):
    points = np.random.default_rng(0).normal(centre, 0.03, (300, 2))
    rows = pd.DataFrame({"latitude": np.minimum(points[:, 0], 90), "longitude": (points[:, 1] + 180) % 360 - 180})
    pois = sail.createDataFrame(rows.assign(poi=rows.index, allowed=True))
    spots = sail.createDataFrame(rows[:30].assign(block=rows.index[:30]))
    found = patches_around(spots, (2.0,)).join(in_patches(pois, (2.0,)), CUBE, "inner").select("block", "poi")
    near = {(a, b) for a in range(30) for b in range(300) if naive.km(rows.values[a], rows.values[b]) <= 2}
    assert near <= set(map(tuple, found.collect())) != {(a, b) for a in range(30) for b in range(300)}


def test_ranges_hold_equal_work(sail):
    rows = sail.range(1000).select("id", F.col("id").cast("double").alias("position"))
    work = F.when(F.col("id") < 500, 3).otherwise(1)
    ranges = Ranges.of(rows, "id", 1000, work, Budget(work=400, cores=1))
    sums = rows.select(ranges.block, work.alias("work")).toPandas().groupby("block").work.sum()
    assert sums.to_dict() == pytest.approx(dict.fromkeys(range(5), 400), abs=3)
