"""The latest realised figures, and the rule that says how sure a gap between two of them is."""

from dataclasses import dataclass
from enum import Enum
from typing import Self

from sidetrip.report.comparison import SIGNIFICANT, Row
from sidetrip.report.glossary import day
from sidetrip.report.records import Records, night_of, variants_of

SETTLED = 0.005
"""A reader looks every night. Over 28 looks at growing data, noise passes this about one time in twenty."""
LEAST_USERS = 30
"""Most users score 0, so an interval from fewer cannot be trusted."""
FULL_POOL = 28


class Call(Enum):
    AHEAD = "ahead"
    LEANS_AHEAD = "ahead, not settled"
    UNCLEAR = "too early to tell"
    LEANS_BEHIND = "behind, not settled"
    BEHIND = "behind"


def spans_zero(gap: Row) -> bool:
    return gap["low"] <= 0 <= gap["high"]


def chance(gap: Row, compared: int) -> float | None:
    """Bonferroni's bound: how often noise gives such a gap in any of the comparisons. None on too little data."""
    if gap["low"] is None or gap["p_value"] is None or (gap["users"] or 0) < LEAST_USERS:
        return None
    return min(gap["p_value"] * compared, 1)


def call(gap: Row, compared: int = 1) -> Call:
    by_chance = chance(gap, compared)
    if by_chance is None or spans_zero(gap) or not by_chance < SIGNIFICANT:
        return Call.UNCLEAR
    if gap["value"] > 0:
        return Call.AHEAD if by_chance < SETTLED else Call.LEANS_AHEAD
    return Call.BEHIND if by_chance < SETTLED else Call.LEANS_BEHIND


@dataclass(frozen=True)
class Evidence:
    """What the latest published run that scored earlier lists found."""

    records: Records
    run: Row
    scope: str
    """`pooled`, or `realised` for one night alone."""

    @classmethod
    def latest(cls, records: Records) -> Self | None:
        for run in reversed(records.attempts):
            scopes = {row["metric"].partition("_")[0] for row in records.metrics(run)}
            if run["status"] == "published" and scopes & {"pooled", "realised"}:
                return cls(records, run, "pooled" if "pooled" in scopes else "realised")
        return None

    def row(self, name: str, variant: str | None = None) -> Row | None:
        return self.records.metric(self.run, f"{self.scope}_{name}", variant)

    @property
    def variants(self) -> dict[str, Row]:
        """Those of the lists that were scored, which the run itself may have changed."""
        return variants_of(self.records.replaced_by(self.run) or self.run)

    def _by_variant(self, metric: str) -> dict[str, Row]:
        return {name: row for name in self.variants if (row := self.row(metric, name))}

    @property
    def visits(self) -> dict[str, Row]:
        return self._by_variant("visits")

    @property
    def uplifts(self) -> dict[str, Row]:
        return {name: row for name, row in self._by_variant("uplift").items() if row["baseline"] != name}

    @property
    def nights(self) -> int:
        rows = (row for row in self.records.metrics(self.run) if row["metric"].startswith(self.scope))
        return max(row["nights"] or 1 for row in rows)

    @property
    def period(self) -> str:
        last = day(night_of(self.run))
        return f"night of {last}" if self.nights == 1 else f"{self.nights} nights to {last}"
