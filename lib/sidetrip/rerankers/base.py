"""What a reranker is."""

from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array
from sidetrip.blocks.request import Request
from sidetrip.config.component import Component
from sidetrip.keys import fraction, scrambled


@dataclass
class Shortlist:
    """A row for each user of a request, best first. A short row ends in POIs of -1."""

    poi: Array
    score: Array

    def first(self, count: int) -> "Shortlist":
        return Shortlist(self.poi[:, :count], self.score[:, :count])


class Reranker(Component):
    """The base class keeps the model's order."""

    name = "none"

    def depth(self, k: int) -> int:
        """How many candidates to choose `k` from."""
        return k

    def choose(self, request: Request, shortlist: Shortlist, k: int) -> Array:
        """For each user, `k` distinct columns of the shortlist in their new order. -1 and empty columns are skipped."""
        return np.tile(np.arange(k), (len(request.users), 1))


def draws(request: Request, shortlist: Shortlist, seed: int) -> Array:
    """A number in [0, 1) for each candidate, fixed by the user, the POI and the seed."""
    users = scrambled(request.block.user_keys[request.users], seed)
    pairs = users[:, None] ^ request.block.pois.key[shortlist.poi]
    return fraction(scrambled(pairs.ravel(), seed)).reshape(pairs.shape)


def take_best(gain: Array, open_: Array) -> Array:
    """Each row's open column of the highest gain, now closed; the first of equals; -1 if none is open."""
    best = np.argmax(np.where(open_, np.round(gain, 12), -np.inf), axis=1)
    rows = np.arange(len(best))
    found = open_[rows, best]
    open_[rows, best] = False
    return np.where(found, best, -1)
