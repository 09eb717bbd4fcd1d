"""LRT (Gao, Tang, Hu and Liu 2013): non-negative factors for each user and hour, tied from hour to hour."""

import numpy as np
from pydantic import Field
from scipy.sparse import vstack

from sidetrip.arrays import Array, positions, refilled, unit_rows
from sidetrip.blocks.block import Block
from sidetrip.config.settings import Settings
from sidetrip.models.catalogue import CatalogueModel, dots
from sidetrip.signals.hours import HOURS

Factors = tuple[Array, Array]


class HourFactors(Settings):
    hour_factors: int = Field(100, ge=1)
    """Length of the hourly factors."""
    hour_iterations: int = Field(30, ge=1)
    """Rounds of updates of the hourly factors."""
    user_penalty: float = Field(2, ge=0)
    """Penalty on the size of user factors."""
    poi_penalty: float = Field(2, ge=0)
    """Penalty on the size of POI factors."""
    smoothness: float = Field(1, ge=0)
    """Penalty on the change of a user's factors from one hour to the next."""

    def fit_hour_factors(self, block: Block, seed: int) -> Factors:
        """The users' factors summed over the hours, and the POIs'. A user has factors only for hours with check-ins."""
        random, timed = np.random.default_rng(seed), block.checkins[block.checkins.slot >= 0]
        counts = [timed[timed.slot % HOURS == hour].matrix(block.shape) for hour in range(HOURS)]
        full = [refilled(matrix, (matrix.data / (1 + matrix.data)).astype(np.float32)) for matrix in counts]
        active = [np.flatnonzero(np.diff(matrix.indptr)) for matrix in full]
        units = [unit_rows(matrix) for matrix in full]
        likeness = [
            units[t].multiply(units[t - 1]).sum(axis=1)[active[t], None].astype(np.float32) for t in range(HOURS)
        ]
        before = [positions(active[t - 1], active[t]) for t in range(HOURS)]
        ratings = [matrix[rows] for matrix, rows in zip(full, active, strict=True)]
        stacked = vstack(ratings, format="csr")
        every, pois = (random.random((size, self.hour_factors), np.float32) for size in stacked.shape)
        users = np.split(every, np.cumsum(list(map(len, active)))[:-1])  # views of `every`
        for _ in range(self.hour_iterations):
            for t, rating in enumerate(ratings):
                tie = self.smoothness * likeness[t]
                pull = rating @ pois + (tie * users[t - 1][before[t]] if len(users[t - 1]) else 0)
                push = refilled(rating, dots(users[t], pois, rating)) @ pois + (tie + self.user_penalty) * users[t]
                users[t] *= np.sqrt(pull / np.maximum(push, 1e-6))
            push = refilled(stacked, dots(every, pois, stacked)).T @ every + self.poi_penalty * pois
            pois *= np.sqrt((stacked.T @ every) / np.maximum(push, 1e-6))
        summed = np.zeros((block.shape[0], self.hour_factors))
        np.add.at(summed, np.concatenate(active), every)
        return summed, pois.astype(float)


class Lrt(CatalogueModel, HourFactors):
    name = "lrt"
    reason = "Fits the pattern of where you go at each hour"

    seed: int = Field(0, ge=0)
    """Seed of the starting factors."""

    def needs(self) -> set[str]:
        return {"times of day"}

    def fit(self, block: Block) -> Factors:
        return self.fit_hour_factors(block, self.seed)

    def table(self, block: Block, fitted: Factors, users: Array) -> Array:
        return fitted[0][users] @ fitted[1].T
