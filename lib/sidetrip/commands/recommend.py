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
from sidetrip.blocks.gather import each_block, feedback_for, gather
from sidetrip.blocks.plan import Wanted, plan_for
from sidetrip.blocks.reach import Reach
from sidetrip.config.registry import Config
from sidetrip.config.shelves import Similar
from sidetrip.engine.counters import COUNTERS, Counts, counter, total
from sidetrip.engine.frames import Bundle, Named, frame, member, union
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation import metrics
from sidetrip.evaluation.statistics import Row, Sums, rows_of
from sidetrip.ingest.inputs import Exclusions, Inputs
from sidetrip.keys import keys_of
from sidetrip.pipeline.preparation import Preparing, fitted_models
from sidetrip.pipeline.serving import Audience
from sidetrip.pipeline.similar import similar
from sidetrip.tables import reading
from sidetrip.tables.catalogue import catalogue
from sidetrip.tables.covisits import linked_pairs
from sidetrip.tables.feedback import feedback
from sidetrip.tables.history import History, index
from sidetrip.tables.hours import user_hours
from sidetrip.tables.neighbours import neighbour_pairs
from sidetrip.tables.notes import add_notes
from sidetrip.tables.queries import queries, rejected_queries

GROUP = "lists"


def whole_history(work: Workspace, inputs: Inputs, exclusions: Exclusions, config: Config) -> History:
    with work.progress.stage("read"):
        read = reading.read(work, inputs, exclusions, config.window, config.safety, config.rules, config.limits)
    with work.progress.stage("index"):
        history = index(work, read, read)
    add_notes(history, exclusions)
    return history


def _lists(audience: Audience, block: Block) -> Iterator[Named]:
    sums, picks = Sums(), np.zeros(len(block.pois), np.int64)
    for serving, users in audience.users(block):
        yield counter("users of variants", {serving.variant: len(users)})
        for request, lists, rows in serving.main_lists(block, users):
            yield "hidden_lists" if serving.hidden else "recommendations", rows
            if serving.hidden:
                continue
            sums.add(GROUP, metrics.of_lists(block, lists))
            np.add.at(picks, lists.poi[lists.poi >= 0], 1)
            for name, on_shelf, rows in serving.on_shelves(request):
                yield "shelves", rows
                yield counter("full shelves", {name: (on_shelf.poi[:, -1] >= 0).sum()})
    yield from sums.counters()
    yield metrics.picked(block, GROUP, picks)


def _answers(audience: Audience, block: Block) -> Iterator[Named]:
    for serving, asked in audience.queries(block):
        if serving.hidden:
            yield counter("queries", {"hidden": len(asked)})
            continue
        for lists, rows in serving.answers(block, asked):
            yield "answers", rows
            yield counter("queries", {"answered": (lists.poi[:, 0] >= 0).sum(), "full": (lists.poi[:, -1] >= 0).sum()})


def _serve(audience: Audience, alike: Similar, links: int, block: Block) -> Iterator[Named]:
    yield from _lists(audience, block)
    yield from _answers(audience, block)
    if alike.enabled:
        yield from (("similar", rows) for rows in similar(block, links, alike.k))


@dataclass(frozen=True)
class Recommended:
    history: History
    config: Config
    audience: Audience
    results: DataFrame
    """A bundle of `picks`, `counters` and the `lists`."""
    lists: Sequence[str]
    faulty_queries: DataFrame | None
    """Those that were rejected after the read, if there are any."""

    @property
    def name(self) -> str:
        return self.config.pipeline().name

    @property
    def main_lists(self) -> list[str]:
        return [name for name in self.lists if name in ("recommendations", "hidden_lists")]

    def metrics(self, counts: Counts) -> list[Row]:
        """Rows of the `metrics` table, from the totals of the results. Shelves, queries and variants get notes."""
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
            if hidden := counts["queries"].get("hidden"):
                note(f"Queries of users in a hidden variant, which get no answer: {hidden:,.0f}.")
        if sizes := [
            f"{one.variant} {counts['users of variants'].get(one.variant, 0):,.0f}" + " (hidden)" * one.hidden
            for one in self.audience.servings
            if one.variant
        ]:
            note(f"Users by variant: {', '.join(sizes)}.")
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
    history: History,
    audience: Audience,
    config: Config,
    dismissed: DataFrame | None = None,
    user_ids: Sequence[str] | None = None,
) -> Recommended:
    """For all users, or only for these. Their lists are then the same, and there are no similar places.

    `dismissed` has a `user_id` and a `poi_id` for each dismissal, those of the history's feedback among them.
    """
    with history.work.progress.stage("train"):
        audience = audience.prepared(Preparing(history))
    with history.work.progress.stage("recommend"):
        (asked, faulty), chosen, alike = _queries(history), None, config.similar
        if user_ids is not None:
            keys = np.unique(keys_of(pa.array(user_ids, pa.string())))
            chosen = frame(history.work.spark, pa.table({"user": keys}))
            alike = alike.model_copy(update={"enabled": False})
        reach = audience.reach | Reach(slots=asked is not None)
        reach |= Reach(links=config.ranker.links, favourites=True) if alike.enabled else Reach()
        plan = plan_for(history, Wanted(history.users, chosen, asked, alike.enabled), reach)
        blocks = gather(history, plan, reach).with_tables(
            **fitted_models(history, plan, [serving.pipeline.model for serving in audience.servings]),
            **feedback_for(history, plan, feedback(history, dismissed, config.feedback, config.window)),
        )
        made = {"recommendations": True, "hidden_lists": any(serving.hidden for serving in audience.servings)}
        made |= {"shelves": bool(config.shelves), "answers": asked is not None, "similar": alike.enabled}
        lists = {name: columns.PUBLISHED[name] for name, is_made in made.items() if is_made}
        tables = Bundle(lists | {"picks": metrics.PICKS, "counters": COUNTERS})
        results = each_block(blocks, partial(_serve, audience, alike, config.ranker.links), tables)
        return Recommended(history, config, audience, history.work.stage(results), list(lists), faulty)
