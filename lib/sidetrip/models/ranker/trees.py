"""LightGBM's small trees as look-up tables, which score many candidates at once and show what moved each score."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sidetrip.arrays import Array


@dataclass
class Tree:
    features: list[int]
    thresholds: list[np.float32]
    leaf_of: Array
    """The leaf for each outcome of all the splits, one bit for each."""
    values: Array
    """By leaf."""
    paths: Array
    """Leaves by features: how far the splits on each feature move the score on the way to the leaf."""

    @classmethod
    def of(cls, dumped: dict[str, Any], features: int) -> Self:
        """From an entry of `Booster.dump_model()["tree_info"]`, with at most 17 leaves."""
        leaves = dumped["num_leaves"]
        tree = cls([], [], np.zeros(1 << leaves - 1, np.uint8), np.zeros(leaves), np.zeros((leaves, features)))
        tree._add(dumped["tree_structure"], np.arange(len(tree.leaf_of)), np.zeros(features))
        return tree

    def _add(self, node: dict[str, Any], outcomes: Array, moved: Array) -> None:
        if "split_feature" not in node:
            leaf = node.get("leaf_index", 0)
            self.leaf_of[outcomes], self.values[leaf], self.paths[leaf] = leaf, node["leaf_value"], moved
            return
        right = outcomes >> len(self.features) & 1 == 1
        threshold = np.float32(node["threshold"])  # signals are 32-bit floats, so the nearest one below splits alike
        self.thresholds.append(np.nextafter(threshold, -np.inf) if float(threshold) > node["threshold"] else threshold)
        self.features.append(node["split_feature"])
        for child, reached in ((node["left_child"], ~right), (node["right_child"], right)):
            further = moved.copy()
            further[node["split_feature"]] += (
                child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
            )
            self._add(child, outcomes[reached], further)

    def leaves(self, raw: Array) -> Array:
        """`raw` is features by candidates. Trying every split on whole rows is far quicker than walking the tree."""
        outcome = np.zeros(raw.shape[1], np.uint16)
        for feature, threshold in zip(self.features[::-1], self.thresholds[::-1], strict=True):
            outcome += outcome
            outcome += raw[feature] > threshold
        return self.leaf_of.take(outcome)
