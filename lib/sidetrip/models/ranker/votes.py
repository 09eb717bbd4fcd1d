"""Which of a user's friends, or neighbours, went to each candidate."""

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array
from sidetrip.blocks.block import Block
from sidetrip.models.ranker.profiles import recency
from sidetrip.signals.compiled import compiled
from sidetrip.signals.ranking import pointers


def _visits(block: Block) -> tuple[Array, Array, Array]:
    """Pointers by user, POIs that may be recommended, and how recent each check-in is. A user's are in time order."""
    known = block.checkins[(block.checkins.poi >= 0) & block.pois.allowed[block.checkins.poi]]
    return pointers(known.user, block.shape[0]), known.poi, recency(known.time, block.now)


@compiled
def _votes(
    people: tuple[Array, Array], visits: tuple[Array, Array, Array], start: Array, poi: Array, pois: int
) -> Array:
    (people_start, person), (visit_start, visited, recent) = people, visits
    sums, pair_of, counted_for = np.zeros((2, len(poi))), np.full(pois, -1), np.full(len(poi), -1)
    for row in range(len(start) - 1):
        for pair in range(start[row], start[row + 1]):
            pair_of[poi[pair]] = pair
        for one in person[people_start[row] : people_start[row + 1]]:
            for visit in range(visit_start[one], visit_start[one + 1]):
                pair = pair_of[visited[visit]]
                if pair >= start[row] and counted_for[pair] != one:
                    counted_for[pair] = one
                    sums[0, pair] += 1
                    sums[1, pair] += recent[visit]
    return sums


def votes(block: Block, people: csr_array, row: Array, poi: Array) -> Array:
    """For each pair: how many of the row's `people` went to the POI, and the sum of how recently they first did."""
    people = people.sorted_indices()
    by_row = people.indptr.astype(np.int64), people.indices.astype(np.int64)
    visits = block.cached("visits to vote with", lambda: _visits(block))
    return _votes(by_row, visits, pointers(row, people.shape[0]), poi, len(block.pois))
