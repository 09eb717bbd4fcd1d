"""Rank-GeoFM (Li, Cong, Li, Pham and Krishnaswamy 2015): factors learnt by ranking, shared with nearby POIs."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import expit

from sidetrip.arrays import Array, row_of, shares, sparse, unit_rows
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import CatalogueModel
from sidetrip.models.lrt import Factors
from sidetrip.signals.geo import arc_km
from sidetrip.signals.hours import HOURS

BATCH, RIVALS = 2048, 512
LEAST_KM = 0.5


def nearness(points: Array, count: int) -> csr_array:
    """POIs by POIs: shares of `1 / km` over each POI's nearest others."""
    size, count = len(points), min(count + 1, len(points))
    chords, others = (found.reshape(size, count) for found in KDTree(points).query(points, count))
    # A POI need not come first among those on its spot, or be among them at all.
    itself = others == np.arange(size)[:, None]
    itself[~itself.any(axis=1), -1] = True
    weights = np.where(itself, 0, 1 / np.maximum(arc_km(chords), LEAST_KM))
    weights = shares(weights).astype(np.float32)
    return csr_array((weights.ravel(), others.ravel().astype(np.int32), count * np.arange(size + 1)), (size, size))


def _move(factors: Array, rows: Array, weights: Array, picks: Array, steps: Array, bound: float) -> None:
    """Add `weights * steps[picks]` to the rows, summed where a row repeats; then shrink them to the bound."""
    distinct, index = np.unique(rows, return_inverse=True)
    moved = factors[distinct] + sparse(index, picks, (len(distinct), len(steps)), weights) @ steps
    lengths = np.sqrt(np.einsum("ij,ij->i", moved, moved))
    factors[distinct] = moved * (bound / np.maximum(lengths, bound))[:, None]


class _Training:
    """A score is a sum of terms `left[row] . right[POI]`: taste and geography, and with time two terms of the hour."""

    def __init__(self, model: "RankGeoFm", block: Block) -> None:
        self.model, self.random = model, np.random.default_rng(model.seed)
        users, pois = block.shape
        self.slots = HOURS if model.time_aware else 1
        checkins = block.checkins[block.checkins.slot >= 0] if model.time_aware else block.checkins
        hour = checkins.slot % self.slots
        self.counts = sparse(
            checkins.user * self.slots + hour, checkins.poi, (users * self.slots, pois), checkins.count
        )
        self.near = nearness(block.pois.point, model.neighbours)
        self.taste, self.geography, self.poi = self._start(users), self._start(users), self._start(pois)
        if model.time_aware:
            self.hour, self.poi_at_hour, self.poi_near_hour = self._start(HOURS), self._start(pois), self._start(pois)
            cell = np.unique(checkins.user * pois + checkins.poi, return_inverse=True)[1]
            by_hour = unit_rows(sparse(hour, cell, (HOURS, len(cell)), checkins.count))
            self.like_hours = shares((by_hour @ by_hour.T).toarray() * (1 - np.eye(HOURS))).astype(np.float32)
        self.harmonic = np.cumsum(np.append(0, 1 / np.arange(1, pois + 1)))

    def _start(self, rows: int) -> Array:
        return self.model.deviation * self.random.standard_normal((rows, self.model.factors), np.float32)

    def terms(self, user: Array, hour: Array) -> list[tuple[Array, Array]]:
        terms = [(self.taste[user], self.poi), (self.geography[user], self.around)]
        if self.model.time_aware:
            terms += [(self.hour[hour], self.poi_at_hour), ((self.like_hours @ self.hour)[hour], self.poi_near_hour)]
        return terms

    def run(self) -> Factors:
        context = row_of(self.counts)
        for _ in range(self.model.epochs):
            self.around = self.near @ self.poi
            order = self.random.permutation(self.counts.nnz)
            for batch in np.split(order, range(BATCH, len(order), BATCH)):
                self._learn(context[batch], self.counts.indices[batch], self.counts.data[batch])
        self.around = self.near @ self.poi
        users, pois = [self.taste, self.geography], [self.poi, self.around]
        if self.model.time_aware:  # a list is for no one hour, so the hours count as the user's check-ins fall
            habits = shares(self.counts.sum(axis=1).reshape(-1, HOURS))
            users += [habits @ self.hour, habits @ self.like_hours @ self.hour]
            pois += [self.poi_at_hour, self.poi_near_hour]
        return np.hstack(users), np.hstack(pois)

    def _learn(self, context: Array, poi: Array, count: Array) -> None:
        model, size = self.model, len(self.poi)
        user, hour = np.divmod(context, self.slots)
        rivals = self.random.integers(size, size=min(RIVALS, size))
        terms = self.terms(user, hour)
        own = np.sum([np.einsum("ij,ij->i", left, right[poi]) for left, right in terms], axis=0)
        excess = sum(left @ right[rivals].T for left, right in terms) + (model.margin - own)[:, None]
        violates = excess > 0
        visited = self.counts[context][:, rivals].tocoo()
        as_liked = visited.data >= count[visited.row]
        violates[visited.row[as_liked], visited.col[as_liked]] = False
        draw = violates.argmax(axis=1)
        pairs = np.flatnonzero(violates[np.arange(len(draw)), draw])
        draw, chance = draw[pairs], expit(excess[pairs, draw[pairs]])
        weight = (model.rate * self.harmonic[size // (draw + 1)] * chance * (1 - chance)).astype(np.float32)

        liked, rival, each = poi[pairs], rivals[draw], np.arange(len(pairs))
        lefts = [(self.taste, user, self.poi, 1.0), (self.geography, user, self.around, model.alpha)]
        rights = [(self.poi, terms[0][0], 1.0)]
        if model.time_aware:
            lefts.append((self.hour, hour, self.poi_at_hour, 1.0))
            rights += [(self.poi_at_hour, terms[2][0], 1.0), (self.poi_near_hour, terms[3][0], model.alpha)]
        for left, rows, right, bound in lefts:
            _move(left, rows[pairs], weight, each, right[liked] - right[rival], bound)
        for right, steps, bound in rights:
            _move(right, np.append(liked, rival), np.append(weight, -weight), np.tile(pairs, 2), steps, bound)


class RankGeoFm(CatalogueModel):
    name = "rank-geofm"
    reason = "Fits your taste in places and in their surroundings"

    factors: int = Field(100, ge=1)
    """Length of the factors."""
    neighbours: int = Field(300, ge=1)
    """Nearest POIs that lend a POI their factors."""
    margin: float = Field(0.3, gt=0)
    """How far a visited POI must lead a less visited one."""
    alpha: float = Field(0.2, gt=0)
    """Bound on the length of the geographic factors; that of the others is 1."""
    rate: float = Field(0.01, gt=0)
    """Learning rate."""
    epochs: int = Field(60, ge=1)
    """Passes over the visits."""
    deviation: float = Field(0.01, gt=0)
    """Standard deviation of the starting factors."""
    time_aware: bool = False
    """Learn from triples of user, hour and POI."""
    seed: int = Field(0, ge=0)
    """Seed of the starting factors and of the sampling."""

    def needs(self) -> set[str]:
        return {"times of day"} if self.time_aware else set()

    def fit(self, block: Block) -> Factors:
        return _Training(self, block).run()

    def table(self, block: Block, fitted: Factors, users: Array) -> Array:
        return fitted[0][users] @ block.cached(self.label, lambda: fitted[1].T.astype(float))
