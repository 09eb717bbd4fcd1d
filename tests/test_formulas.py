"""Pure functions against cases worked by hand and naive versions."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import naive
from sidetrip import arrays as vector
from sidetrip.evaluation import metrics
from sidetrip.evaluation.statistics import Moments
from sidetrip.rerankers.spread import spread
from sidetrip.rerankers.time_overlap import areas
from sidetrip.signals import categories, geo, hours, ranking
from sidetrip.signals.npmi import npmi

points = st.tuples(st.floats(-90, 90), st.floats(-180, 180))
small = st.integers(0, 5)
keys = st.sampled_from([-(2**63), -5, 0, 7, 2**40, 2**63 - 1])


def test_npmi():
    found = npmi(np.array([1, 2, 2, 8]), np.array([4, 4, 2, 8]), np.array([4, 4, 2, 8]), 8)
    assert found.tolist() == pytest.approx([-1 / 3, 0, 1, 1])


def test_the_four_areas():
    poi, user, covered = np.array([[0.4, 0.3, 0.2, 0.1], [0.5, 0.25, 0, 0.25], [0.1, 0, 0.6, 0]])
    assert areas(poi, user, covered) == pytest.approx((0.65, 0.05, 0.1, 0.2))


def test_spread_swaps_only_where_it_is_cheap():
    worth, poi = np.array([[1.2, 1.0, 0.9, 0.1]]), np.arange(4)[None]
    noon, night = [1, 0], [0, 1]
    views = np.array([[noon, noon, night, night]], np.float32)
    assert spread(worth, poi, views, 0.0, 3).tolist() == [[0, 1, 2]]
    assert spread(worth, poi, views, 0.07, 2).tolist() == [[0, 1]]  # 0.9 + 0.07 * sqrt(2) < 1
    assert spread(worth, poi, views, 0.08, 3).tolist() == [[0, 2, 1]]


def test_category_distances():
    table = categories.distances(np.array([[1.0, 0], [1, 1], [-1, 0], [0, 0]]))
    assert table[0, :3] == pytest.approx([0, 1 - math.sqrt(0.5), 1])
    assert np.isnan(table[3, :3]).all()
    assert table[3, 3] == 0


def test_best_hours_wrap_around_midnight():
    counts = np.zeros((3, 24))
    counts[0, [23, 0, 1, 12]] = 2, 2, 2, 5
    counts[1, 9] = 1
    assert hours.best_hours(counts).tolist() == ["23:00-02:00", "08:00-11:00", None]


def test_accuracy():
    found = metrics.accuracy(np.array([[0, 1, 0, 1], [0, 0, 0, 0]], bool), np.array([3, 1]))
    gains = (1 / math.log2(3) + 1 / math.log2(5)) / (1 + 1 / math.log2(3) + 1 / 2)
    expected = {"precision": 0.5, "recall": 2 / 3, "ndcg": gains, "map": (1 / 2 + 2 / 4) / 3, "hit_rate": 1}
    assert {name: float(values[0]) for name, values in found.items()} == pytest.approx(expected)
    assert not any(values[1] for values in found.values())


def test_interval_and_t_test_are_scipys():
    gaps = np.random.default_rng(0).normal(0.2, 1, 50)
    moments, test = Moments(len(gaps), gaps.sum(), gaps @ gaps), stats.ttest_1samp(gaps, 0)
    assert moments.p_value() == pytest.approx(test.pvalue)
    assert moments.interval() == pytest.approx(tuple(test.confidence_interval()))


@given(points, points)
def test_distance_is_the_haversine(one, other):
    found = geo.km_between(geo.unit_vectors(*np.array(one)), geo.unit_vectors(*np.array(other)))
    assert found == pytest.approx(naive.km(one, other), abs=1e-3)


@given(st.lists(st.tuples(small, small, small), unique_by=lambda row: (row[0], row[2])), st.integers(1, 4))
def test_best_in_runs(rows, count):
    rows.sort(key=lambda row: row[0])
    run, score, tie = np.array(rows, int).reshape(-1, 3).T
    by_run = (sorted((row for row in rows if row[0] == one), key=lambda row: (-row[1], row[2])) for one in range(6))
    assert [rows[i] for i in ranking.best_in_runs(run, score, tie, count)] == [
        row for found in by_run for row in found[:count]
    ]


@given(st.lists(st.tuples(keys, st.integers(0, 2**31), st.integers(0, 2**31), keys)))
def test_ordering(rows):
    assert [rows[i] for i in vector.ordering(*np.array(rows, np.int64).reshape(-1, 4).T)] == sorted(rows)
