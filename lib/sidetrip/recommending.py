"""From the inputs to the tables of one run, as DataFrames. Nothing is published here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.arrays import column, positions, shares
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import plan_for_all
from sidetrip.blocks.poi_statistics import by_hour
from sidetrip.config.component import Request
from sidetrip.config.registry import Config
from sidetrip.engine.parcels import Kind, Mail, Parcel, Tallies, exchange, merged, only, unpack
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation import metrics
from sidetrip.evaluation.statistics import Row, Sums, rows_of
from sidetrip.history import build, kinds
from sidetrip.history.facts import Facts
from sidetrip.history.places import is_allowed
from sidetrip.ingest.inputs import Exclusions, Inputs
from sidetrip.pipeline import Lists, Pipeline, fit_models
from sidetrip.signals.hours import HOURS, best_hours

GROUP = "lists"
RECOMMENDATIONS = Kind("recommendations", columns.RECOMMENDATIONS)
CATALOGUE = Kind("catalogue", columns.POIS)
PICKS = Kind("picks", pa.schema({"poi": pa.int64(), "lists": pa.int64()}))


def whole_history(work: Workspace, inputs: Inputs, exclusions: Exclusions, config: Config) -> build.History:
    with work.progress.stage("read"):
        read = build.read(work, inputs, exclusions, config.window, config.safety, config.limits)
    with work.progress.stage("index"):
        return build.index(work, read, read.parcels, read.counts, config.limits)


def _rows(request: Request, lists: Lists, source: str) -> pa.Table:
    row, place = cells = np.nonzero(lists.poi >= 0)
    poi, pois = lists.poi[cells], request.block.pois
    return RECOMMENDATIONS.table(
        pois.rows.select(["poi_id", "name", "category"]).take(poi),
        user_id=request.block.about(request.users)["user_id"].take(row),
        rank=place + 1,
        score=lists.score[cells],
        source=np.where(lists.fallback[cells], columns.FALLBACK, source),
        reason=lists.reason[cells],
        distance_km=request.km_from_home(row, poi).round(1),  # finer distances would locate the user's home
        best_hours=best_hours(pois.hours[poi]),
    )


def _make_lists(pipeline: Pipeline, k: int, shards: int, block: Block) -> Iterator[Parcel]:
    sums, picks, tables = Sums(), np.zeros(len(block.pois), np.int64), []
    for request, lists in pipeline.lists(block, k):
        tables.append(_rows(request, lists, pipeline.model.name))
        sums.add(GROUP, metrics.of_lists(block, lists))
        np.add.at(picks, lists.poi[lists.poi >= 0], 1)
    if tables:
        yield RECOMMENDATIONS.to(0, pa.concat_tables(tables).combine_chunks())
    yield from sums.parcels()
    picked = np.flatnonzero(picks)
    yield from metrics.distinct_picks(block, GROUP, picked, shards)
    yield from PICKS.shard("poi", shards, PICKS.table(poi=block.pois.key[picked], lists=picks[picked]))


def _catalogue(facts: Facts, min_visitors: int, mail: Mail) -> Iterator[Parcel]:
    places, checkins, picks = mail[kinds.PLACES], mail[kinds.POI_CHECKINS], mail[PICKS]
    poi = positions(column(places, "poi"), column(checkins, "poi"))
    visitors = np.bincount(poi[column(checkins, "first")], minlength=len(places))
    allowed = is_allowed(places, visitors, min_visitors)
    counts = by_hour(poi, column(checkins, "slot"), column(checkins, "count"), len(places), facts)[allowed]
    pois = places.filter(allowed)
    lists = np.bincount(positions(column(pois, "poi"), column(picks, "poi")), column(picks, "lists"), len(pois))
    hours = pa.ListArray.from_arrays(
        HOURS * np.arange(len(pois) + 1), shares(counts).ravel(), mask=pa.array(~counts.any(axis=1))
    )
    yield CATALOGUE.to(0, CATALOGUE.table(pois, visitors=visitors[allowed], hours=hours, lists=lists.astype(np.int64)))


@dataclass(frozen=True)
class Recommended:
    history: build.History
    parcels: DataFrame
    name: str
    k: int

    def metrics(self, counts: Tallies) -> list[Row]:
        """Rows of the `metrics` table, from the totals of the parcels."""
        return [
            row | {"pipeline": self.name, "k": self.k}
            for row in rows_of(counts, GROUP, self.history.facts.pois).values()
        ]

    @property
    def recommendations(self) -> DataFrame:
        return unpack(self.parcels, RECOMMENDATIONS)

    @property
    def pois(self) -> DataFrame:
        history = self.history
        step = partial(_catalogue, history.facts, history.safety.min_visitors)
        return unpack(
            exchange(
                merged(history[kinds.PLACES, kinds.POI_CHECKINS], only(self.parcels, PICKS)), step, history.shards
            ),
            CATALOGUE,
        )


def recommend(history: build.History, pipeline: Pipeline, k: int) -> Recommended:
    with history.work.progress.stage("train"):
        pipeline = pipeline.prepared(history, {})
    with history.work.progress.stage("recommend"):
        reach = pipeline.reach(pipeline.reranker.depth(k))
        plan = plan_for_all(history, reach.everyone)
        blocks = merged(gather(history, plan, reach), *fit_models(history, plan, [pipeline.model]))
        lists = each_block(history, plan, blocks, partial(_make_lists, pipeline, k, history.shards))
        return Recommended(history, history.work.stage(lists), pipeline.name, k)
