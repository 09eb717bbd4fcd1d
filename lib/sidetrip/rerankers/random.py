"""Mo's control: a random k of the best n, in the model's order."""

import numpy as np
from pydantic import Field

from sidetrip.arrays import Array
from sidetrip.blocks.request import Request
from sidetrip.rerankers.base import Reranker, Shortlist, draws


class Random(Reranker):
    name = "random"

    candidates: int | None = Field(None, ge=1, le=1000)
    """Candidates to choose from. Unset: 2k."""
    keep_top: int = Field(0, ge=0)
    """The best candidates that are always chosen."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seed of the choice."""

    def depth(self, k: int) -> int:
        return max(k, self.candidates or 2 * k)

    def choose(self, request: Request, shortlist: Shortlist, k: int) -> Array:
        luck = draws(request, shortlist, self.seed)
        luck[:, : self.keep_top] = -1
        luck[shortlist.poi < 0] = 2
        return np.sort(np.argsort(luck, axis=1, kind="stable")[:, :k], axis=1)
