"""The report's part on the published lists. It shows no single user."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from sidetrip.arrays import Array, column, shares
from sidetrip.config.registry import dotted
from sidetrip.report import charts
from sidetrip.report.catalogue import Catalogue, points_of, safe_pois
from sidetrip.report.cells import place
from sidetrip.report.comparison import Row
from sidetrip.report.glossary import OF_LISTS, day, terms
from sidetrip.report.records import Records, config_of, night_of, notes_of, variants_of
from sidetrip.report.section import Bar, Chart, Figure, Figures, Fold, Grid, Number, Part, Section, Table, Text
from sidetrip.store import reader
from sidetrip.store.scanning import batches

MOST_ROWS, MOST_PLACES = 10, 8
CLOSE_UP_DEGREES = 0.05


def _figures(records: Records, run: Row) -> Figures:
    rows = {name: records.metric(run, name) for name in ("served", "churn", "top_up", "coverage", "ild", "divcat")}
    measured = ((OF_LISTS[name], row) for name, row in rows.items() if row)
    return Figures([Figure(metric.text(row["value"]), metric.title, metric.meaning) for metric, row in measured])


def _shares(caption: str, label: str, totals: Mapping[str, Counter[str]], most: int | None = None) -> Table:
    listed, visited = totals["lists"], totals["visitors"]
    names = sorted(listed, key=lambda name: (-listed[name], name))[:most]
    rows = [
        [
            name,
            Number(f"{listed[name] / listed.total():.1%}"),
            Bar(listed[name] / listed[names[0]]),
            Number(f"{visited[name] / visited.total():.1%}"),
        ]
        for name in names
    ]
    meanings = {
        "In lists": "The share of all recommendations.",
        "Visited": "The share of visitors, among the places that may be recommended.",
    }
    return Table(caption, [label, "In lists", "", "Visited"], rows, meanings)


def _map(title: str, catalogue: Catalogue) -> Chart:
    listed = catalogue.top["lists"]
    sizes = 2 + 90 * column(listed, "lists") / column(listed, "lists").max(initial=1)
    back, front = ("may be recommended", points_of(catalogue.top["visitors"])), ("in lists", points_of(listed))
    return charts.places(title, "A larger dot is in more lists.", back, front, sizes)


def _busiest_spot(listed: pa.Table) -> Array:
    """The middle of the POIs in the patch of the map that the most recommendations lead to."""
    points = points_of(listed)
    _, patch = np.unique(points // CLOSE_UP_DEGREES, axis=0, return_inverse=True)
    return points[patch == np.bincount(patch, column(listed, "lists")).argmax()].mean(axis=0)


def _charts(pois: ds.Dataset, catalogue: Catalogue) -> Iterator[Chart]:
    yield _map("Where the lists lead", catalogue)
    if np.ptp(points_of(catalogue.top["lists"]), axis=0).max() > 4 * CLOSE_UP_DEGREES:
        spot = _busiest_spot(catalogue.top["lists"])
        near = (rows.filter((abs(points_of(rows) - spot) < CLOSE_UP_DEGREES).all(axis=1)) for rows in safe_pois(pois))
        yield _map("The busiest area, close up", Catalogue(near))
    if catalogue.hours["lists"].any():
        usual, listed = shares(catalogue.hours["visitors"]), shares(catalogue.hours["lists"])
        yield charts.hours("When the places are busy", ("all places", usual), ("listed places", listed))


def _most_recommended(pois: pa.Table) -> Table:
    rows = [[place(row), Number(f"{row['visitors']:,}"), Number(f"{row['lists']:,}")] for row in pois.to_pylist()]
    return Table("The most recommended places", ["Place", "Visitors", "In lists"], rows)


def _of_places(pois: ds.Dataset) -> Iterator[Part]:
    catalogue = Catalogue(safe_pois(pois))
    if not catalogue.kinds["lists"]:
        return
    tables = [_shares("Kinds of place", "Kind", catalogue.kinds)] * (set(catalogue.kinds["lists"]) != {"other"})
    if catalogue.categories["lists"]:
        tables.append(_shares("The commonest categories", "Category", catalogue.categories, MOST_ROWS))
    yield Grid([*tables, _most_recommended(catalogue.top["lists"][:MOST_PLACES])])
    yield Grid(list(_charts(pois, catalogue)))


def _contents(shelf: Row) -> str:
    within = shelf["max_km"] and f"within {shelf['max_km']:g} km"
    parts = (shelf["days"], shelf["hours"], *shelf["kinds"], *shelf["categories"], within)
    return ", ".join(filter(None, parts)) or "any place"


def _shelves(records: Records, run: Row) -> Table:
    metric, settings = OF_LISTS["shelf_served"], config_of(run).get("shelves", {})
    rows = [
        [name, _contents(settings[name]), Number(str(row["k"])), Number(metric.text(row["value"])), Bar(row["value"])]
        for name, row in records.shelves(run).items()
    ]
    return Table("Shelves", ["Shelf", "Holds", "Places", metric.title, ""], rows, terms([metric]))


def _variants(records: Records, run: Row) -> Table:
    rows, metric = [], OF_LISTS["churn"]
    for name, variant in variants_of(run).items():
        settings = ", ".join(f"{key} = {json.dumps(value)}" for key, value in dotted(variant.set).items())
        churn = records.metric(run, "churn", name)
        figures = Number(f"{100 * variant.share:.3g}%"), Number(metric.text(churn["value"]) if churn else "none yet")
        rows.append([name, "hidden" if variant.hidden else "shown", settings or "as the run's", *figures])
    return Table("Variants", ["Variant", "Lists", "Settings", "Users", metric.title], rows, terms([metric]))


def _input(folder: str, run: Row) -> Iterator[Part]:
    account = (
        f"{run[f'rows_{name}'] or 0:,} {name.replace('_', ' ')}"
        for name in ("used", "repeated", "rejected", "left_out")
    )
    yield Text(f"Run {run['run_id']}. Rows read: {run['rows_read'] or 0:,}, of which {', '.join(account)}.")
    yield from map(Text, notes_of(run))
    if run["rows_read"] is not None:
        yield _rejections(folder, run)


def _rejections(folder: str, run: Row) -> Table:
    counts: Counter[tuple[str, str]] = Counter()
    for batch in batches(reader.dataset(folder, "rejected"), ["run_id", "input", "reason"]):
        rows = pa.table(batch).filter(ds.field("run_id") == run["run_id"])
        for row in rows.group_by(["input", "reason"]).aggregate([([], "count_all")]).to_pylist():
            counts[row["input"], row["reason"]] += row["count_all"]
    listed = [[*cause, Number(f"{count:,}")] for cause, count in counts.most_common()]
    return Table("Rejected rows", ("Input", "Reason", "Rows"), listed)


def published_lists(folder: str, records: Records, run: Row) -> Section:
    served = records.metric(run, "served")
    made = f", with up to {served['k']} places each, by {served['pipeline']}" if served else ""
    parts = [
        Text(f"Made from the check-ins up to {day(night_of(run))}{made}."),
        _figures(records, run),
        Grid([table for table in (_variants(records, run), _shelves(records, run)) if table.rows], across=2),
        *_of_places(reader.PublishedRun(folder).table("pois")),
        Fold("The input, and the run's notes", list(_input(folder, run))),
    ]
    return Section("The published lists", parts)
