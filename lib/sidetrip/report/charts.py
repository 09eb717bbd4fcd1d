"""Charts as SVG images. Each is embedded as a picture of its own, so no label can become part of the page."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sidetrip.arrays import Array

BLUE, ORANGE, GREY = "#2563a8", "#d9731a", "#9aa3ad"
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.family": "sans-serif",
}
LONGEST_LABEL = 48
MARKERS = "osD^v"

Series = Mapping[str, tuple[Sequence[Any], Sequence[float]]]


@dataclass(frozen=True)
class Chart:
    title: str
    source: str


def _label(text: object) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return shown if len(shown) <= LONGEST_LABEL else shown[: LONGEST_LABEL - 1] + "…"


def _axes(title: str, height: float = 3.2) -> Axes:
    axes = Figure((5.4, height), layout="constrained").subplots()
    axes.set_title(_label(title))
    return axes


def _chart(axes: Axes) -> Chart:
    data = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(data, format="svg", dpi=130, metadata={"Date": None})
    return Chart(axes.get_title("left"), "data:image/svg+xml;base64," + base64.b64encode(data.getvalue()).decode())


def _legend(axes: Axes, handles: list[Any], names: Sequence[str]) -> None:
    figure = axes.figure
    assert isinstance(figure, Figure)
    columns = 1 + (max(map(len, names)) < 30)
    figure.legend(handles, list(map(_label, names)), loc="outside lower left", ncols=columns, fontsize=8)
    figure.set_figheight(figure.get_figheight() + 0.18 * len(names) / columns)


@matplotlib.rc_context(STYLE)
def lines(title: str, x_label: str, series: Series, joined: bool = True, y_label: str = "") -> Chart:
    axes = _axes(title)
    handles = [
        axes.plot(x, y, marker=MARKERS[n // 10 % len(MARKERS)], markersize=4 if joined else 7, linestyle="-" * joined)[
            0
        ]
        for n, (x, y) in enumerate(series.values())
    ]
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=joined, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.25)
    if joined:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    if len(series) > 1:
        _legend(axes, handles, list(series))
    return _chart(axes)


@matplotlib.rc_context(STYLE)
def bars(title: str, names: Sequence[str], values: Sequence[float], margins: Sequence[float] | None = None) -> Chart:
    axes = _axes(title, 0.9 + 0.22 * len(names))
    axes.barh(range(len(names)), values, xerr=margins, color=BLUE, error_kw={"linewidth": 1})
    axes.set_yticks(range(len(names)), list(map(_label, names)), fontsize=8)
    axes.invert_yaxis()
    return _chart(axes)


@matplotlib.rc_context(STYLE)
def hours(title: str, usual: tuple[str, Array], listed: tuple[str, Array]) -> Chart:
    axes = _axes(title)
    handles = [axes.bar(range(24), usual[1], color=GREY), axes.plot(range(24), listed[1], color=ORANGE, marker=".")[0]]
    axes.set(xlabel="local hour", ylabel="share", xticks=range(0, 24, 3))
    _legend(axes, handles, [usual[0], listed[0]])
    return _chart(axes)


@matplotlib.rc_context(STYLE)
def places(title: str, back: tuple[str, Array], front: tuple[str, Array], sizes: Array | None = None) -> Chart:
    """Rows of longitude and latitude. Without sizes, the points in front are numbered."""
    axes = _axes(title, 4.4)
    handles = [
        axes.scatter(
            back[1][:, 0], back[1][:, 1], s=9 if sizes is None else 4, color=GREY, linewidths=0, rasterized=True
        ),
        axes.scatter(
            front[1][:, 0],
            front[1][:, 1],
            s=40 if sizes is None else sizes,
            color=ORANGE,
            alpha=0.6,
            linewidths=0,
            rasterized=True,
        ),
    ]
    for rank, point in enumerate(front[1] if sizes is None else (), 1):
        axes.annotate(str(rank), point, xytext=(4, 3), textcoords="offset points")
    middle = np.median(np.vstack([back[1], front[1]])[:, 1])
    axes.set_aspect(1 / max(np.cos(np.radians(middle)), 0.2), adjustable="datalim")
    axes.set(xlabel="longitude", ylabel="latitude")
    axes.ticklabel_format(useOffset=False)
    _legend(axes, handles, [back[0], front[0]])
    return _chart(axes)
