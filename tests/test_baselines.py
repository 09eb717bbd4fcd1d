"""The published models against dense, naive versions of their formulas."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from scipy.stats import multivariate_normal

import naive
from samples import NO_RULES, random_checkins
from sidetrip import Sidetrip
from sidetrip.models.lglmf import likelihood_gradient
from sidetrip.models.rank_geofm import nearness
from sidetrip.signals.geo import unit_vectors

ROWS = random_checkins(2, users=16, pois=60, rows=170)
USERS, POIS = sorted(set(ROWS.user_id)), sorted(set(ROWS.poi_id))
COUNTS = pd.crosstab(ROWS.user_id, ROWS.poi_id).to_numpy(float)
BEEN = (COUNTS > 0).astype(float)
PLACES = ROWS.groupby("poi_id")[["latitude", "longitude"]].first().to_numpy()
KM = np.array([[naive.km(one, other) for other in PLACES] for one in PLACES])
EDGES = [(n, (3 * n + 1) % 14) for n in range(14)] + [(0, 5), (0, 9)]
FRIENDS = np.zeros((16, 16))
FRIENDS[tuple(zip(*EDGES, strict=True))] = 1
FRIENDS = np.maximum(FRIENDS, FRIENDS.T)
OTHERS = 1 - np.eye(16)


def scaled(matrix, by):
    return np.divide(matrix, by, out=np.zeros_like(matrix), where=by > 0)


def shares(matrix):
    return scaled(matrix, matrix.sum(axis=1, keepdims=True))


def cosines(matrix):
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    return unit @ unit.T * OTHERS


@pytest.fixture
def scores(sail):
    """A model's scores as a table of users by POIs, with NaN where it offers nothing."""
    friends = sail.createDataFrame([(USERS[a], USERS[b]) for a, b in EDGES], "user_id string, friend_id string")
    settings = NO_RULES | {"reranker": "none", "top_up.enabled": False, "safety.min_visitors": 1, "k": 100}
    job = Sidetrip(sail, sail.createDataFrame(ROWS), friends=friends, settings=settings)

    def of(model, **more):
        lists = job.recommend(more, model=model).recommendations.toPandas()
        return (
            lists.pivot(index="user_id", columns="poi_id", values="score").reindex(index=USERS, columns=POIS).to_numpy()
        )

    return of


def test_usg(scores):
    def jaccard(sets):
        both = sets @ sets.T
        return scaled(both, sets.sum(axis=1)[:, None] + sets.sum(axis=1) - both)

    bins = Counter(int(KM[i, j]) for row in BEEN for i, j in itertools.combinations(np.flatnonzero(row), 2))
    design, share = zip(*(([1, np.log10(km)], np.log10(n / bins.total())) for km, n in bins.items() if km), strict=True)
    design = np.array(design)
    exponent = (np.linalg.inv(design.T @ design + 0.1 * np.eye(2)) @ design.T @ share)[1]
    logs = np.where(BEEN, -np.inf, exponent * BEEN @ np.log(np.maximum(KM, 0.01)))
    expected = 0.1 * np.exp(logs - logs.max(axis=1, keepdims=True))
    for weight, people in ((0.8, cosines(BEEN)), (0.1, FRIENDS * (0.05 * jaccard(FRIENDS) + 0.95 * jaccard(BEEN)))):
        part = people @ BEEN * (1 - BEEN)
        expected += weight * scaled(part, part.max(axis=1, keepdims=True))
    assert np.nan_to_num(scores("usg")) == pytest.approx(expected, abs=1e-8)


def test_lfbca(scores):
    step = 0.7 * shares(cosines(COUNTS)) + 0.3 * shares(FRIENDS)
    expected = 0.85 * np.linalg.inv(np.eye(16) - 0.15 * step) * OTHERS @ shares(COUNTS) * (1 - BEEN)
    assert np.nan_to_num(scores("lfbca", **{"lfbca.epsilon": 1e-9})) == pytest.approx(expected, abs=1e-8)
    within = (BEEN @ (KM <= 2)) > 0
    assert (~np.isnan(scores("lfbca", **{"lfbca.radius_km": 2})) == (within & (expected > 0))).all()


