"""Charts as SVG images. They hold only numbers, dates and our own words: titles and legends are text of the page.

A name can be in any script, which a browser can shape and matplotlib cannot.
"""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from sidetrip.arrays import Array
from sidetrip.report.glossary import Metric
from sidetrip.report.section import Chart, Key

BLUE, ORANGE, GREY, DARK = "#2563a8", "#d9731a", "#aab2bb", "#515d6b"
PENS = (
    *((BLUE, "o", "●"), (ORANGE, "D", "◆"), ("#14866d", "^", "▲"), ("#b04a98", "v", "▼")),
    *(("#56b4e9", "P", "✚"), ("#b89b00", "X", "✖")),
)
BASELINE_PEN = (DARK, "s", "■")
STYLE: Any = {
    **{"font.size": 9.5, "font.family": "sans-serif", "svg.fonttype": "none"},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True},
    **{"axes.edgecolor": GREY, "axes.labelcolor": DARK, "xtick.color": DARK, "ytick.color": DARK},
    **{"axes.grid": True, "axes.grid.axis": "y", "grid.color": "#e6eaef"},
}
LABEL: Any = {"ha": "center", "va": "center", "color": "white", "size": 8, "weight": "bold"} | {
    "bbox": {"boxstyle": "circle,pad=0.25", "fc": ORANGE, "lw": 0},
    "arrowprops": {"arrowstyle": "-", "color": ORANGE, "shrinkA": 0, "shrinkB": 0},
}
LABEL_POINTS = 14
MOST_DATES = 5
MOST_MARKERS = 31

Size = tuple[float, float]
THIRD, HALF = (4.2, 3.6), (5.4, 4.0)
"""In inches, for a chart that takes this much of the page's width."""


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[Any]
    y: Sequence[float]
    intervals: Sequence[tuple[float | None, float | None]] = ()
    is_baseline: bool = False


def _axes(width: float = 4.2, height: float = 2.6) -> Axes:
    """Margins are fixed, in inches, so that charts in a row line up."""
    left, bottom, edge = 0.72, 0.5, 0.12
    box = (left / width, bottom / height, 1 - (left + 2 * edge) / width, 1 - (bottom + edge) / height)
    return Figure((width, height)).add_axes(box)


def _chart(axes: Axes, title: str, meaning: str, legend: Sequence[Key]) -> Chart:
    data = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(data, format="svg", dpi=150, metadata={"Date": None})
    return Chart(title, meaning, "data:image/svg+xml;base64," + base64.b64encode(data.getvalue()).decode(), legend)


def _draw(axes: Axes, series: Sequence[Series], metric: Metric, joined: bool = True) -> list[Key]:
    """At most as many series as there are pens, and a baseline."""
    pens, legend = iter(PENS), []
    for one in series:
        colour, marker, symbol = BASELINE_PEN if one.is_baseline else next(pens)
        size = 7 if not joined else 4 if len(one.x) <= MOST_MARKERS else 2
        line = "" if not joined else "--" if one.is_baseline else "-"
        axes.plot(one.x, np.multiply(one.y, metric.scale), color=colour, marker=marker, ms=size, ls=line, lw=1.4)
        if one.intervals:
            low, high = metric.scale * np.array(one.intervals, float).T
            axes.vlines(one.x, low, high, color=colour, alpha=0.25, linewidth=min(6, 120 / len(one.x)))
        legend.append(Key(one.name, colour, symbol))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: _tick(value) + "%" * (metric.unit == "%"))
    return legend if len(legend) > 1 or series[0].name else []


def _tick(value: float) -> str:
    size, letter = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e4 else (1, "")
    return f"{round(value / size, 9) + 0:,g}{letter}"


