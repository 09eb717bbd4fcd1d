"""LGLMF (Rahmani et al. 2019): logistic matrix factorisation, limited to the area around the user's home."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit

from sidetrip.arrays import Array, ratio, refilled, sparse
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import CatalogueModel, dots, homes
from sidetrip.signals.geo import chord_of

CELLS_AT_ONCE = 250_000  # fits a processor's cache
NEXT_DOOR_KM = 0.01


def likelihood_gradient(own: Array, other: Array, confidence: csr_array) -> Array:
    """`D @ other`, where `D = c * sig(-y) - sig(y)` over all pairs and `y = own @ other'`."""
    gradient = refilled(confidence, confidence.data * expit(-dots(own, other, confidence))) @ other
    # sig(y) = (1 + tanh(y / 2)) / 2, and NumPy's tanh is several times faster than a sigmoid.
    gradient -= other.sum(axis=0) / 2
    width = min(len(other), 2048)
    height = CELLS_AT_ONCE // width
    for left in range(0, len(other), width):
        half = other[left : left + width] / 2
        for top in range(0, len(own), height):
            cells = own[top : top + height] @ half.T
            gradient[top : top + height] -= np.tanh(cells, out=cells) @ half
    return gradient


@dataclass
class Fitted:
    users: Array
    pois: Array
    home: Array


class Lglmf(CatalogueModel):
    name = "lglmf"
    reason = "Fits your taste, with places around your usual area first"

    factors: int = Field(10, ge=1)
    """Length of the factors."""
    iterations: int = Field(30, ge=1)
    """Rounds of AdaGrad."""
    penalty: float = Field(0.6, ge=0)
    """Penalty on the size of the factors."""
    radius_km: float = Field(10, gt=0)
    """POIs farther than this from the user's home come after all nearer ones."""
    seed: int = Field(0, ge=0)
    """Seed of the starting factors."""

    def fit(self, block: Block) -> Fitted:
        counts, random = block.counts, np.random.default_rng(self.seed)
        kappa = (block.facts.users * block.facts.pois - counts.nnz) / counts.sum()
        confidence = (counts * kappa).astype(np.float32)
        # The biases are factors too: users end in (bias, 1) and POIs in (1, bias).
        users, pois = (random.standard_normal((size, self.factors + 2), np.float32) for size in block.shape)
        users[:, -1] = pois[:, -2] = 1
        penalty = np.array([self.penalty] * self.factors + [0, 0], np.float32)
        sides = [(users, pois, confidence, -1), (pois, users, confidence.T.tocsr(), -2)]
        squares = [np.full_like(users, 1e-12), np.full_like(pois, 1e-12)]
        for _ in range(self.iterations):
            for (own, other, pairs, fixed), square in zip(sides, squares, strict=True):
                gradient = likelihood_gradient(own, other, pairs) - penalty * own
                gradient[:, fixed] = 0
                square += gradient**2
                own += gradient / np.sqrt(square)
        return Fitted(users.astype(float), pois.astype(float), homes(block))

    def table(self, block: Block, fitted: Fitted, users: Array) -> Array:
        points, own = block.pois.point, block.visited[users]
        used = np.unique(own.indices)
        tree = block.cached("tree", lambda: KDTree(points))
        pairs = KDTree(points[used]).sparse_distance_matrix(tree, chord_of(NEXT_DOOR_KM), output_type="ndarray")
        next_door = own @ sparse(used[pairs["i"]], pairs["j"], (len(points), len(points)))
        chance = expit(fitted.users[users] @ fitted.pois.T)
        apart = 1 - ratio(next_door.toarray(), np.diff(own.indptr)[:, None])
        inside = cdist(points[fitted.home[users]], points) <= chord_of(self.radius_km)
        return np.where(inside, chance * apart, chance - 1)
