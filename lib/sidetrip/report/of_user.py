"""One user's panel. It is personal data, and is added only on request."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from sidetrip.arrays import column, shares
from sidetrip.errors import InputError
from sidetrip.report import charts
from sidetrip.report.comparison import Row, list_table
from sidetrip.report.of_run import hours_of, points_of
from sidetrip.report.section import Section, Table
from sidetrip.report.visits import CHECKINS, checkins_of
from sidetrip.signals.hours import counted, folded
from sidetrip.store import reader


def user_panel(folder: str, user: str, run: Row | None) -> Section:
    listed = reader.list_of(folder, user)
    section = Section(f"User {user}", "This panel is personal data: take care whom you pass the page to.")
    section.tables.append(Table("The list", *list_table(listed)))
    ids = [row["poi_id"] for row in listed]
    pois = reader.PublishedRun(folder).table("pois").to_table(filter=ds.field("poi_id").isin(ids))
    pois = pois.take(pc.index_in(pa.array(ids), pois["poi_id"].combine_chunks()).drop_null())
    if not len(pois):
        return section
    try:
        checkins = checkins_of(run, user) if run else CHECKINS.empty_table()
    except InputError:
        checkins = CHECKINS.empty_table()
        section.notes = ["The history is not shown: it is read from the run's input, which can no longer be read."]
    history, slot = (
        points_of(checkins.group_by(["poi_id", "latitude", "longitude"]).aggregate([])),
        column(checkins, "slot"),
    )
    own_hours = shares(folded(counted(0 * slot, slot, column(checkins, "count"), 1)[0]))
    # Trips would shrink the list to a dot.
    centre = np.median(points_of(pois), axis=0)
    near = (abs(history - centre) <= np.maximum(3 * abs(points_of(pois) - centre).max(axis=0), 0.1)).all(axis=1)
    visited = "visited" + (f" ({np.count_nonzero(~near)} more lie farther away)" if not near.all() else "")
    section.charts.append(
        charts.places("History and list", (visited, history[near]), ("recommended, by rank", points_of(pois)))
    )
    if hours_of(pois).any():
        section.charts.append(charts.hours("Hours", ("the user", own_hours), ("the list", hours_of(pois))))
    return section
