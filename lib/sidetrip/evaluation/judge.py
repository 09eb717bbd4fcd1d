"""The step that makes every pipeline's lists for one block, and scores them against the held-back visits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from sidetrip import columns
from sidetrip.arrays import Array, column, lookup, matrix_of, positions, ratio, rows_as_lists, shares, table_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.engine.counters import COUNTERS
from sidetrip.engine.frames import Bundle, Named
from sidetrip.evaluation import metrics
from sidetrip.evaluation.entries import Contestant
from sidetrip.evaluation.queries import scored_queries
from sidetrip.evaluation.statistics import Sums
from sidetrip.models.relevance import relevant
from sidetrip.pipeline.lists import Lists
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.rerankers.base import Shortlist
from sidetrip.signals import hours

SHORTLISTS = pa.schema(
    {"block": pa.int32(), "label": pa.string(), "user": pa.int64()}
    | {"poi": pa.list_(pa.int64()), "score": pa.list_(pa.float64())}  # POIs by their numbers in the block
)
JUDGED = Bundle(
    {"counters": COUNTERS, "picks": metrics.PICKS, "evaluated_lists": columns.EVALUATED_LISTS, "shortlists": SHORTLISTS}
)
FAMOUS = 50
BASE_CANDIDATES = 20
CONFIRMING_PRIOR = 5


def shortlist_label(pipeline: Pipeline, depth: int) -> str:
    """Equal for pipelines that can share their candidates."""
    return repr([pipeline.model.label, [one.label for one in pipeline.filters], pipeline.max_km, depth])


def _holds(matrix: csr_array, rows: Array, poi: Array) -> Array:
    cells = lookup(matrix, np.repeat(rows, poi.shape[1]), np.maximum(poi, 0).ravel())
    return (cells.reshape(poi.shape) > 0) & (poi >= 0)


class Truth:
    def __init__(self, block: Block) -> None:
        self.block, self.visits, self.wanted = block, block.own_pois("truth"), block.own_lengths("truth")
        self.famous = np.zeros(len(block.pois), bool)
        self.famous[block.pois.by_popularity[:FAMOUS]] = True

    @cached_property
    def confirmed_hours(self) -> Array:
        """Histograms of the held-back check-ins: only differences between POIs that last show in them."""
        later = matrix_of(self.block.pois.rows, "later_hours", hours.HOURS)
        return hours.shrunk(later, self.block.facts.hour_profile, CONFIRMING_PRIOR)

    def score(self, users: Array, lists: Lists, base: Shortlist, neighbours_pois: csr_array | None) -> metrics.PerUser:
        block, real, hit = self.block, lists.poi >= 0, _holds(self.visits, users, lists.poi)
        found = metrics.of_lists(block, lists) | metrics.accuracy(hit, self.wanted[users])
        found["discovery"] = (hit & ~self.famous[lists.poi]).mean(axis=1)
        found["precision_top_up"] = (hit & lists.fallback).mean(axis=1)
        found["precision_model"] = (hit & ~lists.fallback).mean(axis=1)
        for name in ("precision", "recall"):
            found[f"{name}_with_list"] = np.where(found["with_list"], found[name], np.nan)
        if neighbours_pois is not None:
            explained = _holds(neighbours_pois, np.arange(len(users)), lists.poi).sum(axis=1)
            found["fidelity"] = np.where(found["with_list"], ratio(explained, real.sum(axis=1)), np.nan)
        if "times of day" in block.facts.has:
            found["ild_confirmed"] = metrics.mean_pair_distance(self.confirmed_hours[lists.poi], real, hours.distance)
            listed, usual = shares(block.pois.hours[lists.poi]), shares(block.pois.hours[base.poi])
            found["serendipity"] = metrics.serendipity(hit, shares(block.hours_of(users)), listed, usual, base.poi >= 0)
        return found


@dataclass(frozen=True)
class Judge:
    contestants: list[Contestant]
    ks: tuple[int, ...]
    depth: int
    reach: Reach
    fidelity: bool
    saved_k: int | None
    keep_candidates: bool

    def _shortlist(self, block: Block, users: Array, label: str, pipeline: Pipeline) -> tuple[Shortlist, bool]:
        """A pipeline's candidates, and whether they are new or come from an earlier pass."""
        kept = block.tables.get("shortlists", SHORTLISTS.empty_table())
        kept = block.cached(label, lambda: kept.filter(pc.field("label") == label))
        if not len(kept):
            return pipeline.candidates(pipeline.request(block, users), self.depth, max(self.ks)).shortlist, True
        rows = kept.take(positions(column(kept, "user"), block.user_keys[users]))
        return Shortlist(matrix_of(rows, "poi", self.depth), matrix_of(rows, "score", self.depth)), False

    def __call__(self, block: Block) -> Iterator[Named]:
        truth, sums = Truth(block), Sums()
        labels = {one.name: shortlist_label(one.pipeline, self.depth) for one in self.contestants}
        picked: dict[str, Array] = defaultdict(lambda: np.zeros(len(block.pois) + 1, np.int64))
        for users in block.chunks(block.own, self.reach):
            shortlists = {}
            for label, pipeline in {labels[one.name]: one.pipeline for one in self.contestants}.items():
                shortlists[label], is_new = self._shortlist(block, users, label, pipeline)
                if is_new and self.keep_candidates:
                    yield _kept(block, users, label, shortlists[label])
            alphas = {one.alpha for one in self.contestants if self.fidelity}
            relevant_at = {alpha: relevant(block, users, alpha) for alpha in alphas}
            for k in self.ks:
                scored = {}
                for index, one in enumerate(self.contestants):
                    lists = one.pipeline.finish(one.pipeline.request(block, users), shortlists[labels[one.name]], k)
                    base = shortlists[labels[one.baseline]].first(BASE_CANDIDATES)
                    scored[one.name] = truth.score(users, lists, base, relevant_at.get(one.alpha))
                    picked[f"{index}@{k}"][lists.poi] = 1
                    if k == self.saved_k:
                        yield _saved(block, users, lists, one.name)
                for index, one in enumerate(self.contestants):
                    sums.add(
                        f"{index}@{k}", scored[one.name], scored[one.baseline] if one.baseline != one.name else None
                    )
        for index, one in enumerate(self.contestants) if "queries" in block.tables else ():
            for k, by_query in scored_queries(block, one.pipeline, self.ks):
                sums.add(f"{index}@{k}", by_query)
        yield from sums.counters()
        yield from (metrics.picked(block, group, chosen[:-1]) for group, chosen in picked.items())


def _kept(block: Block, users: Array, label: str, shortlist: Shortlist) -> Named:
    keys = {"block": np.full(len(users), block.number, np.int32), "label": [label] * len(users)}
    arrays = {"poi": rows_as_lists(shortlist.poi), "score": rows_as_lists(shortlist.score)}
    return "shortlists", table_of(SHORTLISTS, user=block.user_keys[users], **keys, **arrays)


def _saved(block: Block, users: Array, lists: Lists, name: str) -> Named:
    row, place = np.nonzero(lists.poi >= 0)
    ids = {
        "user_id": block.about(users[row])["user_id"],
        "poi_id": block.pois.rows["poi_id"].take(lists.poi[row, place]),
    }
    return "evaluated_lists", table_of(columns.EVALUATED_LISTS, pipeline=[name] * len(row), rank=place + 1, **ids)
