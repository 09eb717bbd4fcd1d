"""Masud 2021, algorithm 1: the POIs of the users who share at least alpha POIs with this one, by popularity."""

from typing import Self

from pydantic import Field
from scipy.sparse import csr_array

from sidetrip.arrays import Array, entries_where, row_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.models.base import Model, Scores
from sidetrip.models.popularity import by_visitors


def relevant(block: Block, users: Array, alpha: int) -> csr_array:
    """Users by POIs: above 0 where a neighbour went to a POI that may be recommended."""
    allowed = block.cached(
        "allowed visits", lambda: entries_where(block.visited, block.pois.allowed[block.visited.indices])
    )
    return block.neighbours(users, alpha).astype(bool) @ allowed


def note_crowded_pois(history: Preparation) -> None:
    cap = history.limits.poi_visitors
    if crowded := history.facts.pois_by_visitors.total(low=cap + 1):
        history.note(
            f"{crowded:,} POIs have over {cap:,} visitors (limits.poi_visitors): each links only a sample of them as "
            "neighbours, and none counts towards unexpectedness."
        )


class Relevance(Model):
    name = "relevance"

    alpha: int = Field(5, ge=1)
    """POIs that two users must share to be neighbours."""

    def reach(self) -> Reach:
        return Reach(alpha=self.alpha)

    def prepared(self, history: Preparation) -> Self:
        note_crowded_pois(history)
        return self

    def score(self, request: Request) -> Scores:
        found = relevant(request.block, request.users, self.alpha)
        reason = f"On the map of people who share {self.alpha} or more places with you; {{:,}} visitors in all"
        return by_visitors(request, row_of(found), found.indices, "neighbours", reason)
