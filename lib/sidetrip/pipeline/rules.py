"""The rules for a whole list: a few POIs of a category at most, and one of a chain."""

import numpy as np
import pyarrow.compute as pc

from sidetrip.arrays import Array, coded
from sidetrip.blocks.block import Block
from sidetrip.blocks.pois import Pois
from sidetrip.blocks.request import Request
from sidetrip.signals.compiled import compiled
from sidetrip.signals.ranking import pointers

BRANCH = r"\s*(\s[-\x{2013}\x{2014}|@]\s.*|#\s*\d+.*|\(.*\))$"
"""As in `Joe's - Soho`, `Joe's #12` and `Joe's (Soho)`."""


def chains(pois: Pois) -> Array:
    """A number for each name without its branch and punctuation, or -1 for a POI without one."""
    names = pc.replace_substring_regex(pc.utf8_lower(pois.rows["name"]), BRANCH, "")
    names = pc.replace_substring_regex(names, r"[^\pL\pN]", "")
    return coded(pc.if_else(pc.equal(names, ""), None, names))[0]


@compiled
def _places_in_category(starts: Array, category: Array, chain: Array, categories: int, chains: int) -> Array:
    """For POIs in the order of their lists: how many of the category come before, or -1 after one of its chain."""
    places = np.zeros(len(category), np.int64)
    of_category, chain_seen_in = np.zeros(categories + 1, np.int64), np.full(chains + 1, -1)
    for row in range(len(starts) - 1):
        for pair in range(starts[row], starts[row + 1]):
            if chain[pair] >= 0 and chain_seen_in[chain[pair]] == row:
                places[pair] = -1
                continue
            chain_seen_in[chain[pair]] = row
            if category[pair] >= 0:
                places[pair] = of_category[category[pair]]
                of_category[category[pair]] += 1
        for pair in range(starts[row], starts[row + 1]):
            of_category[category[pair]] = 0
    return places


def _places(block: Block, row: Array, poi: Array) -> Array:
    pois, chain = block.pois, block.cached("chains", lambda: chains(block.pois))
    starts = pointers(row, row.max(initial=0) + 1)
    return _places_in_category(starts, pois.category[poi], chain[poi], len(pois.categories), len(pois))


def first_of_chain(block: Block, row: Array, poi: Array) -> Array:
    """Of pairs by row and then best first: true unless the rules drop it for an earlier one of its chain."""
    return (_places(block, row, poi) >= 0) | (not block.facts.rules.enabled)


def varied(request: Request, row: Array, poi: Array, k: int) -> Array:
    """Of pairs by row and then best first: true for those that the rules let stand.

    Where a request is for few categories, or the data know only one, a list takes as many of each as fill it.
    """
    block, rules = request.block, request.block.facts.rules
    if not rules.enabled or not len(row):
        return np.ones(len(row), bool)
    places = _places(block, row, poi)
    most = np.full(len(request.users), rules.max_per_category)
    if request.is_narrow or block.facts.allowed_categories == 1:
        while (short := np.bincount(row, (places >= 0) & (places < most[row]), len(most)) < k).any() and most.max() < k:
            most += short
    return (places >= 0) & (places < most[row])
