"""Mo 2020: choose POIs that cover the user's hours which the list does not cover yet."""

from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sidetrip.arrays import Array
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.rerankers.base import Reranker, Shortlist, draws, take_best
from sidetrip.signals.hours import folded, overlap


def areas(poi: Array, user: Array, covered: Array) -> tuple[Array, Array, Array, Array]:
    """The four parts of a POI's histogram, by whether they lie under the user's and under what is covered.

    A1: the user's hours, not covered. A2: neither. A3: the user's hours, covered. A4: covered, not the user's.
    """
    a3 = overlap(poi, np.minimum(user, covered))
    a1 = overlap(poi, user) - a3
    a4 = overlap(poi, covered) - a3
    return a1, 1 - a1 - a3 - a4, a3, a4


class TimeOverlap(Reranker):
    name = "time-overlap"

    alpha: float = 0.82
    """Weight of the user's hours that the list does not cover yet."""
    beta: float = 0.57
    """Weight of other hours that the list does not cover yet."""
    gamma: float = 0.34
    """Weight of the user's hours that are covered."""
    delta: float = 0.08
    """Weight of other hours that are covered."""
    candidates: int | None = Field(None, ge=1, le=1000)
    """Candidates to choose from. Unset: 2k."""
    keep_top: int = Field(3, ge=0)
    """The best candidates that keep their places."""
    keep_probability: float = Field(1, ge=0, le=1)
    """Of those, the one at rank r is kept with this probability to the power of r."""
    window: int = Field(3, ge=0)
    """The last POIs chosen whose hours count as covered; 0 for all."""
    slots: Literal[24, 48] = 24
    """24 hours, or 48 with weekdays and weekends apart."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seed for `keep_probability`."""

    @model_validator(mode="after")
    def _weights_fall(self) -> Self:
        if not self.alpha > self.beta > self.gamma > self.delta:
            raise ValueError("the weights must fall: alpha > beta > gamma > delta")
        return self

    def needs(self) -> set[str]:
        return {"times of day"}

    def reach(self) -> Reach:
        return Reach(histograms=True)

    def depth(self, k: int) -> int:
        return max(k, self.candidates or 2 * k)

    def choose(self, request: Request, shortlist: Shortlist, k: int) -> Array:
        block = request.block
        users, pois = (block.cached(f"{key} hours", partial(block.histograms, key)) for key in ("user", "poi"))
        rank = np.arange(1, shortlist.poi.shape[1] + 1)
        kept = (rank <= self.keep_top) & (draws(request, shortlist, self.seed) < self.keep_probability**rank)
        user, poi = folded(users[request.users], self.slots), folded(pois[shortlist.poi], self.slots)
        return self.select(user, poi, shortlist.poi >= 0, kept, k)

    def select(self, user: Array, poi: Array, real: Array, kept: Array, k: int) -> Array:
        """`user` is users by slots and `poi` users by candidates by slots. `real` and `kept` mark candidates."""
        open_, rows = real.copy(), np.arange(len(user))[:, None]
        chosen = np.zeros((len(user), 0), int)
        for _ in range(k):
            recent = chosen[:, -self.window :] if self.window else chosen
            covered = poi[rows, recent].max(axis=1, initial=0)
            a1, a2, a3, a4 = areas(poi, user[:, None], covered[:, None])
            score = self.alpha * a1 + self.beta * a2 + self.gamma * a3 + self.delta * a4
            chosen = np.column_stack([chosen, take_best(np.where(kept, np.inf, score), open_)])
        return chosen
