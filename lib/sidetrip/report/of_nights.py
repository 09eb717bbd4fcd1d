"""The report's part on the runs, night by night."""

from collections.abc import Iterator

from sidetrip.report import charts
from sidetrip.report.cells import nightly
from sidetrip.report.comparison import Row
from sidetrip.report.glossary import OF_LISTS, OF_RUNS, day
from sidetrip.report.records import Records, night_of, variants_of
from sidetrip.report.section import Chart, Grid, Number, Section, Table

MOST_RUNS = 10
MOST_LINES = 4


def _of_lists(records: Records, last: Row) -> Iterator[Chart]:
    churn = {name: records.by_night("churn", name) for name in variants_of(last)} or {"": records.by_night("churn")}
    shelves: dict[str, dict] = {name: {} for name in records.shelves(last)}
    for run in sorted(records.nights, key=night_of):
        for name in shelves.keys() & records.shelves(run):
            shelves[name][night_of(run)] = records.shelves(run)[name]
    single = {name: {"": records.by_night(name)} for name in ("served", "top_up", "coverage", "ild")}
    for metric, groups in ({"churn": churn, "shelf_served": shelves} | single).items():
        series = [nightly(name, rows) for name, rows in groups.items() if len(rows) > 1]
        if metric == "top_up" and not any(any(one.y) for one in series):
            continue
        for start in range(0, len(series), MOST_LINES):
            yield charts.by_night(OF_LISTS[metric], series[start : start + MOST_LINES])


def _of_runs(records: Records) -> Iterator[Chart]:
    for name, metric in OF_RUNS.items():
        rows = {night_of(run): {"value": run[name]} for run in records.nights if run[name] is not None}
        if len(rows) > 1:
            yield charts.by_night(metric, [nightly("", dict(sorted(rows.items())))])


def _status(records: Records, run: Row) -> str:
    if run is records.current:
        return "published, and live"
    was_undone = run["kind"] == "run" and run["status"] == "published" and run not in records.standing
    return "rolled back" if was_undone else run["status"]


def _latest_runs(records: Records) -> Table:
    """Messages are left out: a refusal can quote a row of the input."""
    counts = {"rows_read": "Rows read", "rows_rejected": "Rejected", "users_served": "Served", "seconds": "Seconds"}
    rows = [
        [
            day(night_of(run)) if run["kind"] == "run" else run["kind"],
            _status(records, run),
            *(Number("" if run[name] is None else f"{run[name]:,.0f}") for name in counts),
            Number(run["run_id"]),
        ]
        for run in records.runs[::-1][:MOST_RUNS]
    ]
    return Table("The latest runs", ["Night", "Status", *counts.values(), "Run"], rows)


def nights(records: Records) -> Section:
    drawn = [*_of_lists(records, records.nights[-1]), *_of_runs(records)] if records.nights else []
    return Section("Night by night", [Grid(drawn), _latest_runs(records)])
