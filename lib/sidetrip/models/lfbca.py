"""LFBCA (Wang, Terrovitis and Mamoulis 2013): personalised PageRank over similar users and friends."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from sidetrip.arrays import Array, row_shares, unit_rows
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import NO_EVIDENCE, CatalogueModel, pois_of
from sidetrip.signals.geo import chord_of


@dataclass
class Graph:
    """The similarity `S = N N'` is far denser than its factor, so it is applied and never formed."""

    unit: csr_array
    per_similarity: Array
    """1 over each row sum of S without its diagonal, or 0."""
    friends_back: csr_array
    visits_back: csr_array


class Lfbca(CatalogueModel):
    name = "lfbca"
    reason = "Visited in the wider circle of people who go where you go"
    uses_friends = True

    keep: float = Field(0.85, ge=0.01, lt=1)
    """Share of the walk that stays at each user."""
    beta: float = Field(0.7, ge=0, le=1)
    """Weight of similarity against friendship."""
    epsilon: float = Field(0.001, gt=0, lt=1)
    """The walk ends when a tenth of this is left."""
    radius_km: float | None = Field(None, gt=0)
    """The paper's filter: only POIs this close to one of the user's."""

    def fit(self, block: Block) -> Graph:
        unit = unit_rows(block.counts)
        sums = unit @ unit.sum(axis=0) - 1
        per_similarity = np.where(sums < 1e-9, 0, 1 / np.maximum(sums, 1e-9))
        return Graph(unit, per_similarity, row_shares(block.friends).T.tocsr(), row_shares(block.counts).T.tocsr())

    def table(self, block: Block, fitted: Graph, users: Array) -> Array:
        start = users, np.arange(len(users))
        mass, banked = np.zeros((2, block.shape[0], len(users)))
        mass[start] = 1
        for step in range(1, math.floor(math.log(self.epsilon / 10, 1 - self.keep)) + 1):
            spread = mass * fitted.per_similarity[:, None]
            similar = fitted.unit @ (fitted.unit.T @ spread) - spread
            mass = self.beta * similar + (1 - self.beta) * (fitted.friends_back @ mass)
            banked += self.keep * (1 - self.keep) ** step * mass
        banked[start] = 0
        table = (fitted.visits_back @ banked).T
        table[table <= 0] = NO_EVIDENCE
        for row, user in enumerate(users if self.radius_km else ()):
            own = KDTree(block.pois.point[pois_of(block.visited, user)[0]])
            gaps, _ = own.query(block.pois.point, distance_upper_bound=chord_of(self.radius_km or 0))
            table[row, np.isinf(gaps)] = NO_EVIDENCE
        return table
