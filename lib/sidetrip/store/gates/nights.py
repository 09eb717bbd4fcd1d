"""What the gates compare: tonight's run, and the published runs that led to the current lists."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import islice

from sidetrip.config.store import Gates
from sidetrip.engine.counters import Counts
from sidetrip.signals.hours import HOUR
from sidetrip.store.lineage import lineage
from sidetrip.store.recovery import Record
from sidetrip.store.tables import Tables
from sidetrip.tables.facts import Histogram
from sidetrip.tables.profile import Profile

RECENT_RUNS = 14


def day_of(hour: int) -> date:
    return datetime.fromtimestamp(hour * HOUR, UTC).date()


def fall(now: float, before: float) -> float:
    return round(1 - now / before, 9) if before else 0


@dataclass(frozen=True)
class Tonight:
    record: Record
    profile: Profile
    counts: Counts
    gates: Gates

    @cached_property
    def hours(self) -> Histogram:
        return Histogram.of(self.counts["hours"])


@dataclass(frozen=True)
class Published:
    record: Record

    @cached_property
    def profile(self) -> Profile | None:
        """None for a run of format 1."""
        stored = self.record.get("profile")
        return Profile.model_validate_json(stored) if stored else None

    @property
    def overridden(self) -> list[str]:
        return json.loads(self.record.get("overridden") or "[]")

    @property
    def last_day(self) -> date | None:
        """Of its check-ins."""
        latest = self.record["latest_checkin"]
        return latest and (day_of(self.profile.last_hour) if self.profile else latest.date())


def recent_runs(tables: Tables, most: int | None = RECENT_RUNS) -> list[Published]:
    """The latest first, and none that was rolled back."""
    return [Published(run) for run in islice(lineage(tables.rows("runs")), most)]


def since_accepted(gate: str, recent: list[Published]) -> Iterator[Published]:
    """A change that was forced through a gate is its new normal. A run of format 1 may have been forced through any."""
    for run in recent:
        yield run
        if gate in run.overridden or not run.profile:
            return
