"""More like this: for a POI, those that share its visitors beyond their popularity, its category and its streets."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sidetrip import columns
from sidetrip.arrays import Array, column, lookup, place_in_run, row_of, spans, sparse, table_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.view import Patches
from sidetrip.models.ranker.links import Links
from sidetrip.models.ranker.nearness import kernel
from sidetrip.pipeline.rules import first_of_chain
from sidetrip.signals.geo import km_between
from sidetrip.signals.npmi import npmi
from sidetrip.signals.ranking import best_in_runs

SAME_CATEGORY, SAME_KIND, NEAR, KNOWN = 0.3, 0.1, 0.2, 0.02
NEAR_KM, FAR_KM = 1.5, 100
POIS_AT_ONCE = 4_096
CHANCE_VISITORS = 3
"""A link counts half with this many shared visitors: a few may be chance."""


def _candidates(block: Block, links: Links, sources: Array, k: int) -> tuple[Array, Array, Array]:
    """Row, POI and shared visitors: the linked POIs, and the nearest favourites of the category or else of any."""
    pois, shape = block.pois, (len(sources), len(block.pois))
    lengths = (links.stop - links.start)[sources]
    link = spans(links.start[sources], lengths)
    together = sparse(np.repeat(np.arange(len(sources)), lengths), links.other[link], shape, links.together[link])
    radii = pois["in_view_km"] * pois.allowed
    alike = block.cached("patches by category", lambda: Patches(pois.point, radii, pois.category))
    near = sparse(*alike.around(sources, k + 1), shape)
    if len(few := np.flatnonzero(np.diff(near.indptr) <= k)):
        every = block.cached("patches", lambda: Patches(pois.point, radii, np.zeros(len(pois))))
        row, poi = every.around(sources[few], 2 * k)
        near += sparse(few[row], poi, shape)
    found = together + near
    row, poi = row_of(found), found.indices
    kept = pois.allowed[poi] & (poi != sources[row])
    return row[kept], poi[kept], lookup(together, row[kept], poi[kept])


def similarity(block: Block, one: Array, other: Array, together: Array) -> Array:
    pois, linked = block.pois, np.flatnonzero(together)
    squared_km = km_between(pois.point[one], pois.point[other]) ** 2
    visitors = pois.visitors[one[linked]], pois.visitors[other[linked]]
    shared, score = np.minimum(together[linked], np.minimum(*visitors)), np.zeros(len(one))
    score[linked] = np.maximum(npmi(shared, *visitors, block.facts.users), 0) * shared / (shared + CHANCE_VISITORS)
    score += SAME_CATEGORY * ((pois.category[one] == pois.category[other]) & (pois.category[one] >= 0))
    score += SAME_KIND * (pois.kind[one] == pois.kind[other]) + NEAR * kernel(squared_km, NEAR_KM)
    return (score + KNOWN * np.log(pois.visitors[other])) * kernel(squared_km, FAR_KM)


def _similar(block: Block, sources: Array, most_links: int, k: int) -> pa.Table:
    row, poi, together = _candidates(block, Links.of(block, most_links), sources, k)
    score = similarity(block, sources[row], poi, together)
    best = best_in_runs(row, score, poi, 3 * k)
    best = best[first_of_chain(block, row[best], poi[best])]
    rank = place_in_run(row[best]) + 1
    best, ids = best[rank <= k], block.pois.rows["poi_id"]
    named = {"poi_id": ids.take(sources[row[best]]), "similar_id": ids.take(poi[best])}
    return table_of(columns.SIMILAR, rank=rank[rank <= k], score=score[best], **named)


def similar(block: Block, most_links: int, k: int) -> Iterator[pa.Table]:
    """Rows of the `similar` table for a block's `sources`, a district at a time."""
    sources = block.pois.numbers(column(block.tables["sources"].sort_by("position"), "poi"))
    for start in range(0, len(sources), POIS_AT_ONCE):
        yield _similar(block, sources[start : start + POIS_AT_ONCE], most_links, k)
