"""LORE (Zhang, Chow and Li 2014): what follows the user's POIs, times friends' visits, times a kernel density."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from sidetrip.arrays import Array, entries_where, lookup, ordering, place_in_run, refilled, row_of, row_shares, sparse
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import CatalogueModel, homes, pois_of
from sidetrip.signals.geo import km_between

LEAST_BANDWIDTH = 0.001
PAIRS_AT_ONCE = 4_000_000


def log_density(own: Array, points: Array) -> Array:
    """Of a normal kernel on the user's POIs, in degrees, with the bandwidth `n^(-1/6) * sqrt(mean variance)`."""
    width = max(len(own) ** (-1 / 6) * np.sqrt(own.var(axis=0).mean()), LEAST_BANDWIDTH)
    parts = np.array_split(points, 1 + len(points) * len(own) // PAIRS_AT_ONCE)
    sums = np.concatenate([logsumexp(cdist(part, own, "sqeuclidean") / (-2 * width**2), axis=1) for part in parts])
    return sums - np.log(len(own) * 2 * np.pi * width**2)


@dataclass
class Fitted:
    recency: csr_array
    transitions: csr_array
    closeness: csr_array


class Lore(CatalogueModel):
    name = "lore"
    reason = "People go here next after places that you visit"
    uses_friends = True

    gap_hours: float = Field(24, gt=0)
    """Longest time between two check-ins that form a transition."""
    decay: float = Field(0.05, ge=0)
    """A check-in n places before the user's last weighs `2^(-decay n)`."""

    def needs(self) -> set[str]:
        return {"timestamps"}

    def fit(self, block: Block) -> Fitted:
        checkins = block.checkins[ordering(block.checkins.user, block.checkins.time, block.checkins.poi)]
        user, poi = checkins.user, checkins.poi
        follows = (user[1:] == user[:-1]) & (np.diff(checkins.time) <= self.gap_hours * 3600)
        transitions = sparse(poi[:-1][follows], poi[1:][follows], (len(block.pois), len(block.pois)))
        recency = checkins.matrix(block.shape, np.exp2(-self.decay * place_in_run(user[::-1])[::-1]))
        friends, home = block.friends, block.pois.point[homes(block)]
        km = km_between(home[row_of(friends)], home[friends.indices])
        farthest = refilled(friends, km).max(axis=1).toarray()
        closeness = refilled(friends, 1 - km / (1 + farthest[row_of(friends)]))
        return Fitted(row_shares(recency), row_shares(transitions), row_shares(closeness))

    def table(self, block: Block, fitted: Fitted, users: Array) -> csr_array:
        sequential = fitted.recency[users] @ fitted.transitions
        sequential = entries_where(sequential, block.pois.allowed[sequential.indices])
        friends = lookup(fitted.closeness[users] @ block.counts, row_of(sequential), sequential.indices)
        logs = np.log(sequential.data * np.where(friends > 0, friends, 1))
        degrees = np.column_stack([block.pois.latitude, block.pois.longitude])
        for row, user in enumerate(users):
            if len(pois := pois_of(sequential, row)[0]):
                density = log_density(degrees[pois_of(block.visited, user)[0]], degrees[pois])
                logs[sequential.indptr[row] : sequential.indptr[row + 1]] += density
        # The product is 0 without a friend's visit. Those POIs come second, ranked by the other two factors.
        return refilled(sequential, (friends > 0) + 0.5 + np.arctan(logs / 20) / np.pi)
