"""From the inputs to the tables of one run, as DataFrames. Nothing is published here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import plan_for
from sidetrip.config.registry import Config
from sidetrip.engine.counters import COUNTERS, Counts
from sidetrip.engine.frames import Bundle, Named, member
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation import metrics
from sidetrip.evaluation.statistics import Row, Sums, rows_of
from sidetrip.ingest.inputs import Exclusions, Inputs
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.preparation import Preparing, fitted_models
from sidetrip.tables import reading
from sidetrip.tables.catalogue import catalogue
from sidetrip.tables.covisits import linked_pairs
from sidetrip.tables.history import History, index
from sidetrip.tables.hours import user_hours
from sidetrip.tables.neighbours import neighbour_pairs
from sidetrip.tables.notes import notes_on

GROUP = "lists"
RESULTS = Bundle({"recommendations": columns.RECOMMENDATIONS, "picks": metrics.PICKS, "counters": COUNTERS})


def whole_history(work: Workspace, inputs: Inputs, exclusions: Exclusions, config: Config) -> History:
    with work.progress.stage("read"):
        read = reading.read(work, inputs, exclusions, config.window, config.safety, config.rules, config.limits)
    with work.progress.stage("index"):
        history = index(work, read, read)
    for note in notes_on(history):
        work.progress.note(note)
    return history


def _make_lists(pipeline: Pipeline, k: int, block: Block) -> Iterator[Named]:
    sums, picks = Sums(), np.zeros(len(block.pois), np.int64)
    for users in block.chunks(block.own, pipeline.reach(k)):
        request = pipeline.request(block, users)
        lists = pipeline.lists(request, k)
        yield "recommendations", lists.rows(request, pipeline.model.name)[1]
        sums.add(GROUP, metrics.of_lists(block, lists))
        np.add.at(picks, lists.poi[lists.poi >= 0], 1)
    yield from sums.counters()
    yield metrics.picked(block, GROUP, picks)


@dataclass(frozen=True)
class Recommended:
    history: History
    config: Config
    name: str
    results: DataFrame
    """A bundle of `RESULTS`."""

    def metrics(self, counts: Counts) -> list[Row]:
        """Rows of the `metrics` table, from the totals of the results."""
        rows = rows_of(counts, GROUP, self.history.facts).values()
        return [row | {"pipeline": self.name, "k": self.config.k} for row in rows]

    def table(self, name: str) -> DataFrame:
        """By its published name. Those that only `keep` publishes are computed here, if the job had no use for them."""
        history = self.history
        if name == "pois":
            return catalogue(history.pois, member(self.results, "picks"), history.facts)
        if name == "affinity":
            links = history.affinity(self.config.ranker.links).where(f"as_of = {history.facts.now}")
            return linked_pairs(links, history.pois, history.facts.users)
        if name == "neighbours":
            return neighbour_pairs(history.neighbours(self.config.relevance.alpha), history.users)
        return user_hours(history.users) if name == "user_hours" else member(self.results, name)

    @property
    def tables(self) -> dict[str, DataFrame]:
        """All that a run publishes."""
        return {name: self.table(name) for name in ("recommendations", "pois", *self.config.keep)}


def recommend(history: History, pipeline: Pipeline, config: Config) -> Recommended:
    with history.work.progress.stage("train"):
        pipeline = pipeline.prepared(Preparing(history), {})
    with history.work.progress.stage("recommend"):
        reach = pipeline.reach(pipeline.reranker.depth(config.k))
        plan = plan_for(history, history.users, reach)
        blocks = gather(history, plan, reach).with_tables(**fitted_models(history, plan, [pipeline.model]))
        results = each_block(blocks, partial(_make_lists, pipeline, config.k), RESULTS)
        return Recommended(history, config, pipeline.name, history.work.stage(results))
