"""One way of making lists: model, filters, rules, reranker and top-up. Every request takes this path."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import TypeVar

import numpy as np

from sidetrip.arrays import Array, place_in_run
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Component, Preparation
from sidetrip.errors import InputError
from sidetrip.filters.base import Filter
from sidetrip.models.base import Model
from sidetrip.models.popularity import Popularity
from sidetrip.pipeline.lists import Lists
from sidetrip.pipeline.top_k import POOL, VARIETY_POOL, Candidates, pool_for, top_k
from sidetrip.pipeline.top_up import top_up
from sidetrip.rerankers.base import Reranker, Shortlist

C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Pipeline:
    model: Model
    filters: tuple[Filter, ...]
    reranker: Reranker
    fallbacks: tuple[Model, ...]
    max_km: float | None = None
    sink: float = 0

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.model, *self.filters, self.reranker, *self.fallbacks)

    @property
    def name(self) -> str:
        return "+".join(part.name for part in (self.model, *self.filters, self.reranker) if part.name != "none")

    def reach(self, depth: int) -> Reach:
        own = Reach(popular=max(depth + VARIETY_POOL, POOL))
        return reduce(or_, (part.reach() for part in self.components), own)

    def prepared(self, history: Preparation) -> "Pipeline":
        """Ready to run on this history. A part that another pipeline has prepared is not prepared again."""

        def prepare(part: C) -> C:
            return history.once(part.label, lambda: part.prepared(history))

        for part in self.components:
            if missing := part.needs() - history.facts.has:
                raise InputError(f"{part.name} needs {' and '.join(sorted(missing))}, and the input has none")
        return replace(
            self, model=prepare(self.model), filters=tuple(map(prepare, self.filters)), reranker=prepare(self.reranker)
        )

    def request(self, block: Block, users: Array) -> Request:
        """For the plain list of some of a block's users."""
        request = Request.at_home(block, users, POOL, self.max_km)
        return replace(request, filters=[one.keeps for one in self.filters], sink=self.sink)

    @property
    def unreranked(self) -> "Pipeline":
        return replace(self, reranker=Reranker())

    def for_query(self, request: Request) -> "Pipeline":
        """Answers stand in the order of their chances. Without a known user or a spot, they are the most visited."""
        if np.isnan(request.spots).any():
            return replace(self.unreranked, model=Popularity(), fallbacks=())
        return self.unreranked

    def candidates(self, request: Request, depth: int, k: int) -> Candidates:
        return top_k(replace(request, pool=pool_for(request, depth)), self.model, depth, k)

    def finish(self, request: Request, shortlist: Shortlist, k: int, source: Candidates | None = None) -> Lists:
        """Rerank and top up. The model's reasons are worked out only if the candidates' `source` is given."""
        shortlist = shortlist.first(self.reranker.depth(k))
        chosen = self.reranker.choose(request, shortlist, k)[:, :k]
        row, place = np.nonzero((chosen >= 0) & (np.take_along_axis(shortlist.poi, chosen, 1) >= 0))
        picks, cells = (row, chosen[row, place]), (row, place_in_run(row))
        if np.bincount(row * shortlist.poi.shape[1] + picks[1]).max(initial=0) > 1:
            raise InputError(f"the reranker {self.reranker.name} chose a candidate twice")
        lists, filters = Lists.empty(len(request.users), k), self.filters if request.is_personal else ()
        lists.poi[cells], lists.score[cells] = shortlist.poi[picks], shortlist.score[picks]
        if source is not None:
            lists.explain(cells, self.model, filters, source, picks)
        for model in self.fallbacks:
            top_up(lists, request, model, filters)
        return lists

    def lists(self, request: Request, k: int) -> Lists:
        candidates = self.candidates(request, self.reranker.depth(k), k)
        return self.finish(request, candidates.shortlist, k, candidates)
