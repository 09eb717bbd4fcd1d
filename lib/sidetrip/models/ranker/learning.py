"""A linear model of log signals that starts from built-in weights, and boosted trees on what it leaves.

Both minimise the same loss: each POI that a user went on to visit is a choice among that user's candidates, with a
probability of softmax(score). Sums avoid BLAS, whose results depend on its thread count.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from sidetrip.arrays import Array, highest_in_run
from sidetrip.models.ranker.features import Feature, logs_of
from sidetrip.models.ranker.trees import LEAVES, Trees, tree_scores

WEIGHTS_FILE = files(__package__) / "weights.json"
LINEAR_PENALTY = 75
TREE_SETTINGS = {
    **{"num_leaves": LEAVES, "learning_rate": 0.07, "min_data_in_leaf": 100, "lambda_l2": 50, "max_bin": 63},
    **{"extra_trees": True, "feature_fraction": 0.5},
    **{"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbose": -1},
}


def built_in_weights() -> dict[str, float]:
    return json.loads(WEIGHTS_FILE.read_text())


def weighted_sum(weights: Array, logs: Array) -> Array:
    return np.einsum("f,fn->n", weights.astype(logs.dtype), logs)


def softmax(run: Array, scores: Array) -> Array:
    """Within each run."""
    odds = np.exp(scores - highest_in_run(run, scores), dtype=float)
    return odds / np.bincount(run, odds)[run]


@dataclass(frozen=True)
class Examples:
    run: Array
    """Numbers the choices of one user at one cut, in rising order."""
    chosen: Array
    values: Array
    """Features by examples."""

    @classmethod
    def pooled(cls, parts: Sequence["Examples"]) -> "Examples":
        firsts = np.cumsum([0, *(part.run.max(initial=-1) + 1 for part in parts)])
        run = np.concatenate([part.run + first for part, first in zip(parts, firsts, strict=False)])
        return cls(run, np.concatenate([part.chosen for part in parts]), np.hstack([part.values for part in parts]))

    def expected(self, scores: Array) -> tuple[Array, Array]:
        """Each example's chance, and how many of its user's choices that gives it."""
        chance = softmax(self.run, scores)
        return chance, np.bincount(self.run, self.chosen)[self.run] * chance


def pulled_weights(prior: Array, logs: Array, examples: Examples) -> Array:
    """One for each row of `logs`. They leave `prior` only as far as the examples pull them."""
    from scipy.optimize import minimize

    if not examples.chosen.any():
        return prior
    spread = logs.std(axis=1) + 1e-3
    standard, first = (logs - logs.mean(axis=1)[:, None]) / spread[:, None], weighted_sum(prior, logs)

    def loss(change: Array) -> tuple[float, Array]:
        chance, expected = examples.expected(first + weighted_sum(change, standard))
        gradient = np.einsum("fn,n->f", standard, expected - examples.chosen) + LINEAR_PENALTY * change
        return LINEAR_PENALTY * np.square(change).sum() / 2 - np.log(chance[examples.chosen] + 1e-300).sum(), gradient

    return prior + minimize(loss, 0 * prior, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x / spread


def linear_weights(features: Sequence[Feature], examples: Examples, start: Mapping[str, float]) -> Array:
    """One for each linear feature."""
    prior = np.array([start.get(feature.name, 0) for feature in features if feature.is_linear], float)
    return pulled_weights(prior, logs_of(features, examples.values).astype(float), examples)


def _boosted(examples: Examples, start: Array, trees: int, seed: int) -> Trees:
    import lightgbm

    def slopes(scores: Array, _: object) -> tuple[Array, Array]:
        _, expected = examples.expected(start + scores)
        return expected - examples.chosen, expected

    rows = lightgbm.Dataset(examples.values.T, examples.chosen)
    return Trees.of(
        lightgbm.train(TREE_SETTINGS | {"objective": slopes, "seed": seed}, rows, trees).dump_model()["tree_info"]
    )


@dataclass(frozen=True)
class Learnt:
    features: Sequence[Feature]
    weights: Array
    trees: Trees

    @classmethod
    def fit(cls, features: Sequence[Feature], examples: Examples, trees: int, seed: int) -> "Learnt":
        weights = linear_weights(features, examples, built_in_weights())
        if not trees:
            return cls(features, weights, Trees.of([]))
        start = weighted_sum(weights, logs_of(features, examples.values))
        return cls(features, weights, _boosted(examples, start, trees, seed))

    def scores(self, values: Array) -> Array:
        return weighted_sum(self.weights, logs_of(self.features, values)) + tree_scores(self.trees, values)
