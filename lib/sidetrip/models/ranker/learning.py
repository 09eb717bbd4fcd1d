"""A linear model of log signals, and boosted trees on what it leaves.

Both minimise the same loss: each POI that a user went on to visit is a choice among that user's candidates, with a
probability of softmax(score). Sums avoid BLAS, whose results depend on its thread count.
"""

from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, highest_in_run
from sidetrip.models.ranker.features import Features
from sidetrip.models.ranker.trees import Tree

LINEAR_PENALTY = 75
TREE_SETTINGS = {
    **{"num_leaves": 15, "learning_rate": 0.07, "min_data_in_leaf": 100, "lambda_l2": 50, "max_bin": 63},
    **{"extra_trees": True, "feature_fraction": 0.5},
    **{"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbose": -1},
}


def weighted_sum(weights: Array, features: Array) -> Array:
    total = np.zeros(features.shape[1])
    for weight, values in zip(weights, features, strict=True):
        total += weight * values
    return total


def softmax(run: Array, scores: Array) -> Array:
    """Within each run."""
    odds = np.exp(scores - highest_in_run(run, scores))
    return odds / np.bincount(run, odds)[run]


@dataclass
class Learnt:
    weights: Array
    trees: list[Tree]

    @classmethod
    def fit(cls, run: Array, chosen: Array, raw: Array, logs: Array, trees: int, seed: int) -> "Learnt":
        """`run` numbers the choices of one user at one cut, in rising order."""
        import lightgbm
        from scipy.optimize import minimize

        choices, spread = np.bincount(run, chosen)[run], logs.std(axis=1, dtype=float) + 1e-6
        standard = (logs - logs.mean(axis=1, dtype=float)[:, None]) / spread[:, None]

        def loss(weights: Array) -> tuple[float, Array]:
            chance = softmax(run, np.einsum("f,fn->n", weights, standard))
            gradient = np.einsum("fn,n->f", standard, choices * chance - chosen) + LINEAR_PENALTY * weights
            return LINEAR_PENALTY * np.square(weights).sum() / 2 - np.log(chance[chosen] + 1e-300).sum(), gradient

        weights = minimize(loss, np.zeros(len(logs)), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x / spread
        start = weighted_sum(weights, logs)

        def slopes(scores: Array, _: object) -> tuple[Array, Array]:
            expected = choices * softmax(run, start + scores)
            return expected - chosen, expected

        booster = lightgbm.train(
            TREE_SETTINGS | {"objective": slopes, "seed": seed}, lightgbm.Dataset(raw.T, chosen), trees
        )
        return cls(weights, [Tree.of(tree, len(raw)) for tree in booster.dump_model()["tree_info"]])

    def chances(self, row: Array, features: Features) -> Array:
        scores = weighted_sum(self.weights, features.logs)
        for tree in self.trees:
            scores += tree.values.take(tree.leaves(features.raw))
        return softmax(row, scores)

    def pushes(self, row: Array, features: Features, pairs: Array) -> dict[str, Array]:
        """By group of signals: how far it lifts each of these pairs' scores above the user's average candidate."""
        raw = features.raw.take(pairs, axis=1)
        moved = np.zeros(raw.T.shape)
        for tree in self.trees:
            moved += tree.paths.take(tree.leaves(raw), axis=0)
        pushes = {}
        for group in dict.fromkeys(features.raw_groups):
            own = np.equal(features.log_groups, group)
            linear = weighted_sum(self.weights[own], features.logs[own])
            usual = np.bincount(row, linear)[row[pairs]] / np.bincount(row)[row[pairs]]
            pushes[str(group)] = linear[pairs] - usual + moved[:, np.equal(features.raw_groups, group)].sum(axis=1)
        return pushes
