"""Cut check-ins into a history and held-back visits, and build the history from its own part alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sidetrip.arrays import Array, column, ordering, place_in_run, starts_run
from sidetrip.config.registry import Config
from sidetrip.engine.parcels import Mail, Parcel, exchange, merged, only, tallies, tally_of
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.evaluation.settings import Evaluate
from sidetrip.history import build
from sidetrip.history.facts import Histogram
from sidetrip.history.places import CLEAN_ROWS, PRIVATE
from sidetrip.ingest.inputs import HISTORY, TEST, TUNING, Inputs, read_exclusions
from sidetrip.ingest.rows import CHECKIN_ROWS, FRIENDS, OFFERS, POI_ROWS
from sidetrip.ingest.times import HOUR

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
    shards: int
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

    def __call__(self, mail: Mail) -> Iterator[Parcel]:
        rows = mail[CLEAN_ROWS]
        rows = rows.take(ordering(*(column(rows, name) for name in ("user", "time", "poi"))))
        run = np.cumsum(starts_run(column(rows, "user"))) - 1
        rows = rows.filter(
            np.minimum(np.bincount(run, column(rows, "count"))[run], column(rows, "poi_checkins")) >= self.min_checkins
        )
        part = column(rows, "part").copy()
        if self.percents or self.instants:
            whole = part == HISTORY
            part[whole] = self._parts(column(rows, "user")[whole], column(rows, "time")[whole])
        yield from CHECKIN_ROWS.shard("poi", self.shards, CHECKIN_ROWS.table(rows, part=part))


def _instants(read: build.Read, percents: tuple[float, float]) -> tuple[int, ...]:
    """The time of the check-in at each percentile: its hour is known, and one more pass finds its second."""
    hours = Histogram.of(read.counts["hours"])
    places = [int(percent * (hours.total() - 1) // 100) for percent in percents]
    wanted = [hours.key_at(place) for place in places]

    def seconds(mail: Mail) -> Iterator[Parcel]:
        rows = mail[CLEAN_ROWS]
        time = column(rows, "time")[column(rows, "part") == HISTORY]
        return (tally_of(str(hour), time[time // HOUR == hour]) for hour in set(wanted))

    counts = tallies(exchange(only(read.parcels, CLEAN_ROWS), seconds, read.step.shards), read.step.shards)
    return tuple(
        Histogram.of(counts[str(h)]).key_at(place - hours.total(high=h))
        for h, place in zip(wanted, places, strict=True)
    )


def split_history(work: Workspace, inputs: Inputs, config: Config, tuning: bool) -> build.History:
    """The history, with the first visits of the tuning part or of the test part as its truth."""
    settings, safety = config.evaluate, config.evaluate.safety or config.safety
    with work.progress.stage("read"):
        exclusions = read_exclusions(work.engine, config.exclude, config.input)
        read = build.read(
            work, inputs, exclusions, config.window, safety, config.limits, lambda step: step.for_splitting
        )
    with work.progress.stage("split"):
        shards = read.step.shards
        split = SplitStep(shards, settings.min_checkins)
        if ("tune" if tuning else "test") not in inputs.sources:
            if not Histogram.of(read.counts["hours"]).keys[-1]:
                option = "--tune" if tuning else "--test"
                raise InputError(
                    f"check-ins without timestamps cannot be split: give the held-back visits with {option}"
                )
            percents = boundaries(settings, tuning)
            by_user = settings.split == "user"
            split = replace(split, percents=percents) if by_user else replace(split, instants=_instants(read, percents))
        parts = merged(exchange(only(read.parcels, CLEAN_ROWS), split, shards), only(read.parcels, POI_ROWS, PRIVATE))
        places = work.stage(exchange(parts, replace(read.step, held_back=TUNING if tuning else TEST), shards))
        counts = tallies(places, shards)
        if not counts["hours"]:
            raise InputError("the history is empty after the split and evaluate.min_checkins")
        return build.index(work, read, merged(places, only(read.parcels, FRIENDS, OFFERS)), counts, config.limits)