def _date_axis(axes: Axes, days: Sequence[date]) -> None:
    first, last = min(days), max(days)
    span = (last - first).days
    ticks: Any = sorted(last - timedelta(back) for back in range(0, span + 1, span // MOST_DATES + 1))
    axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(DateFormatter("%-d %b"))
    margin = timedelta(1 + span // 30)
    years = " to ".join(dict.fromkeys((str(first.year), str(last.year))))
    axes.set(xlim=(first - margin, last + margin), xlabel=f"night, {years}")


@matplotlib.rc_context(STYLE)
def by_night(metric: Metric, series: Sequence[Series], title: str = "", meaning: str = "") -> Chart:
    axes = _axes()
    legend = _draw(axes, series, metric)
    _date_axis(axes, [day for one in series for day in one.x])
    if metric.is_gap:
        axes.axhline(0, color=DARK, linewidth=1)
    else:
        axes.set_ylim(0, 1.08 * max(axes.dataLim.y1, 0) or 1)
    return _chart(axes, title or metric.title, meaning or metric.meaning, legend)


@matplotlib.rc_context(STYLE)
def lines(
    title: str, meaning: str, metric: Metric, series: Sequence[Series], x_label: str, among: Sequence[float] = ()
) -> Chart:
    """The y axis also spans the values `among`, so that several charts can share it."""
    axes = _axes(3.3, 2.4)
    legend = _draw(axes, series, metric)
    axes.update_datalim([(0, metric.scale * value) for value in among], updatex=False)
    axes.autoscale_view()
    if len(steps := sorted({x for one in series for x in one.x})) <= MOST_DATES and np.ptp(np.diff([0, *steps])) == 0:
        axes.set_xticks(steps)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set_xlabel(x_label)
    return _chart(axes, title, meaning, legend)


@matplotlib.rc_context(STYLE)
def points(title: str, meaning: str, x: Metric, y: Metric, series: Sequence[Series]) -> Chart:
    axes = _axes(3.6, 2.9)
    legend = _draw(axes, series, y, joined=False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set(xlabel=x.title, ylabel=y.title)
    axes.grid(axis="x")
    return _chart(axes, title, meaning, legend)


@matplotlib.rc_context(STYLE)
def hours(title: str, usual: tuple[str, Array], listed: tuple[str, Array], size: Size = THIRD) -> Chart:
    axes = _axes(*size)
    axes.bar(range(24), usual[1], color=GREY)
    axes.plot(range(24), listed[1], color=ORANGE, marker=".")
    axes.set(xlabel="local hour", xticks=range(0, 24, 3))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend = [Key(usual[0], GREY, "■"), Key(listed[0], ORANGE, "●")]
    return _chart(axes, title, "The share of visits in each hour.", legend)


def _number(axes: Axes, spots: Array) -> None:
    """Each label takes the nearest free place on a spiral around its spot."""
    axes.apply_aspect()
    turns = np.arange(200)
    spiral = 6 * np.sqrt(turns)[:, None] * np.column_stack([np.cos(2.4 * turns), np.sin(2.4 * turns)])
    taken = np.full((1, 2), np.inf)
    for rank, (spot, on_paper) in enumerate(
        zip(spots, axes.transData.transform(spots) * 72 / axes.figure.dpi, strict=True), 1
    ):
        is_free = np.linalg.norm(on_paper + spiral[:, None] - taken, axis=2).min(axis=1) > LABEL_POINTS
        offset = spiral[is_free.argmax()]
        taken = np.vstack([taken, on_paper + offset])
        axes.annotate(str(rank), spot, offset, textcoords="offset points", **LABEL)


@matplotlib.rc_context(STYLE)
def places(
    title: str, meaning: str, back: tuple[str, Array], front: tuple[str, Array], sizes: Array | None = None
) -> Chart:
    """Rows of longitude and latitude. Without sizes, the points in front are numbered."""
    axes = _axes(*(HALF if sizes is None else THIRD))
    dots: Any = {"linewidths": 0, "rasterized": True}
    axes.scatter(back[1][:, 0], back[1][:, 1], 22 if sizes is None else 3, GREY, **dots)
    axes.scatter(front[1][:, 0], front[1][:, 1], 12 if sizes is None else sizes, ORANGE, alpha=0.55, **dots)
    middle = np.median(np.vstack([back[1], front[1]])[:, 1])
    axes.set_aspect(1 / max(np.cos(np.radians(middle)), 0.2), adjustable="datalim")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter("{x:g}°"))
    axes.grid(False)
    if sizes is None:
        _number(axes, front[1])
    return _chart(axes, title, meaning, [Key(back[0], GREY, "●"), Key(front[0], ORANGE, "●")])
