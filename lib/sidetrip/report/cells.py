"""Cells and series from rows of the tables."""

from collections.abc import Iterable, Mapping
from datetime import date

from sidetrip.report.charts import Series
from sidetrip.report.comparison import Row
from sidetrip.report.glossary import Metric
from sidetrip.report.section import Bar, Labelled, Number


def place(poi: Row) -> Labelled:
    """By its name over its category, as far as the input has them, and else by its id."""
    first, *rest = filter(None, (poi["name"], poi["category"], None if poi["name"] else poi["poi_id"]))
    return Labelled(first, "".join(rest))


def with_interval(metric: Metric, row: Row | None) -> Number:
    return Number(metric.text(row["value"]), metric.interval(row)) if row else Number("")


def bar(row: Row | None, among: Iterable[Row | None], muted: bool = False) -> Bar:
    """On a scale from 0 that fits all the rows `among`."""
    top = max((one["high"] or one["value"] for one in among if one), default=0)
    if not (row and top):
        return Bar(0)
    interval = None if row["low"] is None else (max(row["low"], 0) / top, row["high"] / top)
    return Bar(row["value"] / top, interval, muted)


def nightly(name: str, rows: Mapping[date, Row], intervals: bool = False, is_baseline: bool = False) -> Series:
    bounds = [(row["low"], row["high"]) for row in rows.values()] if intervals else []
    return Series(name, list(rows), [row["value"] for row in rows.values()], bounds, is_baseline)
