"""From the inputs to the tables of one run, as DataFrames. Nothing is published here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import Wanted, plan_for
from sidetrip.config.registry import Config
from sidetrip.engine.counters import COUNTERS, Counts, counter, total
from sidetrip.engine.frames import Bundle, Named, frame, member, union
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation import metrics
from sidetrip.evaluation.statistics import Row, Sums, rows_of
from sidetrip.ingest.inputs import Exclusions, Inputs
from sidetrip.keys import keys_of
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.preparation import Preparing, fitted_models
from sidetrip.pipeline.serving import Serving
from sidetrip.tables import reading
from sidetrip.tables.catalogue import catalogue
from sidetrip.tables.covisits import linked_pairs
from sidetrip.tables.history import History, index
from sidetrip.tables.hours import user_hours
from sidetrip.tables.neighbours import neighbour_pairs
from sidetrip.tables.notes import add_notes
from sidetrip.tables.queries import queries, rejected_queries

GROUP = "lists"
LISTS = ("recommendations", "shelves", "answers", "similar")


def whole_history(work: Workspace, inputs: Inputs, exclusions: Exclusions, config: Config) -> History:
    with work.progress.stage("read"):
        read = reading.read(work, inputs, exclusions, config.window, config.safety, config.rules, config.limits)
    with work.progress.stage("index"):
        history = index(work, read, read)
    add_notes(history, exclusions)
    return history


def _serve(serving: Serving, block: Block) -> Iterator[Named]:
    sums, picks, pipeline = Sums(), np.zeros(len(block.pois), np.int64), serving.pipeline
    for request in serving.requests(block):
        lists = pipeline.lists(request, serving.k)
        yield "recommendations", lists.rows(request, pipeline.model.name)[1]
        sums.add(GROUP, metrics.of_lists(block, lists))
        np.add.at(picks, lists.poi[lists.poi >= 0], 1)
        for name, on_shelf, rows in serving.on_shelves(request):
            yield "shelves", rows
            yield counter("full shelves", {name: (on_shelf.poi[:, -1] >= 0).sum()})
    for answered, rows in serving.answers(block):
        yield "answers", rows
        yield counter(
            "queries", {"answered": (answered.poi[:, 0] >= 0).sum(), "full": (answered.poi[:, -1] >= 0).sum()}
        )
    yield from (("similar", rows) for rows in serving.similar_places(block))
    yield from sums.counters()
    yield metrics.picked(block, GROUP, picks)


@dataclass(frozen=True)
class Recommended:
    history: History
    config: Config
    name: str
    results: DataFrame
    """A bundle of `picks`, `counters` and the `lists`."""
    lists: Sequence[str]
    faulty_queries: DataFrame | None
    """Those that were rejected after the read, if there are any."""

    def metrics(self, counts: Counts) -> list[Row]:
        """Rows of the `metrics` table, from the totals of the results. Shelves and queries get their notes."""
        rows, note = rows_of(counts, GROUP, self.history.facts), self.history.work.progress.note
        found = [row | {"pipeline": self.name, "k": self.config.k} for row in rows.values()]
        for name, shelf in self.config.shelves.items() if rows else ():
            full, k = counts["full shelves"].get(name, 0) / rows["served"]["users"], shelf.k or self.config.k
            found.append({"pipeline": f"shelf {name}", "metric": "shelf_served", "k": k, "value": full})
            note(f"The shelf {name} is full for {full:.1%} of the users.")
        if "answers" in self.lists:
            asked = total(self.history.read.counts["read/queries"])
            answered, in_full = (round(counts["queries"].get(name, 0)) for name in ("answered", "full"))
            note(f"Of {asked:,} queries, {answered:,} have answers, {in_full:,} of them in full.")
        return found

    def table(self, name: str) -> DataFrame:
        """By its published name. Those that only `keep` publishes are computed here, if the job had no use for them."""
        history = self.history
        if name == "pois":
            return catalogue(history.pois, member(self.results, "picks"))
        if name == "affinity":
            links = history.affinity(self.config.ranker.links).where(F.col("as_of") == history.facts.now)
            return linked_pairs(links, history.pois, history.facts.users)
        if name == "neighbours":
            return neighbour_pairs(history.neighbours(self.config.relevance.alpha), history.users)
        if name == "user_hours":
            return user_hours(history.users)
        if name == "rejected":
            return union(history.read["rejected"], *([] if self.faulty_queries is None else [self.faulty_queries]))
        if name not in self.lists:
            return frame(history.work.spark, columns.PUBLISHED[name].empty_table())
        return member(self.results, name)

    @property
    def tables(self) -> dict[str, DataFrame]:
        """All that a run publishes."""
        return {name: self.table(name) for name in ("pois", *self.lists, *self.config.keep)}


def _queries(history: History) -> tuple[DataFrame | None, DataFrame | None]:
    """The sound queries, and any others as rejected rows."""
    if "queries" not in history.read.inputs:
        return None, None
    rows = history.work.stage(queries(history.read["queries"], history.users, history.facts))
    if faulty := rejected_queries(rows).count():
        history.work.progress.note(f"Queries rejected for a repeated id or a barred kind: {faulty:,}.")
    return rows.where(F.col("fault").isNull()).drop("fault", "file"), rejected_queries(rows) if faulty else None


def recommend(
    history: History, pipeline: Pipeline, config: Config, user_ids: Sequence[str] | None = None
) -> Recommended:
    """For all users, or only for these. Their lists are then the same, and there are no similar places."""
    with history.work.progress.stage("train"):
        pipeline = pipeline.prepared(Preparing(history))
    with history.work.progress.stage("recommend"):
        (asked, faulty), chosen, similar = _queries(history), None, config.similar
        if user_ids is not None:
            keys = np.unique(keys_of(pa.array(user_ids, pa.string())))
            chosen = frame(history.work.spark, pa.table({"user": keys}))
            similar = similar.model_copy(update={"enabled": False})
        serving = Serving(pipeline, config.k, config.shelves, similar, config.ranker.links)
        reach = serving.reach(queries=asked is not None)
        plan = plan_for(history, Wanted(history.users, chosen, asked, similar.enabled), reach)
        blocks = gather(history, plan, reach).with_tables(**fitted_models(history, plan, [pipeline.model]))
        made = (True, bool(config.shelves), asked is not None, similar.enabled)
        lists = {name: columns.PUBLISHED[name] for name, is_made in zip(LISTS, made, strict=True) if is_made}
        results = each_block(
            blocks, partial(_serve, serving), Bundle(lists | {"picks": metrics.PICKS, "counters": COUNTERS})
        )
        return Recommended(history, config, pipeline.name, history.work.stage(results), list(lists), faulty)
