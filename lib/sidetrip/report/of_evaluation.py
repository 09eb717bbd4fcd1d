"""The report's part on an evaluation or a search."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from sidetrip.report import charts
from sidetrip.report.comparison import HEADLINE_METRICS, Row, by_pipeline, cell, legend
from sidetrip.report.section import Section, Table

MOST_PIPELINES = 60
SWEPT = re.compile(r"(?P<pipeline>.*) \((?P<key>[\w.]+)=(?P<value>-?[\d.]+)\)")
BY_K = {
    **{"precision": "Precision", "recall": "Recall", "f": "F-measure", "ild": "Diversity over the hours (ILD)"},
    **{"serendipity": "Serendipity", "coverage": "Coverage", "ild_geo": "Km between a list's POIs (ILD-geo)"},
    **{
        "category_coverage": "Share of categories in any list",
        "divcat": "Categories in a list",
        "fidelity": "Fidelity",
    },
}
BY_SETTING = {
    **{"precision": "Precision", "precision_with_list": "Precision of users with a list", "recall": "Recall"},
    **{"f": "F-measure", "with_list": "Share of users with a list", "ild": "ILD"},
}

Comparison = dict[str, dict[str, Row]]


def _series(points: Iterator[tuple[str, float, float]]) -> charts.Series:
    grouped = defaultdict(list)
    for name, x, y in points:
        grouped[name].append((x, y))
    return {name: ([x for x, _ in sorted(found)], [y for _, y in sorted(found)]) for name, found in grouped.items()}


def _family(name: str) -> str:
    """The name of a pipeline without its place in a sweep or a search."""
    return match["pipeline"] if (match := SWEPT.fullmatch(name)) else "trials" if name.startswith("trial ") else name


def _trade_off(table: Comparison) -> Iterator[charts.Chart]:
    for metric, words in (("ild", "ILD"), ("ild_confirmed", "ILD, confirmed by later visits")):
        rows = (
            (_family(name), row[metric]["value"], row["precision"]["value"])
            for name, row in table.items()
            if metric in row
        )
        if series := _series(rows):
            yield charts.lines("Precision against diversity", words, series, joined=False, y_label="precision")


def _sweeps(table: Comparison) -> Iterator[charts.Chart]:
    swept = [(match, row) for name, row in table.items() if (match := SWEPT.fullmatch(name))]
    for key in dict.fromkeys(match["key"] for match, _ in swept):
        for metric, title in BY_SETTING.items():
            rows = (
                (m["pipeline"], float(m["value"]), row[metric]["value"])
                for m, row in swept
                if m["key"] == key and metric in row
            )
            if series := _series(rows):
                yield charts.lines(title, key, series)


def _by_k(table: Comparison, metrics: list[Row]) -> Iterator[charts.Chart]:
    """A sweep is shown by its best member."""
    best = {_family(name): name for name in sorted(table, key=lambda name: table[name]["f"]["value"])}
    for metric, title in BY_K.items():
        rows = [row for row in metrics if row["metric"] == metric and row["pipeline"] in best.values()]
        if len({row["k"] for row in rows}) > 1:
            yield charts.lines(title, "k", _series((row["pipeline"], row["k"], row["value"]) for row in rows))


def evaluation(run: Row, metrics: list[Row]) -> Section:
    metrics, k = [row for row in metrics if row["run_id"] == run["run_id"]], json.loads(run["config"])["k"]
    table = by_pipeline(metrics, k)
    listed = dict([(name, row) for name, row in table.items() if not name.startswith("trial ")][:MOST_PIPELINES])
    names = [name for name in HEADLINE_METRICS if any(name in row for row in listed.values())]
    rows = [[name, *(cell(row.get(metric), metric == "precision") for metric in names)] for name, row in listed.items()]
    part = "tuning" if run["kind"] == "tune" else "test"
    lead = f"Run {run['run_id']}, on the {part} part, at k = {k}. {legend(metrics)}"
    section = Section(
        "Evaluation" if part == "test" else "Search", lead, notes=json.loads(run["notes"] or "[]") * (part == "test")
    )
    section.tables.append(Table("Comparison", ["pipeline", *(name.replace("_", " ") for name in names)], rows))
    if part == "test":
        precision = [row["precision"] for row in listed.values()]
        margins = [(row["high"] or row["value"]) - row["value"] for row in precision]
        section.charts.append(
            charts.bars("Precision, 95% interval", list(listed), [row["value"] for row in precision], margins)
        )
    section.charts += [*_trade_off(listed if part == "test" else table), *_sweeps(listed), *_by_k(listed, metrics)]
    return section
