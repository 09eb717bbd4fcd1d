"""The one path of the published baselines: fit in one task on the whole history, then score every POI by blocks."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from sidetrip.arrays import Array, best_in_runs, row_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.component import Request
from sidetrip.errors import InputError
from sidetrip.history.build import History
from sidetrip.models.base import Model, Scores
from sidetrip.signals.geo import km_table

NO_EVIDENCE = -np.inf
NOISE_BITS = 16


class CatalogueModel(Model):
    uses_friends: ClassVar[bool] = False

    def fit(self, block: Block) -> Any:
        """Whatever `table` needs beside the block. It is pickled, and numbers users and POIs as every block does."""

    @abstractmethod
    def table(self, block: Block, fitted: Any, users: Array) -> Array:
        """Users by POIs: scores, or `NO_EVIDENCE`."""

    def reach(self) -> Reach:
        return Reach(everyone=True)

    def prepared(self, history: History) -> Self:
        facts, limits = history.facts, history.limits
        sizes = {
            "fit_checkins": (facts.checkins, "check-ins"),
            "fit_pairs": (facts.users * facts.pois, "users times POIs"),
        }
        for limit, (size, unit) in sizes.items():
            if size > getattr(limits, limit):
                raise InputError(
                    f"{self.name} is fitted in one task and scores every POI for every user. The input has {size:,} "
                    f"{unit}, and limits.{limit} is {getattr(limits, limit):,}: use ranker or relevance, or raise it"
                )
        if self.uses_friends and "friendships" not in facts.has:
            history.work.progress.note(f"{self.name} has no friendships (--friends), so its social part is left out.")
        return self

    def score(self, request: Request) -> Scores:
        block, users = request.block, request.users
        fitted = block.cached("objects", block.mail.objects)[self.label]
        table = np.ascontiguousarray(self.table(block, fitted, users), float)
        visited = block.ever_visited[users]
        table[row_of(visited), visited.indices] = NO_EVIDENCE
        table[:, ~block.pois.allowed] = NO_EVIDENCE
        table[block.sizes[users] == 0] = NO_EVIDENCE
        if np.isfinite(request.limits_km).any():
            table[km_table(request.homes, block.pois.point) > request.limits_km[:, None]] = NO_EVIDENCE
        surplus = max(table.shape[1] - request.pool, 0)
        floor = np.partition(table, surplus, axis=1)[:, surplus, None]
        row, poi = np.nonzero(table >= np.maximum(floor - 1e-9 * abs(floor), -np.finfo(float).max))
        value = _rounded(table[row, poi])
        best = best_in_runs(row, value, poi, request.pool)
        return Scores(row[best], poi[best], value[best])


def _rounded(values: Array) -> Array:
    """Without the last bits, which depend on the order of a sum: scores that should tie then do."""
    return ((values.view(np.int64) + (1 << NOISE_BITS - 1)) >> NOISE_BITS << NOISE_BITS).view(float)


def positive(table: Array) -> Array:
    return np.where(table > 0, table, NO_EVIDENCE)


def homes(block: Block) -> Array:
    """Each user's most visited POI, the lowest of equals."""
    counts, home = block.counts, np.zeros(block.shape[0], int)
    best = best_in_runs(row_of(counts), counts.data, counts.indices, 1)
    home[row_of(counts)[best]] = counts.indices[best]
    return home


def pois_of(matrix: csr_array, user: int) -> tuple[Array, Array]:
    """The POIs of one row, and their values."""
    stored = slice(matrix.indptr[user], matrix.indptr[user + 1])
    return matrix.indices[stored], matrix.data[stored]


def dots(users: Array, pois: Array, pattern: csr_array) -> Array:
    """`users[u] . pois[l]` for each stored entry of the pattern."""
    row, result = row_of(pattern), np.zeros(pattern.nnz, users.dtype)
    for start in range(0, pattern.nnz, 4096):
        part = slice(start, start + 4096)
        result[part] = np.einsum("ij,ij->i", users[row[part]], pois[pattern.indices[part]])
    return result
