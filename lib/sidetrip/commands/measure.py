"""The rows that a run adds to `metrics`: of its own lists, of the previous ones, and pooled over the nights."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.commands.recommend import Recommended
from sidetrip.config.variants import Variant, experiment_in, plainest_first, variants_in
from sidetrip.engine.counters import Counts
from sidetrip.engine.frames import union
from sidetrip.evaluation import pooling, realised
from sidetrip.evaluation.statistics import Row, rows_of, totals_of
from sidetrip.store.gates.nights import recent_runs
from sidetrip.store.journal import Journal
from sidetrip.store.recovery import Record
from sidetrip.store.tables import Tables, conformed

PREVIOUS = "previous lists"


@dataclass(frozen=True)
class Design:
    """How a run split its users. Nights can be pooled while this stays the same."""

    k: int
    variants: dict[str, Variant]
    seed: int

    @classmethod
    def of(cls, run: Record) -> "Design":
        config = json.loads(run["config"])
        return cls(config["k"], variants_in(config), experiment_in(config).seed)

    @property
    def ks(self) -> dict[str | None, int]:
        return {None: self.k} | {name: int(variant.set.get("k", self.k)) for name, variant in self.variants.items()}

    @property
    def hidden(self) -> frozenset[str]:
        return frozenset(name for name, variant in self.variants.items() if variant.hidden)

    def rows(self, scope: str, nights: Sequence[pooling.Night]) -> Iterator[Row]:
        for row in pooling.rows_of(nights, list(plainest_first(self.variants)), self.hidden):
            named = {"pipeline": PREVIOUS, "metric": f"{scope}_{row['metric']}", "k": self.ks[row.get("variant")]}
            yield row | named | {"nights": len(nights)}


def _previous(tables: Tables, run: Record, latest: int) -> realised.Previous:
    design, since = Design.of(run), run["latest_checkin"] and int(run["latest_checkin"].timestamp())

    def its(name: str) -> DataFrame:
        return tables.read(name).where(F.col("run_id") == run["run_id"])

    names = ("recommendations", "hidden_lists") if design.hidden else ("recommendations",)
    lists = union(*(conformed(its(name), columns.HIDDEN_LISTS) for name in names))
    is_older = since and since < latest
    return realised.Previous(lists, its("pois"), design.ks, design.hidden, since if is_older else None)


def _churn(made: Recommended, counts: Counts) -> Iterator[Row]:
    for variant, k in ({None: made.config.k} | {one.variant: one.k for one in made.audience.servings}).items():
        for row in rows_of(counts, realised.churn_group(variant), made.history.facts).values():
            yield row | {"pipeline": made.name, "k": k, "variant": variant}


def _of_previous_lists(made: Recommended, counts: Counts, run: Record, night: pooling.Night) -> Iterator[Row]:
    design = Design.of(run)
    for metric, row in rows_of(counts, realised.GROUP, made.history.facts).items():
        if metric != "precision":  # which comes with the variants'
            yield row | {"pipeline": PREVIOUS, "metric": f"realised_{metric}", "k": design.k, "nights": 1}
    yield from design.rows("realised", [night])


def measure(journal: Journal, made: Recommended) -> list[Row]:
    """Of tonight alone. The run's record gets what later runs compare and pool."""
    record, previous, scored = journal.record, journal.tables.published(), []
    if previous:
        tonight = union(*(conformed(made.table(name), columns.HIDDEN_LISTS) for name in made.main_lists))
        earlier = _previous(journal.tables, previous, made.history.facts.latest)
        scored.append(realised.realised(made.history, earlier, tonight, Design.of(record).hidden))
    counts = totals_of(made.results, *scored)
    rows = made.metrics(counts)
    own = {row["metric"]: row for row in rows}
    record["users_served"] = round(own["with_list"]["value"] * own["with_list"]["users"]) if own else 0
    record["coverage"] = own["coverage"]["value"] if own else 0
    rows += _churn(made, counts)
    if previous and (night := pooling.night_of(counts)):
        record["realised"] = json.dumps({"lists": previous["run_id"], "sums": pooling.dumped(night)})
        rows += ({"baseline": previous["run_id"]} | row for row in _of_previous_lists(made, counts, previous, night))
    return rows


def pooled(journal: Journal) -> list[Row]:
    """Of tonight and the nights before it, back to a change of the variants or a step back in time."""
    runs = [journal.record, *(run.record for run in recent_runs(journal.tables, None))]
    nights: list[pooling.Night] = []
    for run, before in pairwise(runs):
        if not (before["latest_checkin"] and run.get("latest_checkin")) or Design.of(before) != Design.of(runs[1]):
            break
        if run["latest_checkin"] < before["latest_checkin"] or len(nights) == journal.config.experiment.pooled_nights:
            break
        scored = json.loads(run.get("realised") or "{}")
        if scored.get("lists") == before["run_id"]:  # not if another job published while this one ran
            nights.append(pooling.loaded(scored["sums"]))
    return list(Design.of(runs[1]).rows("pooled", nights)) if nights else []
