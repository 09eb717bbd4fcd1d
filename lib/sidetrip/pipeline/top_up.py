"""Fill short lists with the most visited POIs in view, and last with the most visited of all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sidetrip.arrays import Array, place_in_run
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.filters.base import Filter
from sidetrip.models.base import Model, Scores
from sidetrip.models.nearby import Nearby
from sidetrip.models.popularity import Popularity
from sidetrip.pipeline.lists import Lists
from sidetrip.pipeline.rules import varied
from sidetrip.pipeline.top_k import POOL, top_k

REGION_KM, NEWCOMER_POIS = 125, 1


class InView(Nearby):
    """`nearby` among the favourites alone, so that no block needs all the POIs of its city."""

    def reach(self) -> Reach:
        return Reach(favourites=True)

    def score(self, request: Request) -> Scores:
        row, poi = request.in_view(every_category=True)
        near = request.km_from_home(row, poi) <= self.km
        return self.scored(request, row[near], poi[near])


def fallbacks(nearby: Nearby, popularity: Popularity) -> tuple[Model, ...]:
    return InView(km=nearby.km), InView(km=max(nearby.km, REGION_KM)), popularity


def _rows_to_fill(lists: Lists, request: Request, model: Model) -> Array:
    lengths = (lists.poi >= 0).sum(axis=1)
    short = lengths < lists.poi.shape[1]
    if isinstance(model, Popularity) and request.block.facts.rules.enabled:
        # To a newcomer with nothing in their region, the sights of another city are of no use.
        short &= (lengths > 0) | (np.diff(request.visited.indptr) > NEWCOMER_POIS)
    return np.flatnonzero(short)


def top_up(lists: Lists, request: Request, model: Model, filters: Sequence[Filter]) -> None:
    k, short = lists.poi.shape[1], _rows_to_fill(lists, request, model)
    if not len(short):
        return
    asking, listed = replace(request[short], pool=POOL), lists.poi[short]
    spare = top_k(asking, model, 3 * k, 2 * k)
    offered = spare.shortlist.poi
    both = np.hstack([listed, np.where((offered[:, :, None] == listed[:, None]).any(axis=2), -1, offered)])
    row, place = np.nonzero(both >= 0)
    kept = (place < k) | varied(asking, row, both[row, place], k)
    row, place = row[kept], place[kept]
    rank = place_in_run(row)
    new = (place >= k) & (rank < k)
    picks, cells = (row[new], place[new] - k), (short[row[new]], rank[new])
    lists.poi[cells], lists.score[cells], lists.fallback[cells] = offered[picks], spare.shortlist.score[picks], True
    lists.explain(cells, model, filters, spare, picks)
