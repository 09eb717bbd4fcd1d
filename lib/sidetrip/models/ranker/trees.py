"""LightGBM's small trees as look-up tables, which score many candidates at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sidetrip.arrays import Array
from sidetrip.signals.compiled import compiled

LEAVES = 12
AT_ONCE = 2048


class Trees(NamedTuple):
    """Trying every split on a row of candidates is vector code, and far quicker than walking a tree for each."""

    feature: Array
    threshold: Array
    """Trees by splits, like `feature`."""
    value: Array
    """Trees by the outcomes of all their splits, one bit for each."""

    @classmethod
    def of(cls, dumped: Sequence[dict[str, Any]]) -> "Trees":
        """From `Booster.dump_model()["tree_info"]`, with at most `LEAVES` leaves each."""
        splits = (len(dumped), LEAVES - 1)
        values = np.zeros((len(dumped), 1 << LEAVES - 1), np.float32)
        trees = cls(np.zeros(splits, np.int64), np.zeros(splits, np.float32), values)
        for number, tree in enumerate(dumped):
            trees._add(number, tree["tree_structure"], np.arange(values.shape[1]))
        return trees

    def _add(self, tree: int, node: dict[str, Any], outcomes: Array) -> None:
        if "split_feature" not in node:
            self.value[tree, outcomes] = node["leaf_value"]
            return
        split, threshold = node["split_index"], np.float32(node["threshold"])
        if float(threshold) > node["threshold"]:  # signals are 32-bit floats, so the nearest one below splits alike
            threshold = np.nextafter(threshold, -np.inf)
        self.feature[tree, split], self.threshold[tree, split] = node["split_feature"], threshold
        right = outcomes >> split & 1 == 1
        self._add(tree, node["left_child"], outcomes[~right])
        self._add(tree, node["right_child"], outcomes[right])


@compiled
def tree_scores(trees: Trees, values: Array) -> Array:
    """`values` is features by candidates."""
    scores, outcomes = np.zeros(values.shape[1], np.float32), np.empty(AT_ONCE, np.uint32)
    for start in range(0, len(scores), AT_ONCE):
        sums = scores[start : start + AT_ONCE]
        for tree in range(len(trees.value)):
            outcomes[:] = 0
            for split in range(LEAVES - 1):
                row, threshold = (
                    values[trees.feature[tree, split]][start : start + AT_ONCE],
                    trees.threshold[tree, split],
                )
                bit, nothing = np.uint32(1 << split), np.uint32(0)
                for pair in range(len(row)):
                    outcomes[pair] |= bit if row[pair] > threshold else nothing
            for pair in range(len(sums)):
                sums[pair] += trees.value[tree, outcomes[pair]]
    return scores
