"""Measure pipelines on one split history, sharing whatever they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip.blocks.gather import Blocks, each_block, gather
from sidetrip.blocks.plan import Wanted, plan_for
from sidetrip.blocks.reach import Reach
from sidetrip.engine.frames import member, union
from sidetrip.errors import InputError
from sidetrip.evaluation.entries import Contestant
from sidetrip.evaluation.judge import BASE_CANDIDATES, JUDGED, Judge, shortlist_label
from sidetrip.evaluation.queries import held_back_queries
from sidetrip.evaluation.statistics import Row, rows_of, totals_of
from sidetrip.pipeline.preparation import Preparing, fitted_models
from sidetrip.tables.history import History

REUSABLE_DEPTH = 100


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    """Rows of the `metrics` table."""
    lists: DataFrame


class Experiment:
    """With `repeated`, blocks and shortlists are kept for later calls."""

    def __init__(
        self, history: History, repeated: bool = False, fidelity: bool = True, query_km: float | None = None
    ) -> None:
        self.history, self.repeated, self.fidelity = history, repeated, fidelity
        self.query_km = query_km
        self._preparing = Preparing(history)
        self._reach = Reach(nearby_km=query_km, slots=True) if query_km else Reach()
        self._blocks: Blocks | None = None
        self._shortlists: dict[str, DataFrame] = {}

    def _blocks_for(self, reach: Reach) -> Blocks:
        if self._blocks is None or reach != self._reach:
            judged = self.history.users.where((F.size("truth") > 0) & (F.col("size") > 0))
            asked = held_back_queries(self.history, judged, self.query_km) if self.query_km else None
            blocks = gather(self.history, plan_for(self.history, Wanted(judged, queries=asked), reach), reach)
            self._reach, self._blocks, self._shortlists = reach, blocks.staged() if self.repeated else blocks, {}
        return self._blocks

    def measure(self, contestants: Sequence[Contestant], ks: Sequence[int], saved_k: int | None = None) -> Results:
        history, work = self.history, self.history.work
        with work.progress.stage("train"):
            ready = [replace(one, pipeline=one.pipeline.prepared(self._preparing)) for one in contestants]
        with work.progress.stage("measure"):
            depth = max(BASE_CANDIDATES, *(one.pipeline.reranker.depth(k) for one in ready for k in ks))
            depth = max(depth, REUSABLE_DEPTH) if self.repeated else depth
            reaches = [one.pipeline.reach(depth) | Reach(alpha=one.alpha * self.fidelity) for one in ready]
            blocks = self._blocks_for(reduce(or_, reaches, self._reach))
            pipelines = {shortlist_label(one.pipeline, depth): one.pipeline for one in ready}
            new = {label: pipeline for label, pipeline in pipelines.items() if label not in self._shortlists}
            blocks = blocks.with_tables(**fitted_models(history, blocks.plan, (one.model for one in new.values())))
            if kept := [self._shortlists[label] for label in pipelines if label not in new]:
                blocks = blocks.with_tables(shortlists=union(*kept))
            judge = Judge(ready, tuple(ks), depth, self._reach, self.fidelity, saved_k, self.repeated)
            measured = work.stage(each_block(blocks, judge, JUDGED))
            if self.repeated:
                made = member(measured, "shortlists")
                self._shortlists |= {label: made.where(F.col("label") == label) for label in new}
            counts = totals_of(measured)
        if not counts["n"]:
            raise InputError("nothing to measure: no user with a history goes anywhere new in the held-back part")
        rows = [
            row | {"pipeline": one.name, "k": k, "baseline": one.baseline}
            for index, one in enumerate(ready)
            for k in ks
            for row in rows_of(counts, f"{index}@{k}", history.facts).values()
        ]
        return Results(rows, member(measured, "evaluated_lists"))
