"""The latest realised figures, and the rule that says how sure a gap between two of them is."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Self

from sidetrip.config.variants import Variant, plainest_first
from sidetrip.report.comparison import SIGNIFICANT, Row
from sidetrip.report.glossary import day
from sidetrip.report.records import Records, experiment_of, night_of, variants_of

SETTLED = 0.005
"""A reader looks every night. Over 28 looks at growing data, noise passes this about one time in twenty."""
LEAST_USERS = 30
"""Most users score 0, so an interval from fewer cannot be trusted."""


class Call(Enum):
    AHEAD = "ahead"
    LEANS_AHEAD = "ahead, not settled"
    UNCLEAR = "may be chance"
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
    """What the latest run that scored earlier lists found. One that was rolled back may have had bad input."""

    records: Records
    run: Row
    scope: str
    """`pooled`, or `realised` for one night alone."""

    @classmethod
    def latest(cls, records: Records) -> Self | None:
        for run in reversed(records.standing):
            scopes = {row["metric"].partition("_")[0] for row in records.metrics(run)}
            if scopes & {"pooled", "realised"}:
                return cls(records, run, "pooled" if "pooled" in scopes else "realised")
        return None

    def row(self, name: str, variant: str | None = None) -> Row | None:
        return self.records.metric(self.run, f"{self.scope}_{name}", variant)

    @cached_property
    def _scored(self) -> Row:
        return self.records.replaced_by(self.run) or self.run

    @cached_property
    def variants(self) -> dict[str, Variant]:
        """Those of the lists that were scored, which the run itself may have changed."""
        return plainest_first(variants_of(self._scored))

    def is_about(self, run: Row) -> bool:
        """Whether a run splits its users as the scored lists did."""
        return (self.variants, experiment_of(self._scored).seed) == (variants_of(run), experiment_of(run).seed)

    def _by_variant(self, metric: str) -> dict[str, Row]:
        return {name: row for name in self.variants if (row := self.row(metric, name))}

    @property
    def visits(self) -> dict[str, Row]:
        return self._by_variant("visits")

    @property
    def uplifts(self) -> dict[str, Row]:
        """`users` is that of the smaller side."""
        return {
            name: row | {"users": min(row["users"], self.visits[row["baseline"]]["users"])}
            for name, row in self._by_variant("uplift").items()
        }

    @property
    def is_full(self) -> bool:
        """Whether a further night only takes the place of the oldest."""
        return self.nights >= experiment_of(self.run).pooled_nights

    @property
    def nights(self) -> int:
        rows = (row for row in self.records.metrics(self.run) if row["metric"].startswith(self.scope))
        return max(row["nights"] or 1 for row in rows)

    @property
    def period(self) -> str:
        last = day(night_of(self.run))
        return f"night of {last}" if self.nights == 1 else f"{self.nights} nights to {last}"
