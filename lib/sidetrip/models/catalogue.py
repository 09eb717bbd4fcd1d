"""The one path of the published baselines: fit in one task on the whole history, then score every POI by blocks."""

import pickle
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from sidetrip.arrays import Array, row_of
from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.blocks.request import Request
from sidetrip.config.component import Preparation
from sidetrip.errors import InputError
from sidetrip.models.base import Model, Scores
from sidetrip.signals.geo import km_table
from sidetrip.signals.ranking import best_in_runs

NO_EVIDENCE = -np.inf
NOISE_BITS = 16


class CatalogueModel(Model):
    uses_friends: ClassVar[bool] = False

    def fit(self, block: Block) -> Any:
        """Whatever `table` needs beside the block. It is pickled, and numbers users and POIs as every block does."""

    @abstractmethod
    def table(self, block: Block, fitted: Any, users: Array) -> Array | csr_array:
        """Users by POIs. A POI without a score is `NO_EVIDENCE` in a dense table, and absent from a sparse one."""

    def reach(self) -> Reach:
        return Reach(everyone=True)

    def prepared(self, history: Preparation) -> Self:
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
            history.note(f"{self.name} has no friendships (--friends), so its social part is left out.")
        return self

    def score(self, request: Request) -> Scores:
        block, users = request.block, request.users
        fitted = block.cached(("fitted", self.label), lambda: _fitted(block, self.label))
        table = self.table(block, fitted, users)
        if isinstance(table, csr_array):
            row, poi, value = row_of(table), table.indices, table.data
        else:
            row, poi, value = _contenders(request, np.ascontiguousarray(table, float))
        value, known = _rounded(value), np.flatnonzero(block.pois.allowed[poi] & (block.sizes[users] > 0)[row])
        best = known[request.best_permitted(row[known], poi[known], value[known], request.pool)]
        return Scores(row[best], poi[best], value[best])


def _fitted(block: Block, label: str) -> Any:
    pieces = block.tables["fitted"].filter(pc.field("label") == label).sort_by("piece")
    return pickle.loads(b"".join(pieces["data"].to_pylist()))


def _contenders(request: Request, table: Array) -> tuple[Array, Array, Array]:
    """The rows, POIs and scores of the cells that can be among a user's best, without listing all cells."""
    pois = np.flatnonzero(request.wish.wanted(request.block))
    table = table.take(pois, axis=1)
    if np.isfinite(request.limits_km).any():
        table[km_table(request.spots, request.block.pois.point[pois]) > request.limits_km[:, None]] = NO_EVIDENCE
    kept = []
    for scores, count in zip(table, request.pool + request.sizes, strict=True):
        scored = np.flatnonzero(scores > NO_EVIDENCE)
        if len(scored) > count:
            floor = np.partition(scores[scored], -count)[-count]
            scored = scored[scores[scored] >= floor - 1e-9 * abs(floor)]
        kept.append(scored)
    row, place = np.repeat(np.arange(len(kept)), list(map(len, kept))), np.concatenate(kept)
    return row, pois[place], table[row, place]


def _rounded(values: Array) -> Array:
    """Without the last bits, which depend on the order of a sum: scores that should tie then do."""
    return ((values.view(np.int64) + (1 << NOISE_BITS - 1)) >> NOISE_BITS << NOISE_BITS).view(float)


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


def stacked(rows: Sequence[tuple[Array, Array]], shape: tuple[int, int]) -> csr_array:
    """The reverse of `pois_of`, for all rows."""
    pois, values = zip(*rows, strict=True)
    return csr_array((np.concatenate(values), np.concatenate(pois), np.cumsum([0, *map(len, pois)])), shape)


def dots(users: Array, pois: Array, pattern: csr_array) -> Array:
    """`users[u] . pois[l]` for each stored entry of the pattern."""
    row, result = row_of(pattern), np.zeros(pattern.nnz, users.dtype)
    for start in range(0, pattern.nnz, 4096):
        part = slice(start, start + 4096)
        result[part] = np.einsum("ij,ij->i", users[row[part]], pois[pattern.indices[part]])
    return result
