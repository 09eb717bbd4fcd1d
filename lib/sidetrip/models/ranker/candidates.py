"""Which of the neighbours' POIs the ranker scores."""

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, ordering, refilled, row_of, row_shares, top_in_runs
from sidetrip.config.component import Request
from sidetrip.models.ranker import nearness
from sidetrip.models.ranker.signals import Pairs
from sidetrip.models.ranker.visits import visits_of

WHOLE_STEP, ONE_VOTE = 2.0**24, 2.0**10  # no user has that many votes
SCREENED = 2
"""POIs looked at for each candidate."""
NEAR_KM, NEAR_LIFT, TREND_FLOOR = 0.5, 2, 0.3


def _among(matrix: csr_array, neighbours: csr_array) -> csr_array:
    """The entries at the neighbours, each of whom shares a POI and so has one."""
    return matrix.multiply(refilled(neighbours, np.ones(neighbours.nnz))).tocsr().sorted_indices()


def cosine_votes(request: Request, count: int) -> csr_array:
    """Plain user CF: the sum, over the strongest neighbours who went, of their cosine with the user."""
    block, users = request.block, request.users
    visitors = block.cached("visitors of", lambda: block.visited.T.tocsr())
    shared = _among(block.visited[users] @ visitors, block.links.strongest(users, count))
    cosines = shared.data / np.sqrt(block.sizes[users][row_of(shared)] * block.sizes[shared.indices])
    return refilled(shared, cosines) @ visits_of(block).plain


def _reached(request: Request, neighbours: int) -> tuple[csr_array, csr_array]:
    """The neighbours' POIs, by the walk user -> POI -> user -> POI and by recent user CF."""
    block, users, visits = request.block, request.users, visits_of(request.block)
    strongest = block.links.strongest(users, neighbours)
    shared = _among(visits.recent[users] @ visits.recent_visitors, strongest)
    cosines = shared.data / (visits.lengths[users][row_of(shared)] * visits.lengths[shared.indices])
    steps = row_shares(strongest).data / block.sizes[strongest.indices]
    # One product gives both sums. The real part of (a - bi)(1 + ri) is a + br: whole steps, plus a fraction.
    sums = refilled(shared, np.ceil(steps * WHOLE_STEP) - 1j * cosines / ONE_VOTE) @ visits.paired
    walk = np.floor(sums.data.real)
    return refilled(sums, walk / WHOLE_STEP), refilled(sums, (sums.data.real - walk) * ONE_VOTE)


def lift(km_nearest: Array, new_days: Array) -> Array:
    """Neighbours undersell a POI that is round the corner, or that draws new visitors now."""
    return (1 + NEAR_LIFT * nearness.kernel(km_nearest**2, NEAR_KM)) * np.sqrt(np.sqrt(new_days + TREND_FLOOR))


def candidates(request: Request, neighbours: int, count: int) -> Pairs:
    """Take more than `count` on the neighbours' word alone, then keep the best after `lift`."""
    pois, own = request.block.pois, request.block.visited[request.users]
    walk, votes = _reached(request, neighbours)
    row, promise = row_of(walk), row_shares(walk).data + row_shares(votes).data
    wide = request.best_permitted(row, walk.indices, promise, SCREENED * count)
    row, poi = row[wide], walk.indices[wide]
    km, mine, theirs = np.zeros(len(wide), np.float32), pois.point[own.indices], pois.point[poi]
    for visited, pairs in nearness.by_user(own, row):
        km[pairs] = nearness.km_nearest(mine[visited], theirs[pairs])
    best = top_in_runs(row, promise[wide] * lift(km, pois["new_days"][poi]), poi, count)
    best = best[ordering(row[best], poi[best])]
    return Pairs(request, row[best], poi[best], walk.data[wide[best]], votes.data[wide[best]], km[best])
