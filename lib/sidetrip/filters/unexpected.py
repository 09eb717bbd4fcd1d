"""Masud 2021, algorithm 2: keep a POI that is co-visited with one of the user's, but less often than by chance."""

from typing import Self

from sidetrip.arrays import Array, lookup
from sidetrip.blocks.reach import Reach
from sidetrip.config.component import Request
from sidetrip.filters.base import Filter
from sidetrip.history.build import History
from sidetrip.models.relevance import note_crowded_pois
from sidetrip.signals.npmi import npmi_table


class Unexpected(Filter):
    name = "unexpected"
    reason = "seldom paired with one of your places"

    def reach(self) -> Reach:
        return Reach(alpha=1)

    def prepared(self, history: History) -> Self:
        note_crowded_pois(history)
        return self

    def keeps(self, request: Request, row: Array, poi: Array) -> Array:
        block = request.block
        negative = block.cached(
            "negative NPMI",
            lambda: npmi_table(block.links, block.own, block.pois.allowed, block.facts.users, negative=True),
        )
        return lookup(block.visited[request.users] @ negative, row, poi) < 0
