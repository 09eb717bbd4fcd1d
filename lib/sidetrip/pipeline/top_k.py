"""A model's best permitted POIs for each row of a request."""

from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, lookup, place_in_run
from sidetrip.blocks.request import Request
from sidetrip.models.base import Model, Scores, as_chances
from sidetrip.pipeline.rules import varied
from sidetrip.rerankers.base import Shortlist
from sidetrip.signals.ranking import best_in_runs

POOL = 1_000
"""What a model offers when filters or a wish will drop an unknown share of it."""
VARIETY_POOL = 200
"""What it offers besides, for the rules to drop, and to take the place of POIs that sink."""


@dataclass
class Candidates:
    """The shortlist, and where each of its POIs stands in the model's scores."""

    shortlist: Shortlist
    pair: np.ndarray
    scores: Scores


def pool_for(request: Request, depth: int) -> int:
    facts = request.block.facts
    if request.is_narrow or request.wish.slots:
        return max(depth, POOL)
    are_varied = facts.rules.enabled and facts.has & {"categories", "names"}
    return depth + VARIETY_POOL * bool(are_varied or "feedback" in request.block.tables)


def _sunk(request: Request, row: Array, poi: Array, value: Array) -> Array:
    """Less for each showing. The values of a row that has been shown none of its POIs stay as they are."""
    if not (request.block.said and request.sink and len(row)):
        return value
    showings = lookup(request.block.said.showings(request.keys), row, poi)
    has_seen = np.bincount(row, showings)[row] > 0
    return np.where(has_seen, as_chances(row, value) * (1 - request.sink) ** showings, value)


def top_k(request: Request, model: Model, depth: int, k: int) -> Candidates:
    """The best `depth`, to make lists of `k` from. Ties go to the lower id."""
    scores = model.score(request) if request.is_personal or model.serves_nobody else Scores.none()
    pairs = np.flatnonzero(request.permitted(scores.row, scores.poi) & ~np.isnan(scores.value))
    row, poi, value = scores.row[pairs], scores.poi[pairs], scores.value[pairs]
    if request.wish.slots and len(row):
        value = as_chances(row, value) * request.wish.timeliness(request.block)[poi]
    value = _sunk(request, row, poi, value)
    best = best_in_runs(row, value, poi, min(request.pool, depth + VARIETY_POOL))
    best = best[varied(request, row[best], poi[best], k)]
    best = best[place_in_run(row[best]) < depth]
    cells, shape = (row[best], place_in_run(row[best])), (len(request.users), depth)
    shortlist, pair = Shortlist(np.full(shape, -1), np.zeros(shape)), np.full(shape, -1)
    shortlist.poi[cells], shortlist.score[cells], pair[cells] = poi[best], value[best], pairs[best]
    return Candidates(shortlist, pair, scores)
