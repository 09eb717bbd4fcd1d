"""Cut check-ins into a history and held-back visits, and build the history from its own part alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array, column, ordering, place_in_run, starts_run, table_of
from sidetrip.config.evaluation import Evaluate
from sidetrip.config.registry import Config
from sidetrip.engine.counters import counter_of, totals
from sidetrip.engine.frames import Named, member
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.ingest.inputs import HISTORY, TEST, TUNING, Exclusions, Inputs
from sidetrip.ingest.rows import CHECKIN_ROWS
from sidetrip.signals.hours import HOUR
from sidetrip.tables import reading
from sidetrip.tables.facts import Histogram
from sidetrip.tables.history import History, index
from sidetrip.tables.notes import add_notes

DEFAULT_SHARES = {"time": (80, 20), "user": (70, 30)}
TUNING_SHARE = 1 / 8
"""Of the history, where the split has no tuning part."""


def boundaries(settings: Evaluate, tuning: bool) -> tuple[float, float]:
    """The percent of check-ins at which the tuning part begins, and the test part."""
    shares = (100, 0) if settings.test_file else settings.shares or DEFAULT_SHARES[settings.split]
    carved = tuning and len(shares) == 2
    return shares[0] * (1 - TUNING_SHARE * carved), 100 - shares[-1]


@dataclass(frozen=True)
class SplitStep:
    min_checkins: int
    percents: tuple[float, float] | None = None
    instants: tuple[int, ...] | None = None

    def _parts(self, user: Array, time: Array) -> Array:
        """For rows in the order of user and time."""
        if self.instants:
            return np.searchsorted(self.instants, time)
        run = np.cumsum(starts_run(user)) - 1
        return np.sum(
            [place_in_run(user) >= np.bincount(run)[run] * percent // 100 for percent in self.percents or ()], axis=0
        )

    def __call__(self, rows: pa.Table) -> Iterator[Named]:
        rows = rows.take(ordering(*(column(rows, name) for name in ("user", "time", "poi"))))
        run = np.cumsum(starts_run(column(rows, "user"))) - 1
        rows = rows.filter(
            np.minimum(np.bincount(run, column(rows, "count"))[run], column(rows, "poi_checkins")) >= self.min_checkins
        )
        part = column(rows, "part").copy()
        if self.percents or self.instants:
            whole = part == HISTORY
            part[whole] = self._parts(column(rows, "user")[whole], column(rows, "time")[whole])
        yield "checkins", table_of(CHECKIN_ROWS, rows, part=part)


def _instants(read: reading.Read, percents: tuple[float, float]) -> tuple[int, ...]:
    """The time of the check-in at each percentile: its hour is known, and one more pass finds its second."""
    hours = Histogram.of(read.counts["hours"])
    places = [int(percent * (hours.total() - 1) // 100) for percent in percents]
    wanted = [hours.key_at(place) for place in places]

    def seconds(rows: pa.Table) -> Iterator[Named]:
        time = column(rows, "time")[column(rows, "part") == HISTORY]
        return (counter_of(str(hour), time[time // HOUR == hour]) for hour in set(wanted))

    counts = totals(member(reading.over_unsplit(read, seconds), "counters"))
    return tuple(
        Histogram.of(counts[str(h)]).key_at(place - hours.total(high=h))
        for h, place in zip(wanted, places, strict=True)
    )


def split_history(work: Workspace, inputs: Inputs, exclusions: Exclusions, config: Config, tuning: bool) -> History:
    """The history, with the first visits of the tuning part or of the test part as its truth."""
    settings, safety = config.evaluate, config.evaluate.safety or config.safety
    with work.progress.stage("read"):
        read = reading.read(work, inputs, exclusions, config.window, safety, config.rules, config.limits, unsplit=True)
    with work.progress.stage("split"):
        split = SplitStep(settings.min_checkins)
        if ("tune" if tuning else "test") not in inputs.sources:
            if not Histogram.of(read.counts["hours"]).keys[-1]:
                option = "--tune" if tuning else "--test"
                raise InputError(
                    f"check-ins without timestamps cannot be split: give the held-back visits with {option}"
                )
            percents = boundaries(settings, tuning)
            by_user = settings.split == "user"
            split = replace(split, percents=percents) if by_user else replace(split, instants=_instants(read, percents))
        by_poi = reading.regrouped(work, read, reading.over_unsplit(read, split), TUNING if tuning else TEST)
        if not by_poi.counts["hours"]:
            raise InputError("the history is empty after the split and evaluate.min_checkins")
        history = index(work, read, by_poi)
    add_notes(history, exclusions)
    return history
