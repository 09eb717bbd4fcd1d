"""Measure pipelines on one split history, sharing whatever they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame

from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import plan_for_all
from sidetrip.blocks.reach import Reach
from sidetrip.config.component import Component
from sidetrip.engine.parcels import OBJECT, merged, only, unpack
from sidetrip.errors import InputError
from sidetrip.evaluation.entries import Contestant
from sidetrip.evaluation.judge import BASE_CANDIDATES, EVALUATED_LISTS, Judge, shortlist_label
from sidetrip.evaluation.statistics import Row, rows_of, totals
from sidetrip.history.build import History
from sidetrip.pipeline import fit_models

REUSABLE_DEPTH = 100


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    """Rows of the `metrics` table."""
    lists: DataFrame


class Experiment:
    """With `repeated`, blocks and candidates are kept for later calls."""

    def __init__(self, history: History, repeated: bool = False, fidelity: bool = True) -> None:
        self.history, self.repeated, self.fidelity = history, repeated, fidelity
        self._ready: dict[str, Component] = {}
        self._reach = Reach()
        self._blocks: DataFrame | None = None
        self._candidates: dict[str, DataFrame] = {}

    def measure(self, contestants: Sequence[Contestant], ks: Sequence[int], saved_k: int | None = None) -> Results:
        history, work = self.history, self.history.work
        with work.progress.stage("train"):
            ready = [replace(one, pipeline=one.pipeline.prepared(history, self._ready)) for one in contestants]
        with work.progress.stage("measure"):
            depth = max(BASE_CANDIDATES, *(one.pipeline.reranker.depth(k) for one in ready for k in ks))
            depth = max(depth, REUSABLE_DEPTH) if self.repeated else depth
            reaches = [one.pipeline.reach(depth) | Reach(alpha=one.alpha * self.fidelity) for one in ready]
            reach = reduce(or_, reaches, self._reach)
            plan = plan_for_all(history, reach.everyone)
            if self._blocks is None or reach != self._reach:
                self._reach, self._blocks, self._candidates = reach, gather(history, plan, reach), {}
                self._blocks = work.stage(self._blocks) if self.repeated else self._blocks
            pipelines = {shortlist_label(one.pipeline, depth): one.pipeline for one in ready}
            new = {label: pipeline for label, pipeline in pipelines.items() if label not in self._candidates}
            kept = {id(frame): frame for label, frame in self._candidates.items() if label in pipelines}
            fitted = fit_models(history, plan, (pipeline.model for pipeline in new.values()))
            judge = Judge(ready, tuple(ks), depth, reach, history.shards, self.fidelity, saved_k, self.repeated)
            measured = work.stage(each_block(history, plan, merged(self._blocks, *kept.values(), *fitted), judge))
            if self.repeated:
                self._candidates |= dict.fromkeys(new, only(measured, OBJECT))
            counts = totals(history, measured)
        if not counts["n"]:
            raise InputError("nothing to measure: no user with a history goes anywhere new in the held-back part")
        rows = [
            row | {"pipeline": one.name, "k": k, "baseline": one.baseline}
            for index, one in enumerate(ready)
            for k in ks
            for row in rows_of(counts, f"{index}@{k}", history.facts.pois).values()
        ]
        return Results(rows, unpack(measured, EVALUATED_LISTS))
