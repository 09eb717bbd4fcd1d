"""Masud 2021, algorithm 2: keep a POI that is co-visited with one of the user's, but less often than by chance."""

from typing import Self

from sidetrip.arrays import Array, lookup
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.filters.base import Filter
from sidetrip.models.relevance import note_crowded_pois


class Unexpected(Filter):
    name = "unexpected"
    reason = "seldom paired with one of your places"

    def reach(self) -> Reach:
        return Reach(seldom=True)

    def prepared(self, history: Preparation) -> Self:
        note_crowded_pois(history)
        return self

    def keeps(self, request: Request, row: Array, poi: Array) -> Array:
        block = request.block
        return lookup(block.visited[request.users] @ block.seldom, row, poi) > 0
