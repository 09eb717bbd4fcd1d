"""One way of making lists: model, filters, reranker and top-up, applied to the users of a block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import TypeVar, cast

import numpy as np
from pyspark.sql import DataFrame

from sidetrip.arrays import Array, best_in_runs, place_in_run
from sidetrip.blocks.block import Block
from sidetrip.blocks.gather import each_block, gather
from sidetrip.blocks.plan import Plan, plan_for_nobody
from sidetrip.blocks.reach import Reach
from sidetrip.config.component import Component, Request
from sidetrip.engine.parcels import Parcel, pickled
from sidetrip.errors import InputError
from sidetrip.filters.base import Filter
from sidetrip.history.build import History
from sidetrip.models.base import Model, Scores
from sidetrip.models.catalogue import CatalogueModel
from sidetrip.rerankers.base import Reranker, Shortlist

C = TypeVar("C", bound=Component)

FILTERED_POOL = 1_000
"""What a model offers when filters will drop an unknown share of it."""


@dataclass
class Candidates:
    """A model's best POIs for the users of a request, and where each stands in its scores."""

    shortlist: Shortlist
    pair: Array
    scores: Scores


@dataclass
class Lists:
    """A row of k for each user of a request. A short row ends in POIs of -1."""

    poi: Array
    score: Array
    fallback: Array
    reason: Array


def rank(request: Request, model: Model, filters: Sequence[Filter], depth: int) -> Candidates:
    """The model's best permitted POIs that pass the filters. Ties go to the lower id."""
    scores = model.score(request)
    pairs = np.flatnonzero(request.permitted(scores.row, scores.poi) & ~np.isnan(scores.value))
    for one in filters:
        pairs = pairs[one.keeps(request, scores.row[pairs], scores.poi[pairs])]
    pairs = pairs[best_in_runs(scores.row[pairs], scores.value[pairs], scores.poi[pairs], depth)]
    cells, shape = (scores.row[pairs], place_in_run(scores.row[pairs])), (len(request.users), depth)
    poi, score, pair = np.full(shape, -1), np.zeros(shape), np.full(shape, -1)
    poi[cells], score[cells], pair[cells] = scores.poi[pairs], scores.value[pairs], pairs
    return Candidates(Shortlist(poi, score), pair, scores)


def _reasons(model: Model, filters: Sequence[Filter], scores: Scores, pairs: Array) -> Array:
    reasons = scores.explain(pairs) if scores.explain else [model.reason] * len(pairs)
    ending = "".join(f"; {one.reason}" for one in filters if one.reason)
    return np.array([reason + ending for reason in reasons], object)


@dataclass(frozen=True)
class Pipeline:
    model: Model
    filters: tuple[Filter, ...]
    reranker: Reranker
    fallbacks: tuple[Model, ...]
    max_km: float | None = None

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.model, *self.filters, self.reranker, *self.fallbacks)

    @property
    def name(self) -> str:
        return "+".join(part.name for part in (self.model, *self.filters, self.reranker) if part.name != "none")

    def reach(self, depth: int) -> Reach:
        return reduce(or_, (part.reach() for part in self.components), Reach(popular=max(depth, FILTERED_POOL)))

    def prepared(self, history: History, ready: dict[str, Component]) -> "Pipeline":
        """Ready to run on this history. `ready` holds the components that other pipelines have prepared."""

        def prepare(part: C) -> C:
            if part.label not in ready:
                ready[part.label] = part.prepared(history)
            return cast(C, ready[part.label])

        for part in self.components:
            if missing := part.needs() - history.facts.has:
                raise InputError(f"{part.name} needs {' and '.join(sorted(missing))}, and the input has none")
        return replace(
            self, model=prepare(self.model), filters=tuple(map(prepare, self.filters)), reranker=prepare(self.reranker)
        )

    def request(self, block: Block, users: Array, depth: int) -> Request:
        return Request(block, users, max(depth, FILTERED_POOL) if self.filters else depth, self.max_km)

    def finish(self, request: Request, shortlist: Shortlist, k: int, source: Candidates | None = None) -> Lists:
        """Rerank and top up. Reasons are worked out only if the candidates' `source` is given."""
        shortlist = shortlist.first(self.reranker.depth(k))
        chosen = self.reranker.choose(request, shortlist, k)[:, :k]
        row, place = np.nonzero((chosen >= 0) & (np.take_along_axis(shortlist.poi, chosen, 1) >= 0))
        picks, cells, shape = (row, chosen[row, place]), (row, place_in_run(row)), (len(request.users), k)
        if len(np.unique(row * shortlist.poi.shape[1] + picks[1])) < len(row):
            raise InputError(f"the reranker {self.reranker.name} chose a candidate twice")
        lists = Lists(np.full(shape, -1), np.zeros(shape), np.zeros(shape, bool), np.full(shape, "", object))
        lists.poi[cells], lists.score[cells] = shortlist.poi[picks], shortlist.score[picks]
        if source is not None:
            lists.reason[cells] = _reasons(self.model, self.filters, source.scores, source.pair[picks])
        for model in self.fallbacks:
            _top_up(lists, request, model)
        return lists

    def lists(self, block: Block, k: int) -> Iterator[tuple[Request, Lists]]:
        depth = self.reranker.depth(k)
        for users in block.chunks(block.own, self.reach(depth)):
            request = self.request(block, users, depth)
            candidates = rank(request, self.model, self.filters, depth)
            yield request, self.finish(request, candidates.shortlist, k, candidates)


def _top_up(lists: Lists, request: Request, model: Model) -> None:
    k, lengths = lists.poi.shape[1], (lists.poi >= 0).sum(axis=1)
    short = np.flatnonzero(lengths < k)
    if not len(short):
        return
    spare = rank(Request(request.block, request.users[short], k, request.max_km), model, (), k)
    offered = spare.shortlist.poi
    row, place = np.nonzero((offered >= 0) & (offered[:, :, None] != lists.poi[short][:, None]).all(axis=2))
    target = lengths[short][row] + place_in_run(row)
    picks, cells = (row[target < k], place[target < k]), (short[row[target < k]], target[target < k])
    lists.poi[cells], lists.score[cells], lists.fallback[cells] = offered[picks], spare.shortlist.score[picks], True
    lists.reason[cells] = _reasons(model, (), spare.scores, spare.pair[picks])


def fit_models(history: History, plan: Plan, models: Iterable[Model]) -> list[DataFrame]:
    """Parcels that carry the fitted baselines to every block of the plan. Each is fitted in a task of its own."""
    distinct = list({model.label: model for model in models if isinstance(model, CatalogueModel)}.values())
    if not distinct:
        return []

    def fit(block: Block) -> Iterator[Parcel]:
        model = distinct[block.mail.address]
        return pickled(model.label, model.fit(block), plan.addresses)

    tasks = plan_for_nobody(history, len(distinct))
    return [each_block(history, tasks, gather(history, tasks, Reach(everyone=True)), fit)]