def test_lore(scores):
    transitions, recency = np.zeros((len(POIS), len(POIS))), np.zeros_like(COUNTS)
    for user, own in ROWS.sort_values("timestamp").groupby("user_id"):
        pois = list(map(POIS.index, own.poi_id))
        np.add.at(recency[USERS.index(user)], pois, 2 ** (-0.05 * np.arange(len(pois))[::-1]))
        for (one, other), gap in zip(itertools.pairwise(pois), own.timestamp.diff()[1:], strict=True):
            transitions[one, other] += gap <= pd.Timedelta(days=1)
    apart = KM[np.ix_(COUNTS.argmax(axis=1), COUNTS.argmax(axis=1))] * FRIENDS
    social = shares(FRIENDS * (1 - apart / (1 + apart.max(axis=1, keepdims=True)))) @ COUNTS
    sequential, found = shares(recency) @ shares(transitions) * (1 - BEEN), scores("lore")
    for user, own in enumerate(PLACES[row > 0] for row in BEEN):
        width = len(own) ** (-1 / 6) * np.sqrt(own.var(axis=0).mean())
        base = sequential[user] * np.mean([multivariate_normal(place, width**2).pdf(PLACES) for place in own], axis=0)
        offered = np.flatnonzero(sequential[user])
        expected = sorted(offered, key=lambda poi: (-base[poi] * social[user, poi], -base[poi]))
        assert sorted(np.flatnonzero(found[user] > 0), key=lambda poi: -found[user, poi]) == expected


def test_mgm_is_all_that_the_centres_change(scores):
    """With a share that no centre reaches, the score is the Poisson factors' alone."""
    apart = {"mgmpfm.centre_km": 4}
    ratios = scores("mgmpfm", **apart) / scores("mgmpfm", **{"mgmpfm.centre_km": 0.001, "mgmpfm.centre_share": 1})
    for user, counts in enumerate(COUNTS):
        left, centres = sorted(np.flatnonzero(counts), key=lambda poi: -counts[poi]), []
        while left:
            group = [poi for poi in left if KM[left[0], poi] <= 4]
            left = [poi for poi in left if poi not in group]
            if len(points := np.repeat(PLACES[group], counts[group].astype(int), axis=0)) >= 2:
                logs = multivariate_normal(points.mean(axis=0), np.cov(points.T) + 1e-6 * np.eye(2)).logpdf(PLACES)
                centres.append(
                    (len(points) ** 0.2, logs, [1 + naive.km(points.mean(axis=0), place) for place in PLACES])
                )
        weights, logs, far = map(np.array, zip(*centres, strict=True))
        expected = (weights[:, None] / weights.sum() * shares(np.exp(logs - logs.max(axis=0)).T).T / far).sum(axis=0)
        assert ratios[user][counts == 0] == pytest.approx(expected[counts == 0], rel=1e-6)


def test_lglmf_gradient_covers_all_pairs():
    random = np.random.default_rng(0)
    users, pois = random.normal(size=(300, 4)), random.normal(size=(2500, 4))
    confidence = 9.0 * (random.random((300, 2500)) < 0.01)
    expected = (confidence * expit(-users @ pois.T) - expit(users @ pois.T)) @ pois
    assert likelihood_gradient(users, pois, csr_array(confidence)) == pytest.approx(expected)


def test_lglmf_puts_the_home_area_first(scores):
    found, inside = scores("lglmf", **{"lglmf.radius_km": 6}), KM[COUNTS.argmax(axis=1)] <= 6
    assert ((found > 0) == inside)[BEEN == 0].all()


def test_rank_geofm_neighbours_leave_out_the_poi_itself():
    weights = nearness(unit_vectors(np.array([10, 10, 10.1, 20]), np.zeros(4)), 2).toarray()
    far = 1 / naive.km((10, 0), (10.1, 0))
    assert weights[1] == pytest.approx(np.array([2, 0, far, 0]) / (2 + far))
    assert not weights.diagonal().any()


def test_the_factor_models_learn(sail, city):
    """Each beats a copy of Rank-GeoFM that takes no step, which ranks by chance."""
    entries = [
        {
            "name": "chance",
            "pipeline": "rank-geofm",
            "set": {"rank_geofm": {"rate": 1e-12, "epochs": 1, "neighbours": 1}},
        }
    ]
    entries += [{"name": "by hour", "pipeline": "rank-geofm", "set": {"rank_geofm.time_aware": True}}]
    found = Sidetrip(sail, city / "checkins.csv").evaluate([*entries, "rank-geofm", "lrt", "lglmf", "stacp"]).toPandas()
    precision = found.query("metric == 'precision' and k == 10").set_index("pipeline").value
    assert (precision.drop("chance") > 1.5 * precision["chance"]).all(), precision
