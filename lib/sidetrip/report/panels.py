"""The charts of a comparison. Many pipelines are dealt over several panels, each with a few beside their baseline."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from sidetrip.report import charts
from sidetrip.report.charts import Series
from sidetrip.report.comparison import Row
from sidetrip.report.glossary import EVALUATED
from sidetrip.report.section import Fold, Grid, Part, Text

RIVALS_IN_A_PANEL, MOST_PANELS = 3, 8
SWEEP = re.compile(r" \([\w.]+=.*\)$")
SWEPT = re.compile(r"(?P<pipeline>.*) \((?P<key>[\w.]+)=(?P<value>-?\d+(\.\d+)?)\)")
BY_K = (
    "precision",
    "ild",
    "recall",
    "f",
    "serendipity",
    "coverage",
    "ild_geo",
    "category_coverage",
    "divcat",
    "fidelity",
)
OPEN = ("precision", "ild")
BY_SETTING = ("precision", "precision_with_list", "recall", "f", "with_list", "ild")

Comparison = dict[str, dict[str, Row]]
Points = Mapping[str, list[tuple[float, float]]]
Panel = tuple[str | None, list[str]]
"""A baseline, and the names that are drawn beside it."""


def is_trial(name: str) -> bool:
    return name.startswith("trial ")


def _family(name: str) -> str:
    """The name of a pipeline without its place in a sweep or a search."""
    return "trials" if is_trial(name) else SWEEP.sub("", name)


def _grouped(points: Iterable[tuple[str, float, float]]) -> Points:
    grouped = defaultdict(list)
    for name, x, y in points:
        grouped[name].append((x, y))
    return dict(grouped)


def _panels(baselines: Mapping[str, str | None], size: int) -> list[Panel]:
    panels: list[Panel] = []
    for baseline in dict.fromkeys(baselines.values()):
        rivals = [name for name, its in baselines.items() if its == baseline != name]
        panels += [(baseline, rivals[start : start + size]) for start in range(0, len(rivals) or 1, size)]
    return panels


def _series(panel: Panel, points: Points) -> list[Series]:
    baseline, rivals = panel
    found = {name: sorted(points[name]) for name in (baseline, *rivals) if name is not None and name in points}
    return [
        Series(name, [x for x, _ in pairs], [y for _, y in pairs], is_baseline=name == baseline)
        for name, pairs in found.items()
    ]


def _baselines(table: Comparison) -> dict[str, str | None]:
    """By family."""
    return {_family(name): _family(rows["precision"]["baseline"] or name) for name, rows in table.items()}


def trade_offs(table: Comparison) -> Grid:
    drawn, panels = [], _panels(_baselines(table), len(charts.PENS))[:MOST_PANELS]
    for metric, title in (("ild", "Precision against spread"), ("ild_confirmed", "Precision against confirmed spread")):
        measured = ((name, rows) for name, rows in table.items() if metric in rows)
        points = _grouped((_family(name), rows[metric]["value"], rows["precision"]["value"]) for name, rows in measured)
        for series in filter(None, (_series(panel, points) for panel in panels)):
            better = "Higher and further to the right is better."
            drawn.append(charts.points(title, better, EVALUATED[metric], EVALUATED["precision"], series))
    return Grid(drawn, across=4 if len(drawn) % 4 == 0 else 3)


def _lines(title: str, x_label: str, panels: list[Panel], by_metric: Mapping[str, Points]) -> Iterator[Part]:
    """One panel gives a chart for each metric, and several give a row for each, on one scale."""
    if len(panels) == 1:
        drawn = [
            charts.lines(EVALUATED[name].title, EVALUATED[name].meaning, EVALUATED[name], series, x_label)
            for name, points in by_metric.items()
            if (series := _series(panels[0], points))
        ]
        yield Fold(f"By {title}", [Grid(drawn, across=4)], is_open=True)
        return
    cut = f" These are the first {MOST_PANELS} of {len(panels)} panels." * (len(panels) > MOST_PANELS)
    for name, points in by_metric.items():
        metric, values = EVALUATED[name], [y for pairs in points.values() for _, y in pairs]
        found = filter(None, (_series(panel, points) for panel in panels[:MOST_PANELS]))
        drawn = [charts.lines("", "", metric, series, x_label, values) for series in found]
        parts: list[Part] = [Text(f"{metric.meaning} The panels share one scale.{cut}"), Grid(drawn, across=4)]
        yield Fold(f"{metric.title}, by {title}", parts, is_open=name in OPEN)


def sweeps(table: Comparison) -> Iterator[Part]:
    swept = [(match, rows) for name, rows in table.items() if (match := SWEPT.fullmatch(name))]
    for key in dict.fromkeys(match["key"] for match, _ in swept):
        members = [(match["pipeline"], float(match["value"]), rows) for match, rows in swept if match["key"] == key]
        by_metric = {
            metric: points
            for metric in BY_SETTING
            if (points := _grouped((name, x, rows[metric]["value"]) for name, x, rows in members if metric in rows))
        }
        panels = _panels(dict.fromkeys(name for name, _, _ in members), RIVALS_IN_A_PANEL + 1)
        yield from _lines(key, "value of the setting", panels, by_metric)


def by_k(table: Comparison, metrics: list[Row]) -> Iterator[Part]:
    """A sweep is shown by its best member."""
    best = {_family(name): name for name in sorted(table, key=lambda name: table[name]["f"]["value"])}
    if len({row["k"] for row in metrics if row["pipeline"] in table}) > 1:
        by_metric = {
            metric: points
            for metric in BY_K
            if (
                points := _grouped(
                    (row["pipeline"], row["k"], row["value"]) for row in metrics if row["metric"] == metric
                )
            )
        }
        baselines = {best[name]: best.get(baseline or "") for name, baseline in _baselines(table).items()}
        yield from _lines("length of the list", "places in a list", _panels(baselines, RIVALS_IN_A_PANEL), by_metric)
