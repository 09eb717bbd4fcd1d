"""What a folder records of its nights: the runs and their metrics, in any format."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from itertools import pairwise
from typing import Self

import pyarrow.dataset as ds

from sidetrip import columns
from sidetrip.config.variants import Experiment, Variant, experiment_in, variants_in
from sidetrip.report.comparison import Row
from sidetrip.store import reader
from sidetrip.store.lineage import lineage

MOST_NIGHTS = 90


def night_of(run: Row) -> date:
    """The last day of check-ins that a run was to use."""
    return run["as_of"] or (run["latest_checkin"] or run["started"]).date()


def config_of(run: Row) -> Row:
    return json.loads(run["config"] or "{}")


def notes_of(run: Row) -> list[str]:
    return json.loads(run["notes"] or "[]")


def variants_of(run: Row) -> dict[str, Variant]:
    return variants_in(config_of(run))


def experiment_of(run: Row) -> Experiment:
    return experiment_in(config_of(run))


class Records:
    """Rows of an earlier format get the columns of this one, empty."""

    def __init__(self, runs: Iterable[Row], current_id: str | None, metrics: Iterable[Row] = ()) -> None:
        self.runs: list[Row] = [dict.fromkeys(columns.RUNS.names) | run for run in runs]
        self.current_id = current_id
        self.current = self.run(current_id)
        self.attempts = [run for run in self.runs if run["kind"] == "run"]
        self.standing = list(lineage(self.runs))[::-1]
        """The runs that published and were not rolled back, oldest first."""
        latest = {night_of(run): run for run in self.standing}
        self.nights = sorted(latest.values(), key=lambda run: run["started"])[-MOST_NIGHTS:]
        """The last of those on each night."""
        self.studies = {run["kind"]: run for run in self.runs if run["status"] == "done"}
        self._metrics: defaultdict[str, list[Row]] = defaultdict(list)
        for row in metrics:
            self._metrics[row["run_id"]].append(dict.fromkeys(columns.METRICS.names) | row)

    @classmethod
    def of(cls, folder: str) -> Self:
        bare = cls(reader.runs(folder), reader.current_run_id(folder))
        wanted = [run["run_id"] for run in (*bare.attempts[-4 * MOST_NIGHTS :], *bare.nights, *bare.studies.values())]
        try:
            metrics = reader.read(folder, "metrics", ds.field("run_id").isin([*wanted, bare.current_id or ""]))
        except reader.NoTable:
            metrics = []
        return cls(bare.runs, bare.current_id, metrics)

    def run(self, run_id: str | None) -> Row | None:
        return next((run for run in self.runs if run["run_id"] == run_id), None)

    def metrics(self, run: Row) -> list[Row]:
        return self._metrics[run["run_id"]]

    def metric(self, run: Row, name: str, variant: str | None = None) -> Row | None:
        return next((row for row in self.metrics(run) if (row["metric"], row["variant"]) == (name, variant)), None)

    def shelves(self, run: Row) -> dict[str, Row]:
        rows = (row for row in self.metrics(run) if row["metric"] == "shelf_served" and row["variant"] is None)
        return {row["pipeline"].removeprefix("shelf "): row for row in rows}

    def by_night(self, name: str, variant: str | None = None) -> dict[date, Row]:
        """A night that was run twice is scored by its first run, so each metric has its own last run."""
        rows = {night_of(run): row for run in self.standing if (row := self.metric(run, name, variant))}
        return dict(sorted(rows.items())[-MOST_NIGHTS:])

    def replaced_by(self, run: Row) -> Row | None:
        """The run whose lists were published before this one's."""
        return next((before for before, after in pairwise(self.standing) if after is run), None)
