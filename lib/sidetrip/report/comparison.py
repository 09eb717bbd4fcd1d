"""Comparisons and lists as cells of text, for the terminal and the report alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]

SIGNIFICANT = 0.05
HEADLINE_METRICS = (
    *("precision", "precision_top_up", "precision_with_list", "recall", "f", "ndcg", "served"),
    *("ild", "ild_confirmed", "serendipity", "ild_geo", "divcat", "coverage", "fidelity"),
    *("query_hit_rate", "query_hit_rate_popular"),
)


def by_pipeline(metrics: Iterable[Row], k: int) -> dict[str, dict[str, Row]]:
    """Rows at one k, by pipeline and metric."""
    table: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in metrics:
        if row["k"] == k:
            table[row["pipeline"]][row["metric"]] = row
    return dict(table)


def cell(row: Row | None, interval: bool) -> str:
    if row is None:
        return ""
    margin = f" ±{row['high'] - row['value']:.4f}" if interval and row.get("high") is not None else ""
    starred = row.get("p_value") is not None and row["p_value"] < SIGNIFICANT
    return f"{row['value']:.{4 if row['value'] < 10 else 1}f}{margin}{'*' * starred}"


def legend(metrics: Iterable[Row]) -> str:
    baselines = " or ".join(dict.fromkeys(row["baseline"] for row in metrics if row.get("baseline")))
    return baselines and f"± 95% interval. * p < {SIGNIFICANT} in a paired t-test against {baselines}."


def list_table(rows: Sequence[Row], id_column: str = "poi_id") -> tuple[list[str], list[list[object]]]:
    """The header and cells of one ranked list, without the columns that the input could not fill."""
    titles = {"rank": "#", id_column: "POI", "name": "name", "category": "category", "kind": "kind"}
    titles |= {"distance_km": "km", "best_hours": "best hours", "reason": "reason"}
    if all(row.get("kind") == "other" for row in rows):
        del titles["kind"]
    shown = [name for name in titles if any(row.get(name) is not None for row in rows)]
    return [titles[name] for name in shown], [[row[name] for name in shown] for row in rows]
