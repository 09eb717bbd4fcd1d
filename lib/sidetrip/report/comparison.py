"""The rows of the `metrics` table, arranged as a comparison."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

Row = dict[str, Any]

SIGNIFICANT = 0.05
HEADLINE_METRICS = (
    *("precision", "precision_top_up", "precision_with_list", "recall", "f", "ndcg", "served"),
    *("ild", "ild_confirmed", "serendipity", "ild_geo", "divcat", "coverage", "fidelity"),
)


def by_pipeline(metrics: Iterable[Row], k: int) -> dict[str, dict[str, Row]]:
    """Rows at one k, by pipeline and metric."""
    table: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in metrics:
        if row["k"] == k:
            table[row["pipeline"]][row["metric"]] = row
    return dict(table)
