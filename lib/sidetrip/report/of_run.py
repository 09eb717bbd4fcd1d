"""The report's part on the published run and the nights before it. It shows no single user."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from sidetrip.arrays import Array, column, shares
from sidetrip.config.rules import Safety
from sidetrip.kinds import kind_of
from sidetrip.report import charts
from sidetrip.report.comparison import Row
from sidetrip.report.section import Section, Table
from sidetrip.store import reader

MOST_POINTS = 20_000
MOST_NIGHTS = 90
MOST_ROWS = 12
CLOSE_UP_DEGREES = 0.25
NIGHTLY = {
    "realised_precision": "Real precision of the previous lists",
    "served": "Share of users with a full list",
    "coverage": "Coverage of the POIs",
    "ild": "Diversity over the hours (ILD)",
}


def safe_pois(folder: str) -> pa.Table:
    """A run may have relaxed the safety rules; a page that is passed around keeps to the default ones too."""
    safety, pois = Safety(), reader.PublishedRun(folder).table("pois").to_table()
    stated = pois["kind"].to_pylist() if "kind" in pois.column_names else [None] * len(pois)
    kinds = [kind or kind_of(name) for kind, name in zip(stated, pois["category"].to_pylist(), strict=True)]
    return pois.filter((column(pois, "visitors") >= safety.min_visitors) & ~np.isin(kinds, safety.private_kinds))


def points_of(rows: pa.Table) -> Array:
    return np.column_stack([column(rows, "longitude"), column(rows, "latitude")])


def hours_of(pois: pa.Table, weights: str | None = None) -> Array:
    timed = pois.filter(pois["hours"].is_valid())
    histograms = pc.list_flatten(timed["hours"]).to_numpy().reshape(-1, 24)
    return shares((column(timed, weights) if weights else np.ones(len(timed))) @ histograms)


def _map(title: str, pois: pa.Table) -> charts.Chart:
    listed = pois.filter(pc.field("lists") > 0)[:MOST_POINTS]
    sizes = 3 + 120 * column(listed, "lists") / column(listed, "lists").max(initial=1)
    others = points_of(pois)[:: 1 + len(pois) // MOST_POINTS]
    return charts.places(title, ("may be recommended", others), ("in lists; larger in more", points_of(listed)), sizes)


def _poi_charts(pois: pa.Table) -> Iterator[charts.Chart]:
    yield _map("What is recommended", pois)
    close = (abs(points_of(pois) - points_of(pois[:1])) < CLOSE_UP_DEGREES).all(axis=1)
    if np.ptp(points_of(pois), axis=0).max() > 6 * CLOSE_UP_DEGREES:
        yield _map("Around the most recommended POI", pois.filter(close))
    if hours_of(pois, "lists").any():
        yield charts.hours(
            "The hours that lists cover",
            ("all POIs, by visitors", hours_of(pois, "visitors")),
            ("lists", hours_of(pois, "lists")),
        )
    kinds = pois.filter(pois["category"].is_valid()).group_by("category").aggregate([("lists", "sum")])
    if len(kinds := kinds.sort_by([("lists_sum", "descending"), ("category", "ascending")])[:MOST_ROWS]):
        yield charts.bars("Recommendations by category", kinds["category"].to_pylist(), kinds["lists_sum"].to_pylist())


def _rejections(folder: str, run_id: str) -> list[Table]:
    rows = reader.dataset(folder, "rejected").to_table(["input", "reason"], ds.field("run_id") == run_id)
    counts = rows.group_by(["input", "reason"]).aggregate([([], "count_all")]).sort_by([("count_all", "descending")])
    listed = [(row["input"], row["reason"], f"{row['count_all']:,}") for row in counts.to_pylist()]
    return [Table("Rejected rows", ("input", "reason", "rows"), listed)] if listed else []


def published_run(folder: str, run: Row, metrics: list[Row]) -> Section:
    own = {row["metric"]: row for row in metrics if row["run_id"] == run["run_id"]}
    figures = {
        f"rows {name.replace('_', ' ')}": f"{run[f'rows_{name}']:,}"
        for name in ("read", "used", "repeated", "rejected")
    }
    figures |= {"rows left out": f"{run['rows_left_out']:,}"} if run["rows_left_out"] else {}
    figures["users served"] = f"{run['users_served']:,} of {run['users']:,}"
    shown = {"served": "have a full list", "top_up": "of places from the top-up", "coverage": "of POIs in a list"}
    figures |= {words: f"{own[name]['value']:.1%}" for name, words in shown.items()}
    lead = f"Run {run['run_id']}: {own['served']['pipeline']}, {own['served']['k']} places a user."
    section = Section(
        "Published lists", lead, figures, json.loads(run["notes"] or "[]"), _rejections(folder, run["run_id"])
    )
    if len(pois := safe_pois(folder).sort_by([("lists", "descending"), ("poi_id", "ascending")])):
        section.charts += _poi_charts(pois)
        names = [
            name for name in ("poi_id", "name", "category", "visitors", "lists") if pois[name].null_count < len(pois)
        ]
        top = [list(row.values()) for row in pois.select(names)[:MOST_ROWS].to_pylist()]
        section.tables.append(
            Table("The most recommended POIs", [name.replace("poi_id", "POI") for name in names], top)
        )
    return section


def nights(runs: list[Row], metrics: list[Row]) -> Section:
    published = [run for run in runs if run["kind"] == "run" and run["status"] == "published"][-MOST_NIGHTS:]
    night = {run["run_id"]: number - len(published) for number, run in enumerate(published, 1)}
    section = Section(
        "Night by night", "Each run scores the lists before it against the check-ins that have arrived since."
    )
    for name, title in NIGHTLY.items() if len(published) > 1 else ():
        if found := sorted(
            (night[row["run_id"]], row["value"]) for row in metrics if row["metric"] == name and row["run_id"] in night
        ):
            section.charts.append(
                charts.lines(
                    title, "published runs; 0 is the latest", {name: ([x for x, _ in found], [y for _, y in found])}
                )
            )
    # Messages are left out: a refusal can quote a row of the input.
    shown = ("run_id", "kind", "status", "as_of", "rows_read", "rows_rejected", "users_served", "seconds")
    latest = [[run[name] for name in shown] for run in runs[::-1][:MOST_ROWS]]
    section.tables.append(Table("The latest runs", [name.replace("_", " ") for name in shown], latest))
    return section
