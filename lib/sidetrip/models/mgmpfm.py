"""MGMPFM (Cheng, Yang, King and Lyu 2012): Poisson factors times Gaussians around each user's centres."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from sidetrip.arrays import Array, refilled
from sidetrip.blocks.block import Block
from sidetrip.models.catalogue import CatalogueModel, dots, pois_of
from sidetrip.models.lrt import Factors
from sidetrip.signals.geo import km_between, km_table, unit_vectors

GAMMA_SHAPE, GAMMA_SCALE = 20, 0.2
ITERATIONS, RATE = 10, 1e-4
LEAST_VARIANCE = 1e-6


def _ascend(factors: Array, pull: Array, rate: float) -> Array:
    """A step up the likelihood and the Gamma prior. Nothing else keeps the factors positive."""
    return np.maximum(factors + rate * (pull + (GAMMA_SHAPE - 1) / factors - 1 / GAMMA_SCALE), 1e-9)


class Mgmpfm(CatalogueModel):
    name = "mgmpfm"
    reason = "Fits your taste, weighed by the areas where you spend your time"

    factors: int = Field(30, ge=1)
    """Length of the Poisson factors."""
    centre_km: float = Field(15, gt=0)
    """Radius of a centre around its most visited POI."""
    centre_share: float = Field(0.02, gt=0, le=1)
    """Least share of a user's visits that makes a centre."""
    centre_exponent: float = Field(0.2, ge=0)
    """A centre weighs its visits to this power."""
    seed: int = Field(0, ge=0)
    """Seed of the starting factors."""

    def fit_poisson_factors(self, counts: csr_array) -> Factors:
        random = np.random.default_rng(self.seed)
        draws = (random.gamma(GAMMA_SHAPE, GAMMA_SCALE, (size, self.factors)) for size in counts.shape)
        users, pois = (0.5 * np.sqrt(draw) / self.factors for draw in draws)
        error, fit = np.inf, dots(users, pois, counts)
        for iteration in range(ITERATIONS):
            rate, surprise = RATE * 10 / (10 + iteration), refilled(counts, counts.data / fit - 1)
            users = _ascend(users, surprise @ pois, rate)
            pois = _ascend(pois, surprise.T @ users, rate)
            fit = dots(users, pois, counts)
            error, before = np.square(counts.data - fit).sum(), error
            if error > before:
                break
        return users, pois

    def centres(self, points: Array, visits: Array) -> Iterator[Array]:
        """Groups of one user's POIs: each forms around the most visited POI that is left."""
        left, least = np.argsort(-visits, kind="stable"), max(self.centre_share * visits.sum(), 2)
        while visits[left].sum() >= least:
            close = km_between(points[left], points[left[0]]) <= self.centre_km
            if visits[left[close]].sum() >= least:
                yield left[close]
            left = left[~close]

    def gaussians(self, block: Block, own: Array, visits: Array, pois: Array) -> Array | None:
        """MGM at the given POIs: `sum over centres of 1 / (1 + km) * weight * share of the density`."""
        latitude, longitude = block.pois.latitude, block.pois.longitude
        groups = list(self.centres(block.pois.point[own], visits))
        if not groups:
            return None
        logs, means = np.zeros((len(groups), len(pois))), np.zeros((len(groups), 2))
        at_latitude, at_longitude = latitude[pois], longitude[pois]
        for log, mean, group in zip(logs, means, groups, strict=True):
            degrees = np.array([latitude[own[group]], longitude[own[group]]])
            mean[:] = np.average(degrees, axis=1, weights=visits[group])
            (a, b), (_, c) = np.cov(degrees, fweights=visits[group].astype(int)) + LEAST_VARIANCE * np.eye(2)
            north, east, determinant = at_latitude - mean[0], at_longitude - mean[1], a * c - b * b
            log[:] = (north * (c * north - 2 * b * east) + a * east**2) / (-2 * determinant) - np.log(determinant) / 2
        density = np.exp(np.maximum(logs - logs.max(axis=0), -500))  # exp is slow where it underflows
        weights = np.array([visits[group].sum() for group in groups]) ** self.centre_exponent
        km = km_table(unit_vectors(*means.T), block.pois.point[pois])
        return (density * (weights / weights.sum())[:, None] / (1 + km)).sum(axis=0) / density.sum(axis=0)

    def times_gaussians(self, block: Block, table: Array, users: Array, periods: Sequence[csr_array]) -> Array:
        """The table times the sum of MGM over the periods. The row of a user without a centre stays as it is."""
        allowed = np.flatnonzero(block.pois.allowed)
        for row, user in enumerate(users):
            parts = [self.gaussians(block, *pois_of(counts, user), allowed) for counts in periods]
            if found := [part for part in parts if part is not None]:
                table[row, allowed] *= np.sum(found, axis=0)
        return table

    def fit(self, block: Block) -> Factors:
        return self.fit_poisson_factors(block.counts)

    def table(self, block: Block, fitted: Factors, users: Array) -> Array:
        return self.times_gaussians(block, fitted[0][users] @ fitted[1].T, users, [block.counts])
