"""USG (Ye, Yin, Lee and Lee 2011): user preference, social influence and a power law of distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from sidetrip.arrays import Array, entries_where, ratio, refilled, row_of, share_of_highest, spans, unit_rows
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import CatalogueModel, pois_of, stacked
from sidetrip.signals.geo import EARTH_KM, arc_km, km_between, km_table

FLOOR_KM = 0.01
RIDGE = 0.1
NEGLIGIBLE = 50
"""A POI whose geographic score is below `exp(-NEGLIGIBLE)` of the best is not worked out."""
PAIRS_AT_ONCE = 4_000_000


def power_law_exponent(block: Block) -> float | None:
    """b of `share = a * km^b`, over all pairs of POIs that share a visitor; None with under two distances."""
    counts = np.zeros(int(np.pi * EARTH_KM) + 1)
    for user in range(block.shape[0]):
        km = arc_km(pdist(block.pois.point[pois_of(block.visited, user)[0]]))
        counts += np.bincount(km.astype(int), minlength=len(counts))
    km = np.flatnonzero(counts[1:]) + 1
    if len(km) < 2:
        return None
    design = np.column_stack([np.ones(len(km)), np.log10(km)])
    return float(
        np.linalg.solve(design.T @ design + RIDGE * np.eye(2), design.T @ np.log10(counts[km] / counts.sum()))[1]
    )


def jaccard(sets: csr_array, one: Array, other: Array) -> Array:
    shared, sizes = sets[one].multiply(sets[other]).sum(axis=1), np.diff(sets.indptr)
    return ratio(shared, sizes[one] + sizes[other] - shared)


class Clusters:
    """POIs in small groups, each within a radius of its centre, to bound a score for a whole group at once."""

    def __init__(self, points: Array) -> None:
        tree = KDTree(points, leafsize=max(16, int(np.sqrt(len(points)) / 2)), balanced_tree=False)
        groups, nodes = [], [tree.tree]
        while nodes:
            node = nodes.pop()
            if isinstance(node, KDTree.leafnode):
                groups.append(node.idx)
            else:
                nodes += [node.less, node.greater]
        self.members, self.sizes = np.concatenate(groups), np.array(list(map(len, groups)))
        self.centres = np.array([points[group].mean(axis=0) for group in groups])
        self.centres /= np.linalg.norm(self.centres, axis=1, keepdims=True)
        self.radii = np.array(
            [km_between(points[g], centre).max() for g, centre in zip(groups, self.centres, strict=True)]
        )

    def pois(self, groups: Array) -> Array:
        return self.members[spans((np.cumsum(self.sizes) - self.sizes)[groups], self.sizes[groups])]


def _log_distances(own: Array, points: Array, slack: Array | float = 0) -> Array:
    """The sum over a user's POIs of `ln km` to each point, with the distances moved by `slack`."""
    step = max(1, PAIRS_AT_ONCE // max(len(points), 1))
    parts = (km_table(own[start : start + step], points) + slack for start in range(0, len(own), step))
    return np.sum([np.log(np.maximum(km, FLOOR_KM)).sum(axis=0) for km in parts], axis=0)


def geographic(points: Array, clusters: Clusters, own: Array, exponent: float) -> tuple[Array, Array]:
    """The unvisited POIs that matter, and `exp(g - max g)` for each, where `g = b * sum of ln km` to the user's."""
    if not len(own):
        return own, np.zeros(0)
    bounds = exponent * _log_distances(points[own], clusters.centres, np.sign(exponent) * clusters.radii)
    order = np.argsort(-bounds, kind="stable")
    pois, scores, best, done, step = [], [], -np.inf, 0, 4
    while len(groups := order[done : done + step][bounds[order[done : done + step]] > best - NEGLIGIBLE]):
        pois.append(np.setdiff1d(clusters.pois(groups), own, assume_unique=True))
        scores.append(exponent * _log_distances(points[own], points[pois[-1]]))
        best, done, step = max(best, scores[-1].max(initial=-np.inf)), done + step, 4 * step
    return np.concatenate(pois), np.exp(np.concatenate(scores) - best)


@dataclass
class Fitted:
    exponent: float | None
    clusters: Clusters
    influence: csr_array


class Usg(CatalogueModel):
    name = "usg"
    reason = "Fits the places that you and people like you visit, and how far apart they lie"
    uses_friends = True

    alpha: float = Field(0.1, ge=0, le=1)
    """Weight of the social part."""
    beta: float = Field(0.1, ge=0, le=1)
    """Weight of the geographic part."""
    eta: float = Field(0.05, ge=0, le=1)
    """In a friend's influence, the weight of shared friends against shared POIs."""

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.alpha + self.beta > 1:
            raise ValueError("alpha + beta must be at most 1")
        return self

    def fit(self, block: Block) -> Fitted:
        friends, influence = block.friends, np.zeros(block.friends.nnz)
        for start in range(0, friends.nnz, 50_000):
            part = slice(start, start + 50_000)
            edges = row_of(friends)[part], friends.indices[part]
            influence[part] = self.eta * jaccard(friends, *edges) + (1 - self.eta) * jaccard(block.visited, *edges)
        return Fitted(power_law_exponent(block), Clusters(block.pois.point), refilled(friends, influence))

    def table(self, block: Block, fitted: Fitted, users: Array) -> csr_array:
        unit = block.cached("unit visits", lambda: unit_rows(block.visited))
        own = block.visited[users]
        visited = own.astype(bool).toarray()
        similar = unit[users] @ block.cached("unit visitors", lambda: unit.T.tocsr())
        table = csr_array(own.shape)
        for weight, people in ((1 - self.alpha - self.beta, similar), (self.alpha, fitted.influence[users])):
            part = people @ block.visited
            part = entries_where(part, ~visited[row_of(part), part.indices])
            table += refilled(part, weight * share_of_highest(row_of(part), part.data))
        if fitted.exponent is not None:
            near = [
                geographic(block.pois.point, fitted.clusters, pois_of(own, row)[0], fitted.exponent)
                for row in range(len(users))
            ]
            table += self.beta * stacked(near, own.shape)
        return table
