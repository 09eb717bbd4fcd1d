"""One user's panel. It is personal data, and is added only on request."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from sidetrip.arrays import column, shares
from sidetrip.errors import InputError
from sidetrip.report import charts, glossary
from sidetrip.report.catalogue import hours_of, points_of
from sidetrip.report.cells import place
from sidetrip.report.comparison import Row
from sidetrip.report.section import Chart, Grid, Labelled, Number, Part, Section, Table, Text
from sidetrip.report.visits import POI, checkins_of
from sidetrip.signals.hours import counted, folded
from sidetrip.store import reader
from sidetrip.store.scanning import matching

LATEST_PLACES = 10


def _list(listed: list[Row]) -> Table:
    rows = []
    for row in listed:
        distance = None if row["distance_km"] is None else f"{row['distance_km']:g} km away"
        facts = ", ".join(filter(None, (distance, row["best_hours"] and f"busiest {row['best_hours']}")))
        rows.append([Number(str(row["rank"])), place(row), Labelled(row["reason"], facts)])
    return Table("The list", ["#", "Place", "Reason"], rows)


def _history(places: pa.Table, listed: list[Row]) -> Table:
    """The latest places, and any others that a reason names."""
    shown, rows = places.filter(~pc.field("private")).sort_by([("time_max", "descending"), ("poi_id", "ascending")]), []
    for number, visited in enumerate(shown.to_pylist()):
        led_to = ", ".join(f"#{row['rank']}" for row in listed if row.get("because_poi_id") == visited["poi_id"])
        if number < LATEST_PLACES or led_to:
            last = glossary.day(datetime.fromtimestamp(visited["time_max"], UTC)) if visited["time_max"] else ""
            rows.append([place(visited), Number(f"{visited['count_sum']:,}"), Number(last), Number(led_to)])
    about = f"The latest of {glossary.counted(len(places), 'place')}, and those that a reason names. Dates are in UTC."
    if private := len(places) - len(shown):
        about += f" Private places, such as homes and clinics, are left out here and on the map: {private:,}."
    return Table("The history", ["Place", "Check-ins", "Last", "Led to"], rows, {"Shown": about})


def _charts(pois: pa.Table, checkins: pa.Table | None, places: pa.Table | None) -> Iterator[Chart]:
    history = np.zeros((0, 2)) if places is None else points_of(places.filter(~pc.field("private")))
    # Trips would shrink the list to a dot.
    centre = np.median(points_of(pois), axis=0)
    near = (abs(history - centre) <= np.maximum(1.5 * abs(points_of(pois) - centre).max(), 0.02)).all(axis=1)
    meaning = f"Visited places beyond the map: {np.count_nonzero(~near):,}." * (not near.all())
    yield charts.places("History and list", meaning, ("visited", history[near]), ("listed, by rank", points_of(pois)))
    if checkins is not None and hours_of(pois).any():
        slot = column(checkins, "slot")
        own = shares(folded(counted(0 * slot, slot, column(checkins, "count"), 1)[0]))
        yield charts.hours("Hours", ("the user", own), ("the listed places", shares(hours_of(pois))), charts.HALF)


def user_panel(folder: str, user: str, run: Row | None) -> Section:
    published = reader.PublishedRun(folder)
    listed = published.list_of(user)
    variant = f" The user is in the variant “{listed[0]['variant']}”." if listed[0].get("variant") else ""
    lead = Text(f"Take care whom you pass the page to.{variant}", "This panel is personal data.")
    try:
        checkins = checkins_of(run, user) if run else None
    except InputError:
        checkins = None
    places = None if checkins is None else checkins.group_by(POI).aggregate([("time", "max"), ("count", "sum")])
    missing = Text("The history is not shown: it is read from the run's input, which can no longer be read.")
    history: Part = missing if places is None else _history(places, listed)
    ids = [row["poi_id"] for row in listed]
    pois = matching(published.table("pois"), ds.field("poi_id").isin(ids))
    pois = pois.take(pc.index_in(pa.array(ids), pois["poi_id"].combine_chunks()).drop_null())
    drawn = list(_charts(pois, checkins, places)) if len(pois) else []
    return Section(f"User {user}", [lead, Grid([history, _list(listed)], across=2), Grid(drawn, across=2)])
