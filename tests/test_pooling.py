"""The intervals of realised metrics, on simulated nights."""

import numpy as np
import pytest
from scipy import stats

from sidetrip.evaluation import pooling

TRIALS = 400


def nights_of(random, sizes, uplift=1.0, nights=14, rate=0.02):
    """The same users return each night, and some of them follow their lists far more often than others do."""
    found = [{} for _ in range(nights)]
    for name, size in sizes.items():
        bucket = random.integers(pooling.BUCKETS, size=size)
        eagerness = random.gamma(0.5, 2 * rate, size) * (1 if name == "control" else uplift)
        for night in found:
            visits = random.poisson(eagerness)
            sums = (np.ones(size), np.ones(size), visits, visits / 10, 0 * visits)
            night[name] = np.array([np.bincount(bucket, values, pooling.BUCKETS) for values in sums])
    return found


def row(nights, metric, variant="shown"):
    rows = pooling.rows_of(nights, ["control", "shown"], ["control"])
    return next(row for row in rows if (row["metric"], row.get("variant")) == (metric, variant))


def significant(sizes, trials=TRIALS, **more):
    random = np.random.default_rng(0)
    uplifts = [row(nights_of(random, sizes, **more), "uplift") for _ in range(trials)]
    return np.mean([uplift.get("p_value", 1) < 0.05 for uplift in uplifts])


@pytest.mark.parametrize(
    ("sizes", "more"),
    [
        ({"control": 500, "shown": 500}, {}),
        ({"control": 500, "shown": 500}, {"rate": 0.3}),
        ({"control": 100, "shown": 900}, {}),
        ({"control": 100, "shown": 900}, {"nights": 1, "rate": 0.01}),
    ],
)
def test_identical_variants_differ_about_one_time_in_twenty(sizes, more):
    assert 0.02 <= significant(sizes, **more) <= 0.08


def test_a_planted_uplift_is_found():
    assert significant({"control": 2000, "shown": 2000}, trials=50, uplift=1.4) > 0.9


def test_intervals_allow_for_users_who_return():
    random = np.random.default_rng(1)
    rows = [row(nights_of(random, {"shown": 1000}, rate=0.3), "precision") for _ in range(TRIALS)]
    assert 0.92 <= np.mean([one["low"] < 0.03 < one["high"] for one in rows]) <= 0.98


def test_with_a_user_in_each_bucket_it_is_students_test():
    one, other = np.array([0, 1, 4, 2, 0.0]), np.array([3, 5, 4.0])
    gap = pooling.Ratio(one, np.ones(5)).minus(pooling.Ratio(other, np.ones(3)))
    assert gap.p_value() == pytest.approx(stats.ttest_ind(one, other).pvalue)
    interval = pooling.Ratio(one, np.ones(5)).estimate().interval()
    assert interval == pytest.approx(tuple(stats.ttest_1samp(one, 0).confidence_interval()))


def test_without_any_visit_nothing_is_sure():
    nights = nights_of(np.random.default_rng(0), {"control": 50, "shown": 50}, rate=0)
    assert not {"low", "high", "p_value"} & {*row(nights, "uplift"), *row(nights, "precision")}
